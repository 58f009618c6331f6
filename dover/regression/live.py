"""Running a case afresh until its pass rate tells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from dover.errors import CouldNotTell
from dover.experiments.parallel import in_parallel
from dover.experiments.pool import is_evidence, trouble
from dover.experiments.tally import Tally
from dover.regression.baseline import Baseline
from dover.regression.catalogue import LoadedCase
from dover.regression.checking import CaseRunner
from dover.regression.decision import FEWEST_RUNS, MOST_RUNS, PassRateRule, describe
from dover.regression.results import CaseResult
from dover.runner.copies import why_in_turn
from dover.trace.model import Run

_MISSES = 3
"""How many runs in a row may tell nothing before the case is given up."""
_HANGS = 3
"""How many runs in a row may time out before a baseline's measurement is given up."""


@dataclass(frozen=True)
class LiveCheck:
    """Compares a case's pass rate with its baseline, or measures it for a new baseline."""

    runner: CaseRunner
    baseline: Baseline
    cases: int
    """How many cases the whole suite has. They share its allowance of false alarms."""
    width: int = 1
    """How many runs of one case may go at once."""

    def compare(self, loaded: LoadedCase, result: CaseResult) -> None:
        rate = self.baseline.get(result.name)
        stale = rate and rate.task_digest not in (None, loaded.digest)
        before = Tally(rate.passed, rate.total) if rate and not stale else None
        result.baseline = before
        rule = PassRateRule(before, loaded.scenario.min_pass_rate, self.cases)

        def wanted(tonight: Tally) -> int:
            return 0 if rule.decide(tonight) else max(FEWEST_RUNS - tonight.total, 1)

        tonight = self._sample(loaded, result, wanted)
        result.status = rule.decide(tonight) or "could_not_tell"
        result.detail = _explain(result, rule)
        if stale:
            result.add("Its task or checks have changed, so its baseline was not used.")

    def measure(self, runs: int, loaded: LoadedCase, result: CaseResult) -> None:
        tonight = self._sample(loaded, result, lambda so_far: runs - so_far.total, _HANGS)
        result.status = describe(tonight)
        if tonight.passed < (least := loaded.scenario.min_pass_rate) * tonight.total:
            result.detail = f"Its baseline is below its min_pass_rate of {least:.0%}."

    def _sample(
        self,
        loaded: LoadedCase,
        result: CaseResult,
        wanted: Callable[[Tally], int],
        most_hangs: int | None = None,
    ) -> Tally:
        """Runs the case for as long as `wanted`, given the tally so far, asks for more runs."""
        runner, misses, hangs = self.runner, 0, 0
        lost: list[str] = []
        # Runs on other machines can share no meter, so under a budget in dollars they take turns.
        width = self.width if loaded.scenario.budget.dollars is None else 1
        result.task_digest = loaded.digest
        for earlier in runner.recall(result.name, result.task_digest):
            _add(result, earlier)
        while (more := wanted(tonight := Tally(result.passed, result.total))) > 0:
            batch = [partial(runner.run, loaded, paid=result.cost)] * min(more, width)
            for run in in_parallel(batch, width, runner.executor.close):
                self._count(run, result)
                misses = 0 if is_evidence(run) else misses + 1
                lost += [] if is_evidence(run) else [trouble(run)]
                hangs = hangs + 1 if run.stopped else 0
            if misses >= _MISSES:
                raise CouldNotTell(trouble(run))
            # The app may be why they are lost, and the rest would then flatter it.
            if len(lost) >= _MISSES and len(lost) > result.total:
                raise CouldNotTell(f"Most of its runs told nothing. {lost[-1]}")
            if most_hangs and hangs >= most_hangs:
                raise CouldNotTell(f"{hangs} runs in a row did not end. {run.error}")
        return tonight

    def _count(self, run: Run, result: CaseResult) -> None:
        """Adds a run to `result`. Only the latest passing and failing journals are kept."""
        passed = run.status == "passed"
        if not is_evidence(run) and result.run:
            result.tokens += run.tokens
            result.cost += run.cost
            self.runner.store.remove(run.id)
            return
        one = CaseResult(
            name=result.name,
            status="passing" if passed else "still_failing",
            task_digest=result.task_digest,
            passed=int(passed),
            total=int(is_evidence(run)),
            commit=run.commit,
            dirty=run.dirty,
            tokens=run.tokens,
            seconds=run.seconds,
            cost=run.cost,
            run=None if passed else run.id,
            passing_run=run.id if passed else None,
            detail=run.why_it_failed if run.status == "failed" else "",
        )
        one.add(" ".join(why_in_turn(run)))
        # A resumed suite would draw the same recorded replies again.
        if one.total and not run.recorded_replies:
            self.runner.keep(one)
        if superseded := result.passing_run if passed else result.run:
            self.runner.store.remove(superseded)
        _add(result, one)


def _add(result: CaseResult, one: CaseResult) -> None:
    result.passed += one.passed
    result.total += one.total
    result.tokens += one.tokens
    result.seconds += one.seconds
    result.cost += one.cost
    result.run, result.passing_run = one.run or result.run, one.passing_run or result.passing_run
    result.detail = one.detail or result.detail
    result.commit, result.dirty = one.commit, one.dirty or result.dirty


def _explain(result: CaseResult, rule: PassRateRule) -> str:
    tonight = f"{result.passed} of {result.total} runs passed"
    against = (
        f"against {rule.baseline.passed} of {rule.baseline.total} in its baseline"
        if rule.baseline
        else f"against a min_pass_rate of {rule.min_pass_rate:.0%} (it has no baseline)"
    )
    match result.status:
        case "regressed":
            return f"{tonight}, {against}. {result.detail}"
        case "fixed":
            return f"{tonight}, {against}. --update-baseline holds it to that."
        case "flaky" if result.total > MOST_RUNS / 2:
            return f"{tonight}, {against}: a change was neither shown nor ruled out."
    return result.detail
