"""Which steps of a recording a fork keeps, and which of them each call repeats."""

import re
import threading
from collections import defaultdict
from enum import Enum, auto

from dover.runtime.replay.order import ReleaseOrder, WaitForTurn
from dover.trace import drift
from dover.trace.model import Effect, Fork, Run, Step

# Seconds allowed for a step to come, on top of the time that led up to it in the recording.
_SLACK = 5.0


class Match(Enum):
    SAME = auto()
    DRIFTED = auto()
    CHANGED = auto()


def effect_of(step: Step) -> Effect:
    assert step.effect is not None, "Only recordings are replayed."
    return step.effect


def is_within(step: Step, tool: Step) -> bool:
    return effect_of(step).key.startswith(f"{effect_of(tool).key}/")


def describe_call(agent: str, kind: str, name: str | None) -> str:
    return {
        "task": "the task",
        "model": f"a model call of {agent}",
        "tool": f"a call of {name} by {agent}",
        "human": f"a question from {agent} to a person",
    }.get(kind, f"a message from {agent}")


def kept_by(run: Run, fork: Fork) -> set[int]:
    """The steps up to a fork, and the later ones that nothing at the fork could have reached."""
    if fork.onward:
        return set(range(fork.step))
    at = run.steps[fork.step]
    return {
        step.index
        for step in run.steps
        if (step.index <= at.index or _is_parallel(step, at))
        and not is_within(at, step)
        and not (fork.live and is_within(step, at))
    }


def _is_parallel(step: Step, at: Step) -> bool:
    effect = effect_of(step)
    if effect.cancelled:  # It has no result to keep, and the fork may take away what cancelled it.
        return False
    ours, theirs = effect.key.split("/")[1:-1], effect_of(at).key.split("/")[1:-1]
    for depth, (name, opened) in enumerate(zip(ours, effect.opened, strict=False)):
        if theirs[depth : depth + 1] != [name]:
            if opened is not None and opened <= at.index:
                return True
            break
    return effect.began <= at.index


class Tape:
    """A recording as one replay uses it up: each step can be claimed by one call."""

    def __init__(self, run: Run, fork: Fork | None) -> None:
        self.run, self.fork = run, fork
        self.kept = kept_by(run, fork) if fork else set(range(len(run.steps)))
        self.last = fork.step - fork.onward if fork else len(run.steps) - 1
        """The last step that must be repeated."""
        self.crossed = False
        """Whether the fork has been reached."""
        self.order = ReleaseOrder(self.kept)
        self._unclaimed = {effect_of(step).key: step for step in run.steps}
        self._series: dict[str, list[Step]] = defaultdict(list)
        for step in run.steps:
            self._series[_series(effect_of(step).key)].append(step)
        self._digests: dict[tuple[int, bool], int] = {}
        self._lock = threading.Lock()

    @property
    def missing(self) -> Step | None:
        """The first step that should have been repeated and has not been."""
        due = [step for step in self._unclaimed.values() if step.index <= self.last]
        return next((step for step in due if step.index in self.kept), None)

    def skips_to(self, step: Step) -> bool:
        """Whether the app has come to `step` past another, with no parallel work to excuse it."""
        missing, before = self.missing, self.run.steps[: step.index + 1]
        in_a_row = all(effect_of(earlier).began == earlier.index for earlier in before)
        return in_a_row and missing is not None and missing.index < step.index

    def request(self, step: Step) -> str:
        return self.run.request(step.index) or ""

    def claim(self, key: str, request: str) -> tuple[Step | None, Match]:
        """The recorded step that a call repeats, which no later call can have."""
        with self._lock:
            if self.fork and self.fork.onward and not self.crossed:
                self.crossed = self.missing is None
            step, match = self._find(key, request)
            if step:
                del self._unclaimed[effect_of(step).key]
            return step, match

    def claim_within(self, tool: Step) -> list[Step]:
        """The steps that a tool made, when it is served whole."""
        with self._lock:
            steps = self.within(tool)
            return [step for step in steps if self._unclaimed.pop(effect_of(step).key, None)]

    def within(self, tool: Step) -> list[Step]:
        during = self.run.steps[effect_of(tool).began : tool.index]
        return [step for step in during if is_within(step, tool)]

    def alike(self, key: str) -> list[Step]:
        """The steps of this kind in this place, the one with this very key first."""
        steps = self._series.get(_series(key), [])
        return sorted(steps, key=lambda step: effect_of(step).key != key)

    def turn(self, index: int) -> WaitForTurn:
        return WaitForTurn(self.order, index, self._patience)

    def _find(self, key: str, request: str) -> tuple[Step | None, Match]:
        exact = self._unclaimed.get(key)
        if exact and self.crossed and exact.index not in self.kept:
            exact = None
        if exact and self.request(exact) == request:
            return exact, Match.SAME
        # Calls that race each other may take their ordinals in another order.
        others = [
            step
            for step in self.alike(key)
            if effect_of(step).key in self._unclaimed
            and (step.index in self.kept or not self.crossed)
        ]
        fitting = []
        for loose in (False, True) if others else ():
            digest = _digest(request, loose)
            for step in others:
                if (step.index, loose) not in self._digests:
                    self._digests[step.index, loose] = _digest(self.request(step), loose)
                if self._digests[step.index, loose] == digest:
                    if not loose:
                        return step, Match.SAME
                    fitting.append(step)
        return (
            (self._nearest(fitting, request), Match.DRIFTED) if fitting else (exact, Match.CHANGED)
        )

    def _nearest(self, steps: list[Step], request: str) -> Step:
        """Calls that race may each hold a fresh id, and be told apart only by a date."""
        rivals = [step for step in steps if effect_of(step).began <= steps[0].index]
        rivals = [step for step in rivals if effect_of(steps[0]).began <= step.index]
        if len(rivals) < 2:
            return steps[0]
        return min(rivals, key=lambda step: len(drift.differences(self.request(step), request)))

    def _patience(self, index: int) -> float:
        ends = [(s.started or 0) + (s.seconds or 0) for s in self.run.steps[: index + 1][-2:]]
        return _SLACK + max(ends[-1] - ends[0], 0)


def _series(key: str) -> str:
    return re.sub(r"#\d+", "", key)


def _digest(request: str, loose: bool) -> int:
    return hash(drift.steady(request) if loose else drift.canonical(request))
