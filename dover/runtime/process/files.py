"""Following the files that a run reads and writes, and keeping its writes in its private copy.

This starts with each Python process of a run, before any call is captured. So it reports through
a file, which dover reads once the run has ended.
"""

import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, Literal
from urllib.parse import unquote, urlsplit

import wrapt

from dover.runtime.capture.audit import listen
from dover.runtime.capture.scope import Scope, inherited, within
from dover.runtime.file_rules import LARGEST_SAVED, VARIABLE, FileRules
from dover.runtime.mirror import Mirror

_WRITING = os.O_WRONLY | os.O_RDWR
_PROGRAMS = frozenset({"subprocess.Popen", "os.system"})
_CHANGES = frozenset({"os.remove", "os.rmdir", "os.mkdir", "os.rename", "os.truncate"})
_FOLDERS = frozenset({"os.chdir", "os.scandir", "shutil.rmtree", "tempfile.mkdtemp"})
_EVENTS = _PROGRAMS | _CHANGES | _FOLDERS | {"open", "sqlite3.connect"}
_HOUSEKEEPING = re.compile(r"site-packages|__pycache__|\.pyc\b")
_COPIED_FOR_A_PROGRAM = 5000, 2**26

_thread = threading.local()


def follow_files() -> None:
    if VARIABLE not in os.environ:
        return
    rules = FileRules.model_validate_json(os.environ[VARIABLE])
    if rules.private:
        sys.path[:] = map(rules.mirror.relocate, sys.path)
        sys.meta_path.insert(0, _CopyFinder(rules.mirror))
    watcher = _FileWatcher(rules)
    listen(_EVENTS, watcher.audit)
    # These raise no audit event, and a file that an app looks for is more to it than a log.
    for owner, name in [
        (os.path, "exists"),
        (os.path, "isfile"),
        (Path, "exists"),
        (Path, "is_file"),
    ]:
        wrapt.wrap_function_wrapper(owner, name, watcher.look_for)


class _CopyFinder:
    """Imports the project's modules from the copy, even where an editable install finds them."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in ("dover", "dover_adapters"):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (f.find_spec(name, path, target) for f in later if hasattr(f, "find_spec"))
        spec = next(filter(None, found), None)
        if spec is None or type(spec.loader) is not SourceFileLoader or not spec.origin:
            return spec
        moved = Path(self._mirror.relocate(spec.origin))
        if (original := self._mirror.original(moved)) is None:
            return spec
        with _unwatched():  # A link would let `Path(__file__).resolve()` lead out of the copy.
            self._mirror.own(original)
        if not moved.exists():
            return None
        spec.origin, spec.loader = str(moved), SourceFileLoader(name, str(moved))
        if folders := spec.submodule_search_locations:
            spec.submodule_search_locations = [*map(self._mirror.relocate, folders)]
        return spec


class _FileWatcher:
    def __init__(self, rules: FileRules) -> None:
        self._rules, self._mirror = rules, rules.mirror
        self._ignored = list(rules.ignored)
        if socket := os.environ.get("DOVER_SOCKET"):
            self._ignored.append(Path(socket).parent.resolve())
        self._seen: set[tuple[Path, str, str | None]] = set()
        self._outside: dict[Path, bool] = {}
        """The files written outside the copy, and whether each is more than a log."""
        self._all_copied: bool | None = None

    def audit(self, event: str, args: tuple[Any, ...]) -> None:
        if getattr(_thread, "unwatched", False):
            return
        if event in _PROGRAMS or not _HOUSEKEEPING.search(str(args[0])):
            scope = inherited()
            _thread.tool = scope.key if isinstance(scope, Scope) and scope.inside else None
            # Where the app's own call is at fault, that call will say so.
            with _unwatched(), suppress(OSError, ValueError, TypeError, RuntimeError):
                self._handle(event, args)

    def look_for(self, original: Any, instance: Any, args: Any, kwargs: Any) -> Any:
        if not (found := original(*args, **kwargs)) and (instance or args):
            self.audit("open", (instance or args[0], "r", os.O_RDONLY))
        return found

    def _handle(self, event: str, args: tuple[Any, ...]) -> None:
        match event, args:
            case "open", (str() | bytes() | os.PathLike() as path, _, flags):
                self._open(os.fsdecode(path), flags)
            case "sqlite3.connect", (database,):
                name = os.fsdecode(database)
                if name and not any(word in name for word in (":memory:", "=memory", "mode=ro")):
                    file = unquote(urlsplit(name).path) if name.startswith("file:") else name
                    self._write(file, "write", database=True)
            case "tempfile.mkdtemp", (path,):
                self._ignored.append(_absolute(path).resolve())
            case "os.rename", (source, target, -1, -1):
                self._own_tree(source)
                self._write(source, "write")
                self._write(target, "write")
            case ("os.remove", (path, -1)) | ("os.truncate", (path, _)):
                self._write(path, "write")
            case "os.mkdir" | "os.rmdir" | "os.chdir", (path, *_):
                self._unfold(path)
            case "os.scandir", (path,):
                # A walk does not follow links, so the folders that it will meet must be real.
                for child in self._unfold(path or "."):
                    self._mirror.open(child)
            case "shutil.rmtree", (path, *_):
                self._own_tree(path)
            case _ if event in _PROGRAMS and self._rules.private:
                self._start_program(args)

    def _open(self, name: str, flags: int) -> None:
        if not flags & os.O_WRONLY:
            self._read(name)
        if flags & os.O_EXCL and not self._in_project(_absolute(name)):
            self._ignored.append(_absolute(name).resolve())  # A temporary file, which is its own.
        elif flags & _WRITING and not os.path.isdir(name):  # noqa: PTH112
            self._write(name, "append" if flags & os.O_APPEND else "write")

    def _read(self, name: str) -> None:
        path = _absolute(name)
        original = self._in_project(path)
        if self._rules.private and not original and path.is_relative_to(self._rules.root):
            self._report(path, "bypassed")
        self._report(read := original or path.resolve(), "read")
        if read in self._outside:
            self._write_outside(read, "write")

    def _write(self, name: Any, how: Literal["append", "write"], *, database: bool = False) -> None:
        path = _absolute(name)
        original = self._in_project(path)
        if any(map((original or path.resolve()).is_relative_to, self._ignored)):
            return
        if original and self._rules.private:
            own = self._mirror.own_database if database else self._mirror.own
            original = original if own(original) else None
        if original:
            self._report(original, how, content=path)
        else:
            self._write_outside(path.resolve(), how, is_state=database)

    def _write_outside(self, path: Path, how: str, *, is_state: bool = False) -> None:
        """A file that the run also reads is state, which other runs would share."""
        is_state = is_state or (path, "read", None) in self._seen
        is_first = not any(self._outside.values())
        self._outside[path] = self._outside.get(path) or is_state or how == "write"
        # Until dover knows to start runs in turn, they take turns from here. One lock to a run
        # rules out a deadlock.
        contended = is_first and self._outside[path] and self._rules.wait_for_turn(path)
        if is_state or contended:
            self._report(path, "shared")

    def _in_project(self, path: Path) -> Path | None:
        """The user's name for a path, if it is in the private copy, or with none in the project."""
        real = path.resolve()
        if not self._rules.private:
            return real if real.is_relative_to(self._rules.root) else None
        if (named := self._mirror.original(path)) is None:
            return None
        if own := self._mirror.original(real):
            return own
        return real if real == named or real.is_relative_to(self._rules.root) else None

    def _unfold(self, name: Any) -> list[Path]:
        """Makes a folder of the copy real, and gives the project's folders within it."""
        if not self._rules.private or not (original := self._in_project(_absolute(name))):
            return []
        self._mirror.open(original)
        return [*original.iterdir()] if original.is_relative_to(self._rules.root) else []

    def _own_tree(self, name: Any) -> None:
        if self._rules.private and (original := self._in_project(_absolute(name))):
            self._mirror.fill(original, *_COPIED_FOR_A_PROGRAM)

    def _start_program(self, args: tuple[Any, ...]) -> None:
        """Another program's writes cannot be seen, so all that it might write is copied first."""
        program = Path(os.fsdecode(args[0])).name
        if program.startswith("python") and len(args) > 3 and "DOVER_SOCKET" in (args[3] or {}):
            return  # A scenario's command, which follows its own files.
        if _is_probe(program):
            return
        for path in [path for path, written in self._outside.items() if written]:
            self._report(path, "shared")  # It may be what the program is to read.
        if self._all_copied is None:
            self._mirror.own_git_state()
            self._all_copied = self._mirror.fill(self._rules.root, *_COPIED_FOR_A_PROGRAM)
        if not self._all_copied:
            self._write_outside(self._rules.root, "write", is_state=True)

    def _report(self, path: Path, how: Any, content: Path | None = None) -> None:
        tool = _thread.tool if content else None
        if (path, how, tool) in self._seen:
            return
        self._seen.add((path, how, tool))
        line = {"path": str(path), "how": how, "scope": tool}
        if content and not content.exists():
            line["before"] = ""
        elif content and content.is_file() and content.stat().st_size <= LARGEST_SAVED:
            line["before"] = saved = os.urandom(8).hex()
            shutil.copyfile(content, self._rules.scratch / saved)
        with self._rules.report.open("a", encoding="ascii") as report:
            report.write(json.dumps(line) + "\n")


@contextmanager
def _unwatched() -> Iterator[None]:
    """For dover's own use of files, which neither this watcher nor capture's should see."""
    before, _thread.unwatched = getattr(_thread, "unwatched", False), True
    try:
        with within(None):
            yield
    finally:
        _thread.unwatched = before


def _absolute(name: Any) -> Path:
    return Path(os.path.abspath(os.fsdecode(name)))  # noqa: PTH100


def _is_probe(program: str) -> bool:
    """Python's `platform` and `ctypes` start these, as SDKs describe the machine."""
    return program in ("uname", "file", "ldconfig", "sw_vers")
