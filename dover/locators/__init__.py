"""Ranking the steps of a failed run by how likely each is to be the cause."""

from pathlib import Path
from typing import Any

from dover.locators import graph, rules
from dover.locators.reading import Reading
from dover.locators.suspect import Ranking, Suspect
from dover.trace.model import Run

__all__ = ["Ranking", "Suspect", "rank"]


def rank(
    run: Run,
    method: str | None = None,
    *,
    llm: Any = None,
    answer: str | None = None,
    ranker: Path | None = None,
) -> Ranking:
    reading = Reading(run)
    traced = graph.score(reading, graph.build(reading))
    found = rules.score(rules.find(reading))
    total = sum(weight for weight, _ in traced.values()) or 1
    suspects = [
        Suspect(
            step=index,
            agent=run.steps[index].agent,
            score=0.3 * weight / total + 0.7 * found.get(index, (0, ""))[0],
            reason=found.get(index, (0, reason))[1],
        )
        for index, (weight, reason) in traced.items()
    ]
    return Ranking(method="combined", suspects=sorted(suspects, key=lambda s: -s.score))
