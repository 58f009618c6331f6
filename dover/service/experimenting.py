"""The operation behind the editor of `dover view`: one edit made by hand, judged and stored."""

from collections.abc import Callable
from contextlib import nullcontext
from datetime import UTC, datetime

from dover.budget import UNLIMITED, Meter, Spend
from dover.edits import validate
from dover.errors import BadInput, DoverError, OverBudget
from dover.experiments.resume import open_ledger
from dover.findings.archive import HandExperiments
from dover.findings.by_hand import HandExperiment
from dover.investigate.by_hand import replay_beside_control, untried
from dover.runner import Runner
from dover.runner.cancellation import Cancellation
from dover.runner.consent import Consent, unconsented
from dover.runner.copies import why_in_turn
from dover.runner.environment import redactor_for
from dover.service import complaints, judging
from dover.service.inputs import require_positive, scenario_of
from dover.service.running import meter_for
from dover.trace.model import Fork, Run
from dover.trace.store import Store

_TRIES = 20
"""Room in the budget for each replay, since one that tells nothing is tried again."""


class EditTest:
    """Checks an edit and stores it as `made`. Nothing runs until `carry_out`.

    The same edit as that of an experiment that was cut short resumes it.
    """

    def __init__(self, run: Run, fork: Fork, *, repeat: int, live: bool = False) -> None:
        require_positive(repeat=repeat)
        if not fork.live and fork.text in (None, run.step(fork.step).text):
            raise BadInput("That changes nothing.", "Edit the step, or run it afresh.")
        validate(run, fork)
        self._run, self._fork, self._live = run, fork, live
        self._store = Store()
        self._scenario = complaints.as_last_judged(scenario_of(run), run, self._store)
        if self._scenario.complaint:
            judging.require_judge(self._scenario, self._store)
        self._meter: Meter | None = None
        self._mask, self._archive = redactor_for(self._scenario), HandExperiments(self._store.home)
        masked = Fork.model_validate(self._mask.data(fork.model_dump(mode="json")))
        same = (made for made in self._archive.of(run.id) if made.result.fork == masked)
        earlier = next((made for made in same if made.is_open), None)
        recorded = bool(self._scenario.replies) and not live
        self.made = HandExperiment(
            number=earlier.number if earlier else self._archive.take_number(),
            created=earlier.created if earlier else datetime.now(UTC),
            repeat=repeat,
            result=earlier.result if earlier else untried(run, masked),
            unchecked=not self._scenario.case_for(run).expect,
            resumable=not recorded,
            masked=masked != fork,
            spent=earlier.spent if earlier else Spend(),
        )
        if self._scenario.complaint:
            self.note(f"A model judges the replays by the complaint: {self._scenario.complaint}")
        if recorded:
            self.note("The model's replies are recorded samples; `--live` calls the model.")
        self._archive.save(self.made)

    @property
    def tools(self) -> list[str]:
        """The tools that the replays might call, and that have no policy."""
        return unconsented(self._scenario, self._run)

    @property
    def spent(self) -> Spend:
        """So far, with what it had spent before it was resumed."""
        return self._meter.spent if self._meter else self.made.spent

    def note(self, *texts: str) -> None:
        self.made.notes = list(dict.fromkeys([*self.made.notes, *map(self._mask, texts)]))

    def carry_out(
        self, *, jobs: int, consent: Consent, on_run: Callable[[Run], None], cancel: Cancellation
    ) -> None:
        """However it ends, `made` is stored with the pairs that ended, and why the rest did not."""

        def watch(replay: Run) -> None:
            self.note(*why_in_turn(replay))
            on_run(replay)

        self.made.state = "error"
        try:
            self._replay(jobs, consent, watch, cancel)
        except (DoverError, OSError) as error:
            if not cancel.requested:
                self.note(*str(error).splitlines())
        finally:
            if cancel.requested and self.made.state == "error":
                self.made.state = "cancelled"
            self.made.spent = self.spent
            self._archive.save(self.made)

    def _replay(
        self, jobs: int, consent: Consent, on_run: Callable[[Run], None], cancel: Cancellation
    ) -> None:
        made, scenario, run, fork = self.made, self._scenario, self._run, self._fork
        resuming = open_ledger(self._store, scenario, ["by hand", made.number])
        with (
            Runner(scenario, jobs=jobs, consent=consent, live=self._live, cancel=cancel) as runner,
            resuming if made.resumable else nullcontext() as ledger,
        ):
            runner.prepare(run, fork)
            meter = self._meter = meter_for(scenario, 2 * made.repeat * _TRIES) or Meter(UNLIMITED)
            found, stopped = replay_beside_control(
                runner, run, fork, made.repeat, meter, ledger, on_run=on_run
            )
            found.number, found.fork = made.number, made.result.fork
            found.note, made.result = self._mask(found.note), found
            if stopped is None:
                made.state = "done"
                if ledger:
                    ledger.clear()  # What is finished is never reused.
            elif not cancel.requested:
                self.note(stopped.sentence if isinstance(stopped, OverBudget) else stopped.cause)
