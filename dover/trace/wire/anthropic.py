"""Anthropic's Messages API."""

import json
from collections.abc import Iterator

from dover.trace.prompt import Message, Prompt, Reply, ToolCall, Usage
from dover.trace.wire.chat import read_message
from dover.trace.wire.common import (
    THINKING,
    Json,
    Slot,
    append,
    arguments_object,
    flatten,
    fresh_id,
    insert_turns,
    mapping,
    mappings,
    merge,
    number,
    output_schema,
    parse_arguments,
    string,
    tool_call,
    tool_spec,
)

HISTORY = "messages"

_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
_STREAMED = {"text": ("text",), "thinking": ("thinking", "signature")}
"""By a block's type, the texts that arrive in deltas named after them."""


def read_prompt(request: Json) -> Prompt:
    system = flatten(request.get("system"))
    messages = [Message(role="system", text=system)] if system else []
    for message in mappings(request.get("messages")):
        messages += _read_turn(message)
    output = mapping(request.get("output_config")).get("format") or request.get("output_format")
    return Prompt(
        model=string(request.get("model")) or None,
        messages=messages,
        tools=[tool_spec(tool, "input_schema") for tool in mappings(request.get("tools"))],
        output_schema=output_schema(mapping(output)),
    )


def _read_turn(turn: Json) -> Iterator[Message]:
    """A turn's tool results, each as a message of its own, and then the rest of it."""
    blocks = mappings(turn.get("content"))
    results = [block for block in blocks if block.get("type") == "tool_result"]
    for block in results:
        call_id = string(block.get("tool_use_id")) or None
        yield Message(role="tool", text=flatten(block.get("content")), call_id=call_id)
    rest = [block for block in blocks if block.get("type") not in ("tool_use", "tool_result")]
    message = read_message({**turn, "content": rest} if blocks else turn)
    message.tool_calls = _read_calls(blocks)
    if message.text or message.tool_calls or not results:
        yield message


def _read_calls(blocks: list[Json]) -> list[ToolCall]:
    return [
        tool_call(block.get("name"), block.get("input"), block.get("id"))
        for block in blocks
        if block.get("type") == "tool_use"
    ]


def read_reply(response: Json) -> Reply:
    blocks, usage = mappings(response.get("content")), mapping(response.get("usage"))
    return Reply(
        # Citations split one sentence into several blocks.
        text="".join(string(block.get("text")) for block in blocks if block.get("type") == "text"),
        tool_calls=_read_calls(blocks),
        usage=Usage(
            input=sum(number(usage.get(key)) for key in _INPUT_TOKENS),
            output=number(usage.get("output_tokens")),
            cache_read=number(usage.get("cache_read_input_tokens")),
            cache_write=number(usage.get("cache_creation_input_tokens")),
        ),
    )


def join(events: list[Json]) -> Json:
    whole: Json = {}
    usage: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        index, delta = number(event.get("index")), mapping(event.get("delta"))
        if event["type"] == "content_block_start":
            blocks[index] = mapping(event.get("content_block"))
        elif event["type"] == "content_block_delta":
            if "citation" in delta:
                delta = {"citations": [delta["citation"]]}
            merge(blocks.setdefault(index, {"type": "text"}), {**delta, "type": None})
        else:
            whole |= mapping(event.get("message")) | delta
        counted = mapping(mapping(event.get("message", event)).get("usage"))
        usage |= {key: tokens for key, tokens in counted.items() if tokens or key not in usage}
    for block in blocks.values():
        if arguments := string(block.pop("partial_json", None)):
            block["input"] = parse_arguments(arguments)
    return {**whole, "content": list(blocks.values()), "usage": usage}


def split(response: Json, request: Json) -> Iterator[Json]:
    usage = mapping(response.get("usage"))
    begun: Json = {"content": [], "stop_reason": None, "usage": {**usage, "output_tokens": 0}}
    yield {"type": "message_start", "message": {**response, **begun}}
    for index, block in enumerate(mappings(response.get("content"))):
        empty = dict.fromkeys(_STREAMED.get(string(block.get("type")), ()), "")
        deltas = [{"type": f"{key}_delta", key: block.get(key, "")} for key in empty]
        start = {**block, **empty}
        if "input" in block:
            start["input"] = {}
            deltas.append({"type": "input_json_delta", "partial_json": json.dumps(block["input"])})
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    stop = {key: response.get(key) for key in ("stop_reason", "stop_sequence")}
    yield {"type": "message_delta", "delta": stop, "usage": usage}
    yield {"type": "message_stop"}


def ended(events: list[Json]) -> bool:
    return any(event["type"] == "message_stop" for event in events)


def write_reply(reply: Reply, request: Json, original: Json) -> Json:
    thinking = [b for b in mappings(original.get("content")) if b.get("type") in THINKING]
    text = [{"type": "text", "text": reply.text}] if reply.text or not reply.tool_calls else []
    return {
        "id": fresh_id("msg_"),
        "type": "message",
        "role": "assistant",
        "model": string(request.get("model")),
        "content": [*thinking, *text, *map(_write_call, reply.tool_calls)],
        "stop_reason": "tool_use" if reply.tool_calls else "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": reply.usage.input, "output_tokens": reply.usage.output},
    }


def _write_call(call: ToolCall) -> Json:
    call_id = call.id or fresh_id("toolu_")
    return {"type": "tool_use", "id": call_id, "name": call.name, "input": arguments_object(call)}


def slots(request: Json) -> list[Slot]:
    return [(request, "system"), *((turn, "content") for turn in mappings(request.get("messages")))]


def add_instructions(request: Json, text: str) -> None:
    append((request, "system"), text)


def insert(request: Json, at: int, messages: list[Message]) -> None:
    insert_turns((request, HISTORY), at, messages, _write_blocks)


def _write_blocks(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}]
    text = [{"type": "text", "text": message.text}] if message.text else []
    return [*text, *map(_write_call, message.tool_calls)]
