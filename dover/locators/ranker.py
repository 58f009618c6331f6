"""A small learned model that scores a run's steps against each other, and its file."""

from collections import defaultdict
from functools import cache, cached_property
from hashlib import sha256
from operator import add
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from dover.errors import BadInput
from dover.files import read_json, refuse_newer, write_atomic
from dover.locators import reasons
from dover.locators.features import Columns
from dover.locators.reading import Reading
from dover.locators.suspect import Scores, shares
from dover.text import one_line
from dover.trace.model import Run
from dover.trace.shape import Shape
from dover.trace.store import Store

VERSION = 1
"""Raise it when a feature changes its meaning or scale. Old files stay valid when a feature is
added, or when one is read more exactly from a step's text."""
SHIPPED = Path(__file__).with_name("ranker.json")
_RETRAIN = "Make one with `dover train`, or remove it to use the weights that ship with dover."

Number = Annotated[float, Field(ge=-1e6, le=1e6)]


class Tree(Shape):
    """An oblivious decision tree: its tests, read as a binary number, pick the leaf."""

    splits: Annotated[list[tuple[str, Number]], Field(max_length=8)]
    """Each test is whether a feature is above a threshold."""
    leaves: list[Number]

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(self.leaves) != 2 ** len(self.splits):
            raise ValueError("a tree needs a leaf for each answer to its splits")
        return self


class Ranker(Shape):
    format: Literal["dover-ranker"] = "dover-ranker"
    version: int = VERSION
    prior: dict[str, Number]
    """A weight for some features, which the trees then correct."""
    trees: list[Tree]
    trained_on: list[str] = Field(default_factory=list)
    """The `fingerprint` of each run, so that a benchmark can tell when it is scoring one."""

    def score(self, reading: Reading, columns: Columns) -> Scores:
        logits = self._logits(columns, len(reading.steps))
        return {
            index: (share, reasons.explain(reading, index, self._facts(columns, index)))
            for index, share in shares({at: logits[at] for at in reading.candidates}).items()
        }

    def save(self, path: Path) -> None:
        write_atomic(path, self.model_dump_json().replace('{"splits"', '\n{"splits"') + "\n")

    def _logits(self, columns: Columns, size: int) -> list[float]:
        splits = {split for tree in self.trees for split in tree.splits}
        if unknown := ({name for name, _ in splits} | self.prior.keys()) - columns.keys():
            raise BadInput(
                f"The ranker uses a feature that this dover lacks: {one_line(min(unknown))}.",
                "Upgrade dover, or train the ranker again with `dover train`.",
            )
        # A split's answers are a byte for each step of one huge integer, so that a shift and an
        # or move every step down a tree at once. It saves importing numpy.
        answers = {
            (name, above): int.from_bytes(bytes(value > above for value in columns[name]))
            for name, above in splits
        }
        logits = [
            sum(w * columns[name][at] for name, w in self.prior.items()) for at in range(size)
        ]
        for tree in self.trees:
            paths = 0
            for split in tree.splits:
                paths = paths << 1 | answers[split]
            logits = list(map(add, logits, map(tree.leaves.__getitem__, paths.to_bytes(size))))
        return logits

    def _facts(self, columns: Columns, index: int) -> list[str]:
        return [name for name in self._telling if columns[name][index] > 0.75]

    @cached_property
    def _telling(self) -> list[str]:
        """The facts that raise a step's score, the strongest first."""
        effects = defaultdict(float, self.prior)
        for tree in self.trees:
            for bit, (name, _) in enumerate(reversed(tree.splits)):
                signed = (v if at >> bit & 1 else -v for at, v in enumerate(tree.leaves))
                effects[name] += 2 * sum(signed) / len(tree.leaves)
        raising = (name for name in reasons.FACTS if effects[name] > 0)
        return sorted(raising, key=lambda name: -effects[name])


def load(path: Path) -> Ranker:
    document, *others = read_json(path, "ranker")
    if others or not isinstance(document, dict) or document.get("format") != "dover-ranker":
        raise BadInput(f"The file {path} is not a dover ranker.", _RETRAIN)
    refuse_newer(path, "ranker", document.get("version"), VERSION)
    try:
        return Ranker.model_validate(document)
    except ValidationError as error:
        fault = error.errors()[0]
        where = one_line(".".join(map(str, fault["loc"])))
        raise BadInput(
            f"The ranker {path} is damaged at {where}: {fault['msg']}.", _RETRAIN
        ) from None


def choose(path: Path | None = None) -> tuple[Ranker, Path]:
    """The ranker in `path`, else the one in the store's home, else the one that ships."""
    if path is None:
        path = Store().home / SHIPPED.name
        if not path.exists():
            return _shipped(), SHIPPED
    return load(path), path


@cache
def _shipped() -> Ranker:
    return load(SHIPPED)


def fingerprint(run: Run) -> str:
    text = "\0".join(step.text for step in run.steps)
    return sha256(text.encode(errors="replace")).hexdigest()[:12]
