"""Running a suite's apps on the workers of a Dask distributed cluster.

The suite is still steered from here, and each run is one task. If a worker dies, the scheduler
gives its tasks to another, and each task still has one result.
"""

import os
import shutil
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Client, Future, Worker, WorkerPlugin, get_worker

from dover.errors import BadInput, CouldNotTell, DoverError, cancelled
from dover.project.git import unignored
from dover.regression.executors import LocalExecutor, RunRequest
from dover.regression.rewriting import path_replacer, rewrite
from dover.scenario import Scenario
from dover.text import one_line
from dover.trace import journal
from dover.trace.model import Run
from dover.trace.redact import map_strings
from dover.trace.store import Store

MOST_BYTES = 100 * 2**20

_SECRET_FILES = {".env", ".pem", ".key", ".p12", ".pfx"}
_CONNECTING, _WITHOUT_WORKERS, _POLL = 15, 120, 1
_FIX = "Check the scheduler and its workers, which need this version of dover."


class ClusterExecutor:
    def __init__(self, address: str, store: Store, jobs: int | None) -> None:
        try:
            self._client = Client(address, timeout=_CONNECTING, set_as_default=False)
        except (ValueError, TypeError) as error:
            raise BadInput(
                f"{address!r} is not a scheduler's address: {error}.",
                "Write it like tcp://HOST:8786.",
            ) from None
        except (OSError, RuntimeError):
            raise CouldNotTell(f"No Dask scheduler answers at {address}.", _FIX) from None
        self.jobs = jobs or max(sum(self._client.nthreads().values()), 4)
        self._store, self._lock = store, threading.Lock()
        self._sent: dict[tuple[Path | None, ...], str] = {}
        self._last_worker_seen = time.monotonic()
        self._closed = False

    def run(self, request: RunRequest) -> Run:
        if request.scenario.replies and request.recording is None:
            raise BadInput(
                "Workers cannot share recorded replies, of which each may be drawn only once.",
                "Pass --live, or run this scenario without --cluster.",
            )
        fields = journal.fields(request, exclude={"scenario"})
        fields["scenario"] = request.scenario.model_dump(
            mode="json", exclude_unset=True, exclude={"env_file"}
        )
        try:
            copy = self._send(request)
            answer = self._wait(self._client.submit(_run_on_worker, copy, fields, pure=False))
        except DoverError:
            raise
        except Exception as error:
            words = one_line(f"{type(error).__name__}: {error}", 300)
            raise CouldNotTell(f"The cluster did not finish a run. {words}", _FIX) from None
        run = Run.model_validate(answer)
        self._store.add(run)
        return run

    def close(self) -> None:
        self._closed = True
        for name in list(self._sent.values()):
            with suppress(Exception):  # The scheduler may be what has failed.
                self._client.unregister_worker_plugin(name)
        self._client.close()

    def _send(self, request: RunRequest) -> str:
        """Gives the scenario's files to every worker, those that join later too."""
        scenario = request.scenario.model_copy(update={"cases": [request.case]})
        folders = _folders(scenario)
        key = (scenario.env_file, *folders)
        with self._lock:
            if key not in self._sent:
                copy = WorkerCopy(folders, _contents(scenario, folders, self._store.home))
                self._client.register_plugin(copy, name=copy.name)
                self._sent[key] = copy.name
            return self._sent[key]

    def _wait(self, future: "Future[Any]") -> Any:
        while not self._closed:
            try:
                return future.result(_POLL)
            except TimeoutError:
                if future.done():
                    return future.result()
            if self._client.nthreads():
                self._last_worker_seen = time.monotonic()
            elif time.monotonic() - self._last_worker_seen > _WITHOUT_WORKERS:
                raise CouldNotTell(f"The cluster has had no worker for {_WITHOUT_WORKERS} s.", _FIX)
        raise cancelled()


class WorkerCopy(WorkerPlugin):
    """A worker's own copy of some of the project's folders."""

    def __init__(self, folders: list[Path], files: dict[Path, tuple[bytes, int]]) -> None:
        self.name = f"dover-{os.urandom(8).hex()}"
        self._folders, self._files = folders, files

    def setup(self, worker: Worker) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="dover-", dir=worker.local_directory)).resolve()
        self._copies = {folder: self._copy_of(folder) for folder in self._folders}
        for folder in self._copies.values():
            folder.mkdir(parents=True, exist_ok=True)
        for path, (content, mode) in self._files.items():
            file = self._copy_of(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            file.chmod(mode)
        self._executor = LocalExecutor(Store(self._root / "home"), worker.state.nthreads)

    def teardown(self, worker: Worker) -> None:
        self._executor.close()
        shutil.rmtree(self._root, ignore_errors=True)

    def run(self, fields: dict[str, Any]) -> dict[str, Any]:
        there = path_replacer(self._copies)
        back = path_replacer({copy: folder for folder, copy in self._copies.items()})
        recording = fields.get("recording")
        request = RunRequest.model_validate(map_strings(fields | {"recording": None}, there))
        request.recording = recording and rewrite(Run.model_validate(recording), there)
        try:
            run = self._executor.run(request)
        except DoverError as error:
            raise type(error)(back(error.cause), back(error.fix)) from None
        self._executor.store.remove(run.id)
        return journal.fields(rewrite(run, back))

    def _copy_of(self, path: Path) -> Path:
        return self._root / "project" / path.relative_to(os.path.commonpath(self._folders))


def _run_on_worker(copy: str, fields: dict[str, Any]) -> dict[str, Any]:
    plugin = get_worker().plugins[copy]
    assert isinstance(plugin, WorkerCopy)
    return plugin.run(fields)


def _folders(scenario: Scenario) -> list[Path]:
    """The scenario's folder, and those of the files and packages that it names."""
    found = set()
    for folder in {scenario.folder, *(file.parent for file in scenario.files())}:
        while (folder / "__init__.py").is_file() and (folder.parent / "__init__.py").is_file():
            folder = folder.parent
        found.add(folder)
    return sorted(folder for folder in found if found.isdisjoint(folder.parents))


def _contents(scenario: Scenario, folders: list[Path], home: Path) -> dict[Path, tuple[bytes, int]]:
    files = {file for folder in folders for file in unignored(folder) if not file.is_symlink()}
    files = {f for f in files if f.suffix not in _SECRET_FILES and not f.is_relative_to(home)}
    files = {f for f in files | set(scenario.files()) if f.is_file() and f != scenario.env_file}
    if sum(file.stat().st_size for file in files) > MOST_BYTES:
        largest = max(files, key=lambda file: file.stat().st_size)
        raise BadInput(
            f"The scenario's folders hold more than {MOST_BYTES // 2**20} MB, too much to send.",
            f"Have git ignore what the app does not need, such as {largest}.",
        )
    return {file: (file.read_bytes(), file.stat().st_mode & 0o777) for file in files}
