"""Providers' request and response bodies, read and written without their SDKs.

A wire is `chat` (Chat Completions), `responses` or `anthropic` (Messages). Readers never raise:
they skip what they do not understand.
"""

import re
from collections.abc import Iterator
from typing import Protocol

from dover.trace.prompt import Prompt, Reply
from dover.trace.wire import anthropic, chat, responses, sse
from dover.trace.wire.common import Json, Slot, dump, load, substitute

__all__ = [
    "detect",
    "instruct",
    "is_complete",
    "parse_prompt",
    "parse_reply",
    "render_prompt",
    "render_reply",
    "wants_stream",
]


class _Wire(Protocol):
    def read_prompt(self, request: Json) -> Prompt: ...
    def read_reply(self, response: Json) -> Reply: ...
    def read_stream(self, events: list[Json]) -> Reply: ...
    def ended(self, events: list[Json]) -> bool: ...
    def write_reply(self, reply: Reply, request: Json) -> Json: ...
    def write_stream(self, reply: Reply, request: Json) -> Iterator[Json]: ...
    def add_instructions(self, request: Json, text: str) -> None: ...
    def slots(self, request: Json) -> list[Slot]:
        """Where a request holds text, its system prompt first."""


_WIRES: dict[str, _Wire] = {"chat": chat, "responses": responses, "anthropic": anthropic}

_PATHS = {
    "chat": re.compile(r"/chat/completions/?$"),
    "responses": re.compile(r"/responses/?$"),
    # A bare /messages is as likely to be a mail, chat or MCP server.
    "anthropic": re.compile(
        r"/v1/messages/?$|/anthropic/models/(?!count-tokens)[^/]+:(streamR|r)awPredict$"
    ),
}


def detect(path: str) -> str | None:
    """The wire that a POST to this URL path speaks, or None if it is no model call."""
    path = path.partition("?")[0]
    return next((wire for wire, pattern in _PATHS.items() if pattern.search(path)), None)


def wants_stream(request: str) -> bool:
    return '"stream"' in request and load(request).get("stream") is True


def parse_prompt(wire: str, body: str) -> Prompt:
    return _WIRES[wire].read_prompt(load(body))


def parse_reply(wire: str, body: str, *, streamed: bool) -> Reply:
    """The reply in a response, or as much of it as a stream that was cut short holds."""
    # A server may answer in one piece though it was asked for a stream.
    if streamed and (events := sse.read(body)):
        return _WIRES[wire].read_stream(events)
    return _WIRES[wire].read_reply(load(body))


def is_complete(wire: str, body: str) -> bool:
    """Whether a stream, or a whole body, reached its proper end and holds no error."""
    if whole := load(body):
        return not sse.failed(whole)
    events = sse.read(body)
    return _WIRES[wire].ended(events) and not any(map(sse.failed, events))


def render_reply(wire: str, reply: Reply, request: str, *, streamed: bool) -> str:
    """The response in which a provider would give `reply` to `request`."""
    if streamed:
        return sse.write(_WIRES[wire].write_stream(reply, load(request)))
    return dump(_WIRES[wire].write_reply(reply, load(request)))


def render_prompt(prompt: Prompt) -> str:
    """`prompt` as a request on the `chat` wire."""
    return dump(chat.write_prompt(prompt))


def instruct(wire: str, body: str, text: str, replace: str | None = None) -> str:
    """The request with `text` added to its system prompt, or standing in for `replace`.

    `replace` is sought in the system prompt, then in the messages. If it is nowhere, the body
    comes back unchanged.
    """
    request = load(body)
    if not replace:
        _WIRES[wire].add_instructions(request, text)
    elif not substitute(_WIRES[wire].slots(request), replace, text):
        return body
    return dump(request)
