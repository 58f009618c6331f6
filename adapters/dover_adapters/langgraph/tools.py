"""Tool calls as steps.

A tool that returns a Command is served like any other, since it may have done more than route.
The history that such a command often repeats is stored as ranges of the node's state.
"""

import dataclasses
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

from langchain_core.messages import BaseMessage, ToolMessage
from langchain_core.tools import BaseTool
from langchain_core.tools.base import _format_output
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, Send

from dover.adapter import (
    Action,
    Codec,
    Scope,
    TracedResult,
    current,
    decode,
    encode,
    hook,
    register,
)
from dover_adapters.langgraph import anatomy, compat, stores, traces
from dover_adapters.langgraph.messages import message_text, rewritten
from dover_adapters.langgraph.nodes import InTool, node_at, places
from dover_adapters.langgraph.updates import InputState, Update, parts

_CALLBACK_OPTIONS = ("callbacks", "tags", "metadata", "run_name", "run_id", "tool_call_id")


class _History(NamedTuple):
    """The messages of the state's `key`, from `start` to `end`."""

    key: str
    start: int
    end: int


class _ToolResultCodec(Codec):
    def __init__(self, scope: Scope, tool: BaseTool, call_id: str | None) -> None:
        self._scope, self._tool, self._call_id = scope, tool, call_id
        self._node = node_at(scope)
        self.writes: list[Any] = []
        """What the tool put in the store, which a replay must put there in its place."""

    @cached_property
    def _before(self) -> InputState:
        return self._node.state() if self._node else InputState(None)

    def text(self, value: Any) -> str:
        if isinstance(value, ToolMessage):
            return message_text(value) or super().text(value.content)
        if _commands(value):
            return Update(self._before).text(value)
        return super().text(value)

    def error(self, value: Any) -> str | None:
        failed = isinstance(value, ToolMessage) and value.status == "error"
        return (message_text(value) or "The tool failed.") if failed else None

    def dump(self, value: Any) -> Any:
        data = {"writes": encode(self.writes)} if self.writes else {}
        if isinstance(value, ToolMessage):
            kept = {"content", "name", "artifact", "status", "additional_kwargs"}
            kept |= set() if self._call_id else {"tool_call_id"}
            return data | {"message": encode({k: v for k, v in value if k in kept and v})}
        if _commands(value):
            return data | {"call": self._call_id, "value": encode(_map(value, self._folded))}
        return data | {"value": encode(value)}

    def load(self, data: Any) -> Any:
        self.writes = decode(data.get("writes", []))
        stores.write_again(self._scope, self.writes)
        if "message" in data:
            blank = {"content": "", "tool_call_id": self._call_id or ""}
            return ToolMessage(**blank | decode(data["message"]))
        value = decode(data["value"])
        if "call" in data:
            return _map(value, lambda items: self._unfolded(items, data["call"]))
        return value

    def edit(self, original: Any, text: str) -> Any:
        if _commands(original):
            return Update(self._before, self._node and self._node.visit.graph).edit(original, text)
        if isinstance(original, ToolMessage):
            return rewritten(original, text).model_copy(update={"status": "success"})
        return self.stub(text) if self._call_id else super().edit(original, text)

    def stub(self, value: Any) -> Any:
        return _format_output(value, None, self._call_id, self._tool.name, "success")

    def recover(self, traced: TracedResult) -> Any:
        if traced.error and traced.told is not None and self._call_id:
            return _format_output(traced.told, None, self._call_id, self._tool.name, "error")
        if traced.error:
            raise traced.error
        if command := traces.command(traced.saved, self._before.copied):
            return command
        artifact = traces.artifact(traced.saved)
        return _format_output(traced.value, artifact, self._call_id, self._tool.name, "success")

    def _folded(self, items: list[Any]) -> list[Any]:
        known = {
            id(message): (key, at)
            for key, history in self._before.copied.items()
            if isinstance(history, list)
            for at, message in enumerate(history)
            if isinstance(message, BaseMessage)
        }
        folded: list[Any] = []
        for item in items:
            if id(item) not in known:
                folded.append(item)
                continue
            key, at = known[id(item)]
            last = folded[-1] if folded else None
            if isinstance(last, _History) and (last.key, last.end) == (key, at):
                folded[-1] = last._replace(end=at + 1)
            else:
                folded.append(_History(key, at, at + 1))
        return folded

    def _unfolded(self, items: list[Any], recorded_id: str | None) -> list[Any]:
        unfolded = []
        for item in items:
            if isinstance(item, _History):
                unfolded += self._before.copied.get(item.key, [])[item.start : item.end]
                continue
            if isinstance(item, ToolMessage) and item.tool_call_id == recorded_id:
                item.tool_call_id = self._call_id or ""
            elif isinstance(item, dict) and item.get("tool_call_id", ...) == recorded_id:
                item["tool_call_id"] = self._call_id
            unfolded.append(item)
        return unfolded


class _Echo(BaseTool):
    """Stands in for a served tool, so that the app's callbacks and streams still hear of it."""

    result: Any = None

    def _run(self, *args: Any, **kwargs: Any) -> Any:
        return self.result

    async def _arun(self, *args: Any, **kwargs: Any) -> Any:
        return self.result

    def _to_args_and_kwargs(self, *args: Any) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return (), {}


class _ToolRun:
    def __init__(self, scope: Scope, tool: BaseTool, args: Any, kwargs: Any) -> None:
        given = args[0] if args else kwargs["tool_input"]
        self.arguments = tool._filter_injected_args(given) if isinstance(given, dict) else given
        self.options = {name: kwargs[name] for name in _CALLBACK_OPTIONS if name in kwargs}
        self.tool, self.ran = tool, False
        self.codec = _ToolResultCodec(scope, tool, kwargs.get("tool_call_id"))
        self.action = Action.tool(
            tool.name,
            self.arguments,
            codec=self.codec,
            call_id=kwargs.get("tool_call_id"),
            transparent=anatomy.is_handoff(tool) and not scope.stubs(tool.name),
            control_flow=(GraphBubbleUp,),
            location=anatomy.function_line(tool),
            function=getattr(tool, "func", None) or getattr(tool, "coroutine", None),
        )

    def run(self, original: Any, args: Any, kwargs: Any) -> Any:
        self.ran = True
        if scope := current():
            places[scope] = InTool(self.tool.name)
            stores.collect(scope, self.codec.writes)
        return original(*args, **kwargs)

    def echo(self, result: Any) -> _Echo:
        tool = self.tool
        return _Echo.model_construct(
            name=tool.name, description=tool.description, callbacks=tool.callbacks, result=result
        )


def install() -> None:
    register("langgraph.history", _History, list, lambda data: _History(*data))

    @hook(BaseTool, "run")
    def _(scope: Scope, original: Any, tool: BaseTool, args: Any, kwargs: Any) -> Any:
        if isinstance(tool, _Echo):
            return original(*args, **kwargs)
        call = _ToolRun(scope, tool, args, kwargs)
        result = scope.perform(call.action, lambda: call.run(original, args, kwargs))
        if not call.ran:
            call.echo(result).run(call.arguments, **call.options)
        return result

    @hook(BaseTool, "arun")
    async def _(scope: Scope, original: Any, tool: BaseTool, args: Any, kwargs: Any) -> Any:
        if isinstance(tool, _Echo):
            return await original(*args, **kwargs)
        call = _ToolRun(scope, tool, args, kwargs)
        result = await scope.aperform(call.action, lambda: call.run(original, args, kwargs))
        if not call.ran:
            await call.echo(result).arun(call.arguments, **call.options)
        return result


def _commands(value: Any) -> bool:
    return any(isinstance(part, Command) for part in parts(value))


def _map(value: Any, change: Callable[[list[Any]], list[Any]]) -> Any:
    """A command, with `change` applied to each list in it."""
    if isinstance(value, Command):
        # ToolNode compares this by identity.
        graph = Command.PARENT if value.graph == Command.PARENT else value.graph
        update, goto = _map(value.update, change), _map(value.goto, change)
        return dataclasses.replace(value, graph=graph, update=update, goto=goto)
    if isinstance(value, Send):
        return compat.send(value.node, _map(value.arg, change), compat.timeout_of(value))
    if type(value) is dict:
        return {key: _map(item, change) for key, item in value.items()}
    if type(value) is list:
        return [_map(item, change) for item in change(value)]
    return value
