"""An assistant's tool calls, whose results and errors AutoGen has turned into text."""

import asyncio
import json
from collections.abc import Sequence
from functools import partial
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_core import FunctionCall
from autogen_core.models import FunctionExecutionResult
from autogen_core.tools import FunctionTool, StaticWorkbench, Workbench
from pydantic import BaseModel

from dover.adapter import Action, Codec, Scope, TracedResult, decode, encode, hook
from dover_adapters.autogen import tools
from dover_adapters.autogen.hooking import TOOL_CALL_PARAMETERS
from dover_adapters.autogen.offer import local_tools
from dover_adapters.autogen.prompts import read_arguments
from dover_adapters.autogen.visits import Visits

_Execution = tuple[FunctionCall, FunctionExecutionResult]


def install() -> None:
    hook(AssistantAgent, "_execute_tool_call")(_execute_tool_call)


class _Events:
    """Stands in for the queue that a tool streams to. Termination conditions read that too."""

    def __init__(self, queue: asyncio.Queue[Any]) -> None:
        self._queue = queue
        self.live: list[Any] = []
        self.recorded: list[Any] = []

    async def put(self, event: Any) -> None:
        self.live.append(event)
        await self._queue.put(event)

    async def repeat(self) -> None:
        for event in self.recorded:
            await self._queue.put(event)


class _ExecutionCodec(Codec):
    """Stores, with a call's result, what else the call did for AutoGen."""

    def __init__(self, call: FunctionCall, events: _Events, visits: Visits) -> None:
        self._call, self._events, self._visits = call, events, visits

    def text(self, value: _Execution) -> str:
        return value[1].content

    def error(self, value: _Execution) -> str | None:
        return (value[1].content or "The tool failed.") if value[1].is_error else None

    def dump(self, value: _Execution) -> Any:
        events = encode(self._events.live or self._events.recorded)
        extra = {"events": events, "agents": self._visits.states}
        result = value[1].model_dump(include={"content", "is_error"})
        return result | {name: item for name, item in extra.items() if item}

    def load(self, data: Any) -> _Execution:
        self._events.recorded = decode(data.get("events", []))
        self._visits.states = data.get("agents", {})
        return self._answer(data["content"], data["is_error"])

    def edit(self, original: Any, text: str) -> _Execution:
        return self._answer(text, is_error=False)

    def stub(self, value: Any) -> _Execution:
        # As BaseTool spells a result.
        text = json.dumps(value.model_dump()) if isinstance(value, BaseModel) else str(value)
        return self._answer(text, is_error=False)

    def recover(self, traced: TracedResult) -> _Execution:
        if traced.error:
            return self._answer(traced.told or str(traced.error), is_error=True)
        return self.stub(traced.value)

    def _answer(self, content: str, is_error: bool | None) -> _Execution:
        call = self._call
        return call, FunctionExecutionResult(
            content=content, name=call.name, call_id=call.id, is_error=is_error
        )


async def _execute_tool_call(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    given = dict(zip(TOOL_CALL_PARAMETERS, args, strict=False)) | kwargs
    call, workbenches = given["tool_call"], given["workbench"]
    handoffs = {tool.name: tool for tool in given["handoff_tools"]}
    tool = (local_tools(workbenches) | handoffs).get(call.name)
    # AutoGen answers a call that it refuses with an error, which no stub should hide.
    exists = tool is not None or await _is_offered(scope, call.name, workbenches)
    refused = not exists or not _fits(call, tool)
    transparent = refused or call.name in handoffs or tools.is_entered(scope, call.name, tool)

    events, visits = _Events(given["stream"]), Visits()
    action = Action.tool(
        call.name,
        read_arguments(call),
        codec=_ExecutionCodec(call, events, visits),
        call_id=call.id,
        transparent=transparent,
    )
    if transparent:
        return await tools.perform(scope, action, partial(original, **given), tool)
    run = partial(original, **given | {"stream": events})
    execution = await tools.perform(scope, action, partial(visits.watch, run), tool)
    await events.repeat()
    await visits.restore(scope)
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
