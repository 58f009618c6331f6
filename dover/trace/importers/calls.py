"""Gathering from a log what it takes to answer an app's calls: more than its steps hold."""

import re
from collections import Counter
from pathlib import Path
from typing import Any, Literal

from dover.text import as_text
from dover.trace import spelling
from dover.trace.importers import read_run, read_runs
from dover.trace.importers.messages import Said, read_message
from dover.trace.importers.payloads import read_answer, read_instructions, read_prompt
from dover.trace.importers.spans import Span, SpanRun
from dover.trace.importers.threads import history_length, thread_id, threads
from dover.trace.importers.values import dig, items, mapping, parsed
from dover.trace.model import Run, Step
from dover.trace.prompt import Message
from dover.trace.traced import CUT_OFF, NO_RESULT, Trace, TracedPrompt, TracedStep, Turn

_SHORTEST_LIMIT = 64
_ENVELOPE = re.compile(r'\W{1,4}(choices|generations|candidates|messages|role|id|lc)"')


def read_trace(path: Path, pick: str | None = None) -> Trace:
    """The conversation in a log. `pick` names a thread, or the run with which one is to end."""
    found = threads(read_runs(path))
    named = found if pick is None else [each for each in found if thread_id(each[0]) == pick]
    if len(named) == 1:
        return _as_trace(named[0])
    last = read_run(path, pick).id
    ends = ((each, at) for each in found for at, run in enumerate(each) if run.id == last)
    thread, end = next(ends)
    return _as_trace(thread[: end + 1])


def _as_trace(thread: list[Run]) -> Trace:
    """The runs of one conversation, with a turn for each."""
    steps: list[TracedStep] = []
    for run in thread:
        steps += _steps(run, len(steps))
    _find_gaps(steps)
    last, root = thread[-1], _root(thread[-1])
    outputs = [read_answer(root.output), parsed(root.output)] if root else []
    if root and _mirrors(last, root, "output"):
        outputs = []
    reply = next((each.step for each in reversed(steps) if each.step.kind == "model"), None)
    said = [reply.text, *(call.arguments for call in reply.tool_calls)] if reply else [last.output]
    return Trace(
        id=last.id,
        origin=last.origin,
        turns=[*map(_turn, thread)],
        steps=steps,
        outputs=[output for output in outputs if output not in (None, "", {})],
        last_words=said,
        by_framework=isinstance(last, SpanRun) and _is_frameworks(root, last.tree.linked),
        error=last.error,
        notes=[*dict.fromkeys(note.text for run in thread for note in run.notes)],
        last_turn=_as_trace([last]) if thread[1:] else None,
    )


def _root(run: Run) -> Span | None:
    """The span around all of a run's calls. A trace that was cut short may have lost it."""
    calls = run.tree.calls if isinstance(run, SpanRun) else []
    tops = {next(iter(span.ancestors()), span) for span in calls}
    return next((span for span in tops if span.kind == "other" and len(tops) == 1), None)


def _mirrors(run: Run, root: Span, side: Literal["input", "output"]) -> bool:
    """Whether the tracer copied a model's request or response to the root, in the app's place."""
    calls = run.tree.calls if isinstance(run, SpanRun) else []
    data = parsed(getattr(root, side))
    is_copy = (span.kind == "model" and parsed(getattr(span, side)) == data for span in calls)
    return isinstance(data, dict) and "messages" not in data and any(is_copy)


def _is_frameworks(root: Span | None, spans: list[Span]) -> bool:
    below = (span for span in spans if root and root in (span, span.above))
    return any(span.agent and span.agent not in (span.name, root and root.name) for span in below)


def _turn(run: Run) -> Turn:
    root = _root(run)
    given = parsed(root.input) if root and not _mirrors(run, root, "input") else None
    if isinstance(given, dict) and "cancellation_token" in given:  # These are a team's arguments.
        given = given.get("task")
    if isinstance(given, dict) and given and given.keys() <= {"args", "kwargs"}:
        arguments = [*items(given.get("args")), *mapping(given.get("kwargs")).values()]
        given = arguments[0] if arguments else None
    if isinstance(given, str) and root:
        # OpenInference saves {"question": text} as the text. A graph's output still has the key.
        state = mapping(parsed(root.output))
        given = next(({key: given} for key in state if state[key] == given), given)
    asked = [step.text for step in _history(run) if step.kind in ("task", "human")]
    text = asked[-1] if len(asked) > 1 and run.task == asked[0] else run.task
    resumed = dig(given, "input", "resume") or dig(given, "resume")
    if resumed is not None:
        return Turn(text=as_text(resumed), resumes=True)
    return Turn(text=text, input=_with_plain_messages(given))


def _history(run: Run) -> list[Step]:
    return run.steps[: history_length(run)] if isinstance(run, SpanRun) else []


def _with_plain_messages(value: Any) -> Any:
    """An app's input with its messages in OpenAI's form, which every framework takes."""
    if isinstance(value, dict) and "messages" in value:
        return value | {"messages": _with_plain_messages(value["messages"])}
    said = [read_message(item) for item in items(value)]
    if not said or not all(said):
        return value
    return [_plain_message(each) for each in said if each]


def _plain_message(said: Said) -> dict[str, Any]:
    if said.results:
        return {"role": "tool", "content": said.shown, "tool_call_id": said.results[0].call_id}
    calls = [
        {
            "id": call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": as_text(call.arguments)},
        }
        for call in said.calls
    ]
    return {"role": said.role, "content": said.text} | ({"tool_calls": calls} if calls else {})


def _steps(run: Run, start: int) -> list[TracedStep]:
    """`start` is the position of the first. A later turn's history is there already."""
    if not isinstance(run, SpanRun):
        return [TracedStep(step=step, trace=run.id) for step in run.steps]
    history = _history(run)
    steps = [TracedStep(step=step, trace=run.id, reported=False) for step in run.steps]
    if start:
        asked = [step.index for step in history if step.kind in ("task", "human")]
        turn = Step(index=max(asked, default=0), agent="user", kind="human", text="")
        turn.text = _turn(run).text or ""
        steps[: len(history)] = [TracedStep(step=turn, trace=run.id, reported=False)]
    else:
        _revive(steps[: len(history)])
    positions = {id(traced.step): at for at, traced in enumerate(steps, start)}
    spans = {
        span: positions[id(span.step)] for span in run.tree.calls if id(span.step) in positions
    }
    results = _ToldResults(steps)
    for span, position in spans.items():
        traced = steps[position - start]
        traced.reported, traced.raised = True, span.error
        enclosing = (spans.get(above) for above in span.ancestors()[::-1] if above.kind == "tool")
        traced.within = next(enclosing, None)
        if span.kind == "model":
            prompt = read_prompt(span.input)
            traced.prompt = _outline(prompt, span)
            results.hear(prompt, traced.step.index)
        else:
            traced.input, traced.output = parsed(span.input), span.output
            traced.gap = None if span.result or span.error else NO_RESULT
    _nest_in_untraced_tools(steps, start)
    return steps


def _revive(history: list[TracedStep]) -> None:
    """Makes the replies of earlier turns, which only a prompt shows, fit to answer calls."""
    asked = ""
    for traced in history:
        if traced.step.kind in ("task", "human"):
            asked = traced.step.text
        elif traced.step.kind == "message":
            traced.step = traced.step.model_copy(update={"kind": "model"})
            traced.prompt = TracedPrompt(latest=asked)


def _outline(prompt: list[Said], span: Span) -> TracedPrompt | None:
    if len(prompt) == 1 and prompt[0].text == as_text(parsed(span.input)):
        return None  # These are the arguments of the app's own function, and not its messages.
    whole = [*read_instructions(span.instructions), *prompt]
    system = dict.fromkeys(said.text for said in whole if said.role == "system")
    asked = [said.text for said in prompt if said.role == "user" and said.text]
    last = prompt[-1].results[-1] if prompt and prompt[-1].results else None
    result = Message(role="tool", text=last.text, call_id=last.call_id) if last else None
    return TracedPrompt.of("\n\n".join(system), asked, result)


class _ToldResults:
    """Gives each tool's step the text in which a model was told its result."""

    def __init__(self, steps: list[TracedStep]) -> None:
        self._waiting = [traced for traced in reversed(steps) if traced.step.kind == "tool"]
        self._by_id: dict[str | None, TracedStep] = {}

    def hear(self, prompt: list[Said], index: int) -> None:
        while self._waiting and self._waiting[-1].step.index < index:
            traced = self._waiting.pop()
            self._by_id[traced.step.call_id] = traced
        for said in reversed(prompt):
            if said.role == "assistant":
                break
            for result in said.results:
                if result.call_id and (answered := self._by_id.pop(result.call_id, None)):
                    answered.told = result.text
                    if _was_unwrapped(answered):
                        answered.step = answered.step.model_copy(update={"text": result.text})
                        answered.output = None


def _was_unwrapped(traced: TracedStep) -> bool:
    """Whether what was taken for a tracer's envelope, such as {"output": 1}, is the result."""
    saved = parsed(traced.output)
    return (
        isinstance(saved, dict)
        and saved != parsed(traced.step.text)
        and saved == spelling.as_data(traced.told or "")
    )


def _nest_in_untraced_tools(steps: list[TracedStep], start: int) -> None:
    """Where no span reports a tool, what others did between its call and its result is its own."""
    called: dict[str | None, int] = {}
    for at, traced in enumerate(steps):
        step = traced.step
        called |= {call.id: at for call in step.tool_calls if call.id}
        if step.kind == "tool" and not traced.reported and step.call_id in called:
            for inner in steps[called[step.call_id] + 1 : at]:
                if inner.step.agent != step.agent and inner.within is None:
                    inner.within = start + at


def _find_gaps(steps: list[TracedStep]) -> None:
    limit = _length_limit(steps)
    for traced in steps:
        step, told = traced.step, traced.told
        gap = traced.gap or _damage(step, step.text, limit)
        is_start = told and len(step.text) >= _SHORTEST_LIMIT and told.startswith(step.text)
        if told and told != step.text and (gap or is_start) and not _damage(step, told, limit):
            traced.step, traced.output, gap = step.model_copy(update={"text": told}), None, None
        traced.gap = gap


def _damage(step: Step, text: str, limit: int | None) -> str | None:
    if mask := spelling.mask_in(text):
        return f"is masked ({mask})"
    if len(text) == limit:
        return f"{CUT_OFF} at {limit:,} characters"
    # A model's own JSON may end early, where it ran out of tokens. That is no fault of the trace.
    is_data = step.kind == "tool" or (step.kind == "model" and _ENVELOPE.match(text))
    is_cut = spelling.cut_mark_in(text) or (is_data and spelling.is_open_json(text))
    return CUT_OFF if is_cut else None


def _length_limit(steps: list[TracedStep]) -> int | None:
    """The length at which a tracer cut texts without a mark, if the longest ones suggest one."""
    texts = {text for each in steps for text in (each.step.text, each.told or "")}
    texts |= {each.prompt.instructions for each in steps if each.prompt}
    longest = max(map(len, texts), default=0)
    unended = Counter(len(text) for text in texts if not text.rstrip().endswith((*".!?}]",)))
    # One text may have a round length by chance, so alone it needs a rounder one.
    units = (10, 64) if unended[longest] > 1 else (500, 512)
    is_round = unended[longest] and any(longest % unit == 0 for unit in units)
    return longest if is_round and longest >= _SHORTEST_LIMIT else None
