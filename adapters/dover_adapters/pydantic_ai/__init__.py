"""Records and replays Pydantic AI's agents and graphs."""

from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic_ai import AgentRun, AgentRunResult, DeferredToolRequests, UsageLimits
from pydantic_ai.agent import AbstractAgent
from pydantic_ai.result import StreamedRunResult
from pydantic_graph import Graph, GraphRun

from dover.adapter import Adapter, BadInput, Codec, Invocation, current
from dover_adapters.pydantic_ai import agents, approvals, graphs, history, models, tools

__all__ = ["adapter"]

_NOT_STORED = ("user_prompt", "inputs", "deps", "event_stream_handler", "infer_name", "span")
_FIRST_CALL_ONLY = ("conversation", "message_history", "deferred_tool_results")


class PydanticAI(Adapter):
    methods = ("run", "run_sync", "run_stream", "iter")
    callers = ("run_stream_sync", "run_stream_events")

    def install(self) -> None:
        for part in (agents, tools, approvals, graphs, history, models):
            part.install()

    def hooks_tool(self, name: str) -> bool:
        return name in tools.offered

    def accepts(self, app: Any) -> bool:
        return isinstance(app, AbstractAgent | Graph)

    def run(self, app: Any, invocation: Invocation) -> Any:
        return (_run_graph if isinstance(app, Graph) else _run_agent)(app, invocation)

    def is_result(self, value: Any) -> bool:
        return isinstance(value, AgentRunResult)

    def output(self, result: Any, key: str | None) -> str:
        if isinstance(result, AgentRun | StreamedRunResult):
            result = result.result
        answer = result.output if isinstance(result, AgentRunResult | GraphRun) else result
        return super().output(answer, key)

    def invocation(self, app: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        if isinstance(app, AbstractAgent) and kwargs.get("infer_name", True):
            app.name = app.name or agents.name_of(app)  # Else it is named after dover's variable.
        config = {k: v for k, v in kwargs.items() if v is not None and k not in _NOT_STORED}
        if kwargs.get("event_stream_handler"):
            config["stream"] = True
        task = args[0] if args else kwargs.get("user_prompt", kwargs.get("inputs"))
        return Invocation(task, config, kwargs.get("deps"))


async def _run_agent(agent: AbstractAgent[Any, Any], invocation: Invocation) -> Any:
    scope, task, result = current(), invocation.task, invocation.previous
    assert scope is not None
    options: dict[str, Any] = invocation.config | {"infer_name": False}
    options["deps"] = _typed(agent.deps_type, invocation.context, "context")
    options["usage_limits"] = _typed(UsageLimits, options.get("usage_limits"), "usage_limits")
    if options.pop("stream", False):
        options["event_stream_handler"] = agent.event_stream_handler or _drain
    prompt = task if task is None or isinstance(task, str | list | tuple) else Codec().text(task)

    async def call(prompt: Any, **more: Any) -> Any:
        given = options | more
        if result:
            given = options | dict.fromkeys(_FIRST_CALL_ONLY) | more
            given["message_history"] = result.all_messages()
        if not scope.recall(agents.ENDS_AT_FIRST_OUTPUT):
            return await agent.run(prompt, **given)
        async with agent.run_stream(prompt, **given) as stream:
            await stream.get_output()
        return stream.result

    if result and _awaits_approval(result):
        result = await call(None, deferred_tool_results=approvals.told(result.output, str(prompt)))
    else:
        result = await call(prompt)
    while _awaits_approval(result) and not invocation.may_pause:
        answers = await approvals.ask(scope, agents.name_of(agent), result.output)
        result = await call(None, deferred_tool_results=answers)
    return result


def _awaits_approval(result: AgentRunResult[Any]) -> bool:
    return isinstance(result.output, DeferredToolRequests) and not result.output.calls


async def _drain(_: Any, events: Any) -> None:
    async for _ in events:
        pass


async def _run_graph(graph: Any, invocation: Invocation) -> Any:
    stateless = graph.state_type in (type(None), Any, object)
    state = invocation.config.get("state", None if stateless else {})
    # The turns of a conversation share one state.
    invocation.config["state"] = state = _typed(graph.state_type, state, "config.state")
    return await graph.run(
        inputs=_typed(graph.input_type, invocation.task, "task"),
        state=state,
        deps=_typed(graph.deps_type, invocation.context, "context"),
        infer_name=False,
    )


def _typed(kind: Any, value: Any, key: str) -> Any:
    """A scenario's mapping as the class that the app declares for it."""
    if type(value) is not dict or kind is type(None):
        return value
    try:
        return TypeAdapter(list[kind], config={"arbitrary_types_allowed": True}).validate_python(
            [value]
        )[0]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, [key, *first["loc"][1:]]))
        raise BadInput(
            f"The scenario's `{place}` does not fit {getattr(kind, '__name__', kind)}: "
            f"{first['msg']}.",
            "Give it that class's fields, or name a function of the task that builds it as `app`.",
        ) from None


adapter = PydanticAI()
