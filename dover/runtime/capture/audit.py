"""Python's audit events, for all of dover's listeners in a process.

Python calls every hook for every event, and `id()` or a look at a stack frame is one. So there is
one hook, which does as little as it can.
"""

import sys
from collections.abc import Callable, Iterable
from typing import Any

Listener = Callable[[str, tuple[Any, ...]], None]

_listeners: dict[str, list[Listener]] = {}


def listen(events: Iterable[str], listener: Listener) -> None:
    if not _listeners:
        sys.addaudithook(_hook)
    for event in events:
        _listeners.setdefault(event, []).append(listener)


def _hook(event: str, args: tuple[Any, ...]) -> None:
    if event in _listeners:
        for listener in _listeners[event]:
            listener(event, args)
