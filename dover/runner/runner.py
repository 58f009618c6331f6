"""Recording and replaying a scenario's app, each time in a process of its own."""

import copy
import math
import sys
import threading
from collections.abc import Sequence
from contextlib import closing, suppress
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from dover import checks, edits
from dover.budget import Meter, Spend, tab
from dover.edits.patch import PatchSource
from dover.errors import BadInput, cancelled
from dover.project import git
from dover.project.versions import Version
from dover.runner import fidelity, replies
from dover.runner.cancellation import Cancellation
from dover.runner.consent import Consent, Permission, mistyped_stubs
from dover.runner.copies import Workspace, Workspaces, project_root
from dover.runner.environment import environment, keys_for, redactor_for, unnamed_variables
from dover.runner.launcher import Worker
from dover.runner.monitor import WorkerMonitor
from dover.runner.starts import StartPlan, note_cold_start
from dover.runtime.file_rules import translate_paths
from dover.runtime.job import Ending, WorkerJob
from dover.scenario import Case, Scenario
from dover.trace import journal
from dover.trace.cost import Cost
from dover.trace.model import Fork, Instructions, Note, Run
from dover.trace.redact import Redactor
from dover.trace.store import Store, new_id
from dover.trace.traced import Trace

if TYPE_CHECKING:
    from dover.llm import Llm

_OUTAGE_FIX = "Check the endpoint, its key and the model's name, then try again."


class Runner:
    """Threads may share one. Its methods block, and return the run, checked and stored."""

    def __init__(
        self,
        scenario: Scenario,
        store: Store | None = None,
        jobs: int = 1,
        consent: Consent = False,
        live: bool = False,
        save_replies: Path | None = None,
        attached: bool = False,
        in_place: bool = False,
        cancel: Cancellation | None = None,
    ) -> None:
        """`attached` lets the app print to standard error, and read standard input.
        With `in_place` it runs in the project itself, and not in a private copy."""
        self.scenario, self.store = scenario, store or Store()
        self.jobs = 1 if scenario.reset else jobs
        self.permission = Permission(scenario, consent)
        self._replies_file = None if live or save_replies else scenario.replies
        self._save_to, self._attached = save_replies, attached
        if save_replies and save_replies.exists() and save_replies.stat().st_size:
            replies.read(save_replies)  # Never add to a file of some other kind.
        self._in_place = in_place
        self._starts = StartPlan()
        self._slots = threading.Semaphore(self.jobs)
        self._running: set[WorkerMonitor] = set()
        self._cancelled = threading.Event()
        self._workspaces = Workspaces(scenario, self.store, in_place=in_place)
        self.version: Version | None = None
        self._own: set[str] = set()
        """The runs that this version made, whose replays can differ only by drift."""
        self._lock = threading.RLock()
        if cancel:
            cancel.on_request(self.cancel)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.cancel()

    def at(self, version: Version, scenario: Scenario | None = None) -> "Runner":
        """A runner of another version of the source, and of the `scenario` that goes with it.

        The two share their slots, consent, budget, prices and recorded replies, and are cancelled
        together.
        """
        _ = self._recorded_replies  # Each recorded reply is drawn once, whichever version asks.
        other = copy.copy(self)
        other.version, other._own = version, set()
        paying = {"budget": self.scenario.budget, "prices": self.scenario.prices}
        other.scenario = scenario.model_copy(update=paying) if scenario else self.scenario
        other._starts = StartPlan()
        if version.commit:
            other._project = self._project | {"commit": version.commit, "dirty": False}
        elif version.files:
            other._project = self._project | {"dirty": True}
        return other

    def cancel(self) -> None:
        """Kills the runs that are going, and refuses further ones."""
        with self._lock:
            self._cancelled.set()
            for monitor in self._running:
                monitor.cancel()

    def record(
        self,
        case: Case,
        amendments: Sequence[Instructions] = (),
        start: dict[str, Any] | None = None,
        *,
        meter: Meter | None = None,
        read_only: bool = False,
    ) -> Run:
        """With `start`, an earlier run's `state`, it is an experiment: like a replay, it begins
        where that run did, and writes to none of the app's checkpointers and stores.
        With `read_only` alone it writes to none either, and begins from what they now hold."""
        header = self._header(case, task=case.task, turns=case.turns)
        header.amendments, header.internal = list(amendments), start is not None or read_only
        return self._run(header, case, meter, start=start, read_only=read_only)

    def record_trace(self, trace: Trace, case: Case, *, live: bool = False) -> Run:
        """Records a run whose calls `trace` answers. With `live`, it goes on where that cannot.

        Like a replay, it writes to none of the app's checkpointers and stores.
        """
        header = self._header(case, task=case.task, turns=case.turns)
        # An empty recording gives it the guards and the stand-in keys of an unedited replay.
        guards = Run(id=trace.id, state={"keys": keys_for(trace)})
        return self._run(header, case, None, None if live else guards, start={}, trace=trace)

    def prepare(self, run: Run, fork: Fork | None) -> None:
        """Refuses a fork that does not fit, and asks for consent. `replay` does so too."""
        edits.validate(run, fork)
        if fork and self.version is None and isinstance(edits.read(fork), PatchSource):
            raise BadInput("A patch needs the patched source.", "Test it with `dover verify`.")
        self.permission.require(run, fork=fork is not None)

    def replay(
        self,
        run: Run,
        fork: Fork | None = None,
        *,
        case: Case | None = None,
        tolerant: bool | None = None,
        meter: Meter | None = None,
    ) -> Run:
        """`tolerant` serves requests that have changed. By default it holds for its own runs."""
        self.prepare(run, fork)
        case = case or self.scenario.case_for(run)
        # The journal's task is masked, and the app must be given the real one.
        masked = redactor_for(self.scenario).data([case.task, case.turns])
        asked = case if masked == [run.task, run.turns] else run
        header = self._header(case, task=asked.task, turns=asked.turns)
        header.parent, header.fork, header.amendments = run.id, fork, list(run.amendments)
        if fork is None:
            header.recorded_replies = run.recorded_replies
        elif fork.instructions:
            header.amendments.append(fork.instructions.model_copy(update={"step": fork.step}))
        elif fork.inputs:
            header.amendments.append(fork.inputs)
        tolerant = run.id in self._own if tolerant is None else tolerant
        return self._run(header, case, meter, run, tolerant)

    def _header(self, case: Case, **fields: Any) -> Run:
        scenario = self.scenario
        return Run(
            id=new_id(),
            created=datetime.now().astimezone(),
            scenario=str(scenario.path) if scenario.path else None,
            command=scenario.command,
            case=case.name,
            complaint=scenario.complaint_about(case),
            folder=None if scenario.path else str(scenario.folder),
            recorded_replies=self._replies_file is not None,
            version=self.version.name if self.version else None,
            **self._project,
            **fields,
        )

    def _run(
        self,
        header: Run,
        case: Case,
        meter: Meter | None,
        recording: Run | None = None,
        tolerant: bool = False,
        start: dict[str, Any] | None = None,
        read_only: bool = False,
        trace: Trace | None = None,
    ) -> Run:
        self.permission.check_stubs()
        if meter and any(check.kind == "judge" for check in case.expect):
            self._require_judges_price(meter)
        unedited = recording is not None and header.fork is None
        state = recording.state if recording and unedited else {}
        env = environment(
            self.scenario,
            replay=recording is not None or start is not None or read_only,
            offline=unedited or bool(self._replies_file),
            keys=[*state.get("keys", []), *state.get("secrets", [])],
        )
        job = WorkerJob(
            scenario=self.scenario.model_copy(update={"cases": []}),
            case=case,
            run=header,
            journal=self.store.path(header.id),
            recording=recording,
            trace=trace,
            start=start,
            read_only=read_only,
            rationed=bool(meter or self._replies_file or (recording and not trace)),
            consented=self.permission.given,
            tolerant=tolerant,
            may_restart=recording is not None or not self._in_place,
            env=env,
            unnamed=unnamed_variables(self.scenario),
            path=[str(Path(entry).absolute()) for entry in sys.path],
        )
        with self._slots:
            run = self._attempt(job, meter, is_first=True)
            while run is None:
                run = self._attempt(job, meter, is_first=False)
        if recording is None or job.tolerant or run.status != "error":
            self._own.add(run.id)
        if self._save_to:
            replies.save(self._save_to, run)
        return run

    def _attempt(self, job: WorkerJob, meter: Meter | None, *, is_first: bool) -> Run | None:
        """None if a command that started warm has to start again, which it then does from cold."""
        redactor = Redactor(self.scenario.redact, job.env)
        redactor.add_variables(job.unnamed)
        with self._lock:
            samples = None if job.recording and not job.run.fork else self._recorded_replies
        with self._workspaces.open(job, self.version) as workspace:
            translate_paths(redactor, workspace.job.env)
            if self._cancelled.is_set():
                raise cancelled()
            if meter and is_first:
                meter.take_replay()
            masked = Run.model_validate(redactor.record(journal.fields(job.run)))
            with closing(self.store.begin(masked)) as writer:
                ending, cost = self._run_worker(workspace.job, meter, samples, redactor)
                if ending.restart:
                    return None
                return self._conclude(job, ending, cost, meter, redactor, writer, workspace)

    def _require_judges_price(self, meter: Meter) -> None:
        if meter.budget.dollars is not None and self._judge:
            self._judge.require_price()

    def _run_worker(
        self,
        job: WorkerJob,
        meter: Meter | None,
        samples: replies.RecordedReplies | None,
        redactor: Redactor,
    ) -> tuple[Ending, Cost]:
        recheck, attached = self._starts.is_new, self._attached and job.run.fork is None
        ahead, job.why_cold = self._starts.plan(job, self.scenario)
        worker = Worker(ahead, job.env, attached=attached, recheck=recheck)
        monitor = WorkerMonitor(job, worker, meter, samples, redactor, self._timeout(job, meter))
        with self._lock:
            self._running.add(monitor)
            if self._cancelled.is_set():
                monitor.cancel()
        try:
            ending = monitor.attend()
        finally:
            with self._lock:
                self._running.remove(monitor)
        self._starts.learn(job, ending)
        if captured := monitor.captured:
            ending.outage = captured.outage
        return ending, monitor.cost

    def _conclude(
        self,
        job: WorkerJob,
        ending: Ending,
        cost: Cost,
        meter: Meter | None,
        redactor: Redactor,
        writer: journal.Writer,
        workspace: Workspace,
    ) -> Run:
        run = journal.read(job.journal)
        run.cost = cost
        if ending.bad_input and not ending.outage:
            cause, fix = map(redactor, ending.bad_input)
            if run.live_calls:  # They were paid for, and can be replayed once the input is mended.
                writer.append("end", {"status": "error", "problem": "blocked", "error": cause})
                fix += f" The steps so far are kept as run {run.id}."
            else:
                self.store.remove(run.id)
            raise BadInput(cause, fix)
        for name, value in ending:
            if name in Run.model_fields:
                setattr(run, name, value)
        workspace.conclude(run, writer, redactor)
        note_cold_start(job, ending, run, writer)
        self._note_if_nothing_captured(job, run, writer)
        for stub, tool in [] if job.run.fork else mistyped_stubs(job.scenario, run):
            text = f"The stub {stub!r} names no tool of this run, and {tool!r} really runs. A typo?"
            _add_note(run, writer, Note(kind="state", text=text))
        if job.recording is None and self._recorded_replies and self._recorded_replies.note:
            _add_note(run, writer, Note(kind="replies", text=redactor(self._recorded_replies.note)))
        if job.trace:
            for note in fidelity.conclude(job.trace, run):
                _add_note(run, writer, Note(**redactor.record(journal.fields(note))))
        if run.problem or run.error:
            run.status = "error" if run.problem else "failed"
        else:
            self._check(run, job.case, ending, meter)
        if ending.outage and run.status != "passed":
            run.status, run.problem = "error", "outage"
            run.error, run.traceback = f"{ending.outage} {_OUTAGE_FIX}", None
        end = redactor.record(journal.ending(run))
        with suppress(OSError):  # On a full disk, the journal stays as one that was interrupted.
            writer.append("end", end)
        masked = Run(id=run.id, **end)
        return run.model_copy(update={name: getattr(masked, name) for name in end})

    def _check(self, run: Run, case: Case, ending: Ending, meter: Meter | None) -> None:
        with tab() as spends:
            run.checks = checks.evaluate(
                case.expect, run, llm=lambda: self._judge, in_app=ending.checks
            )
        run.status, judging = checks.status_of(run.checks), sum(spends, Spend())
        run.cost += judging.cost
        if meter:
            meter.charge(model_calls=judging.model_calls, tokens=judging.tokens, cost=judging.cost)

    def _note_if_nothing_captured(self, job: WorkerJob, run: Run, writer: journal.Writer) -> None:
        """A command may end without ever meeting a hook, and then nothing in it can report."""
        if run.steps or run.problem or not job.scenario.command:
            return
        if job.recording and job.recording.steps:
            run.problem, run.diverged_at = "diverged", 0
            run.error = "The command ended without making the recording's first call."
            return
        note = Note(
            kind="uncaptured",
            text="No call was captured. dover sees Python processes that call a model through "
            "httpx, aiohttp, requests, urllib3 or urllib, as providers' SDKs do, or through a "
            "supported framework.",
        )
        _add_note(run, writer, note)

    def _timeout(self, job: WorkerJob, meter: Meter | None) -> float:
        scenario, recording = self.scenario, job.recording
        if "timeout" in scenario.model_fields_set:
            return scenario.timeout
        if recording is None:
            return scenario.timeout if scenario.path else math.inf
        # One fork that hangs must not use up the whole budget.
        share = meter.budget.seconds / 4 if meter else math.inf
        return max(min(scenario.timeout, share), 0 if recording.stopped else 3 * recording.seconds)

    @cached_property
    def _recorded_replies(self) -> replies.RecordedReplies | None:
        return replies.RecordedReplies(self._replies_file) if self._replies_file else None

    @cached_property
    def _project(self) -> dict[str, Any]:
        root = project_root(self.scenario)
        return {"project": str(root), **git.checkout(root)._asdict()}

    @cached_property
    def _judge(self) -> "Llm | None":
        from dover.llm import Llm

        return Llm.from_scenario(self.scenario, home=self.store.home)


def _add_note(run: Run, writer: journal.Writer, note: Note) -> None:
    run.notes.append(note)
    writer.append("note", journal.fields(note))
