"""Messages in the forms that graphs accept: LangChain's classes, dicts and (role, text) pairs."""

from typing import Any
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage

from dover.adapter import Reply, ToolCall, Usage, parse_reply

_ROLES = ("user", "human", "assistant", "ai", "system")
_THINKING = ("thinking", "redacted_thinking", "reasoning", "reasoning_content")
_GEMINI_SIGNATURES = "__gemini_function_call_thought_signatures__"
# The extra fields and the metadata that describe what a message said, and so go with an edit.
_OUTDATED_FIELDS = ("tool_calls", "function_call", "parsed", "refusal", "reasoning")
_OUTDATED_METADATA = ("id", "finish_reason", "stop_reason", "stopReason")


def is_message(value: Any) -> bool:
    if isinstance(value, dict):
        return "role" in value and "content" in value
    if isinstance(value, tuple):
        return len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES
    return isinstance(value, BaseMessage)


def message_text(message: Any) -> str:
    """What a message says, without its tool calls."""
    if isinstance(message, BaseMessage):
        content = message.content
    else:
        content = message["content"] if isinstance(message, dict) else message[1]
    if not isinstance(content, list):
        return "" if content is None else str(content)
    return "".join(
        block.get("text", "") if isinstance(block, dict) else str(block) for block in content
    )


def text_of(message: Any) -> str:
    """A message as a step shows it."""
    if isinstance(message, AIMessage) and (message.tool_calls or message.invalid_tool_calls):
        return str(reply_of(message))
    return message_text(message)


def reply_of(message: BaseMessage) -> Reply:
    if not isinstance(message, AIMessage):
        return Reply(text=message_text(message))
    calls: list[Any] = [*message.tool_calls, *message.invalid_tool_calls]
    usage: Any = message.usage_metadata or {}
    details = usage.get("input_token_details") or {}
    return Reply(
        text=message_text(message),
        tool_calls=[ToolCall(name=c["name"] or "", arguments=c["args"], id=c["id"]) for c in calls],
        usage=Usage(
            input=usage.get("input_tokens", 0),
            output=usage.get("output_tokens", 0),
            cache_read=details.get("cache_read") or 0,
            cache_write=details.get("cache_creation") or 0,
        ),
    )


def message_of(reply: Reply) -> AIMessage:
    calls = [
        {"name": call.name, "args": call.arguments or {}, "id": call.id or f"call_{uuid4().hex}"}
        for call in reply.tool_calls
    ]
    return AIMessage(reply.text, tool_calls=calls)


def revised(original: AIMessage, reply: Reply) -> AIMessage:
    """The message saying `reply`, with the reasoning that its provider will want back.

    The id of the provider's response is dropped. With it, the next request could name that
    response in place of the message, and the model would never see the edit.
    """
    message = message_of(reply)
    blocks = original.content if isinstance(original.content, list) else []
    if thinking := [block for block in blocks if _is_reusable_thinking(block)]:
        text = [{"type": "text", "text": reply.text}] if reply.text else []
        message.content = [*thinking, *text]
    extras, metadata = original.additional_kwargs, original.response_metadata
    message.additional_kwargs = {k: v for k, v in extras.items() if k not in _OUTDATED_FIELDS}
    message.response_metadata = {k: v for k, v in metadata.items() if k not in _OUTDATED_METADATA}
    if message.tool_calls and (signatures := extras.get(_GEMINI_SIGNATURES)):
        first = {message.tool_calls[0]["id"]: next(iter(signatures.values()))}
        message.additional_kwargs[_GEMINI_SIGNATURES] = first
    return message


def _is_reusable_thinking(block: Any) -> bool:
    """OpenAI's reasoning items are valid only before the very item that followed them."""
    is_thinking = isinstance(block, dict) and block.get("type") in _THINKING
    return is_thinking and not str(block.get("id")).startswith("rs_")


def rewritten(message: Any, text: str) -> Any:
    """The message, from the same sender, saying `text`."""
    if isinstance(message, dict):
        return message | {"content": text}
    if isinstance(message, tuple):
        return message[0], text
    if not isinstance(message, AIMessage):
        return message.model_copy(update={"content": text})
    calls = reply_of(message).tool_calls
    reply = parse_reply(text, [call.name for call in calls], calls).with_ids(str(message.id))
    # In LangChain's older format, a message's id is that of the item after OpenAI's reasoning.
    kept_id = None if isinstance(message.additional_kwargs.get("reasoning"), dict) else message.id
    return revised(message, reply).model_copy(update={"id": kept_id, "name": message.name})
