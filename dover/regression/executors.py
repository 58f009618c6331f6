"""Where a suite's runs happen: on this machine, or behind the same interface on a cluster."""

import threading
from functools import lru_cache
from typing import Any, Protocol
from weakref import WeakSet

from pydantic import Field

from dover.budget import Meter
from dover.errors import cancelled
from dover.runner import Runner
from dover.scenario import Case, Scenario
from dover.trace.cost import Cost
from dover.trace.model import Run
from dover.trace.shape import Shape
from dover.trace.store import Store


class RunRequest(Shape):
    """All that an executor needs for one run. It can be sent to another machine."""

    scenario: Scenario
    """The scenario, without its list of cases."""
    case: Case
    recording: Run | None = None
    """What to replay. Without one, the case is run afresh."""
    tolerant: bool = False
    consented: bool = False
    """A replay may run again the tools that its recording ran outside capture."""
    start: dict[str, Any] | None = None
    """The state that a fresh run starts from. Without one, it reads the app's databases."""
    paid: Cost = Field(default_factory=Cost)
    """What the case has cost so far. A fresh run may spend the rest of a budget in dollars."""


class Executor(Protocol):
    jobs: int

    def run(self, request: RunRequest) -> Run:
        """Blocks until the run has ended, and is in the suite's store."""

    def close(self) -> None:
        """Stops the runs that are going, and refuses further ones."""


class LocalExecutor:
    """Runs on this machine. A scenario's cases share a runner, which learns what to preload."""

    def __init__(self, store: Store, jobs: int) -> None:
        self.store, self.jobs = store, jobs
        self._runner = lru_cache(32)(self._new_runner)
        self._runners: WeakSet[Runner] = WeakSet()
        self._closed = False
        self._lock = threading.Lock()

    def run(self, request: RunRequest) -> Run:
        described = request.scenario.model_dump_json(exclude_unset=True)
        with self._lock:
            if self._closed:
                raise cancelled()
            runner = self._runner(described, request.consented)
        if request.recording is None:
            dollars = request.scenario.budget.dollars
            meter = None if dollars is None else Meter.of_dollars(dollars, request.paid)
            return runner.record(request.case, start=request.start, meter=meter, read_only=True)
        return runner.replay(request.recording, case=request.case, tolerant=request.tolerant)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for runner in self._runners:
                runner.cancel()

    def _new_runner(self, described: str, consented: bool) -> Runner:
        scenario = Scenario.model_validate_json(described)
        runner = Runner(scenario, self.store, self.jobs, consent=consented)
        self._runners.add(runner)
        return runner
