"""Showing a suite's progress, results and history."""

import os
from collections.abc import Callable
from pathlib import Path
from textwrap import indent

from dover.cli.output import line, print_diff, print_json, print_table, say
from dover.files import write_atomic
from dover.investigate import Progress
from dover.regression import formats, junit, markdown
from dover.regression.markdown import label, table, tally
from dover.regression.results import ALARMS, CaseResult, SuiteResults
from dover.report import write_page
from dover.text import one_line
from dover.trace.store import Store

_STYLES = {
    **dict.fromkeys(ALARMS, "red"),
    **dict.fromkeys(["could_not_tell", "still_failing"], "yellow"),
    "fixed": "green",
}
_MOST_ROWS = 50


def show_case(case: CaseResult, done: int, total: int) -> None:
    if case.status != "passing" or done % max(total // _MOST_ROWS, 1) == 0:
        say(f"[{done}/{total}] {label(case)}: {one_line(case.name, 120)}")


def show_debugging() -> Callable[[Progress], None]:
    last = ""

    def show(progress: Progress) -> None:
        nonlocal last
        if progress.activity != last:
            say(f"[debugging] {one_line(last := progress.activity, 120)}")

    return show


def print_results(results: SuiteResults, *, as_json: bool) -> None:
    if as_json:
        print_json(results.model_dump(mode="json"))
        return
    cases = results.ordered
    if len(cases) > _MOST_ROWS:
        cases = [case for case in cases if case.status != "passing" or case.updated]
    if cases:
        print_table(*table(results, cases), [_STYLES.get(case.status, "") for case in cases])
    for case in cases:
        if case.is_news or case.updated:
            line()
            line(f"{label(case)}: {one_line(case.name, 200)}", _STYLES.get(case.status, ""))
            line(indent(case.detail, "  "))
            print_diff((case.diff or case.patch or "").splitlines())
            if case.undo_command:
                line(f"  Undo it with: {case.undo_command}")
            if case.status in ALARMS:
                hint = f"Report: {case.report}" if case.report else case.next_command(Path.cwd())
                line(f"  {hint}", "dim")
    line()
    for note in [
        *results.notes,
        *["An interrupted run of this suite was resumed."] * results.resumed,
    ]:
        line(note, "dim")
    line(tally(results))
    line(results.headline, "bold")


def write_files(results: SuiteResults, **paths: Path | None) -> bool:
    """Writes each file that was asked for, even if another fails. True if all were written."""
    writers: dict[str, Callable[[Path], object]] = {
        "junit": lambda path: write_atomic(path, junit.render(results)),
        "markdown": lambda path: write_atomic(path, markdown.render(results)),
        "report": lambda path: _write_page(results, path),
        "out": lambda path: formats.write(path, results.model_dump(mode="json")),
    }
    written = True
    for kind, path in paths.items():
        try:
            if path:
                writers[kind](path)
        except OSError as error:
            say(f"error: {path} cannot be written: {error.strerror}.")
            written = False
    return written


def print_history(history: dict[str, list[CaseResult]], *, as_json: bool) -> None:
    if as_json:
        shown = {"when", "status", "passed", "total", "tokens", "seconds", "cost"}
        cases = [
            {"name": name, "history": [n.model_dump(mode="json", include=shown) for n in nights]}
            for name, nights in history.items()
        ]
        print_json({"cases": cases})
        return
    for name, nights in history.items():
        line(one_line(name, 200), "bold")
        is_priced = any(night.cost.brief for night in nights)
        rows = [
            [
                f"{n.when:%Y-%m-%d %H:%M}",
                str(n.night),
                f"{n.tokens:,}",
                *[n.cost.brief or "-"] * is_priced,
                f"{n.seconds:.1f}",
                label(n),
            ]
            for n in nights
        ]
        if rows:
            header = ["when (UTC)", "passed", "tokens", *["cost"] * is_priced, "seconds", "status"]
            print_table(header, rows, [_STYLES.get(night.status, "") for night in nights])
        line("" if rows else "It has not been run here.\n")


def _write_page(results: SuiteResults, path: Path) -> None:
    shown = results.model_copy(deep=True)
    for case in shown.cases:
        case.report = case.report and os.path.relpath(case.report, path.parent)
    write_page(shown.page(Store()), path)
