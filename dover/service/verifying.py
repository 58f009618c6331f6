"""The `verify` operation: judging a change of the source against the code that it replaces."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from dover.errors import BadInput
from dover.findings.verification import Verification
from dover.investigate import Options, Progress, verification
from dover.investigate.change import read_change
from dover.investigate.options import reporter
from dover.regression.pins import Pin
from dover.runner import Runner
from dover.runner.cancellation import Cancellation
from dover.scenario import load
from dover.service import complaints, importing, judging
from dover.service.importing import TraceRecorder
from dover.service.inputs import RunReference, check_destination, require_positive
from dover.trace.model import Run
from dover.trace.traced import Trace


def verify(
    scenario: str | Path,
    run: RunReference | None,
    options: Options,
    *,
    against: str | None = None,
    patch: Path | None = None,
    complaint: str | None = None,
    pick: str | None = None,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    cancel: Cancellation | None = None,
) -> Verification:
    """Compares the working tree with the commit `against`, or the tree plus `patch` with the tree.

    With no `run`, the scenario's tasks are first run on the old code.
    """
    require_positive(jobs=options.jobs)
    if patch and against:
        raise BadInput(
            "A patch is compared with the working tree, so there is no revision to name.",
            "Give --against or --patch, and not both.",
        )
    loaded = load(scenario, needs_task=run is None)
    check_destination(options.report, *filter(None, [scenario, run, patch]))
    found = [] if run is None else [_find(run, options, pick)]
    recorded = [each for each in found if isinstance(each, Run)]
    change = read_change(loaded, against=against, patch=patch, runs=recorded)
    # A trace shows the failure, so it is the old code that made it.
    recorder = TraceRecorder(
        change.old_scenario, options.store, options.live, options.consent, change.old, cancel
    )
    say = reporter(on_progress, loaded)
    options = replace(options, runs=[recorder.usable(each, say) for each in found])
    change.old_scenario, change.new_scenario = (
        complaints.apply(complaint, each, options.runs, options.store)
        for each in (change.old_scenario, change.new_scenario)
    )
    options = judging.require_that_it_fails(change.new_scenario, options, on_progress)
    with Runner(
        change.new_scenario,
        options.store,
        options.jobs,
        consent=options.consent,
        live=options.live,
        cancel=cancel,
    ) as runner:
        return verification.verify(change, runner, options, on_progress)


def _find(run: RunReference, options: Options, pick: str | None) -> Run | Trace:
    """A pin's folder stands for the run that it holds."""
    if Path(run).is_dir():
        return Pin.read(Path(run)).runs()[0]
    return importing.find(run, options.store, pick)
