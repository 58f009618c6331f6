"""What every locator returns."""

from dover.trace.shape import Shape


class Suspect(Shape):
    step: int
    agent: str
    score: float
    """This step's share of the suspicion. It orders the steps, and is not a calibrated chance."""
    reason: str


class Ranking(Shape):
    method: str
    suspects: list[Suspect]
    """Every step but the task, best first."""
    tokens: int = 0
    notes: list[str] = []


Scores = dict[int, tuple[float, str]]
"""A locator's view of each step that it has one on: a weight of zero or more, and why."""
