"""The `debug` operation: finding the cause of a failure by edits, each against a control."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dover import investigate
from dover.errors import BadInput, cancelled
from dover.experiments.paired import RULES
from dover.findings import Investigation
from dover.investigate import Options, Plan, Progress
from dover.investigate.options import reporter
from dover.runner.cancellation import Cancellation
from dover.scenario import Scenario, load
from dover.service import complaints, importing, judging
from dover.service.importing import TraceRecorder
from dover.service.inputs import RunReference, check_destination, require_positive
from dover.trace.model import Run
from dover.trace.traced import Trace


class _Abandoned(BaseException):
    """Unwinds an investigation, which would take a DoverError for one case's problem and go on."""


def debug(
    scenario: str | Path,
    runs: Sequence[RunReference],
    options: Options,
    *,
    complaint: str | None = None,
    pick: str | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    cancel: Cancellation | None = None,
) -> Investigation:
    """Investigates the given runs of a scenario, or with none, runs its tasks first.

    Cancelling kills the runs under way. The same call then resumes the work.
    """

    def report_progress(progress: Progress) -> None:
        if cancel and cancel.requested:
            raise _Abandoned
        on_progress(progress)

    try:
        loaded, options = resolve(scenario, runs, options, complaint, pick, report_progress, cancel)
        options = judging.require_that_it_fails(loaded, options, report_progress)
        return investigate.investigate(loaded, options, on_progress=report_progress, cancel=cancel)
    except _Abandoned:
        raise cancelled() from None


def plan(
    scenario: str | Path,
    runs: Sequence[RunReference],
    options: Options,
    complaint: str | None = None,
    pick: str | None = None,
) -> Plan:
    """What `debug` would do and cost. Nothing is run."""
    loaded, found = _load(scenario, runs, options, pick)
    given = [*map(importing.sketch, found)]
    loaded = complaints.apply(complaint, loaded, given, options.store)
    planned = investigate.plan(loaded, replace(options, runs=given))
    if loaded.complaint:
        judging.require_judge(loaded, options.store)
        planned.steps.insert(0, f"Have a model judge each run. {judging.announced(loaded)}")
    return planned


def resolve(
    scenario: str | Path,
    runs: Sequence[RunReference],
    options: Options,
    complaint: str | None = None,
    pick: str | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    cancel: Cancellation | None = None,
) -> tuple[Scenario, Options]:
    """Loads the scenario, and puts the runs in the options. A log is made into a recording."""
    loaded, found = _load(scenario, runs, options, pick)
    recorder = TraceRecorder(loaded, options.store, options.live, options.consent, cancel=cancel)
    given = [recorder.usable(each, reporter(on_progress, loaded)) for each in found]
    return complaints.apply(complaint, loaded, given, options.store), replace(options, runs=given)


def _load(
    scenario: str | Path, runs: Sequence[RunReference], options: Options, pick: str | None
) -> tuple[Scenario, list[Run | Trace]]:
    """Checks the options, and loads the scenario and the runs."""
    require_positive(jobs=options.jobs)
    if options.protocol not in RULES:
        raise BadInput(f"There is no protocol {options.protocol!r}.", "Choose `dover` or `paper`.")
    loaded = load(scenario, needs_task=not runs)
    check_destination(options.report, scenario, *runs)
    return loaded, [importing.find(run, options.store, pick) for run in runs]
