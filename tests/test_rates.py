import pytest
from scipy.stats import binomtest

from dover.rates import interval


@pytest.mark.parametrize("confidence", [0.8, 0.95])
@pytest.mark.parametrize(("passed", "total"), [(0, 1), (1, 1), (2, 3), (0, 20), (37, 83), (9, 9)])
def test_the_interval_is_wilsons(passed, total, confidence):
    expected = binomtest(passed, total).proportion_ci(confidence, method="wilson")
    assert interval(passed, total, confidence) == pytest.approx(tuple(expected))


def test_no_trials_say_nothing():
    assert interval(0, 0) == (0, 1)
