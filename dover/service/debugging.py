"""The `debug` operation: finding the cause of a failure by edits, each against a control."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dover import investigate
from dover.errors import BadInput, CouldNotTell
from dover.experiments.paired import RULES
from dover.findings import Investigation
from dover.investigate import Options, Plan, Progress
from dover.runner.cancellation import Cancellation
from dover.scenario import Scenario, load
from dover.service import complaints
from dover.service.inputs import RunReference, check_destination, require_positive


class _Abandoned(BaseException):
    """Unwinds an investigation, which would take a DoverError for one case's problem and go on."""


def debug(
    scenario: str | Path,
    runs: Sequence[RunReference],
    options: Options,
    *,
    complaint: str | None = None,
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

    loaded, options = resolve(scenario, runs, options, complaint)
    try:
        if complaint is not None:
            complaints.require_that_it_fails(loaded, options.runs, options.store, report_progress)
        return investigate.investigate(loaded, options, on_progress=report_progress, cancel=cancel)
    except _Abandoned:
        raise CouldNotTell("The work was cancelled.") from None


def plan(
    scenario: str | Path,
    runs: Sequence[RunReference],
    options: Options,
    complaint: str | None = None,
) -> Plan:
    """What `debug` would do and cost. Nothing is run."""
    return investigate.plan(*resolve(scenario, runs, options, complaint))


def resolve(
    scenario: str | Path,
    runs: Sequence[RunReference],
    options: Options,
    complaint: str | None = None,
) -> tuple[Scenario, Options]:
    """Checks the options, loads the scenario, and puts the runs in the options."""
    require_positive(jobs=options.jobs)
    if options.protocol not in RULES:
        raise BadInput(f"There is no protocol {options.protocol!r}.", "Choose `dover` or `paper`.")
    loaded = load(scenario, needs_task=not runs)
    check_destination(options.report, scenario, *runs)
    options = replace(options, runs=[options.store.find(run) for run in runs])
    if complaint is not None:
        loaded = complaints.judged_by(complaint, loaded, options.runs)
    return loaded, options
