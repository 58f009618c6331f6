"""Turns problems.jsonl into summary.json."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count, takewhile
from statistics import mean, median

from measure import HERE, rows

from dover.findings import Tally


def pooled(tallies: Iterable[Sequence[int]]) -> dict:
    passed, total = [*map(sum, zip((0, 0), *tallies, strict=True))]
    return Tally(passed=passed, total=total).model_dump()


def share(outcomes: Iterable[object]) -> dict:
    return pooled((bool(outcome), 1) for outcome in outcomes)


def unbroken(found: dict[int, dict]) -> list[dict]:
    """Rows up to the first gap. Quick problems finish first, so those past it would be biased."""
    return [found[number] for number in takewhile(found.__contains__, count(1))]


def mean_rate(tallies: Iterable[dict]) -> float | None:
    rates = [tally["passed"] / tally["total"] for tally in tallies if tally["total"]]
    return round(mean(rates), 3) if rates else None


def trials(edits: Sequence[dict]) -> dict:
    """The paper gives each edit as many replays as any other, so each has the same weight here."""
    replays = [pooled([edit["edited"], edit.get("screened", (0, 0))]) for edit in edits]
    return {
        "edits": len(edits),
        "verdicts": Counter(edit["verdict"] for edit in edits),
        "trial_success_rate": mean_rate(replays),
        "control_rate": mean_rate([pooled([edit["control"]]) for edit in edits]),
    }


def main() -> None:
    problems = unbroken(rows())
    failures = [row for row in problems if row["outcome"] != "passed"]
    fixes = [row["fix"] for row in failures if row["fix"]]
    # A shrunk edit is a part of one that was validated, and would count that success twice.
    edits = [e for row in failures for e in row["experiments"] if e["proposer"] != "shrink"]
    summary = {
        "solved_at_first_run": share(row["outcome"] == "passed" for row in problems),
        "failures_with_a_validated_fix": share(row["fix"] for row in failures),
        "fixes_on_fresh_replays": pooled(fix["fresh"] for fix in fixes),
        "fixes_by_proposer": Counter(fix["proposer"] for fix in fixes),
        "fixes_by_agent": Counter(fix["agent"] for fix in fixes),
        "fixes_that_only_replace_the_answer": sum(fix["symptom"] for fix in fixes),
        "failures_with_a_debugger_edit": share(row["debugger"]["edits"] for row in failures),
        "all_edits": trials(edits),
        "edits_by_proposer": {
            name: trials([edit for edit in edits if edit["proposer"] == name])
            for name in sorted({edit["proposer"] for edit in edits})
        },
        "median_replays": median(row["replays"] for row in failures),
        "median_model_calls": median(row["model_calls"] for row in failures),
        "plain_retry": {
            "failures_with_a_pass": share(row["retry"]["passed"] for row in failures),
            "passes_at_the_first_retry": share(
                row["retry"]["passed"] and row["retry"]["runs"] == 1 for row in failures
            ),
            "only_retry": sum(row["retry"]["passed"] and not row["fix"] for row in failures),
            "only_dover": sum(bool(row["fix"]) and not row["retry"]["passed"] for row in failures),
        },
    }
    (HERE / "summary.json").write_text(text := json.dumps(summary, indent=1) + "\n")
    print(text)


if __name__ == "__main__":
    main()
