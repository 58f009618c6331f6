"""Replays send no traces, even where the app sets up a tracer in its code."""

from typing import Any

from langsmith import Client

from dover.adapter import Scope, hook


def install() -> None:
    def unsent(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return None if scope.replaying else original(*args, **kwargs)

    for name in ("create_run", "update_run", "create_feedback"):
        hook(Client, name)(unsent)
