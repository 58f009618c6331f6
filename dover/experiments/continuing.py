"""Going on with a replay that an outage cut short, so that its tools do not run a second time."""

from contextlib import suppress

from dover.budget import Meter
from dover.edits import Resample
from dover.experiments.pool import Arm
from dover.experiments.resume import Ledger
from dover.runner import Runner
from dover.trace.model import Note, Run, Step

_NOTE = (
    "An outage cut this replay short, and it went on later. The tools that it had run were then "
    "served, so any state that they keep was missing unless their policy is `rerun`."
)


class ContinuingStart:
    """Stands in for an arm's `start`. It begins a new replay only when none waits to go on."""

    def __init__(self, arm: Arm, runner: Runner, meter: Meter, ledger: Ledger) -> None:
        self._arm, self._start_afresh = arm, arm.start
        self._runner, self._meter, self._ledger = runner, meter, ledger
        self._waiting = ledger.cut_short(arm.key)

    def __call__(self) -> Run:
        try:
            cut = self._waiting.pop()  # Threads share the list, so it is not tested first.
        except IndexError:
            cut = None
        run = self._go_on(cut) if cut else self._start_afresh()
        if _can_go_on(run):
            self._ledger.enter_cut_short(self._arm.key, run)
            self._waiting.append(run)
        return run

    def _go_on(self, cut: Run) -> Run:
        """Forks `cut` at the call that failed, and stores the two as one replay in its place."""
        failed = _failed_call(cut)
        fork = Resample(step=failed.index).fork() if failed else None
        rest = self._runner.replay(cut, fork, tolerant=True, meter=self._meter)
        earlier = {step.effect.key: step for step in cut.steps if step.effect}
        for step in rest.steps:
            if step.source == "served" and step.effect and step.effect.key in earlier:
                first = earlier[step.effect.key]
                step.source, step.usage, step.seconds = first.source, first.usage, first.seconds
        rest.parent, rest.fork, rest.cost = cut.parent, cut.fork, cut.cost + rest.cost
        rest.notes.append(Note(kind="state", text=_NOTE))
        self._runner.store.add(rest)
        if rest.problem not in ("interrupted", "budget"):
            self._runner.store.remove(cut.id)
            with suppress(ValueError):  # An earlier command may have lost it.
                self._arm.lost.remove(cut)
        return rest


def _can_go_on(run: Run) -> bool:
    """Whether it ran a tool, and then lost the app's model or the judge."""
    was_not_judged = run.status == "unchecked" and bool(run.checks)
    ran_a_tool = any(step.kind == "tool" and step.source == "live" for step in run.steps)
    return ran_a_tool and (was_not_judged or _failed_call(run) is not None)


def _failed_call(run: Run) -> Step | None:
    """The model call that an outage took. A stream that ran dry has no error, and is the last."""
    calls = run.live_calls if run.problem == "outage" else []
    return next((call for call in calls if call.error), calls[-1] if calls else None)
