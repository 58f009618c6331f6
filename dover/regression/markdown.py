"""A suite's results as Markdown, for a CI job's summary."""

import re

from dover.regression.results import CaseResult, SuiteResults
from dover.text import one_line, printable

# GitHub drops a summary of more than 1 MiB.
_MOST_NEWS, _MOST_ROWS, _LONGEST = 50, 500, 3000
_BARS = "▁▂▃▄▅▆▇█"
_MARKUP = re.compile(r"[\\`*\[\]<>&|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.", re.I)


def render(results: SuiteResults) -> str:
    cases = results.ordered
    lines = [f"## {results.headline}", "", tally(results)]
    for note in results.notes:
        lines += ["", f"> {_plain(note)}"]
    for case in results.news[:_MOST_NEWS]:
        lines += ["", f"### {label(case).capitalize()}: <code>{_plain(case.name)}</code>"]
        report = case.report and f"Report: {case.report}"
        undo = case.undo_command and f"Undo it with: {case.undo_command}"
        lines += _block("\n".join(filter(None, [case.detail, undo, report])), "text")
        lines += _block(case.diff or case.patch or "", "diff")
    header, rows = table(results, cases[:_MOST_ROWS])
    lines += [
        "",
        "<details><summary>All cases</summary>",
        "",
        _row(header),
        "|---" * len(header) + "|",
    ]
    lines += [_row([*row[:-1], f"<code>{_plain(row[-1])}</code>"]) for row in rows]
    if len(cases) > _MOST_ROWS:
        lines += ["", f"And {len(cases) - _MOST_ROWS:,} more."]
    return "\n".join([*lines, "", "</details>", ""])


def label(case: CaseResult) -> str:
    return "updated" if case.updated else case.status.replace("_", " ")


def tally(results: SuiteResults) -> str:
    counts = results.counts.items()
    words = ", ".join(f"{number:,} {status.replace('_', ' ')}" for status, number in counts)
    return f"{words}; spent {results.cost.brief}" if results.cost.brief else words


def table(results: SuiteResults, cases: list[CaseResult]) -> tuple[list[str], list[list[str]]]:
    """A header and a row for each case. The last column is the only one with the user's text."""
    if results.replayed:
        return ["status", "seconds", "case"], [
            [label(c), f"{c.seconds:.1f}", c.name] for c in cases
        ]
    is_priced = results.cost.dollars is not None
    spending = ["tokens", *["cost"] * is_priced, "seconds"]
    return ["status", "passed", "baseline", "nights", *spending, "case"], [
        [
            label(case),
            str(case.night),
            str(case.baseline or "-"),
            "".join(_BARS[round(n.rate * 7)] if n.total else "·" for n in case.history[-10:]),
            f"{case.tokens:,}",
            *[case.cost.brief or "-"] * is_priced,
            f"{case.seconds:.1f}",
            case.name,
        ]
        for case in cases
    ]


def _row(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _plain(text: str) -> str:
    """A character reference is never markup, in a table or out of one."""
    return _MARKUP.sub(lambda found: f"&#{ord(found[0])};", one_line(text, 200))


def _block(text: str, language: str) -> list[str]:
    text = printable(text)
    text = text if len(text) <= _LONGEST else f"{text[:_LONGEST]}…"
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return ["", fence + language, text, fence] if text else []
