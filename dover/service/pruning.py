"""The `prune` operation: removing old runs and findings that nothing else needs."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from dover.errors import BadInput
from dover.findings.archive import Archive, HandExperiments, Verifications
from dover.runner.saved_files import SavedFiles
from dover.trace.model import Run
from dover.trace.store import Store

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


class Pruned(NamedTuple):
    runs: list[str]
    investigations: list[str]
    verifications: list[str]
    experiments: list[str]
    size: int
    """In bytes."""
    warnings: list[str]


def prune(*, older_than: str | None, keep: int | None, dry_run: bool = False) -> Pruned:
    """Keeps what is newer than the age `older_than`, and the newest `keep` recordings."""
    if older_than is None and keep is None:
        raise BadInput("Nothing says what to keep.", "Give `--older-than 30d` or `--keep 100`.")
    since = float("inf") if older_than is None else time.time() - _seconds(older_than)
    store = Store()
    archives = Archive(store.home), Verifications(store.home), HandExperiments(store.home)
    warnings: list[str] = []
    findings = [archive.folder(name) for archive in archives for name in archive.ids()]
    runs, folders = _unwanted(store, findings, since, keep or 0, warnings)
    files = [*map(store.path, runs), *(file for folder in folders for file in folder.rglob("*"))]
    size = 0
    for file in files:
        with suppress(FileNotFoundError):
            size += file.stat().st_size if file.is_file() else 0
    if not dry_run:
        # What needs a run goes before the run, so that an interruption leaves nothing dangling.
        for folder in folders:
            with suppress(FileNotFoundError):
                shutil.rmtree(folder)
        for run_id in reversed(runs):
            store.remove(run_id)
        _remove_saved_files(store)
    investigations, verifications, experiments = (
        [folder.name for folder in folders if folder.parent == archive.root] for archive in archives
    )
    return Pruned(runs, investigations, verifications, experiments, size, warnings)


def _remove_saved_files(store: Store) -> None:
    """Removes the copies of the app's files that no run needs."""
    try:
        runs = [*map(store.brief, store.ids())]
    except (BadInput, FileNotFoundError):
        return  # What a run that cannot be read needs is unknown.
    SavedFiles(store).prune(runs)


def _seconds(age: str) -> float:
    units = "s|seconds?|m|minutes?|h|hours?|d|days?|w|weeks?"
    if not (found := re.fullmatch(rf"([0-9]{{1,9}}(?:\.[0-9]+)?) ?({units})?", age.strip())):
        raise BadInput(f"--older-than {age!r} is not an age.", "Write it like 12h, 30d or 2w.")
    return float(found[1]) * _SECONDS[(found[2] or "d")[0]]


def _unwanted(
    store: Store, findings: list[Path], since: float, keep: int, warnings: list[str]
) -> tuple[list[str], list[Path]]:
    """The runs, oldest first, and the folders of findings that nothing calls for."""
    runs: dict[str, Run] = {}
    kept = set()
    for run_id in store.ids():
        try:
            written = store.path(run_id).stat().st_mtime
            runs[run_id] = store.brief(run_id)
        except FileNotFoundError:
            continue
        except BadInput as error:
            warnings.append(f"left {run_id} alone. {error.cause}")
            continue
        # Some network file systems have no locks, so a run with no end gets a day's grace.
        unfinished = runs[run_id].problem == "interrupted" and time.time() - written < _SECONDS["d"]
        if written > since or unfinished or store.busy(run_id):
            kept.add(run_id)

    def lineage(run_id: str | None) -> set[str]:
        found = set()
        while run_id in runs and run_id not in found:
            found.add(run_id)
            run_id = runs[run_id].parent
        return found

    whole = [run_id for run_id in reversed(runs) if not runs[run_id].parent]
    # dover's own runs never push the user's out, and a store of suites' runs keeps its newest.
    newest = {*whole[:keep], *[run_id for run_id in whole if runs[run_id].is_users_own][:keep]}
    kept |= {run_id for run_id in runs if lineage(run_id) & newest}
    wanted, folders = set(kept), []
    for folder in findings:
        written, mentioned = _read_words(folder)
        if written > since or not mentioned.isdisjoint(wanted):
            kept |= mentioned & runs.keys()
        else:
            folders.append(folder)
    needed = set().union(*map(lineage, kept))
    return [run_id for run_id in runs if run_id not in needed], folders


def _read_words(folder: Path) -> tuple[float, set[str]]:
    """When findings were last written, and their words, which hold the ids of their runs.

    Going by words finds the runs that a damaged file or a newer format needs, too.
    """
    written, words = 0.0, set()
    for file in folder.glob("*.json"):
        with suppress(FileNotFoundError):
            written = max(written, file.stat().st_mtime)
            words.update(re.findall(r"[\w-]+", file.read_text("utf-8", "replace")))
    return written, words
