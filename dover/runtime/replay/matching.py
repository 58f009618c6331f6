"""Which step of a trace each of an app's calls repeats.

A trace has none of a recording's keys, and tracers name agents in their own ways. So a call is
matched by what it asks, then by who asks, and then by order. Each search is a look-up and a glance
at a few steps, so that the cost grows in step with the trace.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import islice
from typing import Any

from dover.runtime import tools
from dover.runtime.capture.action import Action
from dover.trace.prompt import Prompt
from dover.trace.spelling import steady_words, words
from dover.trace.traced import TracedPrompt, TracedStep

_GLANCE = 32


def outline(prompt: Prompt) -> TracedPrompt:
    messages = prompt.messages
    asked = [message.text for message in messages if message.role == "user" and message.text]
    result = messages[-1] if messages and messages[-1].role == "tool" else None
    return TracedPrompt.of(prompt.instructions, asked, result)


class TraceMatcher:
    """The steps of a trace that no call has taken yet, by their positions."""

    def __init__(self, steps: list[TracedStep]) -> None:
        self.steps = steps
        self._queues: dict[Hashable, OrderedDict[int, None]] = defaultdict(OrderedDict)
        self._keys = [list(_keys(traced)) for traced in steps]
        self._inside: dict[int | None, list[int]] = defaultdict(list)
        self._tools = {each.step.name for each in steps if each.step.kind == "tool"}
        self._agents: dict[str, str] = {}
        """What the trace calls each of the app's agents."""
        for position, keys in enumerate(self._keys):
            self._inside[steps[position].within].append(position)
            for key in keys:
                self._queues[key][position] = None

    def take(self, position: int) -> None:
        for key in self._keys[position]:
            self._queues[key].pop(position, None)

    def take_whole(self, position: int) -> None:
        """Takes a tool call with all that was done within it."""
        self.take(position)
        for each in (found := self._inside.pop(position, [])):
            found += self._inside.pop(each, [])
            if self.steps[position].reported:
                self.take(each)
            else:  # With no span around it, it may have run beside the tool, and be asked for.
                for key in ("reported",), ("model",):
                    self._queues[key].pop(each, None)

    def first(self, *key: Hashable) -> int | None:
        return next(iter(self._queues[key]), None)

    def left(self) -> Iterator[int]:
        """The calls that the trace reports and that the app has not made."""
        return iter(self._queues["reported",])

    def knows_tool(self, name: str) -> bool:
        return name in self._tools

    def model_call(self, agent: str, asked: TracedPrompt) -> int | None:
        """The likeliest step, which may yet differ from the call."""
        instructions, ending = words(asked.instructions), asked.result

        def fit(traced: TracedStep) -> tuple[bool, ...]:
            prompt = traced.prompt or TracedPrompt()
            result = prompt.result
            return (
                words(prompt.instructions) == instructions or not prompt.instructions,
                bool(result and ending and result.call_id == ending.call_id),
                (result and words(result.text)) == (ending and words(ending.text)),
                self._is_agent(traced, agent),
            )

        keys = [
            ("asked", words(asked.latest)),
            ("asked about", steady_words(asked.latest)),
            ("model",),
        ]
        position = self._best(keys, fit, perfect=(True, ending is not None, True, True))
        if position is not None:
            self._agents[agent] = self.steps[position].step.agent
        return position

    def tool_call(self, agent: str, action: Action) -> int | None:
        """The likeliest step, whose arguments may yet differ from the call's."""
        name, given = action.name, _values(action.arguments)

        def fit(traced: TracedStep) -> tuple[bool, ...]:
            return self._is_agent(traced, agent), has_arguments(traced, action.arguments)

        keys = [("id", name, action.call_id), ("call", name, given)]
        position = self._best(keys, fit, perfect=(True, True))
        if position is None:
            position = self._best([("tool", name)], lambda each: fit(each)[::-1], (True, True))
        if position is None and not action.call_id and given:
            # A tracer may have its own name for a tool, as it does a retriever's class.
            alike = islice(self._queues["given", given], _GLANCE)
            names = ((at, self.steps[at].step.name or "") for at in alike)
            position = next((at for at, other in names if not tools.is_hooked(other)), None)
        return position

    def _best(
        self,
        keys: Sequence[tuple[Hashable, ...]],
        fit: Callable[[TracedStep], tuple[bool, ...]],
        perfect: tuple[bool, ...],
    ) -> int | None:
        """The earliest of the steps that fit best, under the first key that has any."""
        queue = next(filter(None, map(self._queues.get, keys)), ())
        best, most = None, None
        for position in islice(queue, _GLANCE):
            score = fit(self.steps[position])
            if most is None or score > most:
                best, most = position, score
            if score >= perfect:
                break
        return best

    def _is_agent(self, traced: TracedStep, agent: str) -> bool:
        theirs = traced.step.agent
        return self._agents.get(agent) == theirs or _last_name(theirs) == _last_name(agent)


def has_arguments(traced: TracedStep, arguments: Any) -> bool:
    """Tracers leave out defaults and injected arguments, or add them, so either may have more."""
    now = {*steady_words(_leaves(arguments))}
    saved = [given for given in (traced.input, traced.step.arguments) if given is not None]
    return not saved or any(
        now <= (then := {*steady_words(_leaves(given))}) or then <= now for given in saved
    )


def _keys(traced: TracedStep) -> Iterator[tuple[Hashable, ...]]:
    step = traced.step
    if traced.reported and step.kind in ("model", "tool"):
        yield ("reported",)
    if step.kind == "model":
        if traced.reported:
            yield ("model",)
        if traced.prompt:
            yield "asked", words(traced.prompt.latest)
            yield "asked about", steady_words(traced.prompt.latest)
    elif step.kind == "tool":
        yield "tool", step.name
        yield "call", step.name, _values(step.arguments)
        yield "given", _values(traced.input or step.arguments)
        if step.call_id:
            yield "id", step.name, step.call_id
    elif step.kind != "message" and step.agent != "system":
        yield ("person",)


def _values(arguments: Any) -> tuple[str, ...]:
    """Arguments without their names, which a call by position lacks."""
    return tuple(sorted(" ".join(words(leaf)) for leaf in _leaves(arguments)))


def _leaves(data: Any) -> list[Any]:
    if isinstance(data, dict | list):
        inner = data.values() if isinstance(data, dict) else data
        return [leaf for item in inner for leaf in _leaves(item)]
    return [] if data is None else [data]


def _last_name(agent: str) -> str:
    return "".join(filter(str.isalnum, agent.rpartition("/")[2].lower()))
