"""Approvals and a workflow's other requests, whose answers are a person's steps."""

from copy import copy
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from agent_framework import AgentResponse, Content, Message, WorkflowEvent
from pydantic import TypeAdapter, ValidationError

from dover.adapter import Action, BadInput, Codec, Scope, approves, current, hook, to_json
from dover_adapters.agent_framework.messages import MessageCodec


class Request(NamedTuple):
    data: Any
    response_type: Any = Content
    id: str | None = None
    """A workflow's id for it. An agent's request is answered with a message instead."""


_requests: WeakKeyDictionary[object, dict[str, tuple[str, Request]]] = WeakKeyDictionary()
"""For each run, who made each of its workflows' requests, by the request's id."""
_askers: WeakKeyDictionary[object, str] = WeakKeyDictionary()
"""For each run, the agent that last asked for an approval."""


def install() -> None:
    hook(WorkflowEvent, "request_info")(_requested)
    hook(Content, "from_function_approval_request")(_approval_requested)


def requests_in(result: Any) -> list[Request]:
    if isinstance(result, AgentResponse):
        return [Request(content) for content in result.user_input_requests]
    events = [] if result is None else result.get_request_info_events()
    return [Request(event.data, event.response_type, event.request_id) for event in events]


async def ask(result: Any) -> dict[str, Any]:
    """The arguments that resume a run, with answers from the recording, scenario or terminal."""
    scope, answered = current(), []
    assert scope is not None
    for request in requests_in(result):
        # A handoff workflow that waits for the user's next message has given its answer.
        if type(request.data).__name__ != "HandoffAgentUserRequest":
            action = Action.human(_question(request.data))
            with _asking(scope, request) as inner:
                answer = await inner.aperform(action, partial(input, f"{action.request}\n> "))
            answered.append((request, answer))
    return _resuming(answered) if answered else {}


def told(requests: list[Request], turn: Any) -> dict[str, Any]:
    """Takes a conversation's next turn, which is a step already, for the answer."""
    return _resuming([(request, Codec().text(turn)) for request in requests])


def holds_approval(given: Any) -> bool:
    """Whether an agent's input ends with the answer to a request for approval."""
    match given:
        case [*_, last]:
            return holds_approval(last)
        case Message():
            return any(map(holds_approval, given.contents))
    return isinstance(given, Content) and given.type == "function_approval_response"


def decided(scope: Scope, given: Any) -> Any:
    """Such an input, once each of its new approvals has become a step."""
    return given if scope.last_kind == "human" else _decided(scope, given)


def responded(scope: Scope, responses: dict[str, Any]) -> dict[str, Any]:
    """The app's responses to a workflow, once each has become a step."""
    if scope.last_kind == "human":  # The app has asked with input().
        return responses
    known = _requests.get(scope.session, {})
    return {id: _step(scope, known[id][1], v) if id in known else v for id, v in responses.items()}


def _decided(scope: Scope, given: Any) -> Any:
    if not holds_approval(given):
        return given
    if isinstance(given, Content):
        return _step(scope, Request(given), given)
    if isinstance(given, Message):
        given = copy(given)
        given.contents = [_decided(scope, content) for content in given.contents]
        return given
    # The app may send the whole conversation again, in which only the last answers are new.
    return [*_decided(scope, given[:-1]), _decided(scope, given[-1])]


def _step(scope: Scope, request: Request, response: Any) -> Any:
    if isinstance(response, Content) and holds_approval(response):
        given = "approve" if response.approved else "reject"
    else:
        given = MessageCodec().text(getattr(response, "messages", response) or response)
    action = Action.human(_question(request.data), harmless=True)
    with _asking(scope, request) as inner:
        answer = inner.perform(action, lambda: given)
    return response if answer == given else _response(request, answer)


def _asking(scope: Scope, request: Request) -> Any:
    known = _requests.get(scope.session, {}).get(request.id or "")
    agent = known[0] if known else _askers.get(scope.session, scope.agent)
    return scope.enter(f"ask {agent}", agent=agent)


def _requested(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    event = original(*args, **kwargs)
    request = Request(event.data, event.response_type, event.request_id)
    _requests.setdefault(scope.session, {}).setdefault(event.request_id, (scope.agent, request))
    return event


def _approval_requested(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
    _askers[scope.session] = scope.agent
    return original(*args, **kwargs)


def _question(data: Any) -> str:
    if not isinstance(data, Content):
        shown = getattr(data, "agent_response", None) or getattr(data, "plan", data)
        return MessageCodec().text(shown)
    call = data.function_call or data
    verb = "Approve" if data.function_call else "What is the result of"
    return f"{verb} {call.name}({to_json(call.parse_arguments() or {})})?"


def _resuming(answered: list[tuple[Request, str]]) -> dict[str, Any]:
    responses = [_response(request, answer) for request, answer in answered]
    if answered[0][0].id is not None:
        return {"responses": {r.id: v for (r, _), v in zip(answered, responses, strict=True)}}
    roles = ["tool" if content.type == "function_result" else "user" for content in responses]
    return {"messages": [Message(role, [c]) for role, c in zip(roles, responses, strict=True)]}


def _response(request: Request, answer: str) -> Any:
    data, kind, agrees = request.data, request.response_type, approves(answer)
    if isinstance(data, Content) and data.function_call:
        return Content.from_function_approval_response(
            agrees,
            data.id or "",
            data.function_call,
            additional_properties=data.additional_properties,
        )
    if isinstance(data, Content):
        return Content.from_function_result(data.call_id or "", id=data.id, result=answer)
    if kind == list[Message]:
        return [Message("user", [answer])]
    if kind is bool:
        return agrees or answer.strip().lower() == "true"
    if getattr(kind, "__module__", "").startswith("agent_framework_orchestrations"):
        if agrees:
            return kind.approve()
        return kind.revise(answer) if hasattr(kind, "revise") else kind.from_strings([answer])
    try:
        return answer if kind in (str, Any) else TypeAdapter(kind).validate_json(answer)
    except ValidationError:
        name = getattr(kind, "__name__", kind)
        raise BadInput(
            f"The workflow asks for a {name}, and {answer!r} is none.", "Answer in JSON."
        ) from None
