"""Which line of the user's source made a call, defines a function or built an object."""

import ast
import asyncio
import functools
import linecache
import os
import re
import sys
import sysconfig
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

import wrapt

from dover.trace.model import Location

_DOVER = Path(__file__).parents[2]
_INSTALLED = {"site-packages", "dist-packages"}
# The frames above this one started the event loop. They did not make the call.
_EVENT_LOOP = asyncio.Handle._run.__code__
_DEFINITION = re.compile(r"\s*(async\s+)?def\s")
_MOST_WRAPPERS = 20

_built: dict[int, "SourceLine | None"] = {}


class SourceLine(NamedTuple):
    """A line of a file, by the path that Python loaded it from."""

    file: str
    line: int

    def within(self, folders: tuple[str, ...]) -> Location | None:
        """The line's location, if its file lies in a project or in one of its copies."""
        file = _relative(self.file, folders)
        return Location(file=file, line=self.line) if file else None


def is_dovers(file: str) -> bool:
    return is_adapters(file) or Path(file).is_relative_to(_DOVER)


def is_adapters(file: str) -> bool:
    return "dover_adapters" in Path(file).parts


@functools.cache
def is_users(file: str) -> bool:
    if file.startswith("<") or not _INSTALLED.isdisjoint(file.split(os.sep)) or is_dovers(file):  # noqa: PTH206
        return False
    return not any(map(Path(file).is_relative_to, _python_folders()))


def is_users_module(module: object) -> bool:
    places = [getattr(module, "__file__", None), *getattr(module, "__path__", ())]
    return any(place and is_users(place) for place in places)


def caller(building: object = None) -> SourceLine | None:
    """The user's innermost line on this task's stack, but for the constructors of `building`."""
    frame: FrameType | None = sys._getframe(1)
    while frame and (code := frame.f_code) is not _EVENT_LOOP:
        if is_users(code.co_filename) and not (building is not None and _builds(frame, building)):
            return SourceLine(code.co_filename, frame.f_lineno or code.co_firstlineno)
        frame = frame.f_back
    return None


def defined_at(function: Any) -> SourceLine | None:
    """The `def` of a function, method, partial or callable object, if the user wrote it."""
    found = None
    for _ in range(_MOST_WRAPPERS):
        if not callable(function):
            break
        code = getattr(function, "__code__", None)
        if isinstance(code, CodeType) and is_users(code.co_filename):
            found = code  # A decorator may be the user's too, so the innermost counts.
        if isinstance(function, functools.partial):
            function = function.func
        elif code is None and not hasattr(function, "__wrapped__"):
            method = type(function).__call__
            function = method if hasattr(method, "__code__") else None
        else:
            function = getattr(function, "__wrapped__", None)
    return found and _definition(found.co_filename, found.co_firstlineno, found.co_name)


def track_construction(*classes: type) -> None:
    """Remembers which line builds each instance of `classes`, in a recording or outside one."""

    def init(original: Any, instance: Any, args: Any, kwargs: Any) -> None:
        original(*args, **kwargs)
        with suppress(TypeError):  # It cannot be referred to weakly.
            weakref.finalize(instance, _built.pop, id(instance), None).atexit = False
            _built[id(instance)] = caller(instance)

    for kind in classes:
        wrapt.wrap_function_wrapper(kind, "__init__", init)


def built_at(instance: Any, *makers: str, name: str | None = None) -> SourceLine | None:
    """The user's line that built an instance of a class that `track_construction` was given.

    An app that wraps itself was built before that. Its line is then sought in the source: the only
    call of its class or of one of `makers`, or the only such call that spells out `name`.
    """
    if id(instance) in _built:
        return _built[id(instance)]
    calls = _calls_of(makers or (type(instance).__name__,))
    fitting = [line for line, strings in calls if len(calls) == 1 or name in strings]
    return fitting[0] if len(fitting) == 1 else None


def _builds(frame: FrameType, instance: object) -> bool:
    return frame.f_code.co_name == "__init__" and frame.f_locals.get("self") is instance


@functools.cache
def _python_folders() -> list[str]:
    return [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "scripts")]


@functools.lru_cache(maxsize=4096)
def _relative(file: str, folders: tuple[str, ...]) -> str | None:
    # In a private copy most files are links, so the path as it was loaded comes first.
    for path in (Path(os.path.normpath(file)), Path(file).resolve()):
        if around := [folder for folder in folders if path.is_relative_to(folder)]:
            return path.relative_to(max(around, key=len)).as_posix()
    return None


@functools.cache
def _definition(file: str, first: int, name: str) -> SourceLine:
    """A function's code begins at its first decorator."""
    below = [] if name == "<lambda>" else linecache.getlines(file)[first - 1 :]
    return SourceLine(
        file, first + next((n for n, t in enumerate(below) if _DEFINITION.match(t)), 0)
    )


@functools.cache
def _calls_of(makers: tuple[str, ...]) -> list[tuple[SourceLine, set[Any]]]:
    """Each call of `makers` in the user's loaded modules, with the constants that it is given."""
    found = []
    for file, tree in _sources_naming(makers):
        for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
            if getattr(call.func, "id", getattr(call.func, "attr", None)) in makers:
                given = [*call.args, *(keyword.value for keyword in call.keywords)]
                constants = {node.value for node in given if isinstance(node, ast.Constant)}
                found.append((SourceLine(file, call.lineno), constants - {None}))
    return found


def _sources_naming(words: tuple[str, ...]) -> Iterator[tuple[str, ast.Module]]:
    files = {getattr(module, "__dict__", {}).get("__file__") for module in [*sys.modules.values()]}
    # Thousands are installed, and this test is much cheaper than `is_users`.
    for file in (f for f in files if isinstance(f, str) and "-packages" not in f and is_users(f)):
        with suppress(OSError, SyntaxError, ValueError, RecursionError):
            source = Path(file).read_bytes()
            if any(word.encode() in source for word in words):
                yield file, ast.parse(source)
