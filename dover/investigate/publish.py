"""Writing an investigation down: its patches, its findings and its report."""

from pathlib import Path
from typing import Any

from dover import checks
from dover.edits.description import description, offer
from dover.files import write_atomic
from dover.findings import Archive, Investigation, LastingFix
from dover.investigate.excerpts import excerpt_of
from dover.investigate.options import Options
from dover.project.patch import Patch, make_patch
from dover.project.versions import Version
from dover.report import write_investigation
from dover.runner.copies import project_root
from dover.runner.environment import redactor_for
from dover.scenario import Scenario
from dover.trace.model import Instructions, Run
from dover.trace.names import steps_of
from dover.trace.redact import Redactor

# Text that comes from the user or the debugger, and so has not been masked as a journal is.
_PROSE = {
    "complaint",
    "edit",
    "text",
    "replace",
    "reason",
    "summary",
    "milestones",
    "note",
    "notes",
    "patch",
    "problem",
}


def publish(
    found: Investigation, scenario: Scenario, archive: Archive, options: Options
) -> Investigation:
    report = (options.report or archive.report(found.id)).absolute()
    fixed = [(case, fix) for case in found.cases if (fix := case.lasting_fix)]
    mask = redactor_for(scenario)
    written: dict[str, str] = {}
    for number, (case, fix) in enumerate(fixed, 1):
        if fix.verdict == "validated":
            suffix = f"-{number}" if len(fixed) > 1 else ""
            path = report.with_name(f"{report.stem}{suffix}.patch")
            if fix.change:
                _make_patch(fix, fix.change, options.store.load(case.run), scenario)
            if fix.patch:  # One patch may fix several cases.
                fix.patch_file = written.setdefault(fix.patch, str(path))
                write_atomic(Path(fix.patch_file), fix.patch)
        if fix.patch and (root := case.root_cause):
            source = Version(project_root(scenario))
            controls = case.experiment(root.experiment).control_runs
            fix.excerpt = excerpt_of(options.store, root.run, root.step, controls, source, mask)
    found.report = str(report)
    found.notes += checks.judge_notes(scenario.cases)
    found = Investigation.model_validate(_masked(found.model_dump(mode="json"), mask))
    archive.save(found)
    write_investigation(found, options.store, report)
    return found


def _make_patch(fix: LastingFix, change: Instructions, run: Run, scenario: Scenario) -> None:
    agents = [step.agent for step in steps_of(change.agent, run.steps)] or [change.agent]
    others = [run.instructions(other) for other in run.agents if other not in agents]
    current = run.instructions(agents[0])
    if tool := change.tool:
        current = description(offer(run, tool)[1], change.parameter, change.replace)
    redactor = redactor_for(scenario)
    # A patch quotes the lines around its change, and one of them may hold a key.
    for context in (3, 1):
        patch = make_patch(scenario.folder, current, change, others, context)
        if patch.diff is None or redactor(patch.diff) == patch.diff:
            break
    else:
        patch = Patch(None, patch.folder, reason="It would copy a secret from the app's source.")
    lead = "" if patch.diff else "There is no patch."
    fix.note = " ".join(filter(None, [fix.note, lead, patch.reason]))
    if patch.diff:
        fix.patch, fix.patch_folder = patch.diff, str(patch.folder)


def _masked(data: Any, redactor: Redactor) -> Any:
    if isinstance(data, dict):
        return {
            key: redactor.data(value) if key in _PROSE else _masked(value, redactor)
            for key, value in data.items()
        }
    return [_masked(item, redactor) for item in data] if isinstance(data, list) else data
