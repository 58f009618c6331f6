"""Which runs of a log are the turns of one conversation."""

from collections import defaultdict

from dover.trace.importers.spans import SpanRun
from dover.trace.model import Run


def threads(runs: list[Run]) -> list[list[Run]]:
    """The runs of each conversation, oldest first.

    Runs are joined by the thread's id, or with none, where one's history holds another's answer.
    """
    found: dict[object, list[Run]] = defaultdict(list)
    by_ending: dict[tuple[str, str], object] = {}
    for run in runs:
        shown = [] if not isinstance(run, SpanRun) else run.steps[: history_length(run)]
        heard = [(_opening(run), step.text) for step in reversed(shown) if step.kind == "message"]
        key = next((by_ending.pop(ending) for ending in heard if ending in by_ending), None)
        found[key := key or thread_id(run) or run.id].append(run)
        if replies := [step.text for step in run.steps if step.kind == "model"]:
            by_ending[_opening(found[key][0]), replies[-1]] = key
    return list(found.values())


def thread_id(run: Run) -> str | None:
    spans = run.tree.linked if isinstance(run, SpanRun) else []
    return next((span.thread for span in spans if span.thread), None)


def history_length(run: SpanRun) -> int:
    """How many steps come before the first call that a span reports."""
    return min((span.step.index for span in run.tree.calls if span.step), default=0)


def _opening(run: Run) -> str:
    return next((step.text for step in run.steps if step.kind in ("task", "human")), "")
