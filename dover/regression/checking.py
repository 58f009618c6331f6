"""Running one case and catching its errors, for a suite and for pytest alike."""

import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime

from filelock import FileLock

from dover.errors import BadInput, DoverError
from dover.experiments.resume import ResumeLog
from dover.regression.catalogue import CaseReference, Catalogue, LoadedCase
from dover.regression.executors import Executor, RunRequest
from dover.regression.history import suite_folder
from dover.regression.results import CaseResult
from dover.text import digest
from dover.trace import journal
from dover.trace.cost import Cost
from dover.trace.model import Run
from dover.trace.store import Store

CaseCheck = Callable[[LoadedCase, CaseResult], None]
"""A function that runs a case and fills in its result."""


@dataclass(frozen=True)
class CaseRunner:
    """Opens a suite's cases, runs them on an executor, and logs results for resuming."""

    catalogue: Catalogue
    store: Store
    executor: Executor
    log: ResumeLog = field(default_factory=ResumeLog)
    ignore_replies: bool = False
    consented: bool = False

    def examine(self, entry: CaseReference, check: CaseCheck) -> CaseResult:
        """The result of `check`. An error becomes this case's result, and stops no other case."""
        result = CaseResult(name=entry.name, status="could_not_tell")
        try:
            loaded = self.catalogue.open(entry)
            check(loaded, result)
            result.add(loaded.caveat)
        except Exception as error:
            result.status, result.broken = "could_not_tell", isinstance(error, BadInput)
            result.detail = describe_error(error)
        result.seconds, result.when = round(result.seconds, 2), datetime.now(UTC)
        return result

    def run(
        self,
        loaded: LoadedCase,
        recording: Run | None = None,
        *,
        tolerant: bool = False,
        paid: Cost | None = None,
    ) -> Run:
        changes: dict[str, object] = {
            "cases": [],
            **({"replies": None} if self.ignore_replies else {}),
        }
        scenario = loaded.scenario.model_copy(update=changes)
        request = RunRequest(
            scenario=scenario,
            case=loaded.case,
            recording=recording,
            tolerant=tolerant,
            consented=self.consented,
            paid=paid or Cost(),
        )
        if recording is None and loaded.pin:
            request.start = loaded.pin.runs()[0].state
        with self._exclusive(loaded):
            return self.executor.run(request)

    def keep(self, result: CaseResult) -> None:
        fields = journal.fields(result, mode="json")
        self.log.keep([result.name, result.task_digest], json.dumps(fields))

    def recall(self, name: str, task_digest: str | None = None) -> Iterator[CaseResult]:
        """What an interrupted suite kept for a case, unless its task has been edited since."""
        for line in self.log.recall([name, task_digest]):
            with suppress(ValueError):  # A kill cut the line short.
                yield CaseResult.model_validate(json.loads(line))

    def _exclusive(self, loaded: LoadedCase) -> AbstractContextManager[object]:
        """An app with a `reset` has state outside its process, which only one run may use."""
        scenario = loaded.scenario
        if not scenario.reset:
            return nullcontext()
        name = digest([scenario.folder, scenario.reset])
        return FileLock(suite_folder(self.store) / f"{name}.lock")


def describe_error(error: Exception) -> str:
    return str(error).replace("\n", " ") if isinstance(error, DoverError | OSError) else repr(error)
