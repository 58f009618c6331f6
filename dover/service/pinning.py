"""The `pin` operation: keeping a run, and the edit that repairs it, as a test."""

import os
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from dover import checks
from dover.errors import BadInput
from dover.findings import Archive, Experiment, Investigation
from dover.findings.archive import FINDINGS_FILE, HandExperiments, Verifications
from dover.regression.detect import PIN_FILE
from dover.regression.pins import Pin, PinnedEdit
from dover.regression.rewriting import with_numbers_masked
from dover.runner.cancellation import Cancellation
from dover.scenario import Case, Scenario
from dover.service import complaints, importing
from dover.service.importing import TraceRecorder
from dover.service.inputs import scenario_of
from dover.trace.model import Run
from dover.trace.shape import Shape
from dover.trace.store import Store, is_log

DEFAULT_FOLDER = Path("pins")
LIVE_CHECK = (
    "That serves the tools from the recording. To check their code too, leave out --offline."
)


Replace = bool | Callable[[str], bool]
"""Whether pinning a run again may replace what its pin holds. A function is told what would go."""


class WouldLose(BadInput):
    """Pinning again would delete something that only the pin holds."""


class Pinned(Shape):
    path: str
    """The pin's folder, relative to the working folder."""
    run: str
    status: str
    edited_steps: list[int]
    warnings: list[str]
    """What of the run a replay will not be able to repeat, and what else to know of the pin."""


def pin(
    reference: str | None = None,
    *,
    out: Path = DEFAULT_FOLDER,
    name: str | None = None,
    scenario_file: Path | None = None,
    pick: str | None = None,
    force: Replace = False,
    on_pin: Callable[[Pinned], None] = lambda pinned: None,
    on_trace: Callable[[str], None] = lambda text: None,
    cancel: Cancellation | None = None,
) -> list[Pinned]:
    """Pins a run, or each failure of an investigation. By default, whichever came last.

    A log is first made into a recording, which `on_trace` hears of and `cancel` stops.
    """
    if reference and Path(reference).name != FINDINGS_FILE and is_log(reference):
        found = importing.find(reference, store := Store(), pick)
        recorder = TraceRecorder(importing.scenario_for(found, scenario_file), store, cancel=cancel)
        reference = recorder.usable(found, on_trace).id
    chosen = _choose(reference, Store())
    if name and len(chosen) > 1:
        raise BadInput(
            f"The investigation has {len(chosen)} cases, and --name fits one.",
            f"Leave it out, or pin one run, such as {chosen[0][0].id}.",
        )
    pins = []
    for run, edits in chosen:
        pins.append(
            pin_run(run, edits, out=out, name=name, scenario_file=scenario_file, force=force)
        )
        on_pin(pins[-1])
    return pins


def check_command(pins: str | Path) -> str:
    """The command that checks the pins in a folder."""
    return shlex.join(["dover", "regress", str(pins), "--offline"])


def pin_run(
    run: Run,
    edits: Sequence[Experiment] | None = None,
    *,
    out: Path = DEFAULT_FOLDER,
    name: str | None = None,
    scenario_file: Path | None = None,
    force: Replace = False,
) -> Pinned:
    """Writes `run` to a folder of its own under `out`.

    `edits` end with the validated one. By default they are those of the run's latest investigation,
    or else its latest edit that was validated by hand. Pinning a run again keeps what its pin
    holds: its journals as `regress --update` left them, its edit, and changes made by hand.
    """
    store = Store()
    scenario = scenario_of(run, scenario_file)
    if run.status == "error":
        raise BadInput(
            f"Run {run.id} says nothing about the app, so it would make no test. {run.error}",
            "Pin a run that passed or failed: `dover runs` lists them.",
        )
    if scenario.folder.is_relative_to(store.home.resolve()):
        scenario = _out_of_the_store(scenario, store)
    scenario, run = complaints.for_pin(scenario, run, store)
    case = scenario.case_for(run)
    if not case.expect:
        raise BadInput(
            f"Nothing says what the task of run {run.id} should give, so it would make no test.",
            "Add a check to the scenario, such as `expect: {contains: TEXT}`, or first say what "
            f"was wrong: `dover debug SCENARIO --run {run.id} --complaint TEXT`.",
        )
    unchecked = run.status == "unchecked" and not run.checks
    investigation = Archive(store.home).about(run.id)
    if edits is None:
        edits = _repair(investigation, run.id) or _repair_by_hand(store, run.id)
    out = out.resolve()
    mended = _mended_pin(out, run, scenario, case) if name is None else None
    folder = mended or _free_folder(out, name, Pin.draft(out, scenario, case).name, run)
    if run.version:  # With the change in place, this is how the app runs from its start.
        run, edits = run.model_copy(update=dict.fromkeys(["parent", "fork", "version"])), []
    pinned, repaired, warnings = Pin.draft(folder, scenario, case), [], []
    pinned.manifest.edits = [*map(PinnedEdit.of, edits)]
    if mended:
        warnings += _set_aside(Pin.read(folder), pinned, scenario, store)
    elif (folder / PIN_FILE).exists():
        run, *repaired = _pin_again(Pin.read(folder), pinned, scenario, force)
    if unchecked:
        # As a wrapped app's is. Offline, only a run that is known to have passed can regress.
        results = checks.evaluate(case.expect, run)
        run = run.model_copy(update={"checks": results, "status": checks.status_of(results)})
    runs = [run, *(repaired or _passing_replay(edits, store))]
    pinned.write(scenario, [with_numbers_masked(each, scenario.redact) for each in runs])
    warnings += [note.text for note in run.notes if note.kind in ("uncaptured", "unreplayable")]
    warnings += [
        f"This pin holds the failure. Once the patch is applied, `dover pin {fix.passing_run}` "
        "puts the mended case in its place."
        for found in (investigation.cases if investigation else [])
        if found.run == run.id and (fix := found.lasting_fix) and fix.passing_run
    ]
    path, steps = os.path.relpath(folder), [edit.fork.step for edit in pinned.manifest.edits]
    return Pinned(path=path, run=run.id, status=run.status, edited_steps=steps, warnings=warnings)


def _pin_again(old: Pin, new: Pin, scenario: Scenario, force: Replace) -> list[Run]:
    """Gives `new` what `old` holds, asking if it cannot. Returns the journals that stay."""
    new.manifest.edits = new.manifest.edits or old.manifest.edits
    is_same_edit = new.holds_the_edits_of(old, scenario)
    if lost := new.inherit(old, scenario):
        loss = f"{os.path.relpath(old.folder)} holds {' and '.join(lost)}, which would be lost."
        if not (force(loss) if callable(force) else force):
            raise WouldLose(loss, "Keep both with another --name, or replace it with --force.")
    if is_same_edit:
        new.manifest.edits = old.manifest.edits
    return old.runs()[: 2 if is_same_edit else 1]


def _set_aside(old: Pin, new: Pin, scenario: Scenario, store: Store) -> list[str]:
    """A mended run takes a failure's place. What only its pin held is kept in a copy."""
    lost = new.inherit(old, scenario)
    if not store.path(failure := old.runs()[0].id).exists():
        lost.append(f"the only recording of run {failure}")
    if not lost:
        return []
    return [f"The failure's pin held {' and '.join(lost)}. It is kept in {old.keep_copy(store)}."]


def _choose(reference: str | None, store: Store) -> list[tuple[Run, list[Experiment] | None]]:
    """The runs, with their edits, that a person means. With no reference: whatever came last."""
    reference = _latest(store) if reference is None else reference
    starts_with_a_date = reference[:1].isdigit() and not Path(reference).is_file()
    if not (starts_with_a_date or Path(reference).name == FINDINGS_FILE):
        return [(store.find(reference), None)]
    found = Archive(store.home).find(reference)
    told = [case for case in found.cases if case.outcome == "explained" or not case.problem]
    cases = [case for case in told if case.outcome != "passed"] or told or found.cases
    return [(store.load(case.run), _repair(found, case.run)) for case in cases]


def _latest(store: Store) -> str:
    """The id of the newest of: the last recording, investigation and verification's passing run."""
    files = {}
    with suppress(BadInput):  # `verify` alone leaves no recording.
        run = store.find("last")
        files[run.id] = store.path(run.id)
    archive, verifications = Archive(store.home), Verifications(store.home)
    for name in archive.ids()[-1:]:
        files[name] = archive.file(name)
    for name in verifications.ids()[-1:]:
        with suppress(BadInput):  # A damaged file hides nothing else.
            if passing_run := verifications.load(name).passing_run:
                files[passing_run] = verifications.file(name)
    return max(files, key=lambda name: files[name].stat().st_mtime_ns, default="last")


def _out_of_the_store(scenario: Scenario, store: Store) -> Scenario:
    """The store is not committed. The pytest fixture's scenarios lie there, and need no folder."""
    if scenario.app or any(file.is_relative_to(scenario.folder) for file in scenario.files()):
        raise BadInput(
            f"The scenario {scenario.path} is in {store.home}, which is not committed.",
            "Move it and its files beside the app, and name it with --scenario FILE.",
        )
    return scenario.model_copy(update={"path": None, "folder": Path.cwd()})


def _repair(found: Investigation | None, run_id: str) -> list[Experiment]:
    for case in found.cases if found else []:
        if case.run == run_id and case.repair and not case.repair.patch:
            return case.chain(case.repair)
    return []


def _repair_by_hand(store: Store, run_id: str) -> list[Experiment]:
    results = (made.result for made in HandExperiments(store.home).of(run_id))
    return [found for found in results if found.verdict == "validated" and not found.symptom][:1]


def _passing_replay(edits: Sequence[Experiment], store: Store) -> list[Run]:
    if not edits:
        return []
    for run_id in edits[-1].edited_runs:
        with suppress(BadInput):
            if (replay := store.load(run_id)).status == "passed":
                return [replay]
    raise BadInput(
        f"No passing replay of the edit of step {edits[-1].step} is left in {store.home}.",
        "Test the edit again, with `dover debug` or `dover view`, and pin it then.",
    )


def _mended_pin(out: Path, run: Run, scenario: Scenario, case: Case) -> Path | None:
    """The pinned failure whose place a run takes, if it passed with a change under test."""
    failures = {}
    for file in sorted(out.glob(f"*/{PIN_FILE}")) if run.version and run.status == "passed" else []:
        with suppress(BadInput):
            pinned = Pin.read(file.parent)
            its_case = pinned.case_in(scenario) or pinned.scenario().cases[0]
            same = pinned.source == scenario.path and its_case == case
            if same and (failure := pinned.runs()[0]).status == "failed":
                failures[failure.id] = file.parent
    return failures.get(run.parent or "") or next(iter(failures.values()), None)


def _free_folder(out: Path, name: str | None, default: str, run: Run) -> Path:
    """Pinning a run again rewrites its own pin, and no other."""
    if name is not None and not re.fullmatch(r"\w[\w .-]{0,99}", name):
        raise BadInput(f"{name!r} cannot name a folder.", "Use letters, digits and dashes.")
    slug = re.sub(r"[^\w-]+", "-", default)[:60].strip("-") or "case"
    for folder in [out / name] if name else [out / slug, out / f"{slug}-{run.id}"]:
        if not (folder / PIN_FILE).exists():
            return folder
        with suppress(BadInput):
            if Pin.read(folder).runs()[0].id == run.id:
                return folder
    raise BadInput(f"{folder} holds another pinned case.", "Remove it, or choose a --name.")
