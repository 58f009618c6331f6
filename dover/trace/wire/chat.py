"""OpenAI's Chat Completions, and the many servers that imitate it."""

import time
from collections.abc import Iterator
from typing import Literal

from dover.trace.prompt import Message, Prompt, Reply, ToolCall, Usage
from dover.trace.wire.common import (
    SYSTEM_ROLES,
    THINKING,
    Json,
    Slot,
    append,
    arguments_text,
    flatten,
    fresh_id,
    mapping,
    mappings,
    merge,
    number,
    output_schema,
    string,
    tool_call,
    tool_spec,
)
from dover.trace.wire.gemini import UNSIGNED
from dover.trace.wire.sse import DONE

HISTORY = "messages"

_ROLES: dict[str, Literal["system", "assistant", "tool"]] = {
    "system": "system",
    "developer": "system",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
_SAID = ("content", "refusal", "tool_calls", "function_call", "annotations", "audio")
"""The fields of a message that an edit replaces. Servers keep their reasoning in others."""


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
    sent, details = number(usage.get("prompt_tokens")), mapping(usage.get("prompt_tokens_details"))
    # Some servers count a model's reasoning in the total alone, and charge for it all the same.
    rest = number(usage.get("total_tokens")) - sent
    return Usage(
        input=sent,
        output=max(number(usage.get("completion_tokens")), rest),
        cache_read=number(details.get("cached_tokens")),
        cache_write=number(details.get("cache_write_tokens")),
    )


def join(events: list[Json]) -> Json:
    whole: Json = {}
    pieces: dict[int, list[Json]] = {}
    for event in events:
        whole |= {key: value for key, value in event.items() if value and key != "type"}
        for choice in mappings(event.get("choices")):
            pieces.setdefault(number(choice.get("index")), []).append(choice)
    choices = [_join_choice(index, pieces[index]) for index in sorted(pieces)]
    return {**whole, "object": "chat.completion", "choices": choices}


def _join_choice(index: int, pieces: list[Json]) -> Json:
    choice: Json = {"index": index, "finish_reason": None}
    message: Json = {"role": "assistant", "content": None}
    for piece in pieces:
        delta = mapping(piece.pop("delta", None))
        if list in (type(message["content"]), type(delta.get("content"))):
            # Mistral streams its thinking as parts, and then its answer as text.
            message["content"], delta["content"] = _as_parts(message), _as_parts(delta)
        merge(message, delta)
        merge(choice, {"logprobs": piece.pop("logprobs", None)})
        choice |= {key: value for key, value in piece.items() if value}
    for key in ("content", "tool_calls", "reasoning_details", "thinking_blocks"):
        if isinstance(message.get(key), list):
            message[key] = _join_items(mappings(message[key]))
    for call in mappings(message.get("tool_calls")):
        call.pop("index", None)
        call.setdefault("type", "function")
    return {**choice, "message": message}


def _as_parts(message: Json) -> list[Json]:
    content = message.get("content")
    return [{"type": "text", "text": content}] if string(content) else mappings(content)


def _join_items(pieces: list[Json]) -> list[Json]:
    """The items of a list that were streamed in pieces, which share an index."""
    items: list[Json] = []
    current: dict[int, Json] = {}
    for piece in pieces:
        item = current.get(index := number(piece.get("index")))
        # Some servers number every item 0, and tell them apart by id or by type.
        if item is None or any(
            piece.get(key) and item.get(key) and piece[key] != item[key] for key in ("id", "type")
        ):
            item = current[index] = {}
            items.append(item)
        merge(item, piece)
    return items


def _first_choices(events: list[Json]) -> Iterator[Json]:
    for event in events:
        yield from (choice for choice in mappings(event.get("choices")) if not choice.get("index"))


def ended(events: list[Json]) -> bool:
    # Not every server sends the last marker, and a client may hang up before it.
    return any(event["type"] == DONE for event in events) or any(
        choice.get("finish_reason") for choice in _first_choices(events)
    )


def write_reply(reply: Reply, request: Json, original: Json) -> Json:
    before = mapping(next(iter(mappings(original.get("choices"))), {}).get("message"))
    message: Json = {key: value for key, value in before.items() if key not in _SAID}
    message |= {"role": "assistant", "content": reply.text, "refusal": None}
    finish = "stop"
    if reply.tool_calls:
        custom = [_inner(t).get("name") for t in mappings(request.get("tools")) if "custom" in t]
        calls = [
            _write_call(call, call.id or fresh_id("call_"), custom=call.name in custom)
            for call in reply.tool_calls
        ]
        calls[0] |= _signature(before, request)
        legacy = "functions" in request and "tools" not in request
        finish = "function_call" if legacy else "tool_calls"
        message |= {
            "content": reply.text or None,
            finish: calls[0]["function"] if legacy else calls,
        }
    if thinking := [p for p in mappings(before.get("content")) if p.get("type") in THINKING]:
        message["content"] = [*thinking, *_as_parts(message)]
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


def _signature(original: Json, request: Json) -> Json:
    """The extra fields of a reply's first tool call, in which Gemini wants its signature back."""
    first = next(iter(mappings(original.get("tool_calls"))), {})
    standard = ("id", "index", "type", "function", "custom")
    if extra := {key: value for key, value in first.items() if value and key not in standard}:
        return extra
    if signed := original.get("extra_content"):
        return {"extra_content": signed}
    if "gemini" in string(request.get("model")).lower():
        return {"extra_content": {"google": {"thought_signature": UNSIGNED}}}
    return {}


def _write_call(call: ToolCall, call_id: str | None, *, custom: bool = False) -> Json:
    kind, key = ("custom", "input") if custom else ("function", "arguments")
    return {"id": call_id, "type": kind, kind: {"name": call.name, key: arguments_text(call)}}


def split(response: Json, request: Json) -> Iterator[Json]:
    head = {key: value for key, value in response.items() if key not in ("choices", "usage")}
    head["object"] = "chat.completion.chunk"
    for choice in mappings(response.get("choices")):
        start = {"index": choice.get("index", 0), "logprobs": None, "finish_reason": None}
        for delta in _deltas(mapping(choice.get("message"))):
            yield {**head, "choices": [{**start, "delta": delta}]}
        end = {key: value for key, value in choice.items() if key != "message"}
        yield {**head, "choices": [{**start, **end, "delta": {}}]}
    # A client that did not ask for this chunk may not expect its empty list of choices.
    if mapping(request.get("stream_options")).get("include_usage"):
        yield {**head, "choices": [], "usage": response.get("usage")}
    yield {"type": DONE}


def _deltas(message: Json) -> Iterator[Json]:
    reasoning = {key: value for key, value in message.items() if key not in _SAID}
    yield {**reasoning, "content": None if message.get("content") is None else ""}
    yield from ({key: message[key]} for key in _SAID if key != "tool_calls" and message.get(key))
    for index, call in enumerate(mappings(message.get("tool_calls"))):
        yield {"tool_calls": [{**call, "index": index}]}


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


def insert(request: Json, at: int, messages: list[Message]) -> None:
    turns = [_write_message(message) for message in messages]
    for turn in turns:
        if turn["role"] == "tool":  # OpenAI does not list this field, and some servers refuse it.
            turn.pop("name", None)
        if "tool_calls" in turn:
            turn["content"] = turn["content"] or None
            turn["tool_calls"][0] |= _signature({}, request)
    request.setdefault(HISTORY, [])[at:at] = turns
