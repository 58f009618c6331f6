"""What a worker process is asked to do, and what it answers."""

from pathlib import Path
from typing import Any

from pydantic import Field

from dover.scenario import Case, Scenario
from dover.trace.model import CheckResult, Problem, Run
from dover.trace.shape import Shape
from dover.trace.traced import Trace


class WorkerJob(Shape):
    """All that a worker needs to make one run."""

    scenario: Scenario
    case: Case
    run: Run
    """The new run's header."""
    journal: Path
    recording: Run | None = None
    trace: Trace | None = None
    """What answers the run's calls in place of a recording's steps. With no `recording`, the run
    goes live where the trace has no answer."""
    start: dict[str, Any] | None = None
    """The state of an earlier run, for a whole run that is an experiment on it."""
    read_only: bool = False
    """A whole run that reads the app's checkpointers and stores as they are, and writes to none."""
    rationed: bool = True
    """Each model call must wait for dover's process, which may refuse it or answer it."""
    consented: bool = False
    """Tools with no policy may run after the fork."""
    tolerant: bool = False
    """The app has not changed since the recording, so whatever differs is drift."""
    env: dict[str, str] = Field(default_factory=dict)
    unnamed: dict[str, str] = Field(default_factory=dict)
    """The variables of a .env beside the app, which may read them and never export them."""
    path: list[str] = Field(default_factory=list)
    why_cold: str | None = None
    """Why a command is not to be forked from its worker, if that is known already."""
    may_restart: bool = True
    """The run may be given up before it has spent anything, and started again from cold."""

    @property
    def guarded(self) -> bool:
        """Whether a call that escaped capture would break a promise: a stub, or a served reply."""
        return self.scenario.has_stubs or self.recording is not None or self.run.recorded_replies

    @property
    def tasks(self) -> list[Any]:
        source = self.run
        return source.turns or ([] if source.task is None else [source.task])


class Ending(Shape):
    """How a run ended. It goes over a socket, so it is not masked yet."""

    output: str = ""
    exit_code: int | None = None
    error: str | None = None
    traceback: str | None = None
    problem: Problem | None = None
    stopped: bool = False
    diverged_at: int | None = None
    outage: str | None = None
    """How the app's model failed it, which matters unless the run passed anyway."""
    checks: list[CheckResult] = Field(default_factory=list)
    bad_input: tuple[str, str] | None = None
    seconds: float = 0.0
    why_cold: str | None = None
    """Why a command started from cold, or should have."""
    restart: bool = False
    """It was given up for that reason, and is to start again."""
