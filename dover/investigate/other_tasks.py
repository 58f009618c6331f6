"""Trying a change on a scenario's other tasks, to see which it fixes and which it breaks."""

from collections.abc import Callable, Sequence

from dover.experiments.paired import PairedTest
from dover.experiments.screening import clearly_better
from dover.experiments.tally import Tally
from dover.findings import TaskResult
from dover.investigate.context import Context
from dover.scenario import Case
from dover.text import count
from dover.trace.model import Run

_MOST_PAIRS = 5


def try_other_tasks(context: Context, test_on: Callable[[Case], PairedTest]) -> list[TaskResult]:
    """One run of each, passing tasks first, and then pairs wherever the outcome changed."""
    pool, first_runs = context.pool, context.first_runs
    before = {name: run.status for name, run in first_runs.items()}
    cases = sorted(context.other_cases, key=lambda case: before.get(case.name) != "passed")
    tests = {case.name: test_on(case) for case in cases}
    with pool.holding_back(0):
        context.report_progress(f"trying the change on {count(len(cases), 'other task')}")
        affordable = cases[: max(pool.left * 3 // 4, 1)]
        pool.attempt([tests[case.name].edited for case in affordable])
        for case in affordable:
            test = tests[case.name]
            if case.name not in before and (runs := pool.draw(test.control)):
                before[case.name] = runs[0].status
            if not test.edited.runs or test.edited.runs[0].status != before.get(case.name):
                _compare(test)
    return [_effect(case, tests[case.name], first_runs.get(case.name)) for case in cases]


def task_result(case: Case, edited: Sequence[Run], control: Sequence[Run]) -> TaskResult:
    return TaskResult(
        case=case.name,
        edited=Tally.of(edited),
        control=Tally.of(control),
        edited_runs=[run.id for run in edited],
        control_runs=[run.id for run in control],
    )


def _compare(test: PairedTest) -> None:
    for _ in range(_MOST_PAIRS):
        if _arms_differ(test) or not test.pool.draw(test.edited, test.control):
            return


def _effect(case: Case, test: PairedTest, first: Run | None) -> TaskResult:
    control = test.control.runs or ([first] if first else [])
    result = task_result(case, test.edited.runs, control)
    edited, unchanged = result.edited, result.control
    if not edited.total:
        result.effect = "untested"
    elif _arms_differ(test):
        result.effect = "fixes" if edited.rate > unchanged.rate else "breaks"
    elif edited.rate == unchanged.rate and edited.rate in (0, 1) and control:
        result.effect = "keeps" if edited.passed else "still_fails"
    else:
        result.effect = "unclear"
    return result


def _arms_differ(test: PairedTest) -> bool:
    edited, control = test.edited.tally, test.control.tally
    return clearly_better(edited, control) or clearly_better(control, edited)
