"""Running a command, and capturing the first Python process in it that makes a call.

The command's interpreter finds `boot/sitecustomize.py`, or else the installed `dover.pth`.
Either imports dover, which calls `join`. A command that starts warm calls it directly.
"""

import os
import shutil
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO

from dover.errors import BadInput
from dover.runtime.job import Ending, WorkerJob
from dover.runtime.process.app import AppHost
from dover.runtime.process.gate import Gate
from dover.runtime.process.join import BOOT, SOCKET
from dover.runtime.process.warm import WarmProcess
from dover.text import as_text
from dover.trace import journal

_KEPT_ERRORS = 8000


def run_command(job: WorkerJob, gate: Gate, warm: WarmProcess | None) -> Ending:
    with ExitStack() as stack:
        host = AppHost(job, stack)
        try:
            host.reset()
            ending = _run(job, gate, warm)
            if not ending.restart and any(check.kind == "python" for check in job.case.expect):
                ending.checks = host.check(ending.output, None, journal.read(job.journal))
        except BadInput as error:
            return Ending(bad_input=(error.cause, error.fix))
    return ending


def _run(job: WorkerJob, gate: Gate, warm: WarmProcess | None) -> Ending:
    task = _task(job)
    command = [
        word if task is None else word.replace("{task}", task)
        for word in job.scenario.command or []
    ]
    if command[0] == "python" and not shutil.which("python"):
        command[0] = sys.executable
    boot = [BOOT, os.environ.get("PYTHONPATH")]
    env = os.environ | {
        SOCKET: gate.address,
        "DOVER_PATH": os.pathsep.join(sys.path[1:]),
        "PYTHONPATH": os.pathsep.join(filter(None, boot)),
        **({} if task is None else {"DOVER_TASK": task}),
    }
    began = time.monotonic()
    why_cold = warm.start(command, env) if warm else job.why_cold
    process: WarmProcess | subprocess.Popen[bytes]
    if warm and not why_cold:
        process, wait = warm, warm.wait
    else:
        # Only a new interpreter can miss the hooks, and watching for that loads psutil.
        from dover.runtime.process.escapes import wait_watching

        process = _start_cold(command, env)
        wait = partial(wait_watching, process, gate) if job.guarded else process.wait
    output, errors = bytearray(), bytearray()
    readers = [
        threading.Thread(target=_tee, args=pair, daemon=True)
        for pair in ((process.stdout, output), (process.stderr, errors))
    ]
    for reader in readers:
        reader.start()
    code = wait()
    for reader in readers:
        reader.join(1)  # A process that it left running may hold the pipe open.
    tail = errors[-_KEPT_ERRORS:].decode(errors="replace")
    return Ending(
        output=output.decode(errors="replace"),
        exit_code=code,
        traceback=tail if code and tail else None,
        seconds=time.monotonic() - began,
        why_cold=why_cold or gate.conflict,
        restart=gate.restart,
    )


def _start_cold(command: list[str], env: dict[str, str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    except OSError as error:
        raise BadInput(
            f"The command {command[0]!r} cannot be started: {error.strerror}.",
            "Check its name, and that it is on the PATH.",
        ) from None


def _task(job: WorkerJob) -> str | None:
    """A command is told its task before it starts, so an edit of the task is applied here."""
    if not job.tasks:
        return None
    fork = job.run.fork
    if fork and fork.step == 0 and fork.text is not None:
        return fork.text
    first = job.recording.steps[0] if job.recording and job.recording.steps else None
    return first.text if first and first.effect and first.effect.edited else as_text(job.tasks[0])


def _tee(pipe: IO[bytes], kept: bytearray) -> None:
    while data := os.read(pipe.fileno(), 65536):
        kept += data
        with suppress(OSError):
            os.write(2, data)
