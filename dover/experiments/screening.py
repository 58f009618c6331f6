"""The odds that an edit helps. They steer the search, and never validate anything."""

from functools import lru_cache
from math import exp, log

from dover.experiments.tally import Tally

# What is expected of a control, which forks a run that failed, and of an edit that helps.
_CONTROL = {0.02: 0.35, 0.1: 0.25, 0.3: 0.15, 0.5: 0.12, 0.8: 0.09, 0.95: 0.04}
_EDITED = {0.35: 0.08, 0.5: 0.08, 0.67: 0.16, 0.8: 0.16, 0.9: 0.2, 0.98: 0.32}
_SMALLEST_GAIN = 0.15
_CLEAR = 20
"""The odds at which one arm is said to do better than another."""


def _effects() -> list[tuple[float, float, float]]:
    effects = []
    for control, weight in _CONTROL.items():
        better = {rate: w for rate, w in _EDITED.items() if rate - control >= _SMALLEST_GAIN}
        effects += [(weight * w / sum(better.values()), a, control) for a, w in better.items()]
    total = sum(weight for weight, _, _ in effects)
    return [(weight / total, edited, control) for weight, edited, control in effects]


EFFECTS = _effects()
"""The ways in which an edit may help: a weight, the edited pass rate and the control's."""


@lru_cache(maxsize=4096)
def odds(edited: Tally, control: Tally) -> float:
    """The Bayes factor of "it helps" against "it changes nothing"."""
    helps = [log(w) + edited.log_chance(a) + control.log_chance(b) for w, a, b in EFFECTS]
    same = [log(w) + edited.log_chance(p) + control.log_chance(p) for p, w in _CONTROL.items()]
    return exp(min(log_sum(helps) - log_sum(same), 700))


def clearly_better(one: Tally, other: Tally) -> bool:
    return odds(one, other) >= _CLEAR


def log_sum(logs: list[float]) -> float:
    top = max(logs)
    return top + log(sum(exp(value - top) for value in logs))
