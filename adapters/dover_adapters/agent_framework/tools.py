"""Tools as steps. MCP tools and agents that serve as tools are function tools too."""

import inspect
from collections.abc import Iterable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from typing import Any

from agent_framework import Content, FunctionTool, MiddlewareTermination, UserInputRequiredException

from dover.adapter import Action, Codec, Scope, Unstorable, decode, defined_at, encode, hook

offered: set[str] = set()
"""The hooked tools that a model has been offered."""

_invoked: ContextVar[str | None] = ContextVar("dover_invoked_tool", default=None)


def install() -> None:
    hook(FunctionTool, "invoke")(_invoke)
    hook(FunctionTool, "__call__")(_call)


def offer(scope: Scope, tools: Iterable[Any]) -> None:
    for tool in tools:
        # A tool that is only declared is run by the app's own code, which no hook sees.
        if isinstance(tool, FunctionTool) and not tool.declaration_only:
            offered.add(tool.name)
            if _only_steers(tool):
                scope.harmless(tool.name)


def _only_steers(tool: FunctionTool) -> bool:
    """Whether it is an agent, a handoff, or the loader of an MCP server's other tools."""
    name = getattr(tool.func, "__name__", "")
    is_frameworks = str(getattr(tool.func, "__module__", "")).startswith("agent_framework")
    return is_frameworks and (name in ("_agent_wrapper", "_handoff_tool") or "progressive" in name)


@dataclass
class _ToolResult:
    output: Any
    state: dict[str, Any] = field(default_factory=dict)
    """The entries of the session's state that the call changed, encoded."""


class _ToolResultCodec(Codec):
    def text(self, value: _ToolResult) -> str:
        if _is_contents(value.output):
            return "\n".join(f"[{c.type}]" if c.text is None else c.text for c in value.output)
        return super().text(value.output)

    def dump(self, value: _ToolResult) -> Any:
        return {"output": encode(value.output), "state": value.state}

    def load(self, data: Any) -> _ToolResult:
        return _ToolResult(decode(data["output"]), data["state"])

    def edit(self, original: _ToolResult | None, text: str) -> _ToolResult:
        if original is None or _is_contents(original.output):
            return _ToolResult([Content.from_text(text)], original.state if original else {})
        return replace(original, output=super().edit(original.output, text))

    def stub(self, value: Any) -> _ToolResult:
        return _ToolResult(FunctionTool.parse_result(value))


def _is_contents(output: Any) -> bool:
    return isinstance(output, list) and all(isinstance(item, Content) for item in output)


async def _invoke(scope: Scope, original: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    context, ran = kwargs.get("context"), False
    state = context.session.state if context and context.session else {}
    direct = {k: v for k, v in kwargs.items() if k in tool.parameters().get("properties", {})}
    arguments = kwargs.get("arguments") or direct or (context.arguments if context else {})
    action = Action.tool(
        tool.name,
        dict(arguments),
        codec=_ToolResultCodec(),
        call_id=kwargs.get("tool_call_id"),
        transparent=_only_steers(tool) and not scope.stubs(tool.name),
        control_flow=(UserInputRequiredException, MiddlewareTermination),
        location=defined_at(tool.func),
        function=tool.func,
    )
    asked = action.arguments

    async def run() -> _ToolResult:
        nonlocal ran
        ran, before, token = True, _encoded(state), _invoked.set(tool.name)
        edited = {} if action.arguments is asked else {"arguments": action.arguments}
        try:
            output = await original(*args, **kwargs | edited)
        finally:
            _invoked.reset(token)
        return _ToolResult(output, {k: v for k, v in _encoded(state).items() if before.get(k) != v})

    result: _ToolResult = await scope.aperform(action, run)
    if not ran:
        tool.invocation_count += 1  # Its `max_invocations` must run out as in the recording.
        state.update(decode(result.state))
    return result.output


def _encoded(state: dict[str, Any]) -> dict[str, Any]:
    found = {}
    for name, value in list(state.items()):
        with suppress(Unstorable):
            found[name] = encode(value)
    return found


def _call(scope: Scope, original: Any, tool: Any, args: Any, kwargs: Any) -> Any:
    """The app may call a function under `@tool` itself."""
    if _invoked.get() == tool.name:
        return original(*args, **kwargs)
    arguments = dict(zip(getattr(tool.input_model, "model_fields", ()), args, strict=False))
    action = Action.tool(
        tool.name, arguments | kwargs, location=defined_at(tool.func), function=tool.func
    )
    perform = scope.aperform if inspect.iscoroutinefunction(tool.func) else scope.perform
    return perform(action, lambda: original(*args, **kwargs))
