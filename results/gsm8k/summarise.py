"""Turns problems.jsonl and retries.jsonl into summary.json."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import count, takewhile
from statistics import mean, median

from measure import HERE, PROBLEMS, RETRIES, rows

from dover.findings import Tally


def pooled(tallies: Iterable[Sequence[int]]) -> dict:
    passed, total = [*map(sum, zip((0, 0), *tallies, strict=True))]
    return Tally(passed=passed, total=total).model_dump()


def share(outcomes: Iterable[object]) -> dict:
    return pooled((bool(outcome), 1) for outcome in outcomes)


def unbroken(found: dict[int, dict], numbers: Iterable[int]) -> list[dict]:
    """Rows up to the first gap. Quick problems finish first, so those past it would be biased."""
    return [found[number] for number in takewhile(found.__contains__, numbers)]


def main() -> None:
    problems = unbroken(rows(PROBLEMS), count(1))
    failures = {row["problem"]: row for row in problems if row["outcome"] != "passed"}
    fixes = [row["fix"] for row in failures.values() if row["fix"]]
    edits = [edit for row in failures.values() for edit in row["experiments"]]
    trials = [pooled([edit["edited"], edit.get("screened", (0, 0))]) for edit in edits]
    rates = [trial["passed"] / trial["total"] for trial in trials if trial["total"]]
    retries = unbroken(rows(RETRIES), failures)
    summary = {
        "solved_at_first_run": share(row["outcome"] == "passed" for row in problems),
        "failures_with_a_validated_fix": share(row["fix"] for row in failures.values()),
        "fixes_on_fresh_replays": pooled(fix["fresh"] for fix in fixes),
        "fixes_by_proposer": Counter(fix["proposer"] for fix in fixes),
        "fixes_by_agent": Counter(fix["agent"] for fix in fixes),
        "fixes_that_only_replace_the_answer": sum(fix["symptom"] for fix in fixes),
        "edits_by_proposer": Counter(edit["proposer"] for edit in edits),
        "edits_by_verdict": Counter(edit["verdict"] for edit in edits),
        "trial_success_rate": round(mean(rates), 3) if rates else None,
        "median_replays": median(row["spent"]["replays"] for row in failures.values()),
        "median_model_calls": median(row["spent"]["model_calls"] for row in failures.values()),
        "plain_retry": {
            "failures_with_a_pass": share(row["passed"] for row in retries),
            "runs": pooled((row["passed"], row["runs"]) for row in retries),
            "same_failures_with_a_validated_fix": share(
                failures[row["problem"]]["fix"] for row in retries
            ),
        },
    }
    (HERE / "summary.json").write_text(text := json.dumps(summary, indent=1) + "\n")
    print(text)


if __name__ == "__main__":
    main()
