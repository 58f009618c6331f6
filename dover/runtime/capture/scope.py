"""Where in an app a call is made: inside which agents, nodes and tools."""

import asyncio
import itertools
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar
from urllib.parse import quote

import wrapt

from dover.runtime.capture import amending, lines
from dover.runtime.capture.action import Action, Codec, to_json
from dover.runtime.capture.lines import SourceLine
from dover.runtime.capture.writer import RunWriter
from dover.trace import wire
from dover.trace.amendments import Amendment, InputChange
from dover.trace.model import Instructions, Kind, StopKind
from dover.trace.names import former_name
from dover.trace.prompt import Message, ToolSpec
from dover.trace.redact import map_strings

T = TypeVar("T")

APP = "app"
"""Who acts when no agent does."""

# False means that capture is suspended.
_scope: ContextVar["Scope | bool"] = ContextVar("dover_scope", default=True)
# The user's line that started this task, and the scope that it was in.
_task_origin: ContextVar[tuple["Scope | bool", SourceLine | None]] = ContextVar(
    "dover_task_origin", default=(False, None)
)


def _no_scope() -> None:
    return None


class ProcessScope:
    """In a process that exists for one run, gives the scope of code that is in no other."""

    root: "Callable[[], Scope | None]" = staticmethod(_no_scope)


def current() -> "Scope | None":
    """The scope of the calling code, or None if nothing records it."""
    scope = _scope.get()
    if isinstance(scope, bool):
        return ProcessScope.root() if scope else None
    return scope if scope.session.open else ProcessScope.root()


@contextmanager
def within(scope: "Scope | None") -> Iterator[None]:
    """Makes `scope` current. With None, nothing is captured."""
    token = _scope.set(scope or False)
    try:
        yield
    finally:
        _scope.reset(token)


def inherited() -> "Scope | bool":
    """What a new thread should start with, were context variables passed on."""
    return _scope.get()


def follow_tasks() -> None:
    """SDKs often make their request in a new task, whose stack lacks the line that asked for it."""

    def create_task(original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        scope = _scope.get()
        if scope is False or (scope is True and ProcessScope.root is _no_scope):
            return original(*args, **kwargs)
        token = _task_origin.set((scope, _calling_line()))
        try:
            return original(*args, **kwargs)
        finally:
            _task_origin.reset(token)

    wrapt.wrap_function_wrapper(asyncio.BaseEventLoop, "create_task", create_task)


def _calling_line() -> SourceLine | None:
    scope, origin = _task_origin.get()
    return lines.caller() or (origin if scope is _scope.get() else None)


class BaseSession(RunWriter, ABC):
    """What a scope needs of the session that records its run. `Session` implements it."""

    from_trace = False

    @abstractmethod
    def perform(self, scope: "Scope", action: Action, run: Callable[[], Any]) -> Any: ...

    @abstractmethod
    async def aperform(self, scope: "Scope", action: Action, run: Callable[[], Any]) -> Any: ...

    @abstractmethod
    def end_scope(self, scope: "Scope") -> None: ...


@dataclass(eq=False)
class Scope:
    """A place in a run, such as an agent's turn. A step is known by its scope and its ordinal."""

    session: BaseSession
    """One object for all the scopes of a run. An adapter uses it only as a weak key."""
    key: str = ""
    """The path of this scope, which is the same in every run."""
    agent: str = APP
    """Who acts here."""
    opened: tuple[int | None, ...] = ()
    parent: "Scope | None" = None
    inside: Kind | None = None
    """The kind of the captured call that this scope is within. An adapter lets a call within
    "model" pass, or it would be recorded twice."""
    produced: list[str] = field(default_factory=list)
    """The texts of the steps made here and in the scopes within."""
    location: SourceLine | None = None
    """The user's function or agent that acts here, for the calls that a framework makes."""
    opened_by: SourceLine | None = None
    """The user's line that was running when the scope opened."""
    _ordinals: dict[str, Iterator[int]] = field(default_factory=dict)

    @property
    def clock(self) -> int:
        """How many steps have finished."""
        return len(self.session.steps)

    @property
    def last_kind(self) -> Kind | None:
        """The kind of the step that finished last."""
        return self.session.steps[-1].kind if self.session.steps else None

    @property
    def controlled(self) -> bool:
        """Whether dover started this run, as against recording an app that wraps itself."""
        return self.session.controlled

    @property
    def replaying(self) -> bool:
        """Whether this run starts from a recording's state, and must leave no mark outside."""
        return self.session.replaying

    @property
    def read_only(self) -> bool:
        """Whether this run is `replaying` with no recording, as nightly runs are. It starts from
        the app's databases as they are, and `recall` gives what it has itself remembered."""
        return self.session.read_only

    @property
    def from_trace(self) -> bool:
        """Whether this run is `replaying` a trace. It starts from nothing, and is a recording."""
        return self.session.from_trace

    @property
    def amendments(self) -> list[Amendment]:
        """What dover changes in the live calls made here."""
        names = self.agent, former_name(self.agent, self.key)
        return [change for change in self.session.run.amendments if any(map(change.is_for, names))]

    @property
    def instructions(self) -> list[Instructions]:
        """The changes of instructions alone, for an adapter that applies them itself."""
        changes = [c for c in self.amendments if isinstance(c, Instructions) and c.tool is None]
        self.session.applied |= {(self.agent, id(change)) for change in changes}
        return changes

    def amend_request(self, wire_name: str, body: str) -> str:
        """The request that a live model call made here must send."""
        for change in self.amendments:
            if (amended := wire.amend(wire_name, body, change)) != body:
                self.session.applied.add((self.agent, id(change)))
            body = amended
        return body

    def amend_messages(
        self,
        items: Sequence[T],
        read: Callable[[T], Sequence[Message]],
        write: Callable[[list[Message], T | None], Sequence[T]],
    ) -> list[T]:
        """The messages that a live model call made here must send, in a framework's own form.

        `read(item)` gives an item in dover's terms. `write(messages, item)` gives what stands in
        for an item that was changed; for new messages, `item` is None. Other items are kept.
        """
        if not self.amendments:
            return list(items)
        return amending.messages(partial(self.amend_request, "chat"), items, read, write)

    def amend_tool(self, spec: ToolSpec) -> ToolSpec:
        """What a live model call made here must say of a tool: `spec` itself, if it stands."""
        if not any(change.tool == spec.name for change in self.amendments):
            return spec
        return amending.tool(partial(self.amend_request, "chat"), spec)

    def amend_arguments(self, tool: str, value: T) -> T:
        """An argument as a live call of `tool` made here must be given it."""
        for change in self.amendments:
            if isinstance(change, InputChange) and change.tool == tool:
                swapped = map_strings(value, change.swapped)
                value = value if to_json(swapped) == to_json(value) else swapped
        return value

    def nested(self, name: str) -> str:
        """The full name of an agent called `name` that acts within this scope's."""
        return name if self.agent == APP else f"{self.agent}/{name}"

    def child(
        self,
        name: str,
        *,
        agent: str | None = None,
        sealed: int | None = None,
        location: SourceLine | None = None,
    ) -> "Scope":
        """A scope within this one. `name` must be the same in every run.

        `sealed` is the clock at which its inputs were fixed, if nothing that its siblings do
        can reach it from then on. It keeps its recorded results when one of them is edited.
        `location` is given to its steps where no line of the user's makes the call.
        """
        key, opened = self.next_key(name), (*self.opened, sealed)
        child = Scope(self.session, key, agent or self.agent, opened, self, self.inside)
        child.location = location or self.location
        child.opened_by = _calling_line() or self.opened_by
        return child

    def caller(self) -> SourceLine | None:
        """The user's line that is making a call, if it runs within this scope."""
        line = _calling_line()
        return None if line == self.opened_by else line

    @contextmanager
    def enter(
        self,
        name: str,
        *,
        agent: str | None = None,
        sealed: int | None = None,
        location: SourceLine | None = None,
    ) -> "Iterator[Scope]":
        """Makes a `child` current for a `with` block, and then closes it."""
        scope = self.child(name, agent=agent, sealed=sealed, location=location)
        try:
            with within(scope):
                yield scope
        finally:
            scope.close()

    def close(self) -> None:
        """Ends a scope that `child` made: its failed calls will not be retried now."""
        self.session.end_scope(self)

    settle = close  # Its name in the first release.

    @contextmanager
    def sparing_the_app(self) -> Iterator[None]:
        """For an adapter's code that `hook` cannot guard, as in a generator. An exception in it
        stops the recording, and a wrapped app goes on."""
        try:
            yield
        except Exception as error:
            self.session.fault(error)

    def next_key(self, name: str) -> str:
        ordinal = next(self._ordinals.setdefault(name, itertools.count()))
        return f"{self.key}/{quote(name, safe=': ', errors='replace')}#{ordinal}"

    def perform(self, action: Action, run: Callable[[], T]) -> T:
        """Makes a call as a step: `run` it, or answer it from a recording."""
        result: T = self.session.perform(self, action, run)
        return result

    async def aperform(self, action: Action, run: Callable[[], Awaitable[T] | T]) -> T:
        result: T = await self.session.aperform(self, action, run)
        return result

    def message(self, value: T, codec: Codec) -> T:
        """Records what the app computed, such as a node's output, and gives it back as edited."""
        return self.perform(Action("message", codec.text(value), codec), lambda: value)

    async def amessage(self, value: T, codec: Codec) -> T:
        return await self.aperform(Action("message", codec.text(value), codec), lambda: value)

    def task(self, value: T, codec: Codec | None = None) -> T:
        """Records the run's task, and gives it back as edited."""
        codec = codec or Codec()
        return self.perform(Action("task", codec.text(value), codec), lambda: value)

    @property
    def wants_task(self) -> bool:
        """Whether an app that starts here should record its own task, as in a plain command."""
        return not self.key and not self.session.has_task

    def remember(self, name: str, data: Any) -> None:
        """Stores JSON data with the run, such as the state that it started from."""
        self.session.remember(name, data)

    def recall(self, name: str) -> Any:
        """What the recording remembered under `name`, or None."""
        return self.session.recall(name)

    def harmless(self, *tools: str) -> None:
        """Names tools on offer that need no policy, such as handoffs."""
        known = self.session.run.state.get("harmless", [])
        if not set(tools) <= set(known):
            self.session.remember("harmless", sorted({*known, *tools}))

    def stubs(self, tool: str) -> bool:
        """Whether the scenario stubs this tool by name. Even an agent is not entered then."""
        return self.session.stubs(tool)

    def stop(self, kind: StopKind, text: str, location: SourceLine | None = None) -> None:
        """Says which rule ended the app's work, and where it was set. A later step cancels it."""
        self.session.stop(kind, text, location)

    def warn(self, text: str) -> None:
        """Notes something that a replay cannot restore."""
        self.session.note("state", text)
