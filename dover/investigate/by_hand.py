"""One edit made by hand, replayed a given number of times beside its control."""

from collections.abc import Callable

from dover import edits
from dover.budget import Meter
from dover.errors import CouldNotTell
from dover.experiments.continuing import ContinuingStart
from dover.experiments.paired import PairedTest
from dover.experiments.pool import RunPool, trouble
from dover.experiments.resume import Ledger
from dover.findings import Experiment
from dover.investigate.candidate import Candidate
from dover.proposers import Proposal
from dover.proposers.user import USER
from dover.runner import Runner
from dover.trace.model import Fork, Run


def untried(run: Run, fork: Fork) -> Experiment:
    step = run.step(fork.step)
    return Experiment(
        number=1,
        run=run.id,
        step=step.index,
        agent=step.agent,
        kind=step.kind,
        proposer=USER.name,
        fork=fork,
        before=step.text,
    )


def replay_beside_control(
    runner: Runner,
    run: Run,
    fork: Fork,
    times: int,
    meter: Meter,
    ledger: Ledger | None = None,
    *,
    on_run: Callable[[Run], None] = lambda run: None,
) -> tuple[Experiment, CouldNotTell | None]:
    """The pairs that ended, and what stopped the rest: an outage, the budget or a cancellation.

    The verdict holds at 5% for this one edit. Trying many by hand adds up their chances.
    """
    edit, pool = edits.read(fork), RunPool(runner, meter, ledger, on_run)
    test = PairedTest(pool, pool.replays(run, edit), pool.replays(run, edit.control()))
    if ledger:
        for arm in (test.edited, test.control):
            arm.start = ContinuingStart(arm, runner, meter, ledger)
    if not runner.scenario.case_for(run).expect:
        return _without_a_verdict(test, untried(run, fork), times)
    stopped = None
    try:
        test.run_pairs(times)
    except CouldNotTell as error:
        stopped = error
        test.edited.lost.clear()  # What an outage took is not held against the edit.
    found = Candidate(Proposal(USER, edit, ""), run, test).experiment(1, None)
    if stopped:
        found.note = ""
    elif found.verdict == "inconclusive" and not (test.stuck or test.loses_more):
        found.note = "These replays are too few to tell the edit from luck."
    return found, stopped


def _without_a_verdict(
    test: PairedTest, found: Experiment, times: int
) -> tuple[Experiment, CouldNotTell | None]:
    """With no check, the pairs are run for their outputs alone."""
    try:
        for _ in range(times):
            edited, control = pair = test.pool.attempt([test.edited, test.control])
            if lost := next((run for run in pair if run.problem), None):
                raise CouldNotTell(trouble(lost))
            found.edited_runs.append(edited.id)
            found.control_runs.append(control.id)
    except CouldNotTell as error:
        return found, error
    return found, None
