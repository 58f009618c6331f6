"""What each operation found, as an assistant needs it: a sentence, the facts, and what next."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dover.experiments.tally import Tally
from dover.files import short_path
from dover.findings import (
    CaseFindings,
    Experiment,
    Investigation,
    LastingFix,
    RootCause,
    TaskResult,
    words,
)
from dover.findings.verification import Verification
from dover.investigate import Plan
from dover.locators import Ranking
from dover.mcp.paging import Fields, ToolAnswer, clip, compact, pieces, spell
from dover.project.prompts import PromptFinder
from dover.service.pinning import LIVE_CHECK, Pinned, check_command
from dover.text import as_text, count, one_line
from dover.trace.cost import Cost
from dover.trace.model import Location, Run, Step

_LISTED = 8
_MEND = "Change the source, then call verify"


def call(tool: str, **arguments: Any) -> str:
    """A call of a tool, ready to be copied."""
    return f"{tool} {spell(compact(arguments))}"


def of_runs(runs: Sequence[Run], unreadable: dict[str, str]) -> ToolAnswer:
    items = [
        {
            "run": run.id,
            "created": run.created and run.created.isoformat(timespec="seconds"),
            "status": run.problem or run.status,
            "scenario": _near(run.scenario),
            "parent": run.parent,
            "task": clip(run.task_in_words, 160),
        }
        for run in runs
    ]
    notes = _notes(f"Left out {name}. {error}" for name, error in unreadable.items())
    advice = "Read one with show." if runs else "Make one with record. init writes its scenario."
    return ToolAnswer(
        f"{count(len(runs), 'run')}, newest first.", {"notes": notes}, [advice], items, "runs"
    )


def of_run(run: Run, named: Fields | None = None) -> ToolAnswer:
    """`named` holds the arguments that name a run which is not in the store."""
    items = [_step(step, 300) for step in run.steps]
    return ToolAnswer(
        _outcome(run), _facts(run), _after(run, named or {"run": run.id}), items, "steps"
    )


def of_step(run: Run, index: int) -> ToolAnswer:
    """A step whole: what it gave, and then what it was asked."""
    step = run.step(index)
    parts = [*pieces(step.text, part="output")]
    if step.error:
        parts += pieces(step.error, part="error")
    if step.arguments is not None:
        parts += pieces(as_text(step.arguments), part="arguments")
    if prompt := run.prompt(index):
        for message, at in zip(prompt.messages, PromptFinder(run).of_messages(step), strict=True):
            parts += pieces(str(message), part=f"prompt, {message.role}", location=_place(at))
        for tool in prompt.tools:
            parts += pieces(tool.model_dump_json(), part="prompt, tool on offer")
    fields = {"run": run.id, **_heading(step), "called_at": _place(step.called_at)}
    return ToolAnswer(f"Step {index} of run {run.id}, by {step.agent}.", fields, [], parts, "parts")


def of_field(run: Run, name: str) -> ToolAnswer:
    text = run.task_in_words if name == "task" else getattr(run, name) or ""
    parts = [*pieces(text, part=name)]
    return ToolAnswer(f"The {name} of run {run.id}.", {"run": run.id}, [], parts, "parts")


def of_ranking(run: Run, ranking: Ranking, named: Fields) -> ToolAnswer:
    items = [
        _step(run.steps[suspect.step], 200)
        | {"score": round(suspect.score, 3), "reason": clip(suspect.reason, 400)}
        for suspect in ranking.suspects
    ]
    fields = {"run": run.id, "method": ranking.method, "notes": _notes(ranking.notes)}
    if not ranking.suspects:
        return ToolAnswer("No step is suspect.", fields, [f"Read it: {call('show', **named)}"])
    top = ranking.suspects[0]
    summary = f"The likeliest cause is step {top.step}, by {top.agent}. A ranking is only a guess."
    advice = [f"Read it: {call('show', **named, step=top.step)}", f"{_MEND}."]
    return ToolAnswer(summary, fields, advice, items, "suspects")


def of_replays(runs: Sequence[Run]) -> ToolAnswer:
    """The last replay, from its fork on, and the tally of all."""
    last = runs[-1]
    if last.parent is None:  # A trace was made into a recording.
        return of_run(last)
    tally = Tally.of([run for run in runs if run.status != "error"])
    summary = f"{_outcome(last)} " if len(runs) == 1 or not tally.total else ""
    if len(runs) > 1 and tally.total:
        summary = f"{words.rate(tally)} replays passed. "
    if last.fork:
        summary += "Replays have no control, so they are no proof of a fix."
    fields = _facts(last) | {"passed": tally.passed, "total": tally.total}
    fields["cost"] = str(sum((run.cost for run in runs), Cost())) or None
    fields["runs"] = [run.id for run in runs[:100]] if len(runs) > 1 else None
    items = [_step(step, 300) for step in last.steps[last.fork.step if last.fork else 0 :]]
    advice = [f"{_MEND} with the original run, {last.parent}."]
    return ToolAnswer(summary.strip(), fields, advice, items, "steps")


def of_plan(plan: Plan) -> ToolAnswer:
    summary = f"Nothing was run. It would cost at most {words.spending(plan.most)}."
    return ToolAnswer(
        summary, plan.model_dump(mode="json"), ["Call debug again without `dry_run`."]
    )


def of_investigation(found: Investigation) -> ToolAnswer:
    order = ["explained", "unexplained", "passed"]
    cases = sorted(found.cases, key=lambda case: order.index(case.outcome))
    first, outcomes = cases[0], [case.outcome for case in cases]
    summary = words.headline(first)
    if len(cases) > 1:
        tally = ", ".join(f"{outcomes.count(name)} {name}" for name in order if name in outcomes)
        summary = f"{count(len(cases), 'task')}: {tally}. {first.name}: {summary}"
    fields = {
        "outcome": found.outcome,
        "notes": _notes([*words.conditions(found), *found.missing_skills]),
        "spent": words.spending(found.spent),
        "report": _near(found.report),
    }
    advice = _after_debug(first, _near(found.scenario))
    return ToolAnswer(summary, fields, advice, [*map(_case, cases)], "cases")


def of_verification(found: Verification, *, is_applied: bool) -> ToolAnswer:
    summary = found.headline
    if found.edited.total:
        summary += (
            f" With it {words.rate(found.edited)} replays pass, "
            f"against the old code's {words.rate(found.control)}. {words.conclusion(found)}"
        )
    fields = {
        "verdict": found.verdict,
        **_arms(found),
        "run": found.run,
        "step": found.step,
        "fixes": found.fixes[:40],
        "breaks": found.breaks[:40],
        "files": found.files[:40],
        "against": found.against,
        "passing_run": found.passing_run,
        "problem": clip(found.problem, 1000),
        "notes": _notes(found.notes),
        "spent": words.spending(found.spent),
        "report": _near(found.report),
    }
    items = [
        {"case": task.case, "effect": task.effect, **_arms(task)}
        | {"edited_run": next(iter(task.edited_runs), None)}
        for task in found.ordered_tasks
    ]
    return ToolAnswer(summary, fields, _after_verify(found, is_applied), items, "tasks")


def of_pins(pins: Sequence[Pinned], folder: Path) -> ToolAnswer:
    summary = " ".join(f"Pinned {pin.run} ({pin.status}) in {pin.path}." for pin in pins[:_LISTED])
    advice = [
        f"Commit it. This shell command checks it at no cost: {check_command(folder)}",
        LIVE_CHECK,
    ]
    return ToolAnswer(summary, {}, advice, [pin.model_dump() for pin in pins], "pins")


def _outcome(run: Run) -> str:
    why = one_line(run.why_it_failed, 400)
    return {
        "passed": f"Run {run.id} passed.",
        "failed": f"Run {run.id} failed: {why}",
        "error": f"Run {run.id} says nothing about the app: {why}",
        "unchecked": f"Run {run.id} has no check that says whether it is right.",
    }[run.status]


def _facts(run: Run) -> Fields:
    return {
        "run": run.id,
        "status": run.status,
        "scenario": _near(run.scenario),
        "parent": run.parent,
        "task": clip(run.task_in_words, 600),
        "output": clip(run.output, 1200),
        "error": clip(run.error, 1000),
        "traceback": clip(run.traceback, 1600),
        "stop_reason": run.stop_reason and str(run.stop_reason),
        "diverged_at": run.diverged_at,
        "trace": run.trace and str(run.trace),
        "cost": str(run.cost) or None,
        "notes": _notes(note.text for note in run.notes),
    }


def _after(run: Run, named: Fields) -> list[str]:
    scenario = _near(run.scenario) or "SCENARIO"
    if run.status == "passed":
        return [f"Keep it as a test: {call('pin', **named)}"]
    if run.status == "error":
        return ["Mend what `error` names, and run it again."]
    advice = [
        f"Rank its steps, which runs nothing: {call('locate', **named)}",
        f"Or find the cause by experiment: {call('debug', scenario=scenario, **named)}",
        f"{_MEND} {spell(compact({'scenario': scenario, **named}))}",
    ]
    if run.origin == "dover" and (run.dirty or not run.commit):
        advice.append("No commit holds this code, so edit no file yet: give verify a `patch`.")
    if run.status == "unchecked":
        advice.append("debug and verify need `expect` in the scenario, or a `complaint`.")
    return advice


def _after_debug(case: CaseFindings, scenario: str | None) -> list[str]:
    if case.outcome == "passed":
        return [f"Keep it as a test: {call('pin', run=case.run)}"]
    if case.problem:
        return ["Mend what `problem` names, and call debug again. It resumes."]
    fix, root = case.lasting_fix, case.root_cause
    verify = call("verify", scenario=scenario, run=case.run)
    if fix and fix.patch_file:
        return [f"Read the patch in {_near(fix.patch_file)}, apply it, and call {verify}"]
    step = root.step if root else case.suspects[0].step if case.suspects else None
    read = f"Read the step: {call('show', run=root.run if root else case.run, step=step)}"
    start = f", starting at {root.location}" if root and root.location else ""
    return [read, f"Mend the fault in the source{start}. Then call {verify}"]


def _after_verify(found: Verification, is_applied: bool) -> list[str]:
    if broken := next((task for task in found.tasks if task.effect == "breaks"), None):
        read = [f"See how: {call('show', run=run)}" for run in broken.edited_runs[-1:]]
        return [f"Do not keep this change, which breaks {broken.case}.", *read]
    if found.passing_run:
        apply = (
            [] if is_applied else ["Apply the patch: a pin is checked against the working tree."]
        )
        return [*apply, f"Keep the mended case as a test: {call('pin', run=found.passing_run)}"]
    if found.problem:
        return ["Mend what `problem` names, and call verify again. It resumes."]
    if not found.run:
        return ["If a wrong answer was seen, give its `run`, or correct the scenario's `expect`."]
    if not found.files:
        return ["No file has changed. Edit the source first, or give a `patch` or `against`."]
    read = [f"See it with the change: {call('show', run=run)}" for run in found.edited_runs[-1:]]
    return ["Do not call this a fix. Try another change.", *read]


def _heading(step: Step) -> Fields:
    return {
        "step": step.index,
        "agent": clip(step.agent, 200),
        "kind": step.kind,
        "name": clip(step.name, 200) if step.kind == "tool" else None,
        "source": None if step.source == "live" else step.source,
        "location": _place(step.location),
    }


def _step(step: Step, width: int) -> Fields:
    return _heading(step) | {
        "arguments": None if step.arguments is None else clip(as_text(step.arguments), width),
        "text": clip(step.text, width),
        "error": clip(step.error, width),
    }


def _case(case: CaseFindings) -> Fields:
    fields: Fields = {"case": case.name, "run": case.run, "outcome": case.outcome}
    if case.outcome == "passed":
        return fields
    luck = [words.luck(case.luck)] if case.luck else []
    suspects = [
        {"step": suspect.step, "agent": suspect.agent, "reason": clip(suspect.reason, 300)}
        for suspect in ([] if case.root_cause else case.suspects[:3])
    ]
    return fields | {
        "summary": words.headline(case),
        "failure": clip(case.failure, 400),
        "problem": clip(case.problem, 1000),
        "root_cause": case.root_cause and _cause(case.root_cause),
        "second_cause": case.second_cause and _cause(case.second_cause),
        "edit": _edit(case.repair) if case.repair and not case.repair.patch else None,
        "lasting_fix": case.lasting_fix and _fix(case.lasting_fix),
        "unproven_suspects": suspects or None,
        "notes": _notes([*words.cautions(case), *luck, *case.notes]),
    }


def _cause(root: RootCause) -> Fields:
    named = root.model_dump(include={"step", "agent", "run", "kind", "cause", "commit"})
    return compact(named | {"location": _place(root.location)})


def _edit(experiment: Experiment) -> Fields:
    before, after = experiment.edit.texts(experiment.before)
    fields = {"kind": experiment.edit.noun, "step": experiment.step}
    fields |= {"before": clip(before, 600), "after": clip(after, 600)}
    return fields | {"verdict": words.verdict(experiment), **_arms(experiment)}


def _fix(fix: LastingFix) -> Fields:
    return compact(
        {
            "summary": " ".join(words.lasting_fix(fix)),
            "verdict": fix.verdict,
            "instructions": fix.change and clip(fix.change.text, 600),
            "patch": clip(fix.patch, 3000),
            "patch_file": _near(fix.patch_file),
            "passing_run": fix.passing_run,
        }
    )


def _arms(result: Experiment | TaskResult | Verification) -> Fields:
    arms = {"edited": result.edited, "control": result.control}
    return {name: {"passed": arm.passed, "total": arm.total} for name, arm in arms.items()}


def _notes(notes: Iterable[str]) -> list[str] | None:
    distinct = [one_line(note, 500) for note in dict.fromkeys(notes)]
    more = [f"And {len(distinct) - _LISTED} more."] if len(distinct) > _LISTED else []
    return [*distinct[:_LISTED], *more] or None


def _place(location: Location | None) -> str | None:
    return str(location) if location else None


def _near(path: str | None) -> str | None:
    return path and short_path(path)
