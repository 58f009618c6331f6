"""The operations that run the app without judging an edit: `record` and `replay`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from dover.budget import Meter
from dover.edits import ChangeInstructions, ReplaceOutput, Resample
from dover.edits.description import describing
from dover.errors import BadInput, suggest
from dover.experiments.parallel import in_parallel
from dover.runner import Runner
from dover.runner.cancellation import Cancellation
from dover.runner.consent import Consent
from dover.scenario import Case, Scenario, load
from dover.service import importing
from dover.service.importing import TraceRecorder
from dover.service.inputs import RunReference, require_positive, scenario_of
from dover.trace.cost import Cost
from dover.trace.model import Fork, Instructions, Run
from dover.trace.names import addressee, steps_of
from dover.trace.store import Store
from dover.trace.summary import summarise
from dover.trace.traced import Trace


def record(
    scenario: str | Path | Scenario,
    *,
    case: str | None = None,
    live: bool = False,
    save_replies: Path | None = None,
    attached: bool = False,
    cancel: Cancellation | None = None,
) -> Run:
    """Runs the app once, on the task named `case` or else the first.

    `attached` lets the app print to standard error, and read standard input.
    """
    loaded = scenario if isinstance(scenario, Scenario) else load(scenario)
    with Runner(
        loaded,
        in_place=True,
        live=live,
        save_replies=save_replies,
        attached=attached,
        cancel=cancel,
    ) as runner:
        return runner.record(_case_named(loaded, case), meter=meter_for(loaded, 1))


def replay(
    run: RunReference,
    *,
    edit: tuple[int, str] | None = None,
    from_step: int | None = None,
    instruct: tuple[str, str] | None = None,
    describe: tuple[str, str] | None = None,
    repeat: int = 1,
    scenario: str | Path | None = None,
    pick: str | None = None,
    jobs: int = 1,
    consent: Consent = False,
    live: bool = False,
    save_replies: Path | None = None,
    on_trace: Callable[[str], None] = lambda text: None,
    cancel: Cancellation | None = None,
) -> list[Run]:
    """Replays a recording `repeat` times. A log is first made into one, and with no change and
    no repeat, that is the result. The steps of a log are numbered as `show` numbers them.

    `edit` is (step, text), `instruct` (agent, text), and `describe` (tool or tool:parameter, text).
    """
    require_positive(repeat=repeat, jobs=jobs)
    if isinstance(recording := importing.find(run, store := Store(), pick), Trace):
        trace, loaded = recording, importing.scenario_for(recording, scenario)
        is_forked = bool(edit or instruct or describe) or from_step is not None
        recorder = TraceRecorder(loaded, store, live and not is_forked, consent, cancel=cancel)
        recording = recorder.record(trace)
        if not is_forked and (repeat == 1 or recording.problem):
            return [recording]
        on_trace(f"{recording.trace} It is kept as run {recording.id}.")
        edit = edit and (importing.step_in(recording, trace, edit[0]), edit[1])
        from_step = from_step and importing.step_in(recording, trace, from_step)
    else:
        loaded = scenario_of(recording, scenario)
    if describe and (edit or instruct):
        raise BadInput(
            "A replay makes one change, and a new description is one.",
            "Replay with that alone, then fork the run that it makes.",
        )
    fork = _fork(recording, edit, from_step, instruct)
    if describe:
        tool, _, parameter = describe[0].partition(":")
        fork = describing(recording, tool, describe[1], parameter or None, from_step or 0).fork()
    if fork:  # An unedited replay calls no model, and so no judge either.
        from dover.service import complaints

        loaded = complaints.as_last_judged(loaded, recording, store)
    with Runner(
        loaded,
        jobs=jobs,
        consent=consent,
        live=live,
        save_replies=save_replies,
        in_place=repeat == 1,
        cancel=cancel,
    ) as runner:
        runner.prepare(recording, fork)  # On this thread, since it may ask for consent.
        once = partial(runner.replay, recording, fork, meter=meter_for(loaded, repeat))
        return list(in_parallel([once] * repeat, runner.jobs, runner.cancel))


def summarise_repeats(runs: list[Run]) -> dict[str, Any]:
    """The last run's summary, with a tally of all. A run that says nothing is not counted."""
    statuses = [run.status for run in runs]
    return summarise(runs[-1]) | {
        "passed": statuses.count("passed"),
        "total": len(runs) - statuses.count("error"),
        "cost": sum((run.cost for run in runs), Cost()).model_dump(),
        "runs": [run.id for run in runs],
    }


def meter_for(scenario: Scenario, runs: int) -> Meter | None:
    """The default budget is an investigation's, so only one that the user wrote holds for these."""
    is_written = "budget" in scenario.model_fields_set
    return Meter(scenario.budget.model_copy(update={"replays": runs})) if is_written else None


def _case_named(scenario: Scenario, name: str | None) -> Case:
    for case in scenario.cases:
        if name in (None, case.name):
            return case
    names = [case.name for case in scenario.cases]
    raise BadInput(f"The scenario has no task named {name!r}.", suggest(name or "", names))


def _fork(
    run: Run, edit: tuple[int, str] | None, start: int | None, instruct: tuple[str, str] | None
) -> Fork | None:
    if edit and (instruct or start not in (None, edit[0])):
        raise BadInput(
            "A replay has one fork, and an edit already says where it is.",
            "Replay with the edit alone, then fork the run that it makes.",
        )
    if edit:
        return ReplaceOutput(step=edit[0], text=edit[1]).fork()
    if instruct is None:
        return None if start is None else Resample(step=start).fork()
    name, text = instruct
    calls = steps_of(name, [step for step in run.steps if step.kind == "model"])
    first = next((step for step in calls if step.index >= (start or 0)), next(iter(calls), None))
    change = Instructions(agent=addressee(name, first, run.agents) if first else name, text=text)
    if start is None:
        start = first.index if first else 0
    return ChangeInstructions(step=start, change=change).fork()
