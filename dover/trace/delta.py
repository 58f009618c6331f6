"""Requests stored as changes to earlier ones.

Each request repeats the conversation so far, so whole requests grow with the square of a run's
length. A delta copies ranges from one earlier request and spells out only the rest.
"""

import re
from collections import OrderedDict
from collections.abc import Sequence

from dover.trace.shape import Shape

Part = str | tuple[int, int]

_KEPT = 16
# Where a new message or a new line starts in JSON text.
_SEAM = re.compile(r'\{"|\\n')
_PROBE = 48


class Delta(Shape):
    parts: list[Part]
    """Literal text, and [start, end) ranges of the base."""
    base: int | None = None
    """The step whose request the ranges refer to."""


class Compressor:
    """Turns each request into a delta on the last one of its series, such as an agent's calls."""

    def __init__(self) -> None:
        self._latest: OrderedDict[str, tuple[int, str]] = OrderedDict()

    def add(self, series: str, index: int, text: str) -> Delta:
        earlier = self._latest.pop(series, None) or next(reversed(self._latest.values()), None)
        self._latest[series] = index, text
        if len(self._latest) > _KEPT:
            self._latest.popitem(last=False)
        if earlier is None:
            return Delta(parts=[text])
        return Delta(parts=_parts(earlier[1], text), base=earlier[0])


class Expander:
    """Rebuilds requests from deltas, keeping only the last few whole."""

    def __init__(self, deltas: Sequence[Delta | None]) -> None:
        self._deltas = deltas
        self._recent: dict[int, str] = {}

    def text(self, index: int) -> str | None:
        # Work on a copy, so that threads may share an expander.
        recent = dict(self._recent)
        chain: list[Delta] = []
        at: int | None = index
        while at is not None and at not in recent:
            if (delta := self._deltas[at]) is None:
                return None
            chain.append(delta)
            at = delta.base
        text = "" if at is None else recent[at]
        for delta in reversed(chain):
            text = "".join(p if isinstance(p, str) else text[p[0] : p[1]] for p in delta.parts)
        recent[index] = text
        self._recent = dict(list(recent.items())[-_KEPT:])
        return text


def _parts(base: str, text: str) -> list[Part]:
    """Greedy matching: at each seam of `text`, copy as much of `base` as agrees."""
    parts: list[Part] = []
    literal = at = resume = 0
    while at + _PROBE <= len(text):
        probe = text[at : at + _PROBE]
        start = base.find(probe, resume)
        if start < 0:
            start = base.find(probe, 0, resume + _PROBE)
        if start < 0:
            seam = _SEAM.search(text, at + 1)
            at = seam.start() if seam else len(text)
            continue
        length = _agreement(base, start, text, at)
        parts += [text[literal:at], (start, start + length)]
        literal = at = at + length
        resume = start + length
    parts.append(text[literal:])
    return [part for part in parts if part]


def _agreement(base: str, start: int, text: str, at: int) -> int:
    """The length of the common prefix, found in strides to stay out of a per-character loop."""
    length, stride = 0, 4096
    while stride:
        piece = text[at + length : at + length + stride]
        if len(piece) == stride and base.startswith(piece, start + length):
            length += stride
        else:
            stride //= 2
    return length
