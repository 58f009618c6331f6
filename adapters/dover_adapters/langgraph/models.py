"""Chat models whose calls dover would not see as HTTP, and caches in front of any model."""

import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from typing import Any

from langchain_core.caches import BaseCache
from langchain_core.globals import get_llm_cache
from langchain_core.language_models import BaseChatModel, chat_models
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

from dover.adapter import (
    Action,
    Call,
    ModelCodec,
    Reply,
    Scope,
    Unstorable,
    astep_through,
    current,
    hook,
    step_through,
    within,
)
from dover_adapters.langgraph import prompts
from dover_adapters.langgraph.messages import message_of, reply_of
from dover_adapters.langgraph.subclasses import hook_subclasses

_SEEN_AS_HTTP = ("langchain_openai.", "langchain_anthropic.")
_CACHED = "langgraph cached models"


class _Generations(ModelCodec):
    def __init__(self, structured: bool) -> None:
        self._structured = structured

    def read(self, value: ChatResult) -> Reply:
        return reply_of(value.generations[0].message) if value.generations else Reply()

    def dump(self, value: ChatResult) -> Any:
        try:
            return super().dump(value)
        except Unstorable:  # A provider's own objects, in the metadata.
            return super().dump(self.write(self.read(value)))

    def write(self, reply: Reply) -> ChatResult:
        message = message_of(reply)
        if self._structured:
            with suppress(ValueError):
                message.additional_kwargs["parsed"] = json.loads(reply.text)
        return ChatResult(generations=[ChatGeneration(message=message)])


class _Request:
    """One call of a model's `_generate` or `_stream`, or of their async twins."""

    def __init__(self, scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> None:
        self._scope, self._model = scope, model
        self._messages: list[BaseMessage] = args[0] if args else kwargs["messages"]
        options = {name: value for name, value in kwargs.items() if name != "messages"}
        self.send: Callable[..., Any] = lambda messages: original(messages, *args[1:], **options)
        self.inner: Scope | None = None
        """The scope in which it ran, unless it was served."""
        self.action = Action(
            "model",
            prompts.request(scope, model, self._messages, options),
            _Generations("response_format" in options),
            name=prompts.model_name(model),
            wire="chat",
        )

    def run(self) -> Any:
        self.inner = current()
        return self.send(prompts.instructed(self._messages, self._scope.instructions))

    def skipped(self) -> None:
        """LangChain's fake models answer from a list, and must move along it when served."""
        names = ("_generate", "_agenerate", "_stream", "_call")
        methods = [getattr(self._model, name) for name in names if hasattr(self._model, name)]
        if self.inner is None and all(m.__module__.startswith("langchain_core.") for m in methods):
            with within(None), suppress(Exception):
                self._model._generate(self._messages)


def install() -> None:
    def generate(scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> Any:
        request = _Request(scope, original, model, args, kwargs)
        try:
            return scope.perform(request.action, request.run)
        finally:
            request.skipped()

    async def agenerate(scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> Any:
        request = _Request(scope, original, model, args, kwargs)
        try:
            return await scope.aperform(request.action, request.run)
        finally:
            request.skipped()

    def stream(scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> Any:
        return _streamed(scope, _Request(scope, original, model, args, kwargs))

    def astream(scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> Any:
        return _astreamed(scope, _Request(scope, original, model, args, kwargs))

    hook_subclasses(
        BaseChatModel,
        {
            "_generate": _only(_is_unseen, generate),
            "_agenerate": _aonly(_is_unseen, agenerate),
            "_stream": _only(_is_unseen, stream),
            "_astream": _only(_is_unseen, astream),
        },
    )
    hook(BaseChatModel, "_generate_with_cache")(_only(_is_cached, generate))
    hook(BaseChatModel, "_agenerate_with_cache")(_aonly(_is_cached, agenerate))

    # In a run that dover started, a cache must never stand in for a fresh sample.
    def miss(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return None if scope.controlled else original(*args, **kwargs)

    async def amiss(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return None if scope.controlled else await original(*args, **kwargs)

    hook_subclasses(BaseCache, {"lookup": miss, "update": miss, "alookup": amiss, "aupdate": amiss})

    # `with_structured_output` may offer its schema as a tool, which nothing runs.
    @hook(chat_models, "_format_ls_structured_output")
    def _(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        found = original(*args, **kwargs)
        if name := found.get("ls_structured_output_format", {}).get("schema", {}).get("title"):
            scope.harmless(name)
        return found


def _only(applies: Callable[[Scope, Any], bool], wrapper: Any) -> Any:
    def choose(scope: Scope, original: Any, model: Any, args: Any, kwargs: Any) -> Any:
        if scope.inside == "model" or not applies(scope, model):
            return original(*args, **kwargs)
        return wrapper(scope, original, model, args, kwargs)

    return choose


def _aonly(applies: Callable[[Scope, Any], bool], wrapper: Any) -> Any:
    choose = _only(applies, wrapper)

    async def awaited(*hooked: Any) -> Any:
        return await choose(*hooked)

    return awaited


def _is_unseen(_: Scope, model: Any) -> bool:
    kind = type(model)
    methods = (kind._generate, kind._agenerate, kind._stream, kind._astream)
    if not all(method.__module__.startswith(_SEEN_AS_HTTP) for method in methods):
        return True
    clients = [getattr(model, name, None) for name in ("http_client", "http_async_client")]
    transports = [getattr(client, "_transport", None) for client in clients if client]
    return any(type(t).__name__.removeprefix("Async") != "HTTPTransport" for t in transports)


def _is_cached(scope: Scope, model: Any) -> bool:
    """A wrapped app keeps its cache, so its calls are recorded in front of that, hit or miss."""
    if model.cache is False:
        return False
    if scope.controlled:
        return bool(scope.recall(_CACHED))
    if cached := isinstance(model.cache, BaseCache) or get_llm_cache() is not None:
        scope.remember(_CACHED, True)
    return cached


def _streamed(scope: Scope, request: _Request) -> Iterator[ChatGenerationChunk]:
    def tap(chunks: Any, call: Call) -> Iterator[ChatGenerationChunk]:
        seen = []
        try:
            for chunk in step_through((chunk for chunk in chunks), request.inner):
                seen.append(chunk.model_copy(deep=True))
                yield chunk
        except GeneratorExit:
            pass
        except BaseException as error:
            call.fail(error)
            raise
        call.finish(_merged(seen))

    request.action.stream = tap
    try:
        result = scope.perform(request.action, request.run)
    finally:
        request.skipped()
    yield from _chunks(result) if isinstance(result, ChatResult) else result


async def _astreamed(scope: Scope, request: _Request) -> AsyncIterator[ChatGenerationChunk]:
    calls: list[Call] = []

    def tap(chunks: Any, call: Call) -> Any:
        calls.append(call)
        return astep_through((chunk async for chunk in chunks), request.inner)

    request.action.stream = tap
    try:
        result = await scope.aperform(request.action, request.run)
    finally:
        request.skipped()
    if not calls:
        for chunk in _chunks(result):
            yield chunk
        return
    seen = []
    try:
        async for chunk in result:
            seen.append(chunk.model_copy(deep=True))
            yield chunk
    except GeneratorExit:
        await result.aclose()
    except BaseException as error:
        calls[0].fail(error)
        raise
    calls[0].finish(_merged(seen))


def _merged(chunks: list[ChatGenerationChunk]) -> ChatResult:
    if not chunks:
        return ChatResult(generations=[])
    return chat_models.generate_from_stream(iter(chunks))


def _chunks(result: ChatResult) -> Iterator[ChatGenerationChunk]:
    for generation in result.generations[:1]:
        fields = {name: value for name, value in generation.message if name != "type"}
        message = AIMessageChunk(**fields, chunk_position="last")
        yield ChatGenerationChunk(message=message, generation_info=generation.generation_info)
