"""A pinned case on disk: a folder of `pin.json`, `run.jsonl` and, with an edit, `edited.jsonl`.

Paths of this machine are stored as `[path:NAME]`, and reading puts the reader's own in their place.
"""

import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from dover.errors import BadInput
from dover.findings import Experiment, Tally, Verdict
from dover.project.git import repository
from dover.regression import formats
from dover.regression.detect import EDITED_FILE, PIN_FILE, RUN_FILE
from dover.regression.rewriting import TextChange, path_replacer, rewrite
from dover.runner.environment import KEYS, environment, redactor_for
from dover.scenario import Case, Scenario
from dover.scenario.model import case_name
from dover.text import digest
from dover.trace import journal
from dover.trace.model import Fork, Run
from dover.trace.redact import Redactor, is_secret_name, map_strings
from dover.trace.shape import Shape
from dover.trace.store import Store

_FIX = "Restore it, or pin the case again."
_NOT_COPIED = {
    *("path", "folder", "cases", "task_file", "expect", "milestones", "interventions", "redact")
}


class PinnedEdit(Shape):
    agent: str
    fork: Fork
    before: str
    verdict: Verdict
    edited: Tally
    control: Tally

    @classmethod
    def of(cls, experiment: Experiment) -> "PinnedEdit":
        return cls.model_validate(experiment.model_dump())

    def fields(self) -> dict[str, Any]:
        arms = {"edited": {"interval"}, "control": {"interval"}}
        return self.model_dump(exclude=arms) | {"fork": journal.fields(self.fork)}


class PinManifest(Shape):
    model_config = ConfigDict(extra="allow")  # A key that the user adds is kept.

    dover_pin: int = 1
    source: str | None = None
    """The scenario file. This path and the next two are relative to the pin's folder."""
    folder: str
    """Where the app runs."""
    root: str
    scenario: dict[str, Any]
    """A copy of the scenario, with the one task."""
    scenario_digest: str | None = None
    """Of that copy as dover made it, to tell whether it was changed by hand."""
    edits: list[PinnedEdit] = Field(default_factory=list)
    """The edits that `edited.jsonl` holds, earliest first."""


@dataclass(frozen=True)
class Pin:
    folder: Path
    manifest: PinManifest

    @classmethod
    def read(cls, folder: Path) -> "Pin":
        return cls(folder, formats.read(folder / PIN_FILE, PinManifest, "pinned case", _FIX))

    @classmethod
    def draft(cls, folder: Path, scenario: Scenario, case: Case) -> "Pin":
        """A pin that is not written until it is given its runs."""
        root = repository(scenario.folder) or os.path.commonpath([scenario.folder, Path.cwd()])
        manifest = PinManifest(
            source=scenario.path and os.path.relpath(scenario.path, folder),
            folder=os.path.relpath(scenario.folder, folder),
            root=os.path.relpath(root, folder),
            scenario={},
        )
        pin = cls(folder, manifest)
        clean = pin._cleaner(redactor_for(scenario))
        copy = journal.fields(scenario, mode="json", exclude=_NOT_COPIED)
        copy["cases"] = [journal.fields(case, mode="json")]
        asked = case.turns or case.task
        if case.name == case_name(asked):  # Such a name spells out the start of the task.
            copy["cases"][0]["name"] = case_name(map_strings(asked, clean))
        manifest.scenario = map_strings(_without_credentials(copy), clean)
        # A pattern that matches itself spells out the very thing that it hides.
        if patterns := [pattern for pattern in scenario.redact if clean(pattern) == pattern]:
            manifest.scenario["redact"] = patterns
        manifest.scenario_digest = digest(manifest.scenario, 12)
        return pin

    def inherit(self, old: "Pin", scenario: Scenario) -> list[str]:
        """Takes over what only the pin that it replaces holds, and names what it cannot keep."""
        ours, theirs, lost = self.manifest, old.manifest, []
        for key, value in (theirs.model_extra or {}).items():
            setattr(ours, key, value)
        if theirs.scenario_digest == ours.scenario_digest:
            ours.scenario = theirs.scenario
        elif digest(theirs.scenario, 12) not in (theirs.scenario_digest, ours.scenario_digest):
            lost.append("a copy of the scenario that may have been changed by hand")
        if theirs.edits and not self.holds_the_edits_of(old, scenario):
            lost.append(f"a validated edit of step {theirs.edits[-1].fork.step}")
        return lost

    def holds_the_edits_of(self, other: "Pin", scenario: Scenario) -> bool:
        clean = self._cleaner(redactor_for(scenario))
        ours, theirs = (
            map_strings([journal.fields(edit.fork) for edit in pin.manifest.edits], clean)
            for pin in (self, other)
        )
        return bool(ours == theirs)

    @property
    def source(self) -> Path | None:
        return self._at(self.manifest.source) if self.manifest.source else None

    @property
    def name(self) -> str:
        return str(self.manifest.scenario["cases"][0]["name"])

    def scenario(self) -> Scenario:
        """The pin's copy of the scenario. Its `env_file` may be missing, as in a fresh checkout."""
        fields = map_strings(self.manifest.scenario, self._local)
        try:
            scenario = Scenario.model_validate(fields | {"folder": self._at(self.manifest.folder)})
        except ValidationError:
            scenario = None
        if not scenario or len(scenario.cases) != 1 or not (scenario.app or scenario.command):
            raise BadInput(f"The scenario in {self.folder / PIN_FILE} is damaged.", _FIX)
        if not scenario.folder.is_dir():
            raise BadInput(
                f"The pinned case {self.folder} runs in {scenario.folder}, which is not there.",
                f"If either has moved, correct `source`, `folder` and `root` in its {PIN_FILE}.",
            )
        if scenario.env_file and not scenario.env_file.exists():
            scenario.env_file = None
        return scenario

    def case_in(self, scenario: Scenario) -> Case | None:
        """The task of `scenario` that was pinned, if it is still there."""
        pinned = self.scenario().cases[0]
        asked = pinned.turns or pinned.task
        alike = [case for case in scenario.cases if (case.turns or case.task) == asked]
        if not alike and re.search(r"\[(redacted]|secret:)", str(asked)):
            mask = redactor_for(scenario).data
            alike = [case for case in scenario.cases if mask(case.turns or case.task) == asked]
        return min(alike, key=lambda case: case.name != pinned.name, default=None)

    def runs(self) -> list[Run]:
        """The pinned run, and then its edited replay if it has one."""
        names = [RUN_FILE, EDITED_FILE] if self.manifest.edits else [RUN_FILE]
        runs = [rewrite(journal.read(self.folder / name), self._local) for name in names]
        for name, run in zip(names, runs, strict=True):
            if run.status == "error":  # No such run is pinned, so the journal has lost its end.
                raise BadInput(f"The journal {self.folder / name} is cut off.", _FIX)
        return runs

    def write(self, scenario: Scenario, runs: list[Run]) -> None:
        """Writes the run and its edited replay. If there is no replay, the edits are dropped."""
        redactor = redactor_for(scenario)
        clean = self._cleaner(redactor)
        for name, run in zip([RUN_FILE, EDITED_FILE], runs, strict=False):
            # A traceback is all paths, and a replay needs none of these.
            bare = dict.fromkeys(["traceback", "scenario", "folder", "project"]) | {
                "case": self.name
            }
            kept = rewrite(run.model_copy(update=bare), clean)
            kept.id, kept.parent = run.id, run.parent  # A pattern may match an id by chance.
            secrets = sorted({*run.state.get("secrets", []), *redactor.used})
            keys = sorted({*run.state.get("keys", []), *_keys(scenario)})
            kept.state |= {k: names for k, names in [("secrets", secrets), ("keys", keys)] if names}
            journal.write(self.folder / name, kept)
        edits = self.manifest.edits if runs[1:] else []
        document = self.manifest.model_dump(mode="json", exclude={"edits"}, exclude_none=True)
        document["scenario"] = self.manifest.scenario
        document["edits"] = map_strings([edit.fields() for edit in edits], clean)
        formats.write(self.folder / PIN_FILE, document)
        if not edits:
            (self.folder / EDITED_FILE).unlink(missing_ok=True)

    def keep_copy(self, store: Store) -> str:
        """Copies the pin into the store before it is replaced, and gives the copy's path."""
        copy = store.prepare() / "replaced" / f"{self.folder.name}-{self.runs()[0].id}"
        shutil.copytree(self.folder, copy, dirs_exist_ok=True)
        return os.path.relpath(copy)

    def _at(self, relative: str) -> Path:
        return Path(os.path.normpath(self.folder / relative))

    def _placeholders(self) -> dict[str, Path]:
        """Each placeholder's path on this machine. Of two equal paths, the first is used."""
        places = {
            "folder": self._at(self.manifest.folder),
            "root": self._at(self.manifest.root),
            "python": Path(sys.prefix),
            "base-python": Path(sys.base_prefix),
            "home": Path.home(),
            "temp": Path(tempfile.gettempdir()),
        }
        return {f"[path:{name}]": path for name, path in places.items()}

    def _local(self, text: str) -> str:
        if "[path:" in text:
            for name, path in self._placeholders().items():
                text = text.replace(name, str(path))
        return text

    def _cleaner(self, redactor: Redactor) -> TextChange:
        portable = path_replacer(
            {path: name for name, path in reversed(self._placeholders().items())}
        )
        return lambda text: portable(redactor.json(text))


def _without_credentials(copy: dict[str, Any]) -> dict[str, Any]:
    """What a scenario hands to a graph may hold a password that no pattern would know."""

    def masked(value: Any, name: str = "") -> Any:
        if isinstance(value, dict):
            return {key: masked(item, key) for key, item in value.items()}
        if isinstance(value, list):
            return [masked(item, name) for item in value]
        return "[redacted]" if isinstance(value, str) and is_secret_name(name) else value

    return copy | {key: masked(copy[key]) for key in ("config", "context") if key in copy}


def _keys(scenario: Scenario) -> set[str]:
    """The names of the secret variables that the app may insist on as it starts."""
    files = {*scenario.folder.glob("*.py"), *scenario.files()} - {scenario.replies}
    files |= {scenario.env_file} if scenario.env_file else set()
    source = "".join(file.read_text("utf-8", "replace") for file in files if file.is_file())
    variables = environment(scenario, replay=False, offline=False)
    names = set(filter(is_secret_name, variables)) - set(KEYS)
    return {name for name in names if name.endswith("_API_KEY") or name in source}
