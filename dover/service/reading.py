"""The operations that only read runs: `show`, `runs`, `diff` and `export`."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dover.errors import BadInput, DoverError
from dover.files import write_atomic
from dover.service.inputs import RunReference, check_destination
from dover.trace.cost import Cost
from dover.trace.model import Run, Step
from dover.trace.store import Store
from dover.trace.summary import summarise


def find(run: RunReference, pick: str | None = None) -> Run:
    """A run with its cost. One that dover did not see to its end, as a wrapped app's, is priced
    now, since the app's own process should not have to load the table."""
    found = Store().find(run, pick)
    calls = [step for step in found.live_calls if step.host]
    if calls and found.cost == Cost() and not found.recorded_replies:
        from dover.prices import Prices
        from dover.scenario import load

        prices = Prices()
        with suppress(BadInput):
            if found.scenario:
                prices = Prices(load(found.scenario, needs_task=False, needs_env=False).prices)
        found.cost = sum((prices.cost(s.name, s.host, s.usage) for s in calls if s.usage), Cost())
    return found


def show(run: RunReference, *, step: int | None = None, pick: str | None = None) -> dict[str, Any]:
    """A run's public JSON. With `step`, it holds that step alone, with its prompt."""
    found = find(run, pick)
    document = summarise(found)
    if step is not None:
        asked = {"prompt": _located_prompt(found, found.step(step))}
        document["steps"] = [document["steps"][step] | asked]
    return document


def _located_prompt(run: Run, step: Step) -> dict[str, Any] | None:
    from dover.project.prompts import PromptFinder

    if (prompt := run.prompt(step.index)) is None:
        return None
    document = prompt.model_dump(mode="json")
    for message, at in zip(document["messages"], PromptFinder(run).of_messages(step), strict=True):
        message["location"] = at and at.model_dump()
    return document


def list_runs(
    *, everything: bool = False, unreadable: dict[str, str] | None = None
) -> Iterator[Run]:
    """The user's recordings, or with `everything` all runs: newest first, without their steps.

    A damaged journal is passed over, and its id and error are added to `unreadable`.
    """
    store = Store()
    for run_id in reversed(store.ids()):
        try:
            run = store.brief(run_id)
        except (DoverError, OSError) as error:
            # A journal that is gone has just been pruned by another process.
            if unreadable is not None and store.path(run_id).exists():
                unreadable[run_id] = error.cause if isinstance(error, DoverError) else str(error)
            continue
        if everything or run.is_users_own:
            yield run


def diff(a: Run, b: Run) -> dict[str, Any]:
    """Where two runs part, and which steps and prompts differ, as public JSON."""
    from dover.trace.compare import compare, prompt_changes, step_diff, text_diff

    comparison = compare(a, b)
    steps = []
    for pair in comparison.pairs:
        step = b.steps[pair.b or 0] if pair.a is None else a.steps[pair.a]
        lines = [] if pair.change == "same" else step_diff(a, b, pair)
        steps.append({**pair.model_dump(), "agent": step.agent, "kind": step.kind, "diff": lines})
    return {
        "a": {"run": a.id, "status": a.status, "steps": len(a.steps)},
        "b": {"run": b.id, "status": b.status, "steps": len(b.steps)},
        "parted": comparison.parted and comparison.parted.model_dump(),
        "steps": steps,
        "prompts": [change.model_dump() for change in prompt_changes(a, b, comparison)],
        "output": text_diff(a.output, b.output),
    }


def export(
    run: RunReference, *, out: Path | None = None, pick: str | None = None
) -> tuple[Run, str]:
    """The run and its OTLP JSON, which is also written to `out` if that is given."""
    from dover.trace import otlp
    from dover.trace.redact import Redactor

    check_destination(out, run)
    found = Store().find(run, pick)
    # A recording was masked as it was written, but a log was not.
    text = Redactor()(otlp.dumps(found))
    if out:
        write_atomic(out, text)
    return found, text
