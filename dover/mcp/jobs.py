"""Tool calls in threads of their own, which can outlast the request that began them."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager, nullcontext

from dover.errors import BadInput, cancelled
from dover.mcp.paging import ToolAnswer
from dover.runner.cancellation import Cancellation


class ToolJob:
    def __init__(self, tool: str) -> None:
        self.id = f"{tool}-{os.urandom(3).hex()}"
        self.began = time.monotonic()
        self.progress = "waiting for an earlier job to end"
        self.cancel = Cancellation()
        self.outcome: Future[ToolAnswer] = Future()

    def report(self, progress: str) -> None:
        self.progress = progress


Work = Callable[[ToolJob], ToolAnswer]


class ToolJobs:
    """Those that run the app take turns, since an app may keep state outside its process."""

    def __init__(self) -> None:
        self._all: dict[str, ToolJob] = {}
        self._turn = threading.Lock()

    def start(self, tool: str, work: Work, *, runs_app: bool) -> ToolJob:
        job = ToolJob(tool)
        self._all[job.id] = job
        threading.Thread(target=self._work, args=(job, work, runs_app), daemon=True).start()
        return job

    def get(self, name: str) -> ToolJob:
        if name not in self._all:
            going = ", ".join(job.id for job in self._going())
            raise BadInput(
                f"There is no job {name!r}. Jobs last until the server stops.",
                f"These are going: {going}." if going else "Call the tool again.",
            )
        return self._all[name]

    def forget(self, job: ToolJob) -> None:
        del self._all[job.id]

    def close(self, patience: float) -> None:
        """Cancels every job, and gives them time to remove their private copies."""
        deadline, going = time.monotonic() + patience, self._going()
        for job in going:
            job.cancel.request()
        while self._going() and time.monotonic() < deadline:
            time.sleep(0.02)

    def _going(self) -> list[ToolJob]:
        return [job for job in [*self._all.values()] if not job.outcome.done()]

    def _work(self, job: ToolJob, work: Work, runs_app: bool) -> None:
        try:
            with self._turn_of(job) if runs_app else nullcontext():
                job.report("starting")
                job.outcome.set_result(work(job))
        except Exception as error:
            job.outcome.set_exception(error)

    @contextmanager
    def _turn_of(self, job: ToolJob) -> Iterator[None]:
        while not self._turn.acquire(timeout=0.1):
            if job.cancel.requested:
                raise cancelled()
        try:
            yield
        finally:
            self._turn.release()
