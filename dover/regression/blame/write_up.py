"""Storing a regression's culprit as an investigation, with its report and its patch."""

from dover import proposers
from dover.budget import Meter
from dover.edits.patch import PatchSource
from dover.files import write_atomic
from dover.findings import Archive, CaseFindings, Experiment, Investigation, LastingFix, RootCause
from dover.investigate.investigation import new_investigation
from dover.investigate.other_tasks import task_result
from dover.investigate.patch_cause import step_at
from dover.investigate.publish import publish
from dover.investigate.setup import Setup
from dover.project.versions import diff_between
from dover.regression.blame.culprit import FaultyCommit, Revert
from dover.runner.environment import redactor_for
from dover.scenario import Case


def explained(setup: Setup, meter: Meter, culprit: FaultyCommit, notes: list[str]) -> Investigation:
    run, case, mask = setup.options.runs[0], setup.cases[0], redactor_for(setup.scenario)
    step, test = step_at(run, culprit.step), culprit.test
    experiment = Experiment(
        number=1,
        run=run.id,
        step=step.index,
        agent=step.agent,
        kind=step.kind,
        proposer=proposers.HISTORY.name,
        # Both arms ran whole.
        fork=PatchSource(step=0, files=tuple(culprit.bad.differences(culprit.good))).fork(),
        before=step.text,
        patch=diff_between(culprit.bad, culprit.good),
        verdict="validated",
        counted="confirmation",
        discarded=test.discarded,
        evidence=test.evidence,
        threshold=test.threshold,
        **task_result(case, *test.counted).model_dump(exclude={"case", "effect"}),
    )
    findings = CaseFindings(
        name=case.name,
        task=run.turns or run.task,
        run=run.id,
        outcome="explained",
        failure=run.why_it_failed,
        stop_reason=run.stop_reason,
        experiments=[experiment],
        notes=notes,
        spent=meter.spent,
        root_cause=RootCause(
            step=step.index,
            agent=step.agent,
            run=run.id,
            experiment=1,
            cause=mask(f"a fault that came with {culprit.description}"),
            kind=culprit.kind,
            location=culprit.location,
            commit=culprit.commit,
        ),
    )
    found, archive = new_investigation(setup), Archive(setup.options.store.home)
    found.cases, found.spent, found.debugger = [findings], meter.spent, None
    if (revert := culprit.revert) and mask(revert.diff) != revert.diff:
        findings.notes.append("There is no patch: it would copy a secret from the app's source.")
    elif revert:
        fix = findings.lasting_fix = _lasting_fix(case, revert)
        write_atomic(file := archive.folder(found.id).absolute() / "report.patch", revert.diff)
        fix.patch_file = str(file)
    return publish(found, setup.scenario, archive, setup.options)


def _lasting_fix(case: Case, revert: Revert) -> LastingFix:
    test = revert.test
    task = task_result(case, *test.counted)
    task.effect = "fixes" if test.validated else "still_fails" if test.refuted else "unclear"
    return LastingFix(
        proposer=proposers.HISTORY.name,
        verdict="validated" if test.validated else "refuted" if test.refuted else "inconclusive",
        tasks=[task],
        fixes=[case.name] if test.validated else [],
        one_task_only=True,
        patch=revert.diff,
        patch_folder=str(revert.version.root),
    )
