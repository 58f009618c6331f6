"""Experiments under way. Each runs in a thread, while its page asks how far it has got."""

import logging
import threading
from collections import Counter
from dataclasses import dataclass

from dover import edits
from dover.budget import Spend
from dover.errors import BadInput
from dover.findings import Tally
from dover.findings.by_hand import HandExperiment
from dover.runner.cancellation import Cancellation
from dover.service.experimenting import EditTest
from dover.trace.model import Fork, Run


@dataclass(frozen=True)
class ViewOptions:
    """How the experiments of one `dover view` are run."""

    jobs: int = 1
    yes: bool = False
    live: bool = False


@dataclass(frozen=True)
class ExperimentStatus:
    """What the page of an experiment shows at one moment."""

    made: HandExperiment
    state: str
    """`asking` or `running` while this server is at it, and else the stored state."""
    done: int
    edited: Tally
    control: Tally
    spent: Spend
    tools: tuple[str, ...] = ()
    """The tools that wait for consent."""

    @classmethod
    def at_rest(cls, made: HandExperiment) -> "ExperimentStatus":
        result = made.result
        done = len(result.edited_runs) + len(result.control_runs)
        return cls(made, made.state, done, result.edited, result.control, made.spent)

    @property
    def going(self) -> bool:
        return self.state in ("asking", "running")

    @property
    def total(self) -> int:
        return 2 * self.made.repeat

    @property
    def summary(self) -> str:
        passed = f": {self.edited} passed with the edit, and {self.control} without"
        judged = self.done and not self.made.unchecked
        cost = f" They have cost {self.spent.cost}." if self.spent.cost.brief else ""
        return f"{self.done} of {self.total} replays are done{passed if judged else ''}.{cost}"


class ExperimentJob:
    """One edit being replayed beside its control."""

    def __init__(self, run: Run, fork: Fork, repeat: int, options: ViewOptions) -> None:
        self._test, self._options = EditTest(run, fork, repeat=repeat, live=options.live), options
        self.number = self._test.made.number
        self._control = edits.read(fork).control().fork()
        self._ended: Counter[tuple[bool, str]] = Counter()
        """How many replays had each status, by whether they held the edit."""
        self._awaited: tuple[str, ...] | None = None
        """While the user is being asked: the tools that need consent."""
        self._answered, self._cancel = threading.Event(), Cancellation()
        self.thread = threading.Thread(target=self._work, daemon=True)

    @property
    def status(self) -> ExperimentStatus:
        made, tools = self._test.made, self._awaited
        edited, control = self._tally(edited=True), self._tally(edited=False)
        unjudged = self._ended[True, "unchecked"] + self._ended[False, "unchecked"]
        done = edited.total + control.total + (unjudged if made.unchecked else 0)
        state = "running" if tools is None else "asking"
        return ExperimentStatus(made, state, done, edited, control, self._test.spent, tools or ())

    def allow(self) -> None:
        if self._awaited is not None:
            self._awaited = None
            self._answered.set()

    def cancel(self) -> None:
        self._cancel.request()
        self._awaited = None
        self._answered.set()

    def _tally(self, *, edited: bool) -> Tally:
        passed = self._ended[edited, "passed"]
        return Tally(passed, passed + self._ended[edited, "failed"])

    def _ask(self, tools: list[str]) -> bool:
        if not self._answered.is_set():
            self._awaited = tuple(tools)
            self._answered.wait()
        return not self._cancel.requested

    def _count(self, replay: Run) -> None:
        self._ended[replay.fork != self._control, replay.status] += 1

    def _work(self) -> None:
        test, yes = self._test, self._options.yes
        if test.made.unchecked and not yes:
            self._ask(test.tools)  # The warning is worth a question even where no tool is.
        try:
            test.carry_out(
                jobs=self._options.jobs,
                consent=yes or self._ask,
                on_run=self._count,
                cancel=self._cancel,
            )
        except Exception:
            logging.getLogger(__name__).exception("An experiment ended in an error.")


class ExperimentJobs:
    """Runs one experiment at a time, since an app may keep state outside its process."""

    def __init__(self, options: ViewOptions) -> None:
        self._options = options
        self._latest: ExperimentJob | None = None
        self._lock = threading.Lock()

    def start(self, run: Run, fork: Fork, repeat: int) -> ExperimentJob:
        with self._lock:
            if self._latest and self._latest.thread.is_alive():
                raise BadInput(
                    "Another experiment is still going.",
                    "Wait for it, or open it from the first page and cancel it.",
                )
            job = self._latest = ExperimentJob(run, fork, repeat, self._options)
            job.thread.start()
        return job

    def going(self, number: int) -> ExperimentJob | None:
        with self._lock:
            job = self._latest
            return job if job and job.number == number and job.thread.is_alive() else None

    def close(self) -> None:
        if self._latest:
            self._latest.cancel()
            self._latest.thread.join()
