"""A log in the form in which it answers an app's calls. It is never stored."""

from collections.abc import Sequence
from typing import Any, Self

from pydantic import Field

from dover.trace.model import Step
from dover.trace.prompt import Message
from dover.trace.shape import Shape

NO_RESULT, CUT_OFF = "has no result", "is cut off"
LIKELIER_TASK = "likelier task"
"""The key, in a run's state, of the task that would have given the trace's prompt."""
OPENING_AGENTS = "opening agents"
"""The key under which an adapter may recall `Trace.opening_agents`."""


class TracedPrompt(Shape):
    """The parts of a prompt that tell one model call from another. Any may be empty."""

    instructions: str = ""
    opening: str = ""
    """The first message in the user's role."""
    latest: str = ""
    """The last one."""
    result: Message | None = None
    """The tool's result that the prompt ends with."""
    messages: int = 0
    words: int = 0
    """How much is in the user's role."""

    @classmethod
    def of(cls, instructions: str, asked: Sequence[str], result: Message | None) -> Self:
        return cls(
            instructions=instructions,
            opening=asked[0] if asked else "",
            latest=asked[-1] if asked else "",
            result=result,
            messages=len(asked),
            words=sum(len(text.split()) for text in asked),
        )


class TracedStep(Shape):
    step: Step
    """Its index is the one that `dover show` gives it in its own trace."""
    trace: str
    reported: bool = True
    """The log reports the call itself. If not, only a later prompt shows that it happened."""
    within: int | None = None
    """The position of the tool call that it was made in."""
    prompt: TracedPrompt | None = None
    input: Any = None
    output: Any = None
    """A tool's input and output, as the tracer saved them."""
    told: str | None = None
    """A tool's result, as the next prompt spelled it."""
    raised: str | None = None
    gap: str | None = None
    """Why it cannot be served, as in "is masked"."""


class Turn(Shape):
    text: str | None
    """What the app was asked, in words."""
    input: Any = None
    """What it was called with, where the log holds that."""
    resumes: bool = False
    """It is a person's answer to a run that had paused."""


class Trace(Shape):
    """One run of a log, or the runs of a thread, joined."""

    id: str
    origin: str
    turns: list[Turn]
    steps: list[TracedStep]
    outputs: list[Any] = Field(default_factory=list)
    """What the app returned, in each form that the log has it. Empty if it has only replies."""
    last_words: list[Any]
    """The last reply, and the arguments of its calls, which may be an answer in a schema."""
    by_framework: bool = False
    """The outermost span is a framework's, so the app's own code around it was not traced."""
    error: str | None = None
    notes: list[str] = Field(default_factory=list)
    last_turn: "Trace | None" = Field(None, exclude=True)
    """A thread's last trace alone. Traces may share a session and yet not continue each other."""

    @property
    def opening_agents(self) -> list[str]:
        """The agent that is the first to call a model in each turn."""
        agents, is_new = [], True
        for step in (traced.step for traced in self.steps):
            if is_new and step.kind == "model":
                agents.append(step.agent)
            is_new = step.kind == "human" or (is_new and step.kind != "model")
        return agents

    def place(self, position: int) -> str:
        """A step's name in messages. The position after the last step has one too."""
        traced = self.steps[min(position, len(self.steps) - 1)]
        name = f"trace {traced.trace}" if self.turns[1:] else "the trace"
        return f"step {self.index(position)} of {name}"

    def index(self, position: int) -> int:
        if position < len(self.steps):
            return self.steps[position].step.index
        return self.steps[-1].step.index + 1
