"""A whole investigation: every task is run, and each failure is given a budget of its own."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime

from dover.budget import Meter, Spend
from dover.errors import BadInput, CouldNotTell, OverBudget
from dover.experiments.confirming import Allowance
from dover.experiments.pool import is_evidence, trouble
from dover.experiments.resume import Ledger, open_ledger
from dover.findings import Archive, CaseFindings, Investigation
from dover.investigate import intake
from dover.investigate.context import Context
from dover.investigate.earlier import EarlierRuns, same_task
from dover.investigate.fix.phase import Fixer
from dover.investigate.options import Options, Progress
from dover.investigate.phases import investigate_case
from dover.investigate.publish import publish
from dover.investigate.search import Search
from dover.investigate.setup import Setup
from dover.locators import ranker
from dover.proposers import debugger
from dover.runner.cancellation import Cancellation
from dover.scenario import Case, Scenario
from dover.trace.model import Run

_KNOWN_PASSES = 2


def investigate(
    scenario: Scenario,
    options: Options | None = None,
    *,
    on_progress: Callable[[Progress], None] = lambda progress: None,
    cancel: Cancellation | None = None,
) -> Investigation:
    """Investigates, and stores the findings with their report and patches.

    An outage is no exception: the cases that it stopped have a `problem`, and can be resumed.
    """
    options = options or Options()
    setup = Setup(scenario, options, on_progress)
    if cancel:
        cancel.on_request(setup.runner.cancel)
    fitted = ranker.load(options.ranker) if options.ranker else None
    investigate_one = Fixer(setup).investigate_case if options.fix else investigate_case
    found = new_investigation(setup)
    with setup.runner, _resuming(setup) as ledger:
        began = time.monotonic()
        runs = [*options.runs, *_run_tasks(setup, ledger)]
        found.cases = [
            _first_findings(case, run, given=n < len(options.runs))
            for n, (case, run) in enumerate(zip(setup.cases, runs, strict=True))
        ]
        found.cases[0].spent += options.spent
        finished = _investigate_failures(setup, ledger, fitted, investigate_one, runs, found)
        found.spent = Spend.total([case.spent for case in found.cases], time.monotonic() - began)
        found.resumed = bool(ledger and ledger.resumed)
        if ledger and finished and found.outcome == "unexplained":
            ledger.end_on(scenario.budget)
        elif ledger and finished:
            ledger.clear()  # What is finished is never reused.
    return publish(found, scenario, Archive(options.store.home), options)


def new_investigation(setup: Setup) -> Investigation:
    scenario, llm, now = setup.scenario, setup.llm(), datetime.now(UTC)
    return Investigation(
        id=f"{now:%Y%m%d-%H%M%S}-{now.microsecond // 1000:03}{os.urandom(1).hex()}",
        created=now,
        scenario=scenario.path and str(scenario.path),
        protocol=setup.options.protocol,
        debugger=llm and llm.model,
        recorded_replies=setup.options.replies_are_recorded(scenario),
        complaint=scenario.complaint,
        revealed_expected=scenario.reveal_expected and llm is not None,
        budget=scenario.budget,
    )


@contextmanager
def _resuming(setup: Setup) -> Iterator[Ledger | None]:
    """The runs that an interrupted investigation paid for, if the app still behaves as it did."""
    scenario, options = setup.scenario, setup.options
    if options.replies_are_recorded(scenario):
        yield None  # Recorded replies cost nothing, and each of them may be drawn only once.
        return
    asked = [options.protocol, options.live, [run.id for run in options.runs], setup.cases]
    with open_ledger(options.store, scenario, asked) as ledger:
        is_repeat = options.fresh or ledger.has_ended_on(scenario.budget)
        if is_repeat or (ledger.run_ids and not _still_repeats(setup, ledger.run_ids[0])):
            ledger.clear()
        elif ledger.run_ids:
            _, report_progress = setup.pool(Meter(scenario.budget))
            report_progress(f"resuming, with {len(ledger.run_ids)} runs already paid for")
        yield ledger


def _still_repeats(setup: Setup, run_id: str) -> bool:
    try:
        run = setup.options.store.load(run_id)
    except BadInput:
        return False
    return setup.runner.replay(run).status == run.status


def _run_tasks(setup: Setup, ledger: Ledger | None) -> list[Run]:
    """One run of each task for which none was given."""
    if not (cases := setup.cases[len(setup.options.runs) :]):
        return []
    pool, report_progress = setup.pool(Meter(setup.scenario.budget.times(len(cases))), ledger)
    report_progress("running the task" if len(cases) == 1 else f"running {len(cases)} tasks")
    runs = pool.attempt([pool.whole_runs(case) for case in cases])
    if all(run.problem == "outage" for run in runs):
        raise CouldNotTell(trouble(runs[0]))
    return runs


def _first_findings(case: Case, run: Run, *, given: bool) -> CaseFindings:
    """A run that was given has cost nothing, and is yet to be checked against the scenario."""
    findings = CaseFindings(name=case.name, task=run.turns or run.task, run=run.id)
    if not given:
        findings.outcome = "passed" if run.status == "passed" else "unexplained"
        findings.problem = None if is_evidence(run) else trouble(run)
        findings.spent = Spend(
            replays=1,
            model_calls=len(run.live_calls),
            tokens=run.tokens,
            seconds=run.seconds,
            cost=run.cost,
        )
    return findings


def _investigate_failures(
    setup: Setup,
    ledger: Ledger | None,
    fitted: ranker.Ranker | None,
    investigate_one: Callable[[Search, CaseFindings], list[tuple[Run, Run]]],
    runs: list[Run],
    found: Investigation,
) -> bool:
    """Takes the failures in turn, and says whether it got through them with no outage."""
    scenario, options, cases = setup.scenario, setup.options, setup.cases
    failed = [n for n, run in enumerate(runs) if n < len(options.runs) or run.status == "failed"]
    interventions = intake.interventions_of(scenario, runs, failed, found.cases)
    first_runs = {case.name: run for case, run in zip(cases, runs, strict=True) if is_evidence(run)}
    own = [*(run.id for run in runs[len(options.runs) :]), *(ledger.run_ids if ledger else ())]
    stored, allowance = EarlierRuns(options.store, scenario, but=own), Allowance()
    ignored: list[tuple[Run, Run]] = []
    for done, n in enumerate(failed):
        case, findings, waiting = cases[n], found.cases[n], failed[done + 1 :]
        allowance.failures = 1 + len(waiting)
        passing = [run for run in options.passing if same_task(run, case)]
        context = replace(
            setup.context(case, Meter(scenario.budget, findings.spent), ledger),
            allowance=allowance,
            ranker=fitted,
            interventions=interventions[n],
            passing=passing or stored.of(case, ["passed"], _KNOWN_PASSES),
            first_runs=first_runs,
            earlier=found.cases[:n],
        )
        try:
            if failure := _reproduce(context, runs[n], findings):
                ignored += investigate_one(Search(context, failure), findings)
            if not waiting:
                found.missing_skills = _missing_skills(context, ignored)
        except CouldNotTell as outage:
            if findings.outcome == "explained":
                findings.notes.append(f"The work stopped early. {outage.sentence}")
            else:
                findings.problem = outage.sentence
            for later in waiting:
                found.cases[later].problem = outage.sentence
            return False
        finally:
            findings.spent = context.pool.meter.spent
            if llm := context.llm:
                found.skipped_replies += llm.skipped
                found.notes = list(dict.fromkeys([*found.notes, *llm.notes]))
    return True


def _reproduce(context: Context, run: Run, findings: CaseFindings) -> Run | None:
    """The failure, if it repeats. If it does not, that is this case's problem and no other's."""
    context.report_progress("replaying the run unedited")
    try:
        return intake.reproduce(context.pool, run, findings)
    except OverBudget as error:
        findings.notes.append(error.sentence)
    except CouldNotTell as error:
        findings.problem = error.sentence
    return None


def _missing_skills(context: Context, ignored: list[tuple[Run, Run]]) -> list[str]:
    """What the agents lacked, in the replays in which they did not carry an edit out."""
    if not (ignored and context.llm):
        return []
    context.report_progress("summing up what the agents lack")
    try:
        return debugger.missing_skills(context.llm, ignored)
    except CouldNotTell as error:
        context.llm.note(f"What the agents lack was not summed up. {error.cause}")
        return []
