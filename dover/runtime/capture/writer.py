"""The journal of a run that is under way: its notes, its state, and whether it is still open."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from dover.errors import BadInput
from dover.runtime.capture.lines import SourceLine
from dover.trace import journal
from dover.trace.model import Location, Note, NoteKind, Problem, Run, StopKind, StopReason
from dover.trace.redact import Redactor

log = logging.getLogger("dover")

_NOTES_OF_A_KIND = 10


class RunWriter:
    """The part of a session that knows nothing of scopes and calls."""

    controlled = replaying = read_only = False

    def __init__(self, run: Run, writer: journal.Writer, redactor: Redactor) -> None:
        self.run, self.redactor = run, redactor
        self.open = True
        self.has_task = False
        self.steps = run.steps
        """The finished steps as the app saw them: unmasked, and without their effects."""
        self.requested: dict[str, int] = {}
        """For each tool call's id, the clock just after the reply that made it."""
        self.hosts: dict[str, str] = {}
        """Where each live model call was sent, by its key."""
        self.open_streams: dict[object, Callable[[], None]] = {}
        """For each call that is streaming, how to record it should the app never close it."""
        self.folders: tuple[str, ...] = (run.project,) if run.project else ()
        """The project, and the private copy of it in which the app may be running."""
        self._stop: tuple[int, StopReason] | None = None
        self.applied: set[tuple[str, int]] = set()
        """Each agent, with the `id` of each amendment that has reached a request of its."""
        self._writer = writer
        self._began = time.monotonic()
        self._lock = threading.RLock()

    @property
    def seconds(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def close(self) -> None:
        with self._lock:
            self.open = False
            self._writer.close()

    def fault(self, error: Exception) -> None:
        """Stops recording, since a journal with a gap would replay wrongly."""
        if self.open:
            log.warning("dover stopped recording run %s: %r", self.run.id, error)
            with suppress(OSError):
                self.close()

    def halt(self, problem: Problem | None, message: str, **more: Any) -> NoReturn:
        """Ends a run that dover started. Any other app is not dover's to end."""
        raise RuntimeError(message)

    def refuse(self, error: BadInput) -> NoReturn:
        """Halts on something that the user must mend, which their command then raises."""
        self.halt("blocked", error.cause, bad_input=(error.cause, error.fix))

    def sending(self, key: str, host: str) -> None:
        """Called just before the model call `key` sends a request to its provider."""
        self.hosts[key] = host

    def remember(self, name: str, data: Any) -> None:
        self.run.state[name] = data
        self.append("state", {name: self.redactor.data(data)})

    def locate(self, *lines: SourceLine | None) -> Location | None:
        """The first of `lines` that lies in the project."""
        return next(filter(None, (line and line.within(self.folders) for line in lines)), None)

    def stop(self, kind: StopKind, text: str, line: SourceLine | None) -> None:
        reason = StopReason(kind=kind, text=self.redactor(text), location=self.locate(line))
        self._stop = len(self.steps), reason

    def write_stop_reason(self) -> None:
        """A rule ended the run only if the app made no step after it."""
        stop, self._stop = self._stop, None
        if stop and stop[0] == len(self.steps):
            self.run.stop_reason = stop[1]
            self.append("stop", journal.fields(stop[1]))

    def stubs(self, tool: str) -> bool:
        return False

    def stale_thinking(self, *, amended: bool) -> Callable[[str], bool] | None:
        """A test of whether the provider would now refuse a signature, if it may refuse any.

        `amended` says that dover changes the prompt of the agent that sends it.
        """
        return None

    def recall(self, name: str) -> Any:
        return None

    def note(self, kind: NoteKind, text: str, step: int | None = None, diff: str = "") -> None:
        note = Note(kind=kind, text=self.redactor(text), step=step, diff=self.redactor(diff))
        notes = self.run.notes
        if note not in notes and sum(other.kind == kind for other in notes) < _NOTES_OF_A_KIND:
            notes.append(note)
            self.append("note", journal.fields(note))

    def append(self, kind: str, fields: dict[str, Any]) -> None:
        with self._lock:
            try:
                if self.open:
                    self._writer.append(kind, fields)
            except OSError as error:
                self.fault(error)
