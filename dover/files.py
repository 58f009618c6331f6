"""Reading the files that people save, and writing files that are never left half done."""

import json
import logging
import os
import re
from collections.abc import Iterator
from functools import cache
from io import StringIO
from pathlib import Path
from typing import Any

from dover.errors import BadInput
from dover.text import printable

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 150

_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_RESAVE = "Save it as UTF-8 text."


def short_path(path: str) -> str:
    """A path from the working folder, if it lies there."""
    return path.removeprefix(f"{Path.cwd()}{os.sep}")


def write_atomic(path: Path, text: str) -> None:
    data = text.encode(errors="backslashreplace")
    if path.is_symlink() or (path.exists() and not path.is_file()):
        path.write_bytes(data)  # A link, a pipe or /dev/stdout is written to, never replaced.
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{os.urandom(4).hex()}")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def read_text(path: Path, what: str = "file", *, may_be_empty: bool = False) -> str:
    """The text of a file in Unicode or Windows-1252, with `\\n` ending its lines.

    `what` is the file's purpose, such as "scenario", for use in messages.
    """
    subject = f"The {what} {path}"
    data = _read_bytes(path, subject)
    if data.startswith(_ARCHIVES):
        raise BadInput(
            f"{subject} is compressed or in a binary format, not text.",
            "Unpack it, or export it as text.",
        )
    text = _decode(data, subject).lstrip("\ufeff")
    if "\0" in text:
        raise BadInput(f"{subject} holds binary data, not text.", _RESAVE)
    if not may_be_empty and (not text or text.isspace()):
        raise BadInput(
            f"{subject} is empty.", "Check that it was saved, and that the path is right."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path, what: str = "file") -> list[Any]:
    """The documents in a JSON or JSON Lines file."""
    text = read_text(path, what)
    subject = f"The {what} {path}"
    too_deep = BadInput(
        f"{subject} is nested more than {MAX_DEPTH} levels deep, which is dover's limit.",
        "Remove the deeply nested value.",
    )
    try:
        documents = [one for _, one in json_documents(text, subject, object_pairs_hook=_unique)]
    except RecursionError:
        raise too_deep from None
    except KeyError as error:
        raise BadInput(
            f"{subject} gives the key {error} two different values in one object.",
            "Remove the wrong one.",
        ) from None
    except ValueError:
        raise BadInput(
            f"{subject} holds a number with thousands of digits.", "Put it in quotes."
        ) from None
    if any(map(nested_too_deep, documents)):
        raise too_deep
    return documents


def json_documents(text: str, subject: str, **options: Any) -> Iterator[tuple[int, Any]]:
    """The JSON documents that follow one another in `text`, each with its first line's number.

    `subject` names the file in messages, and `options` are those of `json.JSONDecoder`.
    """
    decoder, start, end, line = json.JSONDecoder(**options), 0, 0, 1
    content = re.compile(r"[^\s\ufeff]")  # Files that were joined keep their byte order marks.
    while found := content.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise _syntax_error(error, start, subject) from None
        yield line, document


def read_env(path: Path) -> dict[str, str]:
    """The variables of a .env file."""
    from dotenv import dotenv_values

    text = read_text(path, "env file", may_be_empty=True)
    return {name: value or "" for name, value in dotenv_values(stream=StringIO(text)).items()}


def refuse_newer(path: Path, what: str, version: object, known: int) -> None:
    """`version` is what a stored file says of itself, and `known` the latest that can be read."""
    if isinstance(version, int) and version > known:
        raise BadInput(
            f"The {what} {path} has format version {version}, from a newer dover. "
            f"This one reads up to version {known}.",
            "Upgrade dover to open it.",
        )


def nested_too_deep(value: Any) -> bool:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        if not level:
            break
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, (dict, list))
        ]
    return bool(level)


def _read_bytes(path: Path, subject: str) -> bytes:
    try:
        if path.is_dir():
            raise BadInput(f"{subject} is a folder.", "Name a file in it.")
        if path.stat().st_size <= MAX_BYTES:
            with path.open("rb") as file:
                # A pipe has no size to check beforehand.
                data = file.read() if path.is_file() else file.read(MAX_BYTES + 1)
            if len(data) <= MAX_BYTES:
                return data
    except FileNotFoundError:
        raise BadInput(f"{subject} does not exist.", "Check the path.") from None
    except OSError as error:
        raise BadInput(
            f"{subject} cannot be read: {error.strerror}.", "Check the path and its permissions."
        ) from None
    raise BadInput(
        f"{subject} is larger than {MAX_BYTES // 2**20} MB, which is dover's limit.",
        "Split it, or export only the part that you need.",
    )


def _decode(data: bytes, subject: str) -> str:
    # Valid Unicode is never left to a guess: guessers take short UTF-8 files for UTF-16.
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        failure = error
    from charset_normalizer import from_bytes

    damaged_unicode = b"\0" in data or not data.decode(errors="ignore").isascii()
    # The default threshold refuses plain French and Finnish.
    if not damaged_unicode and (guess := from_bytes(data, threshold=1, cp_isolation=["cp1252"])):
        _warn_of_encoding(subject)
        return str(guess.best())
    if failure.reason in ("unexpected end of data", "truncated data"):
        raise BadInput(
            f"{subject} is cut off in the middle of a character.", "Save or copy it again."
        )
    if b"\0" in data:
        raise BadInput(f"{subject} holds binary data, not text.", _RESAVE)
    line = data.count(b"\n", 0, failure.start) + 1
    raise BadInput(
        f"{subject} is not valid UTF-8 at line {line}, and its encoding cannot be told.", _RESAVE
    )


@cache  # Once for each file.
def _warn_of_encoding(subject: str) -> None:
    logging.getLogger("dover").warning(
        "%s is not Unicode, and was read as Windows-1252. If letters look wrong, save it as UTF-8.",
        printable(subject),
    )


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if mapping[key] != value:
                raise KeyError(key)
    return mapping


def _syntax_error(error: json.JSONDecodeError, start: int, subject: str) -> BadInput:
    """Why the document at `start` is not JSON."""
    from pydantic_core import from_json

    try:  # Unlike `json`, this parser tells an early end from a mistake.
        from_json(error.doc[start:].rstrip())
    except ValueError as diagnosis:
        if str(diagnosis).startswith("EOF"):
            line = error.doc.rstrip().count("\n") + 1
            return BadInput(
                f"{subject} is cut off: its JSON ends unfinished at line {line}.",
                "Save or copy it again, once whatever writes it has finished.",
            )
    return BadInput(
        f"{subject} is not valid JSON, or is cut off, at line {error.lineno}, "
        f"column {error.colno}: {error.msg.removesuffix(' at')}.",
        "Correct that line. JSON has no comments, Markdown fences, trailing commas, "
        "printed Python values or line breaks in strings.",
    )
