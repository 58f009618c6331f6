"""What checking one case needs, whether a suite or pytest asks for it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime

from filelock import FileLock

from dover.errors import BadInput, DoverError
from dover.regression import formats
from dover.regression.catalogue import Catalogue, Entry, Subject
from dover.regression.history import suite_folder
from dover.regression.places import Order, Place
from dover.regression.progress import Progress
from dover.regression.results import CaseResult
from dover.trace.model import Run
from dover.trace.store import Store

Check = Callable[[Subject, CaseResult], None]
"""Fills in a case's result."""


@dataclass(frozen=True)
class Bench:
    catalogue: Catalogue
    store: Store
    place: Place
    progress: Progress = field(default_factory=Progress)
    ignore_replies: bool = False

    def examine(self, entry: Entry, check: Check) -> CaseResult:
        """Whatever goes wrong here is this case's result, and no other's concern."""
        result = CaseResult(name=entry.name, status="could_not_tell")
        try:
            subject = self.catalogue.open(entry)
            check(subject, result)
            result.add(subject.caveat)
        except Exception as error:
            result.status, result.broken = "could_not_tell", isinstance(error, BadInput)
            result.detail = in_words(error)
        result.seconds, result.when = round(result.seconds, 2), datetime.now(UTC)
        return result

    def run(self, subject: Subject, recording: Run | None = None, *, tolerant: bool = False) -> Run:
        changes: dict[str, object] = {
            "cases": [],
            **({"replies": None} if self.ignore_replies else {}),
        }
        scenario = subject.scenario.model_copy(update=changes)
        order = Order(scenario=scenario, case=subject.case, recording=recording, tolerant=tolerant)
        with self._turn(subject):
            return self.place.run(order)

    def _turn(self, subject: Subject) -> AbstractContextManager[object]:
        """An app with a `reset` has state outside its process, which only one run may use."""
        scenario = subject.scenario
        if not scenario.reset:
            return nullcontext()
        name = formats.digest([scenario.folder, scenario.reset])
        return FileLock(suite_folder(self.store) / f"{name}.lock")


def in_words(error: Exception) -> str:
    return str(error).replace("\n", " ") if isinstance(error, DoverError | OSError) else repr(error)
