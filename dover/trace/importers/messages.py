"""One chat message, in any dialect: OpenAI, Anthropic, Gemini, LangChain, AutoGen or GenAI."""

from dataclasses import dataclass, field
from typing import Any

from dover.text import as_text
from dover.trace.importers.values import (
    Json,
    dig,
    first,
    items,
    mapping,
    mappings,
    parsed,
    usage,
    word,
)
from dover.trace.prompt import ToolCall, Usage

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "human": "user",
    "assistant": "assistant",
    "ai": "assistant",
    "model": "assistant",
    "tool": "tool",
    "function": "tool",
    "functionexecutionresult": "tool",
    "tool-call": "assistant",
    "tool-response": "tool",
}
_SPEAKER_KEYS = ("name", "source", "sender", "speaker", "agent", "agent_name", "author", "from")
_CONTENT_KEYS = ("content", "parts", "contents", "text", "value", "message")
_CALLS = {
    "tool_use",
    "server_tool_use",
    "tool_call",
    "function_call",
    "custom_tool_call",
    "tool-call",
}
_RESULTS = {
    "tool_result",
    "tool_call_response",
    "function_call_output",
    "custom_tool_call_output",
    "tool-result",
}
_ANSWERED_KEYS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "id")
_THOUGHTS = {"thinking", "redacted_thinking", "reasoning"}
_MEDIA = ("image", "audio", "video", "file", "document", "blob", "uri")


@dataclass
class ToolResult:
    """What a tool returned."""

    text: str
    call_id: str | None = None
    name: str | None = None
    failed: bool = False
    arguments: Any = None


@dataclass
class Said:
    role: str
    """system, user, assistant or tool; any other word is the speaker's name."""
    text: str = ""
    name: str | None = None
    to: str | None = None
    calls: list[ToolCall] = field(default_factory=list)
    results: list[ToolResult] = field(default_factory=list)
    thought: str = ""
    model: str | None = None
    usage: Usage | None = None

    @property
    def shown(self) -> str:
        """The text of its step: results, then words, then a line for each call."""
        lines = [*(result.text for result in self.results), self.text, *map(str, self.calls)]
        return "\n".join(filter(None, lines)) or self.thought


def read_message(value: Any) -> Said | None:
    """`value` as a message, or None if it is not one."""
    fields = _unwrap(value)
    kind = word(fields.get("type")) or ""
    if kind in _CALLS or kind in _RESULTS or kind in _THOUGHTS:
        # The Responses API lists as items what others put inside a message.
        said = Said("tool" if kind in _RESULTS else "assistant")
        _add_content(said, [fields])
        return said
    name = word(*map(fields.get, _SPEAKER_KEYS))
    content = first(fields, *_CONTENT_KEYS)
    role = _role(fields, name, content)
    if role is None:
        return None
    said = Said(role, name=None if name == role else name)
    said.to = word(first(fields, "to", "recipient", "receiver", "target"))
    if role == "tool":
        _add_results(said, fields, content)
        return said
    _add_content(said, content)
    if role == "user":
        return said
    said.text = said.text or word(fields.get("refusal")) or ""
    said.thought = said.thought or word(first(fields, "reasoning_content", "thought")) or ""
    said.calls = _listed_calls(fields) or said.calls
    metadata = mapping(fields.get("response_metadata"))
    said.model = word(fields.get("model"), first(metadata, "model_name", "model"))
    said.usage = usage(
        fields.get("usage_metadata"), fields.get("usage"), metadata.get("token_usage")
    )
    return said


def content_text(content: Any) -> str:
    """The words in a string or in a list of content blocks. Other data stays JSON."""
    if content is None:
        return ""
    if isinstance(content, list) and content and all(map(_is_block, content)):
        said = Said("tool")
        _add_content(said, content)
        return said.shown
    return as_text(content)


def read_call(call: Json) -> ToolCall:
    inner = mapping(first(call, "function", "custom")) or call
    arguments = first(inner, "arguments", "args", "input")
    return ToolCall(
        name=word(first(inner, "name", "function_name", "tool_name", "toolName", "function"))
        or "tool",
        # OpenInference leaves empty arguments out.
        arguments={} if arguments is None else parsed(arguments),
        id=word(first(call, "call_id", "tool_call_id", "toolCallId", "id", "toolUseId")),
    )


def _unwrap(value: Any) -> Json:
    """The fields of a message, taken out of LangChain's and the providers' envelopes."""
    if isinstance(value, list) and len(value) == 2 and word(value[0]) in _ROLES:
        return {"role": value[0], "content": value[1]}
    fields = mapping(value)
    if "lc" in fields and isinstance(fields.get("kwargs"), dict) and items(fields.get("id")):
        return {"type": fields["id"][-1], **fields["kwargs"]}
    if "content" in mapping(fields.get("data")):
        return {"type": fields.get("type"), **fields["data"]}
    if isinstance(fields.get("message"), dict) and "role" not in fields:
        return _unwrap(fields["message"])
    return fields


def _role(fields: Json, name: str | None, content: Any) -> str | None:
    if role := (word(fields.get("role")) or "").strip():
        return _ROLES.get(role.lower(), role)
    if content is None:
        return None
    kind = (word(fields.get("type")) or "").lower().removesuffix("chunk").removesuffix("message")
    return _ROLES.get(kind) or (name and _ROLES.get(name.lower(), name))


def _listed_calls(fields: Json) -> list[ToolCall]:
    for holder in (fields, mapping(fields.get("additional_kwargs"))):
        calls = [
            *mappings(parsed(holder.get("tool_calls"))),
            *mappings(holder.get("invalid_tool_calls")),
        ]
        if calls := calls or mappings([holder.get("function_call")]):
            return [read_call(call) for call in calls]
    return []


def _add_results(said: Said, fields: Json, content: Any) -> None:
    listed = items(first(fields, "tool_responses", "function"))
    blocks = mappings([parsed(each) for each in listed]) or mappings(content)
    if blocks and all(map(_is_result, blocks)):
        said.results = [_result(block) for block in blocks]
    else:
        call_id = word(*items(fields.get("tool_call_ids")))
        said.results = [_result({**fields, "id": call_id, "content": content})]
    said.name = None


def join(parts: list[Said]) -> Said:
    """One reply from the pieces that it was saved in."""
    return Said(
        "assistant",
        "\n".join(part.text for part in parts if part.text),
        name=word(*(part.name for part in parts)),
        calls=[call for part in parts for call in part.calls],
        thought="\n".join(part.thought for part in parts if part.thought),
        model=word(*(part.model for part in parts)),
        usage=next((part.usage for part in reversed(parts) if part.usage), None),
    )


def _is_result(block: Json) -> bool:
    answers_a_call = "content" in block and ("call_id" in block or "tool_call_id" in block)
    return answers_a_call or word(block.get("type")) in _RESULTS


def _is_block(block: Any) -> bool:
    kind = word(dig(block, "type")) or ""
    if kind.endswith("text"):
        return isinstance(first(block, "text", "content"), str)
    return kind in ("image", "image_url", "input_image") or list(mapping(block)) == ["text"]


def _result(block: Json) -> ToolResult:
    content = first(block, "content", "output", "response", "result")
    failed = block.get("is_error") is True or block.get("status") == "error"
    if block.get("type") == "tool-result" and set(mapping(content)) == {"type", "value"}:
        # Vercel's AI SDK tags each result.
        content, failed = content["value"], str(content["type"]).startswith("error")
    return ToolResult(
        text=content_text(content),
        call_id=word(first(block, *_ANSWERED_KEYS)),
        name=word(first(block, "name", "toolName")),
        failed=failed,
    )


def _add_content(said: Said, content: Any) -> None:
    if not isinstance(content, list):
        if not _is_block(content):
            said.text = "" if content is None else as_text(content)
            return
        content = [content]
    words = []
    for block in content:
        fields = mapping(block)
        kind = word(fields.get("type")) or ""
        if call := mapping(first(fields, "functionCall", "function_call", "toolUse")):
            said.calls.append(read_call(call))
        elif result := mapping(
            first(fields, "functionResponse", "function_response", "toolResult")
        ):
            said.results.append(_result(result))
        elif kind in _CALLS or (not kind and "name" in fields and "arguments" in fields):
            said.calls.append(read_call(fields))
        elif kind in _RESULTS:
            said.results.append(_result(fields))
        elif fields.get("thought") is True:
            said.thought += word(fields.get("text")) or ""
        elif kind in _THOUGHTS:
            thought = first(fields, "thinking", "reasoning", "text", "content", "summary")
            said.thought += content_text(thought or None)
        elif any(medium in kind for medium in _MEDIA):
            words.append(f"[{next(medium for medium in _MEDIA if medium in kind)}]")
        elif set(fields) in ({"data"}, {"inline_data"}, {"inlineData"}):
            words.append("[file]")
        elif isinstance(text := first(fields, "text", "content", "refusal"), str):
            words.append(text)
        elif block is not None:
            words.append(as_text(block))
    said.text = "\n".join(filter(None, words))
