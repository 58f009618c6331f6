"""Putting somebody else's text in a prompt: as data, and within a size."""

import json
import re
from collections.abc import Sequence
from typing import Any

_PIECE = re.compile(r"[A-Z]?[a-z]{1,6}|\S|\n| {2,8}")
# What JSON leaves bare but a model or its server could take for structure: a closing tag, a
# chat template's marker, a line break. Lone surrogates cannot be sent at all.
_STRUCTURE = re.compile("<(?=[/|\uff5c])|[\x85\u2028\u2029\ud800-\udfff]")
_SMALLEST_CUT = 24


def tokens(text: str) -> int:
    """An estimate, since every model has its own tokeniser. It counts each digit and mark."""
    wide = len(text.encode(errors="replace")) - len(text)
    return _PIECE.subn("", text)[1] + wide // 3


def quote(value: Any) -> str:
    """`value` as one line of JSON, which nothing inside it can end."""
    text = json.dumps(value, ensure_ascii=False, default=str)
    return _STRUCTURE.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def excerpt(text: str, room: int) -> str:
    """`text` quoted, or else as much of its two ends as fits, around a mark that says so."""
    quoted = quote(text)
    keep, size = len(text), tokens(quoted)
    while size > max(room, _SMALLEST_CUT) and keep:
        keep = min(keep * room // size, keep * 19 // 20) if room > 0 else 0
        head, tail = text[: keep - keep // 3], text[len(text) - keep // 3 :]
        quoted = f"{quote(head)} [{len(text) - keep} characters cut] {quote(tail)}"
        size = tokens(quoted)
    return quoted


def fair_share(sizes: Sequence[int], room: int) -> int:
    """The largest cap on each size that keeps their sum within `room`."""
    for place, size in enumerate(sorted(sizes)):
        share = room // (len(sizes) - place)
        if size > share:
            return max(share, 0)
        room -= size
    return max(sizes, default=0)
