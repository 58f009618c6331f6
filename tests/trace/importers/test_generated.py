"""Generated traces give one step for each real call, and a note for whatever is left out.

A conversation is drawn first, then written as a tracer with some of the habits seen in the wild.
DOVER_FUZZ sets the number of rounds.
"""

import json
import os
import random
from dataclasses import dataclass, field

import pytest

from tests.support.logs import ROUNDS, conversation

HABITS = (
    "wrapper",
    "empty inner span",
    "second tracer",
    "template",
    "no tool span",
    "no result",
    "no reply",
    "no call id",
    "respelled",
    "shuffled",
)


@dataclass
class Call:
    kind: str
    name: str
    start: float
    input: object = None
    output: object = None
    call_id: str | None = None
    parent: str | None = "root"
    tracer: str = "framework"
    seconds: float = 5
    id: str = field(default_factory=lambda: os.urandom(8).hex())


def respelled(message):
    calls = [call | {"args": {**call["args"], "unit": None}} for call in message["tool_calls"]]
    return message | {"tool_calls": calls}


def traced(messages, habits, rng):
    spans = [Call("chain", "app", 1, id="root", parent=None, seconds=10 * len(messages) + 10)]
    calls = {call["id"]: call for message in messages for call in message.get("tool_calls", [])}

    def has(habit):
        return habit in habits and rng.random() < 0.6

    for position, message in enumerate(messages):
        start = 10 * position + 2
        if message["role"] == "assistant":
            prompt = [
                respelled(m) if "respelled" in habits and "tool_calls" in m else m
                for m in messages[:position]
            ]
            span = Call("llm", "chat", start, prompt, None if has("no reply") else message)
            if has("template"):
                spans.append(Call("prompt", "ChatPromptTemplate", start - 1, prompt, prompt))
        elif message["role"] == "tool" and not has("no tool span"):
            call = calls[message["tool_call_id"]]
            result = None if has("no result") else message["content"]
            call_id = None if "no call id" in habits else call["id"]
            span = Call("tool", call["name"], start, call["args"], result, call_id)
        else:
            continue
        spans.append(span)
        copy = {key: value for key, value in vars(span).items() if key != "id"}
        if has("wrapper"):
            spans.append(Call(**copy | {"parent": span.id}))
        elif has("empty inner span"):
            spans.append(Call(span.kind, span.name, start, parent=span.id))
        elif has("second tracer"):
            spans.append(Call(**copy | {"tracer": "client", "start": start + 0.5}))
    if "shuffled" in habits:
        rng.shuffle(spans)
    return spans


def encoded(value):
    return value if value is None or isinstance(value, str) else json.dumps(value)


def openinference(span):
    kind = "UNKNOWN" if span.kind == "prompt" else span.kind.upper()
    given = "input.value" if span.kind == "tool" else "llm.input_messages"
    return {
        "openinference.span.kind": kind,
        "tool.id": span.call_id,
        given: encoded(span.input),
        "output.value": encoded(span.output),
    }


def genai(span):
    if span.kind == "tool":
        return {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": span.name,
            "gen_ai.tool.call.id": span.call_id,
            "gen_ai.tool.call.arguments": encoded(span.input),
            "gen_ai.tool.call.result": span.output,
        }
    return {
        "gen_ai.operation.name": "chat" if span.kind == "llm" else "task",
        "gen_ai.input.messages": encoded(span.input),
        "gen_ai.output.messages": encoded(span.output and [span.output]),
    }


def times(span):
    return {"start_time": 1e9 + span.start, "end_time": 1e9 + span.start + span.seconds}


def otel(span, attributes):
    ids = {"trace_id": "t", "span_id": span.id, "parent_span_id": span.parent, "name": span.name}
    return ids | times(span) | {"attributes": attributes, "scope": {"name": span.tracer}}


def langsmith(span):
    return times(span) | {
        "id": span.id,
        "trace_id": "root",
        "parent_run_ids": list(dict.fromkeys(["root", span.parent])) if span.parent else [],
        "name": span.name,
        "run_type": span.kind.upper(),
        "inputs": {"messages": span.input} if isinstance(span.input, list) else span.input,
        "outputs": span.output and {"output": span.output},
        "extra": {"tool_call_id": span.call_id},
    }


def langfuse(span):
    named = {"gen_ai.tool.name": span.name, "gen_ai.tool.call.id": span.call_id}
    return times(span) | {
        "id": span.id,
        "traceId": "t",
        "parentObservationId": span.parent,
        "type": "GENERATION" if span.kind == "llm" else "SPAN",
        "name": f"running {span.name}",
        "input": span.input,
        "output": span.output,
        "metadata": {
            "attributes": named if span.kind == "tool" else {},
            "scope": {"name": span.tracer},
        },
    }


WRITERS = {
    "openinference": lambda span: otel(span, openinference(span)),
    "genai": lambda span: otel(span, genai(span)),
    "langsmith": langsmith,
    "langfuse": langfuse,
}


@pytest.mark.parametrize("writer", WRITERS)
def test_one_step_for_each_real_call(writer, read):
    # LangSmith's runs do not say which tracer wrote them.
    possible = [habit for habit in HABITS if (writer, habit) != ("langsmith", "second tracer")]
    for seed in range(ROUNDS):
        rng = random.Random(f"{writer} {seed}")
        messages, habits = conversation(rng), rng.sample(possible, rng.randint(0, 4))
        spans = traced(messages, habits, rng)
        if not any(span.kind == "llm" and span.output for span in spans):
            continue
        run = read([WRITERS[writer](span) for span in spans])
        case = f"seed {seed}, {habits}"

        def said(role, messages=messages):
            return [message for message in messages if message["role"] == role]

        def steps(*kinds, run=run):
            return [step for step in run.steps if step.kind in kinds]

        # Only the last reply is in no later prompt, so only it can be lost.
        last = max((span for span in spans if span.kind == "llm"), key=lambda span: span.start)
        lost = not any(
            span.output for span in spans if span.kind == "llm" and span.start > last.start - 1
        )
        notes = ["Left out 1 model call with no recorded reply."] if lost else []
        assert [note.text for note in run.notes] == notes, case
        assert [(step.prose, [call.id for call in step.tool_calls]) for step in steps("model")] == [
            (reply["content"], [call["id"] for call in reply.get("tool_calls", [])])
            for reply in said("assistant")[: -1 if lost else None]
        ], case
        assert sorted(step.text for step in steps("tool")) == sorted(
            result["content"] for result in said("tool")
        ), case
        asked = [message["content"] for message in said("user")]
        assert [step.text for step in steps("task", "human", "message")] == asked, case
