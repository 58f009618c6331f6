"""dover finds the step that made an LLM multi-agent run fail, and proves it by replay."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dover.decorators import agent, tool
    from dover.errors import BadInput, CouldNotTell, DoverError

__all__ = ["BadInput", "CouldNotTell", "DoverError", "agent", "tool"]

_HOMES = {
    "decorators": ["agent", "tool"],
    "errors": ["BadInput", "CouldNotTell", "DoverError"],
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"dover.{module}"), name)
    raise AttributeError(f"module 'dover' has no attribute {name!r}")
