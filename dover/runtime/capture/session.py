"""Writing one run's journal as its calls finish."""

import asyncio
import threading
import time
from collections.abc import Callable
from typing import Any

from dover.runtime import tools
from dover.runtime.capture.action import Action, ModelCodec
from dover.runtime.capture.call import Call, Outcome, Script, adrive, drive
from dover.runtime.capture.exchange import HttpCodec
from dover.runtime.capture.scope import BaseSession, Scope
from dover.runtime.capture.values import Unstorable, encode
from dover.trace import journal
from dover.trace.delta import Compressor
from dover.trace.model import Effect, Run, Step
from dover.trace.redact import Redactor

USER = "user"


class Unfinished(BaseException):
    """Stands for the outcome of a call that was still running when the app ended."""


class Session(BaseSession):
    """Records a run and leaves the app alone: every call is live, and no fault of dover's escapes.

    The runs that dover starts use subclasses, which override `script` and `written`.
    """

    def __init__(self, run: Run, writer: journal.Writer, redactor: Redactor) -> None:
        super().__init__(run, writer, redactor)
        self.root = Scope(self)
        self._compressor = Compressor()
        self._failed: dict[object, Call] = {}
        """For each thread or task, its last call if that failed and may be retried."""
        self._running: dict[Call, None] = {}

    def perform(self, scope: Scope, action: Action, run: Callable[[], Any]) -> Any:
        call = self._call(scope, action, run)
        try:
            return drive(self.script(call))
        finally:
            self._running.pop(call, None)

    async def aperform(self, scope: Scope, action: Action, run: Callable[[], Any]) -> Any:
        call = self._call(scope, action, run)
        try:
            return await adrive(self.script(call))
        finally:
            self._running.pop(call, None)

    def _call(self, scope: Scope, action: Action, run: Callable[[], Any]) -> Call:
        """A new call, or the caller's last one if that failed and this repeats it."""
        failed = self._failed.pop(_caller(), None) if self._failed else None
        if failed and failed.scope is scope and failed.action.request == action.request:
            failed.action, failed.run = action, run
            return failed
        self._give_up(failed)
        for caller in list(self._failed):
            if isinstance(caller, asyncio.Task) and caller.done():
                self._give_up(self._failed.pop(caller, None))
        self.redactor.scan()
        return Call(scope, action, run, self.finish, self.running)

    def script(self, call: Call) -> Script:
        """Decides what happens to a call: whether it runs, is served or is refused."""
        return call.live()

    def running(self, call: Call) -> None:
        """Called as a call gets under way, so that it becomes a step even if it never ends."""
        self._running[call] = None

    def finish(self, call: Call, outcome: Outcome) -> None:
        self.open_streams.pop(call, None)
        try:
            if may_be_retried(call, outcome):
                call.failure = outcome
                self._give_up(self._failed.pop(_caller(), None))
                self._failed[_caller()] = call
                if call.source == "live":
                    return  # Only the last attempt becomes a step.
            self._write(call, outcome)
        except Exception as error:
            self.fault(error)

    def end_scope(self, scope: Scope) -> None:
        """Records the failures in `scope`, which nothing will retry now."""
        for caller, call in list(self._failed.items()):
            if f"{call.scope.key}/".startswith(f"{scope.key}/"):
                self._give_up(self._failed.pop(caller, None))

    def flush(self) -> None:
        self.write_stop_reason()
        for finish in list(self.open_streams.values()):
            finish()
        self.end_scope(self.root)
        # A call that holds others ends after them.
        for call in sorted(self._running.copy(), key=lambda call: -call.key.count("/")):
            self.finish(call, Outcome(error=Unfinished()))
        self._note_unseen_tools()

    def add(self, scope: Scope, step: Step, effect: Effect, request: str) -> None:
        """Gives a finished step the next index, and writes it."""
        record = self.redactor.record(journal.fields(step, exclude={"effect"}))
        effect.result, effect.raised = self.redactor.data([effect.result, effect.raised])
        with self._lock:
            if unmasked := self.redactor.used - set(self.run.state.get("secrets", [])):
                self.remember("secrets", [*self.run.state.get("secrets", []), *sorted(unmasked)])
            step.index = record["index"] = len(self.steps)
            effect.request = self._compressor.add(f"{step.agent} {step.kind}", step.index, request)
            self.append("step", record | {"effect": journal.fields(effect)})
            self.steps.append(step)
            self.requested |= {call.id: step.index + 1 for call in step.tool_calls if call.id}
        above: Scope | None = scope
        while above and above.key:
            above.produced.append(step.text)
            above = above.parent

    def written(self, call: Call, step: Step, outcome: Outcome) -> None:
        """Called once a call's step is in the journal."""

    def _give_up(self, call: Call | None) -> None:
        if call and call.failure:
            try:
                self._write(call, call.failure)
            except Exception as error:
                self.fault(error)

    def _write(self, call: Call, outcome: Outcome) -> None:
        if call.written or not self.open:
            return
        call.written = True
        step, effect = self._as_step(call, outcome)
        try:
            _describe(call.action, outcome, step, effect)
            trouble = None
        except Unstorable as error:
            effect.replayable, trouble = False, error
        self.add(call.scope, step, effect, call.request)
        if trouble:
            self.note("unreplayable", f"This result cannot be replayed: {trouble}.", step.index)
        self.written(call, step, outcome)

    def unfinished_record(self, call: Call) -> dict[str, Any]:
        """The journal's record of a call, but for its index, should the call never end."""
        outcome = Outcome(error=Unfinished())
        step, effect = self._as_step(call, outcome)
        _describe(call.action, outcome, step, effect)
        effect.request = Compressor().add("", 0, call.request)
        record = self.redactor.record(journal.fields(step))
        return record | {"effect": journal.fields(effect)}

    def _as_step(self, call: Call, outcome: Outcome) -> tuple[Step, Effect]:
        """A call's step and effect, as yet without its result."""
        action = call.action
        step = Step(
            index=0,
            agent=USER if action.kind == "task" else call.scope.agent,
            kind=action.kind,
            text="",
            source=call.source,
            name=action.name,
            host=self.hosts.pop(call.key, None),
            arguments=action.arguments,
            call_id=action.call_id,
            started=round(call.started - self._began, 4),
            seconds=round(time.monotonic() - call.started, 4),
        )
        if action.kind != "task":
            step.location = self.locate(call.location, call.scope.location)
        if action.kind == "tool":
            step.called_at = self.locate(call.caller)
        effect = Effect(
            key=call.key,
            began=call.began,
            opened=list(call.scope.opened),
            wire=action.wire,
            edited=call.edited,
            harmless=action.harmless,
            to_provider=action.kind == "tool" and isinstance(action.codec, HttpCodec),
            transparent=action.transparent or isinstance(outcome.error, action.control_flow),
            amended=self._amendments_in_force(call),
        )
        return step, effect

    def _amendments_in_force(self, call: Call) -> int:
        if call.source != "live" and call.recorded and call.recorded.effect:
            return call.recorded.effect.amended
        return len(self.run.amendments)

    def _note_unseen_tools(self) -> None:
        """Lists the tools that may have run outside capture, and so would run in a replay."""
        unseen = dict(tools.unseen_calls(self.steps, self.run.state.get("harmless", [])))
        uncaptured = []
        for name, reply in unseen.items():
            hooked, went_on = tools.is_hooked(name), tools.went_on(self.steps, reply)
            if hooked is False or (hooked is None and went_on):
                uncaptured.append(name)
            if went_on:
                self.note(
                    "uncaptured",
                    f"The model called {name}, but dover saw no such tool run. If one "
                    "did, it runs again in every replay: mark it with @dover.tool.",
                    reply.index,
                )
        if self.run.state.get(tools.UNCAPTURED, None if unseen else []) != uncaptured:
            self.remember(tools.UNCAPTURED, uncaptured)


def may_be_retried(call: Call, outcome: Outcome) -> bool:
    """Whether a call to a provider failed, so that its SDK may make it again."""
    action = call.action
    if action.kind != "model" and not action.harmless:
        return False
    if outcome.error is not None:
        return isinstance(outcome.error, Exception)
    return action.codec.error(outcome.value) is not None


def _describe(action: Action, outcome: Outcome, step: Step, effect: Effect) -> None:
    codec, (value, error) = action.codec, outcome
    if isinstance(error, action.control_flow):
        step.text = f"({type(error).__name__})"
    elif isinstance(error, Unfinished):
        step.error = "The call was still running when the app ended."
        effect.cancelled = effect.unfinished = True
    elif error is not None and not isinstance(error, Exception | SystemExit):
        step.error, effect.cancelled = "The call was cancelled.", True
    elif error is not None:
        step.text = step.error = f"{type(error).__name__}: {error}"
        effect.raised = encode(error)
    elif step_error := codec.error(value):
        step.text, step.error = codec.text(value) or step_error, step_error
    elif isinstance(codec, ModelCodec):
        reply = codec.read(value)
        step.text, step.tool_calls, step.usage = str(reply), reply.tool_calls, reply.usage
    else:
        step.text = codec.text(value)
    # The app computes these again in every replay.
    if error is None and action.kind not in ("task", "message") and not action.transparent:
        effect.result = codec.dump(value)


def _caller() -> object:
    try:
        return asyncio.current_task() or threading.get_ident()
    except RuntimeError:
        return threading.get_ident()
