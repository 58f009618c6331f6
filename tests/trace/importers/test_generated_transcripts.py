"""Generated transcripts give one step for each real call, and a note for whatever is left out.

A conversation is drawn first, then written in each format, with the choices that its writer has.
"""

import json
import random
from itertools import groupby

import pytest

from tests.support.logs import ROUNDS, conversation

THOUGHT = "Let me think."


def drawn(rng):
    """A conversation where some replies come with reasoning, and results come in any order."""
    messages = []
    for role, group in groupby(conversation(rng), lambda message: message["role"]):
        group = list(group)
        rng.shuffle(group)
        for message in group:
            thought = THOUGHT if role == "assistant" and rng.random() < 0.3 else None
            messages.append({"tool_calls": [], "thought": thought} | message)
    return messages


def with_results(messages):
    """Each message that is no tool result, with the results that follow it."""
    pairs = []
    for message in messages:
        if message["role"] == "tool":
            pairs[-1][1].append(message)
        else:
            pairs.append((message, []))
    return pairs


def openai(messages, rng):
    def call(each):
        function = {"name": each["name"], "arguments": json.dumps(each["args"])}
        return {"id": each["id"], "type": "function", "function": function}

    return [
        {
            "role": message["role"],
            "content": message["content"] or rng.choice(["", None]),
            "reasoning_content": message["thought"],
            "tool_calls": list(map(call, message["tool_calls"])) or None,
            "tool_call_id": message.get("tool_call_id"),
        }
        for message in messages
    ]


def anthropic(messages, rng):
    def blocks(message):
        if message["role"] == "tool":
            content = rng.choice(
                [message["content"], [{"type": "text", "text": message["content"]}]]
            )
            yield {
                "type": "tool_result",
                "tool_use_id": message["tool_call_id"],
                "content": content,
            }
            return
        if message["thought"]:
            yield {"type": "thinking", "thinking": message["thought"], "signature": "AAAA"}
        if message["content"]:
            yield {"type": "text", "text": message["content"]}
        for call in message["tool_calls"]:
            yield {
                "type": "tool_use",
                "id": call["id"],
                "name": call["name"],
                "input": call["args"],
            }

    return [
        {"role": message["role"].replace("tool", "user"), "content": list(blocks(message))}
        for message in messages
    ]


def atif(messages, rng):
    def step(message, results):
        observed = [
            {"source_call_id": each["tool_call_id"], "content": each["content"]} for each in results
        ]
        return {
            "source": message["role"].replace("assistant", "agent"),
            "message": message["content"],
            "reasoning_content": message["thought"],
            "tool_calls": [
                {
                    "tool_call_id": call["id"],
                    "function_name": call["name"],
                    "arguments": call["args"],
                }
                for call in message["tool_calls"]
            ],
            "observation": {"results": observed} if observed else None,
        }

    steps = [step(*pair) | {"step_id": n} for n, pair in enumerate(with_results(messages), 1)]
    return {"schema_version": "ATIF-v1.7", "agent": {"name": "clerk"}, "steps": steps}


def pydantic_ai(messages, rng):
    names = {call["id"]: call["name"] for message in messages for call in message["tool_calls"]}

    def parts(message):
        if message["thought"]:
            yield {"part_kind": "thinking", "content": message["thought"]}
        if call_id := message.get("tool_call_id"):
            kind = rng.choice(["tool-return", "retry-prompt"])
            answered = {"tool_name": names[call_id], "tool_call_id": call_id}
            yield {"part_kind": kind, "content": message["content"], **answered}
        elif message["content"]:
            kind = "user-prompt" if message["role"] == "user" else "text"
            yield {"part_kind": kind, "content": message["content"]}
        for call in message["tool_calls"]:
            args = rng.choice([call["args"], json.dumps(call["args"])])
            named = {"tool_name": call["name"], "tool_call_id": call["id"]}
            yield {"part_kind": "tool-call", "args": args, **named}

    return [
        {
            "kind": "response" if is_reply else "request",
            "parts": [part for message in group for part in parts(message)],
        }
        for is_reply, group in groupby(messages, lambda message: message["role"] == "assistant")
    ]


def claude_code(messages, rng):
    """Each block is an entry, and a resumed session repeats the entries so far."""
    entries = [
        {
            "type": message["role"],
            "uuid": f"{position}-{place}",
            "sessionId": "s1",
            "message": message
            | {"content": [block]}
            | ({"id": f"m{position}"} if message["role"] == "assistant" else {}),
        }
        for position, message in enumerate(anthropic(messages, rng))
        for place, block in enumerate(message["content"])
    ]
    return entries[: rng.choice([0, rng.randrange(len(entries))])] + entries


def codex(messages, rng):
    def items(message):
        if message["role"] == "tool":
            wrapped = json.dumps({"output": message["content"], "metadata": {"exit_code": 0}})
            output = rng.choice([message["content"], wrapped])
            yield {
                "type": "function_call_output",
                "call_id": message["tool_call_id"],
                "output": output,
            }
            return
        if message["thought"]:
            summary = [{"type": "summary_text", "text": message["thought"]}]
            yield {"type": "reasoning", "summary": summary, "content": None}
        if message["content"]:
            kind = "input_text" if message["role"] == "user" else "output_text"
            content = [{"type": kind, "text": message["content"]}]
            yield {"type": "message", "role": message["role"], "content": content}
        for call in message["tool_calls"]:
            named = {"name": call["name"], "call_id": call["id"]}
            yield {"type": "function_call", "arguments": json.dumps(call["args"]), **named}

    entries = [{"type": "session_meta", "payload": {"id": "s1"}}]
    for message in messages:
        entries += [{"type": "response_item", "payload": item} for item in items(message)]
        if rng.random() < 0.5:
            event = {"type": "agent_message", "message": message["content"]}
            entries.append({"type": "event_msg", "payload": event})
    return entries


def tau2(messages, rng):
    written = []
    for message, results in with_results(messages):
        calls = [
            {"id": call["id"], "name": call["name"], "arguments": call["args"]}
            for call in message["tool_calls"]
        ]
        written.append(
            {"role": message["role"], "content": message["content"] or None, "tool_calls": calls}
        )
        answers = [
            {"role": "tool", "id": each["tool_call_id"], "content": each["content"]}
            for each in results
        ]
        together = answers and rng.random() < 0.5
        written += [{"role": "tool", "tool_messages": answers}] if together else answers
    return {"tasks": [], "simulations": [{"task_id": "1", "messages": written}]}


def inspect(messages, rng):
    attachments, written = {}, []
    for position, message in enumerate(messages):
        text = message["content"]
        if rng.random() < 0.3:
            attachments[str(position)], text = text, f"attachment://{position}"
        blocks = [{"type": "reasoning", "reasoning": THOUGHT}, {"type": "text", "text": text}]
        written.append(
            {
                "role": message["role"],
                "source": "generate" if position else "input",
                "content": blocks if message["thought"] else text,
                "tool_call_id": message.get("tool_call_id"),
                "tool_calls": [
                    {"id": call["id"], "function": call["name"], "arguments": call["args"]}
                    for call in message["tool_calls"]
                ],
            }
        )
    return {"id": 1, "epoch": 1, "target": "", "messages": written, "attachments": attachments}


def expected(messages):
    calls = {call["id"]: call for message in messages for call in message["tool_calls"]}
    for position, message in enumerate(messages):
        if message["role"] == "tool":
            call = calls[message["tool_call_id"]]
            yield "tool", message["content"], [(call["id"], call["name"], call["args"])]
        else:
            kind = "model" if message["role"] == "assistant" else "human" if position else "task"
            made = [(call["id"], call["name"], call["args"]) for call in message["tool_calls"]]
            yield kind, message["content"], made


def found(run):
    for step in run.steps:
        answered = [(step.call_id, step.name, step.arguments)] if step.kind == "tool" else []
        made = [(call.id, call.name, call.arguments) for call in step.tool_calls]
        yield step.kind, step.prose, answered + made


@pytest.mark.parametrize(
    "write", [openai, anthropic, atif, pydantic_ai, claude_code, codex, tau2, inspect]
)
def test_one_step_for_each_real_call(write, read):
    for seed in range(ROUNDS):
        rng = random.Random(f"{write.__name__} {seed}")
        messages = drawn(rng)
        run = read(write(messages, rng))
        assert list(found(run)) == list(expected(messages)), f"seed {seed}"
        assert run.output == messages[-1]["content"], f"seed {seed}"
        # tau2 saves no reasoning.
        thoughts = sum(bool(message["thought"]) for message in messages if write is not tau2)
        left_out = f"Left out {thoughts} passage{'s' * (thoughts > 1)} of a model's reasoning."
        assert [note.text for note in run.notes] == [left_out] * bool(thoughts), f"seed {seed}"
