"""Fault injection: corrupt one step of a passing run, and keep the replay if that makes it fail."""

import threading
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from random import Random
from typing import NamedTuple, TypeVar

from pydantic import Field

from dover.budget import Meter, Spend
from dover.edits import Edit, ReplaceOutput, Serve, fits
from dover.errors import BadInput, CouldNotTell, suggest
from dover.experiments.parallel import in_parallel
from dover.experiments.pool import Arm, trouble
from dover.investigate import Options, Progress
from dover.investigate.setup import Setup
from dover.learn.dataset import Dataset, Evidence, Outcome, statuses
from dover.learn.faults import KINDS, Faults, Variant, can_go_wrong
from dover.llm import Llm
from dover.proposers import debugger
from dover.scenario import Budget, Case, Scenario
from dover.text import as_text, count, digest, one_line
from dover.trace.model import Fork, Run, Step
from dover.trace.shape import Shape

BY_MODEL = "model"
_TRIES = 3
"""How often a task is run in the hope of a pass."""
_FAILURES_PER_BUDGET = 4
"""A limit that the scenario leaves unset is its default for every so many failures."""

T = TypeVar("T")


class Recovery(Shape):
    """How often the team got over one agent's faults, or one kind of fault."""

    name: str
    recovered: int = 0
    """Faults of which any replay passed."""
    failed: int = 0
    unclear: int = 0
    """Faults whose control failed, or whose replays could not be checked."""


class Injected(Shape):
    out: str
    wanted: int
    count: int
    """This scenario's injected failures in `out`, with those of earlier commands."""
    files: list[str]
    agents: list[Recovery]
    faults: list[Recovery]
    spent: Spend
    problem: str | None = None
    """What stopped the work short of `wanted`, other than running out of faults."""
    notes: list[str] = Field(default_factory=list)


class Fault(NamedTuple):
    run: Run
    step: Step
    kind: str
    text: str
    reason: str
    control: "Control"

    @property
    def key(self) -> str:
        before = [step.text for step in self.run.steps[: self.step.index]]
        return digest([self.run.case, before, self.text])


@dataclass
class Control:
    """The unedited replays of one step, which all of its faults share."""

    arm: Arm
    lock: threading.Lock = field(default_factory=threading.Lock)


class Injector:
    def __init__(
        self,
        scenario: Scenario,
        dataset: Dataset,
        options: Options,
        *,
        wanted: int,
        kinds: Sequence[str] = (),
        repeat: int = 3,
        seed: int = 0,
        on_progress: Callable[[Progress], None] = lambda progress: None,
    ) -> None:
        setup = Setup(scenario, options, on_progress)
        self._cases, self._runner = setup.cases, setup.runner
        self._dataset, self._wanted, self._repeat, self._seed = dataset, wanted, repeat, seed
        self._meter = Meter(_budget(scenario.budget, wanted))
        self._llm = None
        if not kinds or BY_MODEL in kinds:
            self._llm = setup.llm(self._meter)
        self._kinds = _checked(kinds, self._llm)
        self._pool, self._report = setup.pool(self._meter)
        self._tasks = "\n".join(as_text(case.turns or case.task) for case in self._cases[:50])
        self._seen = {entry.key for entry in dataset.entries if entry.outcome != "unclear"}
        self._failing: list[Run] = []
        self._passing = 0
        self._troubles: Counter[str] = Counter()

    def run(self) -> Injected:
        problem = None
        try:
            with self._runner:
                self._inject()
        except CouldNotTell as error:
            problem = error.sentence
        return self._sum_up(problem)

    def _inject(self) -> None:
        """Takes the tasks in turn, so that few failures still come from many tasks."""
        sources = deque(_Source(self._faults_of(case)) for case in self._cases)
        while sources and (missing := self._wanted - len(self._files)) > 0:
            self._report(f"{len(self._files)} of {count(self._wanted, 'failure')}")
            # The first goes alone and on this thread, since it may ask for consent.
            size = min(missing, self._runner.jobs) if self._passing else 1
            batch = [sources[n % len(sources)] for n in range(size)]
            sources.rotate(-size)
            if size == 1:
                self._try_next(batch[0])
            else:
                tasks = [partial(self._try_next, source) for source in batch]
                list(in_parallel(tasks, size, self._runner.cancel))
            for source in {source for source in batch if source.spent}:
                sources.remove(source)

    def _faults_of(self, case: Case) -> Iterator[Fault]:
        """The faults of one passing run after another, until a run offers no new one."""
        fresh = True
        while fresh and (run := self._passing_run(case)):
            fresh = False
            for fault in self._faults_in(run):
                if (key := fault.key) not in self._seen:
                    self._seen.add(key)
                    fresh = True
                    yield fault

    def _passing_run(self, case: Case) -> Run | None:
        # As an experiment, so that these runs do not pile up in the app's own checkpointer.
        arm = Arm(case.name, partial(self._runner.record, case, start={}, meter=self._meter))
        if not self._until(arm, "passed", _TRIES):
            self._failing += [] if arm.stuck else arm.runs[-1:]
            return None
        if (run := arm.runs[-1]).steps:
            self._runner.prepare(run, Fork(step=0))
        self._passing += 1
        return run

    def _faults_in(self, run: Run) -> Iterator[Fault]:
        """Every kind in turn, and within a kind every step in turn."""
        chance = Random(f"{self._seed} {run.case}")
        faults = Faults(run, chance, self._tasks)
        steps = [step for step in run.steps if can_go_wrong(run, step)]
        controls = {s.index: Control(self._arm(run, Serve(step=s.index))) for s in steps}

        def at(step: Step, kind: str) -> Iterator[Fault]:
            variants = self._written(run, step) if kind == BY_MODEL else KINDS[kind](faults, step)
            for text, reason in variants:
                if text != step.text and fits(ReplaceOutput(step=step.index, text=text), run):
                    yield Fault(run, step, kind, text, reason, controls[step.index])

        return _in_turn(
            _in_turn([at(step, kind) for step in chance.sample(steps, len(steps))])
            for kind in chance.sample(self._kinds, len(self._kinds))
        )

    def _written(self, run: Run, step: Step) -> Iterator[Variant]:
        llm = self._llm
        if llm and (
            written := debugger.corrupt(llm, run, step.index, check=lambda e: e.check(run))
        ):
            edit, mistake = written
            yield Variant(edit.text, mistake or "This step goes wrong.")

    def _try_next(self, source: "_Source") -> None:
        if (fault := source.take()) is None:
            return
        faulty = self._arm(fault.run, ReplaceOutput(step=fault.step.index, text=fault.text))
        try:
            outcome = self._judge(faulty, fault.control)
        except BadInput as error:  # Only the app could tell that the text does not fit.
            self._troubles[error.cause] += 1
            return
        evidence = Evidence(
            scenario=self._dataset.name,
            key=fault.key,
            run=fault.run.id,
            step=fault.step.index,
            agent=fault.step.agent,
            fault=fault.kind,
            right=fault.step.text,
            wrong=fault.text,
            right_runs=statuses(fault.control.arm.runs),
            wrong_runs=statuses(faulty.runs),
            outcome=outcome,
        )
        # Parallel branches may finish in another order, which moves the step.
        edited = [s.index for run in faulty.runs[:1] for s in run.steps if s.source == "edited"]
        if outcome == "failed" and edited:
            self._dataset.add_failure(evidence, faulty.runs[0], edited[0], fault.reason)
        else:
            self._dataset.add(evidence)

    def _judge(self, faulty: Arm, control: Control) -> Outcome:
        """A fault is a cause only if every replay with it fails, and every one without passes."""
        if self._until(faulty, "passed", self._repeat):
            return "recovered"
        if faulty.stuck:
            return "unclear"
        with control.lock:
            if self._until(control.arm, "failed", self._repeat):
                self._troubles["The run also fails without the fault."] += 1
                return "unclear"
        return "unclear" if control.arm.stuck else "failed"

    def _until(self, arm: Arm, status: str, most: int) -> bool:
        """Adds runs until one has this status or there are `most`, and says whether one has."""
        while not any(run.status == status for run in arm.runs):
            if len(arm.runs) >= most:
                return False
            if self._pool.draw(arm) is None and arm.stuck:
                self._troubles[trouble(arm.stuck)] += 1
                return False
        return True

    def _arm(self, run: Run, edit: Edit) -> Arm:
        # Not the pool's own, which keeps every run in memory.
        return Arm(run.id, partial(self._runner.replay, run, edit.fork(), meter=self._meter), edit)

    @property
    def _files(self) -> list[str]:
        return [entry.log for entry in self._dataset.entries if entry.fault and entry.log]

    def _sum_up(self, problem: str | None) -> Injected:
        dataset, files = self._dataset, self._files
        tried = list({entry.key: entry for entry in dataset.entries if entry.fault}.values())
        notes = [*dataset.notes, *(self._llm.notes if self._llm else [])]
        notes += [
            f"Nothing was learnt from {count(times, 'attempt')}. {one_line(why, 300)}"
            for why, times in self._troubles.most_common(3)
        ]
        if self._failing:
            failing = f"{count(len(self._failing), 'task')} failed {_TRIES} times with no fault"
            notes.append(f"{failing}, as in run {self._failing[0].id}: see `dover label`.")
        if len(files) < self._wanted and not problem:
            if not self._passing:
                problem = "No task passed, so there is no run to put a fault in."
            elif all(entry.outcome == "unclear" for entry in tried):
                problem = "No fault could be tested."
            else:
                notes.append("Every fault has been tried. More tasks or another --seed give more.")
        return Injected(
            out=str(dataset.folder),
            wanted=self._wanted,
            count=len(files),
            files=files,
            agents=_recoveries((entry.agent, entry.outcome) for entry in tried),
            faults=_recoveries((entry.fault or "", entry.outcome) for entry in tried),
            spent=self._meter.spent,
            problem=problem,
            notes=notes,
        )


class _Source:
    """One task's faults, for several threads to take from."""

    def __init__(self, faults: Iterator[Fault]) -> None:
        self._faults, self._lock = faults, threading.Lock()
        self.spent = False

    def take(self) -> Fault | None:
        with self._lock:
            fault = next(self._faults, None)
            self.spent = fault is None
            return fault


def _checked(kinds: Sequence[str], llm: Llm | None) -> list[str]:
    for kind in kinds:
        if kind not in (*KINDS, BY_MODEL):
            raise BadInput(
                f"There is no fault {one_line(kind, 40)!r}.", suggest(kind, [*KINDS, BY_MODEL])
            )
    if BY_MODEL in kinds and llm is None:
        raise BadInput(
            f"The fault `{BY_MODEL}` is written by the debugger model, and none is set.",
            "Add `debugger: {model: NAME}` to the scenario, or set DOVER_MODEL.",
        )
    return list(dict.fromkeys(kinds)) or [*KINDS, *[BY_MODEL] * bool(llm)]


def _budget(written: Budget, wanted: int) -> Budget:
    scale = -(-wanted // _FAILURES_PER_BUDGET)
    unset = written.times(scale).model_dump(exclude=written.model_fields_set)
    return written.model_copy(update=unset)


def _in_turn(sources: Iterable[Iterator[T]]) -> Iterator[T]:
    queue = deque(sources)
    while queue:
        source = queue.popleft()
        if (item := next(source, None)) is not None:
            queue.append(source)
            yield item


def _recoveries(outcomes: Iterable[tuple[str, Outcome]]) -> list[Recovery]:
    """The weakest first."""
    tallies: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for name, outcome in outcomes:
        tallies[name][outcome] += 1
    rows = [Recovery(name=name, **tally) for name, tally in tallies.items()]
    return sorted(rows, key=lambda r: (-r.failed / max(r.recovered + r.failed, 1), r.name))
