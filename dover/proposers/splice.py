"""Edits taken from a run that passed: a fresh sample of a step, or a later step spliced in."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from dover.proposers.parts import Parts, numbers, words
from dover.proposers.proposal import Failure, Proposal, Standing
from dover.trace.compare import compare
from dover.trace.model import Fork, Run, Step

_FEW_CHANGES = 3


@dataclass(frozen=True)
class Difference:
    """How a step of a failed run differs in another run."""

    other: Step | None
    """None where the other run has no such step."""
    changed: bool = True
    acts: bool = False
    """It calls other tools, fails otherwise, or sends the run another way."""
    lost: frozenset[str] = frozenset()
    gained: frozenset[str] = frozenset()
    """The values that only one of the two has: numbers, and words that later steps took up."""

    @property
    def kind(self) -> Literal["same", "wording", "substance"]:
        if not self.changed:
            return "same"
        return "substance" if self.acts or self.lost or self.gained else "wording"


Contrast = list[Difference]
"""A difference for each step of the failed run."""


def contrast(run: Run, other: Run) -> Contrast:
    ours, theirs = _Vocabulary(run), _Vocabulary(other)
    pairs = compare(run, other).pairs
    found = []
    for position, pair in enumerate(pairs):
        if pair.a is None:
            continue
        if pair.b is None:
            found.append(Difference(None, acts=True))
            continue
        old, new = run.steps[pair.a], other.steps[pair.b]
        if pair.change == "same":
            found.append(Difference(new, changed=False))
            continue
        rerouted = any(p.change in ("added", "removed") for p in pairs[position + 1 : position + 2])
        acts = [*map(str, old.tool_calls), old.error] != [*map(str, new.tool_calls), new.error]
        lost = (numbers(old.text) - numbers(new.text)) | ours.taken_up(old, theirs)
        gained = (numbers(new.text) - numbers(old.text)) | theirs.taken_up(new, ours)
        found.append(Difference(new, True, acts or rerouted, frozenset(lost), frozenset(gained)))
    return found


def agreed(passing: Sequence[Contrast], failing: Sequence[Contrast]) -> list[Contrast]:
    """The contrasts of the passing runs, less the values that seem to be noise.

    A value that matters recurs: the right one in other passing runs, or the wrong one in any
    replay. An id or a time never does.
    """

    def repeats(difference: Difference) -> bool:
        step = difference.other
        return step is not None and step.source == "live" and difference.kind != "substance"

    def borne_out(step: int, own: Difference) -> Difference:
        others = [c[step].gained for c in passing if c[step] is not own and c[step].gained]
        if not (own.gained and others) or any(repeats(c[step]) for c in [*passing, *failing]):
            return own
        return replace(own, gained=own.gained & frozenset().union(*others), lost=frozenset())

    return [[borne_out(*pair) for pair in enumerate(differences)] for differences in passing]


def splice(failure: Failure, passing: Mapping[str, Contrast]) -> Iterator[Proposal]:
    """`passing` has the contrast of each passing run, by its id."""
    editable = {step.index for step in failure.steps}
    for run_id, differences in passing.items():
        first = True
        for step, change in zip(failure.run.steps, differences, strict=True):
            if change.changed and step.index in editable:
                yield from _borrow(step, change, run_id, same_inputs=first)
            first = first and change.kind != "substance"


def _borrow(step: Step, change: Difference, run_id: str, same_inputs: bool) -> Iterator[Proposal]:
    other = change.other
    # The result of another call would be a forgery, and could only mask the wrong call.
    if other is None or other.error or other.arguments != step.arguments:
        return
    proposer, reason = "splice", f"This is from the same step of {run_id}, which passed."
    if same_inputs:
        proposer, reason = "resample", f"A fresh sample of the step, from {run_id}, which passed."
    standing: Standing = "borrowed" if change.kind == "substance" else "reworded"
    # Where a few values are all that matters, they go first: that edit needs no shrinking.
    parts, values = Parts(step.text, other.text), change.lost | change.gained
    vital = [c for c in parts.changes if values & (numbers(" ".join(c)) | words(" ".join(c)))]
    texts = [other.text]
    if 0 < len(vital) <= _FEW_CHANGES and not (step.tool_calls or other.tool_calls):
        texts.insert(0, parts.apply(vital))
    for text in dict.fromkeys(texts):
        yield Proposal(proposer, Fork(step=step.index, text=text), reason, standing)


class _Vocabulary:
    def __init__(self, run: Run) -> None:
        self._steps = run.steps
        self._uses: defaultdict[str, list[Step]] = defaultdict(list)
        for step in run.steps:
            for word in words(step.text):
                self._uses[word].append(step)

    def taken_up(self, step: Step, other: "_Vocabulary") -> set[str]:
        """The step's words that the other run lacks, and that a tool or most later steps use."""
        remaining = len(self._steps) - step.index - 1

        def spreads(word: str) -> bool:
            later = [use for use in self._uses[word] if use.index > step.index]
            return 2 * len(later) > remaining or any(use.tool_calls for use in later)

        return {word for word in words(step.text) if word not in other._uses and spreads(word)}
