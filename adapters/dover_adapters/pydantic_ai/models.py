"""Models whose calls dover's HTTP hook would miss, such as `FunctionModel` and the app's own."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import (
    InstructionPart,
    ModelRequest,
    ModelResponse,
    RequestUsage,
    RetryPromptPart,
    SystemPromptPart,
    TextPart,
    ToolCallPart,
    ToolDefinition,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models import CompletedStreamedResponse, Model

from dover.adapter import (
    Action,
    Call,
    Codec,
    Message,
    ModelCodec,
    Prompt,
    Reply,
    Scope,
    ToolCall,
    ToolSpec,
    Usage,
    hook_subclasses,
    render_prompt,
)

_NO_KNOWN_WIRE = ("function", "test", "xai", "cohere", "mcp_sampling")
_PARAMETERS = ("messages", "model_settings", "model_request_parameters", "run_context")


def install() -> None:
    wrappers: dict[str, Any] = {"request": _request, "request_stream": _request_stream}
    hook_subclasses(Model, wrappers, skip=_is_captured_elsewhere)


def _is_captured_elsewhere(model: type) -> bool:
    """Whether a model speaks HTTP to a provider, or passes the call on to another model."""
    own = [kind.__module__ for kind in model.__mro__ if kind not in Model.__mro__]
    modules = [name.split(".")[2] for name in own if name.startswith("pydantic_ai.models.")]
    return bool(modules) and modules[0] not in _NO_KNOWN_WIRE


class _ResponseCodec(ModelCodec):
    def read(self, value: ModelResponse) -> Reply:
        calls = [
            ToolCall(name=call.tool_name, arguments=call.args_as_dict(), id=call.tool_call_id)
            for call in value.tool_calls
        ]
        usage = Usage(
            input=value.usage.input_tokens,
            output=value.usage.output_tokens,
            cache_read=value.usage.cache_read_tokens,
            cache_write=value.usage.cache_write_tokens,
        )
        return Reply(text=value.text or "", tool_calls=calls, usage=usage)

    def write(self, reply: Reply) -> ModelResponse:
        used = reply.usage or Usage()
        usage = RequestUsage(input_tokens=used.input, output_tokens=used.output)
        return ModelResponse(_reply_parts(reply), usage=usage)


async def _request(scope: Scope, original: Any, model: Model, args: Any, kwargs: Any) -> Any:
    if scope.inside == "model":
        return await original(*args, **kwargs)
    given = dict(zip(_PARAMETERS, args, strict=False)) | kwargs
    return await scope.aperform(_action(model, given), lambda: original(*_amended(scope, given)))


@asynccontextmanager
async def _request_stream(
    scope: Scope, original: Any, model: Model, args: Any, kwargs: Any
) -> AsyncIterator[Any]:
    given = dict(zip(_PARAMETERS, args, strict=False)) | kwargs

    def follow(stream: Any, call: Call) -> Any:
        async def events() -> AsyncIterator[Any]:
            try:
                async for event in live:
                    yield event
            except Exception as error:
                call.fail(error)
                raise
            finish()

        def finish() -> None:
            if not call.written and not call.failure:
                call.finish(replace(stream.get(), state="complete"))

        live, stream._get_event_iterator = stream._get_event_iterator(), events
        stack.callback(finish)  # The app may stop reading.
        return stream

    async with AsyncExitStack() as stack:
        if scope.inside == "model":
            yield await stack.enter_async_context(original(*args, **kwargs))
            return
        result = await scope.aperform(
            replace(_action(model, given), stream=follow),
            lambda: stack.enter_async_context(original(*_amended(scope, given))),
        )
        if isinstance(result, ModelResponse):
            parameters = given["model_request_parameters"]
            result = CompletedStreamedResponse(
                result, model_request_parameters=parameters, replay_events=True
            )
        yield result


def _action(model: Model, given: dict[str, Any]) -> Action:
    parameters = given["model_request_parameters"]
    prompt = Prompt(
        model=model.model_name,
        messages=[message for item in _items(given) for message in _read(item)],
        tools=[_spec(tool) for tool in (*parameters.function_tools, *parameters.output_tools)],
        output_schema=parameters.output_object and parameters.output_object.json_schema,
    )
    return Action("model", render_prompt(prompt), _ResponseCodec(), name=prompt.model, wire="chat")


def _items(given: dict[str, Any]) -> list[Any]:
    """A call's instructions, then its responses and the parts of its requests."""
    items = [*(given["model_request_parameters"].instruction_parts or [])]
    for message in given["messages"]:
        items += message.parts if isinstance(message, ModelRequest) else [message]
    return items


def _amended(scope: Scope, given: dict[str, Any]) -> list[Any]:
    """The arguments of a live call, with the changes that an edit asks for."""

    def described(tool: ToolDefinition) -> ToolDefinition:
        if (spec := scope.amend_tool(before := _spec(tool))) is before:
            return tool
        return replace(tool, description=spec.description, parameters_json_schema=spec.parameters)

    if not scope.amendments:
        return [given[name] for name in _PARAMETERS if name in given]
    items = scope.amend_messages(_items(given), _read, _write)
    instructions = [item for item in items if isinstance(item, InstructionPart)]
    joined = InstructionPart.join(instructions)
    messages: list[Any] = []
    for item in (item for item in items if not isinstance(item, InstructionPart)):
        if isinstance(item, ModelResponse):
            messages.append(item)
        elif messages and isinstance(messages[-1], ModelRequest):
            messages[-1].parts = [*messages[-1].parts, item]
        else:
            messages.append(ModelRequest([item], instructions=joined))
    parameters = given["model_request_parameters"]
    parameters = replace(
        parameters,
        instruction_parts=instructions or None,
        function_tools=list(map(described, parameters.function_tools)),
        output_tools=list(map(described, parameters.output_tools)),
    )
    given = given | {"messages": messages, "model_request_parameters": parameters}
    return [given[name] for name in _PARAMETERS if name in given]


def _spec(tool: ToolDefinition) -> ToolSpec:
    schema = tool.parameters_json_schema
    return ToolSpec(name=tool.name, description=tool.description or "", parameters=schema)


def _read(item: Any) -> list[Message]:
    match item:
        case ModelResponse():
            reply = _ResponseCodec().read(item)
            return [Message(role="assistant", text=reply.text, tool_calls=reply.tool_calls)]
        case InstructionPart() | SystemPromptPart():
            return [Message(role="system", text=item.content)]
        case ToolReturnPart():
            return [Message(role="tool", text=item.model_response_str(), call_id=item.tool_call_id)]
        case RetryPromptPart() if item.tool_name:
            return [Message(role="tool", text=item.model_response(), call_id=item.tool_call_id)]
    content = getattr(item, "content", None)
    return [] if content is None else [Message(role="user", text=Codec().text(content))]


def _write(messages: list[Message], item: Any) -> list[Any]:
    def written(message: Message) -> Any:
        if message.role == "assistant":
            return ModelResponse(_reply_parts(message))
        if item is not None:
            return replace(item, content=message.text)
        return (InstructionPart if message.role == "system" else UserPromptPart)(message.text)

    return [written(message) for message in messages]


def _reply_parts(reply: Reply | Message) -> list[Any]:
    calls = [ToolCallPart(call.name, call.arguments, call.id or "") for call in reply.tool_calls]
    return [TextPart(reply.text), *calls] if reply.text or not calls else calls
