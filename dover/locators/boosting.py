"""Training the ranker: boosted trees, on the softmax over each run's steps."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from dover.errors import BadInput
from dover.locators import features, rules
from dover.locators.ranker import Ranker, Tree, fingerprint
from dover.locators.reading import Reading
from dover.trace.model import Run

# Before any example: suspect the agents that do the work, and their early steps most. It keeps
# the ranking sensible on a kind of run that the examples do not cover.
PRIOR = {"works": 2.0, "early_work": 1.0}
TREES = 300
DEPTH = 3
RATE = 0.05
DAMPING = 3.0

Floats = NDArray[np.float64]


def fit(examples: Iterable[tuple[Run, int]]) -> Ranker:
    """A ranker that has learned from failed runs, each with the step that was at fault.

    The same examples in the same order give the same one.
    """
    tables, faults, prints = [], [], []
    for run, fault in examples:
        reading = Reading(run)
        if fault in reading.candidates:
            columns = features.columns(reading, rules.find(reading))
            tables.append(np.array(list(columns.values()))[:, reading.candidates])
            faults.append(reading.candidates.index(fault))
            prints.append(fingerprint(run))
    if not tables:
        raise BadInput(
            "There is nothing to train on: no run is labelled with a step other than its task.",
            "Make labelled failures with `dover inject` or `dover label`.",
        )
    table = dict(zip(columns, np.hstack(tables), strict=True))
    sizes = np.array([each.shape[1] for each in tables])
    trees = _boost(table, sizes, faults)
    return Ranker(prior=PRIOR, trees=trees, trained_on=sorted(set(prints)))


def _boost(table: dict[str, Floats], sizes: NDArray[np.int_], faults: list[int]) -> list[Tree]:
    splits = [(name, above) for name, column in table.items() for above in _thresholds(column)]
    if not splits:
        return []
    answers = np.array([table[name] > above for name, above in splits])
    starts = sizes.cumsum() - sizes
    truth = np.zeros(sizes.sum())
    truth[starts + faults] = 1
    logits = np.sum([weight * table[name] for name, weight in PRIOR.items()], axis=0)
    # With few runs, the best of all splits is mostly luck, so each is the best of a small draw.
    tried = min(max(12, len(sizes) // 20), 40, len(splits))
    chance = np.random.default_rng(0)

    trees = []
    for _ in range(TREES):
        odds = np.exp(logits - np.repeat(np.maximum.reduceat(logits, starts), sizes))
        share = odds / np.repeat(np.add.reduceat(odds, starts), sizes)
        slope, curve = truth - share, share * (1 - share)
        leaf, chosen = np.zeros(len(truth), dtype=np.int_), []
        for depth in range(DEPTH):
            draw = chance.choice(len(splits), tried, replace=False)
            best = draw[_gains(answers[draw], leaf, 2**depth, slope, curve).argmax()]
            chosen.append(splits[best])
            leaf = leaf * 2 + answers[best]
        pull, weight = (np.bincount(leaf, values, 2**DEPTH) for values in (slope, curve))
        leaves = (RATE * pull / (weight + DAMPING)).round(4)
        logits += leaves[leaf]
        trees.append(Tree(splits=chosen, leaves=leaves.tolist()))
    return trees


def _thresholds(column: Floats) -> list[float]:
    below_top = np.unique(column)[:-1]
    if not len(below_top):
        return []
    cuts = np.quantile(below_top, [0.1, 0.3, 0.5, 0.7, 0.9], method="lower")
    # Rounded up, so that a step whose value is a threshold stays below it.
    return sorted({round(float(cut) + 0.0001, 4) for cut in cuts})


def _gains(
    answers: NDArray[np.bool_], leaf: NDArray[np.int_], leaves: int, slope: Floats, curve: Floats
) -> Floats:
    """How far each split would lower the loss, to second order, if it divided every leaf."""
    rows = np.arange(len(leaf))
    spread = np.zeros((len(leaf), 2 * leaves), dtype=np.float32)
    spread[rows, leaf], spread[rows, leaves + leaf] = slope, curve
    above = answers.astype(np.float32) @ spread
    sides = np.stack([above, np.ones(len(leaf), dtype=np.float32) @ spread - above])
    gains = sides[..., :leaves] ** 2 / (sides[..., leaves:] + DAMPING)
    return np.asarray(gains.sum(axis=(0, 2)), dtype=np.float64)
