"""A run as OTLP JSON, for the trace viewers that people have.

Spans carry the GenAI conventions, and OpenInference's kind, input and output for the viewers that
read those. A model's span holds only the messages since the last model call: whole prompts would
grow with the square of the run's length.
"""

import json
import time
from hashlib import sha256
from itertools import groupby
from typing import Any

from dover.text import as_text, encodable
from dover.trace.model import Run, Step

Json = dict[str, Any]

VERSION = 1
RUN, STEP, TEXT = "dover.run", "dover.step", "output.value"
# No checks: their texts may hold the expected answer.
RUN_FIELDS = ("id", "created", "task", "status", "output", "error", "seconds", "system_prompts")

# The conventions name the API that a client speaks, whoever serves it.
_PROVIDERS = {
    "chat": "openai",
    "responses": "openai",
    "gemini": "gcp.gen_ai",
    "converse": "aws.bedrock",
    "invoke": "aws.bedrock",
}
_INTERNAL, _CLIENT = 1, 3
_ERROR = 2
_TICK = 1_000_000
"""Nanoseconds given to a step that has no time of its own, so that viewers keep the order."""
_LATEST = 2**63 - 1


def dumps(run: Run) -> str:
    """A run as one line of OTLP JSON, as the collector's file exporter writes it."""
    resource = {"attributes": _attributes({"service.name": "dover"})}
    scope = {"scope": {"name": "dover"}, "spans": _Trace(run).spans()}
    return _json({"resourceSpans": [{"resource": resource, "scopeSpans": [scope]}]}) + "\n"


class _Trace:
    def __init__(self, run: Run) -> None:
        self._run = run
        content = _json([run.id, [step.text for step in run.steps]])
        self._id = sha256(content.encode()).hexdigest()[:32]
        self._began = int((run.created.timestamp() if run.created else time.time()) * 1e6) * 1000
        self._times = _times(run.steps)
        self._instructions = {agent: run.instructions(agent) for agent in run.agents}

    def spans(self) -> list[Json]:
        """A root, a span for each turn of an agent, and a span for each step within it."""
        spans = [self._root()]
        heard: list[Step] = []
        for agent, group in groupby(self._run.steps, lambda step: step.agent):
            steps = list(group)
            parent = "run"
            if any(step.kind in ("model", "tool") for step in steps):
                parent = f"turn {steps[0].index}"
                about = _operation("invoke_agent", "AGENT", agent) | _provider(steps)
                spans.append(self._span(parent, "run", f"invoke_agent {agent}", steps, about))
            for step in steps:
                spans.append(self._step(step, parent, heard))
                if step.kind == "model":
                    heard = []
                heard.append(step)
        return spans

    def _root(self) -> Json:
        run = self._run
        head = run.model_dump(include=set(RUN_FIELDS), exclude_none=True) | {
            "version": VERSION,
            "steps": len(run.steps),
            "system_prompts": run.system_prompts
            | {a: t for a, t in self._instructions.items() if t},
        }
        attributes = _operation("invoke_workflow", "CHAIN", None) | {
            "input.value": None if run.task is None else as_text(run.task),
            "output.value": run.output,
            RUN: _json(head),
        }
        problem = run.error or ("The run failed." if run.status == "failed" else None)
        return self._span("run", None, f"invoke_workflow {run.id}", run.steps, attributes, problem)

    def _step(self, step: Step, parent: str, heard: list[Step]) -> Json:
        if step.kind == "model":
            name, attributes = f"chat {step.name or ''}".strip(), self._model(step, heard)
        elif step.kind == "tool":
            name, attributes = f"execute_tool {step.name or ''}".strip(), _tool(step)
        else:
            name, attributes = f"{step.kind} {step.agent}", _operation(None, "CHAIN", step.agent)
        own = step.model_dump(exclude={"text", "effect"}, exclude_defaults=True)
        attributes |= {TEXT: step.text, STEP: _json(own)}
        span = self._span(f"step {step.index}", parent, name, [step], attributes, step.error)
        return span | {"kind": _CLIENT} if step.kind == "model" else span

    def _model(self, step: Step, heard: list[Step]) -> Json:
        instructions = self._instructions.pop(step.agent, None)  # Once for each agent.
        reason = "error" if step.error else "tool_call" if step.tool_calls else "stop"
        return _operation("chat", "LLM", step.agent) | {
            **_provider([step]),
            "gen_ai.request.model": step.name,
            "gen_ai.system_instructions": _json([_text(instructions)]) if instructions else None,
            "gen_ai.input.messages": _json([_message(each) for each in heard]),
            "gen_ai.output.messages": _json([_message(step) | {"finish_reason": reason}]),
            "gen_ai.usage.input_tokens": step.usage and step.usage.input,
            "gen_ai.usage.output_tokens": step.usage and step.usage.output,
            "input.value": heard[-1].text if heard else None,
        }

    def _span(
        self,
        key: str,
        parent: str | None,
        name: str,
        steps: list[Step],
        attributes: Json,
        error: str | None = None,
    ) -> Json:
        times = [self._times[step.index] for step in steps] or [(0, 0)]
        start = 0 if parent is None else min(start for start, _ in times)
        end = max(end for _, end in times)
        return {
            "traceId": self._id,
            "spanId": self._span_id(key),
            **({"parentSpanId": self._span_id(parent)} if parent else {}),
            "name": name,
            "kind": _INTERNAL,
            "startTimeUnixNano": str(min(max(self._began + start, 0), _LATEST)),
            "endTimeUnixNano": str(min(max(self._began + end, 0), _LATEST)),
            "attributes": _attributes(attributes),
            "status": {"code": _ERROR, "message": error} if error else {},
        }

    def _span_id(self, key: str) -> str:
        return sha256(f"{self._id} {key}".encode()).hexdigest()[:16]


def _times(steps: list[Step]) -> list[tuple[int, int]]:
    """When each step started and ended, in nanoseconds from the start of the run."""
    times = []
    end = 0
    for step in steps:
        start = end if step.started is None else int(step.started * 1e9)
        end = start + (_TICK if step.seconds is None else max(int(step.seconds * 1e9), 0))
        times.append((start, end))
    return times


def _operation(name: str | None, kind: str, agent: str | None) -> Json:
    return {
        "gen_ai.operation.name": name,
        "gen_ai.agent.name": agent,
        "openinference.span.kind": kind,
    }


def _provider(steps: list[Step]) -> Json:
    """The conventions require a provider, which a run read from a log does not know."""
    wire = next((step.effect.wire for step in steps if step.effect and step.effect.wire), "unknown")
    return {"gen_ai.provider.name": _PROVIDERS.get(wire, wire)}


def _tool(step: Step) -> Json:
    arguments = None if step.arguments is None else as_text(step.arguments)
    return _operation("execute_tool", "TOOL", step.agent) | {
        "gen_ai.tool.name": step.name,
        "gen_ai.tool.call.id": step.call_id,
        "gen_ai.tool.call.arguments": arguments,
        "gen_ai.tool.call.result": step.text,
        "input.value": arguments,
    }


def _message(step: Step) -> Json:
    if step.kind == "tool":
        result = {"type": "tool_call_response", "id": step.call_id, "response": step.text}
        return {"role": "tool", "parts": [result]}
    words = step.text.removesuffix("\n".join(map(str, step.tool_calls))).removesuffix("\n")
    calls = [{"type": "tool_call", **call.model_dump()} for call in step.tool_calls]
    role = "assistant" if step.kind == "model" else "system" if step.agent == "system" else "user"
    return {"role": role, "name": step.agent, "parts": ([_text(words)] if words else []) + calls}


def _text(content: str) -> Json:
    return {"type": "text", "content": content}


def _attributes(values: Json) -> list[Json]:
    # OTLP spells 64-bit integers as strings.
    return [
        {"key": key, "value": {"intValue" if isinstance(value, int) else "stringValue": str(value)}}
        for key, value in values.items()
        if value is not None
    ]


def _json(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=str)
    return encodable(text)
