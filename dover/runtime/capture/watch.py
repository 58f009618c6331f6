"""Noticing what an app does outside any captured call, which no replay can hold back."""

import os
import sys
from types import FrameType
from typing import Any

from dover.runtime.capture.audit import listen
from dover.runtime.capture.scope import Scope, inherited, within
from dover.runtime.capture.session import Session

_WRITING = os.O_WRONLY | os.O_RDWR
_EVENTS = frozenset({"open", "socket.connect", "subprocess.Popen", "os.system", "sqlite3.connect"})
# Libraries do these for their own housekeeping.
_HOUSEKEEPING = ("importlib", "platform", "ctypes", "uuid", "tiktoken", "logging", "tempfile")


def watch(session: Session) -> None:
    def audit(event: str, args: tuple[Any, ...]) -> None:
        if not session.open or (scope := inherited()) is False:
            return
        scope = scope if isinstance(scope, Scope) else session.root
        if (
            scope.inside is None
            and (effect := _side_effect(event, args))
            and not _is_housekeeping()
        ):
            with within(None):
                session.note(
                    "uncaptured",
                    f"{scope.agent} {effect} outside any model call or tool that dover captures. "
                    "Replays do that again, and cannot restore what it read or changed.",
                )

    listen(_EVENTS, audit)


def _side_effect(event: str, args: tuple[Any, ...]) -> str | None:
    match event:
        case "open":
            path, _, flags = args
            if flags & _WRITING and not isinstance(path, int) and path != os.devnull:
                return f"wrote to {os.path.split(os.fsdecode(path))[1]}"
        case "socket.connect":
            address = args[1]
            place = f"{address[0]}:{address[1]}" if isinstance(address, tuple) else "a socket"
            return f"connected to {place}"
        case "sqlite3.connect":
            return None if args[0] == ":memory:" else "opened an SQLite database"
        case _:
            return "started a program"
    return None


def _is_housekeeping() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame:
        if str(frame.f_globals.get("__name__")).partition(".")[0] in _HOUSEKEEPING:
            return True
        frame = frame.f_back
    return False
