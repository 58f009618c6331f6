"""The process that starts workers, and ends them and all that they started.

It imports the frameworks once and forks for each run, so a run gets a fresh process at a tenth
of the cost. It never imports the user's code. It lives in a session of its own, so that when
its parent dies, however that happens, it is still there to clean up.
"""

import json
import os
import selectors
import signal
import socket
import sys
import threading
from contextlib import suppress
from typing import NoReturn

from dover.runtime.process import preload, worker
from dover.runtime.process.descendants import children, kill_tree
from dover.runtime.process.linux import adopt_orphans, die_with_parent


class Supervisor:
    def __init__(self, control: socket.socket) -> None:
        self._control = control
        self._lifelines: dict[int, socket.socket] = {}
        """For each worker, a socket that the parent closes to have it killed."""
        self._why_stale: str | None = None
        self._selector = selectors.PollSelector()
        self._signals, self._wakeup = socket.socketpair()

    def serve(self) -> None:
        adopt_orphans()
        self._wakeup.setblocking(False)
        signal.set_wakeup_fd(self._wakeup.fileno(), warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: sys.exit())
        self._selector.register(self._control, selectors.EVENT_READ)
        self._selector.register(self._signals, selectors.EVENT_READ)
        preload.prepare()
        try:
            while self._step():
                pass
        finally:
            for pid in list(self._lifelines):
                self._end(pid)

    def _step(self) -> bool:
        for key, _ in self._selector.select():
            if key.fileobj is self._signals:
                self._signals.recv(4096)
                self._reap()
            elif key.fileobj is self._control:
                try:
                    self._answer()
                except (ConnectionError, EOFError):  # dover has ended.
                    return False
            elif key.data in self._lifelines:
                self._end(key.data)
        return True

    def _answer(self) -> None:
        """Starts a worker, or declines a run that the libraries imported here do not fit."""
        _, files, _, _ = socket.recv_fds(self._control, 1, 4)
        with self._control.makefile("rb") as lines:
            if not (line := lines.readline()).endswith(b"\n"):
                raise EOFError
        request = json.loads(line)
        if request["recheck"]:
            self._why_stale = self._why_stale or preload.why_stale()
        why_unfit = self._why_stale or preload.why_unfit(request["env"])
        declines = why_unfit and not (request["why_cold"] or request["is_last"])
        self._control.sendall(b"n" if declines else b"y")
        if not declines:
            why_cold = request["why_cold"] or why_unfit or _load(request["imports"], request["env"])
            with suppress(OSError):
                self._start(why_cold, *files)
        for file in files:
            os.close(file)

    def _start(
        self, why_cold: str | None, lifeline_file: int, channel: int, stdin: int, stderr: int
    ) -> None:
        if (pid := os.fork()) == 0:
            self._become_worker(
                socket.socket(fileno=lifeline_file), channel, stdin, stderr, why_cold
            )
        self._lifelines[pid] = lifeline = socket.socket(fileno=os.dup(lifeline_file))
        self._selector.register(lifeline, selectors.EVENT_READ, pid)

    def _become_worker(
        self, lifeline: socket.socket, channel: int, stdin: int, stderr: int, why_cold: str | None
    ) -> NoReturn:
        try:
            os.setsid()
            die_with_parent()
            adopt_orphans()
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.default_int_handler)
            ours = [lifeline, self._control, self._signals, self._wakeup]
            for connection in [*ours, *self._lifelines.values()]:
                os.close(connection.detach())
            for source, target in ((stdin, 0), (stderr, 1), (stderr, 2)):
                os.dup2(source, target)
            os.close(stdin)
            os.close(stderr)
            if why_cold:
                os.set_inheritable(channel, True)
                words = ["-Pm", worker.__name__, str(channel), why_cold]
                os.execv(sys.executable, [sys.executable, *words])
            worker.main(channel)
        finally:
            os._exit(1)

    def _reap(self) -> None:
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] in self._lifelines:
                    self._end(*ended)

    def _end(self, pid: int, status: int | None = None) -> None:
        lifeline = self._lifelines.pop(pid)
        self._selector.unregister(lifeline)
        if status is None:
            kill_tree(pid)
            status = os.waitpid(pid, 0)[1]
        with suppress(OSError):
            os.killpg(pid, signal.SIGKILL)
        # What a worker left in other groups has become this process's to kill.
        while strays := [child for child in children() if child not in self._lifelines]:
            for stray in strays:
                kill_tree(stray)
                os.waitpid(stray, 0)
        with lifeline, suppress(OSError):
            lifeline.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))


def _load(modules: list[str], env: dict[str, str]) -> str | None:
    """Imports what a run wants. Returns why it cannot be a fork of this process, if it cannot."""
    preload.load(modules, env)
    if threading.active_count() > 1:  # It may hold a lock, which would stay locked in a fork.
        return "A library starts a thread as it is imported."
    return None


def main() -> NoReturn:
    if not sys.flags.safe_path:
        del sys.path[0]  # Starting with -P would do this, but warm commands would inherit the flag.
    Supervisor(socket.socket(fileno=int(sys.argv[1]))).serve()
    os._exit(0)
