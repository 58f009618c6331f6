"""A run as the `--json` output of `record`, `replay` and `show`. These fields are public."""

from typing import Any

from dover.trace.model import Run

_RUN = {"status", "output", "diverged_at", "parent", "problem", "error", "exit_code"}
_RUN |= {"task", "recorded_replies", "checks", "notes", "stop_reason", "commit", "dirty"}
_RUN |= {"cost"}
_STEP = {"index", "agent", "kind", "text", "source", "name", "arguments", "error"}
_STEP |= {"location", "called_at"}


def summarise(run: Run) -> dict[str, Any]:
    return {
        "run": run.id,
        **run.model_dump(include=_RUN),
        **({"trace": run.trace.model_dump()} if run.trace else {}),
        "steps": [step.model_dump(include=_STEP) for step in run.steps],
    }
