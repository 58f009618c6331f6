"""What `dover verify` found. Its JSON is what `--json` prints."""

from datetime import datetime
from typing import Literal

from pydantic import Field, computed_field

from dover.budget import Spend
from dover.experiments.tally import Tally
from dover.findings.model import Excerpt, TaskResult
from dover.text import count
from dover.trace.shape import Shape

Verdict = Literal["validated", "refuted", "inconclusive"]


class Verification(Shape):
    version: int = 1
    id: str
    created: datetime
    scenario: str | None = None
    against: str
    """What the control ran: a revision as it was given, or the working tree."""
    files: list[str]
    diff: str
    report: str | None = None

    verdict: Verdict = "inconclusive"
    case: str | None = None
    run: str | None = None
    """The failure that the verdict is about. With none, nothing failed on the old code."""
    step: int | None = None
    """The first step of that run that the change touches, if it touches any."""
    excerpt: Excerpt | None = None
    """Of that step, in the old code."""
    edited: Tally = Field(default_factory=Tally)
    control: Tally = Field(default_factory=Tally)
    edited_runs: list[str] = Field(default_factory=list)
    control_runs: list[str] = Field(default_factory=list)
    evidence: float | None = None
    threshold: float | None = None
    passing_run: str | None = None
    """A replay of the failure that passed with a validated change, for `dover pin`."""

    tasks: list[TaskResult] = Field(default_factory=list)
    problem: str | None = None
    """What dover could not tell, and why."""
    notes: list[str] = Field(default_factory=list)
    spent: Spend = Field(default_factory=Spend)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fixes(self) -> list[str]:
        return [task.case for task in self.tasks if task.effect == "fixes"]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def breaks(self) -> list[str]:
        return [task.case for task in self.tasks if task.effect == "breaks"]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def headline(self) -> str:
        broken = f"breaks {count(len(self.breaks), 'task')}" if self.breaks else ""
        if self.verdict == "validated":
            return f"The change mends the failure{f', but {broken}' if broken else ''}."
        if self.verdict == "refuted" and self.run:
            return f"The change does not mend the failure{f', and {broken}' if broken else ''}."
        if broken:
            return f"The change {broken}."
        if self.problem or self.run:
            return "dover could not tell whether the change is a fix."
        return "Nothing failed before the change, and it was not seen to break anything."

    @property
    def ordered_tasks(self) -> list[TaskResult]:
        """Those that the change breaks come first, and those that it leaves alone last."""
        return sorted(self.tasks, key=lambda t: (t.effect != "breaks", t.effect == "keeps"))

    @property
    def method(self) -> str:
        """How the two arms were run, in a sentence."""
        if self.step is None:
            return f"The change touches no step of run {self.run}, so both arms were served whole."
        return (
            f"The change first touches run {self.run} at step {self.step}, "
            "so the changed code and the old both ran live from there."
        )

    @property
    def exit_code(self) -> int:
        if self.breaks or self.verdict == "refuted":
            return 1
        return 3 if self.problem or (self.run and self.verdict != "validated") else 0
