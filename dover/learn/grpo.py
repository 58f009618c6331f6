"""Training a tracer: a supervised warm start, then GRPO with the paper's reward."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

from pydantic import Field

from dover.errors import BadInput
from dover.learn import examples
from dover.learn.checkpoints import Checkpoints, Score, State, TrainingStep, save_tracer
from dover.learn.policy import Policy
from dover.learn.reward import clip_range, reward
from dover.locators import tracer as tracers
from dover.locators.bench import Labelled
from dover.locators.tracer import Answer, Card, Tracer
from dover.text import count, one_line
from dover.trace.shape import Shape

_WARM_RATE = 50
"""The warm start's highest learning rate, as a multiple of GRPO's."""
_WARM_UPDATES = 400
"""A warm start that would make more than so many takes larger batches, which are steadier."""
_WARM_BATCHES = 2, 16
_RAMP = 0.05
"""The share of the warm start in which its learning rate rises. It then falls to nothing."""
_SCORED_TOGETHER = 8
_THOUGHT = 100


@dataclass(frozen=True)
class GrpoSettings:
    model: str
    steps: int = 200
    """Each takes one log, samples `rollouts` replies, and learns from how they compare."""
    warm_start: int = 200
    """How many logs are shown with their answers first. A log may be shown more than once."""
    rollouts: int = 8
    learning_rate: float = 1e-6
    context: int = 4096
    reply: int = 256
    test: int = 100
    """The most held-out logs to score."""
    seed: int = 0


class Trained(Shape):
    method: str = "grpo"
    out: str
    logs: int
    held_out: int
    device: str
    resumed_at: int | None
    scores: dict[str, Score]
    """On the held-out logs: `before`, `warm_start` and `after`."""
    constant: Score | None = None
    """Of the one answer that is most often right on those logs."""
    steps: list[TrainingStep]
    notes: list[str] = Field(default_factory=list)


class Example(NamedTuple):
    question: str
    answer: Answer


def train(
    logs: Sequence[Labelled],
    out: Path,
    settings: GrpoSettings,
    *,
    save_every: int = 20,
    fresh: bool = False,
    say: Callable[[str], None] = lambda text: None,
) -> Trained:
    """Goes on from the checkpoint in `out`, if there is one."""
    tracers.require("torch", "transformers")
    known, held, notes = examples_from(logs, settings)
    checkpoints = Checkpoints(out)
    data = sha256(json.dumps([known, held]).encode()).hexdigest()[:16]
    state = State(settings=asdict(settings) | {"logs": data}, unshown=settings.warm_start)
    if latest := None if fresh else checkpoints.latest:
        state = _same(checkpoints.read(latest), state, latest)
    resumed_at = len(state.steps) if latest else None
    card = Card(base=settings.model, context=settings.context, reply=settings.reply)
    tracer = tracers.open_model(str(latest or settings.model), card, to_train=True)
    for question, _ in (*known, *held):
        tracer.encode(question)  # A log that the model cannot hold is refused before any work.
    training = _Training(tracer, known, held, settings, state, checkpoints, save_every, say)
    training.run(latest)
    save_tracer(tracer, out)
    if settings.steps:
        training.score("after")
    elif held:
        state.scores["after"] = state.scores.get("warm_start") or state.scores["before"]
    checkpoints.clear()
    constant = _score([str(_commonest(held))] * len(held), held) if held else None
    if constant and state.scores["after"].step <= constant.step:
        notes.append(
            "The tracer is no better than a constant answer. Give it a longer --warm-start, "
            "more logs or a higher --learning-rate."
        )
    if state.steps and not any(step.spread for step in state.steps):
        notes.append(
            "The rollouts of each step all got the same reward, so GRPO had nothing to learn "
            "from. If that reward was 0, give a longer --warm-start."
        )
    return Trained(
        out=str(out),
        logs=len(known),
        held_out=len(held),
        device=str(tracer.model.device),
        resumed_at=resumed_at,
        scores=state.scores,
        constant=constant,
        steps=state.steps,
        notes=notes,
    )


def examples_from(
    logs: Sequence[Labelled], settings: GrpoSettings
) -> tuple[list[Example], list[Example], list[str]]:
    asked = {id(log): tracers.ask(log.run, settings.context) for log in logs}
    usable = [log for log in logs if log.label.step < asked[id(log)].steps]
    if not usable:
        raise BadInput(
            f"In every log, the blamed step lies beyond {settings.context} tokens.",
            "Give a larger --context.",
        )

    def example(log: Labelled) -> Example:
        # A label's later sentences may tell of replays, which no reader of the log could know.
        thought = one_line(re.split(r"(?<=\.)\s", log.label.reason)[0], _THOUGHT).replace("<", "")
        return Example(asked[id(log)].text, Answer(thought, log.label.agent, log.label.step))

    chance = Random(settings.seed)
    known, held = (
        [*map(example, chance.sample(part, len(part)))] for part in examples.split(usable)
    )
    notes = [] if held else ["The logs are all of one task, so none was held out for a test."]
    if left_out := len(logs) - len(usable):
        notes.append(f"Left out {count(left_out, 'log')} whose blamed step lies beyond --context.")
    return known, held[: settings.test], notes


def _same(stored: State, wanted: State, folder: Path) -> State:
    if changed := [name for name, v in wanted.settings.items() if stored.settings.get(name) != v]:
        raise BadInput(
            f"The checkpoint {folder} is of another training: these differ: {', '.join(changed)}.",
            "Repeat the earlier command to go on from it, or add --fresh to start again.",
        )
    return stored


def _commonest(held: Sequence[Example]) -> Answer:
    """The step that is blamed most often, with the agent that most often takes it."""
    ((step, _),) = Counter(answer.step for _, answer in held).most_common(1)
    ((agent, _),) = Counter(a.agent for _, a in held if a.step == step).most_common(1)
    return Answer("", agent, step)


def _score(replies: Sequence[str], held: Sequence[Example]) -> Score:
    given = [(reply, right) for reply, (_, right) in zip(replies, held, strict=True)]
    answers = [(tracers.parse(reply), right) for reply, right in given]
    return Score(
        well_formed=fmean(got is not None for got, _ in answers),
        agent=fmean(bool(got and got.agent.casefold() == r.agent.casefold()) for got, r in answers),
        step=fmean(bool(got and got.step == right.step) for got, right in answers),
        reward=fmean(reward(reply, right.agent, right.step) for reply, right in given),
    )


@dataclass
class _Training:
    """The stages of one training. Each goes on from where `state` says that it stopped."""

    tracer: Tracer
    known: Sequence[Example]
    held: Sequence[Example]
    settings: GrpoSettings
    state: State
    checkpoints: Checkpoints
    save_every: int
    say: Callable[[str], None]

    def run(self, checkpoint: Path | None) -> None:
        policy, state = Policy(self.tracer), self.state
        if checkpoint:
            self.checkpoints.restore(checkpoint, policy.optimiser)
            where = "in the warm start" if state.unshown else f"after step {len(state.steps)}"
            self.say(f"resuming {where}")
        else:
            self.checkpoints.clear()
            self.score("before")
        if state.unshown:
            self._warm_start(policy)
            self.score("warm_start")
            policy.optimiser.state.clear()  # Its estimates are of another loss's gradients.
            self.checkpoints.save(self.tracer, state, policy.optimiser)
        self._reinforce(policy)

    def score(self, stage: str) -> None:
        if not self.held:
            return
        self.say(f"scoring {count(len(self.held), 'held-out log')}: {stage.replace('_', ' ')}")
        questions, replies = [question for question, _ in self.held], []
        for start in range(0, len(questions), _SCORED_TOGETHER):
            replies += self.tracer.replies(questions[start : start + _SCORED_TOGETHER])
        self.state.scores[stage] = _score(replies, self.held)

    def _warm_start(self, policy: Policy) -> None:
        """Shows logs with their answers. Without it, a small model's rewards would all be 0."""
        state, total = self.state, self.settings.warm_start
        smallest, largest = _WARM_BATCHES
        batch = min(max(total // _WARM_UPDATES, smallest), largest)
        for start in range(total - state.unshown, total, batch):
            stop = min(start + batch, total)
            shown = [(q, str(answer)) for q, answer in map(self._example, range(start, stop))]
            share = min(stop / (_RAMP * total), 1 - start / total)
            loss = policy.imitate(shown, share * _WARM_RATE * self.settings.learning_rate)
            state.unshown = total - stop
            if state.unshown and stop // batch % self.save_every == 0:
                self.checkpoints.save(self.tracer, state, policy.optimiser)
            self.say(f"warm start, log {stop} of {total}: loss {loss:.2f}")

    def _reinforce(self, policy: Policy) -> None:
        state, settings = self.state, self.settings
        for number in range(len(state.steps), settings.steps):
            question, right = self._example(settings.warm_start + number)
            seed, clip = settings.seed * 1_000_003 + number, clip_range(number, settings.steps)
            replies = policy.sample(question, settings.rollouts, seed)
            rewards = [reward(self.tracer.decode(r), right.agent, right.step) for r in replies]
            policy.reinforce(question, replies, rewards, settings.learning_rate, clip)
            spread = max(rewards) - min(rewards)
            state.steps.append(TrainingStep(reward=fmean(rewards), spread=spread, clip=clip))
            if (done := number + 1) % self.save_every == 0 and done < settings.steps:
                self.checkpoints.save(self.tracer, state, policy.optimiser)
            self.say(f"step {done} of {settings.steps}: mean reward {fmean(rewards):.2f}")

    def _example(self, number: int) -> Example:
        """The logs come round again and again, in a new order each time."""
        lap, place = divmod(number, len(self.known))
        return Random(f"{self.settings.seed} {lap}").sample(self.known, len(self.known))[place]
