"""Running replays for one case: in batches, within the budget, and keeping only evidence."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

from dover.budget import Meter
from dover.edits import Edit
from dover.errors import CouldNotTell, OverBudget
from dover.experiments.parallel import in_parallel
from dover.experiments.resume import Ledger
from dover.experiments.tally import Tally
from dover.scenario import Case
from dover.trace.model import Fork, Instructions, Run

_MISSES = 3
"""How many replays in a row may tell nothing before their arm is given up."""
_OUTAGES = 6
"""The same where the endpoint is at fault, since one that is only unsteady may be waited out."""


class AppRunner(Protocol):
    """What a pool needs of a Runner. The simulator of the search is the other kind."""

    jobs: int

    def record(
        self,
        case: Case,
        amendments: Sequence[Instructions] = (),
        start: dict[str, Any] | None = None,
        *,
        meter: Meter,
    ) -> Run: ...
    def replay(self, run: Run, fork: Fork | None = None, *, meter: Meter) -> Run: ...

    def prepare(self, run: Run, fork: Fork | None) -> None: ...
    def cancel(self) -> None: ...


@dataclass(eq=False)
class Arm:
    """Every replay of one edit, or every whole run of one task under the same instructions."""

    key: str
    start: Callable[[], Run]
    edit: Edit | None = None
    runs: list[Run] = field(default_factory=list)
    """Those that passed or failed, in the order in which they were started."""
    discarded: int = 0
    lost: list[Run] = field(default_factory=list)
    """The discarded runs that the app may have brought on itself, as by a time-out."""
    misses: int = 0
    last_miss: Run | None = None

    @property
    def tally(self) -> Tally:
        return Tally.of(self.runs)

    @property
    def losses(self) -> Tally:
        """The share of its runs that were lost, as a tally whose `passed` counts the losses."""
        return Tally(len(self.lost), len(self.lost) + len(self.runs))

    @property
    def failure(self) -> Run | None:
        return next((run for run in self.runs if run.status == "failed"), None)

    @property
    def stuck(self) -> Run | None:
        """The last of a row of replays that told nothing."""
        down = self.last_miss and self.last_miss.problem == "outage"
        return self.last_miss if self.misses >= (_OUTAGES if down else _MISSES) else None


def is_evidence(run: Run) -> bool:
    return run.status in ("passed", "failed")


def _was_refused(run: Run) -> bool:
    """Whether a provider refused the conversation that dover made, which is not the app's doing."""
    return run.problem == "blocked" and any(step.error for step in run.live_calls)


def trouble(run: Run) -> str:
    """Why a run is not evidence."""
    unmade = [f"{check.check}: {check.message}" for check in run.checks if check.passed is None]
    if run.status == "unchecked":
        return f"It could not be checked. {' '.join(unmade)}".strip()
    return run.error or f"The run ended with the problem {run.problem!r}."


def outage(run: Run) -> CouldNotTell:
    return CouldNotTell(trouble(run), "The same command resumes, and pays for no run twice.")


class RunPool:
    """Runs arms for one case, charges them to its meter, and shares each among its tests."""

    def __init__(
        self,
        runner: AppRunner,
        meter: Meter,
        ledger: Ledger | None = None,
        on_run: Callable[[Run], None] = lambda run: None,
    ) -> None:
        self.runner = runner
        self.meter = meter
        self.outages: list[Run] = []
        self._ledger = ledger
        self._on_run = on_run
        self._arms: dict[str, Arm] = {}
        self._held_back = 0
        if ledger:
            ledger.keep_account(meter)

    @property
    def jobs(self) -> int:
        return self.runner.jobs

    @property
    def left(self) -> int:
        return self.meter.left.replays - self._held_back

    @property
    def affordable(self) -> float:
        """How many more replays every limit allows, at what they have cost so far."""
        spent, left = self.meter.spent, self.meter.left
        costs = [(left.model_calls, spent.model_calls), (left.tokens, spent.tokens)]
        limits = [self.left, *(rest * spent.replays / used for rest, used in costs if used)]
        # The runs give the price of one: a resumed meter also counts runs not yet recalled.
        paid = [run.cost.dollars or 0 for arm in self._arms.values() for run in arm.runs]
        if left.dollars is not None and any(paid):
            limits.append(left.dollars * len(paid) / sum(paid))
        return min(limits)

    @contextmanager
    def holding_back(self, replays: int) -> Iterator[None]:
        """Holds replays back for later work. A block that runs short of budget ends there."""
        self._held_back += replays
        try:
            yield
        except OverBudget:
            pass
        finally:
            self._held_back -= replays

    def replays(self, run: Run, edit: Edit | None) -> Arm:
        """With no edit, the whole run is served."""
        fork = edit.fork() if edit else None
        key = f"{run.id} {fork and fork.model_dump_json(exclude_defaults=True)}"
        replay = partial(self.runner.replay, run, fork, meter=self.meter)
        return self._arms.setdefault(key, Arm(key, replay, edit))

    def whole_runs(
        self, case: Case, change: Instructions | None = None, start: dict[str, Any] | None = None
    ) -> Arm:
        """With `start`, an earlier run's state, each begins there and leaves no memory behind."""
        key = f"{case.name} {change and change.model_dump_json()} {start is not None}"
        record = partial(
            self.runner.record, case, [change] if change else [], start, meter=self.meter
        )
        return self._arms.setdefault(key, Arm(key, record))

    def forks_of(self, run: Run) -> list[Arm]:
        return [arm for key, arm in self._arms.items() if key.startswith(f"{run.id} ") and arm.edit]

    def draw(self, *arms: Arm, control: Arm | None = None) -> list[Run] | None:
        """A new piece of evidence for each mention of an arm, or None if one is stuck.

        Results keep the order of `arms`, since the order of finishing may depend on the outcome.
        A row of outages stops the work, unless the `control` shows that the provider is up.
        """
        drawn: dict[int, Run] = {}
        while waiting := [n for n in range(len(arms)) if n not in drawn]:
            if any(arms[n].stuck for n in waiting):
                return None
            for n, run in zip(waiting, self.attempt([arms[n] for n in waiting]), strict=True):
                if is_evidence(run):
                    drawn[n] = run
            for arm in arms:
                if arm.stuck and arm.stuck.problem == "outage":
                    if control and not control.stuck and is_evidence(*self.attempt([control])):
                        return None
                    raise outage(arm.stuck)
        return [drawn[n] for n in range(len(arms))]

    def attempt(self, arms: Sequence[Arm]) -> list[Run]:
        """One run of each arm, evidence or not."""
        self.meter.require_replay()
        if self.left < len(arms):
            raise OverBudget(
                f"The budget of {self.meter.budget.replays:,} replays is spent.",
                "Raise `budget: {replays: N}` in the scenario.",
            )
        with closing(in_parallel([*map(self._task, arms)], self.jobs, self.runner.cancel)) as runs:
            return [self._add_to_arm(arm, run) for arm, run in zip(arms, runs, strict=True)]

    def _task(self, arm: Arm) -> Callable[[], Run]:
        if self._ledger is None:
            return arm.start
        return partial(self._recall_or_run, self._ledger, self._ledger.next_slot(arm.key), arm)

    def _recall_or_run(self, ledger: Ledger, slot: str, arm: Arm) -> Run:
        if run := ledger.recall(slot):
            # It counts against the budget, which is for the whole of an investigation.
            # Its dollars came with the ledger's account.
            self.meter.charge(replays=1, model_calls=len(run.live_calls), tokens=run.tokens)
            return run
        run = arm.start()
        has_no_check = run.status == "unchecked" and not run.checks
        if is_evidence(run) or has_no_check or run.problem == "outage":
            ledger.enter(slot, run)
        return run

    def _add_to_arm(self, arm: Arm, run: Run) -> Run:
        if is_evidence(run):
            arm.runs.append(run)
            arm.misses = 0
        else:
            arm.discarded += 1
            arm.misses += 1
            arm.last_miss = run
            if run.problem not in ("unanswered", "budget", "interrupted") and not _was_refused(run):
                arm.lost.append(run)
        if run.problem == "outage":
            self.outages.append(run)
        self._on_run(run)
        if run.problem == "budget":
            raise OverBudget(trouble(run))
        if run.problem == "interrupted":
            raise CouldNotTell("The replays were stopped.")
        return run
