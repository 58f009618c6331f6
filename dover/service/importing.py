"""Making a recording of a log, so that it can stand wherever a run does."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dover.errors import BadInput, CouldNotTell
from dover.project.tools import unhookable_stubs
from dover.project.versions import Version
from dover.runner import Runner
from dover.runner.cancellation import Cancellation
from dover.runner.consent import Consent
from dover.runtime import refusals
from dover.scenario import Case, Scenario, ToolPolicy, load
from dover.scenario.model import case_name
from dover.service.inputs import RunReference
from dover.text import as_text, digest
from dover.trace import drift, journal
from dover.trace.model import Effect, Run
from dover.trace.redact import Redactor
from dover.trace.store import Store, is_log
from dover.trace.traced import LIKELIER_TASK, Trace, Turn

_MOST_ATTEMPTS = 8


def find(reference: RunReference, store: Store, pick: str | None = None) -> Run | Trace:
    """A recording, or the trace in a log."""
    if is_log(reference):
        from dover.trace.importers.calls import read_trace

        return read_trace(Path(reference), pick)
    return store.find(reference)


def sketch(found: Run | Trace) -> Run:
    """What a trace's recording will be like, for a plan that runs nothing."""
    if isinstance(found, Run):
        return found
    steps = [each.step.model_copy(update={"effect": Effect(key="")}) for each in found.steps]
    return Run(id=found.id, task=found.turns[0].text, steps=steps)


def scenario_for(log: Run | Trace, path: str | Path | None) -> Scenario:
    if path is None:
        raise BadInput(
            f"Run {log.id} is an imported log, which cannot be replayed without its app.",
            "Write a scenario with `dover init`, and name it with --scenario FILE.",
        )
    return load(path, needs_task=False)


def step_in(recording: Run, trace: Trace, index: int) -> int:
    """The recording's step for one of its trace's, numbered as `dover show` numbers a log's."""
    if recording.trace and recording.trace.steps != len(trace.steps):
        trace = trace.last_turn or trace
    for step in reversed(recording.steps):
        position = step.effect.traced if step.effect else None
        traced = None if position is None else trace.steps[position]
        if traced and (traced.trace, traced.step.index) == (trace.id, index):
            return step.index
    raise BadInput(
        f"Step {index} of the trace answered no call of the app. {recording.error or ''}".strip(),
        f"Choose a step from `dover show {recording.id}`, and replay that run.",
    )


@dataclass(frozen=True)
class TraceRecorder:
    """Runs a scenario's app against traces."""

    scenario: Scenario
    store: Store
    live: bool = False
    """Where a trace has no answer, the run goes on with the model and the tools."""
    consent: Consent = False
    version: Version | None = None
    cancel: Cancellation | None = None

    def usable(self, found: Run | Trace, say: Callable[[str], None] = lambda text: None) -> Run:
        """The run itself, or a recording of the trace that is fit to be forked."""
        if isinstance(found, Run):
            return found
        say("running the app against the trace")
        run = self.record(found)
        if run.problem:
            raise CouldNotTell(
                f"{run.trace} {run.error}", f"`dover show {run.id}` has the details."
            )
        say(str(run.trace))
        return run

    def record(self, trace: Trace) -> Run:
        """The stored recording. It has a `problem` if the trace could not answer the app."""
        self._refuse_unhooked_tools(trace)
        # With no policy and no consent, not even a second process may run a tool.
        with self._runner(self.scenario.model_copy(update={"tools": {}}), False) as runner:
            trace, case, run = self._best_attempt(runner, trace)
        if self.live and run.stopped and run.problem in ("diverged", "unanswered"):
            with self._runner(self.scenario, self._has_consent(trace)) as runner:
                run = runner.record_trace(trace, case, live=True)
        return self._named(run, trace)

    def _runner(self, scenario: Scenario, consent: bool) -> Runner:
        runner = Runner(scenario, self.store, consent=consent, live=True, cancel=self.cancel)
        return runner.at(self.version) if self.version else runner

    def _has_consent(self, trace: Trace) -> bool:
        if not callable(self.consent):
            return self.consent
        tools = [name for name in _tools(trace) if self.scenario.policy(name) is None]
        return bool(tools) and self.consent(tools)

    def _best_attempt(self, runner: Runner, thread: Trace) -> tuple[Trace, Case, Run]:
        """A trace does not say in which form the app takes its task, so each is tried in turn."""
        queue = [
            (trace, tasks)
            for trace in filter(None, [thread, thread.last_turn])
            for tasks in _distinct(_task_forms(trace, self.scenario))
        ]
        attempts: list[tuple[Trace, Case, Run]] = []
        refused: list[BadInput] = []
        while queue and len(attempts) < _MOST_ATTEMPTS:
            trace, tasks = queue.pop(0)
            try:
                run = runner.record_trace(trace, case := self._case(tasks))
            except BadInput as error:
                refused.append(error)
                continue
            self.store.remove(run.id)
            attempts.append((trace, case, run))
            if run.problem != "diverged":
                break
            if likelier := run.state.pop(LIKELIER_TASK, None):
                before, _, after = tasks[0].partition(likelier)
                later = [_between(before, task, after) for task in tasks[1:]]
                queue.insert(0, (trace, [likelier, *later]))
        if not attempts:
            raise refused[0] if refused else _no_task(thread)
        return max(attempts, key=lambda attempt: _progress(attempt[2]))

    def _case(self, tasks: list[Any]) -> Case:
        asked = Run(id="", turns=tasks) if tasks[1:] else Run(id="", task=tasks[0])
        asked.case = case_name(asked.turns or asked.task, Redactor(self.scenario.redact))
        case = self.scenario.case_for(asked)
        return case.model_copy(update={"task": asked.task, "turns": asked.turns})

    def _named(self, run: Run, trace: Trace) -> Run:
        """Stores the run under an id that the same trace and app always give. An interrupted
        investigation then resumes, and `pin` finds one that has ended."""
        self.store.remove(run.id)
        calls = [
            (step.effect.key, step.text, journal.fields(step.effect.request))
            for step in run.steps
            if step.effect and step.effect.request and step.kind in ("model", "tool")
        ]
        content = drift.blanked(as_text([calls, run.output, run.problem]))
        run_id = f"r{digest([trace.id, run.scenario, run.task, run.turns, content], 9)}"
        run = run.model_copy(update={"id": run_id, "version": None})
        self.store.add(run)
        return run

    def _refuse_unhooked_tools(self, trace: Trace) -> None:
        """Such a tool would run before anything noticed."""
        stubs = dict.fromkeys(_tools(trace), ToolPolicy(mode="stub"))
        as_stubs = self.scenario.model_copy(update={"tools": stubs})
        if names := unhookable_stubs(as_stubs):
            raise refusals.unhooked_in_trace(names)


def _no_task(trace: Trace) -> BadInput:
    return BadInput(
        f"The trace {trace.id} lacks step 0, the task: its inputs are hidden or were cut off.",
        "Export it with its inputs, or write the task in the scenario and leave the trace out.",
    )


def _distinct(forms: Iterable[list[Any]]) -> Iterable[list[Any]]:
    return {digest(tasks): tasks for tasks in forms}.values()


def _tools(trace: Trace) -> list[str]:
    steps = (each.step for each in trace.steps if each.within is None)
    return [*dict.fromkeys(step.name for step in steps if step.kind == "tool" and step.name)]


def _progress(run: Run) -> tuple[bool, int, bool]:
    served = sum(step.kind in ("model", "tool") for step in run.steps)
    return run.problem is None, served, "crashed" not in (run.error or "")


def _between(before: str, task: Any, after: str) -> Any:
    return task.removeprefix(before).removesuffix(after) if isinstance(task, str) else task


def _task_forms(trace: Trace, scenario: Scenario) -> Iterator[list[Any]]:
    """The turns with which the app may have been called, likeliest first."""
    forms = [[*filter(None, _forms(turn, trace.by_framework))] for turn in trace.turns]
    if scenario.command:  # It reads any later turns by itself, and may have its task built in.
        built_in = [None] if any(each.prompt for each in trace.steps) else []
        forms = [[form for form in forms[0] if isinstance(form, str)] or built_in]
    if not all(forms):
        return
    # What a person answered to a run that had paused need not be a turn.
    if asked := [
        each[0] for each, turn in zip(forms, trace.turns, strict=False) if not turn.resumes
    ]:
        yield asked
    for rank in range(max(map(len, forms))):
        yield [each[min(rank, len(each) - 1)] for each in forms]
    said = [each.step for each in trace.steps if each.step.agent != "system"]
    turns = [step.text for step in said if step.kind in ("task", "human")]
    if turns[1:] and not scenario.command:
        yield turns
    opening = as_text([trace.turns[0].text, trace.turns[0].input])
    for tasks in (case.turns or [case.task] for case in scenario.cases):
        # `opening` is JSON, so the task is looked for with JSON's escapes.
        if isinstance(tasks[0], str) and as_text([tasks[0]])[2:-2] in opening:
            yield tasks
        elif isinstance(tasks[0], dict) and len(tasks[0]) == 1:  # The tracer may have lost the key.
            yield [dict.fromkeys(tasks[0], turn.text) for turn in trace.turns]


def _forms(turn: Turn, by_framework: bool) -> Iterator[Any]:
    given = turn.input
    values = list(given.values()) if isinstance(given, dict) else [given]
    messages = given.get("messages") if isinstance(given, dict) and not values[1:] else given
    if isinstance(messages, list) and len(messages) == 1 and isinstance(messages[0], dict):
        yield messages[0].get("content") or turn.text
    elif isinstance(given, dict) and given and (by_framework or values[1:]):
        yield from (given, turn.text, values[0]) if values[1:] else (given, values[0], turn.text)
    elif values and values[0] not in (None, "", []):
        yield from (values[0], turn.text, given)
    else:
        yield turn.text
