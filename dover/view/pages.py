"""The pages that only `dover view` has: the home page, a suite, a run and an experiment."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from dover import edits
from dover.errors import BadInput, DoverError
from dover.findings import Archive, words
from dover.findings.archive import HandExperiments, Verifications
from dover.findings.by_hand import HandExperiment
from dover.regression import formats
from dover.regression.history import LATEST_FILE
from dover.regression.results import SuiteResults
from dover.report import pages
from dover.report.explorer import Explorer, stored
from dover.report.pack import Pack
from dover.report.render import Page
from dover.service import complaints
from dover.service.inputs import scenario_of
from dover.service.reading import list_runs
from dover.trace.model import Run
from dover.trace.store import Store
from dover.view.jobs import ExperimentJobs, ExperimentStatus

PAGE = 50


def home(store: Store, jobs: ExperimentJobs, skip: int) -> Page:
    unreadable: list[BadInput] = []
    experiments = HandExperiments(store.home).newest_first(unreadable)
    lists = {
        "investigations": Archive(store.home).newest_first(unreadable),
        "verifications": Verifications(store.home).newest_first(unreadable),
        "runs": list_runs(),
    }
    # One more than a page, to learn whether there are older ones.
    shown = {name: list(islice(items, skip, skip + PAGE + 1)) for name, items in lists.items()}
    context: dict[str, object] = {
        "home": store.home,
        "busy": store.busy,
        "suite": None,
        "experiments": [] if skip else _statuses(experiments, jobs),
        "unreadable": unreadable,
        "older": skip + PAGE if max(map(len, shown.values())) > PAGE else None,
        **{name: items[:PAGE] for name, items in shown.items()},
    }
    with suppress(BadInput):
        context["suite"] = _latest_suite(store)
    return Page("home.html", context)


def suite(store: Store) -> Page:
    return _latest_suite(store).page()


def run(store: Store, jobs: ExperimentJobs, run_id: str) -> Page:
    shown = store.load(run_id)
    page = pages.located(shown, pages.suspects(shown))
    original = stored(store, shown.parent) if shown.parent else None
    if original:
        page.context["x"].add_forks("This replay", [run_id], store, of=original.id)
    experiments = HandExperiments(store.home).of(run_id)
    complaint = complaints.about(shown, store)
    context = {
        "investigation": Archive(store.home).about(run_id),
        "complaint": complaint,
        "original": original,
        "unchecked": not complaint and _has_no_check(shown),
        "experiments": _statuses(experiments, jobs),
        "replays": _other_replays(shown, experiments),
    }
    return Page("run.html", page.context | context, page.pack)


def status(store: Store, jobs: ExperimentJobs, number: int) -> ExperimentStatus:
    if job := jobs.going(number):
        return job.status
    return ExperimentStatus.at_rest(HandExperiments(store.home).load(str(number)))


def experiment(store: Store, shown: ExperimentStatus) -> Page:
    result, explorer, outputs = shown.made.result, None, []
    if not shown.going and (original := stored(store, result.run)):
        explorer = Explorer(original, Pack(), experiments=[result])
        explorer.add_experiment(result, store)
    if not shown.going and shown.made.unchecked:
        pairs = zip(result.edited_runs, result.control_runs, strict=True)
        outputs = [[stored(store, run_id) for run_id in pair] for pair in pairs]
    context = {"status": shown, "x": explorer, "outputs": outputs}
    return Page("experiment.html", context, explorer.pack if explorer else None)


def _latest_suite(store: Store) -> SuiteResults:
    path = store.home / "regress" / LATEST_FILE
    return formats.read(path, SuiteResults, "result file", "Run `dover regress` again.")


def _statuses(every: Iterable[HandExperiment], jobs: ExperimentJobs) -> list[ExperimentStatus]:
    return [
        job.status if (job := jobs.going(made.number)) else ExperimentStatus.at_rest(made)
        for made in every
    ]


def _has_no_check(shown: Run) -> bool:
    with suppress(DoverError):  # Such a run cannot be replayed, and the editor says so when tried.
        return not scenario_of(shown).case_for(shown).expect
    return False


def _other_replays(shown: Run, experiments: list[HandExperiment]) -> dict[str, list[Run]]:
    """The replays that no experiment made by hand lists, by their edits, the latest first."""
    results = [made.result for made in experiments]
    listed = {run_id for r in results for run_id in (*r.edited_runs, *r.control_runs)}
    replays: dict[str, list[Run]] = {}
    for replay in list_runs(everything=True):
        if replay.parent == shown.id and replay.id not in listed:
            replays.setdefault(_title(shown, replay), []).append(replay)
    return replays


def _title(shown: Run, replay: Run) -> str:
    if (fork := replay.fork) is None:
        return "Finding the first step that a change touches" if replay.version else "Unchanged"
    before = "".join(step.text for step in shown.steps[fork.step : fork.step + 1])
    return f"Step {fork.step} → {words.gist(edits.read(fork), before, 160)}"
