"""What an adapter says about a call, so that dover can record, serve and edit it."""

import dataclasses
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pydantic import BaseModel

from dover.runtime.capture.lines import SourceLine
from dover.runtime.capture.values import decode, encode
from dover.trace.model import Kind
from dover.trace.prompt import Reply


class TracedResult(NamedTuple):
    """A tool's result, as far as a trace holds it."""

    value: Any
    """Text, if the call answers a model's. Else what the tool is likeliest to have returned."""
    told: str | None
    """The text that the model was then given, where a prompt shows it."""
    saved: Any
    """The output as the tracer saved it."""
    error: Exception | None
    """Like the one that the tool raised."""


class Codec:
    """How a call's result is shown, stored and edited. This one suits plain Python values."""

    def text(self, value: Any) -> str:
        return value if isinstance(value, str) else to_json(value)

    def error(self, value: Any) -> str | None:
        """The failure that a result reports, where a framework returns one instead of raising."""
        return None

    def dump(self, value: Any) -> Any:
        return encode(value)

    def load(self, data: Any) -> Any:
        return decode(data)

    def edit(self, original: Any, text: str) -> Any:
        """The result whose text is `text`. `original` is None if the call raised."""
        if isinstance(original, str):
            return text
        if isinstance(original, BaseModel):
            return type(original).model_validate_json(text)
        try:
            data = json.loads(text)
        except ValueError:
            return text
        if dataclasses.is_dataclass(original) and not isinstance(original, type):
            return dataclasses.replace(original, **data)
        return tuple(data) if isinstance(original, tuple) and isinstance(data, list) else data

    def stub(self, value: Any) -> Any:
        """The result of a tool whose stub gave `value`."""
        return value

    def recover(self, traced: TracedResult) -> Any:
        """The result that a trace reports. It raises what the call would have."""
        if traced.error:
            raise traced.error
        return self.stub(traced.value)


class ModelCodec(Codec):
    """The codec of a model call, whose result is a provider's spelling of a Reply."""

    def read(self, value: Any) -> Reply:
        raise NotImplementedError

    def write(self, reply: Reply) -> Any:
        raise NotImplementedError

    def revise(self, original: Any, reply: Reply) -> Any:
        """`reply` in the place of `original`, with whatever of it the provider wants back."""
        return self.write(reply)

    def text(self, value: Any) -> str:
        return str(self.read(value))

    def adopt(self, stored: Any, reply: Reply) -> Any:
        """Another run's stored result, if this codec reads it as `reply`. Else None.

        That run may have used another client, whose results have another form.
        """
        with suppress(Exception):
            if stored and str(self.read(value := self.load(stored))) == str(reply):
                return value
        return None


@dataclass
class Action:
    """What a call asks for, and how its result is to be treated."""

    kind: Kind
    request: str = ""
    """What was asked. A replay compares it with the recording, so keep per-run ids out of it."""
    codec: Codec = field(default_factory=Codec)
    name: str | None = None
    """The tool or the model."""
    arguments: Any = None
    call_id: str | None = None
    """The id of the model's tool call that this answers. Such calls count as parallel."""
    wire: str | None = None
    harmless: bool = False
    """A tool that only reads, such as a retriever, and so needs no policy. Or a person's answer
    that the app has at hand, so that nobody need be asked."""
    transparent: bool = False
    """A tool that is control flow, such as a handoff or an agent, and so is always entered."""
    control_flow: tuple[type[BaseException], ...] = ()
    """Exceptions that steer the framework. A call that raises one is entered again in replays."""
    stream: Callable[[Any, Any], Any] | None = None
    """For a call that streams. It is given the live result and the `Call`, returns what the app
    should get, and calls the Call's `finish` or `fail` when the stream ends."""
    location: SourceLine | None = None
    """Where a tool is defined, from `defined_at` or `built_at`."""
    function: Callable[..., Any] | None = None
    """A tool's own function, whose annotation gives a result from a trace its type."""

    @classmethod
    def tool(cls, name: str, arguments: Any, **options: Any) -> "Action":
        request = to_json(arguments)
        return cls("tool", request, name=name, arguments=json.loads(request), **options)

    @classmethod
    def human(cls, question: str, **options: Any) -> "Action":
        """A question to a person, whose answer is text even where it looks like JSON."""
        return cls("human", question, _AnswerCodec(), **options)


class _AnswerCodec(Codec):
    def edit(self, original: Any, text: str) -> str:
        return text


def approves(answer: str) -> bool:
    """Whether a person's answer to a request for approval is a yes."""
    return answer.strip().lower() in ("approve", "yes", "y", "ok")


def to_json(value: Any) -> str:
    """Any value as JSON for people to read. It is the same in every run: it holds no address."""
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        return json.dumps(_without_address(repr(value)), ensure_ascii=False)


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, bytes) and len(value) > 200:
        return f"[{len(value):,} bytes]"
    return _without_address(str(value))


def _without_address(text: str) -> str:
    return re.sub(r" at 0x[0-9a-fA-F]+", "", text)
