"""Telling whether a number was worked out from others, where a step does not show how."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, combinations, islice, permutations

from dover.locators.claims import Claim
from dover.locators.conversions import converted, spans, units_in
from dover.locators.reading import Reading, StepFacts, clip, holds
from dover.numbers import DECIMAL

# With more candidates, some combination would fit by chance.
_AT_HAND = {1: 14, 2: 14, 3: 7}
_RECENT = 6
"""Steps whose numbers an agent is taken to work from."""
_RECENT_RESULTS = 8
_LONGEST_RESULT = 6000
_LONGEST_SUM = 4
"""Neighbouring entries of a list. The sum of a whole list counts too, however long."""
_ENTRY = re.compile(
    r"""\b(\w{1,40}+)["']: ?\{|(\})|(?:([$€£])|\b([A-Za-z_]\w{0,40}+)["']?[:=] ?["']?|\[|, )"""
    rf"((?>{DECIMAL.pattern}))(?![\w:/-])"
)
_QUANTITY = re.compile(rf"(?<![\w./])(?<!\w-)(?<!\d:)((?>{DECIMAL.pattern}))(?![:/-]\d)")
_AMOUNT = re.compile(rf"[$€£]({DECIMAL.pattern})")
_PERCENT = re.compile(r"(?<![\d.])(\d{1,3}(?:\.\d{1,4})?) ?(?:%|percent)|(?<![\d.])0(\.\d{1,4})\b")
_HEDGE = re.compile(r"(?:about|approx\w*\.?|around|roughly|nearly|almost|over|under|~|≈)\W*$")
_SCALES = {"thousand": 1e3, "million": 1e6, "billion": 1e9}
_SCALED = re.compile(rf"(?<![\d.,])([1-9]\d{{0,2}}(?:\.\d{{1,3}})?) ({'|'.join(_SCALES)})")
_SMALL = {"two": 2, "both": 2, "twice": 2, "half": 2, "three": 3, "four": 4, "five": 5, "six": 6}
_SMALL |= {"seven": 7, "eight": 8, "nine": 9, "ten": 10, "dozen": 12, "twelve": 12}
_COUNT = re.compile(rf"(?<![\w.-])[2-9](?!\w|\.\d)|\b(?:{'|'.join(_SMALL)})\b")


def number_in(key: str) -> float | None:
    return float(key) if re.fullmatch(r"\d{1,15}(?:\.\d+)?", key) else None


def follows(number: float, pool: list[float]) -> bool:
    """Whether `number` is a rounding of a known one, or one plain calculation away."""
    close = 0.006 if number % 1 else 1e-9
    return any(abs(result - number) < close for result in _calculations(pool))


def _calculations(pool: list[float]) -> Iterator[float]:
    for a in pool:
        yield from (round(a), round(a, 1), round(a, 2), a * 100, a / 100)
    for a, b in combinations(pool, 2):
        share = a * b / 100
        yield from (a + b, abs(a - b), a * b, a / b, b / a, share, max(a, b) - share)
    for a, b, c in combinations(pool[:6], 3):
        yield from (a + b + c, a * b + c, a * c + b, b * c + a)


class Workings:
    """The figures that one step could have worked out from what it had before it."""

    def __init__(self, reading: Reading, said: StepFacts) -> None:
        self._reading, self._said = reading, said
        self._recent = reading.steps[max(0, said.step.index - _RECENT) : said.step.index][::-1]
        self._stated: list[float] = []

    def gives(self, claim: Claim) -> bool:
        """Whether a claim is such a figure. The step's later claims may then build on it."""
        if (number := number_in(claim.key)) is None:
            return False
        pool = list(dict.fromkeys([*self._stated[-3:], *self._numbers]))
        self._stated += [number] if number else []
        half = 0.5001 / 10 ** len(claim.key.partition(".")[2])
        hedged = _HEDGE.search(f"{claim.before}{claim.word.partition(claim.written)[0]}".lower())
        if hedged:
            half = max(half, min(number / 20, 0.5 * 10 ** _trailing_zeros(claim.key)))
        # Among so many results, a whole number is always near one, so it must be met exactly.
        close = half if number % 1 or hedged else 1e-6
        return any(abs(result - number) < close for result in self._exact(pool)) or any(
            abs(result - number) < half for result in self._rounded(claim, pool)
        )

    def _exact(self, pool: list[float]) -> Iterator[float]:
        yield from _calculations([*pool, *self._scaled, *self._counts])
        first = pool[:4]
        totals = [sum(column) for column in self._columns][:4]
        for column in self._columns:
            yield from (len(column), sum(column), sum(column) / len(column))
            for start in range(len(column) - 1):
                yield from accumulate(column[start : start + _LONGEST_SUM])
        yield from accumulate(pool[:8])
        for total in totals:
            yield from (total * count for count in self._counts)
            yield from (result for a in first for result in (total + a, abs(total - a)))
        for a, b in combinations(first, 2):
            yield (a + b) / 2
            for count in self._counts:
                yield from ((a + b) * count, abs(a - b) * count, (a + b) / count)
                yield from (a * count + b, b * count + a, abs(a * count - b), abs(b * count - a))
        yield from (abs(a - b - c) for a, b, c in permutations(first, 3))
        yield from (abs(a * b - c) for a, b, c in permutations(first, 3))
        yield from (a * b + c * d for a, b, c, d in permutations(self._basket, 4))

    def _rounded(self, claim: Claim, pool: list[float]) -> Iterator[float]:
        """The results that people round. Each kind is tried only where the words call for it."""
        near = " ".join([claim.word, *claim.after.split()[:2], claim.argument])
        units = units_in(near)
        for a in pool:
            yield from (a * scale for scale in _SCALES.values())
            yield from converted(a, self._units, units)
            if units & {"thousand", "k", "million", "m", "billion", "bn", "b"}:
                yield from (a / scale for scale in _SCALES.values())
        yield from spans(self._text, units)
        is_precise = "." in claim.key and "percentage" in self._units
        if is_precise or "%" in near or units & {"percent", "percentage", "pct"}:
            for a, b in permutations([*pool[:6], *self._scaled, *self._counts], 2):
                yield from (100 * a / b, 100 * abs(a - b) / b, 100 * a / (a + b), abs(100 - a))
        bases = [*pool[:6], *(a * b for a, b in combinations([*pool[:3], *self._counts[:2]], 2))]
        bases += [sum(column) for column in self._columns[:2]]
        for percent, fraction in _PERCENT.findall(self._text)[:3]:
            rate = float(percent) / 100 if percent else float(fraction)
            yield from (a * factor for a in bases for factor in (rate, 1 + rate, 1 - rate))

    @cached_property
    def _text(self) -> str:
        """The step's own text, then what was lately said, the task and the recent results."""
        spoken = (said.text for said in (self._said, *self._recent) if not said.is_result)
        results = (said.text for said in self._recent if said.is_result)
        return "\n".join(map(clip, [*spoken, self._reading.task, *results]))

    @cached_property
    def _units(self) -> set[str]:
        return units_in(self._text)

    @cached_property
    def _numbers(self) -> list[float]:
        """The step's own known numbers, the amounts lately spoken of, then the latest others."""
        index = self._said.step.index
        new = set(map(number_in, self._said.novel))
        numbers = [n for n in _quantities(self._said.text) if n not in new]
        for said in reversed(self._reading.steps[max(0, index - 2 * _RECENT) : index]):
            numbers += [] if said.is_result else _quantities(said.text, _AMOUNT)[:4]
        for text in (*(said.text for said in self._recent), self._reading.task):
            numbers += _quantities(text)[:20]
        numbers += filter(None, map(number_in, islice(self._reading.given, 200)))
        return list(dict.fromkeys(numbers))[: _AT_HAND[2]]

    @cached_property
    def _scaled(self) -> list[float]:
        """The first few numbers that are written like "59 million"."""
        found = dict.fromkeys(_SCALED.findall(self._text))
        return [float(digits) * _SCALES[scale] for digits, scale in islice(found, 3)]

    @cached_property
    def _counts(self) -> list[float]:
        """The small numbers, which are too common to be traced as values."""
        calls = (call.arguments for call in self._said.step.tool_calls)
        passed = (value for each in calls if isinstance(each, dict) for value in each.values())
        counts = [len(value) for value in passed if isinstance(value, list) and len(value) > 1]
        counts += [_SMALL.get(word) or int(word) for word in _COUNT.findall(self._text.lower())]
        return list(dict.fromkeys(map(float, counts)))[:4]

    @cached_property
    def _basket(self) -> list[float]:
        """The numbers of a run that has so few that two products may be tried."""
        numbers = [*self._numbers, *self._counts]
        return numbers if len(numbers) <= 6 else []

    @cached_property
    def _columns(self) -> list[list[float]]:
        """Lists of like numbers: those under one key, with one currency sign, or in one array."""
        earlier = self._reading.steps[max(0, self._said.step.index - 40) : self._said.step.index]
        results = [said for said in reversed(earlier) if said.is_result][:_RECENT_RESULTS]
        texts = dict.fromkeys(said.text for said in (*results, *self._recent))
        columns: defaultdict[tuple[int, str], list[float]] = defaultdict(list)
        for place, text in enumerate([*texts, self._reading.task]):
            for label, number in _entries(text[:_LONGEST_RESULT]):
                columns[place, label].append(number)
                # Several calls often give one figure each.
                if place < len(results) and len(text) < 300:
                    columns[-1, label].append(number)
        return [column for column in columns.values() if len(column) > 1]


def _quantities(text: str, pattern: re.Pattern[str] = _QUANTITY) -> list[float]:
    """The numbers of a text, less single digits and the parts of dates, times and ids."""
    found = (written.replace(",", "") for written in pattern.findall(clip(text)))
    return [number for digits in found if len(digits) > 1 and (number := number_in(digits))]


def _entries(text: str) -> Iterator[tuple[str, float]]:
    """The numbers of a text, each under its currency sign, or its key and that of its object."""
    parent = ""
    for opened, closed, sign, label, written in _ENTRY.findall(text):
        if opened or closed:
            parent = opened
        elif number := number_in(written.replace(",", "")):
            yield sign or f"{parent}.{label}", number


def _trailing_zeros(key: str) -> int:
    return -len(key.partition(".")[2]) or len(key) - len(key.rstrip("0"))


def operands(reading: Reading, index: int, key: str) -> dict[str, str]:
    """The fewest earlier values that yield `key`, among those that the step read.

    A step of a log is taken to have read the latest ones. One that shows a slip has none.
    """
    said, number = reading.steps[index], number_in(key)
    if number is None or said.slips or not said.is_authored or said.is_page:
        return {}
    request = reading.request(index) if said.step.kind == "model" else None
    earlier = reading.steps[0 if request else max(0, index - _RECENT) : index]
    latest = {k: v for s in reversed(earlier) for k, v in s.values.items()}
    read = (
        (k, n)
        for k in latest
        if (n := number_in(k)) and (request is None or holds(request, k, latest[k]))
    )
    pool = list(islice(read, max(_AT_HAND.values())))
    for size, most in _AT_HAND.items():
        for chosen in combinations(pool[: most if request else most // 2], size):
            if follows(number, [n for _, n in chosen]):
                return {k: latest[k] for k, _ in chosen}
    return {}
