"""Asking a supervisor for workers.

One serves all of a process's runs, unless the libraries that it has imported do not fit a run.
That run goes to another, so that it still starts warm.
"""

import atexit
import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from dover.errors import BadInput
from dover.runtime import process as process_package
from dover.runtime.channel import Channel

# It collects no garbage until it has loaded.
_SUPERVISOR = "import gc; gc.disable(); import dover.runtime.process.supervisor as s; s.main()"
_MOST_SUPERVISORS = 4

_lock = threading.Lock()
_supervisors: dict[int, tuple[subprocess.Popen[bytes], socket.socket]] = {}
_learnt: list[str] = []
"""What workers have had to import, and no supervisor has been told of yet."""


class Worker:
    def __init__(
        self, imports: Sequence[str], env: Mapping[str, str], *, attached: bool, recheck: bool
    ) -> None:
        """`imports` are imported ahead, under `env`. `attached` gives the worker this process's
        input, and its standard error to print to. `recheck` looks for libraries that have changed.
        """
        self._lifeline, their_lifeline = socket.socketpair()
        ours, their_channel = socket.socketpair()
        self.channel = Channel(ours)
        with their_lifeline, their_channel, Path(os.devnull).open("r+b") as null, _lock:
            streams = [0, 2] if attached else [null.fileno()] * 2
            files = [their_lifeline.fileno(), their_channel.fileno(), *streams]
            request = {"imports": [*imports, *_learnt], "env": env, "recheck": recheck}
            _learnt.clear()
            for number in range(_MOST_SUPERVISORS):
                more = {"why_cold": _why_cold(), "is_last": number == _MOST_SUPERVISORS - 1}
                if not _declines(_control(number), files, request | more):
                    break

    def imported(self, modules: Sequence[str]) -> None:
        """Has later workers start with these, whichever runner asks for them."""
        with _lock:
            _learnt.extend(modules)

    def kill(self) -> None:
        with suppress(OSError):
            self._lifeline.shutdown(socket.SHUT_WR)

    def wait(self, grace: float) -> int | None:
        """Gives it `grace` seconds to exit, and returns once all that it started is gone."""
        with self._lifeline, closing(self.channel):
            self._lifeline.settimeout(grace or 1e-6)
            try:
                status = self._lifeline.recv(16)
            except TimeoutError:
                self.kill()
                self._lifeline.settimeout(None)
                status = self._lifeline.recv(16)
            except ConnectionError:
                return None
        return int(status) if status else None


def warm_up() -> None:
    """Starts the supervisor now, to load while this process does other things."""
    with _lock:
        _control(0)


def _declines(control: socket.socket, files: list[int], request: Mapping[str, object]) -> bool:
    """It waits for the answer, since macOS loses a socket that is closed before it has arrived."""
    with suppress(ConnectionError):  # The supervisor has died, as `Worker.wait` will find.
        socket.send_fds(control, [b"."], files)
        control.sendall(json.dumps(request).encode() + b"\n")
        return control.recv(1) == b"n"
    return False


def _why_cold() -> str | None:
    if sys.platform != "linux":  # Apple's system libraries do not survive a fork.
        return "Only on Linux is it safe to fork a process that has imported libraries."
    return "DOVER_START is set to spawn." if os.environ.get("DOVER_START") == "spawn" else None


def _control(number: int) -> socket.socket:
    if number not in _supervisors or _supervisors[number][0].poll() is not None:
        if os.name != "posix":
            raise BadInput("dover runs apps on Linux and macOS only.", "On Windows, use WSL.")
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [sys.executable, "-c", _SUPERVISOR, str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
                # That folder holds no module that could hide another.
                cwd=Path(process_package.__path__[0], "boot"),
                # With a fixed seed, sets come out in the same order in every replay.
                env={"PYTHONHASHSEED": "0", **os.environ, "PYTHONPATH": _python_path()},
            )
        _supervisors[number] = process, ours
    return _supervisors[number][1]


def _python_path() -> str:
    entries = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    return os.pathsep.join(str(Path(entry).absolute()) for entry in entries if entry)


@atexit.register
def _stop() -> None:
    for process, control in _supervisors.values():
        control.close()
        with suppress(subprocess.TimeoutExpired):
            process.wait(5)


def _forget() -> None:
    """A fork of this process must not keep a supervisor alive, or share it."""
    global _lock
    for _, control in _supervisors.values():
        control.close()
    _supervisors.clear()
    _lock = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
