"""An agent's turn: who acts, the message that it ends in, and questions to a person."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, UserProxyAgent
from autogen_agentchat.base import ChatAgent, Response

from dover.adapter import (
    Action,
    Scope,
    astep_through,
    built_at,
    defined_at,
    hook,
    hook_subclasses,
    track_construction,
    within,
)
from dover_adapters.autogen import history, offer, visits
from dover_adapters.autogen.hooking import first_argument
from dover_adapters.autogen.messages import MessagesTaskCodec, deliver


@dataclass
class _Turn:
    name: str
    heard: Sequence[Any]
    """The last message that the agent was given, if there was one."""


_turns: WeakKeyDictionary[Scope, _Turn] = WeakKeyDictionary()


def install() -> None:
    hook_subclasses(
        ChatAgent, {"on_messages": _on_messages, "on_messages_stream": _on_messages_stream}
    )
    track_construction(BaseChatAgent)
    hook(BaseChatAgent, "run")(_run)
    hook(BaseChatAgent, "run_stream")(_run)
    hook(UserProxyAgent, "_get_input")(_get_input)


def with_task(scope: Scope, kwargs: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `run`. Where nothing else has recorded the task, it becomes a step."""
    if scope.wants_task and kwargs.get("task"):
        return kwargs | {"task": scope.task(kwargs["task"], MessagesTaskCodec())}
    return kwargs


def _run(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    return original(*args, **with_task(scope, kwargs))


async def _on_messages(scope: Scope, original: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    if (turn := _begin(scope, agent, first_argument(args, kwargs, "messages"))) is None:
        return await original(*args, **kwargs)
    try:
        with within(turn):
            await history.align(turn, agent)
            return await _delivered(turn, await original(*args, **kwargs))
    finally:
        turn.close()


def _on_messages_stream(scope: Scope, original: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    if (turn := _begin(scope, agent, first_argument(args, kwargs, "messages"))) is None:
        return original(*args, **kwargs)

    async def events() -> AsyncGenerator[Any, None]:
        try:
            await history.align(turn, agent)
            async with aclosing(original(*args, **kwargs)) as stream:
                async for event in stream:
                    yield await _delivered(turn, event)
        finally:
            turn.close()

    return astep_through(events(), turn)


def _begin(scope: Scope, agent: Any, messages: Any) -> Scope | None:
    """The scope of a new turn, or None where an agent calls itself or wraps its namesake."""
    if isinstance(agent, AssistantAgent):
        scope.harmless(*offer.control_flow(agent))
    if scope in _turns and _turns[scope].name == agent.name:
        return None
    visits.note(scope, agent)
    name = agent.name
    own_code = defined_at(agent.on_messages_stream) or defined_at(agent.on_messages)
    location = own_code or built_at(agent, name=name)
    turn = scope.child(name, agent=scope.nested(name), sealed=scope.clock, location=location)
    _turns[turn] = _Turn(agent.name, messages[-1:] if isinstance(messages, Sequence) else [])
    return turn


async def _delivered(turn: Scope, event: Any) -> Any:
    if not isinstance(event, Response):
        return event
    message = await deliver(turn, event.chat_message)
    return event if message is event.chat_message else replace(event, chat_message=message)


async def _get_input(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    # The prompt is always the same, so the real question is the message before it.
    heard = _turns[scope].heard if scope in _turns else []
    lines = [*(message.to_text() for message in heard), first_argument(args, kwargs, "prompt")]
    action = Action.human("\n".join(lines))
    return await scope.aperform(action, partial(original, *args, **kwargs))
