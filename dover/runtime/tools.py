"""Which tools dover has hooked in this process, and so can stub, serve and hold back."""

import gc
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Protocol, TypeVar

from dover.trace import wire
from dover.trace.model import Step

T = TypeVar("T")

UNCAPTURED = "uncaptured tools"
"""The key, in a run's state, of the tools that a model called and that ran outside capture."""

marked: set[str] = set()
"""The names of the functions under `@dover.tool`."""
_vouched_for: set[str] = set()
"""The names that an adapter has said it hooks. Asking again would search the heap again."""
adapter_checks: list[Callable[[str], bool | None]] = []
"""The `hooks_tool` of each adapter that is switched on."""


class ModelRequest(Protocol):
    """The part of an `Action` that says which tools are on offer."""

    wire: str | None
    request: str


def is_hooked(name: str) -> bool | None:
    """Whether a call of this tool would become a step. None where an adapter does not say."""
    if name in marked or name in _vouched_for:
        return True
    answer = _ask_adapters(name)
    if answer is False and adapter_checks and gc.get_freeze_count():
        # What was imported before this process was forked is hidden, and dear to look through.
        # An app's own tools are never there, so it is the last resort.
        gc.unfreeze()
        answer = _ask_adapters(name)
    if answer:
        _vouched_for.add(name)
    return answer


def _ask_adapters(name: str) -> bool | None:
    unsure = False
    for hooks_tool in adapter_checks:
        if answer := hooks_tool(name):
            return True
        unsure |= answer is None
    return None if unsure else False


def instances(base: type[T]) -> Iterator[T]:
    """Every live object of a class, such as a framework's tools.

    It looks through the whole heap, so it suits `Adapter.hooks_tool` and no hook.
    """
    family: list[type] = [base]
    for kind in family:
        family += type.__subclasses__(kind)
    ids = set(map(id, family))  # isinstance would run the code of proxies and metaclasses.
    yield from [item for item in gc.get_objects() if id(type(item)) in ids]


def unhooked(
    action: ModelRequest, harmless: Collection[str], matters: Callable[[str], bool] = bool
) -> list[str]:
    """Of the tools that a model call offers and that matter, those that would run outside capture.

    A "no" costs a search of the heap, and cannot be kept, since the app may yet build that tool.
    """
    offered = wire.parse_prompt(action.wire, action.request).tools if action.wire else []
    names = [tool.name for tool in offered if tool.name not in harmless and matters(tool.name)]
    return [name for name in names if is_hooked(name) is False]


def unseen_calls(steps: Sequence[Step], harmless: Collection[str]) -> Iterator[tuple[str, Step]]:
    """Each tool that a model called and that no hook saw run, with the first such reply."""
    seen = {*harmless, *(step.name for step in steps if step.kind == "tool")}
    for step in steps:
        for call in step.tool_calls:
            if call.name not in seen:
                seen.add(call.name)
                yield call.name, step


def went_on(steps: Sequence[Step], reply: Step) -> bool:
    """Whether the agent that gave `reply` asked its model again, as it does with a result."""
    return any(s.kind == "model" and s.agent == reply.agent for s in steps[reply.index + 1 :])
