"""Finding the cases of a suite, and opening each only when its turn comes."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from dover.errors import BadInput
from dover.project.tree import walk
from dover.regression.detect import PIN_FILE, is_pin, looks_like_scenario
from dover.regression.pins import Pin
from dover.scenario import Case, Scenario, load
from dover.text import count, digest

SEPARATOR = "::"


@dataclass(frozen=True)
class CaseReference:
    """Where a case is, before its scenario has been loaded."""

    name: str
    """`SCENARIO::TASK` or a pin's folder, relative to where the suite is run."""
    path: Path
    """The scenario file, or the pin's folder."""
    case: str | None = None


@dataclass(frozen=True)
class LoadedCase:
    """A task with its scenario, and the pin that it came from if it has one."""

    scenario: Scenario
    case: Case
    pin: Pin | None = None
    caveat: str = ""

    @property
    def digest(self) -> str:
        """A digest of the task and its checks. If it changes, an old pass rate says nothing."""
        case = self.case
        return digest([case.task, case.turns, sorted(map(str, case.expect))])


class Catalogue:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._scenario = lru_cache(32)(partial(load, needs_task=False, needs_env=False))
        self.notes: list[str] = []

    def list_cases(self, paths: Iterable[Path], *, offline: bool) -> list[CaseReference]:
        """Every case once, by name. What cannot be read is one case, which fails to open."""
        paths, entries, passed_over = list(paths), [], set()
        for path in paths:
            for file in _files(path):
                if file.name == PIN_FILE:
                    entries.append(self._pinned(file.parent, offline))
                elif offline and path.is_dir():
                    passed_over.add(file)
                else:
                    entries += self._tasks(file)
        entries = [entry for entry in entries if not self._serves_only_pins(entry, entries)]
        if not entries:
            what = "pinned case" if offline else "scenario or pinned case"
            raise BadInput(
                f"There is no {what} in {', '.join(map(str, paths))}.",
                "`dover pin` makes a pinned case, and `dover init` a scenario.",
            )
        if passed_over:
            self.notes.append(
                f"Only pinned cases were replayed, not the {count(len(passed_over), 'scenario')} "
                "beside them."
            )
        return sorted({entry.name: entry for entry in entries}.values(), key=lambda e: e.name)

    def open(self, entry: CaseReference) -> LoadedCase:
        if entry.path.is_dir():
            loaded = self._open_pin(Pin.read(entry.path))
        else:
            scenario = self._scenario(entry.path) if entry.case else load(entry.path)
            loaded = LoadedCase(scenario, next(c for c in scenario.cases if c.name == entry.case))
        if not loaded.case.expect:
            raise BadInput(
                "Nothing says what this task should give, so no run of it can fail.",
                "Add a check to the scenario, such as `expect: {contains: TEXT}`.",
            )
        return loaded

    def _open_pin(self, pin: Pin) -> LoadedCase:
        """Today's scenario outranks the copy, so that a new stub holds for old pins too."""
        if pin.source and pin.source.is_file():
            scenario, copy = self._scenario(pin.source), pin.scenario()
            if copy.complaint:  # Its rubric is in no scenario.
                judged = scenario.model_copy(update={"complaint": copy.complaint})
                return LoadedCase(judged, copy.cases[0], pin)
            if case := pin.case_in(scenario):
                return LoadedCase(scenario, case, pin)
            lacks = f"{self._name(pin.source)} lacks this task, so the pinned checks were used."
            has_tasks = any(case.task or case.turns for case in scenario.cases)
            return LoadedCase(scenario, copy.cases[0], pin, lacks if has_tasks else "")
        copy = pin.scenario()
        copy.timeout = copy.timeout  # Set, since a command with no scenario file has no limit.
        gone = pin.source and f"{self._name(pin.source)} is gone, so the pinned copy was used."
        return LoadedCase(copy, copy.cases[0], pin, gone or "")

    def _pinned(self, folder: Path, offline: bool) -> CaseReference:
        """In a live suite a pin takes its task's name, so that the task is run only once."""
        name = self._name(folder)
        try:
            loaded = None if offline else self._open_pin(Pin.read(folder))
        except BadInput:
            loaded = None
        if loaded and loaded.scenario.path and loaded.case in loaded.scenario.cases:
            name = f"{self._name(loaded.scenario.path)}{SEPARATOR}{loaded.case.name}"
        return CaseReference(name, folder)

    def _tasks(self, file: Path) -> list[CaseReference]:
        name = self._name(file)
        try:
            scenario = self._scenario(file)
        except BadInput:
            return [CaseReference(name, file)]
        first = scenario.cases[0]
        if scenario.app and first.task is None and first.turns is None:
            return [CaseReference(name, file)]
        return [
            CaseReference(f"{name}{SEPARATOR}{case.name}", file, case.name)
            for case in scenario.cases
        ]

    def _serves_only_pins(self, entry: CaseReference, entries: list[CaseReference]) -> bool:
        """Whether a scenario has no task since its pins bring their own, as those of traces do."""
        if entry.case or entry.path.is_dir():
            return False
        for folder in (other.path for other in entries if other.path.is_dir()):
            with suppress(BadInput):
                if Pin.read(folder).source == self._scenario(entry.path).path:
                    return True
        return False

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self._root)


def _files(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise BadInput(f"{path} does not exist.", "Name scenarios, pinned cases or their folders.")
    path = path.resolve()
    if not path.is_dir():
        in_a_pin = path.suffix == ".jsonl" and path.with_name(PIN_FILE).is_file()
        yield path.with_name(PIN_FILE) if in_a_pin else path
        return
    for file in walk(path):
        if is_pin(file) or looks_like_scenario(file):
            yield file
