"""Asking a model a question, and getting back a checked answer or nothing."""

import hashlib
import json
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from dover.budget import Meter, add_to_tab
from dover.errors import BadInput
from dover.files import read_env
from dover.llm.cache import ReplyCache
from dover.llm.endpoint import TIMEOUT, Completion, Endpoint, Form
from dover.llm.quoting import tokens
from dover.llm.replies import T, Unusable, parse, request_for
from dover.prices import Prices
from dover.scenario import Debugger, Price, Scenario
from dover.text import encodable, one_line
from dover.trace.cost import Cost
from dover.trace.prompt import ToolSpec, Usage
from dover.trace.redact import Redactor
from dover.trace.store import Store
from dover.trace.wire.common import load

CACHE_VERSION = 1
MAX_REPLY = 16_384
SMALLEST_CONTEXT = 1024
# Kept free for the chat template, and for a complaint about the first reply.
_MARGIN = 140

Complaint = Callable[[T], str | None]
"""Says what is wrong with a reply, or raises BadInput or Unusable, or returns None."""


class Llm:
    """A model for dover's own questions. Threads may share one."""

    def __init__(
        self,
        settings: Debugger,
        *,
        meter: Meter | None = None,
        home: Path | None = None,
        env_file: Path | None = None,
        redact: Sequence[str] = (),
        prices: Mapping[str, Price] | None = None,
    ) -> None:
        if settings.context < SMALLEST_CONTEXT:
            raise BadInput(
                f"A context of {settings.context} tokens is too small for the debugger.",
                f"`context` counts tokens, and must be at least {SMALLEST_CONTEXT}.",
            )
        if (settings.max_tokens or 0) > settings.context - SMALLEST_CONTEXT // 2:
            raise BadInput(
                f"A reply of {settings.max_tokens:,} tokens leaves the debugger no room for a "
                f"question in its context of {settings.context:,}.",
                "Lower `max_tokens`, or raise `context` if the model can read more.",
            )
        self.model = settings.model
        self.context = settings.context
        self.calls = 0
        """The requests that were paid for, retries included."""
        self.tokens = 0
        self.skipped = 0
        """The questions that got no usable reply."""
        self.notes: list[str] = []
        """What the user should know: each cut to a log, and why a question was skipped."""
        self._meter, self._prices = meter, Prices(prices or {})
        environ = _environ(env_file)
        self._endpoint = Endpoint(settings, environ)
        self._redact = Redactor(redact, environ)
        self._redact.add(self._endpoint.key)
        self._cache = ReplyCache((home or Store().home) / "cache")
        self._limit = settings.max_tokens or min(self.context // 4, MAX_REPLY)
        """The part of the context that is kept for the reply."""
        self._may_raise_limit = settings.max_tokens is None
        self._reasons_at_length = False
        self._lock = threading.Lock()
        self._asking: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    @classmethod
    def from_env(
        cls,
        *,
        model: str | None = None,
        base_url: str | None = None,
        context: int | None = None,
        api_key_env: str | None = None,
        env_file: Path | None = None,
        **options: Any,
    ) -> "Llm | None":
        """The model that DOVER_MODEL and the other DOVER_ variables describe, if any.

        Each argument stands in for its variable.
        """
        environ = _environ(env_file)
        name, url = (environ.get(f"DOVER_{name}", "").strip() for name in ("MODEL", "BASE_URL"))
        name, url = model or name, base_url or url
        if name in ("", "none"):
            return None
        if url and not re.fullmatch(r"https?://[^\s/]+\S*", url):
            source = "--base-url" if base_url else "DOVER_BASE_URL"
            raise BadInput(f"{source} is not a URL.", "Write it like http://localhost:8000/v1.")
        settings = Debugger(model=name, base_url=url or None, api_key_env=api_key_env)
        if context is None:
            context = _tokens_in(environ, "DOVER_CONTEXT", "the model can read, such as 128000")
        if context is not None:
            settings.context = context
        settings.max_tokens = (
            _tokens_in(environ, "DOVER_MAX_TOKENS", "a reply may take, such as 32000") or None
        )
        return cls(settings, env_file=env_file, **options)

    @classmethod
    def from_scenario(cls, scenario: Scenario, **options: Any) -> "Llm | None":
        """The model that a scenario's `debugger` names, or else the environment's."""
        if (settings := scenario.debugger) == "none":
            return None
        options |= {
            "env_file": scenario.env_file,
            "redact": scenario.redact,
            "prices": scenario.prices,
        }
        return cls.from_env(**options) if settings is None else cls(settings, **options)

    @property
    def capacity(self) -> int:
        """How many tokens a request may take, beside the reply."""
        return self.context - self._limit - _MARGIN

    def room(self, system: str, shape: type[BaseModel]) -> int:
        """How many tokens of user text fit beside this system prompt and the reply."""
        return self.capacity - tokens(f"{system}\n\n{request_for(shape)}")

    def cost(self, usage: Usage) -> Cost:
        return self._prices.cost(self.model, self._endpoint.host, usage)

    def require_price(self) -> None:
        self._prices.require(self.model, self._endpoint.host)

    def note(self, *texts: str) -> None:
        with self._lock:
            self.notes += [text for text in dict.fromkeys(texts) if text not in self.notes]

    def ask(
        self,
        system: str,
        user: str,
        shape: type[T],
        *,
        check: Complaint[T] | None = None,
        fresh: bool = False,
    ) -> T | None:
        """The model's reply, or None if two in a row were unusable.

        The same question gets the same reply, from the cache, unless it asks for a `fresh` one.
        """
        if tokens(user) > self.room(system, shape):
            self._skip(f"it does not fit the model's context of {self.context:,} tokens.")
            return None
        messages = [
            _message("system", f"{system}\n\n{request_for(shape)}"),
            _message("user", self._redact(user)),
        ]
        if fresh:
            return self._converse(messages, shape, check, temperature=0.8)
        key = self._key(messages)
        with self._lock:
            asking = self._asking[key]
        with asking:
            try:
                return self._accept(self._cache.get(key) or "", shape, check)
            except Unusable:
                reply = self._converse(messages, shape, check, temperature=0)
            if reply is not None:
                self._cache.set(key, reply.model_dump_json())
            return reply

    def continue_with_tools(
        self, messages: list[dict[str, Any]], tools: Sequence[ToolSpec]
    ) -> dict[str, Any]:
        """The model's next message in a conversation. One that calls a tool is cached.

        Raises NoToolCalls if the server refuses them.
        """
        messages = [
            message | {"content": encodable(self._redact(message["content"]))}
            if message["role"] in ("user", "tool")
            else message
            for message in messages
        ]
        key = self._key(messages, [tool.model_dump() for tool in tools])
        if cached := load(self._cache.get(key) or ""):
            return cached
        completion = self._complete(messages, tools, temperature=0)
        self._reasons_at_length |= completion.cut_off
        message: dict[str, Any] = self._redact.data(completion.message)
        if message.get("tool_calls"):
            self._cache.set(key, json.dumps(message))
        return message

    def _key(self, *question: object) -> str:
        asked = [CACHE_VERSION, self._endpoint.url, self.model, *question]
        return hashlib.sha256(json.dumps(asked).encode()).hexdigest()

    def _converse(
        self,
        messages: list[dict[str, str]],
        shape: type[T],
        check: Complaint[T] | None,
        temperature: float,
    ) -> T | None:
        for _ in range(2):
            completion = self._complete(messages, shape, temperature)
            try:
                if completion.cut_off:
                    self._reasons_at_length |= not completion.text.strip()
                    raise Unusable("It was cut off at the length limit, so be briefer.")
                return self._accept(completion.text, shape, check)
            except Unusable as error:
                complaint = one_line(self._redact(str(error)), 300)
                messages = self._with_complaint(messages, completion.text, complaint)
        if completion.cut_off:
            complaint = (
                "It was cut off at the length limit, which `debugger: {max_tokens: N}` or "
                "DOVER_MAX_TOKENS raises."
            )
        self._skip(f"its reply was unusable twice. {complaint}")
        return None

    def _with_complaint(
        self, messages: list[dict[str, str]], reply: str, complaint: str
    ) -> list[dict[str, str]]:
        again = f"Your last reply cannot be used. {complaint} Reply again."
        longer = [*messages, _message("assistant", reply), _message("user", again)]
        if reply.strip() and _size(longer) + self._limit + _MARGIN // 3 <= self.context:
            return longer
        return [*messages[:-1], _message("user", f"{messages[-1]['content']}\n\n{again}")]

    def _accept(self, text: str, shape: type[T], check: Complaint[T] | None) -> T:
        reply = parse(text, shape, self._redact)
        try:
            complaint = check(reply) if check else None
        except BadInput as error:
            complaint = str(error)
        if complaint:
            raise Unusable(complaint)
        return reply

    def _complete(
        self, messages: list[dict[str, Any]], form: Form, temperature: float
    ) -> Completion:
        timeout = TIMEOUT
        if self._meter:
            self._meter.require_call()
            timeout = min(timeout, max(self._meter.left.seconds, 10))
        sent, limit = _size(messages), self._limit
        if self._reasons_at_length and self._may_raise_limit:
            limit = max(limit, min(4 * limit, (self.context - sent) // 2))
        completion = self._endpoint.complete(
            messages,
            form,
            temperature=temperature,
            limit=limit,
            timeout=timeout,
            redact=self._redact,
        )
        usage = completion.usage
        usage = usage if usage.total else Usage(input=sent, output=tokens(completion.text))
        add_to_tab(usage.total, cost := self.cost(usage))
        with self._lock:
            self.calls += 1
            self.tokens += usage.total
        if self._meter:
            self._meter.charge(model_calls=1, tokens=usage.total, cost=cost)
        if 1000 < completion.usage.input < sent / 3:
            self.note(
                "The debugger's server read far fewer tokens than it was sent, so it may be "
                "cutting prompts. State its real size: `debugger: {context: N}` or DOVER_CONTEXT."
            )
        return completion

    def _skip(self, why: str) -> None:
        with self._lock:
            self.skipped += 1
        self.note(f"A question to the debugger model was skipped: {why}")


def _message(role: str, text: str) -> dict[str, str]:
    return {"role": role, "content": encodable(text)}


def _size(messages: list[dict[str, Any]]) -> int:
    return sum(tokens(message["content"] or "") for message in messages)


def _tokens_in(environ: Mapping[str, str], variable: str, meaning: str) -> int | None:
    text = environ.get(variable, "").strip()
    if text and not re.fullmatch(r"[0-9]{1,9}", text):
        raise BadInput(
            f"{variable} is {one_line(text, 40)!r}, not a whole number.",
            f"Give the number of tokens that {meaning}.",
        )
    return int(text) if text else None


def _environ(env_file: Path | None) -> Mapping[str, str]:
    """The environment, with what it lacks taken from a .env file."""
    return os.environ if env_file is None else read_env(env_file) | dict(os.environ)
