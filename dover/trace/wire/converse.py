"""Amazon Bedrock's Converse API."""

from collections.abc import Iterator

from dover.trace.prompt import Message, Prompt, Reply, ToolCall, ToolSpec, Usage
from dover.trace.wire.common import (
    Json,
    Slot,
    append,
    arguments_object,
    dump,
    fresh_id,
    insert_turns,
    load,
    mapping,
    mappings,
    merge,
    number,
    parse_arguments,
    string,
    tool_call,
    tool_spec,
)

HISTORY = "messages"

_INPUT_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheWriteInputTokens")
_MEDIA = ("image", "document", "video", "audio")


def read_prompt(request: Json) -> Prompt:
    system = _text(mappings(request.get("system")))
    messages = [Message(role="system", text=system)] if system else []
    for message in mappings(request.get("messages")):
        messages += _read_turn(message)
    tools = _members(mappings(mapping(request.get("toolConfig")).get("tools")), "toolSpec")
    text_format = mapping(mapping(request.get("outputConfig")).get("textFormat"))
    schema = mapping(mapping(text_format.get("structure")).get("jsonSchema")).get("schema")
    return Prompt(
        model=string(request.get("model")) or None,
        messages=messages,
        tools=[_read_tool(tool) for tool in tools],
        output_schema=load(string(schema)) or None,
    )


def _members(blocks: list[Json], kind: str) -> list[Json]:
    """A block is a union, whose only key names its kind."""
    return mappings([block.get(kind) for block in blocks])


def _read_tool(spec: Json) -> ToolSpec:
    return tool_spec({**spec, "parameters": mapping(spec.get("inputSchema")).get("json")})


def _read_turn(turn: Json) -> Iterator[Message]:
    blocks = mappings(turn.get("content"))
    results = _members(blocks, "toolResult")
    for result in results:
        call_id = string(result.get("toolUseId")) or None
        yield Message(role="tool", text=_text(mappings(result.get("content"))), call_id=call_id)
    text, calls = _text(blocks), _read_calls(blocks)
    if text or calls or not results:
        from_model = turn.get("role") == "assistant"
        yield Message(role="assistant" if from_model else "user", text=text, tool_calls=calls)


def _text(blocks: list[Json]) -> str:
    return "\n".join(filter(None, map(_block_text, blocks)))


def _block_text(block: Json) -> str:
    if "json" in block:
        return dump(block["json"])
    if cited := mapping(block.get("citationsContent")):
        return _text(mappings(cited.get("content")))
    return next((f"[{kind}]" for kind in _MEDIA if kind in block), string(block.get("text")))


def _read_calls(blocks: list[Json]) -> list[ToolCall]:
    return [
        tool_call(call.get("name"), call.get("input"), call.get("toolUseId"))
        for call in _members(blocks, "toolUse")
    ]


def _reply_blocks(response: Json) -> list[Json]:
    return mappings(mapping(mapping(response.get("output")).get("message")).get("content"))


def read_reply(response: Json) -> Reply:
    blocks, usage = _reply_blocks(response), mapping(response.get("usage"))
    return Reply(
        text="".join(map(_block_text, blocks)),
        tool_calls=_read_calls(blocks),
        usage=Usage(
            input=sum(number(usage.get(key)) for key in _INPUT_TOKENS),
            output=number(usage.get("outputTokens")),
            cache_read=number(usage.get("cacheReadInputTokens")),
            cache_write=number(usage.get("cacheWriteInputTokens")),
        ),
    )


def join(events: list[Json]) -> Json:
    whole: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        if piece := mapping(event.get("start") or event.get("delta")):
            merge(blocks.setdefault(number(event.get("contentBlockIndex")), {}), piece)
        elif event["type"] in ("messageStop", "metadata"):
            # `p` is padding, which hides the length of an event.
            whole |= {key: value for key, value in event.items() if key not in ("type", "p")}
    for block in blocks.values():
        if call := mapping(block.get("toolUse")):
            call["input"] = parse_arguments(string(call.get("input")))
        elif (thought := mapping(block.get("reasoningContent"))).keys() & {"text", "signature"}:
            block["reasoningContent"] = {"reasoningText": {"text": "", **thought}}
    message = {"role": "assistant", "content": list(blocks.values())}
    return {"output": {"message": message}, **whole}


def split(response: Json, request: Json) -> Iterator[Json]:
    yield {"type": "messageStart", "role": "assistant"}
    for index, block in enumerate(_reply_blocks(response)):
        place = {"contentBlockIndex": index}
        deltas = [block]
        if call := dict(mapping(block.get("toolUse"))):
            deltas = [{"toolUse": {"input": dump(call.pop("input", {}))}}]
            yield {"type": "contentBlockStart", **place, "start": {"toolUse": call}}
        elif thought := mapping(mapping(block.get("reasoningContent")).get("reasoningText")):
            deltas = [{"reasoningContent": {key: value}} for key, value in thought.items()]
        for delta in deltas:
            yield {"type": "contentBlockDelta", **place, "delta": delta}
        yield {"type": "contentBlockStop", **place}
    yield {"type": "messageStop", "stopReason": response.get("stopReason")}
    rest = {key: value for key, value in response.items() if key not in ("output", "stopReason")}
    yield {"type": "metadata", **rest}


def ended(events: list[Json]) -> bool:
    return any(event["type"] == "messageStop" for event in events)


def write_reply(reply: Reply, request: Json, original: Json) -> Json:
    thinking = [block for block in _reply_blocks(original) if "reasoningContent" in block]
    text = [{"text": reply.text}] if reply.text or not reply.tool_calls else []
    content = [*thinking, *text, *map(_write_call, reply.tool_calls)]
    return {
        "output": {"message": {"role": "assistant", "content": content}},
        "stopReason": "tool_use" if reply.tool_calls else "end_turn",
        "usage": {
            "inputTokens": reply.usage.input,
            "outputTokens": reply.usage.output,
            "totalTokens": reply.usage.total,
        },
        "metrics": {"latencyMs": 0},
    }


def _write_call(call: ToolCall) -> Json:
    call_id = call.id or fresh_id("tooluse_")
    return {"toolUse": {"toolUseId": call_id, "name": call.name, "input": arguments_object(call)}}


def slots(request: Json) -> list[Slot]:
    found: list[Slot] = [(request, "system")]
    for turn in mappings(request.get("messages")):
        results = _members(mappings(turn.get("content")), "toolResult")
        found += [(holder, "content") for holder in [*results, turn]]
    return found


def add_instructions(request: Json, text: str) -> None:
    request["system"] = mappings(request.get("system"))
    append((request, "system"), text, part_type=None)


def insert(request: Json, at: int, messages: list[Message]) -> None:
    insert_turns((request, HISTORY), at, messages, _write_blocks)


def _write_blocks(message: Message) -> list[Json]:
    text = [{"text": message.text}] if message.text else []
    if message.role == "tool":
        return [{"toolResult": {"toolUseId": message.call_id, "content": text}}]
    return [*text, *map(_write_call, message.tool_calls)]
