"""The pages that only `dover view` has: the home page, a suite, a run and an experiment."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from dover import edits
from dover.errors import BadInput
from dover.findings import Archive, Investigation
from dover.regression import formats
from dover.regression.history import LATEST_FILE
from dover.regression.results import SuiteResults
from dover.report import pages
from dover.report.explorer import Explorer
from dover.report.pack import Pack
from dover.report.render import Page
from dover.service.reading import list_runs
from dover.trace.model import Fork
from dover.trace.store import Store
from dover.view.jobs import ExperimentJob, ExperimentJobs

PAGE = 50
_MOST_FORKS = 60


def home(store: Store, jobs: ExperimentJobs, skip: int) -> Page:
    archive = Archive(store.home)
    every = list(_investigations(archive))
    # One more than a page, to learn whether there are older ones.
    runs = list(islice(list_runs(), skip, skip + PAGE + 1))
    found = every[skip : skip + PAGE + 1]
    context: dict[str, object] = {
        "home": store.home,
        "busy": store.busy,
        "suite": None,
        "jobs": jobs.all[::-1],
        "investigations": found[:PAGE],
        "runs": runs[:PAGE],
        "older": skip + PAGE if max(len(runs), len(found)) > PAGE else None,
    }
    with suppress(BadInput):
        context |= suite(store).context
    return Page("home.html", context)


def suite(store: Store) -> Page:
    path = store.home / "regress" / LATEST_FILE
    results = formats.read(path, SuiteResults, "result file", "Run `dover regress` again.")
    return results.page()


def run(store: Store, run_id: str) -> Page:
    shown = store.load(run_id)
    page = pages.located(shown, pages.suspects(shown))
    if shown.parent:
        page.context["x"].add_forks("This replay", [run_id], store, of=shown.parent)
    forks = (fork for fork in list_runs(everything=True) if fork.parent == run_id)
    for fork in islice(forks, _MOST_FORKS):
        page.context["x"].add_forks(_title(fork.fork), [fork.id], store)
    context = {"investigation": Archive(store.home).about(run_id)}
    return Page("run.html", page.context | context, page.pack)


def experiment(store: Store, job: ExperimentJob) -> Page:
    # Read once: the job's thread may move on while the page is drawn.
    state, result = job.state, job.result
    explorer = Explorer(job.run, Pack(), experiments=[result] if result else [])
    if result:
        explorer.add_experiment(result, store)
    context = {"job": job, "state": state, "experiment": result, "x": explorer}
    return Page("experiment.html", context, explorer.pack)


def _investigations(archive: Archive) -> Iterator[Investigation]:
    for name in reversed(archive.ids()):
        # One damaged or pruned file should not hide the others.
        with suppress(BadInput, OSError):
            yield archive.load(name)


def _title(fork: Fork | None) -> str:
    if fork is None:
        return "Unchanged"
    return f"Step {fork.step}: {edits.read(fork).noun}"
