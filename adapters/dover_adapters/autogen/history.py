"""What a wrapped app's agents remember from earlier calls, which a replay must start from."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from autogen_agentchat.agents import AssistantAgent, BaseChatAgent, SocietyOfMindAgent
from autogen_agentchat.base import ChatAgent, Team
from autogen_agentchat.teams import BaseGroupChat
from autogen_core.model_context import ChatCompletionContext

from dover.adapter import Scope, decode, encode, hook, within
from dover_adapters.autogen.offer import agent_tools

_accounted: WeakKeyDictionary[Scope, set[int]] = WeakKeyDictionary()
"""For each run, the ids of the agents and teams whose state a replay arrives at by itself."""


def install() -> None:
    hook(BaseChatAgent, "__init__")(_made)
    hook(BaseGroupChat, "__init__")(_made)


async def align(scope: Scope, runner: Any) -> None:
    """At the first sight of an agent or a team, saves its state, or in a replay loads it."""
    accounted = _accounted_in(scope)
    if id(runner) in accounted or getattr(runner, "_is_running", False):
        return
    name = f"autogen state {scope.key}"
    if scope.controlled and scope.recall(name) is None:
        return
    with warning_on_failure(scope, runner):
        parts = parts_of(runner, accounted)
        if scope.controlled:
            await load(parts, scope.recall(name))
        else:
            scope.remember(name, await save(parts))


async def save(parts: list[Any]) -> Any:
    with within(None):
        return encode([dict(await part.save_state()) for part in parts])


async def load(parts: list[Any], states: Any) -> None:
    with within(None):
        for part, state in zip(parts, decode(states), strict=True):
            await part.load_state(state)


@contextmanager
def warning_on_failure(scope: Scope, runner: Any) -> Iterator[None]:
    """An agent's `save_state` and `load_state` are the app's own code, and may well be untried."""
    try:
        yield
    except Exception as error:
        scope.warn(
            f"What {runner.name} remembers of earlier calls cannot be restored ({error!r}), "
            "so replays leave it as the scenario builds it."
        )


def _made(scope: Scope, original: Any, runner: Any, args: Any, kwargs: Any) -> None:
    original(*args, **kwargs)
    if not scope.controlled:
        _accounted_in(scope).add(id(runner))


def _accounted_in(scope: Scope) -> set[int]:
    while scope.parent:
        scope = scope.parent
    return _accounted.setdefault(scope, set())


def parts_of(runner: Any, accounted: set[int]) -> list[Any]:
    """The objects whose `save_state`s together hold all that `runner` remembers.

    They are added to `accounted`. Any that covers something already in it is left out, since
    loading it would undo what has happened to that.
    """
    members = list(_members(runner))
    if any(id(member) in accounted for member in members):
        return []
    accounted.update(map(id, members))
    others = [other for member in members for other in _left_out(member)]
    return [runner, *(part for other in others for part in parts_of(other, accounted))]


def _members(part: Any) -> Iterator[Any]:
    """`part`, and all that its `save_state` covers."""
    yield part
    if isinstance(part, SocietyOfMindAgent):
        yield from _members(part._team)
    elif isinstance(part, BaseGroupChat):
        for participant in part._participants:
            yield from _members(participant)


def _left_out(part: Any) -> list[Any]:
    """What an agent holds, and its `save_state` leaves out."""
    if isinstance(part, AssistantAgent):
        return [tool._task_runner for tool in agent_tools(part).values()]
    if isinstance(part, SocietyOfMindAgent):
        return [part._model_context]
    if isinstance(part, BaseChatAgent) and type(part).save_state is BaseChatAgent.save_state:
        kinds = ChatAgent | Team | ChatCompletionContext
        return [value for value in vars(part).values() if isinstance(value, kinds)]
    return []
