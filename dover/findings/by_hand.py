"""An experiment that the user made by hand, as it is stored."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from dover.budget import Spend
from dover.findings.model import Experiment
from dover.trace.shape import Shape


class HandExperiment(Shape):
    """It is written before anything runs, and again when it ends. Its texts are masked."""

    version: int = 1
    number: int
    """From 1, within its store."""
    created: datetime
    repeat: int
    """How many pairs of replays were asked for."""
    state: Literal["unfinished", "done", "cancelled", "error"] = "unfinished"
    result: Experiment
    """The edit, with the pairs that have ended."""
    unchecked: bool = False
    """Its task has no check, so its replays have outputs and no verdict."""
    resumable: bool = True
    """False with recorded replies, each of which may be drawn only once."""
    masked: bool = False
    """Masking changed the edit's text, so the stored edit is not the one that ran."""
    notes: list[str] = Field(default_factory=list)
    spent: Spend = Field(default_factory=Spend)

    @property
    def id(self) -> str:
        return str(self.number)

    @property
    def is_open(self) -> bool:
        """Whether starting the same edit again goes on with this experiment."""
        return self.resumable and self.state != "done" and self.result.verdict != "validated"
