"""Scenario files and pinned cases as pytest's tests."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest

from dover.errors import DoverError
from dover.regression.baseline import DEFAULT_FILE, Baseline
from dover.regression.bench import Bench
from dover.regression.catalogue import Catalogue, Entry
from dover.regression.live import Live
from dover.regression.offline import Offline
from dover.regression.places import Here
from dover.regression.project import PIN_FILE
from dover.regression.results import ALARMS
from dover.text import printable
from dover.trace.store import Store


class CaseFile(pytest.File):
    def collect(self) -> Iterator["CaseItem"]:
        catalogue = Catalogue(self.config.rootpath)
        for entry in catalogue.list_cases([self.path], offline=True):
            name = entry.case or entry.path.name
            yield CaseItem.from_parent(self, name=name, catalogue=catalogue, entry=entry)


class CaseItem(pytest.Item):
    """A task is run live, and decided as a night decides it. A pin is replayed offline."""

    def __init__(self, *, catalogue: Catalogue, entry: Entry, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._catalogue, self._entry = catalogue, entry

    def runtest(self) -> None:
        root, store = self.config.rootpath, Store()
        with closing(Here(store, 1)) as place:
            bench = Bench(self._catalogue, store, place)
            if self.path.name == PIN_FILE:
                result = bench.examine(self._entry, Offline(bench).check)
            else:
                # Each xdist worker collects every test, so this counts the whole suite.
                cases = sum(isinstance(item, CaseItem) for item in self.session.items)
                live = Live(bench, Baseline(root / DEFAULT_FILE, root), cases)
                result = bench.examine(self._entry, live.compare)
        words = printable(f"{result.status.replace('_', ' ')}: {result.detail}")
        if result.status in ALARMS or result.broken:
            lines = [
                words,
                printable(result.diff),
                "" if result.broken else result.next_command(root),
            ]
            pytest.fail("\n".join(filter(None, lines)), pytrace=False)
        if result.status == "could_not_tell":
            pytest.skip(words)
        if result.status == "still_failing":
            pytest.xfail(words)

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if isinstance(excinfo.value, DoverError):
            return printable(str(excinfo.value))
        return super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self._entry.name
