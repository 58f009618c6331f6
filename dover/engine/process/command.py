"""Running a command, and capturing the first Python process in it that makes a call.

The command's interpreter finds `boot/sitecustomize.py`, which calls `join`. When that process
first meets a hook, it fetches the channel to dover from a private socket.
"""

import atexit
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from dover.engine import adapters
from dover.engine.capture.scope import Everywhere, Scope
from dover.engine.capture.watch import watch
from dover.engine.job import Ending, Job
from dover.engine.process.app import Host
from dover.engine.process.channel import Channel
from dover.engine.process.start import capture_input, start
from dover.engine.replay.supervised import Halt
from dover.engine.tasks import TaskCodec
from dover.errors import BadInput
from dover.text import as_text
from dover.trace import journal
from dover.trace.model import Note

_SOCKET = "DOVER_SOCKET"
_KEPT_ERRORS = 8000


def run_command(job: Job, channel: Channel) -> Ending:
    with ExitStack() as stack:
        host = Host(job, stack)
        try:
            host.reset()
            ending = _run(job, channel, stack)
            ending.checks = host.check(ending.output, None, journal.read(job.journal))
        except BadInput as error:
            return Ending(bad_input=(error.cause, error.fix))
    return ending


def join() -> None:
    """Called as a command's interpreter starts."""
    lock = threading.RLock()

    def claim() -> Scope | None:
        with lock:
            if Everywhere.root is claim:
                if channel := _fetch_channel():
                    _capture(channel)
                else:
                    Everywhere.root = lambda: None
            return Everywhere.root()

    Everywhere.root = claim
    adapters.install()
    capture_input()


def _fetch_channel() -> Channel | None:
    with socket.socket(socket.AF_UNIX) as door, suppress(OSError, KeyError):
        door.connect(os.environ[_SOCKET])
        if files := socket.recv_fds(door, 1, 1)[1]:
            return Channel(socket.socket(fileno=files[0]))
    return None


def _capture(channel: Channel) -> None:
    channel.connection.set_inheritable(False)
    job = Job.model_validate(channel.ask("job"))
    session = start(job, channel)

    @atexit.register
    def report() -> None:
        if session.open:
            channel.send("captured", journal.fields(session.ending()))

    report_error = sys.excepthook
    sys.excepthook = lambda *error: None if error[0] is Halt else report_error(*error)
    for problem in adapters.broken.values():
        session.halt("blocked", problem.cause, bad_input=(problem.cause, problem.fix))
    if job.tasks:
        session.root.task(job.tasks[0], TaskCodec())
    watch(session)


def _run(job: Job, channel: Channel, stack: ExitStack) -> Ending:
    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="dover-"))
    door = stack.enter_context(socket.socket(socket.AF_UNIX))
    door.bind(f"{folder}/socket")
    door.listen()
    threading.Thread(target=_admit, args=(door, channel, job), daemon=True).start()
    task = _task(job)
    command = [
        word if task is None else word.replace("{task}", task)
        for word in job.scenario.command or []
    ]
    if command[0] == "python" and not shutil.which("python"):
        command[0] = sys.executable
    boot = [str(Path(__file__).parent / "boot"), os.environ.get("PYTHONPATH")]
    env = os.environ | {
        _SOCKET: f"{folder}/socket",
        "DOVER_PATH": os.pathsep.join(sys.path[1:]),
        "PYTHONPATH": os.pathsep.join(filter(None, boot)),
        **({} if task is None else {"DOVER_TASK": task}),
    }
    began = time.monotonic()
    try:
        process = subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        raise BadInput(
            f"The command {command[0]!r} cannot be started: {error.strerror}.",
            "Check its name, and that it is on the PATH.",
        ) from None
    output, errors = bytearray(), bytearray()
    readers = [
        threading.Thread(target=_pass_on, args=pair, daemon=True)
        for pair in ((process.stdout, output), (process.stderr, errors))
    ]
    for reader in readers:
        reader.start()
    code = process.wait()
    for reader in readers:
        reader.join(1)  # A process that it left running may hold the pipe open.
    tail = errors[-_KEPT_ERRORS:].decode(errors="replace")
    return Ending(
        output=output.decode(errors="replace"),
        exit_code=code,
        traceback=tail if code and tail else None,
        seconds=time.monotonic() - began,
    )


def _task(job: Job) -> str | None:
    """A command is told its task before it starts, so an edit of the task is applied here."""
    if not job.tasks:
        return None
    fork = job.run.fork
    if fork and fork.step == 0 and fork.text is not None:
        return fork.text
    first = job.recording.steps[0] if job.recording and job.recording.steps else None
    return first.text if first and first.effect and first.effect.edited else as_text(job.tasks[0])


def _admit(door: socket.socket, channel: Channel, job: Job) -> None:
    with suppress(OSError):
        with door.accept()[0] as first:
            socket.send_fds(first, [b"."], [channel.connection.fileno()])
        door.accept()[0].close()
        text = (
            "More than one of the command's processes made calls. Only the first is captured: "
            "the others call their models and tools again in every replay."
        )
        writer = journal.Writer(job.journal)
        writer.append("note", journal.fields(Note(kind="uncaptured", text=text)))
        while True:
            door.accept()[0].close()


def _pass_on(pipe: IO[bytes], kept: bytearray) -> None:
    while data := os.read(pipe.fileno(), 65536):
        kept += data
        with suppress(OSError):
            os.write(2, data)
