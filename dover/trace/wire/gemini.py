"""Gemini's generateContent, on Google's own API and on Vertex AI."""

from collections.abc import Iterator
from typing import Any

from pydantic.alias_generators import to_snake

from dover.trace.prompt import Message, Prompt, Reply, ToolCall, ToolSpec, Usage
from dover.trace.wire.common import (
    Json,
    Slot,
    append,
    arguments_object,
    dump,
    insert_turns,
    mapping,
    mappings,
    number,
    string,
    tool_call,
    tool_spec,
)

HISTORY = "contents"
UNSIGNED = "skip_thought_signature_validator"
"""The signature that Google documents for a function call which its model did not make."""


def _key(holder: Json, name: str) -> str:
    """A request may spell any field in camel case or in snake case."""
    return name if name in holder or to_snake(name) not in holder else to_snake(name)


def _field(holder: Json, name: str) -> Any:
    return holder.get(_key(holder, name))


def _parts(content: Any) -> list[Json]:
    parts = mapping(content).get("parts")
    return mappings([parts] if isinstance(parts, dict) else parts)


def read_prompt(request: Json) -> Prompt:
    system = _text(_parts(_field(request, "systemInstruction")))
    messages = [Message(role="system", text=system)] if system else []
    for content in mappings(request.get("contents")):
        messages += _read_turn(content)
    config = mapping(_field(request, "generationConfig"))
    schema = mapping(_field(config, "responseJsonSchema") or _field(config, "responseSchema"))
    if not schema and _field(config, "responseMimeType") == "application/json":
        schema = {"type": "object"}
    return Prompt(
        model=string(request.get("model")) or None,
        messages=messages,
        tools=[spec for tool in mappings(request.get("tools")) for spec in _read_tool(tool)],
        output_schema=_json_schema(schema) or None,
    )


def _read_turn(content: Json) -> Iterator[Message]:
    parts = _parts(content)
    results = mappings([_field(part, "functionResponse") for part in parts])
    for result in results:
        name, call_id = string(result.get("name")) or None, string(result.get("id")) or None
        yield Message(role="tool", text=_result_text(result), name=name, call_id=call_id)
    text, calls = _text(parts), _read_calls(parts)
    if text or calls or not results:
        from_model = content.get("role") == "model"
        yield Message(role="assistant" if from_model else "user", text=text, tool_calls=calls)


def _result_text(result: Json) -> str:
    """A result must be an object, so the SDKs put a text under a single key."""
    values = list(mapping(result.get("response")).values())
    is_wrapped = len(values) == 1 and isinstance(values[0], str)
    return values[0] if is_wrapped else dump(result.get("response"))


def _text(parts: list[Json]) -> str:
    return "\n".join(filter(None, map(_part_text, parts)))


def _part_text(part: Json) -> str:
    if media := mapping(_field(part, "inlineData") or _field(part, "fileData")):
        return f"[{string(_field(media, 'mimeType')).partition('/')[0] or 'file'}]"
    return "" if part.get("thought") else string(part.get("text"))


def _read_calls(parts: list[Json]) -> list[ToolCall]:
    calls = mappings([_field(part, "functionCall") for part in parts])
    return [tool_call(call.get("name"), call.get("args"), call.get("id")) for call in calls]


def _read_tool(tool: Json) -> Iterator[ToolSpec]:
    for name, declared in tool.items():
        if name != _key(tool, "functionDeclarations"):
            yield ToolSpec(name=name)  # One of the provider's own, such as its search.
            continue
        for spec in mappings(declared):
            schema = _field(spec, "parametersJsonSchema") or _json_schema(spec.get("parameters"))
            yield tool_spec({**spec, "parameters": schema})


def _json_schema(schema: Any) -> Any:
    """Google's schemas name their types in capitals."""
    if isinstance(schema, list):
        return [_json_schema(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and isinstance(value, str) else _json_schema(value)
        for key, value in schema.items()
    }


def _reply_parts(response: Json) -> list[Json]:
    return _parts(next(iter(mappings(response.get("candidates"))), {}).get("content"))


def read_reply(response: Json) -> Reply:
    parts, usage = _reply_parts(response), mapping(response.get("usageMetadata"))
    output = number(usage.get("candidatesTokenCount")) + number(usage.get("thoughtsTokenCount"))
    return Reply(
        text="".join(map(_part_text, parts)),
        tool_calls=_read_calls(parts),
        usage=Usage(
            input=number(usage.get("promptTokenCount")),
            output=output,
            cache_read=number(usage.get("cachedContentTokenCount")),
        ),
    )


def join(events: list[Json]) -> Json:
    whole: Json = {}
    candidates: dict[int, Json] = {}
    for event in events:
        whole |= {key: value for key, value in event.items() if key != "type"}
        for piece in mappings(event.get("candidates")):
            candidate = candidates.setdefault(number(piece.get("index")), {})
            parts = _parts(candidate.get("content"))
            for part in _parts(piece.get("content")):
                if parts and _continues(parts[-1], part):
                    parts[-1] = {**part, "text": parts[-1]["text"] + part["text"]}
                else:
                    parts.append(part)
            candidate |= {**piece, "content": {"role": "model", "parts": parts}}
    return {**whole, "candidates": list(candidates.values())} if candidates else whole


def _continues(last: Json, part: Json) -> bool:
    """Whether two parts are pieces of one text. A signature ends the part that carries it."""
    return (
        isinstance(last.get("text"), str)
        and isinstance(part.get("text"), str)
        and last.get("thought") == part.get("thought")
        and "thoughtSignature" not in last
    )


def split(response: Json, request: Json) -> Iterator[Json]:
    yield response


def ended(events: list[Json]) -> bool:
    return any(
        mapping(event.get("promptFeedback")).get("blockReason")
        or any(candidate.get("finishReason") for candidate in mappings(event.get("candidates")))
        for event in events
    )


def write_reply(reply: Reply, request: Json, original: Json) -> Json:
    before = _reply_parts(original)
    parts = [part for part in before if part.get("thought")]
    if reply.text or not reply.tool_calls:
        parts.append({"text": reply.text})
    # Vertex AI gives its calls no ids, and refuses a request that has them.
    has_ids = not before or any(call.id for call in _read_calls(before))
    calls = [_write_call(call, call.id if has_ids else None) for call in reply.tool_calls]
    if calls:
        # The first call of a reply must be signed, and only that one.
        signatures = (part["thoughtSignature"] for part in before if part.get("thoughtSignature"))
        calls[0]["thoughtSignature"] = next(signatures, UNSIGNED)
    content = {"role": "model", "parts": [*parts, *calls]}
    return {
        "candidates": [{"content": content, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {
            "promptTokenCount": reply.usage.input,
            "candidatesTokenCount": reply.usage.output,
            "totalTokenCount": reply.usage.total,
        },
        "modelVersion": string(original.get("modelVersion") or request.get("model")),
    }


def _write_call(call: ToolCall, call_id: str | None) -> Json:
    written: Json = {"name": call.name, "args": arguments_object(call)}
    return {"functionCall": {**written, "id": call_id} if call_id else written}


def slots(request: Json) -> list[Slot]:
    found: list[Slot] = []
    for content in [_field(request, "systemInstruction"), *mappings(request.get("contents"))]:
        for part in _parts(content):
            result = mapping(mapping(_field(part, "functionResponse")).get("response"))
            found += [(result, key) for key in result]
            if not part.get("thought"):
                found.append((part, "text"))
    return found


def add_instructions(request: Json, text: str) -> None:
    key = _key(request, "systemInstruction")
    request[key] = {**mapping(request.get(key)), "parts": _parts(request.get(key))}
    append((request[key], "parts"), text, part_type=None)


def insert(request: Json, at: int, messages: list[Message]) -> None:
    insert_turns((request, HISTORY), at, messages, _write_parts, ("model", "parts"))


def _write_parts(message: Message) -> list[Json]:
    if message.role == "tool":
        result: Json = {"name": message.name, "response": {"result": message.text}}
        if message.call_id:
            result["id"] = message.call_id
        return [{"functionResponse": result}]
    calls = [_write_call(call, call.id) for call in message.tool_calls]
    for first in calls[:1]:
        first["thoughtSignature"] = UNSIGNED
    return [{"text": message.text}, *calls] if message.text else calls
