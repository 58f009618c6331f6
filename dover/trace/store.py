"""The folder that holds runs. Each run is a file of its own, so processes can share a store."""

import os
from contextlib import suppress
from pathlib import Path

from dover.errors import BadInput
from dover.trace import journal
from dover.trace.model import Run

_SCENARIOS = (".yaml", ".yml")


def new_id() -> str:
    # The letter keeps shells, YAML and spreadsheets from reading an id as a number.
    return "r" + os.urandom(5).hex()[:9]


def is_log(reference: str | Path) -> bool:
    """Whether a reference names a file that is neither a journal nor a scenario."""
    path = Path(reference)
    is_path = path.is_file() or bool(set(str(reference)) & set("/\\."))
    return is_path and path.suffix not in _SCENARIOS and not journal.is_journal(path)


class Store:
    def __init__(self, home: str | Path | None = None) -> None:
        self.home = Path(home or os.environ.get("DOVER_HOME") or ".dover").expanduser().absolute()

    def path(self, run_id: str) -> Path:
        if not run_id or run_id.startswith(".") or set(run_id) & set("/\\\0"):
            raise BadInput(f"{run_id!r} is not a run's id.", "`dover runs` lists them.")
        return self.home / "runs" / f"{run_id}.jsonl"

    def ids(self) -> list[str]:
        """Every run's id, oldest first."""
        dated = []
        for path in (self.home / "runs").glob("[!.]*.jsonl"):
            with suppress(FileNotFoundError):  # Another process pruned it.
                dated.append((path.stat().st_mtime_ns, path.stem))
        return [run_id for _, run_id in sorted(dated)]

    def load(self, run_id: str) -> Run:
        return journal.read(self._existing(run_id))

    def brief(self, run_id: str) -> Run:
        """A run without its steps."""
        return journal.read(self._existing(run_id), steps=False)

    def busy(self, run_id: str) -> bool:
        """Whether the run is still going."""
        return journal.is_being_written(self.path(run_id))

    def find(self, reference: str | Path, pick: str | None = None) -> Run:
        """The run that the user names: by id, an id's start, `last`, a journal or a log."""
        path, name = Path(reference), str(reference)
        if path.is_file() and journal.is_journal(path):
            return journal.read(path)
        if path.suffix in _SCENARIOS:
            raise BadInput(
                f"{path} is a scenario, not a run.",
                f"Make a run with `dover record {path}`, and name it by its id or as `last`.",
            )
        if is_log(reference):
            from dover.trace.importers import read_run

            return read_run(path, pick)
        return self.load(self._last() if name == "last" else self._complete(name))

    def begin(self, run: Run) -> journal.Writer:
        self.prepare()
        return journal.Writer.begin(self.path(run.id), run)

    def add(self, run: Run) -> Path:
        self.prepare()
        journal.write(self.path(run.id), run)
        return self.path(run.id)

    def remove(self, run_id: str) -> None:
        self.path(run_id).unlink(missing_ok=True)

    def prepare(self) -> Path:
        """Creates the store's folder if need be, keeps it out of git, and returns it."""
        if not self.home.exists():
            self.home.mkdir(parents=True, exist_ok=True)
            (self.home / ".gitignore").write_text("*\n")
        return self.home

    def _existing(self, run_id: str) -> Path:
        if not (path := self.path(run_id)).is_file():
            raise self._unknown(run_id)
        return path

    def _last(self) -> str:
        """The user's latest recording. In a store that only suites have filled, their latest."""
        of_a_suite = None
        for run_id in reversed(self.ids()):
            with suppress(BadInput):
                if (run := self.brief(run_id)).is_users_own:
                    return run_id
                if not (of_a_suite or run.parent or run.version or run.amendments):
                    of_a_suite = run_id
        if of_a_suite:
            return of_a_suite
        raise BadInput(f"There are no runs in {self.home}.", "Make one with `dover record`.")

    def _complete(self, start: str) -> str:
        if self.path(start).is_file():
            return start
        matches = [run_id for run_id in self.ids() if run_id.startswith(start)]
        if not matches:
            raise self._unknown(start)
        if len(matches) > 1:
            raise BadInput(
                f"{len(matches)} runs have ids that start with {start!r}.",
                f"Give more of the id, such as {matches[-1]}.",
            )
        return matches[0]

    def _unknown(self, run_id: str) -> BadInput:
        return BadInput(
            f"There is no run {run_id!r} in {self.home}.",
            "`dover runs` lists the runs, and DOVER_HOME says where they are kept.",
        )
