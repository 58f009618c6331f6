"""Telling a request that may merely have drifted (in a date, in an id) from one that changed.

This goes by a value's shape. Whether it really varies from run to run takes further evidence.
"""

import difflib
import json
import re
from typing import Any

from dover.text import json_or
from dover.trace import wire
from dover.trace.redact import map_strings

_MONTH = (
    r"(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?"
    r"|Sep(?:t|tember)?|Oct(?:ober)?|Nov(?:ember)?|Dec(?:ember)?)\.?"
)
_DAY = r"\b(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day\b"
_WEEKDAY = rf"(?:(?:{_DAY}|\b(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)),? +)?"
_VOLATILE = re.compile(
    "|".join(
        [
            r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
            r"\b(?:call|toolu|msg|resp|fc|chatcmpl)[-_][A-Za-z0-9]{8,}",
            r"(?<![0-9A-Za-z])(?=[0-9]*[a-f])(?=[a-f]*[0-9])[0-9a-f]{8,}\b",
            rf"{_WEEKDAY}\d{{4}}[-/]\d\d[-/]\d\d(?:T|\b)",
            rf"{_WEEKDAY}\b\d\d?[/.]\d\d?[/.]\d{{4}}\b",
            rf"{_WEEKDAY}\b{_MONTH} +\d\d?(?:st|nd|rd|th)?(?:,? \d{{4}})?\b",
            rf"{_WEEKDAY}\b\d\d?(?:st|nd|rd|th)? {_MONTH},? \d{{4}}\b",
            rf"\b{_MONTH},? \d{{4}}\b|{_DAY}",
            r"(?<![\d:])\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AP]M)?(?:Z|[+-]\d\d:?\d\d)?",
            r"\b(?:1[6-9]|2[0-4])\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b",  # Unix time
            r"datetime\.datetime\([\d, ]+",
            r"\b0x[0-9a-f]{8,}\b|\btmp\w{8}\b",
        ]
    )
)
# How a reply is delivered or cached is no part of what was asked.
_DELIVERY = ("stream", "stream_options", "prompt_cache_key")
_DIFF_LINES = 40
_DIFF_WIDTH = 240


def canonical(request: str) -> str:
    return json.dumps(_parsed(request), sort_keys=True)


def steady(request: str) -> str:
    """The request without the parts that may differ from run to run."""
    return _split(request)[0]


def blanked(text: str) -> str:
    """`text` with a star for each date and id."""
    return _VOLATILE.sub("*", text)


def differences(recorded: str, now: str) -> list[tuple[int | None, str, str]]:
    """Each date or id that differs: its place among those of `now`, its old value and its new.

    Where the rest differs too, that comes first, with no place.
    """
    if recorded == now:
        return []
    (old_rest, old), (new_rest, new) = _split(canonical(recorded)), _split(canonical(now))
    found: list[tuple[int | None, str, str]] = []
    if old_rest != new_rest:
        found.append((None, old_rest, new_rest))
    if len(old) != len(new):
        return found + [(place, "", value) for place, value in enumerate(new) if value not in old]
    return found + [(at, a, b) for at, (a, b) in enumerate(zip(old, new, strict=True)) if a != b]


def _split(request: str) -> tuple[str, list[str]]:
    """The request with a star for each date and id, and those values."""
    values = []

    def star(found: re.Match[str]) -> str:
        values.append(found[0])
        return "*"

    blanked = map_strings(_parsed(request), lambda text: _VOLATILE.sub(star, text))
    return _VOLATILE.sub(star, json.dumps(blanked, sort_keys=True)), values


def diff(recorded: str, now: str, wire_name: str | None = None) -> str:
    before, after = _lines(recorded, wire_name), _lines(now, wire_name)
    if before == after:
        before, after = _lines(recorded, None), _lines(now, None)
    changes = list(difflib.unified_diff(before, after, "recorded", "now", lineterm="", n=1))
    lines = [line for line in changes if not line.startswith("@@")]
    if len(lines) > _DIFF_LINES:
        lines[_DIFF_LINES:] = [f"… {len(lines) - _DIFF_LINES} more lines"]
    return "\n".join(lines)


def _parsed(request: str) -> Any:
    value = json_or(request, request)
    if isinstance(value, dict) and ("messages" in value or "input" in value):
        return {key: item for key, item in value.items() if key not in _DELIVERY}
    return value


def _lines(request: str, wire_name: str | None) -> list[str]:
    if wire_name:
        prompt = wire.parse_prompt(wire_name, request)
        parts = [f"model: {prompt.model}"]
        parts += [f"tool {tool.name}: {tool.description}" for tool in prompt.tools]
        for message in prompt.messages:
            parts += [f"{message.role}: {message.text}", *map(str, message.tool_calls)]
        text = "\n".join(parts)
    elif isinstance(value := _parsed(request), str):
        text = value
    else:
        text = json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)
    # Long lines are broken at sentences, so that a change in one is not lost from sight.
    return [
        piece
        for line in text.splitlines()
        for piece in (re.split(r"(?<=[.!?]) ", line) if len(line) > _DIFF_WIDTH else [line])
    ]
