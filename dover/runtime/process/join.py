"""A Python process that a run started. When it first meets a hook, it asks the gate for the
channel to dover, and is captured if no other process has that yet.
"""

import atexit
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import wrapt

from dover.runtime import adapters
from dover.runtime.capture.hooks import Joining
from dover.runtime.capture.scope import ProcessScope, Scope, within
from dover.runtime.capture.watch import watch
from dover.runtime.channel import Channel
from dover.runtime.job import WorkerJob
from dover.runtime.process.files import follow_files
from dover.runtime.process.guarding import NO_NETWORK, guard
from dover.runtime.process.start import capture_input, start
from dover.runtime.process.uncaptured import connect, leave_forks_uncaptured, leave_uncaptured
from dover.runtime.replay.supervised import Halt
from dover.runtime.tasks import TaskCodec
from dover.trace import journal

SOCKET = "DOVER_SOCKET"
BOOT = str(Path(__file__).parent / "boot")
_PASSED_ON = (SOCKET, "DOVER_REPLAY", NO_NETWORK)


def join(address: str) -> None:
    """Sets the hooks in a process of the run whose gate is at `address`."""
    lock = threading.RLock()

    def claim() -> Scope | None:
        with lock:
            if ProcessScope.root is claim:
                Joining.is_undecided = False
                if channel := _fetch_channel(address):
                    _capture(channel, address)
                else:
                    leave_uncaptured(address)
            return ProcessScope.root()

    ProcessScope.root, Joining.is_undecided = claim, True
    follow_files()
    adapters.install()
    capture_input()
    guard(address)
    if Path(f"{address}.guarded").exists():
        pass_on(address)


def pass_on(address: str) -> None:
    """Has the programs that this process starts find the gate, whatever their environment."""
    os.environ[SOCKET] = address

    def popen(original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if (env := kwargs.get("env")) is not None:
            kept = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
            kwargs = kwargs | {"env": {**env, **kept}}
        return original(*args, **kwargs)

    wrapt.wrap_function_wrapper(subprocess.Popen, "__init__", popen)


def _fetch_channel(address: str) -> Channel | None:
    with within(None), suppress(OSError), closing(connect(address)) as gate:
        gate.send("join")
        if files := socket.recv_fds(gate.connection, 1, 1)[1]:
            return Channel(socket.socket(fileno=files[0]))
    return None


def _capture(channel: Channel, address: str) -> None:
    channel.connection.set_inheritable(False)
    Path(f"{address}.{os.getpid()}.captured").touch()
    job = WorkerJob.model_validate(channel.ask("job"))
    session = start(job, channel)
    leave_forks_uncaptured(address)

    @atexit.register
    def report() -> None:
        if session.open:
            channel.send("captured", journal.fields(session.ending()))

    report_error = sys.excepthook
    sys.excepthook = lambda *error: None if error[0] is Halt else report_error(*error)
    for problem in adapters.broken.values():
        session.refuse(problem)
    if job.tasks:
        session.root.task(job.tasks[0], TaskCodec())
    watch(session)
