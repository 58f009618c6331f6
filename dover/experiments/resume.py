"""What an unfinished command has paid for, so that the same command can resume."""

import json
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from dover.budget import Meter
from dover.errors import BadInput
from dover.project.tree import content_digest, source_files
from dover.scenario import Budget, Scenario
from dover.text import digest
from dover.trace.cost import Cost
from dover.trace.model import Run
from dover.trace.store import Store

_VERSION = 2
_OUTAGE = "-"
"""Stands in a slot for a run that an outage took."""


class ResumeLog:
    """An append-only file of one-line values under keys. Threads may share one.

    With no path, it keeps nothing. A kill may leave the last value cut short.
    """

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._lock = path, threading.Lock()
        self.earlier: dict[str, list[str]] = {}
        """What interrupted commands wrote, by the digest of its key."""
        if path and path.exists():
            for line in path.read_text(encoding="ascii", errors="replace").split("\n"):
                key, _, value = line.partition(" ")
                if value:
                    self.earlier.setdefault(key, []).append(value)

    def recall(self, key: object) -> list[str]:
        return self.earlier.get(digest(key, 24), [])

    def keep(self, key: object, value: str) -> None:
        if self._path:
            with self._lock, self._path.open("a", encoding="ascii") as file:
                file.write(f"\n{digest(key, 24)} {value}")

    def clear(self) -> None:
        self.earlier.clear()
        if self._path:
            self._path.unlink(missing_ok=True)


@contextmanager
def open_log(
    folder: Path, request: object, sources: Iterable[Path], *, max_age: float | None = None
) -> Iterator[ResumeLog]:
    """The log of `request`. It is a new one if any of `sources` has changed.

    Logs in `folder` that are more than `max_age` seconds old are removed first.
    """
    folder.mkdir(parents=True, exist_ok=True)
    for old in folder.iterdir():
        with suppress(FileNotFoundError):
            if max_age and old.stat().st_mtime < time.time() - max_age:
                old.unlink()
    path = folder / digest([_VERSION, request, content_digest(sources)], 24)
    try:
        lock = FileLock(path.with_suffix(".lock")).acquire(blocking=False)
    except Timeout:
        lock = None
    if lock is None:  # The same command is running in another process, and the log is its own.
        yield ResumeLog()
        return
    with lock:
        yield ResumeLog(path)


class Ledger:
    """An investigation's runs in a ResumeLog.

    The search is a function of its replays' outcomes. To resume, it starts over and is handed the
    same runs in the same order, each once, until it asks for one that it never got.
    """

    def __init__(self, log: ResumeLog, store: Store) -> None:
        self._log, self._store = log, store
        self._asked: Counter[str] = Counter()
        self.resumed = False

    @property
    def run_ids(self) -> list[str]:
        """The runs on record. The log also holds outages, and costs and budgets as JSON."""
        last = (values[-1] for values in self._log.earlier.values())
        return [value for value in last if value != _OUTAGE and not value.startswith("{")]

    def keep_account(self, meter: Meter) -> None:
        """Logs each cost that `meter` is charged, and hands it those that were logged before.

        Money that went on the debugger, or on a run that never ended, is thus not forgotten.
        """
        account, earlier = self.next_slot("account"), Cost()
        for line in self._log.recall(account):
            with suppress(ValueError):  # A kill cut the line short.
                earlier += Cost.model_validate(json.loads(line))
        meter.resume(earlier, lambda cost: self._log.keep(account, json.dumps(dict(cost))))

    def next_slot(self, key: str) -> str:
        """The name of the next run of the arm `key`."""
        while True:
            self._asked[key] += 1
            if self._log.recall(slot := f"{key} {self._asked[key]}")[-1:] != [_OUTAGE]:
                return slot

    def recall(self, slot: str) -> Run | None:
        for run_id in self._log.recall(slot)[-1:]:
            with suppress(BadInput):  # The run was pruned, or a kill cut its id short.
                run, self.resumed = self._store.load(run_id), True
                return run
        return None

    def enter(self, slot: str, run: Run) -> None:
        """A slot that an outage took is passed over on resuming, so that later runs are reached.

        One that a kill left open is run again: which runs end first may depend on their outcomes.
        """
        self._log.keep(slot, _OUTAGE if run.problem == "outage" else run.id)

    def enter_cut_short(self, key: str, run: Run) -> None:
        self._log.keep(["cut short", key], run.id)

    def cut_short(self, key: str) -> list[Run]:
        """The replays of the arm `key` that wait to go on. One that did has left the store."""
        waiting = []
        for run_id in self._log.recall(["cut short", key]):
            with suppress(BadInput):
                waiting.append(self._store.load(run_id))
        return waiting

    def end_on(self, budget: Budget) -> None:
        """The work has ended with no result, which a larger budget might still reach."""
        self._log.keep("budget", budget.model_dump_json())

    def has_ended_on(self, budget: Budget) -> bool:
        return self._log.recall("budget")[-1:] == [budget.model_dump_json()]

    def clear(self) -> None:
        self._log.clear()


@contextmanager
def open_ledger(store: Store, scenario: Scenario, settings: object) -> Iterator[Ledger]:
    """The ledger of this very investigation. A new budget, price or debugger keeps it."""
    # Apps also write Markdown. A changed prompt in it shows when the first run is replayed.
    sources = {file for file in source_files(scenario.folder) if file.suffix != ".md"}
    sources = {file for file in {*sources, *scenario.files()} if file != scenario.path}
    described = scenario.model_dump(mode="json", exclude={"budget", "prices", "debugger"})
    with open_log(store.prepare() / "unfinished", [described, settings], sources) as log:
        yield Ledger(log, store)
