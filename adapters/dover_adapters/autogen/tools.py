"""Tool calls: an assistant's, and those that custom agents make of a tool or a workbench."""

import json
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.base import TaskResult
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.tools import TeamTool
from autogen_agentchat.tools._task_runner_tool import TaskRunnerTool
from autogen_core import FunctionCall
from autogen_core.models import FunctionExecutionResult
from autogen_core.tools import (
    BaseTool,
    FunctionTool,
    StaticWorkbench,
    TextResultContent,
    ToolResult,
    Workbench,
)
from pydantic import BaseModel

from dover.adapter import Action, Codec, Scope, current, hook, within
from dover_adapters.autogen.hooking import first_argument, hook_overrides
from dover_adapters.autogen.offer import local_tools
from dover_adapters.autogen.prompts import read_arguments
from dover_adapters.autogen.visits import Visits

_Execution = tuple[FunctionCall, FunctionExecutionResult]

_calls: WeakKeyDictionary[Scope, Collection[str]] = WeakKeyDictionary()
"""The scope of each running tool, and the names that the tool goes by."""


def install() -> None:
    hook(AssistantAgent, "_execute_tool_call")(_execute_tool_call)
    hook_overrides(Workbench, "call_tool", _call_tool)
    hook_overrides(BaseTool, "run", _run)


def is_tool(scope: Scope) -> bool:
    """Whether the calling code is a tool's own, and so part of that tool's step."""
    return scope in _calls


async def perform(scope: Scope, action: Action, run: Callable[[], Any], tool: Any = None) -> Any:
    """Makes a tool's step. A call passes several hooks on its way, and only the first counts."""
    name = action.name or ""
    if name in _calls.get(scope, ()):
        return await run()

    async def work() -> Any:
        if (inner := current()) is None:
            return await run()
        if isinstance(tool, TeamTool):
            inner = inner.child(name, agent=inner.nested(name))
        _calls[inner] = {name, tool.name if tool else name}
        with within(inner):
            return await run()

    return await scope.aperform(action, work)


def _is_entered(scope: Scope, name: str, tool: Any) -> bool:
    return isinstance(tool, TaskRunnerTool) and not scope.stubs(name)


class _ExecutionCodec(Codec):
    """What an assistant gets for a call. AutoGen has turned results and errors into text by now."""

    def __init__(self, call: FunctionCall) -> None:
        self._call = call
        self.visits = Visits()

    def text(self, value: _Execution) -> str:
        return value[1].content

    def error(self, value: _Execution) -> str | None:
        return value[1].content or "The tool failed." if value[1].is_error else None

    def dump(self, value: _Execution) -> Any:
        result = value[1].model_dump(include={"content", "is_error"})
        return result | {"agents": self.visits.states} if self.visits.states else result

    def load(self, data: Any) -> _Execution:
        self.visits.states = data.get("agents", {})
        return self._answer(data["content"], data["is_error"])

    def edit(self, original: Any, text: str) -> _Execution:
        return self._answer(text, is_error=False)

    def stub(self, value: Any) -> Any:
        # As BaseTool spells a result.
        text = json.dumps(value.model_dump()) if isinstance(value, BaseModel) else str(value)
        return self.edit(None, text)

    def _answer(self, content: str, is_error: bool | None) -> _Execution:
        call = self._call
        return call, FunctionExecutionResult(
            content=content, name=call.name, call_id=call.id, is_error=is_error
        )


async def _execute_tool_call(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    given = dict(zip(("tool_call", "workbench", "handoff_tools"), args, strict=False)) | kwargs
    call, workbenches = given["tool_call"], given["workbench"]
    handoffs = {tool.name: tool for tool in given["handoff_tools"]}
    tool = (local_tools(workbenches) | handoffs).get(call.name)
    arguments = read_arguments(call)
    # AutoGen answers a call that it refuses with an error, which no stub should hide.
    refused = not _fits(call, tool) or not (
        tool or await _is_offered(scope, call.name, workbenches)
    )
    transparent = refused or call.name in handoffs or _is_entered(scope, call.name, tool)
    codec, run = _ExecutionCodec(call), partial(original, *args, **kwargs)
    action = Action.tool(
        call.name, arguments, codec=codec, call_id=call.id, transparent=transparent
    )
    if transparent:
        return await perform(scope, action, run, tool)
    execution = await perform(scope, action, partial(codec.visits.watch, run), tool)
    await codec.visits.restore(scope)
    return execution


def _fits(call: FunctionCall, tool: Any) -> bool:
    try:
        arguments = json.loads(call.arguments)
        if type(tool) is FunctionTool:  # Other kinds may mend their arguments first.
            tool.args_type().model_validate(arguments or {})
    except Exception:
        return False
    return True


async def _is_offered(scope: Scope, name: str, workbenches: Sequence[Workbench]) -> bool:
    for workbench in workbenches:
        # Listing may cost a request, which a wrapped app should not pay.
        if type(workbench).list_tools is not StaticWorkbench.list_tools and (
            not scope.controlled or name in [tool["name"] for tool in await workbench.list_tools()]
        ):
            return True
    return False


class _ResultCodec(Codec):
    def __init__(self, name: str) -> None:
        self._name = name

    def text(self, value: ToolResult) -> str:
        return value.to_text(replace_image="[image]")

    def error(self, value: ToolResult) -> str | None:
        return self.text(value) or "The tool failed." if value.is_error else None

    def edit(self, original: Any, text: str) -> ToolResult:
        return ToolResult(name=self._name, result=[TextResultContent(content=text)])

    def stub(self, value: Any) -> ToolResult:
        return self.edit(None, super().text(value))


async def _call_tool(scope: Scope, original: Any, workbench: Any, args: Any, kwargs: Any) -> Any:
    name = first_argument(args, kwargs, "name")
    arguments = first_argument(args[1:], kwargs, "arguments") or {}
    tool = local_tools([workbench]).get(name)
    transparent = _is_entered(scope, name, tool)
    action = Action.tool(name, dict(arguments), codec=_ResultCodec(name), transparent=transparent)
    return await perform(scope, action, partial(original, *args, **kwargs), tool)


class _ValueCodec(Codec):
    def __init__(self, tool: BaseTool[Any, Any]) -> None:
        self._tool = tool

    def text(self, value: Any) -> str:
        if isinstance(value, TaskResult) and isinstance(self._tool, TaskRunnerTool):
            return self._tool.return_value_as_string(value)  # Its JSON holds ids and times.
        return super().text(value)

    def edit(self, original: Any, text: str) -> Any:
        return self.stub(text) if isinstance(original, TaskResult) else super().edit(original, text)

    def stub(self, value: Any) -> Any:
        if isinstance(self._tool, TaskRunnerTool) and isinstance(value, str):
            return TaskResult(messages=[TextMessage(source=self._tool.name, content=value)])
        return value


async def _run(scope: Scope, original: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    run = partial(original, *args, **kwargs)
    if tool.name in _calls.get(scope, ()):
        return await run()
    arguments = first_argument(args, kwargs, "args")
    transparent = _is_entered(scope, tool.name, tool)
    action = Action.tool(tool.name, arguments, codec=_ValueCodec(tool), transparent=transparent)
    return await perform(scope, action, run, tool)
