"""Seeing through how a tracer spelled a value, and noticing where it spoiled one."""

import ast
import re
import warnings
from typing import Any

from dover.text import as_text, json_or
from dover.trace import drift

_IGNORED = re.compile(r"\[(?:image|audio|video|file|document)\]|\b[A-Z]\w*\(|\\[nrt]")
_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_AS_JSON = {"True": "true", "False": "false", "None": "null"}
_MASK = re.compile(
    r"__REDACTED__|\*+REDACTED\*+|\bREDACTED\b|\A\s*(?:\*{3,}|[xX]{6,})\s*\Z"
    r"|(?i:[\[<](?:fully )?(?:[a-z]+[ _-])?(?:redacted|masked|scrubbed)\b[^\]>\n]{0,60}[\]>])"
    r"|(?i:\A\s*[\[<(]?(?:redacted|masked|hidden)[\]>)]?\s*\Z)"
)
_CUT = re.compile(r"(?:[\[<(]\W{0,4}|\.\.\.\W{0,2})[\w ]{0,30}truncated\b[^\]>)\n]{0,60}", re.I)
_OPEN_JSON = re.compile(r"""\s*(?:\[\s*)?\{\s*["'][^"'\n]+["']\s*:""")


def words(value: Any) -> tuple[str, ...]:
    """A value's words and numbers, which are the same in JSON as in Python's `repr`."""
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)), as_text(value))
    return tuple(_AS_JSON.get(word, word) for word in re.findall(r"\w+", _IGNORED.sub(" ", text)))


def steady_words(value: Any) -> tuple[str, ...]:
    """`words`, without dates and ids."""
    return words(drift.blanked(as_text(value)))


def as_data(text: str) -> Any:
    """What `text` spells in JSON or as a Python literal, or else the text itself."""
    if (data := json_or(text, text)) is not text:
        return data
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text


def mask_in(text: str) -> str | None:
    """The mark that a tracer leaves in place of what it hides."""
    return found[0].strip() if (found := _MASK.search(text)) else None


def cut_mark_in(text: str) -> str | None:
    return found[0].strip() if "runcated" in text and (found := _CUT.search(text)) else None


def is_open_json(text: str) -> bool:
    """Whether `text` begins an object that it never ends."""
    is_open = _OPEN_JSON.match(text) and text.count("{") > text.count("}")
    return bool(is_open) and as_data(text) is text
