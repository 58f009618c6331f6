"""An investigation's findings. Their JSON is what `dover debug --json` prints."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field, computed_field

from dover import edits
from dover.budget import Spend
from dover.edits.base import CauseKind
from dover.experiments.tally import Tally
from dover.locators.suspect import Suspect
from dover.proposers.debugger import Trial
from dover.scenario import Budget
from dover.trace.model import Fork, Instructions, Kind, Location, StopReason
from dover.trace.shape import Shape

Outcome = Literal["passed", "explained", "unexplained"]
Verdict = Literal["validated", "partially_validated", "refuted", "inconclusive"]
Nature = Literal["correction", "hint", "task"]
"""A hint only adds to a step. It and an edit of the task can mask a later fault."""


class Experiment(Shape):
    """One edit of one step, replayed beside its control."""

    number: int
    """From 1, within its case."""
    run: str
    """The run that it forks: the failure, or a replay that holds the edit of `builds_on`."""
    step: int
    agent: str
    kind: Kind
    proposer: str
    """The name of one of `dover.proposers.PROPOSERS`."""
    fork: Fork
    before: str
    """The step's recorded text."""
    patch: str | None = None
    """The diff, where the edit is a patch of the source."""
    reason: str = ""
    nature: Nature = "correction"
    round: int = 1
    builds_on: int | None = None
    """The experiment whose edit is already in `run`."""

    verdict: Verdict = "inconclusive"
    counted: Literal["screening", "confirmation"] = "screening"
    """Which replays `edited` and `control` count. A confirmation reuses none from the search."""
    edited: Tally = Field(default_factory=Tally)
    control: Tally = Field(default_factory=Tally)
    edited_runs: list[str] = Field(default_factory=list)
    control_runs: list[str] = Field(default_factory=list)
    screened: Tally | None = None
    """The edited replays that led to a confirmation, and are not counted in it."""
    discarded: int = 0
    """Replays that are not evidence: outages, divergences and checks that could not be made."""
    evidence: float | None = None
    """A confirmation's e-value. The edit is validated once it reaches `threshold`."""
    threshold: float | None = None
    progress: float | None = None
    """The mean share of the milestones that edited replays gained, from -1 to 1."""
    carried_out: Tally | None = None
    """In how many of the judged replays the agents acted on the edit."""
    symptom: bool = False
    """The edit only replaces the final answer."""
    needs_live_model: bool = False
    """The recorded replies cannot answer it."""
    note: str = ""
    """Why it stopped short of a verdict."""

    @property
    def edit(self) -> edits.Edit:
        return edits.read(self.fork)

    @property
    def after(self) -> str:
        """The edit's new text."""
        return self.edit.texts(self.before)[1]


class RootCause(Shape):
    step: int
    agent: str
    run: str
    """The run whose steps `step` counts."""
    experiment: int
    cause: str
    """The kind of fault in a few words, by which failures are grouped."""
    kind: CauseKind | None = None
    """None in the findings of the first release."""
    explanation: str = ""
    """Why the edited step is not itself to blame, where it is not."""
    location: Location | None = None
    """By `kind`: the prompt's text, the tool, its description, or the call that shows it."""
    commit: str | None = None
    """The full hash of the commit that brought the fault in, where that was shown."""


class Luck(Shape):
    """What becomes of the run when the faulty step is sampled afresh."""

    verdict: Literal["bad_luck", "systematic", "unclear", "needs_live_model"]
    fresh: Tally
    runs: list[str] = Field(default_factory=list)


class TaskResult(Shape):
    """Whole runs of one task, with changed instructions and without."""

    case: str
    edited: Tally = Field(default_factory=Tally)
    control: Tally = Field(default_factory=Tally)
    edited_runs: list[str] = Field(default_factory=list)
    control_runs: list[str] = Field(default_factory=list)
    effect: Literal["fixes", "breaks", "keeps", "still_fails", "unclear", "untested"] = "untested"


class Excerpt(Shape):
    """The lines of the source around a step's location, as they were before a patch. Masked."""

    step: int
    location: Location
    first_line: int
    lines: list[str]


class LastingFix(Shape):
    """A change of instructions, tested from the start of the run, or the debugger's patch."""

    change: Instructions | None = None
    """None for a patch that the debugger wrote, which `patch` then holds."""
    workaround: bool = False
    """It makes up for the fault, and leaves the faulty place as it is."""
    proposer: str
    verdict: Verdict = "inconclusive"
    rejected: str | None = None
    """Why it was not tested, or may not be shipped."""
    tasks: list[TaskResult] = Field(default_factory=list)
    """The failing task first."""
    fixes: list[str] = Field(default_factory=list)
    breaks: list[str] = Field(default_factory=list)
    one_task_only: bool = False
    patch: str | None = None
    """A unified diff that `git apply` takes in `patch_folder`."""
    patch_folder: str | None = None
    patch_file: str | None = None
    excerpt: Excerpt | None = None
    """Of the root cause's step, to show beside the patch."""
    passing_run: str | None = None
    """A replay that passed with the debugger's patch, for `dover pin`."""
    note: str = ""


class CaseFindings(Shape):
    name: str
    task: Any = None
    run: str
    outcome: Outcome = "unexplained"
    problem: str | None = None
    """Why dover could not tell, where an unexplained case is not the app's doing."""
    failure: str = ""
    """What the checks said, or how the app crashed. It may hold the expected answer."""
    stop_reason: StopReason | None = None
    root_cause: RootCause | None = None
    second_cause: RootCause | None = None
    """A later fault, which still made the run fail once the first was mended."""
    still_failing: Tally | None = None
    """All replays of the root cause's edit, if so many fail that a fault must remain."""
    experiments: list[Experiment] = Field(default_factory=list)
    shrunk: int | None = None
    """The experiment that holds the smallest working part of the root cause's edit."""
    luck: Luck | None = None
    resampled: Tally = Field(default_factory=Tally)
    """Where no cause was found: the unedited replays that sampled steps afresh, to find a pass."""
    lasting_fix: LastingFix | None = None
    suspects: list[Suspect] = Field(default_factory=list)
    """Best first."""
    untested: list[int] = Field(default_factory=list)
    """Suspect steps with no experiment: those before the root cause, if there is one."""
    trials: list[Trial] = Field(default_factory=list)
    milestones: list[str] = Field(default_factory=list)
    notes: list[str] = Field(default_factory=list)
    spent: Spend = Field(default_factory=Spend)

    def experiment(self, number: int) -> Experiment:
        return self.experiments[number - 1]

    @property
    def decisive(self) -> Experiment | None:
        """The experiment that names the root cause."""
        return self.experiment(self.root_cause.experiment) if self.root_cause else None

    @property
    def repair(self) -> Experiment | None:
        """The edit to show and to pin: the decisive one, at its smallest."""
        return self.experiment(self.shrunk) if self.shrunk else self.decisive

    def chain(self, experiment: Experiment) -> list[Experiment]:
        """The edits that `experiment` builds on, earliest first, and then itself."""
        earlier = self.chain(self.experiment(experiment.builds_on)) if experiment.builds_on else []
        return [*earlier, experiment]


class Group(Shape):
    agent: str
    cause: str
    cases: list[str]


class Investigation(Shape):
    version: int = 1
    id: str
    created: datetime
    scenario: str | None = None
    report: str | None = None
    protocol: Literal["dover", "paper"] = "dover"
    debugger: str | None = None
    """The debugger model, if there was one."""
    recorded_replies: bool = False
    complaint: str | None = None
    """What the user said was wrong, if that stood in for the scenario's checks."""
    revealed_expected: bool = False
    resumed: bool = False
    cases: list[CaseFindings] = Field(default_factory=list)
    missing_skills: list[str] = Field(default_factory=list)
    skipped_replies: int = 0
    """Debugger replies that were unusable twice."""
    notes: list[str] = Field(default_factory=list)
    budget: Budget = Field(default_factory=Budget)
    """It holds for each case."""
    spent: Spend = Field(default_factory=Spend)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def outcome(self) -> Outcome:
        worst_first: list[Outcome] = ["unexplained", "explained"]
        outcomes = {case.outcome for case in self.cases}
        return next((outcome for outcome in worst_first if outcome in outcomes), "passed")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def groups(self) -> list[Group]:
        """The explained failures by agent and cause, the commonest first."""
        names: dict[tuple[str, str], list[str]] = {}
        for case in self.cases:
            if root := case.root_cause:
                names.setdefault((root.agent, root.cause), []).append(case.name)
        groups = [Group(agent=a, cause=c, cases=cases) for (a, c), cases in names.items()]
        return sorted(groups, key=lambda group: -len(group.cases))

    @property
    def exit_code(self) -> int:
        open_cases = [case for case in self.cases if case.outcome == "unexplained"]
        if any(case.problem is None for case in open_cases):
            return 1
        return 3 if open_cases else 0
