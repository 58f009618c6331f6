"""Labelled logs to learn from, with some of their tasks held out for a fair test."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from dover.errors import BadInput
from dover.llm.transcript import task_text
from dover.locators.bench import Labelled, read_folder
from dover.locators.ranker import fingerprint
from dover.text import count

_HELD_OUT = 4
"""One task in so many."""


class Split(NamedTuple):
    train: list[Labelled]
    test: list[Labelled]
    """Empty where all the logs are of one task."""


def read(folders: Sequence[Path]) -> tuple[list[Labelled], list[str]]:
    """The logs in the folders, each once, and notes on what was left out."""
    logs: dict[tuple[str, int], Labelled] = {}
    notes, on_task = [], 0
    for folder in folders:
        found, skipped = read_folder(folder)
        notes += [f"Left out: {cause}" for cause in skipped]
        for log in found:
            if log.run.steps[log.label.step].kind == "task":
                on_task += 1
            else:
                logs.setdefault((fingerprint(log.run), log.label.step), log)
    if not logs:
        raise BadInput(
            "There is nothing to train on: every log blames its task.",
            "Make labelled failures with `dover inject` or `dover label`.",
        )
    if on_task:
        notes.append(f"Left out {count(on_task, 'log')} in which the task itself is blamed.")
    return list(logs.values()), notes


def task_of(log: Labelled) -> str:
    return log.label.question_id or task_text(log.run)


def split(logs: Sequence[Labelled]) -> Split:
    """The logs of a task are much alike, so they stay together."""
    tasks = sorted({*map(task_of, logs)}, key=lambda t: sha256(t.encode(errors="replace")).digest())
    held = set(tasks[: max(len(tasks) // _HELD_OUT, 1)] if len(tasks) > 1 else [])
    return Split(
        [log for log in logs if task_of(log) not in held],
        [log for log in logs if task_of(log) in held],
    )
