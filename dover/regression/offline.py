"""Replaying a case's journals against today's code, and accepting what has changed."""

from dataclasses import dataclass, replace

from dover import checks
from dover.errors import CouldNotTell
from dover.experiments.pool import is_evidence, trouble
from dover.investigate.earlier import EarlierRuns
from dover.regression.catalogue import LoadedCase
from dover.regression.checking import CaseRunner
from dover.regression.results import CaseResult, Status
from dover.regression.variation import Change, first_change
from dover.trace import drift
from dover.trace.model import CheckResult, Run

_WORST_FIRST: list[Status] = ["changed", "regressed", "fixed", "still_failing", "passing"]
_UNJUDGED = "The journal holds no verdict on it, and no judge is asked offline."
_OTHER_VALUE = "differs from the recording, in a value that neither the clock nor chance sets."
_TIMEOUT = 60
"""Seconds. A replay waits for no model, and one hang may be in every case."""
_TRIES = 3
"""How many fresh runs an update makes in the hope of one that passes."""


@dataclass(frozen=True)
class OfflineCheck:
    """Replays a case's recordings with no model. With `update`, it accepts what has changed."""

    runner: CaseRunner
    update: bool = False
    may_record: bool = False
    """An update makes a fresh run with the model, in place of keeping the recorded replies."""

    def check(self, loaded: LoadedCase, result: CaseResult) -> None:
        recordings = loaded.pin.runs() if loaded.pin else [self._latest(loaded)]
        compared = [self._compare(loaded, recording, result) for recording in recordings]
        worst = min(compared, key=lambda one: _WORST_FIRST.index(one.status))
        for name in ("status", "detail", "step", "diff", "run"):
            setattr(result, name, getattr(worst, name))
        is_news = result.status in ("changed", "regressed", "fixed")
        if self.may_record and result.status != "passing":
            run = self._fresh(loaded, result)
            # A mended tool changes no request, so only a fresh run shows that a failure is gone.
            if is_news or run.status == "passed":
                result.detail = result.detail if is_news else "A fresh run passes."
                self._accept(loaded, [run], result)
        elif self.update and is_news:
            self._accept(
                loaded, [self._with_new_requests(loaded, run) for run in recordings], result
            )

    def _latest(self, loaded: LoadedCase) -> Run:
        stored = EarlierRuns(self.runner.store, loaded.scenario)
        for run in stored.of(loaded.case, ["passed", "failed"], 1):
            return run
        raise CouldNotTell(
            "This task has no recording to replay.",
            "Make one with `dover record`, and keep it with `dover pin`.",
        )

    def _compare(self, loaded: LoadedCase, recording: Run, result: CaseResult) -> CaseResult:
        replay = self._replay(loaded, recording, tolerant=False)
        result.seconds += replay.seconds
        found = CaseResult(name=result.name, status="changed", run=replay.id)
        if replay.problem == "diverged":
            found.step, words, found.diff = _first_change(replay)
            found.detail = f"Step {found.step}: {words}"
            return found
        if change := self._change_in_values(loaded, recording, replay):
            found.diff, found.detail = change.diff, f"How the run ends {_OTHER_VALUE}"
            if step := change.step:
                found.step = step.index
                what = f"call of {step.name} by" if step.kind == "tool" else f"{step.kind} step of"
                found.detail = f"Step {step.index}: A {what} {step.agent} {_OTHER_VALUE}"
            return found
        if (
            replay.status == "unchecked"
            and _has_judge(loaded)
            and _output_differs(recording, replay)
        ):
            found.detail = "The output differs from the one that the judge saw."
            found.diff = drift.diff(recording.output, replay.output)
            return found
        if not is_evidence(replay):
            raise CouldNotTell(trouble(replay))
        result.passed, result.total = result.passed + (replay.status == "passed"), result.total + 1
        found.status, found.detail = _outcome(recording, replay)
        if found.status in ("passing", "still_failing"):
            self.runner.store.remove(replay.id)
            found.run = None
        elif _output_differs(recording, replay):
            found.diff = drift.diff(recording.output, replay.output)
        return found

    def _change_in_values(self, loaded: LoadedCase, recording: Run, replay: Run) -> Change | None:
        def again() -> Run:
            second = self._replay(loaded, recording, tolerant=True)
            self.runner.store.remove(second.id)
            if second.problem:
                raise CouldNotTell(trouble(second))
            return second

        def ending(run: Run) -> str:
            """The checks judge the rest of it afresh."""
            return run.error or (run.output if _has_judge(loaded) else "")

        if replay.problem:
            return None
        alike = drift.steady(ending(recording)) == drift.steady(ending(replay))
        return first_change(recording, replay, again, ending if alike else lambda _: "")

    def _replay(self, loaded: LoadedCase, recording: Run, *, tolerant: bool) -> Run:
        """A judge is a model, so its recorded verdict stands for as long as the output does."""
        case = loaded.case
        own = [check for check in case.expect if check.kind != "judge"]
        unjudged = replace(loaded, case=case.model_copy(update={"expect": own}))
        if "timeout" not in loaded.scenario.model_fields_set and 3 * recording.seconds < _TIMEOUT:
            hurried = loaded.scenario.model_copy(update={"timeout": _TIMEOUT})
            unjudged = replace(unjudged, scenario=hurried)
        replay = self.runner.run(unjudged, recording, tolerant=tolerant)
        if _has_judge(loaded) and not replay.error:
            stands = tolerant or not _output_differs(recording, replay)
            verdicts = {result.check: result for result in recording.checks if stands}
            replay.checks += [
                verdicts.get(name) or CheckResult(check=name, passed=None, message=_UNJUDGED)
                for name in (str(check) for check in case.expect if check.kind == "judge")
            ]
            replay.status = checks.status_of(replay.checks)
        return replay

    def _accept(self, loaded: LoadedCase, runs: list[Run], result: CaseResult) -> None:
        if not all(map(is_evidence, runs)):
            result.add(
                "It was not updated, because the recorded replies no longer fit. "
                "--update without --offline records new ones."
            )
            return
        if loaded.pin:
            if loaded.pin.manifest.edits and not runs[1:]:
                copy = loaded.pin.keep_copy(self.runner.store)
                result.add(f"The pin's edit was of the old run. Both are kept in {copy}.")
            loaded.pin.write(loaded.scenario, runs)
        else:
            self.runner.store.add(runs[0])
        passes = runs[0].status == "passed"
        result.status, result.updated = "passing" if passes else "still_failing", True
        result.add("Accepted." if passes else f"Accepted, as a failure. {runs[0].why_it_failed}")

    def _with_new_requests(self, loaded: LoadedCase, recording: Run) -> Run:
        """Today's requests with the recorded replies, as a recording in the old one's place."""
        replay = self._replay(loaded, recording, tolerant=True)
        if (end := replay.diverged_at) is not None and end == len(replay.steps):
            # Perhaps the app now ends sooner, and needs no reply that is not here.
            shorter = Run(**dict(recording) | {"steps": recording.steps[:end], "stopped": False})
            self.runner.store.remove(replay.id)
            replay = self._replay(loaded, shorter, tolerant=True)
        self.runner.store.remove(replay.id)
        same = {"parent", "fork", *(("id",) if loaded.pin else ())}
        return replay.model_copy(update={name: getattr(recording, name) for name in same})

    def _fresh(self, loaded: LoadedCase, result: CaseResult) -> Run:
        runs = []
        for _ in range(_TRIES):
            runs.append(run := self.runner.run(loaded, paid=result.cost))
            result.tokens, result.seconds = result.tokens + run.tokens, result.seconds + run.seconds
            result.cost += run.cost
            if run.status == "passed":
                break
        if not (told := list(filter(is_evidence, runs))):
            raise CouldNotTell(f"{result.detail} It was not updated. {trouble(run)}")
        return told[-1]


def _first_change(replay: Run) -> tuple[int | None, str, str]:
    """Where a replay diverged: the step, what happened in words, and a diff."""
    for note in replay.notes:
        if note.kind == "changed":
            return replay.diverged_at, note.text, note.diff
    return replay.diverged_at, replay.error or "", ""


def _has_judge(loaded: LoadedCase) -> bool:
    return any(check.kind == "judge" for check in loaded.case.expect)


def _output_differs(recording: Run, replay: Run) -> bool:
    return drift.steady(recording.output) != drift.steady(replay.output)


def _outcome(recording: Run, replay: Run) -> tuple[Status, str]:
    """The status of a replay that made the same calls as its recording, and the reason."""
    if (recording.status, replay.status) == ("failed", "passed"):
        return "fixed", "The recorded failure now passes."
    if replay.status == "passed":
        return "passing", ""
    if recording.status == "passed":
        return (
            "regressed",
            f"The recorded run passed, and its replay does not. {replay.why_it_failed}",
        )
    if replay.error and drift.steady(replay.error) != drift.steady(recording.error or ""):
        return "changed", f"It now fails in another way. {replay.error}"
    return "still_failing", replay.why_it_failed
