"""Findings on disk. Each lies in a folder of its own under the store's home."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from dover.errors import BadInput
from dover.files import read_json, refuse_newer, write_atomic
from dover.findings.by_hand import HandExperiment
from dover.findings.model import Investigation
from dover.findings.verification import Verification
from dover.trace.shape import first_fault

FINDINGS_FILE = "findings.json"

Stored = TypeVar("Stored", Investigation, Verification, HandExperiment)


class _Folders(Generic[Stored]):
    """Keeps one kind of finding as `NOUNs/ID/findings.json`."""

    shape: type[Stored]
    noun: str
    remedy: str
    """How to make one."""

    def __init__(self, home: Path) -> None:
        self.root = home / f"{self.noun}s"

    def folder(self, name: str) -> Path:
        """Where the findings lie, with their report and patches."""
        return self.root / name

    def file(self, name: str) -> Path:
        return self.folder(name) / FINDINGS_FILE

    def report(self, name: str) -> Path:
        """Where the page goes, unless the user names a file."""
        return self.folder(name) / "report.html"

    def ids(self) -> list[str]:
        """Oldest first, because an id begins with its time."""
        return sorted(path.parent.name for path in self.root.glob(f"*/{FINDINGS_FILE}"))

    def save(self, found: Stored) -> Path:
        path = self.file(found.id)
        write_atomic(path, found.model_dump_json(indent=1) + "\n")
        return path

    def load(self, name: str) -> Stored:
        if Path(name).name != name or name == ".." or not self.folder(name).is_dir():
            raise BadInput(f"There is no {self.noun} {name} in {self.root}.", self.remedy)
        return self.read(self.file(name))

    def newest_first(self, unreadable: list[BadInput] | None = None) -> Iterator[Stored]:
        """A damaged file hides no other. Its error is added to `unreadable`."""
        for name in reversed(self.ids()):
            try:
                yield self.load(name)
            except BadInput as error:
                if unreadable is not None:
                    unreadable.append(error)

    def read(self, path: Path) -> Stored:
        documents = read_json(path, self.noun)
        data = documents[0] if len(documents) == 1 and isinstance(documents[0], dict) else {}
        known = self.shape.model_fields["version"].default
        refuse_newer(path, self.noun, data.get("version"), known)
        try:
            return self.shape.model_validate(data)
        except ValidationError as error:
            article = "an" if self.noun[0] in "aeiou" else "a"
            raise BadInput(
                f"{path} is not {article} {self.noun}: {first_fault(error)}.", self.remedy
            ) from None


class Archive(_Folders[Investigation]):
    shape, noun, remedy = Investigation, "investigation", "Make one with `dover debug SCENARIO`."

    def find(self, ref: str) -> Investigation:
        """The investigation with this id or start of one, the `last` one, or that in a file."""
        ids = self.ids()
        matches = ids[-1:] if ref == "last" else [name for name in ids if name.startswith(ref)]
        if len(matches) == 1:
            return self.load(matches[0])
        if matches:
            raise BadInput(f"{len(matches)} investigations begin with {ref!r}.", "Give more of it.")
        if Path(ref).is_file():
            return self.read(Path(ref))
        raise BadInput(
            f"There is no investigation {ref!r} in {self.root}.",
            f"The latest is {ids[-1]}." if ids else self.remedy,
        )

    def about(self, run_id: str) -> Investigation | None:
        """The latest investigation of a run."""
        for investigation in self.newest_first():
            if any(case.run == run_id for case in investigation.cases):
                return investigation
        return None


class Verifications(_Folders[Verification]):
    shape, noun, remedy = Verification, "verification", "Make one with `dover verify SCENARIO`."


class HandExperiments(_Folders[HandExperiment]):
    shape, noun, remedy = HandExperiment, "experiment", "Edit a step in `dover view`."

    def ids(self) -> list[str]:
        return sorted((name for name in super().ids() if name.isdecimal()), key=int)

    def of(self, run_id: str) -> list[HandExperiment]:
        """The experiments on a run, the latest first."""
        return [made for made in self.newest_first() if made.result.run == run_id]

    def take_number(self) -> int:
        """A new experiment's number. Making its folder keeps another process from taking it."""
        for number in count(int(["0", *self.ids()][-1]) + 1):
            try:
                self.folder(str(number)).mkdir(parents=True)
            except FileExistsError:
                continue
            break
        return number
