"""Which spans make up one run. That is usually a trace, but some apps scatter a run over many."""

import re
from collections import defaultdict

from dover.trace.importers.payloads import SHORTEST_QUOTE, quotes, read_prompt
from dover.trace.importers.spans import Span, reported_twice
from dover.trace.importers.values import mapping

# AutoGen starts a trace for each message, and names its spans after the team's id.
_TEAM = re.compile(r"autogen \w+ \S*?([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})")
_RECENT = 8


def group(spans: list[Span]) -> list[list[Span]]:
    """The spans of each run, oldest run first."""
    teams = {span.trace: found[1] for span in spans if (found := _TEAM.match(span.name))}
    traces = defaultdict(list)
    for span in spans:
        traces[teams.get(span.trace, span.trace)].append(span)
    runs, lone = [], []
    for trace in sorted(traces.values(), key=began):
        if len(trace) == 1 and trace[0].reply:
            lone += trace
        else:
            runs.append(trace)
    return sorted(runs + _conversations(_unreported(lone, runs)), key=began)


def began(spans: list[Span]) -> float:
    return min((span.start for span in spans if span.start), default=0.0)


def _unreported(lone: list[Span], runs: list[list[Span]]) -> list[Span]:
    """A client's tracer may repeat, outside the trace, a call that the framework's reports."""
    by_reply = defaultdict(list)
    for span in (span for run in runs for span in run if span.reply and lone):
        by_reply[_reply(span)].append(span)
    return [
        span
        for span in lone
        if not any(reported_twice(other, span) for other in by_reply[_reply(span)])
    ]


def _conversations(lone: list[Span]) -> list[list[Span]]:
    """With no span around them, calls are a trace each. Join those that carry on from another."""
    runs: list[list[Span]] = []
    latest: dict[str, list[Span]] = {}
    for position, span in enumerate(lone):
        prompt = [said for said in read_prompt(span.input) if said.role != "system"]
        heard = [said.shown for said in reversed(prompt) if said.shown in latest]
        if not heard and prompt:
            recent = reversed(lone[max(position - _RECENT, 0) : position])
            heard = [_reply(other) for other in recent if _leads_to(other, prompt[-1].text)]
        if not heard:
            runs.append([])
        run = latest[heard[0]] if heard else runs[-1]
        run.append(span)
        latest[_reply(span)] = run
    return runs


def _leads_to(earlier: Span, prompt: str) -> bool:
    """Whether a prompt quotes a reply, or is its argument to an agent that is used as a tool."""
    calls = earlier.reply.calls if earlier.reply else []
    passed = any(prompt in mapping(call.arguments).values() for call in calls)
    return (passed and len(prompt) >= SHORTEST_QUOTE) or quotes(prompt, _reply(earlier))


def _reply(span: Span) -> str:
    return span.reply.shown if span.reply else ""
