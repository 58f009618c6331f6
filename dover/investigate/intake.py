"""What must hold before a failure is worth any fork."""

from collections.abc import Sequence

from dover import edits
from dover.errors import BadInput, CouldNotTell
from dover.experiments.pool import RunPool, is_evidence, trouble
from dover.findings import CaseFindings
from dover.investigate.options import Options
from dover.proposers import user
from dover.scenario import Case, Intervention, Scenario
from dover.text import one_line
from dover.trace.model import Fork, Run


def cases_of(scenario: Scenario, options: Options) -> list[Case]:
    """The cases of the given runs, and then those that are to be run."""
    if options.report and options.report.is_dir():
        raise BadInput(f"{options.report} is a folder.", "Give the report the name of a file.")
    for run in options.runs:
        edits.validate(run, None)
    cases = [*map(scenario.case_for, options.runs), *options.cases] or scenario.cases
    for case in cases:
        if not case.expect:
            raise BadInput(
                f"Nothing says what the task {case.name} should give, so no run of it can fail.",
                "Add a check to the scenario, such as `expect: {contains: TEXT}`, or say "
                "what was wrong with --complaint.",
            )
    return cases


def adopt(options: Options) -> None:
    """Stores the given runs that came from files, so that their replays can name them."""
    for run in options.runs:
        if not options.store.path(run.id).exists():
            options.store.add(run)


def interventions_of(
    scenario: Scenario, runs: Sequence[Run], failed: Sequence[int], cases: Sequence[CaseFindings]
) -> dict[int, list[Intervention]]:
    """Those that apply to each failed run. One that fits no run at all is a mistake."""
    fitting: dict[int, list[Intervention]] = {n: [] for n in failed}
    for intervention in scenario.interventions:
        errors = {}
        for n, run in enumerate(runs):
            try:
                user.edit_for(intervention, run)
            except BadInput as error:
                errors[n] = error
        # An app that crashed may not have reached the agent.
        whole = [n for n in failed if not runs[n].error]
        if whole and len(errors) == len(runs):
            raise errors[whole[0]]
        for n in failed:
            if n in errors:
                cases[n].notes.append(errors[n].cause)
            else:
                fitting[n].append(intervention)
    return fitting


def reproduce(pool: RunPool, run: Run, findings: CaseFindings) -> Run | None:
    """The run as the scenario checks it, if it fails. Forks mean nothing unless it repeats."""
    findings.failure = _failure(run)
    findings.notes += [str(run.trace)] if run.trace else []
    replay = pool.attempt([pool.replays(run, None)])[0]
    if not is_evidence(replay):
        raise CouldNotTell(f"An unedited replay of {run.id} tells nothing. {trouble(replay)}")
    same_checks = [c.check for c in run.checks] == [c.check for c in replay.checks]
    if is_evidence(run) and same_checks and replay.status != run.status:
        raise CouldNotTell(
            f"{run.id} {run.status}, but its unedited replay {replay.id} {replay.status}.",
            "Something that dover does not record decides the outcome: a tool that holds state "
            "(give it the policy `rerun`), a clock, a random number or an unsteady check.",
        )
    findings.failure = _failure(replay)
    if replay.status == "passed":
        findings.outcome = "passed"
        return None
    caveats = [note for note in [*run.notes, *replay.notes] if note.kind != "drift"]
    findings.notes += dict.fromkeys(one_line(note.text, 300) for note in caveats)
    if run.steps:  # Consent is asked for now, before the debugger is paid.
        pool.runner.prepare(run, Fork(step=0))
    judged = {name: getattr(replay, name) for name in ("status", "checks", "complaint")}
    return run.model_copy(update=judged)


def _failure(run: Run) -> str:
    return "\n".join([run.error] if run.error and run.status == "failed" else run.failed_checks)
