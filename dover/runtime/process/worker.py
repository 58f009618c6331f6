"""The process in which one run happens."""

import atexit
import gc
import os
import socket
import sys
from contextlib import ExitStack
from typing import NoReturn

from dover.runtime import adapters
from dover.runtime.channel import Channel
from dover.runtime.guard.programs import open_dead_end
from dover.runtime.job import WorkerJob
from dover.runtime.process import imports, interpreter, preload
from dover.runtime.process.app import run_app
from dover.runtime.process.command import run_command
from dover.runtime.process.files import follow_files
from dover.runtime.process.gate import Gate
from dover.runtime.process.guarding import NO_NETWORK, guard
from dover.runtime.process.join import pass_on
from dover.runtime.process.uncaptured import leave_forks_uncaptured
from dover.runtime.process.warm import WarmProcess
from dover.trace import journal


def main(file: int, why_cold: str | None = None) -> NoReturn:
    """`why_cold` says why this process is no fork of the supervisor, if it is none."""
    os.set_inheritable(file, False)
    channel = Channel(socket.socket(fileno=file))
    known = set(sys.modules)
    job = WorkerJob.model_validate(channel.ask("job"))
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed()  # Forks would otherwise all draw the same numbers.
    job.why_cold = job.why_cold or why_cold
    # Only a library that was imported ahead can make a run start again.
    is_safe = not job.why_cold and (job.may_restart or not preload.libraries)
    warm = WarmProcess(channel) if job.scenario.command and is_safe else None
    preload.set_environment(job.env)
    os.chdir(job.scenario.folder)
    sys.path[:] = [str(job.scenario.folder), *job.path]
    follow_files()
    adapters.install(warn=False)
    with ExitStack() as stack:
        gate = Gate(job, channel, stack)
        if job.recording and job.scenario.network == "forbid":
            os.environ[NO_NETWORK] = "1"
        if job.recording and not job.run.fork:
            open_dead_end(gate.judge, stack)
        guard(gate.address)
        if job.scenario.command:
            ending = run_command(job, gate, warm)
        else:
            if job.guarded:
                pass_on(gate.address)
            leave_forks_uncaptured(gate.address)
            ending = run_app(job, channel)
    channel.send("imports", imports.loaded(known))
    channel.send("ending", journal.fields(ending))
    _exit()


def _exit() -> NoReturn:
    """Does what the app may count on at exit, and skips the interpreter's slow teardown."""
    atexit._run_exitfuncs()
    interpreter.flush_files(gc.get_objects())
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
