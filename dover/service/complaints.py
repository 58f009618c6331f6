"""A complaint in words, in place of a scenario's checks."""

from collections.abc import Sequence

from dover.errors import BadInput
from dover.findings import Archive
from dover.scenario import Check, Scenario
from dover.trace.model import CheckResult, Run
from dover.trace.store import Store

_RUBRIC = (
    "A user complained about an earlier run of this task: “{}” This run passes only if it gives "
    "no ground for that complaint, and still does what the task asks."
)


def rubric_for(complaint: str) -> str:
    return _RUBRIC.format(complaint.strip())


def judged_by(complaint: str, scenario: Scenario, runs: Sequence[Run]) -> Scenario:
    """The scenario with a judge of the complaint as the only check of the given runs' tasks.

    With no run, that holds for all of its tasks.
    """
    if not complaint.strip():
        raise BadInput("The complaint is empty.", "Say what was wrong, in a sentence.")
    expect = [Check(kind="judge", value=rubric_for(complaint))]
    cases = {case.name: case for case in scenario.cases}
    for case in [*map(scenario.case_for, runs)] or scenario.cases:
        cases[case.name] = case.model_copy(update={"expect": expect})
    return scenario.model_copy(update={"cases": [*cases.values()], "complaint": complaint})


def apply(complaint: str | None, scenario: Scenario, runs: Sequence[Run], store: Store) -> Scenario:
    """The scenario as it judges these runs. One with no check keeps its earlier complaint."""
    if complaint is None and len(runs) == 1 and not scenario.case_for(runs[0]).expect:
        complaint = about(runs[0], store)
    return scenario if complaint is None else judged_by(complaint, scenario, runs)


def about(run: Run, store: Store) -> str | None:
    """The complaint with which a run was last investigated, or else made."""
    investigation = Archive(store.home).about(run.id)
    return (investigation and investigation.complaint) or run.complaint


def as_last_judged(scenario: Scenario, run: Run, store: Store) -> Scenario:
    """The scenario with a run's complaint, if it has one, in place of its task's checks."""
    complaint = about(run, store)
    return scenario if complaint is None else judged_by(complaint, scenario, [run])


def for_pin(scenario: Scenario, run: Run, store: Store) -> tuple[Scenario, Run]:
    """A run that was complained of is pinned with the rubric, and with the judge's verdict."""
    if (complaint := about(run, store)) is None:
        return scenario, run
    scenario = judged_by(complaint, scenario, [run])
    if run.complaint == complaint:
        return scenario, run
    # No investigation begins unless the judge fails the run.
    [check] = scenario.case_for(run).expect
    verdict = CheckResult(check=str(check), passed=False, message=f"Complaint: {complaint}")
    judged = {"complaint": complaint, "status": "failed", "checks": [] if run.error else [verdict]}
    return scenario, run.model_copy(update=judged)
