"""The socket at which a run's other Python processes reach its worker.

The first of a command's processes to make a call is handed the channel to dover, and is captured.
Any other cannot add steps to the journal, so it asks here before each call. So does every
process before it sends what capture has missed.
"""

import socket
import tempfile
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from dover.runtime import refusals
from dover.runtime.capture.scope import within
from dover.runtime.channel import Channel
from dover.runtime.guard.escape import Escape
from dover.runtime.job import Ending, WorkerJob
from dover.runtime.process.descendants import children, kill_tree
from dover.runtime.process.uncaptured import Intent
from dover.trace import journal
from dover.trace.model import Note, NoteKind
from dover.trace.redact import Redactor
from dover.trace.shape import Shape

_PATIENCE = 10.0
_ONE_PROCESS = "Make that call in the app's main process, or inside a `@dover.tool` there."
_SERVABLE = (
    "Make it inside a `@dover.tool`, or with httpx, requests, aiohttp or urllib in the app's main "
    "process, and record again."
)
_MOST_NOTES = 10
_NOTE = (
    "More than one of the app's processes made calls, and only one is captured. "
    "A replay stops where another would call a model, or a tool that has no policy."
)
_LATE = "The libraries of this run had been imported ahead, so it may differ from a cold start."


class Notice(Shape):
    """What a command that was started warm has found."""

    conflict: str | None = None
    """Why it should have started from cold."""
    imports: tuple[str, ...] = ()
    """The modules that it had to import, and that later runs can have ready."""


class Gate:
    def __init__(self, job: WorkerJob, channel: Channel, stack: ExitStack) -> None:
        self._job, self._channel = job, channel
        self._taken = not job.scenario.command  # Otherwise the worker itself runs the app.
        self._noted = False
        self._live_calls = 0
        self.conflict: str | None = None
        self.restart = False
        """The command met that conflict in time, and was killed so as to start again from cold."""
        self.address = f"{stack.enter_context(tempfile.TemporaryDirectory(prefix='dover-'))}/socket"
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(self.address)
        listener.listen()
        if job.guarded:
            Path(f"{self.address}.guarded").touch()
        threading.Thread(target=self._serve, args=(listener,), daemon=True).start()

    def stop(self, cause: str, fix: str, *, bad_input: bool = False) -> str:
        """Has dover end the run, and returns the message."""
        ending = Ending(problem="blocked", error=f"{cause} {fix}".strip(), stopped=True)
        ending.bad_input = (cause, fix) if bad_input else None
        self._channel.send("halt", journal.fields(ending))
        return cause

    def judge(self, escape: Escape) -> str | None:
        """Why traffic that capture missed must not go, or None if it may."""
        job = self._job
        what = Redactor(job.scenario.redact)(escape.what)
        if not escape.to_provider:
            if not self._is_served():
                return None
            cause = f"The replay would connect to {what}, and the scenario says `network: forbid`."
            fix = "Make that connection inside a `@dover.tool`, which is served."
            return cause if escape.by_check else self.stop(cause, fix)
        if escape.by_check:
            if job.recording and not job.run.fork:
                return f"The check would ask a model ({what}), which no unedited replay does."
        elif self._is_served():
            cause = f"A request that dover cannot serve would reach a model's provider: {what}."
            return self.stop(f"{cause} It was stopped.", _SERVABLE)
        who = "A check" if escape.by_check else "The app"
        self._note_live_call(f"{who} sent a model's provider a request that is no step: {what}.")
        return None

    def _serve(self, listener: socket.socket) -> None:
        with within(None), suppress(OSError):
            while True:
                caller = Channel(listener.accept()[0])
                with suppress(OSError, EOFError):
                    self._answer(caller)
                caller.close()

    def _answer(self, caller: Channel) -> None:
        kind, content = caller.receive(_PATIENCE)
        if kind == "call":
            self._note_second_process()
            caller.send("refusal", self._refusal(Intent(**content)))
        elif kind == "escape":
            caller.send("refusal", self.judge(Escape(**content)))
        elif kind == "notice":
            self._heed(Notice(**content))
            caller.send("refusal")
        elif not self._taken:
            self._taken = True
            socket.send_fds(caller.connection, [b"."], [self._channel.connection.fileno()])

    def _heed(self, notice: Notice) -> None:
        """Ends a command that has met a conflict, if it has spent nothing yet."""
        if notice.imports:
            self._channel.send("imports", notice.imports)
        if notice.conflict is None or self.conflict:
            return
        self.conflict = notice.conflict
        self.restart = not self._taken or self._is_before_fork()
        if self.restart:
            for child in children():  # The conflict may lie in any fork of the command.
                kill_tree(child)
        else:
            self._note("state", f"{notice.conflict} {_LATE} Later runs start from cold.")

    def _note_second_process(self) -> None:
        if not self._noted:
            self._noted = True
            self._note("uncaptured", _NOTE)

    def _note(self, kind: NoteKind, text: str) -> None:
        with closing(journal.Writer(self._job.journal)) as writer:
            writer.append("note", journal.fields(Note(kind=kind, text=text)))

    def _note_live_call(self, text: str) -> None:
        self._live_calls += 1
        if self._live_calls <= _MOST_NOTES:
            self._note("live", text)

    def _refusal(self, intent: Intent) -> str | None:
        job, scenario = self._job, self._job.scenario
        if stubbed := [name for name in intent.offered if scenario.stubs(name)]:
            error = refusals.unenforceable_stubs(stubbed)
            return self.stop(error.cause, error.fix, bad_input=True)
        if intent.tool is None:
            if self._is_served():
                cause = "A second process would call a model, and dover serves only one process."
                return self.stop(cause, _ONE_PROCESS)
            self._note_live_call("A second process called a model, and that is no step.")
            return None
        if scenario.stubs(intent.tool) and (intent.acts or intent.tool in scenario.tools):
            cause = f"The stub {intent.tool} was called in a second process, and has not run."
            return self.stop(cause, _ONE_PROCESS, bad_input=True)
        if job.recording and intent.acts and not (job.consented or scenario.policy(intent.tool)):
            return self.stop(refusals.no_policy(intent.tool), "It is called in a second process.")
        return None

    def _is_served(self) -> bool:
        """Whether the run is at a point where no request may reach a provider."""
        return self._job.run.recorded_replies or self._is_before_fork()

    def _is_before_fork(self) -> bool:
        job, fork = self._job, self._job.run.fork
        if job.recording and fork is None:
            return True
        # A step that is run again live is under way before it is in the journal.
        return bool(fork and len(journal.read(job.journal).steps) + fork.live <= fork.step)
