"""Running an app under capture, and replaying it from its journal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dover.engine.edits import validate
    from dover.engine.runner import Runner

__all__ = ["Runner", "validate"]


def __getattr__(name: str) -> Any:
    # An app's process imports this package too, and needs neither.
    if name not in __all__:
        raise AttributeError(name)
    module = "runner" if name == "Runner" else "edits"
    return getattr(import_module(f"{__name__}.{module}"), name)
