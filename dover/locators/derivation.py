"""Telling whether a number was worked out from others, where a step does not show how."""

import re
from itertools import combinations, islice

from dover.locators.reading import Reading, holds

# With more candidates, some combination would fit by chance.
_AT_HAND = {1: 14, 2: 14, 3: 7}


def number_in(key: str) -> float | None:
    return float(key) if re.fullmatch(r"\d{1,15}(?:\.\d+)?", key) else None


def follows(number: float, pool: list[float]) -> bool:
    """Whether `number` is a rounding of a known one, or one plain calculation away."""
    close = 0.006 if number % 1 else 1e-9

    def among(*results: float) -> bool:
        return any(abs(result - number) < close for result in results)

    if any(among(round(a), round(a, 1), round(a, 2), a * 100, a / 100) for a in pool):
        return True
    for a, b in combinations(pool, 2):
        share = a * b / 100
        if among(a + b, abs(a - b), a * b, a / b, b / a, share, max(a, b) - share):
            return True
    return any(
        among(a + b + c, a * b + c, a * c + b, b * c + a) for a, b, c in combinations(pool[:6], 3)
    )


def operands(reading: Reading, index: int, key: str) -> dict[str, str]:
    """The fewest earlier values that yield `key`, among those that the step is known to have read.

    There are none for a step whose request was not recorded, or that shows a slip.
    """
    said, number = reading.steps[index], number_in(key)
    if number is None or said.slips or said.step.kind != "model":
        return {}
    if (request := reading.request(index)) is None:
        return {}
    latest = {k: v for s in reversed(reading.steps[:index]) for k, v in s.values.items()}
    read = ((k, n) for k in latest if (n := number_in(k)) and holds(request, k, latest[k]))
    pool = list(islice(read, max(_AT_HAND.values())))
    for size, most in _AT_HAND.items():
        for chosen in combinations(pool[:most], size):
            if follows(number, [n for _, n in chosen]):
                return {k: latest[k] for k, _ in chosen}
    return {}
