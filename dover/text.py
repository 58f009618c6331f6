"""Reading, naming and showing text that somebody else wrote."""

import hashlib
import json
import re
from typing import Any

# Control codes, the marks that reorder text, and surrogates, which cannot be encoded.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """`text` with everything that a terminal would act on spelled out as an escape."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def encodable(text: str) -> str:
    """`text` with `?` for each half of a surrogate pair, which JSON can spell and UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def one_line(text: str, width: int = 80) -> str:
    line = printable(" ".join(text.split()))
    return line if len(line) <= width else line[: width - 1] + "…"


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def json_or(default: Any, text: str) -> Any:
    """What `text` spells as JSON, or `default` if it is not JSON."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return default


def unquoted(value: Any) -> Any:
    """The text that `value` spells as a JSON string, or else `value` itself."""
    return json_or(value, value) if isinstance(value, str) and value.startswith('"') else value


def digest(value: Any, length: int = 16) -> str:
    """A name for JSON data, which is the same whatever the order of its keys."""
    spelled = json.dumps(value, sort_keys=True, default=str)
    return hashlib.sha256(spelled.encode()).hexdigest()[:length]


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
