"""Trying out a complaint's judge, before any replay is spent on it."""

from collections.abc import Callable
from dataclasses import replace

from dover.budget import Meter, Spend, tab
from dover.checks.judge import judge
from dover.errors import BadInput, CouldNotTell
from dover.investigate import Options, Progress
from dover.llm import Llm
from dover.runner.environment import redactor_for
from dover.scenario import Scenario
from dover.service.complaints import rubric_for
from dover.text import one_line
from dover.trace.model import Run
from dover.trace.store import Store


def require_judge(scenario: Scenario, store: Store) -> Llm:
    if (llm := Llm.from_scenario(scenario, home=store.home)) is None:
        raise BadInput(
            "A complaint is judged by a model, and none is set.",
            "Add `debugger: {model: NAME}` to the scenario, or set DOVER_MODEL.",
        )
    return llm


def announced(scenario: Scenario) -> str:
    """The sentence that shows the user what the judge is asked."""
    rubric = rubric_for(scenario.complaint or "")
    return f"The judge's rubric: {redactor_for(scenario)(rubric)}"


def require_that_it_fails(
    scenario: Scenario, options: Options, on_progress: Callable[[Progress], None]
) -> Options:
    """Shows the rubric, and refuses one that would pass the very runs that were complained of.

    Returns the options with what the judge has cost.
    """
    if scenario.complaint is None:
        return options
    llm, rubric = require_judge(scenario, options.store), rubric_for(scenario.complaint)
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
