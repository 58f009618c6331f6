"""A run and its steps, whether dover recorded it or imported it from a log."""

import shlex
from datetime import datetime
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from dover.errors import BadInput
from dover.text import as_text
from dover.trace.amendments import Amendment, InputChange
from dover.trace.amendments import Instructions as Instructions
from dover.trace.cost import Cost
from dover.trace.delta import Delta, Expander
from dover.trace.prompt import Prompt, ToolCall, Usage
from dover.trace.shape import Shape

Kind = Literal["task", "model", "tool", "message", "human"]
Source = Literal["live", "served", "edited"]
Status = Literal["passed", "failed", "unchecked", "error"]
NoteKind = Literal[
    "drift", "changed", "state", "uncaptured", "unreplayable", "import", "replies", "live"
]
Problem = Literal["outage", "diverged", "blocked", "unanswered", "budget", "interrupted"]
"""Why a run has the status `error`, and so says nothing about the app."""
StopKind = Literal["stop_word", "turn_limit", "recursion_limit", "condition"]
"""`condition` is any other rule of the app's, such as a limit on tokens or time."""


class Location(Shape):
    """A line of the user's source. No replay or pin compares these, so code may move freely."""

    file: str
    """Relative to the project, with `/` between folders."""
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


class StopReason(Shape):
    """The rule of the app's framework that ended a run."""

    kind: StopKind
    text: str
    """As in "Text 'DONE' mentioned"."""
    location: Location | None = None
    """Where the rule was set."""

    def __str__(self) -> str:
        words = f"{self.kind.replace('_', ' ')}: {self.text.rstrip('.')}"
        return f"{words} (set at {self.location})" if self.location else words


class Effect(Shape):
    """What a replay needs in order to recognise a step and answer it."""

    key: str
    """Scope path, kind and ordinal. It is the same in every faithful replay."""
    began: int = 0
    """How many steps had finished when this one's inputs were fixed."""
    opened: list[int | None] = Field(default_factory=list)
    """The same for each scope of the key, where a scope is sealed from its siblings."""
    wire: str | None = None
    """The format of a model call's request."""
    request: Delta | None = None
    """As the app made it, before any amendment."""
    result: Any = None
    raised: Any = None
    """The exception that took the result's place."""
    cancelled: bool = False
    unfinished: bool = False
    """The call was still running when the app ended. It counts as cancelled too."""
    replayable: bool = True
    edited: bool = False
    """The text was put in by this replay, or by one that it descends from."""
    harmless: bool = False
    """A tool that only reads or routes, and so needs no policy."""
    to_provider: bool = False
    """A tool that is a request to a model's provider, as for embeddings or speech."""
    transparent: bool = False
    """A tool that is part of the app's control flow, and so is entered in every replay."""
    amended: int = 0
    """How many of the run's amendments were in force."""
    traced: int | None = None
    """The position of the step that answered it, in a run that was made from a trace."""


class Step(Shape):
    index: int
    agent: str
    """Nested names are joined by `/`."""
    kind: Kind
    text: str
    """What the step produced: a reply with its tool calls, a tool's result, a message."""
    source: Source = "live"
    name: str | None = None
    """The tool that ran, or the model that answered."""
    arguments: Any = None
    call_id: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    to: str | None = None
    """The agent addressed, where the log names one."""
    error: str | None = None
    usage: Usage | None = None
    host: str | None = None
    """Where a live model call was sent, with any port. Its price depends on that."""
    started: float | None = None
    """Seconds since the run began."""
    seconds: float | None = None
    location: Location | None = None
    """Where a tool is defined. For other steps, the user's line that made the call or, where a
    framework made it, the user's node function or the line that built the agent."""
    called_at: Location | None = None
    """The user's line that called a tool, unless a framework did."""
    effect: Effect | None = None
    """Absent from imported logs."""

    @property
    def prose(self) -> str:
        """Its text without the lines that spell its tool calls."""
        calls = "\n".join(map(str, self.tool_calls))
        return self.text.removesuffix(calls).removesuffix("\n") if calls else self.text


class Fork(Shape):
    """Where and how a replay leaves its recording: the stored form of an edit (`dover.edits`).

    With only a step, that step is served as recorded and all after it is live: a control.
    """

    step: int
    text: str | None = None
    """Stands in for the step's text."""
    resample: bool = False
    """Runs the step itself live."""
    instructions: Instructions | None = None
    """Holds from this step on, and implies `resample`."""
    inputs: InputChange | None = None
    """So does this."""
    onward: bool = False
    """Only the steps before this one are served: it runs live, and so do parallel branches."""
    edit: dict[str, Any] | None = None
    """The edit with its `kind`, where the fields above do not spell it out."""

    @property
    def live(self) -> bool:
        return self.resample or self.amendment is not None

    @property
    def amendment(self) -> Amendment | None:
        return self.instructions or self.inputs


class CheckResult(Shape):
    """Its texts may hold the expected answer, so they are never shown to the debugger."""

    check: str
    passed: bool | None
    """None where the check could not be made."""
    message: str = ""


class Note(Shape):
    """Something that limits how far a run or a replay can be trusted."""

    kind: NoteKind
    text: str
    step: int | None = None
    diff: str = ""


class TraceMatch(Shape):
    """How closely a run repeated the trace that it was made from."""

    id: str
    origin: str
    turns: int
    steps: int
    matched: int
    within_tools: int = 0
    """The steps that were made inside a tool, which was served whole."""
    same_output: bool | None = None
    """None where the run did not get that far, or the trace does not hold the app's output."""
    complete: bool = False
    """Every call was answered from the trace, and the run ended as the trace does."""

    def __str__(self) -> str:
        text = f"Matched {self.matched:,} of {self.steps:,} steps of the trace"
        text += f", in {self.turns:,} turns" if self.turns > 1 else ""
        if self.within_tools:
            text += f"; {self.within_tools:,} more lie inside tools that were served whole"
        return f"{text}. The output is the trace's." if self.complete else f"{text}."


class Run(Shape):
    id: str
    origin: str = "dover"
    """`dover` for a recording, else the format that it was imported from."""
    created: datetime | None = None

    scenario: str | None = None
    command: list[str] | None = None
    folder: str | None = None
    """Where a command that has no scenario ran."""
    case: str | None = None
    task: Any = None
    turns: list[Any] | None = None
    complaint: str | None = None
    """What its user said was wrong with the task's failed run. The debugger may read it."""
    recorded_replies: bool = False
    """The model's replies came from a `replies` file."""
    version: str | None = None
    """The version of the source that it ran, where that was chosen in order to compare two."""
    internal: bool = False
    """dover ran the task for an experiment or a suite's pass rate."""
    project: str | None = None
    """The folder that locations are relative to."""
    commit: str | None = None
    """The full hash of the commit that the project had checked out."""
    dirty: bool = False
    """The project's files differed from that commit."""

    trace: TraceMatch | None = None
    parent: str | None = None
    """The run that this one replays."""
    fork: Fork | None = None
    amendments: list[Amendment] = Field(default_factory=list)

    steps: list[Step] = Field(default_factory=list)
    notes: list[Note] = Field(default_factory=list)
    state: dict[str, Any] = Field(default_factory=dict)
    """What the app started from, as its adapter saved it."""
    system_prompts: dict[str, str] = Field(default_factory=dict)
    """Each agent's instructions in an imported log."""

    status: Status = "unchecked"
    output: str = ""
    exit_code: int | None = None
    error: str | None = None
    """How the app crashed, or the problem in words."""
    traceback: str | None = None
    problem: Problem | None = None
    stopped: bool = False
    """The app was cut short, so its steps end early."""
    stop_reason: StopReason | None = None
    """Absent where the app simply returned or crashed."""
    diverged_at: int | None = None
    checks: list[CheckResult] = Field(default_factory=list)
    seconds: float = 0.0
    cost: Cost = Field(default_factory=Cost)
    """What its live model calls and its judge cost. A wrapped app's journal lacks it."""

    @property
    def is_users_own(self) -> bool:
        """Whether it is a recording that the user made, and no replay or other run of dover's."""
        # Earlier releases did not write `internal`.
        return not (self.parent or self.internal or self.version or self.amendments)

    @property
    def task_in_words(self) -> str:
        """Its turns or its task, or with neither, its command line."""
        return as_text(self.turns or self.task or shlex.join(self.command or []))

    @property
    def failed_checks(self) -> list[str]:
        """What each check that failed had to say."""
        return [check.message or check.check for check in self.checks if check.passed is False]

    @property
    def why_it_failed(self) -> str:
        return self.error or " ".join(self.failed_checks)

    @property
    def agents(self) -> list[str]:
        return list(dict.fromkeys(step.agent for step in self.steps if step.kind != "task"))

    @property
    def live_calls(self) -> list[Step]:
        """The model calls that this run paid for."""
        return [step for step in self.steps if step.kind == "model" and step.source == "live"]

    @property
    def tokens(self) -> int:
        return sum(step.usage.total for step in self.live_calls if step.usage)

    def step(self, index: int) -> Step:
        if not 0 <= index < len(self.steps):
            raise BadInput(
                f"Run {self.id} has no step {index}.",
                f"It has {len(self.steps)} steps, counted from 0: see `dover show {self.id}`.",
            )
        return self.steps[index]

    def request(self, index: int) -> str | None:
        """What a recorded step was asked: a request body, or a tool's name and arguments."""
        return self._requests.text(index)

    def prompt(self, index: int) -> Prompt | None:
        """A recorded model call's prompt. Prompts repeat the history, so do not keep them all."""
        from dover.trace.wire import parse_prompt

        step = self.steps[index]
        if step.effect is None or step.effect.wire is None:
            return None
        return parse_prompt(step.effect.wire, self.sent(index))

    def sent(self, index: int) -> str:
        """A recorded model call's request, with the amendments that were in force."""
        from dover.trace.wire import amend

        step, body = self.steps[index], self.request(index) or "{}"
        if step.effect and step.effect.wire:
            for change in self.amendments[: step.effect.amended]:
                if change.is_for(step.agent):
                    body = amend(step.effect.wire, body, change)
        return body

    def instructions(self, agent: str) -> str:
        for step in self.steps:
            if step.agent == agent and (prompt := self.prompt(step.index)):
                return prompt.instructions
        return self.system_prompts.get(agent, "")

    @cached_property
    def _requests(self) -> Expander:
        return Expander([step.effect.request if step.effect else None for step in self.steps])
