"""Checkpointers. A recording notes each older checkpoint that the app reads. A replay starts from
those, and has all its reads and writes go to memory."""

import hashlib
import sqlite3
import threading
import weakref
from collections.abc import AsyncIterator, Iterator
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.types import _TranscriptRef, _TranscriptWrite

from dover.adapter import Scope, Unstorable, decode, encode, hook, within
from dover_adapters.langgraph.subclasses import hook_subclasses

_READS = ("get_tuple", "get_transcript", "get_delta_channel_history")
_WRITES = ("put", "put_writes", "delete_thread", "delete_for_runs", "copy_thread", "prune")


class _Database:
    """One checkpointer's threads, as a run sees them."""

    def __init__(self, number: int, saver: Any) -> None:
        self._number = number
        self.savers: list[Any] = []
        """Held, so that their ids are not used again."""
        self.memory = InMemorySaver(serde=saver.serde)
        self._asked: set[str] = set()
        self._known: set[str] = set()
        """The checkpoints that are noted already, or that this run wrote."""
        self._lock = threading.RLock()

    def note(self, scope: Scope, method: str, args: Any, kwargs: Any, result: Any) -> None:
        """Remembers what a call of the real checkpointer showed of the state before the run."""
        if method == "put":
            self._known.add(result["configurable"]["checkpoint_id"])
        if method not in (*_READS, "list") or not result:
            return
        if method == "get_delta_channel_history":
            if _place(args, kwargs)[2] in self._asked:
                self._remember(scope, self._name(method, args, kwargs), result)
        elif method == "get_transcript":
            self._remember(scope, self._name(method, args, kwargs), result, once=True)
        else:
            found = result if method == "list" else [result]
            if older := [saved for saved in found if saved.checkpoint["id"] not in self._known]:
                self._known |= {saved.checkpoint["id"] for saved in older}
                self._asked |= {saved.checkpoint["id"] for saved in older}
                self._remember(scope, self._name(method, args, kwargs), older)

    def replay(self, scope: Scope, method: str, args: Any, kwargs: Any) -> Any:
        with self._lock, within(None):
            if method in (*_READS, "list"):
                self._restore(scope, method, args, kwargs)
            if method == "get_delta_channel_history":
                return self._history(scope, args, kwargs)
            result = getattr(self.memory, method)(*args, **kwargs)
            return list(result) if method == "list" else result

    def _restore(self, scope: Scope, method: str, args: Any, kwargs: Any) -> None:
        name = self._name(method, args, kwargs)
        if method not in ("get_tuple", "list") or name in self._asked:
            return
        self._asked.add(name)
        for saved in decode(scope.recall(name)) or []:
            self._known.add(saved.checkpoint["id"])
            self._put(scope, saved)

    def _put(self, scope: Scope, saved: CheckpointTuple) -> None:
        checkpoint = saved.checkpoint
        place = saved.config["configurable"]
        parent = (saved.parent_config or {}).get("configurable", {}).get("checkpoint_id")
        config: Any = {"configurable": {"checkpoint_ns": "", **place, "checkpoint_id": parent}}
        for key, value in list(checkpoint["channel_values"].items()):
            if isinstance(value, _TranscriptRef):
                name = self._name("get_transcript", (), {"config": saved.config, "ref": value})
                checkpoint["channel_values"][key] = _whole(value, decode(scope.recall(name)))
        config = self.memory.put(config, checkpoint, saved.metadata, checkpoint["channel_versions"])
        writes: dict[str, list[tuple[str, Any]]] = {}
        for task, channel, value in saved.pending_writes or []:
            writes.setdefault(task, []).append((channel, value))
        for task, made in writes.items():
            self.memory.put_writes(config, made, task)

    def _history(self, scope: Scope, args: Any, kwargs: Any) -> Any:
        """A delta channel's writes: those from before the run, then those that memory holds."""
        history = dict(self.memory.get_delta_channel_history(*args, **kwargs))
        name = self._name("get_delta_channel_history", args, kwargs)
        for channel, older in (decode(scope.recall(name)) or {}).items():
            if channel in history and "seed" not in history[channel]:
                newer = (
                    history[channel]["writes"] if _place(args, kwargs)[2] not in self._known else []
                )
                history[channel] = older | {"writes": [*older["writes"], *newer]}
        return history

    def _name(self, method: str, args: Any, kwargs: Any) -> str:
        place: tuple[Any, ...] = _place(args, kwargs)
        if method == "get_transcript":
            place = (*place[:2], kwargs["ref"].transcript_id)
        elif method == "get_delta_channel_history":
            place = place[:2]
        digest = hashlib.sha256(repr((method, place)).encode()).hexdigest()[:16]
        return f"langgraph checkpoints {self._number} {digest}"

    def _remember(self, scope: Scope, name: str, data: Any, once: bool = False) -> None:
        if once and name in self._asked:
            return
        self._asked.add(name)
        try:
            scope.remember(name, encode(data))
        except Unstorable as error:
            scope.warn(f"Replays start without the thread's earlier state, since {error}.")


_databases: "weakref.WeakKeyDictionary[object, dict[object, _Database]]"
_databases = weakref.WeakKeyDictionary()
_lock = threading.Lock()


def install() -> None:
    wrappers: dict[str, Any] = {"list": _list, "alist": _alist}
    for method in (*_READS, *_WRITES):
        wrappers[method], wrappers[f"a{method}"] = _wrappers(method)
    hook_subclasses(BaseCheckpointSaver, wrappers)
    for method in ("get_delta_channel_history", "aget_delta_channel_history"):
        hook(BaseCheckpointSaver, method)(wrappers[method])


def _wrappers(method: str) -> tuple[Any, Any]:
    def plain(scope: Scope, original: Any, saver: Any, args: Any, kwargs: Any) -> Any:
        database = _database(scope, saver)
        if scope.replaying:
            return database.replay(scope, method, args, kwargs)
        with within(None):
            result = original(*args, **kwargs)
        database.note(scope, method, args, kwargs, result)
        return result

    async def awaited(scope: Scope, original: Any, saver: Any, args: Any, kwargs: Any) -> Any:
        database = _database(scope, saver)
        if scope.replaying:
            return database.replay(scope, method, args, kwargs)
        with within(None):
            result = await original(*args, **kwargs)
        database.note(scope, method, args, kwargs, result)
        return result

    return plain, awaited


def _list(scope: Scope, original: Any, saver: Any, args: Any, kwargs: Any) -> Iterator[Any]:
    def whole(*args: Any, **kwargs: Any) -> list[Any]:
        return list(original(*args, **kwargs))

    yield from _wrappers("list")[0](scope, whole, saver, args, kwargs)


async def _alist(
    scope: Scope, original: Any, saver: Any, args: Any, kwargs: Any
) -> AsyncIterator[Any]:
    async def whole(*args: Any, **kwargs: Any) -> list[Any]:
        return [saved async for saved in original(*args, **kwargs)]

    for saved in await _wrappers("list")[1](scope, whole, saver, args, kwargs):
        yield saved


def _database(scope: Scope, saver: Any) -> _Database:
    """Checkpointers are told apart by the order of their first use, since a replay's scenario may
    build another kind than the recorded app had."""
    with _lock:
        known = _databases.setdefault(scope.session, {})
        if id(saver) not in known:
            where = _where(saver)
            known.setdefault(where, _Database(len({*known.values()}), saver))
            known[id(saver)] = known[where]
            known[where].savers.append(saver)
        return known[id(saver)]


def _where(saver: Any) -> object:
    """The same for two checkpointers on one database, as when an app opens one for each turn."""
    if isinstance(saver, InMemorySaver):
        return "memory", id(saver.storage)
    if isinstance(connection := getattr(saver, "conn", None), sqlite3.Connection):
        with saver.lock:
            file = connection.execute("PRAGMA database_list").fetchone()[2]
        return "sqlite", file or id(connection)
    return type(saver).__name__.removeprefix("Async")


def _place(args: Any, kwargs: Any) -> tuple[str, str, str | None]:
    config = (args[0] if args else kwargs.get("config")) or {}
    place = config.get("configurable", {})
    return str(place.get("thread_id")), place.get("checkpoint_ns") or "", place.get("checkpoint_id")


def _whole(ref: _TranscriptRef, transcript: Any) -> _TranscriptWrite:
    entries = transcript.entries[: ref.head] if transcript else []
    return _TranscriptWrite(ref.transcript_id, 0, len(entries), entries)
