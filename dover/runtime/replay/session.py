"""A replay: the recording answers every call up to the fork, and the app goes live after it."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

from dover import edits
from dover.errors import BadInput
from dover.runtime import refusals
from dover.runtime.capture.action import ModelCodec
from dover.runtime.capture.call import Call, Outcome, Pause, Script
from dover.runtime.capture.scope import Scope
from dover.runtime.capture.values import Unstorable, decode
from dover.runtime.channel import Channel
from dover.runtime.job import Ending, WorkerJob
from dover.runtime.replay import rejections, samples
from dover.runtime.replay.aliases import Aliases
from dover.runtime.replay.supervised import Halt, SupervisedSession, asks_provider
from dover.runtime.replay.tape import Match, Tape, describe_call, effect_of
from dover.scenario import ToolPolicy
from dover.text import one_line
from dover.trace import drift, wire
from dover.trace.model import Effect, Run, Step
from dover.trace.prompt import Reply
from dover.trace.redact import MASK, map_strings
from dover.trace.wire import thinking

_CANCEL_SLACK = 5.0


class ReplaySession(SupervisedSession):
    """Matches each call to a recorded step, and serves it, edits it or lets it run live."""

    def __init__(self, job: WorkerJob, recording: Run, channel: Channel) -> None:
        super().__init__(job, channel)
        self.recording, self.fork = recording, job.run.fork
        self.tape = Tape(recording, self.fork)
        self._aliases = Aliases()
        self._served_tools: dict[str, None] = {}
        self._live_thinking: list[str] = []
        self._thinking_drifted = False
        """Some thinking was served after another prompt than the one that the provider saw."""
        self._most_steps = max(2000, 20 * len(recording.steps))

    def ending(self, **fields: Any) -> Ending:
        self.flush()
        step = self.tape.missing
        # A call that the recording did not wait for may not even have begun by now.
        is_awaited = step and not effect_of(step).unfinished
        if step and is_awaited and not self.halted and not fields.get("bad_input"):
            crash = f" It crashed with {fields['error']}" if fields.get("error") else ""
            with suppress(Halt):
                self._diverge(step.index, f"The app ended without {_name(step)}.{crash}")
        rejected = rejections.caused_by_replay(self.run, self.recording)
        if rejected and not self.halted and not self._outage:
            with suppress(Halt):
                self.halt(
                    "blocked",
                    f"The provider refused the replayed conversation at step {rejected.index} "
                    f"({rejected.error}).",
                )
        return super().ending(**fields)

    def script(self, call: Call) -> Script:
        if self.halted:
            raise Halt(self.halted.error)
        if self._off_the_record:
            self._check_off_the_record(call)
            return self.live(call)
        if len(self.steps) > self._most_steps:
            self.halt(None, f"The app was stopped after {len(self.steps):,} steps: it loops.")
        if call.failure is None:
            return self._first_attempt(call)
        return self.live(call) if call.source == "live" else self._fail_again(call)

    def _check_off_the_record(self, call: Call) -> None:
        """Halts an unedited replay before a live call that it has promised not to make."""
        if self.fork:
            return
        if asks_provider(call):
            self.halt(
                "blocked",
                f"The app would call its provider ({call.action.name}) before or after the part "
                "that was recorded, as when it is built. It was stopped. Record the run with "
                "`dover record`, which captures such calls too.",
            )
        effects = map(effect_of, self.recording.steps)
        if any(effect.unfinished and effect.key == call.key for effect in effects):
            raise Halt("The run has ended.")  # A thread has come late to a recorded call.

    def written(self, call: Call, step: Step, outcome: Outcome) -> None:
        super().written(call, step, outcome)
        if call.recorded:
            self.tape.order.done(call.recorded.index)

    def add(self, scope: Scope, step: Step, effect: Effect, request: str) -> None:
        result = json.dumps(effect.result) if step.kind == "model" else ""
        if step.source == "live" and thinking.may_hold(result):
            self._live_thinking.append(result)
        super().add(scope, step, effect, request)

    def stale_thinking(self, *, amended: bool) -> Callable[[str], bool] | None:
        if not (amended or self._thinking_drifted):
            return None
        return lambda signature: all(signature not in each for each in self._live_thinking)

    def run_tool(self, call: Call, policy: ToolPolicy | None) -> Script:
        name = call.action.name or ""
        if policy and policy.mode == "stub":
            for step in self.recording.steps:
                stored = not effect_of(step).cancelled and not effect_of(step).transparent
                same = step.kind == "tool" and step.name == name
                if same and stored and self._asks_the_same(call, step):
                    return self._serve(call, step)
        elif not call.action.harmless:
            if policy is None and not self.job.consented:
                self.halt("blocked", refusals.no_policy(name))
            self._warn_of_lost_state(name)
        return (yield from super().run_tool(call, policy))

    def ask_person(self, call: Call) -> Script:
        """The recorded answer to the same question, else `human`, else the one given here."""
        answered = [
            step
            for step in self.tape.alike(call.key)
            if not step.error or step.error.startswith("EOFError")
        ]
        same = [step for step in answered if self._asks_the_same(call, step)]
        here = [step for step in answered if effect_of(step).key == call.key]
        if same and (same[0] in here or self.scenario.human is None):
            return self._serve(call, same[0])
        if self.scenario.human is not None:
            return (yield from super().ask_person(call))
        if not answered:
            self.halt_unanswered(call)
        self.note(
            "state",
            "A person was asked something new, and is taken to answer as they did in the "
            "recording. Set `human` in the scenario to choose the answer.",
            len(self.steps),
        )
        # Past the recorded answers, the last is the one that let the app go on.
        return self._serve(call, (here or answered)[-1])

    def _first_attempt(self, call: Call) -> Script:
        tape = self.tape
        step, match = tape.claim(call.key, self._aliases.revert(call.request))
        if step is None or step.index not in tape.kept:
            return (yield from self._past_the_fork(call, step))
        # A parallel branch that the edit reached after all, or one that has no result to keep.
        if (match is Match.CHANGED or effect_of(step).unfinished) and step.index > tape.last:
            tape.order.done(step.index)
            return (yield from self._past_the_fork(call, step))
        if match is Match.CHANGED and not self.job.tolerant and tape.skips_to(step):
            self._unexpected(call)  # It differs only because the steps that fed it are gone.
        if match is not Match.SAME:
            self._differs(call, step, tape.request(step), call.request, match)
        call.recorded = step
        policy = self.scenario.policy(step.name or "") if step.kind == "tool" else None
        if self.fork and self.fork.live and step.index == self.fork.step:
            return (yield from self._resample(call, step))
        if step.kind in ("task", "message") or effect_of(step).transparent:
            return (yield from self._run_again(call, step, compare=False))
        if policy and policy.mode == "rerun" and not effect_of(step).unfinished:
            return (yield from self._run_again(call, step, compare=True))
        return (yield from self._from_recording(call, step))

    def _past_the_fork(self, call: Call, step: Step | None) -> Script:
        tape = self.tape
        if not tape.crossed:
            if step is None:
                self._unexpected(call)
            holds_fork = effect_of(self.recording.steps[tape.last]).key.startswith(
                f"{effect_of(step).key}/"
            )
            # Otherwise it belongs to a parallel branch, and has come early.
            if not holds_fork:
                (yield tape.turn(tape.last + 1)).unwrap()
                if missing := None if tape.crossed else tape.missing:
                    self._diverge(missing.index, f"The app did not come to {_name(missing)}.")
        return (yield from self.live(call))

    def _resample(self, call: Call, step: Step) -> Script:
        yield from self._take_turn(step)
        self.tape.order.running = step.index
        return (yield from self.live(call))

    def _from_recording(self, call: Call, step: Step) -> Script:
        effect = effect_of(step)
        for inner in self.tape.claim_within(step):
            yield from self._take_turn(inner)
            self._copy(call, inner)
        if effect.unfinished and self._edit_of(call, step) is None:
            return (yield from self._leave_unfinished(call, step))
        if effect.cancelled and self._edit_of(call, step) is None:
            call.source = "served"
            outcome = yield Pause((step.seconds or 0) + _CANCEL_SLACK)
            if outcome.error is None:
                self._diverge(step.index, f"The app no longer cancels {_name(step)}.")
            yield from self._take_turn(step)
            self.finish(call, outcome)
            return outcome
        yield from self._take_turn(step)
        if step.kind == "tool" and not effect.harmless and not step.error:
            self._served_tools[step.name or ""] = None
        if self.fork and self.fork.text is not None and step.index == self.fork.step:
            original = self._load(call, step).value if effect.replayable else None
            return self._edited(call, step, original)
        call.edited = effect.edited
        return self._serve(call, step)

    def _leave_unfinished(self, call: Call, step: Step) -> Script:
        """Holds a call for as long as the app goes on, as the recording's was held."""
        call.source = "served"
        self.running(call)
        if self.recording.stopped:  # It hung here. There is no need to wait that out again.
            yield from self._take_turn(step)
        self.tape.order.done(step.index)
        is_last = all(effect_of(s).transparent for s in self.recording.steps[step.index + 1 :])
        if self.recording.stopped and is_last:
            self.halt(self.recording.problem, self.recording.error or "The recording ends here.")
        outcome = yield Pause((step.seconds or 0) + _CANCEL_SLACK)
        if outcome.error is None:
            self._diverge(step.index, f"The app now waits for {_name(step)}, which never ended.")
        self.finish(call, outcome)
        return outcome

    def _run_again(self, call: Call, step: Step, *, compare: bool) -> Script:
        """Runs a call that the app must make itself in every replay, in the recorded order."""
        holds_steps = bool(self.tape.within(step)) if step.kind == "tool" else False
        if not holds_steps:
            yield from self._take_turn(step)
        outcome = yield call.work()
        if isinstance(outcome.error, Halt):
            return outcome
        if holds_steps:
            yield from self._take_turn(step)
        call.source = "live" if compare else "served"
        if compare and not effect_of(step).edited:
            self._compare_result(call, step, outcome)
        if self._edit_of(call, step) is not None:
            return self._edited(call, step, outcome.value)
        self.finish(call, outcome)
        return outcome

    def _fail_again(self, call: Call) -> Script:
        """A served failure stands for all of its retries."""
        yield Pause(0)
        assert call.recorded is not None
        return self._serve(call, call.recorded)

    def _take_turn(self, step: Step) -> Script:
        tape = self.tape
        if (outcome := (yield tape.turn(step.index))).error:
            tape.order.done(step.index)
            raise outcome.error
        if self.fork and step.index == self.fork.step:
            tape.crossed = True
        return outcome

    def _serve(self, call: Call, step: Step) -> Outcome:
        if not effect_of(step).replayable:
            self._cannot_serve(step, "its result could not be stored")
        call.source = "served"
        outcome = self._load(call, step)
        self.finish(call, outcome)
        return outcome

    def _load(self, call: Call, step: Step) -> Outcome:
        effect, codec = effect_of(step), call.action.codec
        try:
            if effect.raised is not None:
                return Outcome(error=decode(self._restore(effect.raised)))
            if effect.cancelled:
                return Outcome()
            value = codec.load(self._restore(effect.result))
        except Unstorable as error:
            self._cannot_serve(step, str(error))
        if step.kind == "model" and thinking.may_hold(json.dumps(effect.result)):
            same = drift.canonical(call.request) == drift.canonical(self.tape.request(step))
            self._thinking_drifted |= not same or MASK in call.request
        if isinstance(codec, ModelCodec) and self._aliases.renew(step.text) != step.text:
            # In a stream, an id is spread over several chunks.
            reply = self._restore(codec.read(value).model_dump())
            value = codec.revise(value, Reply.model_validate(reply))
        return Outcome(value)

    def _edit_of(self, call: Call, step: Step) -> str | None:
        if self.fork and self.fork.text is not None and step.index == self.fork.step:
            return self.fork.text
        return step.text if effect_of(step).edited else None

    def _edited(self, call: Call, step: Step, original: Any) -> Outcome:
        codec, text = call.action.codec, self._restore(self._edit_of(call, step))
        try:
            if isinstance(codec, ModelCodec):
                value = self._edited_reply(call, codec, step, original, text)
            else:
                value = codec.edit(original, text)
        except (BadInput, ValueError, TypeError) as error:
            cause = f"The edit does not fit step {step.index}: {one_line(str(error), 300)}"
            fix = f"Keep the shape of its text: {one_line(step.text)}"
            self.refuse(BadInput(cause, fix))
        at_fork = self.fork and self.fork.step == step.index and self.fork.text is not None
        call.source, call.edited = "edited" if at_fork else "served", True
        self.finish(call, Outcome(value))
        return Outcome(value)

    def _edited_reply(
        self, call: Call, codec: ModelCodec, step: Step, original: Any, text: str
    ) -> Any:
        prompt = wire.parse_prompt(call.action.wire or "chat", call.action.request)
        tools = [tool.name for tool in prompt.tools]
        reply = edits.parse_reply(text, tools, step.tool_calls).with_ids(call.key)
        sample = self.fork and samples.donated(self.fork, self.recording, self.job.journal)
        if whole := codec.adopt(self._restore(sample), reply):
            return whole
        failed = original is None or step.error
        return codec.write(reply) if failed else codec.revise(original, reply)

    def _copy(self, tool: Call, step: Step) -> None:
        effect = effect_of(step).model_copy(deep=True)
        if tool.recorded:
            effect.key = tool.key + effect.key.removeprefix(effect_of(tool.recorded).key)
        copy = step.model_copy(update={"source": "served", "effect": None, "seconds": 0.0})
        copy.started = self.seconds
        self.add(tool.scope, copy, effect, self.tape.request(step))
        self.tape.order.done(step.index)

    def _restore(self, data: Any) -> Any:
        """Restores secrets, and puts this run's fresh ids in place of the recorded ones."""
        return map_strings(super()._restore(data), self._aliases.renew)

    def _asks_the_same(self, call: Call, step: Step) -> bool:
        asked = self._aliases.revert(call.request)
        return drift.canonical(asked) == drift.canonical(self.tape.request(step))

    def _compare_result(self, call: Call, step: Step, outcome: Outcome) -> None:
        if error := outcome.error:
            now = f"{type(error).__name__}: {error}"
        else:
            now = call.action.codec.text(outcome.value)
        now = self.redactor.json(now)
        self._aliases.learn(step.text, now)
        if (now := self._aliases.revert(now)) != step.text:
            drifted = drift.steady(now) == drift.steady(step.text)
            self._differs(call, step, step.text, now, Match.DRIFTED if drifted else Match.CHANGED)

    def _differs(self, call: Call, step: Step, recorded: str, now: str, match: Match) -> None:
        # A diff of a long prompt is dear, and the first few say it all.
        if match is Match.CHANGED or sum(note.kind == "drift" for note in self.run.notes) < 3:
            diff = drift.diff(recorded, now, call.action.wire)
            what = f"{_name(step)} differs from the recording"
            if match is Match.CHANGED and not self.job.tolerant:
                self._diverge(step.index, f"{what[0].upper()}{what[1:]}.", diff)
            self.note("drift", f"Served, though {what}.", step.index, diff)

    def _unexpected(self, call: Call) -> NoReturn:
        recording, expected = self.recording, self.tape.missing
        if expected is None and recording.stopped:
            self.halt(recording.problem, recording.error or "The recording ends here.")
        action = call.action
        now = describe_call(call.scope.agent, action.kind, action.name)
        if expected is None:
            self._diverge(len(self.steps), f"The app goes on to {now}, past the recording's end.")
        diff = f"-{_name(expected)}\n+{now}"
        self._diverge(expected.index, f"The app comes to {now}, not {_name(expected)}.", diff)

    def _diverge(self, index: int, how: str, diff: str = "") -> NoReturn:
        self.note("changed", how, index, diff)
        self.halt(
            "diverged",
            f"The replay left the recording at step {index}. {how} "
            "If the app has changed, record it again.",
            diverged_at=index,
        )

    def _cannot_serve(self, step: Step, why: str) -> NoReturn:
        self.halt(
            "blocked",
            f"Step {step.index} cannot be replayed: {why}. If the tool is safe to run again, "
            f"say so in the scenario: `tools: {{{step.name}: rerun}}`.",
        )

    def _warn_of_lost_state(self, name: str) -> None:
        served = [tool for tool in self._served_tools if tool not in self.scenario.tools]
        if name in self._served_tools and name not in served:
            served.append(name)
        self._served_tools = {tool: None for tool in self._served_tools if tool not in served}
        if served:
            self.note(
                "state",
                f"{name} ran live after {', '.join(served)} had been served without running. "
                "If a served tool keeps state, that state is missing: give it the policy `rerun`.",
                len(self.steps),
            )


def _name(step: Step) -> str:
    return describe_call(step.agent, step.kind, step.name)
