"""How sure a measured rate is."""

from math import sqrt
from statistics import NormalDist


def interval(passed: float, total: int, confidence: float = 0.95) -> tuple[float, float]:
    """The Wilson score interval, which stays honest at 0, at 1 and on few trials."""
    if total == 0:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (passed + z * z / 2) / (total + z * z)
    spread = z * sqrt(passed * (total - passed) / total + z * z / 4) / (total + z * z)
    return 0.0 if passed == 0 else centre - spread, 1.0 if passed == total else centre + spread
