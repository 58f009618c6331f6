"""Where the fault is likely to be, given every replay so far. It only steers the search.

The model: one step is at fault. While it stands the run passes at a `low` rate, and once it is
right at a `high` one. A fresh sample gets it right with the chance `luck`. So a replay in which
the step runs again passes more often than one in which it is served, which allows a bisection,
and a passing replay tends to part from the failure in substance at that very step.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from dover.proposers.proposal import Standing
from dover.proposers.splice import Difference
from dover.trace.model import Fork
from dover.verdicts import Counts

Grid = NDArray[np.float64]
"""A row for each step that may be at fault, and a column for each setting of the three rates."""

_SETTINGS = np.array(
    [
        (low, high, luck, a * b * c)
        for (low, a), (high, b), (luck, c) in product(
            {0.01: 4, 0.1: 3, 0.3: 2, 0.5: 1, 0.75: 0.5}.items(),
            {0.4: 1, 0.7: 2, 0.93: 5}.items(),
            {0.0: 2, 0.15: 2, 0.4: 3, 0.75: 2}.items(),
        )
        if high > low + 0.15
    ]
).T
_LOW, _HIGH, _LUCK, _WEIGHT = _SETTINGS
_FRESH = _LUCK * _HIGH + (1 - _LUCK) * _LOW

_WORKS: dict[Standing, tuple[float, float, float]] = {
    # The chance that an edit works if its step is before the fault, is it, or comes after it.
    "suggested": (0.15, 0.5, 0.3),
    "mended": (0.01, 0.9, 0.02),
    "borrowed": (0.02, 0.85, 0.5),
    "reworded": (0.02, 0.5, 0.15),
}
_DOUBT = 0.05
"""The share of passing runs whose differences are taken to mean nothing."""


class Edit(NamedTuple):
    step: int
    works: Grid
    """The chance that it works."""
    otherwise: Grid
    """Its pass rate if it does not."""


class Belief:
    def __init__(self, suspicion: dict[int, float], served: Callable[[Fork], set[int]]) -> None:
        self.steps = np.array(sorted(suspicion))
        self._served = served
        shares = np.array([suspicion[n] for n in self.steps]) + 1e-9
        prior = 0.5 * shares / shares.sum() + 0.5 / len(shares)
        self._log = np.log(prior)[:, None] + np.log(_WEIGHT)

    def rates(self, fork: Fork | None) -> Grid:
        """The pass rate of an unedited fork."""
        rates: Grid = np.where(self._rerun(fork)[:, None], _FRESH, _LOW)
        return rates

    def see(self, fork: Fork, counts: Counts) -> None:
        self._log += _log_chance(self.rates(fork), counts)

    def see_edit(self, step: int, standing: Standing, counts: Counts, tried: int) -> Edit:
        """`tried` other edits of the step came first, which makes this one less likely to work."""
        before, at, after = _WORKS[standing]
        prior = np.select([step < self.steps, step == self.steps], [before, at], after)[:, None]
        prior = prior * 0.6**tried
        otherwise = self.rates(Fork(step=step))
        works = np.log(prior) + _log_chance(_HIGH, counts)
        either = np.logaddexp(works, np.log(1 - prior) + _log_chance(otherwise, counts))
        self._log += either
        return Edit(step, np.exp(works - either), otherwise)

    def see_contrast(self, fork: Fork | None, differences: Sequence[Difference]) -> None:
        """Takes in how a passing run differs: it turned at the fault, or recovered later."""
        rerun = self._rerun(fork)
        turned = _turning_point([differences[n].kind for n in self.steps], rerun)
        later = np.cumsum(turned[::-1])[::-1] - turned
        chances: Grid = np.cumsum(rerun[::-1], dtype=float)[::-1] - rerun
        recovered = np.where(chances > 0, later / np.maximum(chances, 1), turned)[:, None]
        mended = np.where(rerun[:, None], _LUCK * _HIGH / _FRESH, 0)
        fit = mended * turned[:, None] + (1 - mended) * recovered
        self._log += np.log((1 - _DOUBT) * fit + _DOUBT / max(rerun.sum(), 1))

    @cached_property
    def weights(self) -> Grid:
        """The posterior. Everything must have been seen before it is first read."""
        weights: Grid = np.exp(self._log - self._log.max())
        return weights / float(weights.sum())

    def hit(self, edit: Edit) -> float:
        """The chance that the edit works and that no sample could mend an earlier step."""
        beyond_reach = (self.steps < edit.step)[:, None] & (_LUCK == 0)
        earliest = (self.steps == edit.step)[:, None] | beyond_reach
        return float((self.weights * edit.works * earliest).sum())

    def helps(self, edit: Edit) -> float:
        return float((self.weights * edit.works).sum())

    def landmarks(self, count: int = 12) -> list[int]:
        """Steps that divide the belief evenly: the places at which a fork is worth weighing."""
        places = np.searchsorted(np.cumsum(self.weights.sum(axis=1)), np.arange(count) / count)
        return [int(step) for step in self.steps[np.unique(places)]]

    def at(self, step: int) -> float:
        return float(self.weights[self.steps == step].sum())

    def mends(self, fork: Fork, before: int) -> float:
        """The chance that one replay of this fork mends a fault before that step, and passes."""
        rows = self._rerun(fork) & (self.steps < before)
        return float((self.weights * rows[:, None] * _LUCK * _HIGH).sum())

    def gain(self, fork: Fork) -> float:
        """How many bits one replay of an unedited fork is expected to tell of the fault's place."""
        weights = self.weights
        return _information(weights, weights * self.rates(fork))

    def edit_gain(self, edit: Edit) -> float:
        """The same for one replay of an edit, counting what it tells of the edit too."""
        works = self.weights * edit.works
        fails = self.weights - works
        return _information(
            np.vstack([works, fails]), np.vstack([works * _HIGH, fails * edit.otherwise])
        )

    def _rerun(self, fork: Fork | None) -> NDArray[np.bool_]:
        served = self._served(fork) if fork else set()
        return np.array([step not in served for step in self.steps.tolist()])


def _turning_point(kinds: list[str], rerun: NDArray[np.bool_]) -> Grid:
    """For each step, the chance that it is where a passing run turned from the failure."""
    substance = np.array([kind == "substance" for kind in kinds]) & rerun
    quiet = ~substance & rerun
    at = np.array([{"substance": 0.85, "wording": 0.15, "same": 0.001}[kind] for kind in kinds])
    after = np.log(0.7) * substance + np.log(0.3) * quiet
    logs = np.log(at) + after.sum() - np.cumsum(after)
    # Some models change nothing that matters until the fault, and some change much at each step.
    noise = np.array([[0.03], [0.3], [0.7]])
    before = np.log(noise) * substance + np.log(1 - noise) * quiet
    logs = logs + np.logaddexp.reduce(np.cumsum(before, axis=1) - before, axis=0)
    chances: Grid = np.exp(logs - logs.max()) * rerun
    return chances / (float(chances.sum()) or 1)


def _log_chance(rates: Grid, counts: Counts) -> Grid:
    failed = counts.total - counts.passed
    logs: Grid = counts.passed * np.log(rates) + failed * np.log(1 - rates)
    return logs


def _information(weights: Grid, passing: Grid) -> float:
    """The mutual information of a replay's outcome and the row."""
    rows, passes = weights.sum(axis=1), passing.sum(axis=1)
    within = rows @ _entropy(passes / np.maximum(rows, 1e-300))
    return float(_entropy(passes.sum()) - within)


def _entropy(rates: Grid) -> Grid:
    rates = np.clip(rates, 1e-9, 1 - 1e-9)
    return -(rates * np.log2(rates) + (1 - rates) * np.log2(1 - rates))
