"""What every locator returns."""

import re
from collections.abc import Iterable
from math import exp

from pydantic import Field

from dover.trace.shape import Shape


class Suspect(Shape):
    step: int
    agent: str
    score: float
    """This step's share of the suspicion. It orders the steps, and is not a calibrated chance."""
    reason: str


class Ranking(Shape):
    method: str
    suspects: list[Suspect]
    """Best first: every step but the task, or, from a judge, the step that it names."""
    tokens: int = 0
    notes: list[str] = Field(default_factory=list)


Scores = dict[int, tuple[float, str]]
"""A locator's view of each step that it has one on: a weight of zero or more, and why."""


def sentences(parts: Iterable[str]) -> str:
    """One reason from several. Each gets a full stop, unless it or its quotation has one."""
    return " ".join(part if re.search(r'[.!?…]"?$', part) else f"{part}." for part in parts)


def shares(logits: dict[int, float]) -> dict[int, float]:
    """The softmax: shares of the suspicion that add up to 1."""
    top = max(logits.values())
    odds = {step: exp(logit - top) for step, logit in logits.items()}
    total = sum(odds.values())
    return {step: value / total for step, value in odds.items()}
