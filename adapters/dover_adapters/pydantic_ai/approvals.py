"""Approving or denying a tool call, which is a person's step."""

from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import DeferredToolRequests, DeferredToolResults, ToolCallPart, ToolDenied
from pydantic_ai.tool_manager import ToolManager

from dover.adapter import Action, Scope, approves, hook, to_json

_APPROVE, _DENY = "approve", "deny"


def install() -> None:
    hook(ToolManager, "resolve_deferred_tool_calls")(_resolve)


async def ask(scope: Scope, agent: str, requests: DeferredToolRequests) -> DeferredToolResults:
    """The answers that resume a run, from the recording, the scenario or the terminal."""
    results = DeferredToolResults()
    with scope.enter(f"ask {agent}", agent=agent) as inner:
        for call in requests.approvals:
            action = Action.human(_question(call))
            answer = await inner.aperform(action, partial(input, f"{action.request}\n> "))
            results.approvals[call.tool_call_id] = _decision(answer)
    return results


def told(requests: DeferredToolRequests, turn: str) -> DeferredToolResults:
    """Takes a conversation's next turn for the answer."""
    return requests.build_results(
        approvals={call.tool_call_id: _decision(turn) for call in requests.approvals}
    )


async def resumed(scope: Scope, options: dict[str, Any]) -> dict[str, Any]:
    """What changes in the options of a run that the app resumes with its own decisions."""
    if not (results := options.get("deferred_tool_results")):
        return {}
    messages = options.get("message_history") or getattr(
        options.get("conversation"), "messages", []
    )
    calls = [part for m in messages for part in m.parts if isinstance(part, ToolCallPart)]
    return {"deferred_tool_results": await _recorded(scope, calls, results)}


async def _resolve(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    results = await original(*args, **kwargs)
    requests = args[0] if args else kwargs["requests"]
    return results and await _recorded(scope, requests.approvals, results)


async def _recorded(
    scope: Scope, calls: list[ToolCallPart], results: DeferredToolResults
) -> DeferredToolResults:
    if scope.last_kind == "human":
        return results  # The app has just asked with input(), and that is the step.
    decisions = dict(results.approvals)
    for call_id, call in {c.tool_call_id: c for c in calls if c.tool_call_id in decisions}.items():
        given = _answer(decisions[call_id])
        action = Action.human(_question(call), harmless=True)
        if (answer := await scope.aperform(action, partial(str, given))) != given:
            decisions[call_id] = _decision(answer)
    return replace(results, approvals=decisions)


def _question(call: ToolCallPart) -> str:
    return f"Approve {call.tool_name}({to_json(call.args_as_dict())})?"


def _answer(decision: Any) -> str:
    if isinstance(decision, ToolDenied):
        return _DENY if decision == ToolDenied() else decision.message
    return _APPROVE if decision else _DENY


def _decision(answer: str) -> bool | ToolDenied:
    if approves(answer):
        return True
    return False if answer.strip().lower() in (_DENY, "reject", "no", "n") else ToolDenied(answer)
