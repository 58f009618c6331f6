"""Reading the files that people save, and writing files that are never left half done."""

import codecs
import json
import os
import re
from io import StringIO
from pathlib import Path
from typing import Any

from dover.errors import BadInput

MAX_BYTES = 256 * 2**20
MAX_DEPTH = 150

# UTF-32 comes first, because its little-endian mark starts with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")
_WORDS = ("true", "false", "null", "-", ".", "e+", "e-")
_RESAVE = "Save it as UTF-8 text."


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
    """The text of a file in any common encoding, with `\\n` ending its lines.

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
    decoder = json.JSONDecoder(object_pairs_hook=_unambiguous)
    content = re.compile(r"[^\s\ufeff]")  # Files that were joined keep their byte order marks.
    documents, position = [], 0
    while found := content.search(text, position):
        try:
            document, position = decoder.raw_decode(text, found.start())
        except json.JSONDecodeError as error:
            raise _syntax_error(error, subject) from None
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
        documents.append(document)
    if any(map(nested_too_deep, documents)):
        raise too_deep
    return documents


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


def nested_too_deep(value: Any, limit: int = MAX_DEPTH) -> bool:
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(limit):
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
    encoding = _declared_encoding(data)
    try:
        return data.decode(encoding or "utf-8")
    except UnicodeDecodeError as error:
        if encoding is None and (text := _western(data)) is not None:
            return text
        if error.reason in ("unexpected end of data", "truncated data"):
            raise BadInput(
                f"{subject} is cut off in the middle of a character.", "Save or copy it again."
            ) from None
        if encoding is None and b"\0" in data:
            raise BadInput(f"{subject} holds binary data, not text.", _RESAVE) from None
        line = data.count(b"\n", 0, error.start) + 1
        raise BadInput(
            f"{subject} is not valid {(encoding or 'utf-8').upper()} at line {line}, "
            "and its encoding cannot be told.",
            _RESAVE,
        ) from None


def _declared_encoding(data: bytes) -> str | None:
    """What a byte order mark says, or else the zero bytes that pad wide characters."""
    for mark, encoding in _MARKS.items():
        if data.startswith(mark):
            return encoding
    head = data[:4096]
    zeros = [head[offset::4].count(0) > len(head) / 16 for offset in range(4)]
    return {
        (False, True, True, True): "utf-32-le",
        (True, True, True, False): "utf-32-be",
        (False, True, False, True): "utf-16-le",
        (True, False, True, False): "utf-16-be",
    }.get((zeros[0], zeros[1], zeros[2], zeros[3]))


def _western(data: bytes) -> str | None:
    """Windows-1252 text, unless the bytes look like damaged UTF-8 or another code page."""
    holds_utf8 = not data.decode("utf-8", errors="ignore").isascii()
    # Western accents come singly or in pairs; other scripts fill whole words.
    if holds_utf8 or re.search(rb"[\xc0-\xff]{4}", data):
        return None
    try:
        return data.decode("cp1252")
    except UnicodeDecodeError:
        return None


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        for key, value in pairs:
            if mapping[key] != value:
                raise KeyError(key)
    return mapping


def _syntax_error(error: json.JSONDecodeError, subject: str) -> BadInput:
    rest = error.doc[error.pos :].rstrip()
    open_string = error.msg.startswith("Unterminated string")
    line_ends_in_string = error.msg.startswith("Invalid control") and error.doc[error.pos] == "\n"
    half_a_word = any(word.startswith(rest) for word in _WORDS)
    half_an_escape = error.msg.startswith("Invalid \\u") and len(rest) < 6
    if open_string or half_a_word or half_an_escape:
        line = error.doc.rstrip().count("\n") + 1
        return BadInput(
            f"{subject} is cut off: its JSON ends unfinished at line {line}.",
            "Save or copy it again, once whatever writes it has finished.",
        )
    if line_ends_in_string:
        return BadInput(
            f"{subject} is not valid JSON: line {error.lineno} is cut off inside a string.",
            "Complete or remove that line. A line break in a string is written \\n.",
        )
    fix = "Correct that line, or save the file again as JSON or JSON Lines."
    if rest.startswith(("'", "True", "False", "None")):
        fix = "This looks like printed Python values: write them with json.dump."
    elif rest.startswith("```"):
        fix = "Remove the Markdown fence around the JSON."
    elif rest.startswith(("//", "/*", "#")):
        fix = "Remove the comment: JSON has none."
    elif re.search(r",\s*[]}]", error.doc[max(error.pos - 80, 0) : error.pos + 80]):
        fix = "Remove the comma before the closing bracket."
    return BadInput(
        f"{subject} is not valid JSON at line {error.lineno}, column {error.colno}: "
        f"{error.msg.removesuffix(' at')}.",
        fix,
    )
