"""The tools. A class's docstring and fields are what the assistant reads, so keep them short."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, ClassVar, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from dover.errors import BadInput
from dover.findings import words
from dover.investigate import Progress
from dover.locators import Ranking
from dover.mcp import answers
from dover.mcp.jobs import ToolJob
from dover.mcp.limits import Limits
from dover.mcp.paging import Fields, ToolAnswer
from dover.report.masking import masked
from dover.scenario import Scenario, load
from dover.service import (
    debugging,
    locating,
    pinning,
    reading,
    running,
    setting_up,
    verifying,
)
from dover.service.inputs import scenario_of
from dover.trace.model import Run
from dover.trace.store import Store

K = TypeVar("K")

RunName = Annotated[str, Field(description="A run's id, `last`, or a journal, log or trace file.")]
Failure = Annotated[str | None, Field(description="A failed run or trace. Default: run the tasks.")]
ScenarioPath = Annotated[str, Field(description="A scenario file.")]
OtherScenario = Annotated[
    str | None, Field(description="Default: the run's own. A trace needs one.")
]
Pick = Annotated[str | None, Field(description="Which run of a file that holds several.")]
Complaint = Annotated[
    str | None, Field(description="What was wrong, in words, in place of the scenario's `expect`.")
]
Report = Annotated[str | None, Field(description="Where to write the HTML report.")]
Offset = Annotated[int, Field(ge=0, description="The `next_offset` of the page before.")]
Wait = Annotated[
    float, Field(ge=0, le=3600, description="Seconds to wait before answering with a job's id.")
]


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    read_only: ClassVar[bool] = False


class Operation(Arguments):
    """A tool that calls the service. It runs as a job."""

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        raise NotImplementedError


class PagedOperation(Operation):
    read_only = True

    offset: Offset = 0

    def continues(self, earlier: "PagedOperation") -> bool:
        """Whether it asks for a later page of the same answer."""
        same = dict(self) == dict(earlier) | {"offset": self.offset}
        return same and type(self) is type(earlier) and self.offset > earlier.offset


class RunsTheApp(Operation):
    wait: Wait = 20
    # The library takes these, so an assistant may try them. `Limits.narrowed` answers for them.
    yes: SkipJsonSchema[bool | None] = None
    fix: SkipJsonSchema[bool | None] = None
    live: SkipJsonSchema[bool | None] = None
    jobs: SkipJsonSchema[Annotated[int, Field(ge=1)] | None] = None

    def within(self, limits: Limits) -> Limits:
        return limits.narrowed(self.jobs, yes=self.yes, fix=self.fix, live=self.live)


class InitTool(Operation):
    """Write a scenario file, which names the app, a task that it gets wrong and the right answer.
    Start here if the project has none. The app is not run."""

    app: str = Field(".", description="A Python file, file.py:name, or a folder to search.")
    task: str | None = Field(None, description="What to ask the app: text, or a JSON object.")
    expect: str | None = Field(None, description="The right answer, or a check: {contains: TEXT}.")
    out: str = "scenario.yaml"

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        for place in (self.app, self.app.rpartition(":")[0]):
            limits.path(place)
        out = limits.path(self.out)
        if out.suffix not in (".yaml", ".yml"):
            raise BadInput(f"The scenario {out} is YAML.", "End its name with .yaml.")
        written = setting_up.init(self.app, out, task=self.task, expect=self.expect)
        return ToolAnswer(
            f"Wrote {out} for {written.app}, {written.what}.",
            {"scenario": str(out), "to_do": written.to_do or None},
            [f"Make a first run: {answers.call('record', scenario=str(out))}"],
        )


class RecordTool(RunsTheApp):
    """Run the app once for real, record every step, and check the answer."""

    scenario: ScenarioPath
    case: str | None = Field(None, description="The task's name. Default: the first.")

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        scenario, live = limits.scenario(self.scenario), self.within(limits).live
        job.report("running the app")
        return answers.of_run(
            running.record(scenario, case=self.case, live=live, cancel=job.cancel)
        )


class RunsTool(PagedOperation):
    """List the recorded runs, newest first."""

    all: bool = Field(False, description="List dover's replays and trials too.")

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        unreadable: dict[str, str] = {}
        runs = [*reading.list_runs(everything=self.all, unreadable=unreadable)]
        return answers.of_runs(runs, unreadable)


class ShowTool(PagedOperation):
    """Read a run: why it failed, and its steps with their file:line. Long texts are cut; `step`
    gives one step whole, with its prompt and where that is written."""

    run: RunName = "last"
    step: int | None = None
    field: Literal["task", "output", "traceback"] | None = Field(None, description="Give it whole.")
    pick: Pick = None

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        found = reading.find(limits.run(self.run), self.pick)
        found.project = found.project if limits.is_about_the_project(found) else None
        run, _ = _masked(found, Ranking(method="", suspects=[]), limits)
        if self.step is not None:
            return answers.of_step(run, self.step)
        if self.field:
            return answers.of_field(run, self.field)
        return answers.of_run(run, _named(self.run, self.pick, run))


class LocateTool(PagedOperation):
    """Rank a run's steps by how likely each is the cause. It is a quick guess that runs no app."""

    run: RunName = "last"
    method: str | None = Field(None, description="graph, rules or ranker need no model.")
    answer: str | None = Field(None, description="The right answer, for a judge model.")
    ranker: str | None = Field(None, description="A file from `dover train`.")
    tracer: str | None = Field(None, description="A trained tracer's folder, for that method.")
    pick: Pick = None

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        job.report("ranking the steps")
        located = locating.locate(
            limits.run(self.run),
            method=self.method,
            pick=self.pick,
            answer=self.answer,
            ranker=limits.optional_path(self.ranker),
            tracer=limits.optional_path(self.tracer),
        )
        run, ranking = _masked(located.run, located.ranking, limits)
        return answers.of_ranking(run, ranking, _named(self.run, self.pick, run))


class ReplayTool(RunsTheApp):
    """Test a hunch: serve a run from its recording up to one change, then go on live. It has no
    control, so prove a fix with verify."""

    run: RunName = "last"
    edit: dict[int, str] | None = Field(None, description='{"STEP": "its new output"}')
    from_step: int | None = Field(None, description="Run this step and all after it live.")
    instruct: dict[str, str] | None = Field(None, description='{"AGENT": "added instructions"}')
    describe: dict[str, str] | None = Field(None, description='{"TOOL": "its new description"}')
    repeat: int = Field(1, ge=1)
    scenario: OtherScenario = None
    pick: Pick = None

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        limits, scenario = self.within(limits), limits.optional_path(self.scenario)
        most = _scenario_for(self.run, self.pick, scenario, limits).budget.replays
        if self.repeat > most:
            raise BadInput(
                f"`repeat` is {self.repeat:,}, and the scenario's budget is {most:,} replays.",
                "Ask for fewer.",
            )
        job.report("replaying")
        runs = running.replay(
            self.run,
            edit=_only_pair(self.edit),
            from_step=self.from_step,
            instruct=_only_pair(self.instruct),
            describe=_only_pair(self.describe),
            repeat=self.repeat,
            scenario=scenario,
            pick=self.pick,
            jobs=limits.jobs,
            consent=limits.consent,
            live=limits.live,
            cancel=job.cancel,
        )
        return answers.of_replays(runs)


class DebugTool(RunsTheApp):
    """Find a failure's root cause, with its file:line, by testing edits against a control. It may
    replay the app dozens of times, within the scenario's budget. Your files do not change."""

    scenario: ScenarioPath
    run: Failure = None
    pick: Pick = None
    complaint: Complaint = None
    protocol: Literal["dover", "paper"] = Field("dover", description="Luck can meet `paper`.")
    dry_run: bool = Field(False, description="Give the plan and its cost, and run nothing.")
    fresh: bool = Field(False, description="Do not resume interrupted work.")
    ranker: str | None = Field(None, description="A file from `dover train`.")
    report: Report = None

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        scenario = limits.scenario(self.scenario)
        runs = [] if self.run is None else [limits.run(self.run)]
        options = self.within(limits).options(self.report)
        ranker = limits.optional_path(self.ranker)
        options = replace(options, fresh=self.fresh, protocol=self.protocol, ranker=ranker)
        if self.dry_run:
            return answers.of_plan(
                debugging.plan(scenario, runs, options, self.complaint, self.pick)
            )
        found = debugging.debug(
            scenario,
            runs,
            options,
            complaint=self.complaint,
            pick=self.pick,
            on_progress=lambda progress: job.report(_in_words(progress)),
            cancel=job.cancel,
        )
        return answers.of_investigation(found)


class VerifyTool(RunsTheApp):
    """Prove whether a change of the source mends a failure or is luck, and which tasks it breaks.
    It compares the working tree with a commit, or the tree plus `patch` with the tree. Call it
    before you say that anything is fixed. Your files do not change."""

    scenario: ScenarioPath
    run: Failure = None
    pick: Pick = None
    against: str | None = Field(None, description="The commit of the old code. Default: HEAD.")
    patch: str | None = Field(None, description="A unified diff not yet applied: text or a file.")
    complaint: Complaint = None
    report: Report = None

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        scenario, run = limits.scenario(self.scenario), self.run and limits.run(self.run)
        options = self.within(limits).options(self.report)
        if self.against and self.against.lstrip().startswith("-"):
            raise BadInput(f"{self.against!r} is an option.", "Name a commit, a branch or a tag.")
        with _patch_file(self.patch, limits) as patch:
            if patch:
                limits.check_patch(load(scenario, needs_task=False), patch)
            found = verifying.verify(
                scenario,
                run or None,
                options,
                against=self.against,
                patch=patch,
                complaint=self.complaint,
                pick=self.pick,
                on_progress=lambda progress: job.report(_in_words(progress)),
                cancel=job.cancel,
            )
        return answers.of_verification(found, is_applied=patch is None)


class PinTool(Operation):
    """Keep a run as a regression test that can be committed. After verify, pin its
    `passing_run`."""

    run: RunName = "last"
    name: str | None = Field(None, description="The pin's folder. Default: from its task.")
    out: str = Field(str(pinning.DEFAULT_FOLDER), description="The folder of pins.")
    scenario: OtherScenario = None
    pick: Pick = None

    def perform(self, limits: Limits, job: ToolJob) -> ToolAnswer:
        scenario, out = limits.optional_path(self.scenario), limits.pins(self.out)
        _scenario_for(self.run, self.pick, scenario, limits)  # Refuses one outside the project.
        try:
            pins = pinning.pin(
                self.run,
                out=out,
                name=self.name,
                scenario_file=scenario,
                pick=self.pick,
                on_trace=job.report,
                cancel=job.cancel,
            )
        except pinning.WouldLose as error:  # Only the user may agree to a loss.
            fix = "Keep both with another --name, or ask the user to replace it in a terminal."
            raise BadInput(error.cause, fix) from None
        return answers.of_pins(pins, out)


class JobTool(Arguments):
    """Wait for a job, and get its progress, its result, or a further page of that."""

    read_only = True

    job: str
    wait: Wait = 45
    offset: Offset = 0


class CancelTool(Arguments):
    """Stop a job and its runs. A debug or a verify resumes if it is called again."""

    job: str


TOOLS: dict[str, type[Arguments]] = {
    "init": InitTool,
    "record": RecordTool,
    "runs": RunsTool,
    "show": ShowTool,
    "locate": LocateTool,
    "replay": ReplayTool,
    "debug": DebugTool,
    "verify": VerifyTool,
    "pin": PinTool,
    "job": JobTool,
    "cancel": CancelTool,
}


def _scenario_for(reference: str, pick: str | None, given: Path | None, limits: Limits) -> Scenario:
    """The scenario given, or else the run's own, if that is one of this project's."""
    limits.run(reference)
    if given:
        scenario = load(given, needs_task=False)
    else:
        limits.check_origin(run := Store().find(reference, pick))
        scenario = scenario_of(run)
    limits.check_files(scenario)
    return scenario


def _masked(run: Run, ranking: Ranking, limits: Limits) -> tuple[Run, Ranking]:
    """A log is masked before any text of it is cut, since half of a secret is not recognised."""
    return (run, ranking) if run.origin == "dover" else masked(run, ranking, limits.redactor())


def _named(reference: str, pick: str | None, run: Run) -> Fields:
    """How a later call can name the run. `last` will move on."""
    return {"run": reference, "pick": pick} if Path(reference).is_file() else {"run": run.id}


def _only_pair(given: dict[K, str] | None) -> tuple[K, str] | None:
    if given and len(given) > 1:
        raise BadInput("A replay takes one change.", "Replay with one, then fork the run it makes.")
    return next(iter(given.items())) if given else None


def _in_words(progress: Progress) -> str:
    return f"{progress.doing} ({words.spending(progress.spent)})"


@contextmanager
def _patch_file(patch: str | None, limits: Limits) -> Iterator[Path | None]:
    if patch is None or "\n" not in patch:
        yield limits.optional_path(patch)
        return
    with TemporaryDirectory(prefix="dover-") as folder:
        (file := Path(folder, "given.patch")).write_bytes(patch.encode(errors="replace"))
        yield file
