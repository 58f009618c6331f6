"""Naming the agents and tools of an app that uses no framework."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from dover.runtime import tools
from dover.runtime.capture.action import Action
from dover.runtime.capture.generators import astep_through, step_through
from dover.runtime.capture.lines import defined_at
from dover.runtime.capture.scope import current

F = TypeVar("F", bound=Callable[..., Any])


@overload
def agent(name: F, /) -> F: ...
@overload
def agent(name: str | None = None) -> Callable[[F], F]: ...
def agent(name: Any = None) -> Any:
    """Credits the calls made in a function to an agent: `@agent`, or `@agent("planner")`."""
    if callable(name):
        return _agent(name, name.__name__)
    return lambda function: _agent(function, name or function.__name__)


@overload
def tool(name: F, /) -> F: ...
@overload
def tool(name: str | None = None) -> Callable[[F], F]: ...
def tool(name: Any = None) -> Any:
    """Records a function's calls, so that replays serve them: `@tool`, or `@tool("search")`."""
    if callable(name):
        return _tool(name, name.__name__)
    return lambda function: _tool(function, name or function.__name__)


def _agent(function: F, name: str) -> F:
    def plain(*args: Any, **kwargs: Any) -> Any:
        if (scope := current()) is None:
            return function(*args, **kwargs)
        with scope.enter(name, agent=scope.nested(name), location=defined_at(function)) as inner:
            result = function(*args, **kwargs)
        if inspect.isasyncgen(result):
            return astep_through(result, inner)
        return step_through(result, inner) if inspect.isgenerator(result) else result

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        if (scope := current()) is None:
            return await function(*args, **kwargs)
        with scope.enter(name, agent=scope.nested(name), location=defined_at(function)):
            return await function(*args, **kwargs)

    return _like(function, plain, awaited)


def _tool(function: F, name: str) -> F:
    signature = inspect.signature(function)
    tools.marked.add(name)

    def action(args: Any, kwargs: Any) -> Action:
        try:
            arguments = dict(signature.bind(*args, **kwargs).arguments)
        except TypeError:  # The call itself will raise it, and that is recorded.
            arguments = {"args": args, **kwargs} if args else kwargs
        for parameter in signature.parameters.values():
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments |= arguments.pop(parameter.name, {})
        given = {key: value for key, value in arguments.items() if key not in ("self", "cls")}
        return Action.tool(name, given, location=defined_at(function), function=function)

    def call(args: Any, kwargs: Any) -> Any:
        if (scope := current()) and scope.amendments:
            args = [scope.amend_arguments(name, value) for value in args]
            kwargs = {key: scope.amend_arguments(name, value) for key, value in kwargs.items()}
        return function(*args, **kwargs)

    def plain(*args: Any, **kwargs: Any) -> Any:
        run = functools.partial(call, args, kwargs)
        return scope.perform(action(args, kwargs), run) if (scope := current()) else run()

    async def awaited(*args: Any, **kwargs: Any) -> Any:
        run = functools.partial(call, args, kwargs)
        return await (scope.aperform(action(args, kwargs), run) if (scope := current()) else run())

    return _like(function, plain, awaited)


def _like(function: F, plain: Callable[..., Any], awaited: Callable[..., Any]) -> F:
    wrapper = awaited if inspect.iscoroutinefunction(function) else plain
    return cast(F, functools.wraps(function)(wrapper))
