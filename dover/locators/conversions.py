"""The other ways to say a quantity: in another unit, or as the span between two dates or times."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from itertools import combinations, permutations

# Each kind of quantity, with its units' sizes.
_KINDS: list[dict[str, float]] = [
    {"mm millimeter millimetre": 0.001, "cm centimeter centimetre": 0.01, "m meter metre": 1}
    | {"km kilometer kilometre": 1000, "inch inche": 0.0254, "ft foot feet": 0.3048}
    | {"yd yard": 0.9144, "mi mile": 1609.344},
    {"mg milligram": 0.001, "g gram": 1, "kg kilo kilogram": 1000, "tonne": 1e6}
    | {"oz ounce": 28.349523, "lb pound": 453.59237},
    {
        "ml milliliter millilitre": 0.001,
        "l liter litre": 1,
        "gal gallon": 3.785412,
        "cup": 0.236588,
    },
    {"ms millisecond": 0.001, "sec second": 1, "min minute": 60, "h hr hour": 3600}
    | {"day": 86_400, "week": 604_800, "year": 31_536_000},
    {"day": 1, "month": 30, "year": 360},
    {"week": 1, "year": 52},
    {"byte": 1, "kb kib": 2**10, "mb mib": 2**20, "gb gib": 2**30, "tb tib": 2**40},
    {"mph": 1.609344, "kph kmh km": 1, "knot": 1.852},
    {"sqft ft feet": 0.092903, "sqm m meter metre": 1, "acre": 4046.856, "hectare": 10_000},
]
_SIZES = [{name: size for names, size in kind.items() for name in names.split()} for kind in _KINDS]
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_YEAR = r"\b(?:,? (?P<year>\d{4}))?"
_DATES = [
    re.compile(r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)"),
    re.compile(rf"\b{_MONTH} {_DAY}{_YEAR}"),
    re.compile(rf"\b{_DAY} (?:of )?{_MONTH}{_YEAR}"),
]
_TIME = re.compile(r"(?<![\d:])(\d\d?):(\d\d)(?::\d\d)? ?([ap]m)?")
_HOURS_AND_MINUTES = re.compile(r"(?<!\d)(\d{1,3}) ?h[a-z]{0,4},? ?(?:and )?(\d\d?) ?m")
_CLOCKED = re.compile(r"(?<![\d:])(\d\d?):(\d\d):(\d\d)")
_MOST_MOMENTS = 6


def units_in(text: str) -> set[str]:
    """The words of a text, in the singular. `distance_km` and `42km` both name a unit."""
    words = set(re.findall(r"[a-z]+", text.lower()))
    return words | {word.removesuffix("s") for word in words}


def converted(number: float, sources: set[str], targets: set[str]) -> Iterator[float]:
    """`number`, taken in each unit of `sources` and given in each like unit of `targets`."""
    for sizes in _SIZES:
        for target in targets & sizes.keys():
            yield from (number * sizes[unit] / sizes[target] for unit in sources & sizes.keys())
    if targets & {"f", "fahrenheit"}:
        yield number * 1.8 + 32
    if targets & {"c", "celsius"}:
        yield from ((number - 32) / 1.8, abs(number - 273.15))
    if "kelvin" in targets:
        yield number + 273.15


def spans(text: str, units: set[str]) -> Iterator[float]:
    """How far apart the first few dates or times in `text` are, in any of `units`."""
    text = text.lower()
    if units & {"day", "night", "week", "month", "year", "age"}:
        for start, end in combinations(_dates(text), 2):
            days = abs((end - start).days)
            months = abs(12 * (end.year - start.year) + end.month - start.month)
            yield from (days, days + 1, days / 7, months, days // 365.25)
    if units & {"min", "minute", "h", "hr", "hour"}:
        times = [
            60 * (int(hour) % 12 + 12 * (half == "pm") if half else int(hour)) + int(minute)
            for hour, minute, half in _TIME.findall(text)[:_MOST_MOMENTS]
        ]
        minutes = [(end - start) % 1440 for start, end in permutations(times, 2)]
        minutes += [60 * int(h) + int(m) for h, m in _HOURS_AND_MINUTES.findall(text)]
        clocked = (int(h) * 60 + int(m) + int(s) / 60 for h, m, s in _CLOCKED.findall(text))
        for length in (*minutes, *clocked):
            yield from (length, length / 60, length % 60)


def _dates(text: str) -> list[date]:
    found = sorted((m for pattern in _DATES for m in pattern.finditer(text)), key=re.Match.start)
    # A date with no year shares that of the others, or else has a common year.
    year = next((match["year"] for match in found if match["year"]), 2001)
    dates = []
    for match in found:
        month = match["month"] if match["month"].isdigit() else _MONTHS.index(match["month"]) + 1
        with suppress(ValueError):
            dates.append(date(int(match["year"] or year), int(month), int(match["day"])))
    return list(dict.fromkeys(dates))[:_MOST_MOMENTS]
