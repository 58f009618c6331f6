"""The set-up that `debug` and `learn` share: a runner, and each case's context."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from dover.budget import Meter
from dover.experiments.paired import RULES
from dover.experiments.pool import RunPool
from dover.experiments.resume import Ledger
from dover.investigate import intake
from dover.investigate.context import Context
from dover.investigate.options import Options, Progress
from dover.llm import Llm
from dover.prices import Prices
from dover.runner import Runner
from dover.scenario import Case, Scenario
from dover.trace.model import Run


class Setup:
    """Checks the cases and options once, and owns the runner that every case shares."""

    def __init__(
        self, scenario: Scenario, options: Options, on_progress: Callable[[Progress], None]
    ) -> None:
        self.scenario, self.options, self._on_progress = scenario, options, on_progress
        self.cases = intake.cases_of(scenario, options)
        """The cases of the given runs, and then those that are to be run."""
        require_prices(scenario, options.runs, self.llm)
        intake.adopt(options)
        self.runner = Runner(
            scenario,
            store=options.store,
            jobs=options.jobs,
            consent=options.consent,
            live=options.live,
            save_replies=options.save_replies,
        )

    def llm(self, meter: Meter | None = None) -> Llm | None:
        return Llm.from_scenario(self.scenario, meter=meter, home=self.options.store.home)

    def pool(
        self, meter: Meter, ledger: Ledger | None = None, case: str | None = None
    ) -> tuple[RunPool, Callable[[str], None]]:
        """A pool that spends from `meter`, and the function that reports what it is used for."""
        reporter = _Reporter(self._on_progress, meter, case)
        return RunPool(self.runner, meter, ledger, lambda _: reporter.refresh()), reporter.report

    def context(self, case: Case, meter: Meter, ledger: Ledger | None = None) -> Context:
        pool, report = self.pool(meter, ledger, case.name if len(self.cases) > 1 else None)
        rule = RULES[self.options.protocol]
        return Context(self.scenario, case, pool, self.llm(meter), report, rule)


def require_prices(scenario: Scenario, runs: Sequence[Run], llm: Callable[[], Llm | None]) -> None:
    """Refuses a budget in dollars if the debugger, or a model that `runs` called, has no price."""
    if scenario.budget.dollars is None:
        return
    if debugger := llm():
        debugger.require_price()
    for step in (step for run in runs for step in run.steps if step.host):
        Prices(scenario.prices).require(step.name, step.host)


@dataclass
class _Reporter:
    """Repeats the current activity after each run, with what has been spent by then."""

    on_progress: Callable[[Progress], None]
    meter: Meter
    case: str | None
    activity: str = ""

    def report(self, activity: str) -> None:
        self.activity = activity
        self.refresh()

    def refresh(self) -> None:
        self.on_progress(Progress(self.activity, self.case, self.meter.spent, self.meter.budget))
