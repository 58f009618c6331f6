"""A scenario once it is read. Every shape survives JSON, because workers receive it so."""

import re
from collections.abc import Callable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from dover.text import as_text, digest
from dover.trace.model import Run
from dover.trace.redact import Redactor
from dover.trace.shape import Shape

CheckKind = Literal[
    "equals", "contains", "regex", "number", "json", "tool_called", "exit_code", "judge", "python"
]


class Check(Shape):
    kind: CheckKind
    value: Any
    """Text as typed, but for `json` (any data) and `exit_code` (an integer)."""
    ignore_case: bool = False
    whole_words: bool = False
    tolerance: float = 0.0
    arguments: dict[str, Any] | None = None
    """What a `tool_called` must have been called with."""

    def __str__(self) -> str:
        detail = f" with {as_text(self.arguments)}" if self.arguments else ""
        detail += f" ± {self.tolerance:g}" if self.tolerance else ""
        return f"{self.kind}: {as_text(self.value)}{detail}"


class Case(Shape):
    name: str
    task: Any = None
    turns: list[Any] | None = None
    expect: list[Check] = Field(default_factory=list)
    milestones: list[str] = Field(default_factory=list)


class ToolPolicy(Shape):
    mode: Literal["live", "rerun", "stub"]
    text: str | None = None
    function: str | None = None


class Debugger(Shape):
    model: str
    base_url: str | None = None
    api_key_env: str | None = None
    context: int = 128_000
    """How many tokens the model can read."""
    max_tokens: int | None = None
    """How many tokens a reply may take, its reasoning included."""


class Budget(Shape):
    replays: int = 80
    model_calls: int = 1000
    tokens: int = 2_000_000
    seconds: float = 900
    dollars: float | None = None

    def times(self, tasks: int) -> "Budget":
        return Budget(**{name: limit and limit * tasks for name, limit in self})


class Price(Shape):
    """US dollars per million tokens. Cached tokens with no price of their own count as input."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None


class Intervention(Shape):
    """The user's own hypothesis: where to edit, and a `text`, `instructions` or `description`."""

    agent: str | None = None
    tool: str | None = None
    turn: int | None = None
    """Which of the agent's turns or the tool's calls, from 1."""
    step: int | None = None
    text: str | None = None
    instructions: str | None = None
    replace: str | None = None
    """The part of the old text that `instructions` or `description` stands in for."""
    description: str | None = None
    """A new description of `tool`, or of its `parameter`."""
    parameter: str | None = None


class Scenario(Shape):
    """References to code (`file.py:name`, `module:name`) stay as typed, relative to `folder`."""

    path: Path | None = None
    folder: Path
    app: str | None = None
    command: list[str] | None = None
    cases: list[Case]
    task_file: Path | None = None
    expect: list[Check] = Field(default_factory=list)
    """The checks of a task that has none of its own."""
    milestones: list[str] = Field(default_factory=list)
    output: str | None = None
    config: dict[str, Any] = Field(default_factory=dict)
    context: Any = None
    env_file: Path | None = None
    debugger: Debugger | Literal["none"] | None = None
    tools: dict[str, ToolPolicy] = Field(default_factory=dict)
    reset: str | None = None
    budget: Budget = Field(default_factory=Budget)
    prices: dict[str, Price] = Field(default_factory=dict)
    """By the model's name, for those that the price table lacks or has wrong."""
    interventions: list[Intervention] = Field(default_factory=list)
    replies: Path | None = None
    reveal_expected: bool = False
    min_pass_rate: float = 0.7
    timeout: float = 300
    redact: list[str] = Field(default_factory=list)
    human: str | None = None
    complaint: str | None = None
    """What `--complaint` said was wrong. It is no key of the file."""
    source: list[str] = Field(default_factory=list)
    """Patterns of the files that `--fix` may read and change. With none, all of the project's."""
    network: Literal["allow", "forbid"] = "allow"
    """Whether a replay may open connections while its calls are served."""

    @classmethod
    def for_command(cls, command: Sequence[str], folder: str | Path) -> "Scenario":
        expect = [Check(kind="exit_code", value=0)]
        return cls(
            folder=Path(folder).resolve(),
            command=list(command),
            cases=[Case(name=case_name(None), expect=expect)],
            expect=expect,
        )

    def policy(self, name: str) -> ToolPolicy | None:
        """The exact name's policy, else that of the pattern that spells out the most of it."""
        if name in self.tools:
            return self.tools[name]

        def rank(pattern: str) -> tuple[int, int, str]:
            spelled = len(re.sub(r"\[.+?\]", "?", pattern).replace("*", ""))
            caution = ("live", "rerun", "stub").index(self.tools[pattern].mode)
            return spelled, caution, pattern

        matches = [pattern for pattern in self.tools if fnmatchcase(name, pattern)]
        return self.tools[max(matches, key=rank)] if matches else None

    @property
    def has_stubs(self) -> bool:
        return any(policy.mode == "stub" for policy in self.tools.values())

    @property
    def checks(self) -> list[Check]:
        return [*self.expect, *(check for case in self.cases for check in case.expect)]

    @property
    def judges(self) -> list[str]:
        """The references of the user's functions that check a run or stand in for a tool."""
        stubs = [policy.function for policy in self.tools.values() if policy.function]
        return [*dict.fromkeys([*(c.value for c in self.checks if c.kind == "python"), *stubs])]

    def stubs(self, name: str) -> bool:
        """Whether the tool is a stub, by its name or by a pattern."""
        return (policy := self.policy(name)) is not None and policy.mode == "stub"

    def complaint_about(self, case: Case) -> str | None:
        """The complaint, if it is what this case is judged by. Other tasks keep their checks."""
        rubrics = [check.value for check in case.expect if check.kind == "judge"]
        is_about = self.complaint and any(self.complaint.strip() in text for text in rubrics)
        return self.complaint if is_about else None

    def case_for(self, run: Run) -> Case:
        """The case that a recorded run belongs to, even if the scenario has since been edited."""
        named = [case for case in self.cases if case.name == run.case]
        for case in [*named, *self.cases]:
            if case.turns == run.turns if run.turns else not case.turns and case.task == run.task:
                return case
        if named:
            return named[0]
        # The journal holds the name and the task as the scenario's patterns left them.
        mask, asked = Redactor(self.redact).data, [run.case, run.task, run.turns]
        for case in self.cases if self.redact else []:
            if mask([case.name, case.task, case.turns]) == asked:
                return case
        return Case(
            name=run.case or case_name(run.turns or run.task),
            task=run.task,
            turns=run.turns,
            expect=self.expect,
            milestones=self.milestones,
        )

    def files(self) -> list[Path]:
        """The files that the scenario names and that exist, but for `env_file`, which is secret."""
        references = [self.app, self.reset, *self.judges]
        paths = [self.task_file, self.replies]
        paths += [source_file(ref, self.folder) for ref in dict.fromkeys(references) if ref]
        paths += [self.folder / arg for arg in self.command or [] if arg.endswith((".py", ".sh"))]
        return [path for path in dict.fromkeys(paths) if path and path.is_file()]


def source_file(reference: str, folder: Path) -> Path:
    """The file that `file.py:name` names, or where `module:name` would be if it were local."""
    target = reference.rpartition(":")[0] or reference
    if target.endswith((".py", ".json")):
        return (folder / Path(target).expanduser()).resolve()
    module = folder / target.replace(".", "/")
    return module / "__init__.py" if module.is_dir() else module.with_name(f"{module.name}.py")


def case_name(task: Any, mask: Callable[[str], str] = str) -> str:
    """The task's first words and a digest of all of it, so that no other task changes it."""
    if task is None:
        return "command"
    words = "-".join(re.findall(r"[^\W_]+", mask(as_text(task))[:200].lower())[:5])[:32].strip("-")
    return f"{words or 'task'}-{digest(task, 6)}"
