"""What an investigation is told, and what it tells while it works."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dover.budget import Spend
from dover.experiments.paired import RuleName
from dover.scenario import Budget, Case, Scenario
from dover.trace.model import Run
from dover.trace.store import Store


@dataclass(frozen=True)
class Options:
    runs: Sequence[Run] = ()
    """Recorded runs to investigate, in place of running the tasks."""
    cases: Sequence[Case] = ()
    """The tasks to run. With neither these nor `runs`, all of the scenario's."""
    passing: Sequence[Run] = ()
    """Runs that are known to pass. Their steps are spliced in before any is sampled."""
    store: Store = field(default_factory=Store)
    jobs: int = 1
    consent: bool | Callable[[list[str]], bool] = False
    """Whether tools that have no policy may run after a fork."""
    live: bool = False
    save_replies: Path | None = None
    protocol: RuleName = "dover"
    ranker: Path | None = None
    report: Path | None = None
    fresh: bool = False
    """Start over even if an interrupted investigation could be resumed."""
    fix: bool = False
    """The debugger reads the source, and its patches are run."""
    approve: bool | Callable[[str], bool] = False
    """Whether a patch may be run. A function is given its diff."""
    spent: Spend = field(default_factory=Spend)
    """What has already gone on the first of `runs`, as on judging a complaint."""

    def replies_are_recorded(self, scenario: Scenario) -> bool:
        return bool(scenario.replies) and not (self.live or self.save_replies)


@dataclass(frozen=True)
class Progress:
    activity: str
    case: str | None
    """The task under investigation, where there are several."""
    spent: Spend
    budget: Budget
    is_notice: bool = False
    """The activity is to be shown whole, and to stay on the screen."""

    @property
    def doing(self) -> str:
        """The activity, after the name of its task if it has one."""
        return ": ".join(filter(None, [self.case, self.activity]))


def reporter(on_progress: Callable[[Progress], None], scenario: Scenario) -> Callable[[str], None]:
    """Reports what is done before anything has been spent."""
    return lambda activity: on_progress(Progress(activity, None, Spend(), scenario.budget))
