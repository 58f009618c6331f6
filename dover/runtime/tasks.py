"""Tasks as steps, and the plain function as an app."""

import inspect
import json
from collections.abc import AsyncGenerator
from typing import Any

from dover.runtime.adapters import Adapter, Invocation, active
from dover.runtime.capture.action import Codec


class TaskCodec(Codec):
    def edit(self, original: Any, text: str) -> Any:
        return json.loads(text) if isinstance(original, dict | list) else text


class Function(Adapter):
    """A function of the task that returns the answer."""

    methods = ("__call__",)

    def run(self, app: Any, invocation: Invocation) -> Any:
        extra = invocation.config.get("function", {})
        if invocation.task is None and "kwargs" in extra:
            result = app(**extra["kwargs"])
        else:
            result = app(invocation.task, *extra.get("args", []), **extra.get("kwargs", {}))
        if inspect.isasyncgen(result):
            return _agathered(result)
        return _gathered(list(result)) if inspect.isgenerator(result) else result

    def output(self, result: Any, key: str | None) -> str:
        for adapter in active:
            if adapter.is_result(result):
                return adapter.output(result, key)
        return super().output(result, key)

    def invocation(self, app: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        if not args and len(kwargs) == 1:
            return Invocation(*kwargs.values())
        extra = {"function": {"args": list(args[1:]), "kwargs": kwargs}}
        return Invocation(
            args[0] if args else None, extra if args[1:] or kwargs or not args else {}
        )


def _gathered(items: list[Any]) -> Any:
    """The answer of a function that streams it: its pieces of text, or else its last item."""
    return "".join(items) if all(isinstance(item, str) for item in items) else items[-1]


async def _agathered(items: AsyncGenerator[Any, Any]) -> Any:
    return _gathered([item async for item in items])
