"""Lining up the steps of two runs, to see where they part."""

import json
from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from dover.trace.model import Run, Step
from dover.trace.shape import Shape

_Indexes = tuple[int | None, int | None]


class Pair(Shape):
    """A step of each run that play the same part, or a step that only one of them has."""

    a: int | None
    b: int | None
    change: Literal["same", "changed", "removed", "added"]


class Comparison(Shape):
    pairs: list[Pair]
    """Every step of both runs, once, in the first run's order."""
    parted: Pair | None
    """The first pair that is not the same."""


def compare(a: Run, b: Run) -> Comparison:
    pairs = []
    for left, right in _by_key(a, b) if _keyed(a) and _keyed(b) else _by_content(a, b):
        if left is None or right is None:
            pairs.append(Pair(a=left, b=right, change="added" if left is None else "removed"))
        else:
            same = _content(a.steps[left]) == _content(b.steps[right])
            pairs.append(Pair(a=left, b=right, change="same" if same else "changed"))
    return Comparison(pairs=pairs, parted=next((p for p in pairs if p.change != "same"), None))


def _role(step: Step) -> Hashable:
    return step.agent, step.kind, step.name if step.kind == "tool" else None


def _content(step: Step) -> Hashable:
    return (
        _role(step),
        step.text,
        json.dumps(step.arguments, sort_keys=True, default=str),
        step.error,
    )


def _keyed(run: Run) -> bool:
    return len({step.effect.key for step in run.steps if step.effect}) == len(run.steps)


def _by_key(a: Run, b: Run) -> Iterator[_Indexes]:
    """Recordings name their steps, so branches that finished in another order still pair up."""
    unpaired = {step.effect.key: n for n, step in enumerate(b.steps) if step.effect}
    partners = [unpaired.pop(step.effect.key, None) for step in a.steps if step.effect]
    added = set(unpaired.values())

    def added_from(right: int) -> Iterator[_Indexes]:
        while right in added:
            yield None, right
            right += 1

    yield from added_from(0)
    for left, right in enumerate(partners):
        yield left, right
        if right is not None:
            yield from added_from(right + 1)


def _by_content(a: Run, b: Run) -> Iterator[_Indexes]:
    """Steps that say the same pair up first, and those between them by who acted."""
    for same, lefts, rights in _blocks([*map(_content, a.steps)], [*map(_content, b.steps)]):
        if same:
            yield from zip(lefts, rights, strict=True)
            continue
        roles = [_role(a.steps[n]) for n in lefts], [_role(b.steps[n]) for n in rights]
        for alike, ours, theirs in _blocks(*roles):
            if alike:
                yield from ((lefts[m], rights[n]) for m, n in zip(ours, theirs, strict=True))
            else:
                yield from ((lefts[m], None) for m in ours)
                yield from ((None, rights[n]) for n in theirs)


def _blocks(a: Sequence[Hashable], b: Sequence[Hashable]) -> Iterator[tuple[bool, range, range]]:
    # A shared beginning always pairs up, even where a loop would match more further on.
    shared = next(
        (n for n, (ours, theirs) in enumerate(zip(a, b, strict=False)) if ours != theirs),
        min(len(a), len(b)),
    )
    yield True, range(shared), range(shared)
    # Without its junk heuristic the matcher is quadratic on long, repetitive runs.
    matcher = SequenceMatcher(None, a[shared:], b[shared:], autojunk=len(b) - shared > 500)
    for tag, *bounds in matcher.get_opcodes():
        left, left_end, right, right_end = (bound + shared for bound in bounds)
        yield tag == "equal", range(left, left_end), range(right, right_end)
