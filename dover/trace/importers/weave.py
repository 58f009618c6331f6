"""Turning a trace into a run.

Each prompt repeats the conversation so far. So model and tool spans give the steps, and prompts
add only what no span reports: the task, a person's turns, and results that were not traced.
"""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from dover.text import as_text, count
from dover.trace.importers.grouping import began, group
from dover.trace.importers.messages import Said, ToolResult
from dover.trace.importers.payloads import (
    SHORTEST_QUOTE,
    quotes,
    read_answer,
    read_arguments,
    read_history,
    read_instructions,
    read_prompt,
    read_question,
)
from dover.trace.importers.spans import Span, SpanRun, SpanTree, calls, link, recover_replies
from dover.trace.importers.transcript import OUTPUT, StepCollector
from dover.trace.importers.values import Unreadable, mapping
from dover.trace.model import Run, Step
from dover.trace.prompt import ToolCall

_RAISE_THE_LIMIT = "Raise the tracer's limit, such as OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT."
_RECENT = 8
_OPENING = 60


def read_spans(spans: list[Span], origin: str, how_to_record: str) -> list[Run]:
    """A run for each trace, oldest first. `how_to_record` says how to turn content on."""
    for span in spans:
        span.read_output()
    runs = [run for trace in group(spans) if (run := _run(trace, origin)).steps or run.notes]
    if any(step.text.strip() for run in runs for step in run.steps if step.kind != "task"):
        return runs
    if any(span.cut_off for span in spans):
        raise Unreadable("has spans whose messages are cut off.", _RAISE_THE_LIMIT)
    if any(step.error for run in runs for step in run.steps):
        return runs
    raise Unreadable(
        f"has {count(len(spans), 'span')} but no message content: "
        "no model's reply or tool's result was recorded.",
        how_to_record,
    )


def _run(trace: list[Span], origin: str) -> Run:
    linked = link(trace)
    spans = calls(linked, trace)
    outer = [span for span in (spans[0].ancestors() if spans else linked) if span.kind == "other"]
    asked = filter(None, (read_question(span.input) for span in outer))
    task = next((text for text in asked if not _comes_later(text, spans)), None)
    output = next(filter(None, (read_answer(span.output) for span in outer[:1])), None)
    start, end = began(trace), max(span.end or 0 for span in trace)
    recover_replies(spans)
    weaver = _Weaver(spans, start)
    notes = _notes(trace, spans)
    if any(span.reply or span.result or (span.error and span.input) for span in spans):
        weaver.weave(task)
    elif outer and (output or read_history(outer[0].output)):
        weaver.summarise(outer[0], task, output)
        notes.append("No call's content was traced, so the steps are the app's input and output.")
    crash = next((span.error for span in outer[:1]), None)
    run = weaver.transcript.run(
        origin,
        id=(spans or trace)[0].trace,
        task=task or _latest_question(spans),
        output=output or _structured_answer(outer, spans),
        error=crash,
        status="failed" if crash else None,
        created=datetime.fromtimestamp(start, UTC) if start else None,
        seconds=round(max(end - start, 0), 6) if start else None,
        notes=notes,
    )
    return SpanRun(**dict(run), tree=SpanTree(linked, spans))


def _comes_later(text: str, spans: list[Span]) -> bool:
    """Whether `text` was said in mid-run. OpenInference takes the last message for the input."""
    models = [span for span in spans if span.kind == "model"]
    if not models[1:]:
        return False
    opening, closing = (
        [said.text for said in _prompt(span) if said.role == "user" and said.text]
        for span in (models[0], models[-1])
    )
    return (
        bool(opening) and text not in opening and closing[:1] + closing[-1:] == [opening[0], text]
    )


def _latest_question(spans: list[Span]) -> str | None:
    """The message that this run answers, where its first prompt starts with earlier turns."""
    prompt = next((_prompt(span) for span in spans if span.kind == "model"), [])
    answers = [n for n, said in enumerate(prompt) if said.role == "assistant" and not said.calls]
    after = prompt[answers[-1] :] if answers else []
    asked = (said.text for said in after if said.role == "user" and not OUTPUT.match(said.text))
    return next(filter(None, asked), None)


def _structured_answer(outer: list[Span], spans: list[Span]) -> str | None:
    """What the app returned, where the model gave its answer as a call that no tool took."""
    reply = spans[-1].reply if spans else None
    return as_text(outer[0].output) if reply and reply.calls and outer and outer[0].output else None


def _notes(trace: list[Span], spans: list[Span]) -> list[str]:
    notes = []
    if (joined := len({span.trace for span in spans})) > 1:
        notes.append(f"Joined {joined:,} traces, which are parts of one conversation.")
    if blank := sum(span.kind == "model" and not (span.reply or span.error) for span in spans):
        notes.append(f"Left out {count(blank, 'model call')} with no recorded reply.")
    if cut := sum(span.cut_off for span in spans):
        notes.append(f"The messages of {count(cut, 'span')} are cut off. {_RAISE_THE_LIMIT}")
    if overfull := sum(span.overfull for span in spans):
        notes.append(
            f"The attributes of {count(overfull, 'span')} are cut off. "
            "Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT."
        )
    if unended := sum(span.start is not None and span.end is None for span in trace):
        notes.append(f"The trace may be cut off: {count(unended, 'span')} never ended.")
    return notes


class _Weaver:
    def __init__(self, spans: list[Span], start: float) -> None:
        self.transcript = StepCollector()
        self._spans = spans
        self._start = start
        self._said: Counter[str] = Counter()
        """How often each text, and each tool call, has been a step."""
        self._from_prompts: dict[tuple[str | None, str], Step] = {}
        """Results that a prompt showed before their span came up, as clocks may disagree."""
        self._results = 0
        """How many steps are tool results."""
        self._blank: list[tuple[Span, ToolResult]] = []
        """Tool calls whose spans lack a result, which a later prompt may show."""
        self._unnamed: dict[str, str] = {}
        agents = {span.agent for span in spans if span.kind == "model"}
        self._sole_agent = (agents.pop() if len(agents) == 1 else None) or "assistant"
        """Who is taken to have given a reply that only a prompt's history shows."""

    def weave(self, task: str | None) -> None:
        # A router's prompt may be instructions only, and then a later one holds the task.
        prompts = ((span, _prompt(span)) for span in self._spans if span.kind == "model")
        opening, prompt = next(
            (pair for pair in prompts if any(said.role == "user" for said in pair[1])), (None, [])
        )
        asked = next((n for n, said in enumerate(prompt) if _asks(said, task)), None)
        if asked is None and task:
            self._note(self.transcript.heard("user", task))
        elif asked and all(said.role in ("system", "user") for said in prompt[:asked]):
            # The app put these before the task, so they instruct, whatever their role.
            for said in prompt[:asked]:
                said.role = "system"
                self._said[said.text.strip()] += 1
        if opening and (asked is not None or not task):
            self._hear(prompt, self._agent(opening, prompt))
        for span in self._spans:
            if span.kind == "model":
                self._model(span, prompt if span is opening else _prompt(span))
            else:
                self._tool(span)
        self._close_blanks()

    def summarise(self, root: Span, task: str | None, output: str | None) -> None:
        """For a trace with no calls in it: what went in and what came out."""
        history = read_history(root.output)
        if task and not any(_asks(said, task) for said in history):
            self.transcript.heard("user", task)
        for said in history:
            self.transcript.say(said)
        if output and not history:
            self.transcript.add(root.agent or root.name or "assistant", "message", output)

    def _model(self, span: Span, prompt: list[Said]) -> None:
        agent = self._agent(span, prompt)
        self._hear(prompt, agent)
        self._close_blanks(agent)
        if span.reply or span.error:
            reply = span.reply or Said("assistant")
            details: dict[str, Any] = {"name": span.model, "usage": span.usage, "error": span.error}
            span.step = self.transcript.reply(reply, agent, **details, **self._timing(span))
            self._note(span.step, reply.text)

    def _tool(self, span: Span) -> None:
        result = span.result or ToolResult(span.error or "")
        result.call_id, result.name = span.call_id or result.call_id, span.name or result.name
        result.arguments = read_arguments(span.input)
        if not self.transcript.awaiting(result, span.agent):
            for key in (result.call_id, ""), (result.name, result.text), ("tool", result.text):
                if step := self._from_prompts.pop(key, None):
                    step.error, span.step = span.error or step.error, step
                    return
        elif not (span.result or span.error):
            self._blank.append((span, result))
            return
        self._result(span, result)

    def _result(self, span: Span, result: ToolResult) -> None:
        if not (span.result or span.error):
            self.transcript.leave_out("tool result", "that the trace does not hold")
        details = {"error": span.error, **self._timing(span)}
        span.step = self.transcript.results([result], result.text, span.agent, **details)
        self._note(span.step)

    def _close_blanks(self, agent: str | None = None) -> None:
        """Add the calls of `agent`, or of all agents, whose results no prompt has shown."""
        waiting, self._blank = self._blank, []
        for span, result in waiting:
            if found := self.transcript.awaiting(result, span.agent):
                if agent in (None, found[0]):
                    self._result(span, result)
                else:
                    self._blank.append((span, result))

    def _hear(self, prompt: list[Said], agent: str) -> None:
        """Add what is in a prompt and is not yet a step."""
        if instructions := "\n\n".join(said.text for said in prompt if said.role == "system"):
            self.transcript.system_prompts.setdefault(agent, instructions)
        replies = [n for n, said in enumerate(prompt) if said.role == "assistant"]
        last_reply = replies[-1] if replies else -1
        seen: Counter[str] = Counter()
        after_news, results = False, 0
        for position, said in enumerate(prompt):
            if said.role == "system":
                continue
            for result in said.results:
                results += 1
                recent = after_news or position > last_reply
                if results > self._results or (recent and self.transcript.awaiting(result, agent)):
                    self._untraced(result, agent)
            keys = [said.text.strip()] if said.text.strip() else list(map(str, said.calls))
            seen.update(keys)
            new = any(seen[key] > self._said[key] for key in keys) and not self._is_known(said)
            if new:
                opens = not replies or position < replies[0]
                self._add(said, agent, opens=opens, reworded=after_news and self._at_work(agent))
            if said.role == "assistant":
                after_news = new

    def _is_known(self, said: Said) -> bool:
        """Apps respell the text and the arguments of a reply, but keep the ids of its calls."""
        return bool(said.calls) and all(self._said[_key(call)] for call in said.calls)

    def _at_work(self, agent: str) -> bool:
        """Whether the agent's last traced reply called a tool, and so spoke to no person."""
        steps = reversed(self.transcript.steps[-_RECENT:])
        last = next((step for step in steps if step.kind == "model"), None)
        return bool(last and last.agent == agent and last.tool_calls)

    def _untraced(self, result: ToolResult, agent: str) -> None:
        step = self.transcript.results([result], result.text, agent)
        self._from_prompts[step.name, step.text] = step
        if step.call_id:
            self._from_prompts[step.call_id, ""] = step
        self._note(step)

    def _add(self, said: Said, agent: str, *, opens: bool, reworded: bool) -> None:
        """Add a message of a prompt. It is `reworded` if the app put it in a result's place."""
        said.results = []
        steps = self.transcript.steps
        if said.role != "user":
            # No span reports it, so it may be an earlier turn, an example or the app's own words.
            speaker = said.name or (self._sole_agent if said.role == "assistant" else said.role)
            self._note(self.transcript.reply(said, speaker, "message"), said.text)
        elif caller := self._passed_on(said, agent):
            self._note(self.transcript.results([ToolResult(said.text)], said.text, caller))
        elif not opens and (reworded or OUTPUT.match(said.text)):
            result = ToolResult(said.text)
            last = next((step for step in reversed(steps) if step.kind != "message"), None)
            if self.transcript.awaiting(result, agent) or not (last and last.kind == "tool"):
                self._note(self.transcript.results([result], said.text, agent))
            elif last.text.strip() in said.text:
                self._said[said.text.strip()] += 1
            else:
                self._note(self.transcript.add(agent, "message", said.text))
        elif template := self._template(said.text):
            self._said[said.text.strip()] += 1
            if self.transcript.system_prompts.setdefault(agent, template) != template:
                self.transcript.leave_out("prompt", "that the app wrote around earlier steps")
        elif opens and self.transcript.begun and not said.name:
            self._note(self.transcript.add(agent, "message", said.text))
        else:
            self._note(self.transcript.heard(said.name or "user", said.text))

    def _passed_on(self, said: Said, listener: str) -> str | None:
        """The agent whose open call `said` answers.

        AutoGen traces no results. The next agent hears them as the caller's words, and some
        tracers drop the caller's name.
        """
        ran = (span.agent for span, _ in self._blank[-1:] if span.agent != listener)
        caller = said.name or next(ran, None)
        last = self.transcript.steps[-1:]
        return caller if any(step.agent == caller and step.tool_calls for step in last) else None

    def _template(self, text: str) -> str | None:
        """The app's own words, if it wrote `text` around earlier steps: "Review: [step 3]"."""
        steps, template = self.transcript.steps, text
        for step in reversed(steps[:1] + steps[-_RECENT:]):
            if step.kind != "human" and quotes(text, step.text):
                template = template.replace(step.text.strip(), f"[step {step.index}]")
        return None if template == text else template

    def _note(self, step: Step, words: str | None = None) -> None:
        self._said[(step.text if words is None else words).strip()] += 1
        self._results += step.kind == "tool"
        for call in step.tool_calls:
            self._said.update([str(call), _key(call)] if call.id else [str(call)])
            # An agent that is used as a tool gets its arguments as its prompt.
            for value in mapping(call.arguments).values():
                text = as_text(value).strip()
                self._said[text] = max(self._said[text], len(text) >= SHORTEST_QUOTE)

    def _agent(self, span: Span, prompt: list[Said]) -> str:
        """Agents that the trace does not name are told apart by how their instructions start."""
        if span.agent:
            return span.agent
        start = next((said.text[:_OPENING] for said in prompt if said.role == "system"), "")
        number = len(self._unnamed) + 1
        if not start and self._unnamed:
            return "assistant"
        return self._unnamed.setdefault(start, f"assistant-{number}" if number > 1 else "assistant")

    def _timing(self, span: Span) -> dict[str, Any]:
        if span.start is None:
            return {}
        seconds = None if span.end is None else round(max(span.end - span.start, 0), 6)
        return {"started": round(span.start - self._start, 6), "seconds": seconds}


def _prompt(span: Span) -> list[Said]:
    prompt = read_prompt(span.input)
    if any(said.role == "system" for said in prompt):
        return prompt
    return [*read_instructions(span.instructions), *prompt]


def _key(call: ToolCall) -> str:
    return f"{call.name} #{call.id}"


def _asks(said: Said, task: str | None) -> bool:
    return said.role == "user" and task is not None and said.text.strip() == task.strip()
