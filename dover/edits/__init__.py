"""The kinds of edit. Each is one file, and one entry in KINDS."""

from dover.edits.base import Edit
from dover.edits.description import ChangeDescription, instructing
from dover.edits.inputs import ChangeInput
from dover.edits.instructions import ChangeInstructions
from dover.edits.output import ReplaceOutput
from dover.edits.patch import GoLive, PatchSource
from dover.edits.sample import UseSample
from dover.edits.spelling import parse_reply
from dover.edits.unedited import Resample, Serve
from dover.errors import BadInput
from dover.trace.model import Fork, Run

__all__ = [
    "KINDS",
    "ChangeDescription",
    "ChangeInput",
    "ChangeInstructions",
    "Edit",
    "GoLive",
    "PatchSource",
    "ReplaceOutput",
    "Resample",
    "Serve",
    "UseSample",
    "fits",
    "instructing",
    "parse_reply",
    "read",
    "validate",
]

KINDS: list[type[Edit]] = [
    Serve,
    Resample,
    ReplaceOutput,
    UseSample,
    ChangeInstructions,
    GoLive,
    PatchSource,
    ChangeDescription,
    ChangeInput,
]


def read(fork: Fork) -> Edit:
    """The edit that a stored fork makes."""
    if fork.edit:
        for kind in KINDS:
            if kind.kind == fork.edit.get("kind"):
                return kind.model_validate(fork.edit)
        raise BadInput(
            f"This version of dover knows no edit of the kind {fork.edit.get('kind')!r}.",
            "Upgrade dover.",
        )
    if fork.instructions:
        return ChangeInstructions(step=fork.step, change=fork.instructions)
    if fork.resample:
        return Resample(step=fork.step)
    if fork.text is not None:
        return ReplaceOutput(step=fork.step, text=fork.text)
    return Serve(step=fork.step)


def validate(run: Run, fork: Fork | None) -> None:
    """Refuses a replay that could not be made, before anything runs."""
    if run.origin != "dover":
        raise BadInput(
            f"Run {run.id} is an imported log, which cannot be replayed as it is.",
            "Make a recording of it with `dover replay LOG --scenario FILE`.",
        )
    if fork:
        read(fork).check(run)


def fits(edit: Edit, run: Run) -> bool:
    try:
        edit.check(run)
    except BadInput:
        return False
    return True
