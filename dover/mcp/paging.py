"""Answers that fit an assistant's context: each has at most one list, given a page at a time."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dover.errors import BadInput

Fields = dict[str, Any]

_PAGE = 8000
"""The characters of a page's items. A page has one item at least."""
_PIECE = 3000


@dataclass(frozen=True)
class ToolAnswer:
    summary: str
    """The result in a sentence."""
    fields: Fields
    next: Sequence[str] = ()
    """What is worth doing now."""
    items: Sequence[Fields] = ()
    noun: str = "items"
    """The field that holds the page of `items`."""

    def page(self, offset: int = 0) -> Fields:
        if offset and offset >= len(self.items):
            raise BadInput(
                f"There are {len(self.items)} {self.noun}, so none is at offset {offset}.",
                "Start at 0, and go on from each answer's `next_offset`.",
            )
        shown: list[Fields] = []
        size = 0
        for item in map(compact, self.items[offset:]):
            size += len(spell(item))
            if shown and size > _PAGE:
                break
            shown.append(item)
        end = offset + len(shown)
        more = {"next_offset": end, "remaining": len(self.items) - end}
        document = {"summary": clip(self.summary, _PIECE), **self.fields, self.noun: shown or None}
        document |= more if end < len(self.items) else {}
        return compact(document | {"next": [*self.next] or None})


def compact(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if value is not None}


def spell(document: Fields) -> str:
    return json.dumps(document, ensure_ascii=False, separators=(",", ":"))


def clip(text: str | None, width: int) -> str | None:
    """The text's start and end, and how much lies between. None if it is empty."""
    if not text or len(text) <= width:
        return text or None
    return f"{text[: width // 2]}[… {len(text) - width:,} more characters …]{text[-width // 2 :]}"


def pieces(text: str, **labels: Any) -> Iterator[Fields]:
    """A text of any length as items, which give it whole when they are joined."""
    for start in range(0, len(text) or 1, _PIECE):
        yield labels | {"text": text[start : start + _PIECE], "continued": start > 0 or None}
