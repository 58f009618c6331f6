"""LangGraph's own values, rebuilt from the JSON in which tracers save a tool's output."""

import json
from collections import defaultdict
from contextlib import suppress
from typing import Any

from langchain_core.documents import Document
from langchain_core.messages import BaseMessage, convert_to_messages
from langgraph.types import Command, Send

_Known = dict[tuple[Any, ...], list[BaseMessage]]


def command(saved: Any, state: dict[str, Any]) -> Command[Any] | None:
    """The command that a tool returned, if it did. `state` is that of the tool's node."""
    fields = _fields(saved)
    if not {"update", "goto"} <= fields.keys():
        return None
    # A command often repeats the history, whose ids were others when it was traced.
    known: _Known = defaultdict(list)
    for history in state.values():
        for message in history if isinstance(history, list) else []:
            if isinstance(message, BaseMessage):
                known[_gist(message)].append(message)
    goto = fields["goto"]
    return Command(
        graph=Command.PARENT if fields.get("graph") == Command.PARENT else None,
        update=_revived(fields["update"], known),
        goto=_revived(goto, known) if goto else (),
    )


def artifact(saved: Any) -> Any:
    return _revived(_fields(saved).get("artifact"), {})


def documents(saved: Any) -> list[Document]:
    data = _parsed(saved)
    found = _revived(data.get("documents") if isinstance(data, dict) else data, {})
    return [each for each in found if isinstance(each, Document)] if isinstance(found, list) else []


def _revived(data: Any, known: _Known) -> Any:
    if isinstance(data, list):
        return [_revived(item, known) for item in data]
    if not isinstance(data, dict):
        return data
    fields = _fields(data)
    if "page_content" in fields:
        return Document(fields["page_content"], metadata=fields.get("metadata") or {})
    if {"node", "arg"} <= fields.keys():
        return Send(fields["node"], _revived(fields["arg"], known))
    if "content" in fields and fields.get("type") in ("human", "ai", "tool", "system"):
        [message] = convert_to_messages([fields])
        same = known.get(_gist(message)) or [message]
        same.append(same.pop(0))  # A message may be said twice.
        return same[-1]
    return {key: _revived(item, known) for key, item in data.items()}


def _gist(message: BaseMessage) -> tuple[Any, ...]:
    calls = [call["id"] for call in getattr(message, "tool_calls", [])]
    return message.type, str(message.text), getattr(message, "tool_call_id", None), *calls


def _fields(saved: Any) -> dict[str, Any]:
    """An object's fields, out of the envelopes that LangSmith and LangChain put them in."""
    data = _parsed(saved)
    if not isinstance(data, dict):
        return {}
    for key, others in ("output", set()), ("kwargs", {"lc", "type", "id"}), ("data", {"type"}):
        if data.keys() == {key, *others} and isinstance(data[key], dict):
            return _fields(data[key])
    return data


def _parsed(saved: Any) -> Any:
    with suppress(TypeError, ValueError):
        return json.loads(saved)
    return saved
