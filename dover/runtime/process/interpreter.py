"""Doing in a fork what `python` does from its start to its exit."""

import atexit
import builtins
import ctypes
import gc
import io
import os
import runpy
import signal
import sys
import tempfile
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress
from importlib.machinery import BuiltinImporter, SourceFileLoader
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
_INTERRUPTED = -signal.SIGINT
_OUTPUT_LOST = 120


def python_path(env: Mapping[str, str]) -> list[str]:
    """The entries that PYTHONPATH puts first on `sys.path`."""
    entries = env["PYTHONPATH"].split(os.pathsep) if env.get("PYTHONPATH") else []
    return [os.path.abspath(entry) for entry in entries]  # noqa: PTH100


def first_path_entry(words: list[str]) -> list[str]:
    """What the command line `words` adds in front of `sys.path`."""
    if sys.flags.safe_path:
        return []
    return [str(Path.cwd() if words[1] == "-m" else Path(words[1]).resolve().parent)]


def start(words: list[str]) -> None:
    """Sets up what an interpreter learns at its start, for the command line `words`."""
    sys.executable, sys.orig_argv = words[0], list(words)
    sys.argv = ["-m", *words[3:]] if words[1] == "-m" else words[1:]
    sys.path[:0] = first_path_entry(words)
    tempfile.tempdir = None
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        stream = _reopened(number, getattr(sys, name))
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__builtins__=builtins, __annotations__={}, __loader__=BuiltinImporter)
    if "__mp_main__" in sys.modules:  # multiprocessing finds the script's classes by this name.
        sys.modules["__mp_main__"] = main


def run_main(words: list[str]) -> int:
    """Runs the script or module that `words` name, and returns its exit code."""
    try:
        if words[1] == "-m":
            runpy._run_module_as_main(words[2])  # type: ignore[attr-defined]
        else:
            # Python joins these without tidying them, and `__file__` shows that.
            file = os.path.join(Path.cwd(), words[1])  # noqa: PTH118
            names = vars(sys.modules["__main__"])
            loader = SourceFileLoader("__main__", file)
            names.update(__file__=file, __cached__=None, __loader__=loader)
            exec(compile(Path(file).read_bytes(), file, "exec", dont_inherit=True), names)
        return 0
    except SystemExit as stop:
        return _exit_code(stop.code)
    except BaseException as caught:
        error = caught.with_traceback(caught.__traceback__ and caught.__traceback__.tb_next)
    try:
        sys.excepthook(type(error), error, error.__traceback__)
    except SystemExit as stop:
        return _exit_code(stop.code)
    except BaseException:
        sys.__excepthook__(type(error), error, error.__traceback__)
    return _INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1


def wind_down() -> None:
    """Waits for the threads that are no daemons, and runs the `atexit` functions."""
    with suppress(KeyboardInterrupt):
        threading._shutdown()  # type: ignore[attr-defined]
    atexit._run_exitfuncs()


def leave(code: int) -> NoReturn:
    """Exits, having run the finalisers of all that was made since the fork.

    Taking the libraries apart too, as Python does, would last longer than many a replay.
    """
    if not _flush(sys.stdout):
        code = _OUTPUT_LOST
    threading.excepthook = lambda _: None  # A daemon thread may yet find its files closed.
    objects = gc.get_objects()
    kinds = {kind for kind in set(map(type, objects)) if hasattr(kind, "__del__")}
    objects = [item for item in objects if type(item) in kinds]
    files = [item for item in objects if isinstance(item, io.IOBase)]
    _finalise(item for item in objects if not isinstance(item, io.IOBase))
    flush_files(files)
    # A file that wraps another, as a compressed one does, writes its last bytes when it closes.
    _finalise(file for file in files if type(file) not in (*_BUFFERED, io.FileIO))
    flush_files(files)
    ctypes.CDLL(None).fflush(None)
    if code == _INTERRUPTED:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    os._exit(code)


def flush_files(objects: Iterable[object]) -> None:
    for file in [*(item for item in objects if type(item) in _BUFFERED), sys.stdout, sys.stderr]:
        _flush(file)


def _reopened(number: int, old: Any) -> io.TextIOWrapper:
    """A stream remembers what kind of file it was opened on, and the fork's files are others."""
    unbuffered = old.write_through
    mode = "wb" if number else "rb"
    buffer: Any = open(number, mode, 0 if unbuffered and number else -1, closefd=False)  # noqa: SIM115
    getattr(buffer, "raw", buffer).name = old.name
    by_line = not unbuffered and (number == 2 or buffer.isatty())
    stream = io.TextIOWrapper(buffer, old.encoding, old.errors, "\n", by_line, unbuffered)
    stream.mode = old.mode  # type: ignore[misc]
    return stream


def _exit_code(code: object) -> int:
    if code is None or isinstance(code, int):
        return (code or 0) & 0xFF
    with suppress(Exception):
        print(code, file=sys.stderr)
    return 1


def _finalise(objects: Iterable[Any]) -> None:
    for item in objects:
        with suppress(BaseException):
            item.__del__()


def _flush(file: Any) -> bool:
    try:
        if file is not None and not getattr(file, "closed", False):
            file.flush()
    except Exception:
        return False
    return True
