"""A complaint in words, in place of a scenario's checks."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from dover.budget import Meter, Spend, tab
from dover.checks.judge import judge
from dover.errors import BadInput, CouldNotTell
from dover.findings import Archive
from dover.investigate import Options, Progress
from dover.llm import Llm
from dover.runner.environment import redactor_for
from dover.scenario import Check, Scenario
from dover.text import one_line
from dover.trace.model import CheckResult, Run
from dover.trace.store import Store

_RUBRIC = (
    "A user complained about an earlier run of this task: “{}” This run passes only if it gives "
    "no ground for that complaint, and still does what the task asks."
)


def judged_by(complaint: str, scenario: Scenario, runs: Sequence[Run]) -> Scenario:
    """The scenario with a judge of the complaint as the only check of the given runs' tasks.

    With no run, that holds for all of its tasks.
    """
    if not complaint.strip():
        raise BadInput("The complaint is empty.", "Say what was wrong, in a sentence.")
    expect = [Check(kind="judge", value=_RUBRIC.format(complaint.strip()))]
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


def require_judge(scenario: Scenario, store: Store) -> Llm:
    if (llm := Llm.from_scenario(scenario, home=store.home)) is None:
        raise BadInput(
            "A complaint is judged by a model, and none is set.",
            "Add `debugger: {model: NAME}` to the scenario, or set DOVER_MODEL.",
        )
    return llm


def announced(scenario: Scenario) -> str:
    """The sentence that shows the user what the judge is asked."""
    rubric = _RUBRIC.format((scenario.complaint or "").strip())
    return f"The judge's rubric: {redactor_for(scenario)(rubric)}"


def require_that_it_fails(
    scenario: Scenario, options: Options, on_progress: Callable[[Progress], None]
) -> Options:
    """Shows the rubric, and refuses one that would pass the very runs that were complained of.

    Returns the options with what the judge has cost.
    """
    if scenario.complaint is None:
        return options
    llm, rubric = require_judge(scenario, options.store), _RUBRIC.format(scenario.complaint.strip())
    if scenario.budget.dollars is not None:
        llm.require_price()
    on_progress(Progress(announced(scenario), None, Spend(), scenario.budget, is_notice=True))
    Meter(scenario.budget).require_call()
    with tab() as spends:
        for run in options.runs:
            _require_fault(rubric, run, llm)
    return replace(options, spent=sum(spends, Spend()))


def _require_fault(rubric: str, run: Run, llm: Llm) -> None:
    passed, reasoning = (False, "") if run.error else judge(rubric, run, lambda: llm)
    if passed is None:
        raise CouldNotTell(f"Run {run.id} could not be judged. {reasoning}")
    if passed:
        raise BadInput(
            f"The judge finds no such fault in run {run.id}: {one_line(reasoning, 300)}",
            "Say more exactly what was done and what should have been. No replay was run.",
        )
