"""Models whose calls dover's HTTP hook would miss: the app's own, and those on a websocket."""

import inspect
import json
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing
from copy import copy
from typing import Any

from agents import (
    FunctionTool,
    Handoff,
    ItemHelpers,
    Model,
    ModelResponse,
    OpenAIResponsesWSModel,
)
from agents import Usage as Tokens
from agents.models.fake_id import FAKE_RESPONSES_ID
from openai.types import responses
from pydantic import BaseModel

from dover.adapter import (
    Action,
    Reply,
    Scope,
    StreamCodec,
    ToolCall,
    Usage,
    aperform_stream,
    hook_subclasses,
    to_json,
)

_OVER_HTTP = ("agents.models.openai_", "agents.extensions.")


def install() -> None:
    hook_subclasses(Model, {"get_response": _get_response, "stream_response": _stream_response})


async def _get_response(scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> Any:
    if _is_captured_elsewhere(scope, model):
        return await original(*args, **kwargs)
    call = _ModelCall(scope, original, model, args, kwargs)
    return await scope.aperform(call.action, call.send)


def _stream_response(scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> Any:
    if _is_captured_elsewhere(scope, model):
        return original(*args, **kwargs)
    call = _ModelCall(scope, original, model, args, kwargs)

    async def events() -> AsyncGenerator[Any, None]:
        async with aclosing(await aperform_stream(scope, call.action, call.send)) as stream:
            async for event in stream:
                yield event

    return events()


def _is_captured_elsewhere(scope: Scope, model: Model) -> bool:
    over_http = any(kind.__module__.startswith(_OVER_HTTP) for kind in type(model).__mro__)
    return scope.inside == "model" or (over_http and not isinstance(model, OpenAIResponsesWSModel))


class _ModelCall:
    """A call, which is stored and edited as the request that the Responses API would get."""

    def __init__(self, scope: Scope, method: Any, model: Model, args: Any, kwargs: Any) -> None:
        bound = inspect.signature(Model.get_response).bind_partial(model, *args, **kwargs)
        self._scope, self._method, self._given = scope, method, bound.arguments
        self._positional = list(bound.arguments)[1 : len(args) + 1]
        name, schema = getattr(model, "model", None), self._given.get("output_schema")
        name = name if isinstance(name, str) else type(model).__name__
        request = {
            "model": name,
            "instructions": self._given["system_instructions"],
            "input": ItemHelpers.input_to_new_input_list(self._given["input"]),
            "tools": [*map(_spec, self._offered())],
        }
        if schema and not schema.is_plain_text():
            request["text"] = {"format": {"type": "json_schema", "schema": schema.json_schema()}}
        self.action = Action(
            "model", to_json(request), _ResponseCodec(), name=name, wire="responses"
        )

    def send(self) -> Any:
        given = {name: value for name, value in self._given.items() if name != "self"}
        body = self._scope.amend_request("responses", self.action.request)
        if body != self.action.request:
            request = json.loads(body)
            given |= {"system_instructions": request["instructions"], "input": request["input"]}
            specs = dict(zip(map(id, self._offered()), request["tools"], strict=True))
            for kind in ("tools", "handoffs"):
                given[kind] = [_described(tool, specs.get(id(tool))) for tool in given[kind]]
        args = [given.pop(name) for name in self._positional]
        return self._method(*args, **given)

    def _offered(self) -> list[Any]:
        listed = [*self._given["tools"], *self._given["handoffs"]]
        return [tool for tool in listed if isinstance(tool, FunctionTool | Handoff)]


def _attributes(tool: FunctionTool | Handoff[Any, Any]) -> dict[str, str]:
    """What a tool or a handoff calls each field of its description."""
    if isinstance(tool, Handoff):
        own = ("tool_name", "tool_description", "input_json_schema")
    else:
        own = ("name", "description", "params_json_schema")
    return dict(zip(("name", "description", "parameters"), own, strict=True))


def _spec(tool: Any) -> dict[str, Any]:
    return {"type": "function"} | {k: getattr(tool, own) for k, own in _attributes(tool).items()}


def _described(tool: Any, spec: dict[str, Any] | None) -> Any:
    if spec and spec != _spec(tool):
        tool = copy(tool)
        vars(tool).update({own: spec[key] for key, own in _attributes(tool).items()})
    return tool


class _ResponseCodec(StreamCodec):
    def read(self, value: ModelResponse) -> Reply:
        calls = [item for item in value.output if item.type == "function_call"]
        details = value.usage.input_tokens_details
        return Reply(
            text="".join(ItemHelpers.extract_text(item) or "" for item in value.output),
            tool_calls=[ToolCall(name=c.name, arguments=_parsed(c), id=c.call_id) for c in calls],
            usage=Usage(
                input=value.usage.input_tokens,
                output=value.usage.output_tokens,
                cache_read=details.cached_tokens or 0,
                cache_write=getattr(details, "cache_write_tokens", 0) or 0,
            ),
        )

    def write(self, reply: Reply) -> ModelResponse:
        output: list[Any] = [
            responses.ResponseFunctionToolCall(
                type="function_call",
                name=call.name,
                arguments=to_json(call.arguments),
                call_id=call.id or "",
            )
            for call in reply.tool_calls
        ]
        if reply.text or not output:
            part = responses.ResponseOutputText(type="output_text", text=reply.text, annotations=[])
            message = responses.ResponseOutputMessage(
                type="message",
                id=FAKE_RESPONSES_ID,
                role="assistant",
                status="completed",
                content=[part],
            )
            output.insert(0, message)
        return ModelResponse(output, Tokens(), None)

    def is_last(self, chunk: Any) -> bool:
        return isinstance(chunk, responses.ResponseCompletedEvent)

    def merge(self, chunks: list[Any]) -> ModelResponse:
        items = [c.item for c in chunks if isinstance(c, responses.ResponseOutputItemDoneEvent)]
        if not chunks or not self.is_last(chunks[-1]):
            return ModelResponse(items, Tokens(), None)
        whole, tokens = chunks[-1].response, Tokens()
        if used := whole.usage:
            tokens = Tokens(
                input_tokens=used.input_tokens,
                output_tokens=used.output_tokens,
                input_tokens_details=used.input_tokens_details,
            )
        return ModelResponse(whole.output or items, tokens, whole.id)

    def split(self, value: ModelResponse) -> Iterator[Any]:
        for index, item in enumerate(value.output):
            if text := ItemHelpers.extract_text(item):
                yield _partly(
                    responses.ResponseTextDeltaEvent,
                    type="response.output_text.delta",
                    delta=text,
                    output_index=index,
                )
            yield _partly(
                responses.ResponseOutputItemDoneEvent,
                type="response.output_item.done",
                output_index=index,
            ).model_copy(update={"item": item})
        whole = _partly(responses.Response, id=value.response_id or FAKE_RESPONSES_ID)
        whole.output = value.output
        yield responses.ResponseCompletedEvent(
            type="response.completed", response=whole, sequence_number=0
        )


def _parsed(call: responses.ResponseFunctionToolCall) -> Any:
    try:
        return json.loads(call.arguments or "{}")
    except ValueError:
        return call.arguments


def _partly(kind: type[BaseModel], **fields: Any) -> Any:
    """One of OpenAI's objects, with only the fields that the SDK reads."""
    return kind.model_construct(**fields)
