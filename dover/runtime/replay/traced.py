"""Recording a run whose calls are answered from a trace, with no model asked and no tool run."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from dover.project.module import PythonFile
from dover.project.tools import app_sources, function_names
from dover.runtime import refusals, tools
from dover.runtime.capture.action import Action, ModelCodec
from dover.runtime.capture.call import Call, Outcome, Pause, Script
from dover.runtime.capture.exchange import HttpCodec
from dover.runtime.channel import Channel
from dover.runtime.job import Ending, WorkerJob
from dover.runtime.replay import recovery
from dover.runtime.replay.matching import TraceMatcher, has_arguments, outline
from dover.runtime.replay.order import ReleaseOrder, WaitForTurn
from dover.runtime.replay.prompts import difference, task_within
from dover.runtime.replay.supervised import Halt, SupervisedSession, asks_provider
from dover.runtime.replay.tape import describe_call
from dover.scenario import ToolPolicy
from dover.text import as_text, json_or, one_line
from dover.trace import drift, spelling, wire
from dover.trace.model import Effect, Problem, Step
from dover.trace.prompt import Prompt, Reply, Usage
from dover.trace.traced import CUT_OFF, LIKELIER_TASK, NO_RESULT, OPENING_AGENTS, Trace, TracedStep

_PATIENCE = 0.5
_LIVE = "pass --live to go on from there with the model and the tools."
_FIXES: dict[Problem, str] = {
    "diverged": f"Run the code and the settings that made the trace, or {_LIVE}",
    "unanswered": f"Export the whole trace, unmasked, or {_LIVE}",
}


class _Unmatched(Exception):
    """The trace cannot answer a call."""

    def __init__(self, problem: Problem, position: int, how: str, diff: str = "") -> None:
        self.problem, self.position, self.how, self.diff = problem, position, how, diff


class TraceSession(SupervisedSession):
    """Serves each call from a trace. At the first that it cannot, it stops or else goes live."""

    from_trace = True

    def __init__(self, job: WorkerJob, trace: Trace, channel: Channel) -> None:
        super().__init__(job, channel)
        self._trace, self._matcher = trace, TraceMatcher(trace.steps)
        self._order = _FinishingOrder(trace.steps)
        self._positions: dict[Call, int] = {}
        self._gone_live = False
        self._has_called = False

    def ending(self, **fields: Any) -> Ending:
        self.flush()
        if not (self.halted or self._gone_live or fields.get("bad_input")):
            crash = f" It crashed with {fields['error']}" if fields.get("error") else ""
            for position in filter(self._is_owed, self._matcher.left()):
                how = f"The app ended without {self._name(position)}.{crash}"
                with suppress(Halt):
                    self._stop_at(_Unmatched("diverged", position, how))
                break
        return super().ending(**fields)

    def recall(self, name: str) -> Any:
        return self._trace.opening_agents if name == OPENING_AGENTS else super().recall(name)

    def script(self, call: Call) -> Script:
        if self.halted:
            raise Halt(self.halted.error)
        if call.failure and call.source != "live":  # A served failure stands for its retries.
            return self._again(call, call.failure)
        if self._gone_live:
            return self._go_live(call)
        try:
            with self._lock:
                return self._match(call)
        except _Unmatched as unmatched:
            if self.job.recording:
                self._stop_at(unmatched)
            if not call.action.harmless:
                self._gone_live = True
                place, text = self._trace.place(unmatched.position), unmatched.how
                self.note("import", f"The run is live from {place}. {text}", diff=unmatched.diff)
            return self._go_live(call)

    def run_tool(self, call: Call, policy: ToolPolicy | None) -> Script:
        if policy is None and not (call.action.harmless or self.job.consented):
            self.halt("blocked", refusals.no_policy(call.action.name or ""))
        return super().run_tool(call, policy)

    def written(self, call: Call, step: Step, outcome: Outcome) -> None:
        super().written(call, step, outcome)
        if call in self._positions:
            self._order.done(self._positions.pop(call))

    def _as_step(self, call: Call, outcome: Outcome) -> tuple[Step, Effect]:
        step, effect = super()._as_step(call, outcome)
        effect.traced = self._positions.get(call)
        return step, effect

    def _go_live(self, call: Call) -> Script:
        for name in tools.unhooked(call.action, self._harmless):
            if self.scenario.policy(name) is None and not self.job.consented:
                self.halt("blocked", refusals.no_policy(name))
        return self.live(call)

    def _match(self, call: Call) -> Script:
        match call.action.kind:
            case "model":
                return self._model(call)
            case "tool":
                return self._tool(call)
            case "human":
                return self._person(call)
            case "task" if (position := self._next_words()) is not None:
                self._take(call, position)
        call.source = "served"
        return call.live()

    def _model(self, call: Call) -> Script:
        action = call.action
        prompt = wire.parse_prompt(action.wire or "chat", call.request)
        asked = outline(prompt)
        if (position := self._matcher.model_call(call.scope.agent, asked)) is None:
            raise self._unexpected(call)
        # Of a call that was tried again, only the last attempt is a step.
        while self._trace.steps[position].raised:
            self._matcher.take(position)
            self._order.done(position)
            again = self._matcher.model_call(call.scope.agent, asked)
            if (
                again is None
                or self._trace.steps[again].prompt != self._trace.steps[position].prompt
            ):
                break
            position = again
        traced = self._trace.steps[position]
        self._compare(position, prompt)
        self._take(call, position)
        if traced.raised:
            return self._serve(call, position, self._model_failure(action, position))
        self._refuse_unhooked(call, prompt, traced.step)
        codec = action.codec
        assert isinstance(codec, ModelCodec)
        reply = _reply(traced.step).with_ids(call.key)
        self._has_called = True
        return self._serve(call, position, lambda: codec.write(reply))

    def _compare(self, position: int, prompt: Prompt) -> None:
        if (traced := self._trace.steps[position].prompt) is None:
            return
        if (found := difference(traced, prompt, self.redactor)) is None:
            return
        how = f"{found.what} of {self._name(position)}"
        diff = drift.diff(found.then, found.now)
        if not found.is_change:
            self.note(
                "drift", f"Served, though {how} differs from the trace.", len(self.steps), diff
            )
            return
        if not self._has_called and (task := task_within(self.job.tasks, traced, prompt)):
            self.remember(LIKELIER_TASK, task)
        raise _Unmatched("diverged", position, f"The app differs from the trace in {how}.", diff)

    def _model_failure(self, action: Action, position: int) -> Callable[[], Any]:
        error = self._trace.steps[position].raised or ""

        def fail() -> Any:
            if isinstance(action.codec, HttpCodec) and (refusal := recovery.refusal(error)):
                return refusal
            raise recovery.exception(error)

        return fail

    def _tool(self, call: Call) -> Script:
        action, steps = call.action, self._trace.steps
        position = self._matcher.tool_call(call.scope.agent, action)
        if action.transparent:
            if position is not None:
                self._matcher.take(position)
                self._positions[call] = position
            call.source = "served"
            return call.live()
        while position is not None and _paused(steps[position], action):
            self._matcher.take_whole(position)
            paused, position = position, self._matcher.tool_call(call.scope.agent, action)
            if position is None:
                how = f"{self._name(paused)} paused, and the trace does not hold how it ended."
                raise _Unmatched("unanswered", paused, how[0].upper() + how[1:])
        if position is None:
            return self._read_afresh(call)
        traced = steps[position]
        if not action.call_id and traced.input and not has_arguments(traced, action.arguments):
            diff = drift.diff(str(traced.step.arguments), str(action.arguments))
            how = f"The app differs from the trace in the arguments of {self._name(position)}."
            raise _Unmatched("diverged", position, how, diff)
        if traced.gap and self._is_tools_own_doing(traced, action):
            traced.output = {"output": None} if traced.gap == NO_RESULT else traced.output
            traced.gap = None
        self._take(call, position)
        result = recovery.tool_result(action, traced, call.caller)
        return self._serve(call, position, lambda: action.codec.recover(result))

    def _read_afresh(self, call: Call) -> Script:
        """Tracers do not report reads of a framework's own store or memory."""
        action, name = call.action, call.action.name or ""
        goes_on = self._matcher.first("model") is not None
        is_read = action.harmless and not asks_provider(call)
        if not (is_read and goes_on) or self._matcher.knows_tool(name):
            raise self._unexpected(call)
        self.note("import", f"The trace does not hold what {name} gave, so it was read afresh.")
        return call.live()

    def _person(self, call: Call) -> Script:
        action, position = call.action, self._next_words()
        if position is not None:
            self._take(call, position)
        if action.harmless:
            return call.live()
        if position is not None:
            text = self._trace.steps[position].step.text
            return self._serve(call, position, lambda: action.codec.edit(None, text))
        is_first = not any(step.kind in ("model", "human") for step in self.steps)
        if is_first and self.scenario.command and (task := self._trace.turns[0].text):
            return self._again(call, Outcome(action.codec.edit(None, task)))
        return self.ask_person(call)

    def _next_words(self) -> int | None:
        """What a person said next, unless the trace has a model call before that."""
        position, model = self._matcher.first("person"), self._matcher.first("model")
        return position if position is not None and (model is None or position < model) else None

    def _take(self, call: Call, position: int) -> None:
        traced = self._trace.steps[position]
        if traced.gap:
            what = self._name(position)
            raise _Unmatched("unanswered", position, f"In the trace, {what} {traced.gap}.")
        self._matcher.take_whole(position)
        self._positions[call] = position

    def _serve(self, call: Call, position: int, make: Callable[[], Any]) -> Script:
        if turn := self._order.turn(position):
            (yield turn).unwrap()
        try:
            outcome = Outcome(make())
        except Exception as error:
            if not self._trace.steps[position].raised:
                how = f"{self._name(position)} cannot be rebuilt: {one_line(repr(error), 200)}."
                self._stop_at(_Unmatched("unanswered", position, f"The result of {how}"))
            outcome = Outcome(error=error)
        call.source = "served"
        self.finish(call, outcome)
        return outcome

    def _again(self, call: Call, outcome: Outcome) -> Script:
        yield Pause(0)
        call.source = "served"
        self.finish(call, outcome)
        return outcome

    def _unexpected(self, call: Call) -> _Unmatched:
        now = describe_call(call.scope.agent, call.action.kind, call.action.name)
        position = next(filter(self._is_owed, self._matcher.left()), None)
        if position is not None and not call.action.harmless:
            return _Unmatched(
                "diverged", position, f"The app comes to {now}, not {self._name(position)}."
            )
        how = f"The app comes to {now}, which the trace does not hold."
        return _Unmatched(
            "unanswered", len(self._trace.steps) if position is None else position, how
        )

    def _stop_at(self, unmatched: _Unmatched) -> None:
        trace, position = self._trace, unmatched.position
        self.note("changed", unmatched.how, diff=unmatched.diff)
        lacks = [note for note in trace.notes if "cut off" in note or "no recorded" in note]
        self.halt(
            unmatched.problem,
            " ".join(
                [
                    f"The run was stopped at {trace.place(position)}.",
                    unmatched.how,
                    *lacks,
                    _FIXES[unmatched.problem],
                ]
            ),
            diverged_at=trace.index(position),
        )

    def _is_owed(self, position: int) -> bool:
        """Tracers report as tools what no hook sees, such as a handoff or a reply's schema."""
        step = self._trace.steps[position].step
        if step.kind == "model":
            return True
        if (name := step.name or "") in self._harmless:
            return False
        return tools.is_hooked(name) is not False or name in self._functions

    def _refuse_unhooked(self, call: Call, prompt: Prompt, reply: Step) -> None:
        """Stops before a reply can have the app run a tool that no hook would catch."""
        called = {call.name for call in reply.tool_calls} & {tool.name for tool in prompt.tools}
        for name in called - {*self._harmless}:
            could_run = self._matcher.knows_tool(name) or name in self._functions
            is_schema = not could_run and _forces(call.request, name)
            if not is_schema and tools.is_hooked(name) is False:
                self.refuse(refusals.unhooked_in_trace([name]))

    def _is_tools_own_doing(self, traced: TracedStep, action: Action) -> bool:
        """Whether what looks like a gap in the trace is what the tool really gave."""
        text = traced.step.text
        if traced.gap == NO_RESULT:
            return recovery.returns_nothing(action.function)
        if traced.gap == CUT_OFF and traced.told == text:  # The model was told just that.
            own = [source for source in self._sources if action.name in function_names([source])]
            return not own or any(map(recovery.may_shorten, own))
        mask = spelling.mask_in(text)
        return bool(mask and recovery.is_own_text(action.function, mask))

    @property
    def _harmless(self) -> list[str]:
        names: list[str] = self.run.state.get("harmless", [])
        return names

    @cached_property
    def _sources(self) -> list[PythonFile]:
        return app_sources(self.scenario)

    @cached_property
    def _functions(self) -> set[str]:
        return function_names(self._sources)

    def _name(self, position: int) -> str:
        step = self._trace.steps[position].step
        if step.kind == "human":
            return "a person's answer"
        return describe_call(step.agent, step.kind, step.name)


class _FinishingOrder:
    """Has calls that overlapped in the trace end in the same order, which a join may depend on."""

    def __init__(self, steps: list[TracedStep]) -> None:
        self._times = {
            position: (each.trace, step.started, step.started + step.seconds)
            for position, each in enumerate(steps)
            if (step := each.step).started is not None and step.seconds and each.within is None
        }
        traces = {name: at for at, name in enumerate(dict.fromkeys(each.trace for each in steps))}
        self._ends = sorted((traces[t], end, at) for at, (t, _, end) in self._times.items())
        self._ranks = {position: rank for rank, (*_, position) in enumerate(self._ends)}
        self._order = ReleaseOrder(self._ranks.values())

    def turn(self, position: int) -> WaitForTurn | None:
        if (rank := self._ranks.get(position)) is None:
            return None
        trace, began, _ = self._times[position]
        # What ended before this call began is not waited for: the app may never ask for it.
        while (front := self._order.front) is not None and front < rank:
            other, _, end = self._times[self._ends[front][2]]
            if other == trace and end > began:
                return WaitForTurn(self._order, rank, lambda _: _PATIENCE)
            self._order.done(front)
        return None

    def done(self, position: int) -> None:
        if position in self._ranks:
            self._order.done(self._ranks[position])


def _paused(traced: TracedStep, action: Action) -> bool:
    """Whether the call stopped to ask a person. It was made again once they had answered."""
    if not (traced.raised and action.control_flow):
        return False
    return isinstance(recovery.exception(traced.raised), action.control_flow)


def _forces(request: str, tool: str) -> bool:
    """Whether a request makes the model call this tool, as apps do to get a reply in a schema."""
    fields = json_or(None, request)
    return isinstance(fields, dict) and f'"{tool}"' in as_text(fields.get("tool_choice"))


def _reply(step: Step) -> Reply:
    calls = [
        call.model_copy(update={"arguments": {}}) if call.arguments is None else call
        for call in step.tool_calls
    ]
    return Reply(text=step.prose, tool_calls=calls, usage=step.usage or Usage())
