"""Reading the JSON files that suites keep. Each names its format and version in its first key."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from dover.errors import BadInput
from dover.files import read_json, write_atomic
from dover.trace.shape import Shape

Document = TypeVar("Document", bound=Shape)


def read(path: Path, shape: type[Document], what: str, fix: str) -> Document:
    documents = read_json(path, what)
    data = documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else {}
    key, field = next(iter(shape.model_fields.items()))
    if not isinstance(data.get(key), int):
        raise BadInput(f"{path} is not a {what}.", fix)
    refuse_newer(path, what, data[key], field.default)
    try:
        return shape.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise BadInput(f"The {what} {path} is damaged: {place}: {first['msg']}.", fix) from None


def refuse_newer(path: Path, what: str, version: int, known: int) -> None:
    if version > known:
        raise BadInput(
            f"The {what} {path} has format version {version}, from a newer dover. "
            f"This one reads up to version {known}.",
            "Upgrade dover to open it.",
        )


def write(path: Path, document: Any) -> None:
    write_atomic(path, json.dumps(document, indent=1, ensure_ascii=False, default=str) + "\n")
