"""Starting a Python command as a fork of its worker, which has its libraries imported."""

import os
import re
import socket
import sys
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NoReturn

from dover.runtime import adapters
from dover.runtime.capture.lines import is_users_module
from dover.runtime.channel import Channel
from dover.runtime.process import imports, interpreter, preload
from dover.runtime.process.conflicts import ConflictWatch, shadowed
from dover.runtime.process.gate import Notice
from dover.runtime.process.join import BOOT, SOCKET, join
from dover.runtime.process.python_command import StartCold, spell_out
from dover.runtime.process.uncaptured import ask_gate

_READ_AT_START = re.compile(r"PYTHON(?!PATH$)\w+|LANG|LC_\w+|TZ|LD_\w+|OPENSSL_\w+")


class WarmProcess:
    """A fork that waits to become a command. Like a `Popen`, it has pipes and can be waited for.

    The worker makes it before it sets any hook or starts any thread of its own.
    """

    def __init__(self, channel: Channel) -> None:
        """The fork must not hold `channel`, which the gate hands to the captured process."""
        ours, theirs = socket.socketpair()
        pipes = os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                channel.close()
                ours.close()
                for number, (read, write) in enumerate(pipes, start=1):
                    os.dup2(write, number)
                    os.close(read)
                    os.close(write)
                _become_command(Channel(theirs))
            finally:
                os._exit(1)
        theirs.close()
        self._channel = Channel(ours)
        self.stdout, self.stderr = (os.fdopen(read, "rb") for read, _ in pipes)
        for _, write in pipes:
            os.close(write)

    def start(self, command: list[str], env: Mapping[str, str]) -> str | None:
        """Starts the command in the current folder, or says why it must start from cold."""
        with closing(self._channel):
            reason: str | None = self._channel.ask("start", [command, env, str(Path.cwd())])
        if reason:
            self.wait()
        return reason

    def wait(self) -> int:
        return os.waitstatus_to_exitcode(os.waitpid(self.pid, 0)[1])


def _become_command(worker: Channel) -> NoReturn:
    with closing(worker):
        command, env, folder = worker.receive()[1]
        os.chdir(folder)
        try:
            words = spell_out(command, Path(folder), env)
            path = _search_path(env)
            _require_same_start(env, [*interpreter.first_path_entry(words), *path])
        except StartCold as reason:
            worker.send("refusal", str(reason))
            os._exit(0)
        worker.send("refusal")
    address, known = env[SOCKET], set(sys.modules)
    preload.set_environment(env)
    sys.path[:] = path
    join(address)
    interpreter.start(words)
    watch = ConflictWatch(lambda reason: ask_gate(address, "notice", Notice(conflict=reason)))
    if preload.libraries:
        watch.install()
    code = interpreter.run_main(words)
    interpreter.wind_down()
    # A library may import the rest of itself late, and so after the app has patched a module.
    with suppress(Exception):
        if not watch.patched() and (modules := imports.loaded(known)):
            ask_gate(address, "notice", Notice(imports=tuple(modules)))
    interpreter.leave(code)


def _search_path(env: Mapping[str, str]) -> list[str]:
    """`sys.path` as a new interpreter would have it, before it adds its script's folder."""
    own = interpreter.python_path(os.environ)
    path = [*interpreter.python_path(env), *(entry for entry in sys.path if entry not in own)]
    return [entry for entry in dict.fromkeys(path) if entry != BOOT]


def _require_same_start(env: Mapping[str, str], path: list[str]) -> None:
    """Raises StartCold unless a new interpreter would come to the state that this one is in."""
    for name, _ in sorted(env.items() ^ os.environ.items()):
        if _READ_AT_START.fullmatch(name):
            raise StartCold(f"The run has its own {name}, which Python reads as it starts.")
    if reason := preload.why_unfit(env):
        raise StartCold(reason)
    if preload.exported:
        raise StartCold(f"A library sets {min(preload.exported)} as it is imported.")
    if adapters.broken:
        raise StartCold(f"dover cannot hook {min(adapters.broken)}, which has been imported.")
    own = (name for name in sorted(preload.libraries) if is_users_module(sys.modules.get(name)))
    if clash := shadowed([e for e in path if e not in sys.path], path) or next(own, None):
        raise StartCold(f"The app has a module of its own named {clash}.")
