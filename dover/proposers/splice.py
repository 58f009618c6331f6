"""Edits taken from a run that passed: a fresh sample of a step, or a later step spliced in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from dover.proposers.parts import Parts, numbers, words
from dover.proposers.proposal import Failure, Proposal, Standing
from dover.trace.compare import compare
from dover.trace.model import Fork, Run, Step

_FEW_CHANGES = 3


@dataclass(frozen=True)
class Difference:
    """How a step of a failed run differs in another run."""

    kind: Literal["same", "wording", "substance"]
    other: Step | None
    values: frozenset[str] = frozenset()
    """The numbers that differ, and the differing words that later steps took up."""


def contrast(run: Run, other: Run) -> list[Difference]:
    """A difference for each step of `run`."""
    ours, theirs = _last_uses(run), _last_uses(other)
    pairs = compare(run, other).pairs
    found = []
    for position, pair in enumerate(pairs):
        if pair.a is None:
            continue
        if pair.b is None:
            found.append(Difference("substance", None))
            continue
        old, new = run.steps[pair.a], other.steps[pair.b]
        if pair.change == "same":
            found.append(Difference("same", new))
            continue
        values = numbers(old.text) ^ numbers(new.text)
        values |= {w for w in words(old.text) if w not in theirs and ours[w] > old.index}
        values |= {w for w in words(new.text) if w not in ours and theirs[w] > new.index}
        rerouted = any(p.change in ("added", "removed") for p in pairs[position + 1 : position + 2])
        acts = [*map(str, old.tool_calls), old.error] != [*map(str, new.tool_calls), new.error]
        kind: Literal["wording", "substance"] = "wording"
        if values or rerouted or acts:
            kind = "substance"
        found.append(Difference(kind, new, frozenset(values)))
    return found


def splice(failure: Failure) -> Iterator[Proposal]:
    editable = {step.index for step in failure.steps}
    for passing in failure.passing:
        first = True
        for step, change in zip(failure.run.steps, contrast(failure.run, passing), strict=True):
            if change.kind == "same":
                continue
            if step.index in editable:
                yield from _borrow(step, change, passing, same_inputs=first)
            first = False


def _borrow(step: Step, change: Difference, passing: Run, same_inputs: bool) -> Iterator[Proposal]:
    other = change.other
    # The result of another call would be a forgery, and could only mask the wrong call.
    if other is None or other.error or other.arguments != step.arguments:
        return
    proposer, reason = "splice", f"This is what the step says in the passing run {passing.id}."
    if same_inputs:
        proposer, reason = (
            "resample",
            f"A fresh sample of the step, from which {passing.id} passed.",
        )
    standing: Standing = "borrowed" if change.kind == "substance" else "reworded"
    # Where a few values are all that matters, they go first: that edit needs no shrinking.
    parts = Parts(step.text, other.text)
    vital = [
        (old, new)
        for old, new in parts.changes
        if change.values & (numbers(f"{old} {new}") | words(f"{old} {new}"))
    ]
    texts = [other.text]
    if 0 < len(vital) <= _FEW_CHANGES and not (step.tool_calls or other.tool_calls):
        texts.insert(0, parts.apply(vital))
    for text in dict.fromkeys(texts):
        yield Proposal(proposer, Fork(step=step.index, text=text), reason, standing)


def _last_uses(run: Run) -> dict[str, int]:
    return {word: step.index for step in run.steps for word in words(step.text)}
