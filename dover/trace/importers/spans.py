"""A tracer's tree of spans, cut down to the model calls and tool calls that are steps."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import Field, InstanceOf

from dover.text import as_text
from dover.trace.importers.messages import Said, ToolResult
from dover.trace.importers.payloads import read_prompt, read_reply, read_result
from dover.trace.importers.values import Json, word
from dover.trace.model import Run, Step
from dover.trace.prompt import Usage

SpanKind = Literal["model", "tool", "other"]

# The nodes inside LangGraph's ready-made agents, and spans that are named after no agent.
_INNER_NODES = ("agent", "model", "tools")
_PLUMBING = re.compile(r"Runnable|(LangGraph|turn|Span|call_llm)$|.*[^\w -]|(GET|POST)\b")
_NAME_LIMIT = 200
_THREAD_KEYS = (
    *("thread_id", "conversation_id", "gen_ai.conversation.id"),
    *("session_id", "sessionId", "session.id", "langfuse.session.id"),
)


@dataclass(eq=False, slots=True)
class Span:
    trace: str
    id: str
    parent: str | None = None
    name: str = ""
    kind: SpanKind = "other"
    start: float | None = None
    end: float | None = None
    agent: str | None = None
    input: Any = None
    output: Any = None
    instructions: Any = None
    model: str | None = None
    usage: Usage | None = None
    call_id: str | None = None
    error: str | None = None
    cut_off: bool = False
    """Whether the span's messages ended at the tracer's length limit, and were dropped."""
    overfull: bool = False
    """Whether it had more attributes than the tracer allows, and lost some."""
    tracer: str | None = None
    """The library that wrote it. Two that are on at once report each call twice."""
    thread: str | None = None
    """The conversation that its trace is a turn of."""

    above: "Span | None" = field(default=None, repr=False)
    reply: Said | None = None
    result: ToolResult | None = None
    step: Step | None = field(default=None, repr=False)

    def read_output(self) -> None:
        if self.kind == "model":
            self.reply = read_reply(self.output)
        elif self.kind == "tool":
            result = read_result(self.output)
            self.result = None if self.error and result and not result.text else result

    def ancestors(self) -> "list[Span]":
        """From the root down."""
        line, span = [], self.above
        while span:
            line.append(span)
            span = span.above
        return line[::-1]


@dataclass
class SpanTree:
    """The spans of one run. They are no part of its identity: two readings of a file are equal."""

    linked: list[Span] = field(compare=False)
    """All of them, with parents before children."""
    calls: list[Span] = field(compare=False)
    """The model calls and tool calls, in order."""


class SpanRun(Run):
    """A run with the spans that it was read from, which hold more than its steps do."""

    tree: InstanceOf[SpanTree] = Field(exclude=True, repr=False)


def thread_in(fields: Json) -> str | None:
    """The conversation's id in a span's attributes or metadata."""
    return word(*map(fields.get, _THREAD_KEYS))


def graph_agent(metadata: Json) -> str | None:
    """The agent that LangGraph's metadata places a span in."""
    if name := word(metadata.get("lc_agent_name")):
        return name
    path = word(metadata.get("langgraph_checkpoint_ns"), metadata.get("langgraph_node")) or ""
    nodes = [node.partition(":")[0] for node in path.split("|")]
    own = [node for node in nodes if node not in _INNER_NODES and not node.isdigit()]
    return "/".join(own) or (nodes[0] if nodes in (["agent"], ["model"]) else None)


def link(spans: list[Span]) -> list[Span]:
    """The spans with parents before children, each once and knowing its parent."""
    by_id = {(span.trace, span.id): span for span in spans}
    roots = _sole_roots(by_id.values())
    children = defaultdict(list)
    for span in by_id.values():
        # An export may leave a span's parent out, but the span is still under its trace's root.
        above = by_id.get((span.trace, span.parent or ""), roots.get(span.trace))
        children[above if span.parent else None].append(span)
    linked: dict[Span, None] = {}
    # Spans whose parents form a ring hang from no root, and are picked up last.
    for root in [*children[None], *by_id.values()]:
        queue = [] if root in linked else [root]
        for span in queue:
            linked[span] = None
            for child in children[span]:
                if child not in linked:
                    child.above = span
                    queue.append(child)
    return list(linked)


def _sole_roots(spans: Iterable[Span]) -> dict[str, Span]:
    tops = defaultdict(list)
    for span in spans:
        if not span.parent:
            tops[span.trace].append(span)
    return {
        trace: top for trace, (top, *others) in tops.items() if top.kind == "other" and not others
    }


def calls(linked: list[Span], order: list[Span]) -> list[Span]:
    """The model and tool spans, each call once, in the order that they happened.

    `order` is the file's own, which decides where times do not.
    """
    _name_agents(linked)
    steps = {span for span in linked if span.kind != "other"} - _wrappers(linked)
    # OpenInference marks a handoff with a tool's span that holds neither the call nor its result.
    kept = [span for span in order if span in steps and not span.name.startswith("handoff to ")]
    if all(span.start for span in kept):
        kept.sort(key=_when)
    latest: dict[object, Span] = {}
    once = []
    for span in kept:
        earlier = latest.get(_content(span))
        if not (earlier and reported_twice(earlier, span)):
            latest[_content(span)] = span
            once.append(span)
    return once


def recover_replies(spans: list[Span]) -> None:
    """Take a reply that its own span lacks from the agent's next prompt."""
    known = {"", *(span.reply.shown for span in spans if span.reply)}
    previous: dict[str | None, Span] = {}
    for span in (span for span in spans if span.kind == "model"):
        blank, previous[span.agent] = previous.get(span.agent), span
        if blank is None or blank.reply or blank.error:
            continue
        before, after = read_prompt(blank.input), read_prompt(span.input)
        replies = [said for said in after[len(before) :] if said.role == "assistant" and said.shown]
        if replies and before and after[len(before) - 1].shown == before[-1].shown:
            blank.reply = replies[0]
        elif replies and not before and replies[-1].shown not in known:
            blank.reply = replies[-1]
            known.add(blank.reply.shown)


def _when(span: Span) -> tuple[float, float]:
    """A model's span may outlast the tools that it calls, and a tool's may enclose an agent."""
    start = span.start or 0.0
    end = max(span.end or start, start)
    return (start if span.kind == "model" else end), end


def _name_agents(linked: list[Span]) -> None:
    """Hand each agent's name down. With none, a call is named after the function that made it."""
    guessed: set[Span] = set()
    for span in linked:
        above = span.above
        if span.agent or above is None:
            continue
        span.agent = above.agent
        if above.kind == "tool" and span.kind != "tool":
            span.agent = f"{above.agent or 'assistant'}/{above.name}"[-_NAME_LIMIT:]
        elif above.agent is None or above in guessed:
            guessed.add(span)
            if span.kind == "other" and span.name and not _PLUMBING.match(span.name):
                span.agent = span.name


def _wrappers(linked: list[Span]) -> set[Span]:
    """The spans that only enclose other spans of the same calls, which get what they lack."""
    inside: defaultdict[Span | None, list[Span]] = defaultdict(list)
    places = {span: place for place, span in enumerate(linked)}
    wrappers = set()
    for span in reversed(linked):
        below = inside.pop(span, [])
        if span.kind != "other":
            inner = [other for other in below if _may_wrap(span, other)]
            if inner and not _is_a_call_itself(span, inner):
                wrappers.add(span)
                _hand_down(span, sorted(inner, key=lambda each: (_when(each), places[each])))
                below = inner
            else:
                below = [span]
        inside[span.above] += below
    return wrappers


def _may_wrap(outer: Span, inner: Span) -> bool:
    same_id = outer.call_id is not None and outer.call_id == inner.call_id
    same_tool = same_id or inner.name in (outer.name, *outer.name.split()[-1:])
    return outer.kind == inner.kind and (outer.kind == "model" or same_tool)


def _is_a_call_itself(outer: Span, inner: list[Span]) -> bool:
    """A model's span may stay open while the agent that it hands over to runs."""
    replies = [span.reply for span in inner if span.reply]
    if not (outer.reply and outer.reply.calls and replies):
        return False
    repeated = outer.reply.calls[0].name in {call.name for said in replies for call in said.calls}
    return not repeated and any(span.agent != outer.agent for span in inner)


def _hand_down(outer: Span, inner: list[Span]) -> None:
    """A wrapper's input is its first call's, and its output is its last call's."""
    opening, last = inner[0], inner[-1]
    if opening is last:
        last.usage, last.call_id = last.usage or outer.usage, last.call_id or outer.call_id
        if outer.reply and outer.reply.calls and not (last.reply and last.reply.calls):
            # The inner tracer saved the text alone.
            last.input, last.reply = outer.input or last.input, outer.reply
    opening.input = opening.input or outer.input
    if not (last.reply or last.result or last.error):
        last.reply, last.result, last.error = outer.reply, outer.result, outer.error


def _content(span: Span) -> object:
    """What two reports of one call have in common."""
    if span.reply:
        return span.reply.shown
    if span.result:
        return span.name, span.result.text
    return (span.kind, as_text(span.input)) if span.input else None


def reported_twice(first: Span, second: Span) -> bool:
    if first.tracer == second.tracer or not _content(first):
        return False
    overlap = max(first.start or 0, second.start or 0) < min(first.end or 0, second.end or 0)
    return overlap and _content(first) == _content(second)
