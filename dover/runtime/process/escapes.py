"""Stopping a command's Python process that started without dover's hooks.

No hook can report from inside such a process, so the worker looks at the command's processes.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

import psutil

from dover.runtime.process.gate import Gate
from dover.runtime.process.join import BOOT

_INTERVAL = 0.03
# An interpreter has met dover.pth well within this much CPU time, and cannot yet have imported a
# provider's SDK or a framework.
_START_UP_SECONDS = 0.1
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?", re.IGNORECASE)
_ISOLATING = re.compile(r"-[bBdiOPqRsuvx]*[EIS]")
# These are written in Python, often another one than the app's, and only start the app.
_LAUNCHERS = {"conda", "hatch", "mamba", "nox", "pdm", "pipenv", "pipx", "poetry", "tox"}


def wait_watching(command: "subprocess.Popen[bytes]", gate: Gate) -> int:
    """Waits for the command's exit code. A process that escapes is killed, and ends the run."""
    while command.poll() is None and not _mark(gate, command.pid, "captured").exists():
        for process, words in _escaped(gate, command.pid):
            gate.stop(
                f"`{shlex.join(words)[:200]}` runs without dover's hooks, so it could run a "
                "stubbed tool or call a model that dover should answer. It was stopped.",
                "Install dover in that Python's environment, and keep the variables that dover "
                "sets: leave out `env -i` and `python -S`, and write `PYTHONPATH=$PYTHONPATH:.`.",
                bad_input=True,
            )
            # The command goes first, or its shell would carry on with the next line.
            command.kill()
            with suppress(psutil.Error):
                process.kill()
        with suppress(subprocess.TimeoutExpired):
            command.wait(_INTERVAL)
    return command.wait()


def _escaped(gate: Gate, command: int) -> Iterator[tuple[psutil.Process, list[str]]]:
    hooked, root = set(), psutil.Process(command)
    for process in [root, *root.children(recursive=True)]:  # A parent precedes its children.
        with suppress(psutil.Error):
            if process.ppid() in hooked or _mark(gate, process.pid, "hooked").exists():
                hooked.add(process.pid)  # It passes the hooks on by itself.
            elif (words := process.cmdline()) and _has_escaped(gate, process, words):
                yield process, words


def _has_escaped(gate: Gate, process: psutil.Process, words: list[str]) -> bool:
    if not _PYTHON.fullmatch(Path(process.exe()).name):
        return False
    flags = list(takewhile(lambda word: word.startswith("-"), words[1:]))
    failed = _mark(gate, process.pid, "failed")
    if any(Path(script).name in _LAUNCHERS for script in words[len(flags) + 1 :][:1]):
        failed.unlink(missing_ok=True)  # The app may take over its process id.
        return False
    if failed.exists():
        return True
    seconds, env = sum(process.cpu_times()[:2]), process.environ()
    if "DOVER_SOCKET" not in env:
        return seconds > 0  # For an instant during exec, a process shows no environment.
    if BOOT in env.get("PYTHONPATH", "").split(os.pathsep) and not any(
        map(_ISOLATING.match, flags)
    ):
        return False
    return seconds > _START_UP_SECONDS and not _mark(gate, process.pid, "hooked").exists()


def _mark(gate: Gate, pid: int, word: str) -> Path:
    """The file by which a process says that it is `hooked` or `captured`, or has `failed`."""
    return Path(f"{gate.address}.{pid}.{word}")
