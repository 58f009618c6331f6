"""OpenAI's Chat Completions, and the many servers that imitate it."""

import time
from collections.abc import Iterator
from typing import Literal

from dover.trace.prompt import Message, Prompt, Reply, ToolCall, Usage
from dover.trace.wire.common import (
    SYSTEM_ROLES,
    Json,
    Slot,
    append,
    arguments_text,
    flatten,
    fresh_id,
    mapping,
    mappings,
    number,
    output_schema,
    string,
    tool_call,
    tool_spec,
)
from dover.trace.wire.sse import DONE

_ROLES: dict[str, Literal["system", "assistant", "tool"]] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def read_prompt(request: Json) -> Prompt:
    tools = mappings(request.get("tools")) + mappings(request.get("functions"))
    return Prompt(
        model=string(request.get("model")) or None,
        messages=[read_message(message) for message in mappings(request.get("messages"))],
        tools=[tool_spec(_inner(tool)) for tool in tools],
        output_schema=output_schema(mapping(request.get("response_format"))),
    )


def read_message(message: Json) -> Message:
    calls = mappings(message.get("tool_calls"))
    if legacy := mapping(message.get("function_call")):
        calls.append(legacy)
    return Message(
        role=_ROLES.get(string(message.get("role")), "user"),
        text=flatten(message.get("content")) or string(message.get("refusal")),
        name=string(message.get("name")) or None,
        tool_calls=[_read_call(call) for call in calls],
        call_id=string(message.get("tool_call_id")) or None,
    )


def _inner(item: Json) -> Json:
    """Tools and their calls keep their details under the name of their type."""
    return mapping(item.get("function")) or mapping(item.get("custom")) or item


def _read_call(call: Json) -> ToolCall:
    inner = _inner(call)
    return tool_call(inner.get("name"), inner.get("arguments", inner.get("input")), call.get("id"))


def read_reply(response: Json) -> Reply:
    choice = next(iter(mappings(response.get("choices"))), {})
    message = read_message(mapping(choice.get("message")))
    return Reply(text=message.text, tool_calls=message.tool_calls, usage=_read_usage(response))


def _read_usage(response: Json) -> Usage:
    usage = mapping(response.get("usage"))
    return Usage(
        input=number(usage.get("prompt_tokens")), output=number(usage.get("completion_tokens"))
    )


def read_stream(events: list[Json]) -> Reply:
    text: list[str] = []
    calls: list[Json] = []
    by_index: dict[int, Json] = {}
    for choice in _first_choices(events):
        delta = mapping(choice.get("delta"))
        text += [flatten(delta.get("content")), string(delta.get("refusal"))]
        for piece in mappings(delta.get("tool_calls")) + mappings([delta.get("function_call")]):
            index, call_id, inner = number(piece.get("index")), piece.get("id"), _inner(piece)
            # Some servers number every call 0, and tell them apart by id.
            if index not in by_index or (call_id and call_id != by_index[index]["id"]):
                by_index[index] = {"id": call_id, "name": "", "arguments": ""}
                calls.append(by_index[index])
            call = by_index[index]
            call["name"] = call["name"] or string(inner.get("name"))
            call["arguments"] += string(inner.get("arguments", inner.get("input")))
    counted = next((event for event in reversed(events) if event.get("usage")), {})
    return Reply(
        text="".join(text),
        tool_calls=[_read_call(call) for call in calls],
        usage=_read_usage(counted),
    )


def _first_choices(events: list[Json]) -> Iterator[Json]:
    for event in events:
        yield from (choice for choice in mappings(event.get("choices")) if not choice.get("index"))


def ended(events: list[Json]) -> bool:
    # Not every server sends the last marker, and a client may hang up before it.
    return any(event["type"] == DONE for event in events) or any(
        choice.get("finish_reason") for choice in _first_choices(events)
    )


def write_reply(reply: Reply, request: Json) -> Json:
    message: Json = {"role": "assistant", "content": reply.text, "refusal": None}
    finish = "stop"
    if reply.tool_calls:
        custom = [_inner(t).get("name") for t in mappings(request.get("tools")) if "custom" in t]
        calls = [
            _write_call(call, call.id or fresh_id("call_"), custom=call.name in custom)
            for call in reply.tool_calls
        ]
        legacy = "functions" in request and "tools" not in request
        finish = "function_call" if legacy else "tool_calls"
        message |= {
            "content": reply.text or None,
            finish: calls[0]["function"] if legacy else calls,
        }
    return {
        "id": fresh_id("chatcmpl-"),
        "object": "chat.completion",
        "created": int(time.time()),
        "model": string(request.get("model")),
        "choices": [
            {"index": index, "message": message, "logprobs": None, "finish_reason": finish}
            for index in range(max(1, number(request.get("n"))))
        ],
        "usage": {
            "prompt_tokens": reply.usage.input,
            "completion_tokens": reply.usage.output,
            "total_tokens": reply.usage.total,
        },
    }


def _write_call(call: ToolCall, call_id: str | None, *, custom: bool = False) -> Json:
    kind, key = ("custom", "input") if custom else ("function", "arguments")
    return {"id": call_id, "type": kind, kind: {"name": call.name, key: arguments_text(call)}}


def write_stream(reply: Reply, request: Json) -> Iterator[Json]:
    whole = write_reply(reply, request)
    head = {key: whole[key] for key in ("id", "created", "model")}
    head["object"] = "chat.completion.chunk"
    for choice in whole["choices"]:
        start = {"index": choice["index"], "logprobs": None, "finish_reason": None}
        for delta in _deltas(choice["message"]):
            yield {**head, "choices": [{**start, "delta": delta}]}
        end = {**start, "delta": {}, "finish_reason": choice["finish_reason"]}
        yield {**head, "choices": [end]}
    # A client that did not ask for this chunk may not expect its empty list of choices.
    if mapping(request.get("stream_options")).get("include_usage"):
        yield {**head, "choices": [], "usage": whole["usage"]}
    yield {"type": DONE}


def _deltas(message: Json) -> Iterator[Json]:
    yield {"role": "assistant", "content": None if message["content"] is None else ""}
    if message["content"]:
        yield {"content": message["content"]}
    if "function_call" in message:
        yield {"function_call": message["function_call"]}
    for index, call in enumerate(message.get("tool_calls", [])):
        yield {"tool_calls": [{"index": index, **call}]}


def write_prompt(prompt: Prompt) -> Json:
    request: Json = {"model": prompt.model} if prompt.model else {}
    request["messages"] = [_write_message(message) for message in prompt.messages]
    if prompt.tools:
        request["tools"] = [
            {"type": "function", "function": tool.model_dump()} for tool in prompt.tools
        ]
    if prompt.output_schema is not None:
        schema = {"name": "reply", "schema": prompt.output_schema}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


def _write_message(message: Message) -> Json:
    optional = {
        "name": message.name,
        "tool_calls": [_write_call(call, call.id) for call in message.tool_calls],
        "tool_call_id": message.call_id,
    }
    present = {key: value for key, value in optional.items() if value}
    return {"role": message.role, "content": message.text, **present}


def slots(request: Json) -> list[Slot]:
    messages = mappings(request.get("messages"))
    messages.sort(key=lambda message: message.get("role") not in SYSTEM_ROLES)
    return [(message, "content") for message in messages]


def add_instructions(request: Json, text: str) -> None:
    messages = mappings(request.get("messages"))
    for message in messages:
        if message.get("role") in SYSTEM_ROLES:
            append((message, "content"), text)
            return
    request["messages"] = [{"role": "system", "content": text}, *messages]
