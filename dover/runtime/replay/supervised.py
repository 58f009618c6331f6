"""A run that dover started: tools obey their policies, and model calls are metered."""

import asyncio
import inspect
import os
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from dover.errors import BadInput
from dover.runtime import refusals, tools
from dover.runtime.capture.action import Action, ModelCodec
from dover.runtime.capture.call import Call, Outcome, Pause, Script, Work
from dover.runtime.capture.exchange import HttpCodec
from dover.runtime.capture.scope import Scope
from dover.runtime.capture.session import Session
from dover.runtime.channel import Channel
from dover.runtime.file_rules import in_copy, translate_paths
from dover.runtime.job import Ending, WorkerJob
from dover.runtime.references import resolve
from dover.runtime.replay import outages
from dover.scenario import ToolPolicy
from dover.trace import journal, wire
from dover.trace.model import NoteKind, Problem, Step
from dover.trace.prompt import Reply
from dover.trace.redact import Redactor, map_strings
from dover.trace.wire.errors import retry_after

_LONGEST_THROTTLE = 600.0
_BILLED = {"name", "host", "usage"}


class Halt(BaseException):
    """Ends the app. It is no Exception, since frameworks turn those into text and go on."""


class SupervisedSession(Session):
    """Applies tool policies, and reports each model call to dover's process."""

    controlled = True

    def __init__(self, job: WorkerJob, channel: Channel) -> None:
        # The parent writes how the run ended, so it must know each secret that the app loads.
        redactor = Redactor(job.scenario.redact, on_new=lambda *new: channel.send("secret", new))
        redactor.add_variables(job.unnamed)
        translate_paths(redactor)
        super().__init__(job.run, journal.Writer(job.journal), redactor)
        self.job, self.scenario, self.channel = job, job.scenario, channel
        self.has_task = bool(job.tasks)
        self.folders += _copy_of_project(job)
        self.halted: Ending | None = None
        self._outages: dict[str, str] = {}
        """How the provider failed, for each request that it has not answered since."""
        self._metered: set[Call] = set()
        self._off_the_record = False
        start = job.recording.state if job.recording else job.start
        self.replaying, self._start = start is not None, start or {}
        if job.read_only and start is None:
            self.replaying = self.read_only = True
            self._start = self.run.state  # It finds its starting state as it goes.
        if start:
            self.run.state |= start
            self.append("state", start)

    def recall(self, name: str) -> Any:
        return self._restore(self._start.get(name))

    def _restore(self, data: Any) -> Any:
        """Stored data as this run should see it, with its secrets and its copy's paths."""
        names = self._start.get("secrets", [])
        return map_strings(data, lambda text: in_copy(self.redactor.restore(text, names)))

    @contextmanager
    def off_the_record(self) -> Iterator[None]:
        """Calls made meanwhile are live and obey their policies, but become no steps."""
        root, self.root, self._off_the_record = self.root, Scope(self), True
        try:
            yield
        finally:
            self.root, self._off_the_record = root, False

    def wind_down(self, clean_up: Callable[[], object]) -> None:
        """Policies hold for the app's clean-up, and after it no call is made at all."""
        self._off_the_record = True
        with suppress(BaseException):
            clean_up()
        self.halted = self.halted or Ending(error="The run has ended.")

    def note(self, kind: NoteKind, text: str, step: int | None = None, diff: str = "") -> None:
        if not self._off_the_record:
            super().note(kind, text, step, diff)

    def halt(self, problem: Problem | None, message: str, **more: Any) -> NoReturn:
        """Ends the run, and tells the parent at once: the app may swallow whatever is raised."""
        if self.halted is None:
            self.halted = Ending(problem=problem, error=message, stopped=True, **more)
            if problem is None:  # The app may be going in circles because its model is down.
                self.halted.outage = self._outage
            self.channel.send("halt", journal.fields(self.halted))
        raise Halt(message)

    def ending(self, **fields: Any) -> Ending:
        self.redactor.scan()
        self.flush()
        return self.halted or Ending(outage=self._outage, seconds=self.seconds, **fields)

    def fault(self, error: Exception) -> None:
        if not isinstance(error, OSError):
            self.halt("blocked", f"dover could not record step {len(self.steps)}: {error!r}.")
        self.halt(
            "interrupted",
            f"The journal could not be written: {error.strerror}. Free some space and try again.",
        )

    def stubs(self, tool: str) -> bool:
        return tool in self.scenario.tools and self.scenario.tools[tool].mode == "stub"

    def _call(self, scope: Scope, action: Action, run: Callable[[], Any]) -> Call:
        if action.kind == "model":
            self._check_offer(action)
        return super()._call(scope, action, run)

    def _check_offer(self, action: Action) -> None:
        """Stops before a model can ask for a tool that must not run, and that no hook holds."""
        needs_policy = self.run.fork is not None and not self.job.consented
        if not (needs_policy or self.scenario.has_stubs):
            return

        def must_not_run(name: str) -> bool:
            return self.scenario.stubs(name) or (needs_policy and not self.scenario.policy(name))

        offered = tools.unhooked(action, self.run.state.get("harmless", []), must_not_run)
        if stubbed := [name for name in offered if self.scenario.stubs(name)]:
            self.refuse(refusals.unenforceable_stubs(stubbed))
        if offered:
            self.halt("blocked", refusals.no_policy(offered[0]))

    def script(self, call: Call) -> Script:
        if self.halted:
            raise Halt(self.halted.error)
        return self.live(call)

    def live(self, call: Call) -> Script:
        if self._off_the_record and asks_provider(call):
            text = f"The app called its provider ({call.action.name}) outside the recorded part."
            super().note("live", text)
        match call.action.kind:
            case "model":
                return self._ask_model(call)
            case "tool" if isinstance(call.action.codec, HttpCodec):
                return self._retry_while_throttled(call)
            case "tool" if not call.action.transparent:
                self._amend_arguments(call)
                return self.run_tool(call, self.scenario.policy(call.action.name or ""))
            case "human" if not call.action.harmless:
                return self.ask_person(call)
        return call.live()

    def run_tool(self, call: Call, policy: ToolPolicy | None) -> Script:
        if policy is None or policy.mode != "stub":
            return (yield from call.live())
        codec, name = call.action.codec, call.action.name
        call.source = "served"
        if policy.function:
            try:
                stub = resolve(policy.function, self.scenario.folder)
            except BadInput as error:  # The app would take it for the tool's own failure.
                self.refuse(error)
            outcome = yield Work(partial(_call_stub, stub, call.action.arguments), None)
            if outcome.error is None:
                outcome = Outcome(codec.stub(outcome.value))
        elif policy.text is not None:
            outcome = Outcome(codec.stub(policy.text))
        else:
            self.halt(
                "blocked",
                f"{name} is a stub, and no result is recorded for this call of it. "
                f"Give it one in the scenario: `tools: {{{name}: {{stub: TEXT}}}}`.",
            )
        self.finish(call, outcome)
        return outcome

    def ask_person(self, call: Call) -> Script:
        if self.scenario.human is not None:
            return self.answer(call, call.action.codec.edit(None, self.scenario.human))
        outcome = yield call.work()
        if isinstance(outcome.error, Halt):
            return outcome
        # After an answer, the end of input is a person's way to leave, and the app's to handle.
        left = isinstance(outcome.error, EOFError) and any(s.kind == "human" for s in self.steps)
        if _ended_input(outcome.error) and not left:
            self.halt_unanswered(call)
        return call.conclude(outcome)

    def halt_unanswered(self, call: Call) -> NoReturn:
        self.halt(
            "blocked",
            f"{call.scope.agent} asked a person ({call.request[:200]!r}), and there is no one to "
            "answer. Say what they would answer in the scenario: `human: TEXT`.",
        )

    def answer(self, call: Call, value: Any) -> Outcome:
        call.source = "served"
        self.finish(call, Outcome(value))
        return Outcome(value)

    def running(self, call: Call) -> None:
        if self._off_the_record:
            return
        super().running(call)
        if call.action.kind == "tool" and not call.action.harmless:
            self.channel.send("started", self.unfinished_record(call))

    def sending(self, key: str, host: str) -> None:
        """Under a budget in dollars, no request leaves for a model that has no price."""
        super().sending(key, host)
        if self.scenario.budget.dollars is None:
            return
        for name in [call.action.name for call in self._metered.copy() if call.key == key]:
            if refusal := self.channel.ask("price", [name, host]):
                self.refuse(BadInput(*refusal))

    def finish(self, call: Call, outcome: Outcome) -> None:
        if self._off_the_record:
            self.open_streams.pop(call, None)
        elif not self.halted:
            super().finish(call, outcome)

    def written(self, call: Call, step: Step, outcome: Outcome) -> None:
        if call in self._metered:
            self._metered.remove(call)
            self.channel.send("answered", journal.fields(step, include=_BILLED))
        if call.source != "live":
            return
        if step.kind == "model" and not step.error:
            self._check_amended(call)
        recording, how = self.job.recording, outages.describe(call, step, outcome)
        if how and not (recording and outages.ended_with(recording, step)):
            self._outages[call.request] = f"The app's model failed at step {step.index} ({how})."
        elif not step.error:
            self._outages.pop(call.request, None)

    @property
    def _outage(self) -> str | None:
        return next(reversed(self._outages.copy().values()), None)

    def _ask_model(self, call: Call) -> Script:
        if call not in self._metered and not self.job.rationed:
            self._metered.add(call)
            self.channel.send("calling")
        elif call not in self._metered:
            self._metered.add(call)
            asked = self._amended(call) if self.run.recorded_replies else None
            granted = self.channel.ask("call", asked)
            if refusal := granted.get("refusal"):
                self.halt(granted["problem"], refusal)
            if "reply" in granted and isinstance(codec := call.action.codec, ModelCodec):
                reply = Reply.model_validate(granted["reply"])
                value = codec.adopt(granted["result"], reply) or codec.write(reply)
                call.action.name = granted["model"]  # The one that gave it, not the one asked for.
                self.finish(call, Outcome(value))
                return Outcome(value)
        return (yield from self._retry_while_throttled(call))

    def _amended(self, call: Call) -> list[str]:
        name = call.action.wire or "chat"
        return [call.scope.agent, name, call.scope.amend_request(name, call.request)]

    def _check_amended(self, call: Call) -> None:
        """Ends a run in which a model was sent the app's own request, and not the edited one."""
        scope, name = call.scope, call.action.wire or "chat"
        for change in scope.amendments:
            if (scope.agent, id(change)) in self.applied:
                continue
            if wire.amend(name, call.request, change) != call.request:
                with suppress(Halt):
                    self.halt(
                        "blocked",
                        f"dover could not change {change.subject}: its adapter does not pass such "
                        "an edit on to this model's client, or the text holds a secret. "
                        "Upgrade the adapter, or make the change in the app and record it again.",
                    )

    def _amend_arguments(self, call: Call) -> None:
        action, name = call.action, call.action.name or ""
        arguments = call.scope.amend_arguments(name, action.arguments)
        if arguments is action.arguments:
            return
        policy = self.scenario.policy(name)
        if name not in tools.marked or (policy and policy.mode == "stub"):
            self.halt(
                "blocked",
                f"dover could not change the arguments of {name}. It can do that only for a "
                "function that is marked with @dover.tool, and is not stubbed.",
            )
        action.arguments = arguments

    def _retry_while_throttled(self, call: Call) -> Script:
        """Waits out rate limits, which say nothing about the app."""
        waited, pause = 0.0, 0.25
        while True:
            outcome = yield call.work()
            if waited > _LONGEST_THROTTLE or not outages.is_throttled(outcome.value):
                return call.conclude(outcome)
            asked = retry_after(outcome.value.response.headers)
            seconds = asked or min(pause * random.uniform(1, 1.5), 60)
            self.channel.send("throttled", seconds)
            waited, pause = waited + max(seconds, 1), pause * 2
            if (outcome := (yield Pause(seconds))).error:
                return call.conclude(outcome)


def _copy_of_project(job: WorkerJob) -> tuple[str, ...]:
    """In a private copy, the scenario's folder lies as far below the root as in the project."""
    run = job.run
    original = Path(run.scenario).parent if run.scenario else run.folder
    if not (run.project and original):
        return ()
    upwards = os.path.relpath(run.project, Path(original).resolve())
    return (os.path.normpath(job.scenario.folder.resolve() / upwards),)


def asks_provider(call: Call) -> bool:
    return call.action.kind == "model" or isinstance(call.action.codec, HttpCodec)


def _call_stub(stub: Callable[..., Any], arguments: Any) -> Any:
    if not inspect.signature(stub).parameters:
        result = stub()
    else:
        result = stub(**arguments) if isinstance(arguments, dict) else stub(arguments)
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return asyncio.run(result) if inspect.iscoroutine(result) else result
    return result


def _ended_input(error: BaseException | None) -> bool:
    return error is not None and (isinstance(error, EOFError) or _ended_input(error.__cause__))
