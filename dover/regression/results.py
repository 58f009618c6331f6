"""What a suite found. Its JSON is what `dover regress --json` prints, and what `--merge` reads."""

import os
import shlex
from collections import Counter
from dataclasses import dataclass, field, fields
from datetime import datetime
from pathlib import Path
from typing import Literal, get_args
from urllib.parse import quote

from pydantic import Field, computed_field

from dover.errors import BadInput
from dover.findings import RootCause, Tally
from dover.regression import formats
from dover.regression.catalogue import SEPARATOR
from dover.report.explorer import Explorer, stored
from dover.report.pack import Pack
from dover.report.render import Page
from dover.text import count
from dover.trace.cost import Cost
from dover.trace.shape import Shape
from dover.trace.store import Store

Mode = Literal["live", "baseline", "offline", "update"]
"""`update` replays as `offline` does, and records afresh what has changed."""

Status = Literal[
    "regressed", "changed", "could_not_tell", "fixed", "flaky", "still_failing", "passing"
]
"""The most pressing first. `changed` is an offline replay that left its journal."""

ALARMS = ("regressed", "changed")
_NEWS = (*ALARMS, "could_not_tell", "fixed")
_MOST_RUNS_SHOWN = 20


@dataclass(frozen=True)
class Night(Tally):
    when: datetime | None = None
    tokens: int = 0
    seconds: float = 0.0
    cost: Cost = field(default_factory=Cost, hash=False)


class CaseResult(Shape):
    name: str
    status: Status
    passed: int = 0
    total: int = 0
    tokens: int = 0
    seconds: float = 0.0
    cost: Cost = Field(default_factory=Cost)
    """What its runs cost, and any investigation of it."""
    baseline: Tally | None = None
    detail: str = ""
    step: int | None = None
    """Where a replay left its journal."""
    diff: str = ""
    run: str | None = None
    """The run to look at: the latest that did not pass."""
    passing_run: str | None = None
    report: str | None = None
    """The page of its investigation."""
    root_cause: RootCause | None = None
    patch: str | None = None
    """The diff that undoes the change that made it regress."""
    patch_file: str | None = None
    patch_folder: str | None = None
    """Where `git apply` takes that file."""
    updated: bool = False
    broken: bool = False
    """Whether the case's scenario, pin or app could not be loaded."""
    task_digest: str | None = None
    commit: str | None = None
    dirty: bool = False
    """The project's files differed from that commit."""
    when: datetime | None = None
    history: list[Night] = Field(default_factory=list)
    """Oldest first, and tonight last."""

    @property
    def night(self) -> Night:
        return Night(**{field.name: getattr(self, field.name) for field in fields(Night)})

    @property
    def is_news(self) -> bool:
        return self.status in _NEWS

    @property
    def failing_run(self) -> str | None:
        """Offline, the `run` of a case that is fixed is the replay that passed."""
        return None if self.status == "fixed" else self.run

    @property
    def link(self) -> str:
        # Quoted and rooted here, so that it can name neither a scheme nor a host.
        return f"./{quote(self.report or '', errors='replace')}"

    @property
    def undo_command(self) -> str | None:
        if not (self.patch_file and self.patch_folder):
            return None
        folder = [] if self.patch_folder == os.curdir else ["-C", self.patch_folder]
        file = os.path.relpath(self.patch_file, self.patch_folder)
        return shlex.join(["git", *folder, "apply", file])

    def next_step(self, root: Path = Path()) -> tuple[str, str]:
        """A command to run about a failure, and its purpose. The name is relative to `root`."""
        file, _, task = self.name.partition(SEPARATOR)
        path = shlex.quote(os.path.relpath(root / file))
        if self.task_digest is None:  # It was replayed.
            why = "accept the change; without --offline, record it anew"
            return f"dover regress {path} --offline --update", why
        if task:
            return f"dover debug {path} --run {self.run}", "find the cause"
        return f"dover show {self.run}", "read the failing run"

    def next_command(self, root: Path) -> str:
        command, purpose = self.next_step(root)
        return f"{command}  # {purpose}" if self.task_digest is None else command

    def add(self, words: str) -> None:
        self.detail = f"{self.detail} {words}".strip()


class SuiteResults(Shape):
    dover_results: int = 1
    mode: Mode
    created: datetime
    suite: str
    """A digest of the names of all the suite's cases, in all of its shards."""
    shard: tuple[int, int] | None = None
    resumed: bool = False
    cases: list[CaseResult]
    notes: list[str] = Field(default_factory=list)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def counts(self) -> dict[Status, int]:
        return dict(Counter(case.status for case in self.ordered))

    @computed_field  # type: ignore[prop-decorator]
    @property
    def exit_code(self) -> int:
        if any(case.status in ALARMS for case in self.cases):
            return 1
        if any(case.broken for case in self.cases):
            return 2
        return 3 if "could_not_tell" in self.counts else 0

    @computed_field  # type: ignore[prop-decorator]
    @property
    def cost(self) -> Cost:
        return sum((case.cost for case in self.cases), Cost())

    @property
    def replayed(self) -> bool:
        return self.mode in ("offline", "update")

    @property
    def ordered(self) -> list[CaseResult]:
        """The cases, the most pressing first."""
        return sorted(self.cases, key=lambda case: get_args(Status).index(case.status))

    @property
    def news(self) -> list[CaseResult]:
        return [case for case in self.ordered if case.is_news]

    @property
    def title(self) -> str:
        return "shard {}/{}".format(*self.shard) if self.shard else ""

    @property
    def headline(self) -> str:
        counts, cases = self.counts, count(len(self.cases), "case")
        for status, number in counts.items():
            if status in ALARMS:
                return f"{number:,} of {cases} {status}."
        if "could_not_tell" in counts:
            return f"dover could not tell for {counts['could_not_tell']:,} of {cases}."
        return f"No regression in {cases}."

    def page(self, store: Store | None = None) -> Page:
        """With a `store`, the page holds the first failing runs, for its links to lead to."""
        pack, failures = Pack(), dict[str, Explorer]()
        for case in [case for case in self.ordered if case.failing_run][:_MOST_RUNS_SHOWN]:
            if store and (run := stored(store, case.run or "")):
                failures[case.name] = Explorer(run, pack, f"case-{len(failures) + 1}")
        return Page("suite.html", {"suite": self, "failures": failures, "alarms": ALARMS}, pack)


def merge(paths: list[Path]) -> SuiteResults:
    """The shards as one suite. A shard that is missing is a case that dover could not tell."""
    shards: dict[int, SuiteResults] = {}
    for path in paths:
        part = formats.read(
            path, SuiteResults, "result file", "Write one with `regress --out FILE`."
        )
        number, total = part.shard or (1, 1)
        first = next(iter(shards.values()), part)
        if (part.suite, part.mode, total) != (first.suite, first.mode, (first.shard or (1, 1))[1]):
            raise BadInput(
                f"{path} and {paths[0]} are not shards of the same suite.",
                "Give every shard the same paths, the same mode and the same number of shards.",
            )
        if shards.setdefault(number, part) != part:
            raise BadInput(
                f"{path} and another file hold different results for shard {number}/{total}.",
                "Leave out the older one.",
            )
    cases = {case.name: case for part in shards.values() for case in part.cases}
    lost = [
        CaseResult(
            name=f"shard {number}/{total}",
            status="could_not_tell",
            detail="Its results were not given, so its cases are unaccounted for.",
        )
        for number in range(1, total + 1)
        if number not in shards
    ]
    return SuiteResults(
        mode=first.mode,
        created=min(part.created for part in shards.values()),
        suite=first.suite,
        resumed=any(part.resumed for part in shards.values()),
        cases=[*(cases[name] for name in sorted(cases)), *lost],
        notes=list(dict.fromkeys(note for part in shards.values() for note in part.notes)),
    )
