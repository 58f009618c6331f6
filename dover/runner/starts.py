"""Deciding what is imported ahead for a scenario's runs, and whether a command starts from cold."""

from dover.runtime.job import Ending, WorkerJob
from dover.runtime.process import imports
from dover.runtime.process.python_command import StartCold, source_files, spell_out
from dover.scenario import Scenario
from dover.trace import journal
from dover.trace.model import Run

COLD_START = "cold_start"
"""The key, in a run's state, of why its command could not be forked with its libraries."""


class StartPlan:
    """It holds for one version of the source. A command that once needs a cold start keeps it."""

    def __init__(self) -> None:
        self._imports: list[str] | None = None
        self._why_cold: str | None = None

    @property
    def is_new(self) -> bool:
        return self._imports is None

    def plan(self, job: WorkerJob, scenario: Scenario) -> tuple[list[str], str | None]:
        """The modules to import ahead, and why the command starts from cold if it must.

        `scenario` is the job's as it lies in the project, and not in a private copy.
        """
        if self._imports is None:
            self._imports = self._guess(scenario, job.env)
        is_wasted = scenario.command and (self._why_cold or not job.may_restart)
        return [] if is_wasted else self._imports, self._why_cold

    def learn(self, job: WorkerJob, ending: Ending) -> None:
        if job.may_restart:
            self._why_cold = self._why_cold or ending.why_cold

    def _guess(self, scenario: Scenario, env: dict[str, str]) -> list[str]:
        if not scenario.command:
            return imports.guess(scenario.files())
        try:
            words = spell_out(scenario.command, scenario.folder, env)
        except StartCold as reason:
            self._why_cold = str(reason)
            return []
        return imports.guess(source_files(words, scenario.folder))


def note_cold_start(job: WorkerJob, ending: Ending, run: Run, writer: journal.Writer) -> None:
    """The user's own recording imports all that it needs itself, so it has no reason to give."""
    reason = ending.why_cold if job.may_restart else None
    if reason != run.state.get(COLD_START):  # An experiment inherits another run's state.
        run.state[COLD_START] = reason
        writer.append("state", {COLD_START: reason})
