"""One request to a provider as a step. Each client's hook sends and answers through this."""

import os
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from dover.runtime.capture.action import Action
from dover.runtime.capture.call import Call
from dover.runtime.capture.exchange import Exchange, HttpCodec, ReplyCodec
from dover.runtime.capture.scope import BaseSession, Scope, current
from dover.runtime.guard.endpoints import vetted
from dover.runtime.transports import background, signing
from dover.runtime.transports.background import LiveResponse, ServedResponse
from dover.runtime.transports.chains import ResponseChains, Threads, continued
from dover.runtime.transports.request import Headers, Request
from dover.runtime.transports.streams import StreamRecorder
from dover.trace import wire
from dover.trace.wire import thinking
from dover.trace.wire.common import load

# A client may be built on another, as httpx is on aiohttp. Only the outer one makes a step.
_is_sending: ContextVar[bool] = ContextVar("dover_sending", default=False)

_OLLAMA_PATHS = ("/api/chat", "/api/generate")
_AWS_KEYS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]


@dataclass
class _ProviderState:
    """What a provider keeps between the requests of one run."""

    chains: ResponseChains = field(default_factory=ResponseChains)
    threads: Threads = field(default_factory=Threads)
    background: dict[str, LiveResponse | ServedResponse] = field(default_factory=dict)


_states: WeakKeyDictionary[BaseSession, _ProviderState] = WeakKeyDictionary()


def may_capture(scope: Scope, request: Request) -> bool:
    """Whether to read a request's body and give it to `ProviderCall.of`."""
    # Any request's credentials may turn up later in a tool's result or an error.
    for credential in request.credentials():
        scope.session.redactor.add(credential)
    if scope.inside == "model" and not _is_sending.get() and request.is_for_provider:
        scope.session.sending(scope.key, request.host)
    # Within a framework's model call, a request is no step, but may still need its thinking cut.
    if _is_sending.get() or (scope.inside == "model" and not _stale_thinking(scope)):
        return False
    return request.is_for_provider


def _stale_thinking(scope: Scope) -> Callable[[str], bool] | None:
    return scope.session.stale_thinking(amended=bool(scope.amendments))


def flows(status: int, headers: Headers) -> bool:
    """Whether a response must reach the app as it arrives."""
    content_type = headers.get("content-type", "")
    return status < 300 and (wire.is_stream(content_type) or content_type.startswith("audio/"))


class ProviderCall:
    """A model call if dover knows the request's wire. Any other is served as it was recorded."""

    def __init__(self, scope: Scope, request: Request, name: str | None) -> None:
        self._scope, self._request, self._wire = scope, request, name
        self._state = _states.setdefault(scope.session, _ProviderState())
        self._is_threaded = name == "anthropic" and self._has("thread")
        self._is_background = name == "responses" and self._has("background")
        self._tap: Callable[[Call], None] | None = None
        self._note_keys()

    @classmethod
    def of(cls, scope: Scope, request: Request) -> "ProviderCall | None":
        name = wire.detect(request.path, request.text) if request.method == "POST" else None
        if name is None and request.path.endswith(_OLLAMA_PATHS):
            return None  # Many web apps have these paths too.
        return cls(scope, request, name)

    def perform(self, send: Callable[[Request | None], Exchange]) -> Exchange:
        """Makes the call. `send` is given the request to send in the app's place, if any."""

        def run() -> Exchange:
            with self._sending():
                return send(self._outgoing())

        if self._scope.inside == "model":
            return run()
        match self._polled():
            case ServedResponse() as served:
                return served.next_answer()
            case LiveResponse() as live:
                with live.polling():
                    return live.answered(run())
        return self._answered(self._scope.perform(self._action(), run))

    async def aperform(self, send: Callable[[Request | None], Awaitable[Exchange]]) -> Exchange:
        async def run() -> Exchange:
            with self._sending():
                return await send(self._outgoing())

        if self._scope.inside == "model":
            return await run()
        match self._polled():
            case ServedResponse() as served:
                return served.next_answer()
            case LiveResponse() as live:
                with live.polling():
                    return live.answered(await run())
        return self._answered(await self._scope.aperform(self._action(), run))

    def received(self, status: int, headers: Headers, raw: bytes) -> Exchange:
        """A live response whose body has been read and decompressed."""
        return Exchange.received(status, headers, raw, parsed=self._wire is not None)

    def flowing(
        self,
        status: int,
        headers: Headers,
        tap: Callable[[StreamRecorder], None],
        decompress: Callable[[bytes], bytes] = bytes,
    ) -> Exchange:
        """A live response that is still arriving. `tap` must pass its body through a recorder."""

        def assemble(raw: bytes) -> Exchange:
            return self._learn(self.received(status, headers, decompress(raw)), live=True)

        self._tap = lambda call: tap(StreamRecorder(call, assemble))
        return Exchange(status, streamed=True, headers=headers)

    def encode(self, served: Exchange) -> tuple[Headers, bytes]:
        """The headers and the body with which to answer the app."""
        content_type = served.headers.get("content-type")
        if self._wire and not content_type:
            raw, content_type = wire.encode(
                self._wire, served.body, self._request.target, streamed=served.streamed
            )
        else:
            raw = served.raw()
        return served.headers | {
            "content-type": content_type or "application/json",
            "content-length": str(len(raw)),
            "x-should-retry": "false",  # The recording holds how the SDK's retries ended.
        }, raw

    def _has(self, option: str) -> bool:
        body = self._request.text
        return f'"{option}"' in body and bool(load(body).get(option))

    def _polled(self) -> LiveResponse | ServedResponse | None:
        return self._state.background.get(background.polled_id(self._request))

    def _action(self) -> Action:
        request, redactor = self._request, self._scope.session.redactor
        if self._wire is None:
            embeds = request.path.endswith("/embeddings")
            return Action(
                "tool",
                request.text if embeds else request.summary(),
                HttpCodec(redactor, vectors="embed" in request.path.lower()),
                name="embeddings" if embeds else request.operation,
                harmless=True,
                stream=self._conclude,
            )
        if self._wire == "responses" and self._has("conversation"):
            self._scope.warn(
                "The provider keeps this app's `conversation`, so a fork can neither take it back "
                "nor edit it, and adds to it. Use `previous_response_id`, or send the history."
            )
        body = request.text
        if self._is_threaded:
            body = self._state.threads.to_record(self._scope, body)
        codec = ReplyCodec(self._wire, body, request.path, redactor)
        name = wire.model_name(request.path, body)
        return Action("model", body, codec, name=name, wire=self._wire, stream=self._conclude)

    @contextmanager
    def _sending(self) -> Iterator[None]:
        if self._scope.inside != "model" and self._wire and (inner := current()):
            inner.session.sending(inner.key, self._request.host)
        token = _is_sending.set(True)
        try:
            with vetted():
                yield
        finally:
            _is_sending.reset(token)

    def _outgoing(self) -> Request | None:
        scope, body = self._scope, self._request.text
        if self._wire is None:
            return None
        if scope.inside != "model":  # There, the adapter has amended the request.
            body = self._amended(self._wire, body)
        if is_stale := _stale_thinking(scope):
            body = thinking.drop(body, wire.model_name(self._request.path, body) or "", is_stale)
        if body == self._request.text:
            return None
        try:
            return signing.signed(self._request.with_body(body))
        except signing.Unsignable:
            scope.session.halt(
                "blocked",
                f"A request of {scope.agent} cannot be changed, since it has an AWS signature that "
                "dover cannot make again. Sign it with botocore, or use a Bedrock API key.",
            )

    def _amended(self, name: str, body: str) -> str:
        scope = self._scope
        if name == "responses":
            body = self._state.chains.spell_out(body)
        if self._is_threaded:
            body = self._state.threads.to_send(scope, body)
            if scope.amendments and continued(load(body)):
                scope.session.halt(
                    "blocked",
                    f"The prompt of {scope.agent} cannot be changed: the provider holds it "
                    "in a thread that began before this run. Record a run that starts its thread.",
                )
        return scope.amend_request(name, body)

    def _conclude(self, exchange: Exchange, call: Call) -> Exchange:
        """Records a live response, or arranges to when the rest of it has come."""
        if self._tap:
            self._tap(call)
        elif self._is_background and background.is_pending(exchange):
            self._state.background[background.response_id(exchange)] = LiveResponse(call, exchange)
        else:
            call.finish(self._learn(exchange, live=True))
        return exchange

    def _answered(self, exchange: Exchange) -> Exchange:
        if exchange.response is not None:
            return exchange
        self._learn(exchange, live=False)
        if not self._is_background or not (name := background.response_id(exchange)):
            return exchange
        served = self._state.background[name] = ServedResponse(exchange)
        return served.next_answer()

    def _learn(self, exchange: Exchange, *, live: bool) -> Exchange:
        if self._is_threaded:
            self._state.threads.remember(self._request.text, exchange, live=live)
        elif self._wire == "responses" and not live:
            self._state.chains.remember(self._request.text, exchange)
        return exchange

    def _note_keys(self) -> None:
        """Names the variables that SDKs insist on, so that a replay with none gets stand-ins."""
        authorization = self._request.headers.get("authorization", "")
        used = self._request.credentials()
        names = [
            name
            for name in ("GOOGLE_API_KEY", "GEMINI_API_KEY", "AWS_BEARER_TOKEN_BEDROCK")
            if os.environ.get(name) in used
        ]
        if f"Credential={os.environ.get(_AWS_KEYS[0])}/" in authorization:
            names += _AWS_KEYS
        known = self._scope.session.run.state.get("keys", [])
        if not set(names) <= set(known):
            self._scope.remember("keys", sorted({*known, *names}))
