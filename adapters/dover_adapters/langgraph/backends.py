"""What checkpointers and stores share: a replay puts memory in their place, for its checks too."""

import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Generic, TypeVar

from dover.adapter import Scope, current, within

T = TypeVar("T")

_direct: ContextVar[bool] = ContextVar("dover_direct", default=False)


@contextmanager
def directly() -> Iterator[None]:
    """Calls made in here reach the checkpointer or store that they are addressed to."""
    token = _direct.set(True)
    try:
        with within(None):
            yield
    finally:
        _direct.reset(token)


class PerRun(Generic[T]):
    """A value for each run, made when that run first needs it."""

    def __init__(self, make: Callable[[Scope], T]) -> None:
        self._make = make
        self._values: weakref.WeakKeyDictionary[object, T] = weakref.WeakKeyDictionary()
        self._lock = threading.Lock()

    def __call__(self, scope: Scope) -> T:
        with self._lock:
            if scope.session not in self._values:
                self._values[scope.session] = self._make(scope)
            return self._values[scope.session]

    def intercepts(self, scope: Scope) -> bool:
        """A scenario's `reset` comes before the run's first use, and so is left alone."""
        return not _direct.get() and (current() is not None or scope.session in self._values)
