"""Records and replays agents of the OpenAI Agents SDK."""

import asyncio
from typing import Any

from agents import Agent, Runner, RunResult, RunResultStreaming, RunState, SQLiteSession

from dover.adapter import Adapter, Codec, Invocation, Scope, current, hook_launcher
from dover_adapters.openai_agents import approvals, models, options, runs, sessions, tools, tracing

__all__ = ["adapter"]


class OpenAIAgents(Adapter):
    copiers = ("clone",)

    def install(self) -> None:
        for part in (runs, models, tools, approvals, sessions, tracing):
            part.install()
        for name in ("run", "run_sync", "run_streamed"):
            hook_launcher(Runner, name, "starting_agent")

    def hooks_tool(self, name: str) -> bool:
        return name in tools.offered

    def accepts(self, app: Any) -> bool:
        return isinstance(app, Agent)

    async def run(self, app: Agent[Any], invocation: Invocation) -> Any:
        scope, config, previous = current(), invocation.config, invocation.previous
        assert scope is not None
        settings = options.for_runner(config) | {"context": invocation.context}
        if "session" in config:  # A replay fills it with the history that was recorded.
            settings["session"] = SQLiteSession(str(config["session"]))
        given: Any = invocation.task
        if options.PAUSED in config:
            paused, context = config[options.PAUSED], invocation.context
            given = await RunState.from_json(app, paused, context_override=context)
        elif previous and previous.interruptions:
            given = approvals.told(previous, Codec().text(given))
        elif previous:
            app = app if _begins_again(scope, app, invocation.turn) else previous.last_agent
            given = [*previous.to_input_list(), *_items(given)]
        elif not isinstance(given, str):
            given = _items(given)
        start = _streamed if config.get("stream") else Runner.run
        result = await start(app, given, **settings)
        while result.interruptions and not invocation.may_pause:
            result = await start(app, await approvals.ask(scope, result), **settings)
        return result

    def is_result(self, value: Any) -> bool:
        return isinstance(value, RunResult | RunResultStreaming)

    def background_task(self, result: Any) -> asyncio.Future[Any] | None:
        return result.run_loop_task if isinstance(result, RunResultStreaming) else None

    def output(self, result: Any, key: str | None) -> str:
        return super().output(result.final_output, key)

    def invocation(self, app: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        return options.invocation(args[0] if args else kwargs["input"], kwargs)


def _begins_again(scope: Scope, first: Agent[Any], turn: int | None) -> bool:
    """Whether the traced app gave this turn to its first agent, and not to the last to speak."""
    if not (agents := scope.recall("opening agents")):
        return False
    scope.remember("opening agents", agents)
    return first.name in agents[turn:][:1]


def _items(task: Any) -> list[Any]:
    if isinstance(task, list):
        return task
    is_item = isinstance(task, dict) and "role" in task
    return [task if is_item else {"content": Codec().text(task), "role": "user"}]


async def _streamed(*args: Any, **kwargs: Any) -> Any:
    result = Runner.run_streamed(*args, **kwargs)
    async for _ in result.stream_events():
        pass
    return result


adapter = OpenAIAgents()
