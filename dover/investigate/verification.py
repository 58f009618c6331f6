"""Verifying a change: does it mend a failure, and what does it break?"""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext, suppress
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from dover import checks
from dover.budget import Meter, Spend
from dover.errors import BadInput, CouldNotTell, OverBudget
from dover.experiments.confirming import Allowance
from dover.experiments.patches import DoesNotStart, PatchTest, VersionPair
from dover.experiments.pool import Arm, RunPool, is_evidence, trouble
from dover.experiments.resume import Ledger, open_ledger
from dover.experiments.tally import Tally
from dover.findings import TaskResult
from dover.findings.archive import Verifications
from dover.findings.verification import Verdict, Verification
from dover.investigate import intake
from dover.investigate.change import SourceChange
from dover.investigate.context import Context
from dover.investigate.excerpts import excerpt_of
from dover.investigate.options import Options, Progress
from dover.investigate.other_tasks import task_result, try_other_tasks
from dover.project.versions import diff_between
from dover.report import write_verification
from dover.runner import Runner
from dover.runner.environment import redactor_for
from dover.scenario import Case
from dover.text import count, one_line
from dover.trace.cost import Cost
from dover.trace.model import Run

_LONGEST_DIFF = 200_000
_EFFECTS: dict[Verdict, Literal["still_fails", "unclear", "fixes"]] = {
    "refuted": "still_fails",
    "inconclusive": "unclear",
    "validated": "fixes",
}
"""What each verdict says of its task, the worst first."""


def verify(
    change: SourceChange,
    runner: Runner,
    options: Options,
    on_progress: Callable[[Progress], None] = lambda progress: None,
) -> Verification:
    """Tests the change on each failure until it mends one, then tries it on the other tasks."""
    began = time.monotonic()
    with _resuming(change, options) as ledger:
        verifier = _Verifier(change, runner, options, ledger, on_progress)
        try:
            verifier.test_failures(verifier.find_failures())
            verifier.try_other_tasks()
        except DoesNotStart as error:
            verifier.note_that_nothing_runs(error)
        except CouldNotTell as error:
            verifier.found.problem, ledger = error.sentence, None
        if ledger:
            ledger.clear()  # What is finished is never reused.
    verifier.note_changed_stubs()
    verifier.doubt_changed_judges(change.changed_assertions())
    verifier.found.spent = verifier.spent(time.monotonic() - began)
    return _publish(verifier.found, change, options)


def _resuming(change: SourceChange, options: Options) -> AbstractContextManager[Ledger | None]:
    """The runs that an interrupted verification of this very change has paid for."""
    if options.replies_are_recorded(change.new_scenario):
        return nullcontext()
    asked = [change.old.digest, change.new.digest, [run.id for run in options.runs]]
    return open_ledger(options.store, change.new_scenario, asked)


def _publish(found: Verification, change: SourceChange, options: Options) -> Verification:
    scenario, store = change.new_scenario, options.store
    mask, archive = redactor_for(scenario), Verifications(store.prepare())
    report = (options.report or archive.report(found.id)).absolute()
    if found.run and found.step is not None:
        found.excerpt = excerpt_of(
            store, found.run, found.step, found.control_runs, change.old, mask
        )
    found.diff = mask(found.diff)
    if len(found.diff) > _LONGEST_DIFF:
        found.diff = f"{found.diff[:_LONGEST_DIFF]}\n[The rest of the diff is left out.]\n"
    found.notes = [*dict.fromkeys(map(mask, [*found.notes, *checks.judge_notes(scenario.cases)]))]
    found.case = found.case and mask(found.case)  # A name may spell out the start of its task.
    for task in found.tasks:
        task.case = mask(task.case)
    found.problem, found.report = found.problem and mask(found.problem), str(report)
    archive.save(found)
    write_verification(found, store, report)
    return found


class _Verifier:
    def __init__(
        self,
        change: SourceChange,
        runner: Runner,
        options: Options,
        ledger: Ledger | None,
        on_progress: Callable[[Progress], None],
    ) -> None:
        self._scenario, self._options, self._on_progress = change.new_scenario, options, on_progress
        self._cases = intake.cases_of(self._scenario, options)
        intake.adopt(options)
        old = runner.at(change.old, change.old_scenario)
        self._versions = VersionPair(old, runner.at(change.new), change.not_the_apps)
        self._first_runs: dict[str, Run] = {}
        """How each task went on the old code."""
        self._old_replays: dict[str, Run] = {}
        self._meters: list[Meter] = []
        self._first_costs: dict[str, Cost] = {}
        """What finding the failures cost, for each task."""
        self._carried = Cost()
        """The part of that which later meters started from, and so count again."""
        self._runner, self._ledger, self._activity = runner, ledger, ""
        now = datetime.now(UTC)
        self.found = Verification(
            id=f"{now:%Y%m%d-%H%M%S}-{os.urandom(2).hex()}",
            created=now,
            scenario=self._scenario.path and str(self._scenario.path),
            against=change.old.name,
            files=self._versions.files,
            diff=diff_between(change.old, change.new),
            notes=list(change.notes),
        )
        if options.replies_are_recorded(self._scenario):
            self.found.notes.append(
                "The model's replies are recorded samples, which answer by prompt alone. "
                "To judge another model or a tool's description, pass --live."
            )

    def find_failures(self) -> list[Run]:
        """The given runs that fail on the old code, or with none, the tasks that do."""
        old, given = self._versions.old, self._options.runs
        pool = self._pool(self._cases)
        before = self._options.spent
        pool.meter.charge(model_calls=before.model_calls, tokens=before.tokens, cost=before.cost)
        self._report("replaying the run on the old code" if given else "running the old code")
        starts = [partial(old.replay, run, tolerant=False) for run in given] or [
            partial(old.record, case, read_only=True) for case in self._cases
        ]
        arms = [Arm(f"first {n}", partial(go, meter=pool.meter)) for n, go in enumerate(starts)]
        try:
            runs = pool.attempt(arms)
        except BadInput as error:
            raise BadInput(f"In {self.found.against}, {error.cause}", error.fix) from None
        self._first_costs = {c.name: run.cost for c, run in zip(self._cases, runs, strict=True)}
        self._first_costs[self._cases[0].name] += before.cost
        if not given:
            if not any(map(is_evidence, runs)):
                raise CouldNotTell(trouble(runs[0]))
            told = [(c.name, run) for c, run in zip(self._cases, runs, strict=True)]
            self._first_runs = {name: run for name, run in told if is_evidence(run)}
            return [run for run in runs if run.status == "failed"]
        failures = []
        for run, replay in zip(given, runs, strict=True):
            if not is_evidence(replay) and replay.problem != "diverged":
                raise CouldNotTell(f"A replay of {run.id} tells nothing. {trouble(replay)}")
            if (replay if is_evidence(replay) else run).status != "passed":
                self._old_replays[run.id] = replay
                failures.append(run)
            else:
                self.found.notes.append(f"Run {run.id} passes without the change.")
        return failures

    def test_failures(self, failures: list[Run]) -> None:
        """They share one allowance of error, so that many failures give luck no more chances."""
        allowance = Allowance()
        for done, run in enumerate(failures):
            allowance.failures = len(failures) - done
            pool = self._pool([case := self._scenario.case_for(run)])
            if not done:
                self.found.case, self.found.run = case.name, run.id
            self._report(f"finding the first step of {case.name} that the change touches")
            old_replay = self._old_replays.get(run.id)
            tried = self._versions.test_on(run, pool, allowance, old_replay=old_replay)
            if tried.step is not None and not self.found.files:
                raise CouldNotTell(f"Run {run.id} ran other code, and there is no change to test.")
            self._report(f"replaying {case.name} on the changed code and on the old")
            try:
                with suppress(OverBudget):
                    while tried.test.is_open():
                        tried.test.confirm()
            finally:
                self._write_up(case, tried)
            if tried.test.validated:
                return

    def _write_up(self, case: Case, tried: PatchTest) -> None:
        """The verdict is about the failure on which the change did best."""
        found, test = self.found, tried.test
        verdict, problem = self._verdict(tried)
        result = task_result(case, *test.counted)
        result.effect = _EFFECTS[verdict]
        order = list(_EFFECTS)
        is_best = not found.tasks or order.index(verdict) > order.index(found.verdict)
        found.tasks.append(result)
        if not is_best:
            return
        found.verdict, found.problem = verdict, problem
        found.case, found.run, found.step = case.name, tried.run.id, tried.step
        found.edited, found.edited_runs = result.edited, result.edited_runs
        found.control, found.control_runs = result.control, result.control_runs
        found.evidence, found.threshold = test.evidence, test.threshold
        caveats = [n.text for run in test.edited.runs[:1] for n in run.notes if n.kind == "state"]
        found.notes += [*tried.notes, *(one_line(text, 300) for text in caveats)]
        if test.validated:
            found.passing_run = next(r.id for r in test.counted[0] if r.status == "passed")
        called = {s.name or "" for run in test.edited.runs for s in run.steps if s.kind == "tool"}
        if verdict == "refuted" and (stubs := sorted(filter(self._scenario.stubs, called))):
            found.notes.append(
                f"Stubs answered for {', '.join(stubs)}. If the app needs a tool's real result, "
                "no change can pass until its stub gives that."
            )

    def _verdict(self, tried: PatchTest) -> tuple[Verdict, str | None]:
        """With why it is inconclusive, if it is."""
        test = tried.test
        if test.validated:
            return "validated", None
        if unjudged := self._unjudged([tried.run]):
            return "inconclusive", unjudged
        if test.stuck:
            return "inconclusive", trouble(test.stuck)
        if test.refuted:
            return "refuted", None
        return "inconclusive", (
            "The budget ran out before the two arms could be told apart. "
            "Raise `budget` in the scenario."
        )

    def _unjudged(self, runs: Iterable[Run]) -> str | None:
        if not (stubs := {tool for run in runs for tool in self._versions.changed_stubs(run)}):
            return None
        return (
            f"The scenario stubs {', '.join(sorted(stubs))}. A stubbed tool never runs, so the "
            "change to it cannot be judged: test it by other means, or give it the policy `live`."
        )

    def note_changed_stubs(self) -> None:
        unjudged = self._unjudged([*self._first_runs.values(), *self._options.runs])
        if unjudged and unjudged != self.found.problem:
            self.found.notes.append(unjudged)

    def try_other_tasks(self) -> None:
        tested = {task.case for task in self.found.tasks}
        cases = [
            case
            for case in self._scenario.cases
            if case.name not in tested and case.expect
            if self._scenario.command or case.task is not None or case.turns
        ]
        if not (cases and self.found.files):
            return
        pool = self._pool(cases)
        context = Context(
            self._scenario.model_copy(update={"cases": cases}),
            Case(name=""),
            pool,
            report_progress=self._report,
            first_runs=self._first_runs,
        )
        try:
            tasks = try_other_tasks(
                context,
                lambda case: self._versions.whole_runs(case, pool, self._first_runs.get(case.name)),
            )
        except BadInput as error:
            raise DoesNotStart(error.cause, error.fix) from None
        self.found.tasks += tasks
        if untried := [task for task in tasks if not (task.edited.total and task.control.total)]:
            why = trouble(pool.outages[-1]) if pool.outages else "Their runs told nothing."
            self.found.problem = f"It could not be tried on {_names(untried)}. {why}"
        if worse := [t for t in tasks if t.effect == "unclear" and t.edited.rate < t.control.rate]:
            self.found.notes.append(
                f"With the change, {_names(worse)} passed less often, though that may be chance."
            )

    def note_that_nothing_runs(self, error: DoesNotStart) -> None:
        found = self.found
        found.verdict, found.problem = "refuted", None
        found.notes.insert(0, f"With the change, the app does not run. {error.cause}")
        found.tasks = [
            TaskResult(case=name, control=Tally.of([run]), control_runs=[run.id], effect="breaks")
            for name, run in self._first_runs.items()
            if run.status == "passed"
        ]

    def doubt_changed_judges(self, scripts: list[str]) -> None:
        """A pass means nothing if the function that grants it is part of the change."""
        found = self.found
        if not (changed := [*self._versions.changed_judges(), *scripts]):
            return
        doubt = (
            f"The change alters {', '.join(changed)}, which checks a run or stubs a tool, "
            "so its passes prove nothing. Commit that part first, and verify the rest."
        )
        if found.verdict == "refuted":
            found.notes.append(doubt)
            return
        found.verdict, found.problem, found.passing_run = "inconclusive", doubt, None
        for task in found.tasks:
            task.effect = "unclear" if task.effect == "fixes" else task.effect

    def spent(self, seconds: float) -> Spend:
        counted_twice = Spend(cost=self._carried * -1)
        return Spend.total([*(meter.spent for meter in self._meters), counted_twice], seconds)

    def _pool(self, cases: list[Case]) -> RunPool:
        """The scenario's budget holds for each task, whose first run has used some of its money."""
        paid = sum((self._first_costs.get(case.name, Cost()) for case in cases), Cost())
        meter = Meter(self._scenario.budget.times(len(cases)), Spend(cost=paid))
        self._carried += paid
        self._meters.append(meter)
        return RunPool(self._runner, meter, self._ledger, lambda _: self._report(self._activity))

    def _report(self, activity: str) -> None:
        self._activity, meter = activity, self._meters[-1]
        self._on_progress(Progress(activity, None, meter.spent, meter.budget))


def _names(tasks: list[TaskResult]) -> str:
    return ", ".join(t.case for t in tasks) if len(tasks) < 4 else count(len(tasks), "task")
