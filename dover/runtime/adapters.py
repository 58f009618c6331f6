"""Finding adapters, and switching each on when its framework is imported."""

import asyncio
import inspect
import logging
import re
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from importlib.metadata import EntryPoint, PackageNotFoundError, entry_points, requires, version
from importlib.util import find_spec
from typing import Any

from dover.errors import BadInput, suggest
from dover.frameworks import owner_of
from dover.runtime import tools
from dover.runtime.capture.action import Codec
from dover.runtime.capture.lines import is_users_module
from dover.runtime.capture.scope import ProcessScope

_GROUP = "dover.adapters"


@dataclass
class Invocation:
    """One call of an app."""

    task: Any
    config: dict[str, Any] = field(default_factory=dict)
    context: Any = None
    turn: int | None = None
    """Which turn of a conversation this is, from 0."""
    previous: Any = None
    """What the turn before returned."""
    may_pause: bool = False
    """An app that stops to ask a person should return: its next call brings the answer."""


class Adapter:
    """Teaches dover a framework. Register an instance in the entry point group `dover.adapters`,
    under the name of the module whose import should switch it on."""

    methods: tuple[str, ...] = ()
    """The methods of an app that `dover.wrap` records."""
    callers: tuple[str, ...] = ()
    """Methods that call those several times, such as a batch. Each such call is a run."""
    copiers: tuple[str, ...] = ()
    """Methods that return a changed copy of the app, which is wrapped in its turn."""

    def install(self) -> None:
        """Sets the hooks. It raises if one is missing."""
        raise NotImplementedError

    def hooks_tool(self, name: str) -> bool | None:
        """Whether a hook would catch a call of the tool that a model is offered under this name.

        dover refuses a run that stubs a tool that nothing hooks. None means that the adapter
        cannot tell, and dover then trusts it with every tool.
        """
        return None

    def accepts(self, app: Any) -> bool:
        raise NotImplementedError

    def run(self, app: Any, invocation: Invocation) -> Any:
        """Calls the app, and returns its result or an awaitable of it."""
        raise NotImplementedError

    def is_result(self, value: Any) -> bool:
        """Whether this is plainly a result, though a function returned it or a stream gave it."""
        return False

    def ends_stream(self, item: Any) -> bool:
        """Whether a stream has no more to record once it has given this."""
        return self.is_result(item)

    def background_task(self, result: Any) -> "asyncio.Future[Any] | None":
        """The task that goes on to fill in a result, where a wrapped call returns it at once."""
        return None

    def output(self, result: Any, key: str | None) -> str:
        """The answer in a result. `key` is the scenario's `output`. Where a wrapped app's stream
        has ended, `result` is None; with no answer then, the last step's text stands in.

        By default the result is the answer itself, and `key` names one of its fields.
        """
        if key is not None:
            fields = result if isinstance(result, dict) else getattr(result, "__dict__", {})
            if key not in fields:
                fix = suggest(key, map(str, fields)) or "Leave `output` out."
                raise BadInput(f"The app's result has no {key!r}.", fix)
            result = fields[key]
        return "" if result is None else Codec().text(result)

    def invocation(self, app: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Invocation:
        """What one of `methods` was called with, as far as it can be stored."""
        raise NotImplementedError

    def plain_task(self, task: Any) -> Any:
        """A task as text or JSON data that `run` takes too. People read and edit this form."""
        return task


def require_attributes(kind: type, *names: str) -> None:
    """Raises unless the constructor of `kind` sets these attributes."""
    code = kind.__init__.__code__  # type: ignore[misc]
    if gone := set(names) - {*code.co_names, *getattr(kind, "__dataclass_fields__", ())}:
        raise AttributeError(f"{kind.__name__} does not set {', '.join(sorted(gone))}")


def require_parameters(owner: Any, function: str, *names: str) -> None:
    """Raises unless the parameters of the function of this name in `owner` begin with these."""
    if tuple(inspect.signature(getattr(owner, function)).parameters)[: len(names)] != names:
        raise TypeError(f"{owner.__name__}.{function} does not take {', '.join(names)}")


active: list[Adapter] = []
broken: dict[str, BadInput] = {}
"""The frameworks that are imported but could not be hooked."""

_once = threading.Lock()


def install(*, warn: bool = True) -> None:
    """Arranges for every hook. They do nothing while no run is being recorded.

    Without `warn`, it is left to the caller to report what is `broken`.
    """
    if not _once.acquire(blocking=False):
        return
    import wrapt

    from dover.runtime import transports
    from dover.runtime.capture import hooks, scope

    hooks.follow_threads()
    scope.follow_tasks()
    transports.install()
    for entry in entry_points(group=_GROUP):
        wrapt.register_post_import_hook(partial(_switch_on, entry, warn=warn), entry.name)


def adapter_for(app: Any) -> Adapter | None:
    return next((adapter for adapter in active if adapter.accepts(app)), None)


def inspect_adapters() -> list[tuple[str, str | None]]:
    """Each installed framework, and what is wrong with its hooks."""
    install()
    found = []
    for entry in entry_points(group=_GROUP):
        if find_spec(entry.name.partition(".")[0]):
            try:
                import_module(entry.name)
                problem = broken.get(entry.name)
                found.append((entry.name, str(problem) if problem else None))
            except Exception as error:
                found.append((entry.name, f"It cannot be imported: {error!r}"))
    return found


def _switch_on(entry: EntryPoint, module: Any, warn: bool = True) -> None:
    try:
        adapter = entry.load()
        adapter.install()
    except Exception as error:
        if isinstance(error, ImportError) and is_users_module(module):
            return  # The app has a package of its own with the framework's name, such as `agents`.
        problem = broken[entry.name] = _unsupported(entry.name, error)
        if scope := ProcessScope.root():  # dover's run would go on with nothing captured.
            scope.session.refuse(problem)
        if warn:
            logging.getLogger("dover").warning("%s", problem)
    else:
        active.append(adapter)
        tools.adapter_checks.append(adapter.hooks_tool)


def _unsupported(module: str, error: Exception) -> BadInput:
    what = f"this version of {module.partition('.')[0]}"
    fix = "Install a version that its adapter supports."
    if framework := owner_of(module):
        with suppress(PackageNotFoundError):
            what = f"{framework.name} {version(framework.distribution)}"
            wanted = [line.partition(";")[0].strip() for line in requires("dover-debug") or []]
            if own := [
                line for line in wanted if re.split("[<>]", line)[0] == framework.distribution
            ]:
                fix = (
                    f"dover supports {own[0]}. Run `pip install 'dover-debug[{framework.extra}]'`, "
                    "or upgrade dover if yours is a later release than it knows."
                )
    return BadInput(
        f"dover cannot hook {what}, which is dover's limit and no fault of the app: {error!r}.", fix
    )
