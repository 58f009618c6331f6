"""Model clients whose calls dover's HTTP hook would miss, and the completion cache."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Any

from autogen_core.models import ChatCompletionClient, CreateResult

from dover.adapter import Action, Call, Scope, astep_through, current, hook, render_prompt
from dover_adapters.autogen.hooking import each_subclass, first_argument, hook_overrides, is_a
from dover_adapters.autogen.prompts import ResultCodec, instructed, read_prompt

_OVER_HTTP = (
    "autogen_ext.models.openai._openai_client",
    "autogen_ext.models.anthropic._anthropic_client",
)


def install() -> None:
    each_subclass(ChatCompletionClient, _bypass_if_cache)
    hook_overrides(ChatCompletionClient, "create", _create)
    hook_overrides(ChatCompletionClient, "create_stream", _create_stream)


def _bypass_if_cache(kind: type) -> None:
    """In dover's own runs every sample is fresh, and none is left in the user's cache."""

    def bypass(scope: Scope, original: Any, cache: Any, args: Any, kwargs: Any) -> Any:
        method = getattr(cache.client, original.__name__) if scope.controlled else original
        return method(*args, **kwargs)

    if kind.__name__ == "ChatCompletionCache" and kind.__module__.startswith("autogen_ext."):
        hook(kind, "create")(bypass)
        hook(kind, "create_stream")(bypass)


async def _create(scope: Scope, original: Any, client: Any, args: Any, kwargs: Any) -> Any:
    if _is_captured_elsewhere(scope, original, client):
        return await original(*args, **kwargs)
    return await _Request(scope, original, client, args, kwargs).make()


def _create_stream(scope: Scope, original: Any, client: Any, args: Any, kwargs: Any) -> Any:
    if _is_captured_elsewhere(scope, original, client):
        return original(*args, **kwargs)
    request = _Request(scope, original, client, args, kwargs)
    request.action.stream = _flow

    async def chunks() -> AsyncGenerator[Any, None]:
        answer = await request.make()
        if isinstance(answer, CreateResult):
            if isinstance(answer.content, str) and answer.content:
                yield answer.content
            yield answer
        else:
            async with aclosing(answer):
                async for chunk in answer:
                    yield chunk

    return chunks()


def _is_captured_elsewhere(scope: Scope, method: Any, client: Any) -> bool:
    if scope.inside == "model":
        return True
    on_bedrock = is_a(type(client), "AnthropicBedrockChatCompletionClient")  # Its URLs differ.
    if method.__module__ not in _OVER_HTTP or on_bedrock:
        return False
    http = getattr(getattr(client, "_client", None), "_client", None)
    return is_a(type(getattr(http, "_transport", None)), "AsyncHTTPTransport")


class _Request:
    def __init__(
        self, scope: Scope, method: Callable[..., Any], client: Any, args: Any, kwargs: Any
    ) -> None:
        self._scope, self._method, self._client = scope, method, _innermost(client)
        self._messages, self._args = first_argument(args, kwargs, "messages"), args[1:]
        self._options = {name: value for name, value in kwargs.items() if name != "messages"}
        self._sent = False
        prompt = read_prompt(_model_name(self._client), self._messages, self._options)
        self.action = Action(
            "model", render_prompt(prompt), ResultCodec(), name=prompt.model, wire="chat"
        )

    async def make(self) -> Any:
        answer = await self._scope.aperform(self.action, self._send)
        if not self._sent and is_a(type(self._client), "ReplayChatCompletionClient"):
            self._client._current_index += 1  # Its next live reply must be the one after this.
        return answer

    def _send(self) -> Any:
        self._sent = True
        messages = self._messages
        for change in self._scope.instructions:
            messages = instructed(messages, change)
        answer = self._method(messages, *self._args, **self._options)
        return astep_through(answer, current()) if self.action.stream else answer


async def _flow(chunks: AsyncGenerator[Any, None], call: Call) -> AsyncGenerator[Any, None]:
    """Passes a live stream on, and records it at its result, or as far as it was read."""
    text = []
    try:
        async with aclosing(chunks):
            async for chunk in chunks:
                if isinstance(chunk, CreateResult):
                    call.finish(chunk)
                else:
                    text.append(str(chunk))
                yield chunk
    except GeneratorExit:
        raise
    except BaseException as error:
        call.fail(error)
        raise
    finally:
        if not call.written and call.failure is None:
            call.finish(ResultCodec().edit(None, "".join(text)))


def _innermost(client: Any) -> Any:
    """The client that answers, beneath a cache or another wrapper."""
    inner = [value for value in vars(client).values() if isinstance(value, ChatCompletionClient)]
    return _innermost(inner[0]) if len(inner) == 1 else client


def _model_name(client: Any) -> str:
    name = getattr(client, "_create_args", {}).get("model")
    return name if isinstance(name, str) else type(client).__name__
