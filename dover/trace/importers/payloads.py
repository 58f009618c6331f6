"""What a span was given and what it returned, in the shapes that tracers save."""

import re
from ast import literal_eval
from contextlib import suppress
from typing import Any

from dover.text import as_text
from dover.trace.importers.messages import Said, ToolResult, content_text, join, read_message
from dover.trace.importers.values import dig, first, items, mapping, mappings, parsed

SHORTEST_QUOTE = 12

# Some tracers flatten a prompt to lines of "role: text".
_TURN = re.compile(r"^(system|user|human|assistant|ai|tool): ", re.IGNORECASE | re.MULTILINE)
# OpenInference saves AutoGen's messages as Python prints them.
_PRINTED = re.compile(
    r"""(?:id='[\w-]*' )?source='(.*?)' models_usage=.*? content="""
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")?"""
)
_ROLES = ("system", "user", "assistant", "tool")
_QUESTION_KEYS = ("messages", "input", "inputs", "question", "query", "task", "prompt", "args")
_ANSWER_KEYS = ("messages", "output", "outputs", "answer", "result", "response", "final_output")


def read_prompt(value: Any) -> list[Said]:
    """The messages of a model's input."""
    data = parsed(value)
    if isinstance(data, dict) and not _message(data):
        config = mapping(data.get("config"))
        system = first({**config, **data}, "system", "instructions", "system_instruction")
        messages = first(data, "messages", "contents", "input", "prompts", "prompt")
        if messages is not None:
            return [*read_instructions(system), *read_prompt(messages)]
    if isinstance(data, list):
        if len(data) == 1 and isinstance(data[0], list) and not _message(data[0]):
            data = data[0]  # A batch of one.
        return _with_results([s for item in data if not _is_definition(item) for s in _turns(item)])
    return _turns(data)


def read_instructions(value: Any) -> list[Said]:
    data = parsed(value)
    text = content_text(dig(data, "parts") or (data if isinstance(data, list) else value))
    return [Said("system", text)] if text else []


def read_reply(value: Any) -> Said | None:
    """A model's output as one message. None where it was not recorded."""
    data = parsed(value)
    if data in (None, "", {}, []):
        return None
    if [dig(item, "object") for item in items(data)] == ["response"]:
        data = data[0]  # The Agents SDK lists the one response that a stream made.
    fields = mapping(data)
    if choices := items(first(fields, "generations", "choices", "candidates")):
        choice = next(iter(items(choices[0])), choices[0])
        return read_reply(first(mapping(choice), "message", "content", "text"))
    if {"finish_reason", "cached"} <= fields.keys():
        # In AutoGen's CreateResult, the content is the calls, and the words beside them a thought.
        calls = mappings(fields.get("content"))
        words = fields.get("thought" if calls else "content")
        return read_reply({"role": "assistant", "content": words, "tool_calls": calls})
    parts = [said for item in items(data) or [data] if (said := _message(item))]
    if not parts:
        inner = first(fields, "output", "messages", "message", "content", "completion")
        wrapped = len(fields) == 1 or isinstance(inner, dict | list)
        if inner is not None and wrapped and (reply := read_reply(inner)):
            return reply
        return Said("assistant", value if isinstance(value, str) else content_text(data))
    reply = join(parts)
    return reply if reply.shown else None


def read_result(value: Any) -> ToolResult | None:
    """A tool's output. None where it was not recorded."""
    if value is None:
        return None
    data = parsed(value)
    fields = mapping(data)
    if list(fields) == ["output"]:
        return read_result(fields["output"]) or ToolResult("")
    if "tool_call_id" in fields:
        data = {**fields, "role": "tool"}
    # A LangGraph tool may return a command, whose update ends with the result.
    last = (items(dig(data, "update", "messages")) or items(data) or [data])[-1]
    if (said := _message(last)) and said.results:
        return said.results[0]
    if "isError" in fields and "content" in fields:
        return ToolResult(content_text(fields["content"]), failed=fields["isError"] is True)
    documents = [each.get("page_content") for each in mappings(fields.get("documents"))]
    if documents and all(documents):
        return ToolResult("\n\n".join(map(as_text, documents)))
    text = content_text(data)
    return ToolResult(value if isinstance(value, str) and text == as_text(data) else text)


def read_arguments(value: Any) -> Any:
    """A tool's arguments. A tracer's decorator saves those of the function that it wraps."""
    data = parsed(value)
    return (
        data["kwargs"] if mapping(data).keys() == {"args", "kwargs"} and not data["args"] else data
    )


def read_question(value: Any) -> str | None:
    """What an app was asked, where its input makes that plain."""
    return _words(value, "user", _QUESTION_KEYS)


def read_answer(value: Any) -> str | None:
    if structured := dig(parsed(value), "structured_response"):
        return as_text(structured)
    return _words(value, "assistant", _ANSWER_KEYS)


def read_history(value: Any) -> list[Said]:
    """The conversation in a graph's state."""
    return [said for item in items(dig(parsed(value), "messages")) if (said := _message(item))]


def quotes(text: str, earlier: str) -> bool:
    """Whether `text` was written around `earlier`, which must be too long to match by chance."""
    return SHORTEST_QUOTE <= len(earlier.strip()) < len(text.strip()) and earlier.strip() in text


def _words(value: Any, role: str, keys: tuple[str, ...]) -> str | None:
    data = parsed(value)
    if isinstance(data, str):
        return data if data.strip() else None
    if spoken := [said for item in items(data) or [data] if (said := _message(item))]:
        for said in reversed(spoken):
            if said.role == role and said.text:
                return said.text
            if role == "user" and said.role == "assistant":
                break  # A history that was saved after the run does not show where the run began.
        return None
    if isinstance(data, list):
        return _words(data[0], role, keys) if len(data) == 1 else None
    fields = mapping(data)
    inner = (fields[key] for key in (*keys, "kwargs") if key in fields)
    return next(filter(None, (_words(each, role, keys) for each in inner)), None)


def _message(value: Any) -> Said | None:
    """Stricter than a message list is, since any data may turn up in a span."""
    if isinstance(value, str) and (printed := _PRINTED.match(value)):
        said = Said("user") if printed[1] == "user" else Said("assistant", name=printed[1])
        with suppress(SyntaxError, ValueError):
            said.text = literal_eval(printed[2] or "''")
        return said
    found = read_message(value)
    return found if found and (found.role in _ROLES or "role" in mapping(value)) else None


def _turns(value: Any) -> list[Said]:
    if said := _message(value):
        return [said]
    if isinstance(value, str) and _TURN.match(value):
        pieces = _TURN.split(value)[1:]
        turns = zip(map(str.lower, pieces[::2]), pieces[1::2], strict=True)
        # Flattening garbles a reply's tool calls, so only the reply's place is kept.
        kept = ([role, "" if role in ("ai", "assistant") else text.strip()] for role, text in turns)
        return [said for turn in kept if (said := _message(turn))]
    return [] if value in (None, "", {}) else [Said("user", content_text(value))]


def _with_results(prompt: list[Said]) -> list[Said]:
    """Langfuse's handlers may give a result its tool's name for a role."""
    called: set[str] = set()
    for said in prompt:
        if said.role in called and said.role not in _ROLES:
            said.results = [ToolResult(said.text, name=said.role)]
            said.role, said.text = "tool", ""
        called.update(call.name for call in said.calls)
    return prompt


def _is_definition(message: Any) -> bool:
    """Langfuse lists the tools on offer as messages from a tool."""
    if dig(message, "role") != "tool" or "tool_call_id" in message:
        return False
    return not {"function", "parameters", "input_schema"}.isdisjoint(
        mapping(message.get("content"))
    )
