"""Approving or rejecting a tool call, which is a person's step."""

from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agents import RunResult, RunState, ToolApprovalItem

from dover.adapter import Action, Scope, approves, hook, within

_APPROVE, _REJECT = "approve", "reject"

_decided_at: WeakKeyDictionary[object, int] = WeakKeyDictionary()
"""For each run, its clock after the last decision that its app made."""


def install() -> None:
    hook(RunState, _APPROVE)(_decided)
    hook(RunState, _REJECT)(_decided)


async def ask(scope: Scope, result: RunResult) -> RunState[Any]:
    """The state that resumes a run, with answers from the recording, scenario or terminal."""
    state = result.to_state()
    for item in result.interruptions:
        action = Action.human(_question(item))
        with scope.enter(f"ask {item.agent.name}", agent=item.agent.name) as inner:
            answer = await inner.aperform(action, partial(input, f"{action.request}\n> "))
        _apply(state, item, answer)
    return state


def told(result: RunResult, turn: str) -> RunState[Any]:
    """Takes a conversation's next turn, which is a step already, for the answer."""
    state = result.to_state()
    for item in result.interruptions:
        _apply(state, item, turn)
    return state


def _decided(scope: Scope, original: Any, state: Any, args: Any, kwargs: Any) -> None:
    item = args[0] if args else kwargs["approval_item"]
    # If the last step is a person's and not one of these, the app has asked with input().
    if scope.last_kind != "human" or _decided_at.get(scope.session) == scope.clock:
        given = kwargs.get("rejection_message") or original.__name__
        action = Action.human(_question(item), harmless=True)
        with scope.enter(f"ask {item.agent.name}", agent=scope.nested(item.agent.name)) as inner:
            answer = inner.perform(action, lambda: given)
        _decided_at[scope.session] = scope.clock
        if answer != given:
            _apply(state, item, answer)
            return
    with within(None):  # It may pass the decision on to an inner agent's state.
        original(*args, **kwargs)


def _apply(state: RunState[Any], item: ToolApprovalItem, answer: str) -> None:
    word = answer.strip().lower()
    with within(None):
        if approves(answer):
            state.approve(item)
        else:
            state.reject(item, rejection_message=None if word in (_REJECT, "no", "n") else answer)


def _question(item: ToolApprovalItem) -> str:
    return f"Approve {item.name}({item.arguments or ''})?"
