"""Chat clients. The framework's own use HTTP, and one that the app wrote is captured here."""

import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from copy import copy
from functools import partial
from typing import Any

import agent_framework as af
from agent_framework import BaseChatClient, ChatResponse, ChatResponseUpdate, Content, FunctionTool

from dover.adapter import (
    Action,
    Message,
    Prompt,
    Reply,
    Scope,
    StreamCodec,
    ToolCall,
    ToolSpec,
    Usage,
    aperform_stream,
    hook_subclasses,
    render_prompt,
)
from dover_adapters.agent_framework import stops, tools


def install() -> None:
    hook_subclasses(BaseChatClient, {"_inner_get_response": _respond})


class _ResponseCodec(StreamCodec):
    def __init__(self, output_format: Any) -> None:
        self._format = output_format

    def read(self, value: ChatResponse[Any]) -> Reply:
        used: Any = value.usage_details or {}
        usage = Usage(
            input=used.get("input_token_count") or 0,
            output=used.get("output_token_count") or 0,
            cache_read=used.get("cache_read_input_token_count") or 0,
            cache_write=used.get("cache_creation_input_token_count") or 0,
        )
        calls = [call for message in value.messages for call in _calls(message)]
        return Reply(text=value.text, tool_calls=calls, usage=usage)

    def write(self, reply: Reply) -> ChatResponse[Any]:
        said = _write(Message(role="assistant", text=reply.text, tool_calls=reply.tool_calls))
        return ChatResponse(messages=said, response_format=self._format)

    def edit(self, original: Any, text: str) -> ChatResponse[Any]:
        return self.write(Reply(text=text))

    def dump(self, value: ChatResponse[Any]) -> Any:
        return value.to_dict()

    def load(self, data: Any) -> ChatResponse[Any]:
        return ChatResponse.from_dict(data | {"response_format": self._format})

    def merge(self, chunks: list[Any]) -> ChatResponse[Any]:
        return ChatResponse.from_updates(chunks, output_format_type=self._format)

    def split(self, value: ChatResponse[Any]) -> list[ChatResponseUpdate]:
        update = partial(ChatResponseUpdate, conversation_id=value.conversation_id)
        return [update(contents=m.contents, role="assistant") for m in value.messages]


def _respond(scope: Scope, original: Any, client: Any, args: Any, kwargs: Any) -> Any:
    messages, options = kwargs["messages"], kwargs["options"]
    offered = options.get("tools") or []
    tools.offer(scope, offered := offered if isinstance(offered, list | tuple) else [offered])
    if options.get("tool_choice") == "none" and messages and messages[-1].role == "tool":
        stops.out_of_calls.add(scope)
    is_connector = any(k.__module__.startswith("agent_framework_") for k in type(client).__mro__)
    if is_connector or scope.inside == "model":
        return original(*args, **kwargs)
    system = [af.Message("system", [text]) for text in [options.get("instructions")] if text]
    schema = getattr(form := options.get("response_format"), "model_json_schema", lambda: None)()
    prompt = Prompt(
        model=str(options.get("model") or getattr(client, "model", None) or type(client).__name__),
        messages=[part for message in [*system, *messages] for part in _read(message)],
        tools=[_spec(tool) for tool in offered if isinstance(tool, FunctionTool)],
        output_schema=schema,
    )
    codec = _ResponseCodec(form)
    action = Action("model", render_prompt(prompt), codec, name=prompt.model, wire="chat")

    def send() -> Any:
        sent, amended = scope.amend_messages([*system, *messages], _read, _rewrite), dict(options)
        if system:
            amended["instructions"] = sent.pop(0).text if sent[0].role == "system" else None
        if offered:
            amended["tools"] = [_described(scope, tool) for tool in offered]
        return original(*args, **kwargs | {"messages": sent, "options": amended})

    async def updates() -> AsyncGenerator[Any, None]:
        async with aclosing(await aperform_stream(scope, action, send)) as stream:
            async for update in stream:
                yield update

    if kwargs.get("stream"):
        return af.ResponseStream(updates(), finalizer=lambda chunks: codec.merge([*chunks]))
    return scope.aperform(action, send)


def _spec(tool: FunctionTool) -> ToolSpec:
    return ToolSpec(name=tool.name, description=tool.description, parameters=tool.parameters())


def _described(scope: Scope, tool: Any) -> Any:
    if isinstance(tool, FunctionTool) and (new := scope.amend_tool(old := _spec(tool))) is not old:
        tool = copy(tool)
        tool.description, tool._cached_parameters = new.description, new.parameters
    return tool


def _calls(message: af.Message) -> list[ToolCall]:
    calls = [content for content in message.contents if content.type == "function_call"]
    return [ToolCall(name=c.name or "", arguments=c.parse_arguments(), id=c.call_id) for c in calls]


def _read(message: af.Message) -> list[Message]:
    if results := [c for c in message.contents if c.type == "function_result"]:
        return [Message(role="tool", text=str(c.result), call_id=c.call_id) for c in results]
    role: Any = message.role if message.role in ("system", "assistant") else "user"
    return [Message(role=role, text=message.text, tool_calls=_calls(message))]


def _write(said: Message) -> af.Message:
    if said.role == "tool":
        result = Content.from_function_result(said.call_id or "", result=said.text)
        return af.Message("tool", [result])
    calls = [
        Content.from_function_call(c.id or "", c.name, arguments=json.dumps(c.arguments))
        for c in said.tool_calls
    ]
    return af.Message(said.role, [said.text, *calls] if said.text else calls)


def _rewrite(said: list[Message], original: af.Message | None) -> list[af.Message]:
    written = [*map(_write, said)]
    if original and written:
        written[0].contents += [c for c in original.contents if c.type in ("data", "uri")]
    return written
