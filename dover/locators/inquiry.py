"""A run to locate a fault in, each locator's scores for it, and their default blend."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from dover.errors import BadInput
from dover.locators import features, graph, losses, rules
from dover.locators.ranker import SHIPPED, Ranker, choose
from dover.locators.reading import Reading
from dover.locators.reasons import UNMARKED
from dover.locators.suspect import Scores, sentences, shares
from dover.text import count
from dover.trace.model import Run

if TYPE_CHECKING:
    from dover.llm import Llm
    from dover.locators.judges import Judge

# The weights of the blend are set by judgement, not fitted.
_PROOF = 0.2
"""A finding below this is a hint, which only the ranker weighs."""
_JUDGE = 0.6
"""Over a half, so that the step which a judge names comes first."""
_GRAPH_ON_LOGS = 0.1
_GRAPH_ON_RECORDINGS = 0.5
"""Here the graph's edges are known, and the shipped ranker has seen no such run."""
_GRAPH_SHARPNESS = 8
_UPSTREAM = 0.6
"""The part of a call's suspicion that goes to the agent who dictated its argument."""


@dataclass
class LocatorInput:
    run: Run
    llm: "Llm | None" = None
    answer: str | None = None
    ranker: Path | Ranker | None = None
    tracer: Path | None = None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def reading(self) -> Reading:
        return Reading(self.run)

    @cached_property
    def findings(self) -> list[rules.RuleHit]:
        return [*rules.find(self.reading), *self.lost_text]

    @cached_property
    def lost_text(self) -> list[rules.RuleHit]:
        return losses.hits(self.run)

    @cached_property
    def weights(self) -> tuple[Ranker, bool]:
        """The ranker to use, and whether it is the one that ships."""
        if isinstance(self.ranker, Ranker):
            return self.ranker, False
        ranker, path = choose(self.ranker)
        if path != SHIPPED:
            self.notes.append(f"Using the ranker in {path}.")
        return ranker, path == SHIPPED

    def by_graph(self) -> Scores:
        if (end := self.reading.requests_end) < len(self.run.steps):
            self.notes.append(
                f"The recorded requests are too long to read them all, so from step {end} on, "
                "what each call read is inferred."
            )
        return graph.score(self.reading, graph.build(self.reading))

    def by_rules(self) -> Scores:
        if not self.findings:
            self.notes.append("No rule found a fault, so the steps are in their own order.")
        unmarked = dict.fromkeys(self.reading.candidates, (0.0, "No rule finds a fault in it."))
        return unmarked | rules.score(self.findings)

    def by_ranker(self) -> Scores:
        ranker, _ = self.weights
        return ranker.score(self.reading, features.columns(self.reading, self.findings))

    def by_tracer(self) -> Scores:
        from dover.locators import tracer

        scores, notes = tracer.load(self.tracer).score(self.run, self.reading.candidates)
        self.notes += notes
        return scores

    def by_judge(self, way: "Callable[[Judge], Scores]") -> Scores:
        if self.llm is None:
            raise BadInput(
                "A judge needs a model, and none is set.",
                "Give --model (and --base-url), or set DOVER_MODEL. "
                "The methods graph, rules and ranker need none.",
            )
        from dover.locators.judges import Judge

        unseen = [
            f"Step {hit.step}: {hit.reason}" for hit in self.lost_text if hit.weight >= _PROOF
        ]
        judge = Judge(self.run, self.reading.candidates, self.llm, self.answer, unseen)
        scores = way(judge)
        if self.answer:
            self.notes.append("The judge was told the right answer.")
        if not judge.saw_all:
            self.notes.append(
                f"The log does not fit a context of {self.llm.context:,} tokens, "
                "so the judge saw it shortened or in parts."
            )
        if scores and judge.unjudged:
            self.notes.append(
                f"The judge gave no opinion on {count(len(judge.unjudged), 'step')}, between "
                f"step {min(judge.unjudged)} and step {max(judge.unjudged)}."
            )
        if not scores:
            self.notes.append("The judge named no step.")
        return scores

    def combined(self) -> Scores:
        """The default scores: a judge weighs first, then rules, and the others share the rest."""
        learned, traced = self.by_ranker(), self.by_graph()
        sharp = shares({at: _GRAPH_SHARPNESS * weight for at, (weight, _) in traced.items()})
        _, shipped = self.weights
        trust = _GRAPH_ON_RECORDINGS if shipped and self.run.origin == "dover" else _GRAPH_ON_LOGS
        blend = {at: (1 - trust) * learned[at][0] + trust * sharp[at] for at in learned}

        sources = self._sources_of_the_answer()
        for call, origin, reason in graph.dictated_calls(self.reading):
            moved = _UPSTREAM * blend[call]
            blend[call] -= moved
            blend[origin] += moved
            sources.setdefault(origin, (moved, reason))

        proven = rules.score([finding for finding in self.findings if finding.weight >= _PROOF])
        blend = _overlay(blend, proven, 1.0)
        judged: Scores = {}
        if self.llm:
            judged = self.by_judge(lambda judge: judge.shortlist(blend))
            blend = _led_by(judged, blend)
            if not judged:
                self.notes.append("The judge is left out, so this is the ranking with no model.")

        marked = {at: view for at, view in learned.items() if not view[1].startswith(UNMARKED)}
        views = (judged, rules.score(self.findings), sources, marked)
        reasons = {at: [view[at][1] for view in views if at in view] for at in blend}
        return {at: (blend[at], sentences(reasons[at][:2]) or learned[at][1]) for at in blend}

    def _sources_of_the_answer(self) -> Scores:
        carried, end = graph.carried_values(self.reading), self.reading.failure
        # The rule's reason already quotes a value of such a step, and says that it is new.
        for at in carried.keys() & {h.step for h in self.findings if h.rule == "invented_value"}:
            carried[at] = (
                f"Its values carry into the result at step {end}."
                if at < end
                else "It gives the run's result."
            )
        return {at: (0.0, reason) for at, reason in carried.items()}


def _led_by(judged: Scores, blend: dict[int, float]) -> dict[int, float]:
    """Puts the judge's step first. Those that it also considered share a part of what is left."""
    if not judged:
        return blend
    first, *others = sorted(judged, key=lambda at: -judged[at][0])
    blend = _overlay(blend, {at: judged[at] for at in others}, 1 / max(len(others), 1))
    return _overlay(blend, {first: judged[first]}, _JUDGE)


def _overlay(blend: dict[int, float], scores: Scores, weight: float) -> dict[int, float]:
    """Lays `scores` over the other scores, which are scaled down to make room."""
    claims = {at: weight * share for at, (share, _) in scores.items()}
    left = 1 - sum(claims.values())
    return {at: left * share + claims.get(at, 0) for at, share in blend.items()}
