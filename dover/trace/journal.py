"""The journal: one run in one append-only JSON Lines file.

The first line is a `run` record that holds the format's version. Then come `step`, `note`,
`state` and `stop` records as they happen, and `end` records, of which later fields win. Each record
is one write, so a kill or a full disk can tear only the record that was being written.
"""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from dover.errors import BadInput
from dover.files import refuse_newer, write_atomic
from dover.trace.model import Run
from dover.trace.shape import Shape, first_fault

VERSION = 1

_ENDING = {
    *("status", "output", "exit_code", "error", "traceback", "problem", "stopped"),
    *("diverged_at", "checks", "seconds", "cost"),
}
_BODY = {"steps", "notes", "state", "stop_reason"}
_UNFINISHED = {
    "status": "error",
    "problem": "interrupted",
    "error": "The run has not ended: it was interrupted, or is still going.",
    "stopped": True,
}


class Writer:
    """Appends to a journal. Several processes may each hold one."""

    def __init__(self, path: Path) -> None:
        self._file = os.open(path, os.O_RDWR | os.O_APPEND)
        _lock(self._file, exclusive=False)

    @classmethod
    def begin(cls, path: Path, run: Run) -> "Writer":
        # The header arrives whole or not at all, so no reader meets an empty journal.
        write_atomic(path, _line("run", _header(run)))
        return cls(path)

    def append(self, kind: str, fields: dict[str, Any]) -> None:
        data = _line(kind, fields).encode("utf-8", "backslashreplace")
        if os.pread(self._file, 1, os.fstat(self._file).st_size - 1) != b"\n":
            data = b"\n" + data
        while data:
            data = data[os.write(self._file, data) :]

    def close(self) -> None:
        os.close(self._file)


def is_being_written(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return not _lock(file.fileno(), exclusive=True)
    return False


def _lock(file: int, *, exclusive: bool) -> bool:
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if exclusive else fcntl.LOCK_SH)
    except OSError as error:  # Some network file systems have no locks.
        return not isinstance(error, BlockingIOError)
    return True


def fields(shape: Shape, **options: Any) -> dict[str, Any]:
    """A model's fields as a journal record holds them, without those left at their defaults."""
    return shape.model_dump(exclude_defaults=True, **options)


def ending(run: Run) -> dict[str, Any]:
    return {"status": run.status, **fields(run, include=_ENDING)}


def dumps(run: Run) -> str:
    return "".join(
        [
            _line("run", _header(run)),
            *([_line("state", run.state)] if run.state else []),
            *(_line("step", fields(step)) for step in run.steps),
            *(_line("note", fields(note)) for note in run.notes),
            *([_line("stop", fields(run.stop_reason))] if run.stop_reason else []),
            _line("end", ending(run)),
        ]
    )


def write(path: Path, run: Run) -> None:
    write_atomic(path, dumps(run))


def is_journal(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return b'"dover_journal"' in file.readline(200)
    except OSError:
        return False


def read(path: Path, *, steps: bool = True) -> Run:
    document: dict[str, Any] = {"steps": [], "notes": [], "state": {}}
    end: dict[str, Any] = {}
    records = _records(path, steps)
    header = next(records, {})
    if not isinstance(version := header.pop("dover_journal", None), int):
        raise _damaged(path, "its first line is not a journal's header")
    refuse_newer(path, "journal", version, VERSION)
    for record in records:
        match record.pop("type", None):
            case "step" | "note" as kind:
                document[f"{kind}s"].append(record)
            case "state":
                document["state"] |= record
            case "stop":
                document["stop_reason"] = record or None
            case "end":
                end |= record
    try:
        run = Run.model_validate(header | document | (end or _UNFINISHED))
    except ValidationError as error:
        raise _damaged(path, first_fault(error)) from None
    for position, step in enumerate(run.steps):
        if step.index != position:
            raise _damaged(path, f"step {position} is missing")
        request = step.effect and step.effect.request
        if request and request.base is not None and not 0 <= request.base < position:
            raise _damaged(path, f"step {position} refers to a step that is not before it")
    return run


def _header(run: Run) -> dict[str, Any]:
    return {"dover_journal": VERSION, **fields(run, exclude=_ENDING | _BODY)}


def _line(kind: str, record: dict[str, Any]) -> str:
    record = {"type": kind, **record}
    return json.dumps(record, ensure_ascii=False, separators=(",", ":"), default=str) + "\n"


def _records(path: Path, steps: bool) -> Iterator[dict[str, Any]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise BadInput(
            f"The journal {path} cannot be read: {error.strerror}.", "Check the path."
        ) from None
    with file:
        for line in file:
            if not steps and line.startswith(b'{"type":"step"'):
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                continue  # A torn record. If it was a step in the middle, the numbering tells.
            if isinstance(record, dict):
                yield record


def _damaged(path: Path, how: str) -> BadInput:
    return BadInput(f"The journal {path} is damaged: {how}.", "Restore it, or record it again.")
