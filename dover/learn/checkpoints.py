"""A training's checkpoints, which hold no pickle.

A checkpoint is a model and its optimiser's tensors, both in safetensors. The order of the logs,
the learning rate and the random state all follow from how much of the training is done.
"""

import shutil
from pathlib import Path
from typing import Any

from pydantic import Field, ValidationError

from dover.errors import BadInput
from dover.files import read_json, refuse_newer, write_atomic
from dover.locators.tracer import CARD, Tracer
from dover.trace.shape import Shape

VERSION = 2
"""Version 1 has no `unshown`, and would take a warm start that was cut short for a whole one."""
_FOLDERS = "step-" + "[0-9]" * 9
_STATE = "training.json"
_OPTIMISER = "optimizer.safetensors"
_FRESH = "Add --fresh to start again."


class Score(Shape):
    """Shares of the held-out logs, and the mean reward."""

    well_formed: float
    agent: float
    step: float
    reward: float


class TrainingStep(Shape):
    reward: float
    """The mean of its rollouts."""
    spread: float
    """Their range. Where it is 0, the step had nothing to learn from."""
    clip: float


class State(Shape):
    version: int = VERSION
    settings: dict[str, Any]
    """All that must be the same for a command to go on from here."""
    scores: dict[str, Score] = Field(default_factory=dict)
    steps: list[TrainingStep] = Field(default_factory=list)
    unshown: int = 0
    """How many logs the warm start has yet to show."""


def save_tracer(tracer: Tracer, folder: Path) -> None:
    """The card goes last, so that a folder that has one is whole."""
    (folder / CARD).unlink(missing_ok=True)
    tracer.model.save_pretrained(folder)
    tracer.tokenizer.save_pretrained(folder)
    write_atomic(folder / CARD, tracer.card.model_dump_json(indent=1) + "\n")


class Checkpoints:
    """The latest checkpoint, under `checkpoints` in a tracer's folder."""

    def __init__(self, out: Path) -> None:
        self.root = out / "checkpoints"

    @property
    def folders(self) -> list[Path]:
        """Whole or not. Other trainers too keep a folder called `checkpoints`."""
        return list(self.root.glob(_FOLDERS))

    @property
    def latest(self) -> Path | None:
        whole = [folder for folder in self.folders if (folder / _STATE).exists()]
        return max(whole, default=None)

    def read(self, folder: Path) -> State:
        document = read_json(folder / _STATE, "checkpoint")[0]
        if isinstance(document, dict):
            refuse_newer(folder, "checkpoint", document.get("version"), VERSION)
        try:
            return State.model_validate(document)
        except ValidationError:
            raise BadInput(f"The checkpoint {folder} is damaged.", _FRESH) from None

    def save(self, tracer: Tracer, state: State, optimiser: Any) -> None:
        from safetensors.torch import save_file

        done = state.settings["warm_start"] - state.unshown + len(state.steps)
        folder = self.root / f"step-{done:09}"
        save_tracer(tracer, folder)
        held = optimiser.state_dict()["state"]
        tensors = {f"{n}.{name}": value for n in held for name, value in held[n].items()}
        save_file(tensors, folder / _OPTIMISER)
        write_atomic(folder / _STATE, state.model_dump_json() + "\n")
        for other in self.folders:
            if other != folder:
                shutil.rmtree(other)

    def restore(self, folder: Path, optimiser: Any) -> None:
        from safetensors import SafetensorError
        from safetensors.torch import load_file

        held: dict[int, dict[str, Any]] = {}
        weights = optimiser.param_groups[0]["params"]
        try:
            for key, value in load_file(folder / _OPTIMISER).items():
                number, _, name = key.partition(".")
                if value.shape not in ((), weights[int(number)].shape):
                    raise ValueError(key)
                held.setdefault(int(number), {})[name] = value
        except (OSError, ValueError, IndexError, SafetensorError):
            raise BadInput(f"The checkpoint {folder} is damaged.", _FRESH) from None
        optimiser.load_state_dict(optimiser.state_dict() | {"state": held})

    def clear(self) -> None:
        for folder in self.folders:
            shutil.rmtree(folder)
        if self.root.is_dir() and not any(self.root.iterdir()):
            self.root.rmdir()
