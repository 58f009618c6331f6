"""Noticing when a script does what would have changed a library that was imported for it.

A warm command finds its libraries imported. That is as good as importing them itself only if it
has not first set a variable that they read, patched a module, or put another in their place.
"""

import builtins
import functools
import importlib
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.machinery import PathFinder
from types import FrameType, ModuleType
from typing import Any, TypeGuard

from dover.runtime.capture.audit import listen
from dover.runtime.capture.lines import is_users
from dover.runtime.process import imports, preload


def shadowed(entries: Iterable[str], path: list[str]) -> str | None:
    """A loaded module for which one of `entries` holds another that `path` would find first."""
    for entry in entries:
        with suppress(OSError, TypeError):
            names = {name.partition(".")[0] for name in os.listdir(entry or ".")}  # noqa: PTH208
            for name in sorted(names & sys.modules.keys() - {"__main__"}):
                spec, file = PathFinder.find_spec(name, path), preload.file_of(sys.modules[name])
                if spec and spec.origin and file and spec.origin != file:
                    return name
    return None


class ConflictWatch:
    """Reports the first conflict in this process, as a sentence."""

    def __init__(self, report: Callable[[str], object]) -> None:
        self._report: Callable[[str], object] | None = report
        self._env = dict(os.environ)
        self._path = list(sys.path)
        self._loaded = {name: one for name, one in sys.modules.items() if name != "__main__"}
        self._packages = {name: sys.modules[name] for name in preload.packages() - {"__main__"}}
        self._asked: set[tuple[str, ...]] = set()
        self._contents: dict[int, tuple[ModuleType, dict[str, Any]]] = {}
        """What each module held when the script was first given it, and so could patch it."""

    def install(self) -> None:
        listen(("os.putenv", "os.unsetenv"), self._audit)
        builtins.__import__ = self._watched(builtins.__import__)
        importlib.import_module = self._watched(importlib.import_module)

    def patched(self) -> str | None:
        """A function, class, module or constant that the script has replaced."""
        for name, module in self._packages.items():
            if sys.modules.get(name) is not module:
                return f"the module {name}"
        for module, before in list(self._contents.values()):
            now = vars(module)
            for key, old in before.items():
                if (new := now.get(key)) is not old and _is_patch(key, old, new):
                    return f"{module.__name__}.{key}"
        return None

    def _audit(self, event: str, args: tuple[Any, ...]) -> None:
        name, value = os.fsdecode(args[0]), os.fsdecode(args[1]) if args[1:] else None
        # The guard against live requests sets variables for other programs alone.
        by_guard = sys._getframe(2).f_globals.get("__name__") != "os"
        if preload.is_read(name) and value != self._env.get(name) and not by_guard:
            self._conflict(f"The app sets {name}, which a library reads as it is imported.")

    def _watched(self, importer: Callable[..., ModuleType]) -> Callable[..., ModuleType]:
        @functools.wraps(importer)
        def watched(name: str, *args: Any, **kwargs: Any) -> ModuleType:
            names, level = args[2:] if len(args) == 4 else (None, 0)
            if name in self._loaded and not level:
                self._importing((name, *(names or ())))
            try:
                return importer(name, *args, **kwargs)
            except BaseException as error:  # The app's traceback is not to show this frame.
                error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
                raise

        return watched

    def _importing(self, asked: tuple[str, ...]) -> None:
        """`asked` is a module, and the names that are imported from it."""
        if asked in self._asked or not self._is_apps(sys._getframe(2)):
            return
        self._asked.add(asked)
        package = asked[0].partition(".")[0]
        if package in preload.libraries:
            self._check(package)
        # Libraries look up `sys.stdout` and the like when they need them.
        for name in {package, asked[0]} - {"sys"}:
            module = self._loaded.get(name)
            within = [*getattr(module, "__dict__", {}).values()]
            for given in [module, *within]:
                if _is_module(given) and given is not sys and id(given) not in self._contents:
                    self._contents[id(given)] = given, dict(vars(given))

    def _is_apps(self, frame: FrameType) -> bool:
        """Whether an import is the app's, and not a library's that loads the rest of itself."""
        importer = str(frame.f_globals.get("__name__"))
        if importer == "pkgutil":  # It imports for `mock.patch`.
            return True
        if importer.partition(".")[0] in self._packages:
            return False
        return not imports.is_safe(importer) or is_users(frame.f_code.co_filename)

    def _check(self, library: str) -> None:
        added, self._path = [entry for entry in sys.path if entry not in self._path], list(sys.path)
        if name := shadowed(added, self._path):
            self._conflict(f"The app has a module of its own named {name}.")
        elif what := self.patched():
            self._conflict(f"The app replaces {what} before it imports {library}.")

    def _conflict(self, reason: str) -> None:
        if report := self._report:
            self._report = None
            report(reason)


def _is_patch(name: str, old: object, new: object) -> bool:
    is_constant = name.isupper() and not name.startswith("_")  # A module keeps state in the others.
    if not (callable(old) or _is_module(old) or is_constant) or old is None:
        return False
    hook = getattr(new, "_self_wrapper", None)  # Where wrapt keeps what it put in between.
    return not getattr(hook, "__module__", "").startswith("dover")


def _is_module(value: object) -> TypeGuard[ModuleType]:
    return issubclass(type(value), ModuleType)  # isinstance would wake an SDK's lazy proxies.
