"""How each case did on earlier nights: `regress/history.jsonl` under the store's home."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import Path

from dover.regression import formats
from dover.regression.results import CaseResult, SuiteResults
from dover.trace.store import Store

LATEST_FILE = "last.json"

_HEADER = {"dover_history": 1}
_NIGHTS = 30
_KEPT = {
    *("name", "when", "status", "passed", "total", "tokens", "seconds", "passing_run", "report"),
    *("task_digest", "commit", "dirty", "cost"),
}


def suite_folder(store: Store) -> Path:
    folder = store.prepare() / "regress"
    folder.mkdir(exist_ok=True)
    return folder


def save_latest(results: SuiteResults, store: Store) -> SuiteResults:
    """Keeps a suite's results for `dover view`, which shows the latest."""
    formats.write(suite_folder(store) / LATEST_FILE, results.model_dump(mode="json"))
    return results


class SuiteHistory:
    def __init__(self, store: Store, names: Collection[str]) -> None:
        self._path = suite_folder(store) / "history.jsonl"
        self._nights: dict[str, deque[CaseResult]] = defaultdict(lambda: deque(maxlen=_NIGHTS))
        self._good: dict[str, CaseResult] = {}
        for night in formats.records(self._path, _HEADER, CaseResult):
            if night.name in names:
                self._add_night(night)

    def of(self, name: str) -> list[CaseResult]:
        """The latest nights, oldest first."""
        return list(self._nights[name])

    def last_good_night(self, name: str) -> CaseResult | None:
        """The latest night on which the case had a passing run, and had not regressed."""
        return self._good.get(name)

    def last_passing_run(self, name: str) -> str | None:
        """The id of that night's passing run."""
        return night.passing_run if (night := self.last_good_night(name)) else None

    def is_investigated(self, name: str) -> bool:
        """Whether the case has been investigated since it regressed."""
        known = ("regressed", "could_not_tell")
        streak = takewhile(lambda night: night.status in known, reversed(self._nights[name]))
        return any(night.report for night in streak)

    def add(self, results: Iterable[CaseResult]) -> None:
        """Keeps tonight's results, and gives each its history."""
        new = []
        for result in results:
            night = CaseResult(**result.model_dump(include=_KEPT))
            if result.when and self._add_night(night):
                new.append(night)
            result.history = [night.night for night in self._nights[result.name]]
        formats.append(self._path, _HEADER, new)

    def _add_night(self, night: CaseResult) -> bool:
        """Adds a night unless it is known: a shard and then its merge may both bring it."""
        nights = self._nights[night.name]
        if any(known.when == night.when for known in nights):
            return False
        nights.append(night)
        if night.passing_run and night.status != "regressed":
            self._good[night.name] = night
        return True
