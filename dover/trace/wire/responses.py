"""OpenAI's Responses API."""

import time
from collections.abc import Iterator

from dover.trace.prompt import Message, Prompt, Reply, ToolCall, Usage
from dover.trace.wire.chat import read_message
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

HISTORY = "input"
WRITTEN = "resp_dover"
"""How the id of a response starts if dover wrote it, and no provider."""

_CALLS = ("function_call", "custom_tool_call")
_ENDS = ("response.completed", "response.incomplete")
_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_CALL_DELTAS = ("response.function_call_arguments.delta", "response.custom_tool_call_input.delta")


def read_prompt(request: Json) -> Prompt:
    messages = []
    if instructions := flatten(request.get("instructions")):
        messages.append(Message(role="system", text=instructions))
    if isinstance(request.get("input"), str):
        messages.append(Message(role="user", text=request["input"]))
    for item in mappings(request.get("input")):
        if item.get("type") in _CALLS:
            # One turn's text and calls are separate items.
            if not messages or messages[-1].role != "assistant":
                messages.append(Message(role="assistant"))
            messages[-1].tool_calls.append(_read_call(item))
        elif string(item.get("type")).endswith("_call_output"):
            call_id = string(item.get("call_id")) or None
            messages.append(Message(role="tool", text=flatten(item.get("output")), call_id=call_id))
        elif "role" in item:
            messages.append(read_message(item))
    return Prompt(
        model=string(request.get("model")) or None,
        messages=messages,
        tools=[tool_spec(tool) for tool in mappings(request.get("tools"))],
        output_schema=output_schema(mapping(mapping(request.get("text")).get("format"))),
    )


def _read_call(item: Json) -> ToolCall:
    arguments = item.get("arguments", item.get("input"))
    return tool_call(item.get("name"), arguments, item.get("call_id"))


def read_reply(response: Json) -> Reply:
    items, usage = mappings(response.get("output")), mapping(response.get("usage"))
    details = mapping(usage.get("input_tokens_details"))
    messages = [item for item in items if item.get("type") == "message"]
    return Reply(
        text="".join(flatten(part) for item in messages for part in mappings(item.get("content"))),
        tool_calls=[_read_call(item) for item in items if item.get("type") in _CALLS],
        usage=Usage(
            input=number(usage.get("input_tokens")),
            output=number(usage.get("output_tokens")),
            cache_read=number(details.get("cached_tokens")),
            cache_write=number(details.get("cache_write_tokens")),
        ),
    )


def join(events: list[Json]) -> Json:
    last = next(reversed(mappings([event.get("response") for event in events])), {})
    return last if last.get("output") else {**last, "output": _gather(events)}


def _gather(events: list[Json]) -> list[Json]:
    """The output items of a stream that does not repeat them at its end."""
    items: dict[int, Json] = {}
    for event in events:
        index, delta = number(event.get("output_index")), string(event.get("delta"))
        if event["type"] in ("response.output_item.added", "response.output_item.done"):
            items[index] = mapping(event.get("item"))
        elif event["type"] in _TEXT_DELTAS:
            item = items.setdefault(index, {"type": "message"})
            text = "".join(map(flatten, mappings(item.get("content")))) + delta
            item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
        elif event["type"] in _CALL_DELTAS and index in items:
            items[index]["arguments"] = string(items[index].get("arguments")) + delta
    return list(items.values())


def ended(events: list[Json]) -> bool:
    return any(event["type"] in _ENDS for event in events)


def write_reply(reply: Reply, request: Json, original: Json | None = None) -> Json:
    tools = mappings(request.get("tools"))
    custom = [tool.get("name") for tool in tools if tool.get("type") == "custom"]
    output = [_write_call(call, custom=call.name in custom) for call in reply.tool_calls]
    if reply.text or not output:
        part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
        message = {"type": "message", "role": "assistant", "content": [part]}
        output.insert(0, {"id": fresh_id("msg_"), "status": "completed", **message})
    # OpenAI takes its sealed reasoning back only with the very item that followed it, and
    # otherwise does without. Servers that reason in plain text, such as DeepSeek's, require it.
    output[:0] = [
        item
        for item in mappings(mapping(original).get("output"))
        if item.get("type") == "reasoning" and item.get("content")
    ]
    return {
        "id": fresh_id(WRITTEN),
        "object": "response",
        "created_at": int(time.time()),
        "model": string(request.get("model")),
        "status": "completed",
        "error": None,
        "incomplete_details": None,
        "output": output,
        "parallel_tool_calls": request.get("parallel_tool_calls", True),
        "text": {"format": {"type": "text"}, **mapping(request.get("text"))},
        "tool_choice": request.get("tool_choice", "auto"),
        "tools": tools,
        "usage": {
            "input_tokens": reply.usage.input,
            "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
            "output_tokens": reply.usage.output,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": reply.usage.total,
        },
    }


def _write_call(call: ToolCall, *, custom: bool) -> Json:
    return {
        "id": fresh_id("ctc_" if custom else "fc_"),
        "type": "custom_tool_call" if custom else "function_call",
        "status": "completed",
        "call_id": call.id or fresh_id("call_"),
        "name": call.name,
        "input" if custom else "arguments": arguments_text(call),
    }


def split(response: Json, request: Json) -> Iterator[Json]:
    for sequence, (name, event) in enumerate(_events(response)):
        yield {"type": f"response.{name}", "sequence_number": sequence, **event}


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = {**response, "status": "in_progress", "output": [], "usage": None}
    yield "created", {"response": begun}
    yield "in_progress", {"response": begun}
    for index, item in enumerate(mappings(response.get("output"))):
        for name, event in _item_events(item):
            yield name, {"output_index": index, **event}
        yield "output_item.done", {"output_index": index, "item": item}
    status = response.get("status")
    yield status if status in ("incomplete", "failed") else "completed", {"response": response}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if item.get("type") == "message":
        yield from _message_events(item)
    elif item.get("type") in _CALLS:
        yield from _call_events(item)
    else:
        yield "output_item.added", {"item": item}


def _message_events(item: Json) -> Iterator[tuple[str, Json]]:
    yield "output_item.added", {"item": {**item, "status": "in_progress", "content": []}}
    for index, part in enumerate(mappings(item.get("content"))):
        place = {"item_id": item.get("id"), "content_index": index}
        kind, key = ("refusal", "refusal") if "refusal" in part else ("output_text", "text")
        yield "content_part.added", {**place, "part": {**part, key: ""}}
        yield f"{kind}.delta", {**place, "delta": part.get(key), "logprobs": []}
        yield f"{kind}.done", {**place, key: part.get(key), "logprobs": []}
        yield "content_part.done", {**place, "part": part}


def _call_events(item: Json) -> Iterator[tuple[str, Json]]:
    key = "input" if "input" in item else "arguments"
    name = f"{item['type']}_{key}"
    yield "output_item.added", {"item": {**item, "status": "in_progress", key: ""}}
    yield f"{name}.delta", {"item_id": item.get("id"), "delta": item.get(key)}
    yield f"{name}.done", {"item_id": item.get("id"), "name": item.get("name"), key: item.get(key)}


def slots(request: Json) -> list[Slot]:
    items = mappings(request.get("input"))
    items.sort(key=lambda item: item.get("role") not in SYSTEM_ROLES)
    contents = [(item, "output" if "output" in item else "content") for item in items]
    return [(request, "instructions"), *(contents or [(request, "input")])]


def add_instructions(request: Json, text: str) -> None:
    system = [item for item in mappings(request.get("input")) if item.get("role") in SYSTEM_ROLES]
    if system and not request.get("instructions"):
        append((system[0], "content"), text, "input_text")
    else:
        append((request, "instructions"), text)


def input_items(request: Json) -> list[Json]:
    """A request's input, which may be spelled as one text."""
    given = request.get(HISTORY)
    return [{"role": "user", "content": given}] if isinstance(given, str) else mappings(given)


def insert(request: Json, at: int, messages: list[Message]) -> None:
    if request.get("previous_response_id"):
        return  # The provider has the conversation, with what was put into its first request.
    request[HISTORY] = input_items(request)
    request[HISTORY][at:at] = [item for message in messages for item in _write_items(message)]


def _write_items(message: Message) -> Iterator[Json]:
    if message.role == "tool":
        yield {"type": "function_call_output", "call_id": message.call_id, "output": message.text}
    elif message.text:
        yield {"role": message.role, "content": message.text}
    for call in message.tool_calls:
        # With an id, the provider would look the item up among those that it has stored.
        yield {key: value for key, value in _write_call(call, custom=False).items() if key != "id"}
