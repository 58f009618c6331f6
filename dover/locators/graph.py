"""AgentTrace (arXiv 2603.14688): the graph of which step led to which, and a ranking from it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from dover.locators.claims import claims, concluded
from dover.locators.derivation import operands
from dover.locators.reading import Reading, StepFacts, holds, was_sent, words_in
from dover.locators.suspect import Scores
from dover.text import as_text, count, one_line
from dover.trace.model import Run

EdgeKind = Literal["data", "read", "message", "sequence"]

# A path prefers the edges that say most about cause.
_COST: dict[EdgeKind, int] = {"data": 2, "read": 3, "message": 3, "sequence": 4}
_MOST_READS = 40
_MOST_PRODUCERS = 12
_SHORT_ARGUMENT = 40
_MOST_DERIVATIONS = 30
_AT_A_GLANCE = 100
"""Characters. In a longer text, a value is quoted with the words around it."""


class Edge(NamedTuple):
    source: int
    target: int
    kind: EdgeKind
    """`data`: the target repeats a value that first appeared in the source. `read`: the target's
    recorded request quotes the source. `message`: a call and its result, or, in a log, a reply.
    `sequence`: one agent's consecutive steps."""


@dataclass
class Graph:
    edges: list[Edge]
    """In the order of their targets. Each runs from an earlier step to a later one."""
    failure: int
    """The step where the failure shows."""

    def path(self, step: int) -> list[Edge]:
        """How `step` reaches the failure. It is empty if it does not, or is the failure."""
        path = []
        while edge := self.onward.get(step):
            path.append(edge)
            step = edge.target
        return path

    def reaches(self, step: int) -> bool:
        return step == self.failure or step in self.onward

    @cached_property
    def onward(self) -> dict[int, Edge]:
        """For each ancestor of the failure, the first edge of its best path there."""
        costs = {self.failure: 0}
        onward = {}
        for edge in reversed(self.edges):
            if edge.target in costs:
                cost = costs[edge.target] + _COST[edge.kind]
                if cost < costs.get(edge.source, cost + 1):
                    costs[edge.source], onward[edge.source] = cost, edge
        return onward


def causal_graph(run: Run) -> Graph:
    return build(Reading(run)) if run.steps else Graph([], 0)


def build(reading: Reading) -> Graph:
    edges: list[Edge] = []
    latest: dict[str, int] = {}
    latest_call: dict[str, int] = {}
    waiting: dict[str, int] = {}
    for said in reading.steps:
        step, index = said.step, said.step.index
        request = reading.request(index) if step.kind == "model" else None
        sources: dict[int, EdgeKind] = {}
        if step.agent in latest:
            sources[latest[step.agent]] = "sequence"
        if request is not None:
            # What the agent read before its last call is already upstream, by way of that call.
            since = max(latest_call.get(step.agent, -1) + 1, index - _MOST_READS)
            for earlier in reading.run.steps[since:index]:
                if was_sent(earlier.text, request):
                    sources[earlier.index] = "read"
            latest_call[step.agent] = index
        if step.kind == "tool" and step.call_id in waiting:
            sources[waiting.pop(step.call_id or "")] = "message"
        elif index and (request is None or "read" not in sources.values()):
            # With nothing quoted, the app's own code carried the run from one step to the next.
            sources.setdefault(index - 1, "message")
        if (sender := waiting.pop(f"to {step.agent}", None)) is not None:
            sources[sender] = "message"
        sources.update(dict.fromkeys(_producers(reading, said, request), "data"))
        edges += [Edge(source, index, kind) for source, kind in sorted(sources.items())]

        latest[step.agent] = index
        waiting.update({call.id: index for call in step.tool_calls if call.id})
        if step.to:
            waiting[f"to {step.to}"] = index
    return Graph(edges, reading.failure)


def _producers(reading: Reading, said: StepFacts, request: str | None) -> Iterator[int]:
    seen = {said.step.index}
    for key, written in said.values.items():
        origin = reading.origins[key]
        if origin not in seen and (request is None or holds(request, key, written)):
            seen.add(origin)
            yield origin
            if len(seen) > _MOST_PRODUCERS:
                return


def score(reading: Reading, graph: Graph) -> Scores:
    """The paper's five groups of evidence, with its released weights."""
    ancestors = [index for index in reading.candidates if graph.reaches(index)]
    degree = Counter(edge.source for edge in graph.edges)
    most = max(degree.values(), default=1)
    descendants = _descendants(graph)
    # Betweenness, of the paths that matter here: those to the failure.
    through: Counter[int] = Counter()
    for source, edge in sorted(graph.onward.items()):
        through[edge.target] += through[source] + 1
    carried = carried_values(reading)

    scores: Scores = dict.fromkeys(
        reading.candidates, (0.0, f"No path leads from it to the failure at step {graph.failure}.")
    )
    size = len(reading.steps)
    for place, index in enumerate(ancestors):
        said, onward = reading.steps[index], graph.onward.get(index)
        # The place where a value of the answer first appeared counts as the start of a path.
        position = 1.0 if index in carried else 0.7 * (1 - place / len(ancestors))
        structure = (degree[index] / most + (through[index] + descendants[index]) / size) / 3
        content = bool(said.error or said.slips)
        flow = onward is not None and reading.steps[onward.target].step.agent != said.step.agent
        confidence = onward is not None and onward.kind in ("data", "read")
        total = 0.7 * position + 0.2 * structure + 0.05 * content + 0.03 * flow + 0.02 * confidence
        scores[index] = total, carried.get(index) or _reason(graph, index, descendants[index])
    return scores


def carried_values(reading: Reading) -> dict[int, str]:
    """The steps that first held a value of the failing step, each with a reason that says so.

    A step that only worked a value out passes the blame to the sources of its operands.
    """
    values = [key for key in concluded(reading.steps[reading.failure]) if key in reading.origins]
    carried: dict[int, str] = {}
    budget = _MOST_DERIVATIONS
    for key in values:
        if key in reading.given or reading.steps[at := reading.origins[key]].step.kind == "human":
            continue
        budget -= 1
        sources = operands(reading, at, key) if budget >= 0 else {}
        if sources.keys() - reading.given.keys():
            values += [source for source in sources if source not in values]
        elif not _is_coincidence(key, reading.steps[at]):
            carried[at] = max(key, carried.get(at, ""), key=_distinctness)
    reasons = {at: _first_held(reading, at, key) for at, key in carried.items()}
    return {at: reason for at, reason in reasons.items() if reason}


def _is_coincidence(key: str, origin: StepFacts) -> bool:
    """Whether a step is so full of numbers that it would hold a small one or a year anyway."""
    if len(origin.values) <= 10 or not key.isdigit():
        return False
    return len(key) < (4 if origin.is_page else 3) or _is_year(key)


def _distinctness(key: str) -> int:
    """Of the values that a step brought in, a long one is the least likely to recur by chance."""
    return 1 if _is_year(key) else len(key)


def _is_year(key: str) -> bool:
    return len(key) == 4 and key.isdigit() and "1900" < key < "2100"


def _first_held(reading: Reading, index: int, key: str) -> str | None:
    said = reading.steps[index]
    if (claim := claims(said).get(key)) is None:
        return None
    value = one_line(claim.written, 40)
    if len(said.text) > _AT_A_GLANCE and not claim.tool:
        value += f" ({claim.quoted})"
    if index == reading.failure:
        return f"It gives the run's result, and is the first to state {value}."
    return f"{value} first appears here, and carries into step {reading.failure}."


def dictated_calls(reading: Reading) -> Iterator[tuple[int, int, str]]:
    """Each call with an argument that another agent was the first to say: call, origin, reason."""
    calling = [said.step for said in reading.steps if said.step.tool_calls]
    origins: dict[bytes, StepFacts] = {}
    for said in reversed(reading.steps if calling else []):
        origins.update(dict.fromkeys(said.words - reading.task_words, said))
    for step in calling:
        sources = [
            (first.step.index, call.name, argument)
            for call in step.tool_calls
            if isinstance(call.arguments, dict)
            for argument in map(as_text, call.arguments.values())
            if len(argument) <= _SHORT_ARGUMENT
            for word in words_in(argument)
            if (first := origins.get(word)) and first.is_authored and first.step.agent != step.agent
        ]
        if sources and min(sources)[0] < step.index:
            origin, tool, argument = min(sources)
            use = f"step {step.index} passes to {one_line(tool, 40)}"
            yield step.index, origin, f"It is the source of {one_line(argument)!r}, which {use}."


def _descendants(graph: Graph) -> Counter[int]:
    reached: dict[int, int] = {}
    for source, target, _ in reversed(graph.edges):
        reached[source] = reached.get(source, 0) | reached.get(target, 0) | 1 << target
    return Counter({source: bits.bit_count() for source, bits in reached.items()})


def _reason(graph: Graph, index: int, descendants: int) -> str:
    if index == graph.failure:
        return "The failure shows here."
    onward = graph.onward[index].target
    way = "directly" if onward == graph.failure else f"by way of step {onward}"
    return (
        f"It feeds {count(descendants, 'later step')}, and reaches the failure at step "
        f"{graph.failure} {way}."
    )
