"""Tools as steps: functions, MCP tools, agents, and the shell, patch and computer tools."""

import inspect
import json
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import wrapt
from agents import (
    AgentBase,
    ApplyPatchTool,
    ComputerTool,
    CustomTool,
    FunctionTool,
    LocalShellTool,
    ShellTool,
    ToolOriginType,
)
from agents import tool as tool_module
from agents.run_internal import tool_execution
from agents.run_internal.tool_actions import ComputerAction
from agents.tool import _FunctionToolInvocationResult, get_function_tool_origin

from dover.adapter import (
    Action,
    Codec,
    Scope,
    TracedResult,
    Unstorable,
    decode,
    defined_at,
    encode,
    hook,
)

offered: set[str] = set()
"""The hooked tools that an agent has listed."""

_handled: ContextVar[list[BaseException]] = ContextVar("dover_handled_tool_errors")


def install() -> None:
    hook(AgentBase, "get_all_tools")(_get_all_tools)
    hook(tool_execution, "_invoke_function_tool_with_metadata")(_invoke)
    hook(tool_module, "maybe_invoke_function_tool_failure_error_function")(_note_failure)
    hook(ComputerAction, "_execute_action_and_capture")(_use_computer)


@dataclass
class _Result:
    output: Any
    error: str | None = None
    """The exception that the SDK turned into `output`, which by default does not name it."""
    is_sdk_error: bool = False
    context: dict[str, Any] = field(default_factory=dict)
    """The fields of the run's context that the call changed, encoded."""


class _ResultCodec(Codec):
    def text(self, value: _Result) -> str:
        parts = value.output if isinstance(value.output, list) else [value.output]
        if parts and all(isinstance(p, dict) and p.keys() == {"type", "text"} for p in parts):
            return "\n".join(str(part["text"]) for part in parts)  # As MCP tools answer.
        return super().text(value.output)

    def error(self, value: _Result) -> str | None:
        return value.error

    def dump(self, value: _Result) -> Any:
        return vars(value) | {"output": encode(value.output)}

    def load(self, data: Any) -> _Result:
        return _Result(**data | {"output": decode(data["output"])})

    def edit(self, original: _Result | None, text: str) -> _Result:
        if original is None or original.error:
            return _Result(text)
        is_parts = self.text(original) != super().text(original.output)
        return replace(original, output=text if is_parts else super().edit(original.output, text))

    def stub(self, value: Any) -> _Result:
        return _Result(value)

    def recover(self, traced: TracedResult) -> _Result:
        error = f"{type(traced.error).__name__}: {traced.error}" if traced.error else None
        return _Result(traced.value, error, is_sdk_error=bool(error))


async def _get_all_tools(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    listed = await original(*args, **kwargs)
    for tool in listed:
        if isinstance(tool, FunctionTool):
            offered.add(tool.name)
            if _is_agent(tool):
                scope.harmless(tool.name)
        elif isinstance(tool, ComputerTool):
            offered.update((tool.name, "computer"))  # The first is its preview's name.
        else:
            _hook_executor(tool)
    return listed


def _is_agent(tool: FunctionTool) -> bool:
    origin = get_function_tool_origin(tool)
    return origin is not None and origin.type is ToolOriginType.AGENT_AS_TOOL


async def _invoke(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    tool, call, arguments = kwargs["function_tool"], kwargs["context"], kwargs["arguments"]
    transparent, ran = _is_agent(tool) and not scope.stubs(tool.name), False

    async def run() -> _Result:
        nonlocal ran
        ran, before = True, _encoded_fields(call.context)
        errors: list[BaseException] = []
        _handled.set(errors)  # Each call has a task, and so a context, of its own.
        if (amended := scope.amend_arguments(tool.name, arguments)) is not arguments:
            kwargs["arguments"], call._function_tool_arguments = json.dumps(amended), None
        live = await original(*args, **kwargs)
        after = _encoded_fields(call.context)
        changed = {name: data for name, data in after.items() if before.get(name, ...) != data}
        error = f"{type(errors[-1]).__name__}: {errors[-1]}" if errors else None
        return _Result(live.output, error, live.is_sdk_generated_error, changed)

    with suppress(ValueError):
        arguments = json.loads(arguments or "{}")
    action = Action.tool(
        tool.name,
        arguments,
        codec=_ResultCodec(),
        call_id=call.tool_call_id,
        transparent=transparent,
        location=defined_at(getattr(tool, "__wrapped__", tool.on_invoke_tool)),
        function=getattr(tool, "__wrapped__", None),
    )
    result: _Result = await scope.aperform(action, run)
    if not ran:
        _fields(call.context).update(decode(result.context))
    return _FunctionToolInvocationResult(result.output, result.is_sdk_error)


def _note_failure(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    _handled.get([]).append(kwargs["error"])
    return original(*args, **kwargs)


def _fields(context: Any) -> dict[str, Any]:
    return context if isinstance(context, dict) else getattr(context, "__dict__", {})


def _encoded_fields(context: Any) -> dict[str, Any]:
    found = {}
    for name, value in list(_fields(context).items()):
        with suppress(Unstorable):  # Such as a connection, which a replay makes for itself.
            if isinstance(name, str):
                found[name] = encode(value)
    return found


def _hook_executor(tool: Any) -> None:
    """These tools hold the app's executor or editor, which the SDK calls directly."""
    places: list[tuple[Any, str]] = []
    if isinstance(tool, ApplyPatchTool):
        places = [(tool.editor, f"{verb}_file") for verb in ("create", "update", "delete")]
    elif isinstance(tool, CustomTool):
        places = [(tool, "on_invoke_tool")]
    elif isinstance(tool, ShellTool | LocalShellTool) and tool.executor:
        places = [(tool, "executor")]
    for owner, name in places:
        if not isinstance(getattr(owner, name), wrapt.FunctionWrapper):
            hook(owner, name)(partial(_execute, tool))
        offered.add(tool.name)


def _execute(tool: Any, scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    asked, run = [*args, *kwargs.values()][-1], partial(original, *args, **kwargs)
    if is_patch := isinstance(tool, ApplyPatchTool):
        arguments = {name: getattr(asked, name) for name in ("type", "path", "diff", "move_to")}
    else:
        arguments = {"input": asked} if isinstance(tool, CustomTool) else asked.data.action
    action = Action.tool(tool.name, arguments, location=defined_at(original))
    # The app may call its editor too, and expects no awaitable of a plain method.
    is_plain = is_patch and not inspect.iscoroutinefunction(original)
    return scope.perform(action, run) if is_plain else scope.aperform(action, run)


async def _use_computer(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    computer, call = args
    actions = {"actions": ComputerAction._iter_actions(call)}
    action = Action.tool("computer", actions, call_id=call.call_id)
    return await scope.aperform(action, partial(original, computer, call))
