"""The server's routes. A request names things by id, never by path."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from dover.errors import BadInput, DoverError
from dover.findings.archive import Archive, HandExperiments, Verifications
from dover.report.pages import investigation
from dover.report.render import Page, Renderer
from dover.report.verification import verification
from dover.service import pinning
from dover.text import printable
from dover.trace.model import Fork
from dover.trace.shape import Shape, first_fault
from dover.trace.store import Store
from dover.view import pages
from dover.view.guard import Guard
from dover.view.jobs import ExperimentJobs, ExperimentStatus

MOST_REPEATS = 50

Body = TypeVar("Body", bound=BaseModel)
Answer = dict[str, Any]


class StartRequest(Shape):
    run: str
    fork: Fork
    repeat: int = Field(ge=1, le=MOST_REPEATS)


class JobRequest(Shape):
    """What the buttons of a running experiment send."""

    job: int


class PinRequest(Shape):
    run: str
    job: int | None = None
    """The number of the experiment whose edit is pinned with the run."""
    force: bool = False


class Routes:
    def __init__(self, store: Store, jobs: ExperimentJobs, token: str) -> None:
        self._store, self._jobs, self._token = store, jobs, token
        self._renderer = Renderer(Path(__file__).parent, url=self._url, most_repeats=MOST_REPEATS)
        self.app = Starlette(
            routes=[
                self._page("/", lambda request: pages.home(store, jobs, _skip(request))),
                self._page("/suite", lambda _: pages.suite(store)),
                self._page("/runs/{id}", lambda r: pages.run(store, jobs, r.path_params["id"])),
                self._page("/investigations/{id}", self._investigation),
                self._page("/verifications/{id}", self._verification),
                self._page(
                    "/experiments/{id:int}", lambda r: pages.experiment(store, self._status(r))
                ),
                Route("/experiments/{id:int}/progress", self._progress),
                _action("/start", StartRequest, self._start),
                _action("/allow", JobRequest, self._allow),
                _action("/cancel", JobRequest, self._cancel),
                _action("/pin", PinRequest, self._pin),
            ],
            middleware=[Middleware(Guard, token=token, policy=self._renderer.policy)],
            exception_handlers={DoverError: self._problem, OSError: self._problem},
        )

    def _url(self, *parts: object, **query: object) -> str:
        path = "/".join(quote(str(part), safe="", errors="replace") for part in parts)
        return f"/{path}?{urlencode({'token': self._token, **query})}"

    def _page(self, path: str, gather: Callable[[Request], Page]) -> Route:
        return Route(path, lambda request: HTMLResponse(self._renderer.render(gather(request))))

    def _investigation(self, request: Request) -> Page:
        found = Archive(self._store.home).load(request.path_params["id"])
        return investigation(found, self._store)

    def _verification(self, request: Request) -> Page:
        found = Verifications(self._store.home).load(request.path_params["id"])
        return verification(found, self._store)

    def _status(self, request: Request) -> ExperimentStatus:
        return pages.status(self._store, self._jobs, request.path_params["id"])

    def _progress(self, request: Request) -> Response:
        now = self._status(request)
        return JSONResponse({"state": now.state, "done": now.done, "summary": now.summary})

    def _allow(self, body: JobRequest) -> None:
        if job := self._jobs.going(body.job):
            job.allow()

    def _cancel(self, body: JobRequest) -> None:
        if job := self._jobs.going(body.job):
            job.cancel()

    def _start(self, start: StartRequest) -> Answer:
        job = self._jobs.start(self._store.load(start.run), start.fork, start.repeat)
        return {"go": self._url("experiments", job.number)}

    def _pin(self, pin: PinRequest) -> Answer:
        run, edits = self._store.load(pin.run), None
        if pin.job is not None:
            result = HandExperiments(self._store.home).load(str(pin.job)).result
            if result.run != run.id or result.verdict != "validated":
                raise BadInput("Only a validated edit can be pinned.", "Replay it more times.")
            edits = [result]
        pinned = pinning.pin_run(run, edits, force=pin.force)
        check = pinning.check_command(pinned.path)
        edit = "".join(f", with the edit of step {step}" for step in pinned.edited_steps[-1:])
        said = f"Pinned in {pinned.path}{edit}. Commit it, and check with: {check}"
        return {"said": printable(" ".join([*pinned.warnings, said]))}

    def _problem(self, request: Request, error: Exception) -> Response:
        problem = error if isinstance(error, DoverError) else DoverError(str(error))
        if isinstance(problem, pinning.WouldLose):
            return JSONResponse({"error": printable(problem.cause), "can_force": True}, 400)
        if request.method == "POST":
            return JSONResponse({"error": printable(str(problem))}, 400)
        page = Page("problem.html", {"problem": problem})
        return HTMLResponse(self._renderer.render(page), 404)


def _action(path: str, shape: type[Body], act: Callable[[Body], Answer | None]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            body = shape.model_validate_json(await request.body())
        except ValidationError as error:
            raise BadInput(f"{first_fault(error)}.") from None
        return JSONResponse(await run_in_threadpool(act, body) or {})

    return Route(path, endpoint, methods=["POST"])


def _skip(request: Request) -> int:
    skip = request.query_params.get("skip", "")
    return int(skip) if skip.isdecimal() and len(skip) < 10 else 0
