"""Scenarios: how to run an app, on what, and what counts as passing."""

from os import PathLike
from pathlib import Path

from dover.errors import BadInput
from dover.scenario.model import (
    Budget,
    Case,
    Check,
    Debugger,
    Intervention,
    Price,
    Scenario,
    ToolPolicy,
)

__all__ = [
    "Budget",
    "Case",
    "Check",
    "Debugger",
    "Intervention",
    "Price",
    "Scenario",
    "ToolPolicy",
    "load",
]


def load(path: str | Path, *, needs_task: bool = True, needs_env: bool = True) -> Scenario:
    """Read a scenario file. It need name no task if a recorded run supplies one.

    Without `needs_env`, its `env_file` may be missing, as it is from a fresh checkout.
    """
    if not isinstance(path, str | PathLike):
        raise BadInput(
            f"A scenario is named by its file's path, and this is a {type(path).__name__}.",
            "Write one with `dover init`. To record an app in this process, use `dover.wrap`.",
        )
    # Workers import the shapes alone, and should not pay for the YAML parser.
    from dover.scenario.reader import read_scenario

    return read_scenario(Path(path), needs_task=needs_task, needs_env=needs_env)
