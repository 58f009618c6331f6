from math import comb

import pytest

from dover.findings import Experiment, Tally, words
from dover.trace.model import Fork


def conclusion(verdict, edited, control, total):
    where = {"number": 1, "run": "r", "step": 1, "agent": "a", "kind": "model", "before": ""}
    arms = {"edited": Tally(edited, total), "control": Tally(control, total)}
    tested = Experiment(**where, **arms, proposer="user", fork=Fork(step=1), verdict=verdict)
    return words.conclusion(tested)


@pytest.mark.parametrize(
    ("verdict", "edited", "control", "total", "said"),
    [
        ("validated", 4, 0, 4, "This edit helped."),
        ("validated", 2, 3, 3, "This edit did no better than its control."),  # The paper's rule.
        ("refuted", 0, 0, 6, "This edit did not help."),
        ("refuted", 0, 1, 6, "This edit did not help."),
        ("refuted", 0, 5, 6, "This edit made it worse."),
        ("refuted", 1, 0, 12, "This edit helped little, if at all."),
        ("inconclusive", 0, 1, 1, "This edit did no better than its control."),
        ("inconclusive", 1, 0, 1, "dover could not tell whether this edit helps."),
        ("inconclusive", 0, 0, 0, "dover could not tell whether this edit helps."),
    ],
)
def test_the_verdict_is_a_sentence_that_the_numbers_bear_out(verdict, edited, control, total, said):
    assert conclusion(verdict, edited, control, total) == said


@pytest.mark.parametrize("pairs", [3, 4, 6, 12])
def test_a_harmless_edit_is_seldom_said_to_have_made_it_worse(pairs):
    passes = [(a, b) for a in range(pairs + 1) for b in range(pairs + 1)]
    blamed = [(a, b) for a, b in passes if "worse" in conclusion("refuted", a, b, pairs)]
    assert blamed
    for rate in (0.1, 0.3, 0.5, 0.7, 0.9):
        chance = [comb(pairs, n) * rate**n * (1 - rate) ** (pairs - n) for n in range(pairs + 1)]
        assert sum(chance[a] * chance[b] for a, b in blamed) < 0.05
