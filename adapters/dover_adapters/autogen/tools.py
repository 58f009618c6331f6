"""A tool's step, and the calls that custom agents make of a tool or a workbench."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from autogen_agentchat.base import TaskResult
from autogen_agentchat.messages import TextMessage
from autogen_agentchat.tools import TeamTool
from autogen_agentchat.tools._task_runner_tool import TaskRunnerTool
from autogen_core.tools import (
    BaseTool,
    FunctionTool,
    TextResultContent,
    ToolResult,
    Workbench,
)

from dover.adapter import (
    Action,
    Codec,
    Scope,
    built_at,
    current,
    defined_at,
    hook_subclasses,
    instances,
    track_construction,
    within,
)
from dover_adapters.autogen.hooking import first_argument
from dover_adapters.autogen.offer import local_tools

_calls: WeakKeyDictionary[Scope, Collection[str]] = WeakKeyDictionary()
"""The scope of each running tool, and the names that the tool goes by."""
_listed: set[str] = set()
"""The tools that a workbench has put on offer."""


def install() -> None:
    hook_subclasses(Workbench, {"call_tool": _call_tool, "list_tools": _list_tools})
    hook_subclasses(BaseTool, {"run": _run})
    track_construction(BaseTool)


def is_hooked(name: str) -> bool:
    found = instances(BaseTool)  # type: ignore[type-abstract]
    return name in _listed or any(getattr(tool, "name", None) == name for tool in found)


async def _list_tools(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    schemas = await original(*args, **kwargs)
    _listed.update(schema["name"] for schema in schemas)
    return schemas


def is_tool(scope: Scope) -> bool:
    """Whether the calling code is a tool's own, and so part of that tool's step."""
    return scope in _calls


async def perform(scope: Scope, action: Action, run: Callable[[], Any], tool: Any = None) -> Any:
    """Makes a tool's step. A call passes several hooks on its way, and only the first counts."""
    name = action.name or ""
    if name in _calls.get(scope, ()):
        return await run()
    if tool:
        action.location = defined_at(getattr(tool, "_func", tool.run))
        action.function = getattr(tool, "_func", None)
        if action.location is None and not isinstance(tool, FunctionTool):
            action.location = built_at(tool, name=tool.name)

    async def work() -> Any:
        if (inner := current()) is None:
            return await run()
        if isinstance(tool, TeamTool):
            inner = inner.child(name, agent=inner.nested(name))
        _calls[inner] = {name, tool.name if tool else name}
        with within(inner):
            return await run()

    return await scope.aperform(action, work)


def is_entered(scope: Scope, name: str, tool: Any) -> bool:
    """Whether a tool is an agent or a team, which every replay runs again."""
    return isinstance(tool, TaskRunnerTool) and not scope.stubs(name)


class _ResultCodec(Codec):
    def __init__(self, name: str) -> None:
        self._name = name

    def text(self, value: ToolResult) -> str:
        return value.to_text(replace_image="[image]")

    def error(self, value: ToolResult) -> str | None:
        return (self.text(value) or "The tool failed.") if value.is_error else None

    def edit(self, original: Any, text: str) -> ToolResult:
        return ToolResult(name=self._name, result=[TextResultContent(content=text)])

    def stub(self, value: Any) -> ToolResult:
        return self.edit(None, super().text(value))


async def _call_tool(scope: Scope, original: Any, workbench: Any, args: Any, kwargs: Any) -> Any:
    name = first_argument(args, kwargs, "name")
    arguments = first_argument(args[1:], kwargs, "arguments") or {}
    tool = local_tools([workbench]).get(name)
    transparent = is_entered(scope, name, tool)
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
    transparent = is_entered(scope, tool.name, tool)
    action = Action.tool(tool.name, arguments, codec=_ValueCodec(tool), transparent=transparent)
    return await perform(scope, action, run, tool)
