"""A whole suite: its cases side by side, and then what the night leaves behind."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from dover import pipeline
from dover.engine.consent import Consent
from dover.errors import BadInput
from dover.regression import debugging, formats
from dover.regression.baseline import DEFAULT_FILE, Baseline
from dover.regression.bench import Bench, Check
from dover.regression.catalogue import Catalogue, Entry
from dover.regression.decision import BASELINE_RUNS
from dover.regression.history import History, suite_folder
from dover.regression.live import Live
from dover.regression.offline import Offline
from dover.regression.places import Here, Place
from dover.regression.progress import resuming, sources
from dover.regression.results import CaseResult, Mode, Results, merge
from dover.text import count
from dover.trace.store import Store

_JOBS = 4
_FEW_RUNS = 20


@dataclass(frozen=True)
class Settings:
    mode: Mode = "live"
    update: bool = False
    baseline: Path = DEFAULT_FILE
    runs: int = BASELINE_RUNS
    """For each case of a new baseline."""
    shard: tuple[int, int] | None = None
    ignore_replies: bool = False
    store: Store = field(default_factory=Store)
    jobs: int | None = None
    cluster: str | None = None
    fresh: bool = False
    debug: bool = False
    consent: Consent = False


def run_suite(
    paths: Sequence[Path],
    settings: Settings,
    on_case: Callable[[CaseResult, int, int], None],
    on_progress: Callable[[pipeline.Progress], None],
) -> Results:
    """`on_case` is told each result, how many are in, and how many there will be."""
    catalogue, store = Catalogue(Path.cwd()), settings.store
    results = Results(mode=settings.mode, created=datetime.now(UTC), suite="", cases=[])
    everything = catalogue.list_cases(paths, offline=results.replayed)
    number, shards = settings.shard or (1, 1)
    entries = everything[number - 1 :: shards]
    results.suite = formats.digest([entry.name for entry in everything])
    results.shard, results.notes = settings.shard, catalogue.notes
    # Both are read now, so that a damaged one is refused before anything is paid for.
    baseline = None if results.replayed else Baseline(settings.baseline, Path.cwd())
    history = None if results.replayed else History(store, {entry.name for entry in entries})
    asked = [results.suite, settings.mode, settings.update, settings.shard, settings.ignore_replies]
    asked.append(sources([Path.cwd(), *(entry.path.parent for entry in entries)]))
    with resuming(store, asked, fresh=settings.fresh) as progress:
        with closing(_place(settings)) as place:
            bench = Bench(catalogue, store, place, progress, settings.ignore_replies)
            if baseline:
                live = Live(
                    bench, baseline, len(everything), max(place.jobs // (len(entries) or 1), 1)
                )
                measuring = settings.mode == "baseline"
                check: Check = partial(live.measure, settings.runs) if measuring else live.compare
                examine = partial(bench.examine, check=check)
            else:
                offline = Offline(bench, settings.update, may_record=settings.mode == "update")
                examine = partial(_replay_once, offline)
            results.cases = _side_by_side(entries, examine, place, on_case)
        results.resumed = progress.resumed
        if baseline and history:
            results.notes += _caveats(results, entries, catalogue, settings)
            if strays := baseline.strays(paths, (entry.name for entry in everything)):
                results.notes.append(
                    f"The baseline has {count(len(strays), 'case')} that the suite lacks, such as "
                    f"{strays[0]}. Remove any that are gone for good."
                )
            if settings.debug:
                _debug(results, entries, catalogue, history, settings, on_progress)
            _conclude(results, history, baseline if settings.mode == "baseline" else None)
    return _remembered(results, store)


def merge_shards(paths: list[Path], settings: Settings) -> Results:
    results = merge(paths)
    if settings.mode == "baseline" and results.mode != "baseline":
        raise BadInput(
            "These shards ran only until each case was decided, which makes no fair baseline.",
            "Run the shards with --update-baseline too.",
        )
    if not results.replayed:
        results.notes = [note for note in results.notes if not note.startswith("Wrote ")]
        history = History(settings.store, {case.name for case in results.cases})
        baseline = Baseline(settings.baseline, Path.cwd()) if settings.mode == "baseline" else None
        _conclude(results, history, baseline)
    return _remembered(results, settings.store)


def _remembered(results: Results, store: Store) -> Results:
    """`dover view` shows the latest suite."""
    formats.write(suite_folder(store) / "last.json", results.model_dump(mode="json"))
    return results


def _place(settings: Settings) -> Place:
    if settings.cluster is None:
        return Here(settings.store, settings.jobs or _JOBS)
    try:
        from dover.regression.cluster import Cluster
    except ImportError:
        raise BadInput(
            "--cluster needs Dask distributed.", "pip install 'dover-debug[cluster]'"
        ) from None
    return Cluster(settings.cluster, settings.store, settings.jobs)


def _replay_once(offline: Offline, entry: Entry) -> CaseResult:
    bench = offline.bench
    for earlier in bench.progress.recall(entry.name):
        return earlier
    result = bench.examine(entry, offline.check)
    if result.status != "could_not_tell":
        bench.progress.keep(result)
    return result


def _side_by_side(
    entries: list[Entry],
    examine: Callable[[Entry], CaseResult],
    place: Place,
    on_case: Callable[[CaseResult, int, int], None],
) -> list[CaseResult]:
    with ThreadPoolExecutor(place.jobs) as pool:
        try:
            futures = [pool.submit(examine, entry) for entry in entries]
            for done, future in enumerate(as_completed(futures), 1):
                on_case(future.result(), done, len(entries))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            place.close()  # The pool would wait for its runs.
            raise
    return [future.result() for future in futures]


def _caveats(
    results: Results, entries: list[Entry], catalogue: Catalogue, settings: Settings
) -> list[str]:
    notes = []
    told = [pair for pair in zip(entries, results.cases, strict=True) if pair[1].total]
    if not settings.ignore_replies and any(catalogue.open(e).scenario.replies for e, _ in told):
        notes.append("Some model replies were recorded samples. --live calls the model.")
    if settings.mode == "live" and any(case.baseline is None for _, case in told):
        notes.append(
            "A case with no baseline is flagged only if it is shown to be below its "
            "min_pass_rate. --update-baseline measures one."
        )
    if settings.mode == "baseline" and settings.runs < _FEW_RUNS:
        notes.append(f"A baseline of {settings.runs} runs misses most falls. Use {BASELINE_RUNS}.")
    return notes


def _debug(
    results: Results,
    entries: list[Entry],
    catalogue: Catalogue,
    history: History,
    settings: Settings,
    on_progress: Callable[[pipeline.Progress], None],
) -> None:
    options = pipeline.Options(
        store=settings.store,
        jobs=settings.jobs or _JOBS,
        consent=settings.consent,
        live=settings.ignore_replies,
    )
    new = [
        (entry, case)
        for entry, case in zip(entries, results.cases, strict=True)
        if case.status == "regressed" and not history.is_investigated(case.name)
    ]
    for entry, case in new[: debugging.MOST_A_NIGHT]:
        debugging.investigate(catalogue.open(entry), case, history, options, on_progress)
    if left := len(new[debugging.MOST_A_NIGHT :]):
        results.notes.append(f"The next --debug takes up {count(left, 'more regression')}.")


def _conclude(results: Results, history: History, baseline: Baseline | None) -> None:
    if baseline and (written := baseline.update(results.cases)):
        results.notes.append(f"Wrote {count(written, 'case')} to {baseline.path.name}. Commit it.")
    history.add(results.cases)
