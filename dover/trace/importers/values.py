"""Taking values out of JSON whose shape nobody promised."""

import math
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

from dover.files import MAX_DEPTH, nested_too_deep
from dover.text import as_text, json_or, one_line, unquoted
from dover.trace.prompt import Usage

Json = dict[str, Any]

_INPUT_TOKENS = ("input_tokens", "prompt_tokens", "promptTokens", "inputTokens", "input")
_OUTPUT_TOKENS = (
    "output_tokens",
    "completion_tokens",
    "completionTokens",
    "outputTokens",
    "output",
)


class Unreadable(Exception):
    """A log is in a known format, but cannot be read. The cause follows the file's name."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix


def mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def mappings(value: Any) -> list[Json]:
    return [item for item in items(value) if isinstance(item, dict)]


def dig(value: Any, *path: str) -> Any:
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def first(record: Json, *keys: str) -> Any:
    """The value of the first key that has one."""
    for key in keys:
        if (value := record.get(key)) is not None:
            return value
    return None


def rows(value: Any, wanted: Callable[[Json], bool], *containers: str) -> Iterator[Json]:
    """The objects that are `wanted`, from within any lists and under the keys in `containers`."""
    if isinstance(value, list):
        for item in value:
            yield from rows(item, wanted, *containers)
    elif isinstance(value, dict):
        if wanted(value):
            yield value
        for key in containers:
            if key in value:
                yield from rows(value[key], wanted, *containers)


def every(records: list[Any], wanted: Callable[[Json], bool], what: str) -> list[Json]:
    """All of `records` if they are `wanted`, and none if none is. A mixture is refused."""
    found = [record for record in mappings(records) if wanted(record)]
    for position, record in enumerate(records):
        if found and not (isinstance(record, dict) and wanted(record)):
            raise stray(what, position, record)
    return found


def stray(what: str, position: int, record: Any) -> Unreadable:
    return Unreadable(
        f"holds {what}, but entry {position} (counting from 0) is not one: "
        f"{one_line(as_text(record), 60)}",
        "Correct or remove that entry.",
    )


def word(*values: Any) -> str | None:
    """The first value that can serve as a name or an id."""
    for value in values:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        if isinstance(value, str | int) and not isinstance(value, bool) and value != "":
            return str(value)
    return None


def number(value: Any) -> float | None:
    try:
        result = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return result if math.isfinite(result) else None


def parsed(value: Any) -> Any:
    """The object or list that `value` spells as JSON text, or else `value` itself."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    result = json_or(value, value)
    could_be_deep = value.count("{") + value.count("[") > MAX_DEPTH
    return value if could_be_deep and nested_too_deep(result) else result


def decoded(value: Any) -> Any:
    """As `parsed`, for tracers that encode text as JSON too, and may encode that once more."""
    return parsed(unquoted(value))


def moment(value: Any) -> float | None:
    """Seconds since 1970, from an ISO time (UTC if it has no zone) or a count in any unit."""
    if (count := number(value)) is not None:
        while count > 1e11:
            count /= 1000
        return count if count > 0 else None
    try:
        time = datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return moment(time.replace(tzinfo=time.tzinfo or UTC).timestamp())


def usage(*candidates: Any) -> Usage | None:
    """The first token count among `candidates`, under any provider's names."""
    for counts in candidates:
        if isinstance(counts, dict):
            read = int(number(first(counts, *_INPUT_TOKENS)) or 0)
            written = int(number(first(counts, *_OUTPUT_TOKENS)) or 0)
            if read or written:
                return Usage(input=read, output=written)
    return None
