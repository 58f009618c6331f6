"""Tools and output functions as steps."""

import inspect
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    CallDeferred,
    FunctionToolset,
    ModelRetry,
    RunUsage,
    ToolReturn,
    _output,
    exceptions,
)
from pydantic_ai.tool_manager import ToolManager
from pydantic_core import to_jsonable_python

from dover.adapter import Action, Codec, Scope, TracedResult, defined_at, hook, hook_subclasses

offered: set[str] = set()
"""The hooked tools that an agent has listed."""

_DEFERRALS = (ApprovalRequired, CallDeferred)
_COUNTS = ("requests", "tool_calls", "input_tokens", "output_tokens")
_RETRY = "\n\nFix the errors and try again."
_OWN_KINDS = ("tool-search", "capability-load")

_called_as: ContextVar[str | None] = ContextVar("dover_tool_name", default=None)
"""The model's name for the tool that is about to run. Toolsets rename it on the way."""


def install() -> None:
    inspect.signature(_output.execute_output_function).bind(None, run_context=None, args=None)
    hook(ToolManager, "for_run_step")(_list_tools)
    hook(ToolManager, "execute_tool_call")(_execute)
    hook_subclasses(AbstractToolset, {"call_tool": _call_tool}, skip=_only_routes)
    hook(_output, "execute_output_function")(_call_output_function)


def _only_routes(toolset: type) -> bool:
    """Whether a toolset only renames, filters or guards others, and so runs in every replay."""
    return toolset.__module__.startswith("pydantic_ai.toolsets.") and toolset is not FunctionToolset


class _Result(NamedTuple):
    value: Any
    usage: dict[str, int] | None = None
    """The run's usage after the call, if an agent within it added to that."""


class _ResultCodec(Codec):
    def text(self, result: _Result) -> str:
        if isinstance(value := result.value, _DEFERRALS):
            return f"({type(value).__name__})"
        return super().text(value.return_value if isinstance(value, ToolReturn) else value)

    def dump(self, result: _Result) -> Any:
        return super().dump(result._asdict())

    def load(self, data: Any) -> _Result:
        return _Result(**super().load(data))

    def edit(self, original: _Result | None, text: str) -> _Result:
        value, usage = original or _Result(None)
        if isinstance(value, ToolReturn):
            edited = super().edit(value.return_value, text)
            return _Result(replace(value, return_value=edited), usage)
        return _Result(super().edit(value, text), usage)

    def stub(self, value: Any) -> _Result:
        return _Result(value)

    def recover(self, traced: TracedResult) -> _Result:
        said = traced.told or (traced.value if isinstance(traced.value, str) else "")
        if type(traced.error).__name__.startswith("ToolFailed"):
            raise exceptions.ToolFailed(str(traced.error))
        # Any other failure that a model was told of was a retry.
        if said.endswith(_RETRY) or (traced.error and traced.told):
            raise ModelRetry(said.removesuffix(_RETRY))
        if traced.error:
            raise traced.error
        # A tool's span holds the very text that the model got, while a prompt's holds it as data.
        is_text = traced.value and isinstance(traced.saved, str)
        return self.stub(traced.saved if is_text else traced.value)


async def _list_tools(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    manager = await original(*args, **kwargs)
    for tool in manager.tool_defs:
        if tool.kind == "output" or tool.tool_kind in _OWN_KINDS:
            scope.harmless(tool.name)
        elif tool.kind != "external":  # The app runs those by itself, where no hook sees it.
            offered.add(tool.name)
    return manager


async def _execute(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    token = _called_as.set((args[0] if args else kwargs["validated"]).call.tool_name)
    try:
        return await original(*args, **kwargs)
    finally:
        _called_as.reset(token)


async def _call_tool(scope: Scope, original: Any, toolset: Any, args: Any, kwargs: Any) -> Any:
    if (name := _called_as.get()) is None:
        return await original(*args, **kwargs)
    given = dict(zip(("name", "tool_args", "ctx", "tool"), args, strict=False)) | kwargs
    own_name, arguments, ctx, tool = (given[key] for key in ("name", "tool_args", "ctx", "tool"))

    async def run() -> Any:
        token = _called_as.set(None)  # The toolsets within this one are part of its step.
        try:
            return await original(own_name, scope.amend_arguments(name, arguments), ctx, tool)
        finally:
            _called_as.reset(token)

    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    action = _action(name, arguments, schema, original, call_id=ctx.tool_call_id)
    return await _perform(scope, action, run, ctx.usage)


async def _call_output_function(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    (schema,), ctx, run = args, kwargs["run_context"], partial(original, *args, **kwargs)
    name = getattr(schema.function, "__name__", "output")
    if not ctx.partial_output:
        return await _perform(scope, _action(name, kwargs["args"], schema), run, ctx.usage)
    # How often a stream's reader asks for a partial output depends on timing, so it is no step.
    if scope.stubs(name):
        raise ModelRetry("A stub has no partial output.")
    return await run()


async def _perform(scope: Scope, action: Action, run: Callable[[], Any], usage: RunUsage) -> Any:
    async def live() -> _Result:
        requests = usage.requests
        try:
            value = await run()
        except _DEFERRALS as deferral:
            value = deferral  # It is no failure, and the tool may have started a job: serve it.
        counts = {name: getattr(usage, name) for name in _COUNTS}
        return _Result(value, counts if usage.requests > requests else None)

    result: _Result = await scope.aperform(action, live)
    value, counts = result
    for name, count in (counts or {}).items():  # So that a replay meets the same usage limits.
        setattr(usage, name, max(count, getattr(usage, name)))
    if isinstance(value, _DEFERRALS):
        raise value
    return value


def _action(name: str, arguments: Any, schema: Any, method: Any = None, **options: Any) -> Action:
    if only := getattr(schema, "single_arg_name", None):
        arguments = arguments.get(only, arguments)  # The model was shown this one's fields.
    plain = to_jsonable_python(arguments, serialize_unknown=True, bytes_mode="base64")
    function = getattr(schema, "function", method)
    options |= {"location": defined_at(function), "function": function}
    return Action.tool(name, plain, codec=_ResultCodec(), **options)
