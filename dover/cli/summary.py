"""An investigation, or the plan of one, on one screen."""

from pathlib import Path
from typing import TYPE_CHECKING

from dover.cli.output import line, print_diff, print_table
from dover.files import short_path
from dover.findings import CaseFindings, Experiment, Investigation, LastingFix, words
from dover.text import count, one_line
from dover.trace.compare import text_diff

if TYPE_CHECKING:
    from dover.investigate import Plan

_STYLES = {"passed": "green", "explained": "green", "unexplained": "red"}
_DIFF_LINES = 8
_ROWS = 5
_NOTES = 4


def print_investigation(found: Investigation) -> None:
    # With many tasks, the commonest cause is shown in full and the report has the rest.
    names = found.groups[0].cases if found.groups else []
    failed = [case for case in found.cases if case.outcome != "passed"]
    case = next((c for c in found.cases if c.name in names), [*failed, *found.cases][0])
    if len(found.cases) > 1:
        _print_tasks(found)
    if failed or len(found.cases) == 1:
        _print_case(case, named=len(found.cases) > 1)
    line()
    for text in words.conditions(found.model_copy(update={"notes": []})):
        line(text, "yellow")
    notes = list(
        dict.fromkeys([*_obstacles(case), *case.notes, *found.missing_skills, *found.notes])
    )
    for text in notes[:_NOTES]:
        line(one_line(text, 320), "yellow")
    if len(notes) > _NOTES:
        line(f"The report has {count(len(notes) - _NOTES, 'more note')}.", "dim")
    line(f"Spent {words.spending(found.spent)}.", "dim")
    line(f"Report: {short_path(found.report or '')}")
    steps = words.next_steps(case, Path.cwd())
    width = max((len(command) for command, _ in steps if len(command) < 60), default=0)
    line("Next:", "bold")
    for command, purpose in steps:
        line(f"  {command:<{width}}  # {purpose}")
    if advice := _advice(case, found):
        line(f"  {advice}")


def _obstacles(case: CaseFindings) -> list[str]:
    """Why experiments could not be carried through, unless the headline or the table says so."""
    stopped = [e for e in case.experiments if e.discarded and not e.needs_live_model]
    if case.problem or not stopped:
        return []
    why = next((e.note for e in stopped if not (e.edited.total and e.control.total)), "")
    return [f"Some replays told nothing about the app, and were left out. {why}".strip()]


def _advice(case: CaseFindings, found: Investigation) -> str:
    """What to add to the scenario in order to get further."""
    if root := case.root_cause:
        told = case.decisive and case.decisive.kind == "model" and not words.inputs_in_doubt(case)
        if case.lasting_fix or found.debugger or not told or root.kind in ("code", "tool"):
            return ""
        entry = f"{{agent: {root.agent}, instructions: YOUR RULE}}"
        return f"For a fix that lasts, add to the scenario `interventions: [{entry}]`."
    if case.outcome == "unexplained" and case.suspects and not case.problem:
        entry = f"{{step: {case.suspects[0].step}, text: YOUR TEXT}}"
        return f"To test an edit against a control, add to the scenario `interventions: [{entry}]`."
    return ""


def print_plan(plan: "Plan") -> None:
    line("The plan. Nothing was run.", "bold")
    for number, step in enumerate(plan.steps, 1):
        line(f"  {number}. {step}")
    if plan.tools:
        line("Tools: " + ", ".join(f"{name} ({mode})" for name, mode in plan.tools.items()))
    if plan.recorded_replies:
        line("The app's model replies are recorded samples, which cost nothing.")
    if plan.debugger is None:
        line("There is no debugger model.")
    line(f"Cost at most, if every task fails: {words.spending(plan.most)}.")
    if (dollars := plan.budget.dollars) is not None:
        line("Calls that are under way when the dollars run out are still paid for.")
    if plan.tasks > 1:
        line(f"The budget holds for each of the {plan.tasks} tasks.")
    if plan.typical:
        line(f"Estimate for one failure, without the debugger: {words.spending(plan.typical)}.")
        if dollars is not None and (plan.typical.cost.dollars or 0) > dollars:
            line("That is more than the budget, so the search may stop short.", "yellow")
    else:
        line("Record one run with `dover record`, and this gives an estimate too.")


def _print_tasks(found: Investigation) -> None:
    outcomes = [case.outcome for case in found.cases]
    tally = ", ".join(f"{outcomes.count(name)} {name}" for name in _STYLES if name in outcomes)
    line(f"{count(len(outcomes), 'task')}: {tally}.", f"bold {_STYLES[found.outcome]}")
    rows = [
        [str(len(group.cases)), group.agent, group.cause, ", ".join(group.cases)]
        for group in found.groups[:_ROWS]
    ]
    for label, stopped in (("unexplained", False), ("could not tell", True)):
        names = [
            case.name
            for case in found.cases
            if case.outcome == "unexplained" and bool(case.problem) == stopped
        ]
        if names:
            rows.append([str(len(names)), "", label, ", ".join(names)])
    if rows:
        print_table(["tasks", "agent", "cause", "which"], rows)
        line()


def _print_case(case: CaseFindings, *, named: bool) -> None:
    which = f"Task {case.name}, run {case.run}," if named else f"Run {case.run}"
    if case.outcome == "passed":
        line(f"{which} passed, so there is nothing to debug.", "bold green")
        return
    if case.failure:
        line(one_line(f"{which} failed: {case.failure}", 200))
    line(words.headline(case), f"bold {'yellow' if case.problem else _STYLES[case.outcome]}")
    for text in words.whereabouts(case):
        line(one_line(text, 240))
    if repair := case.repair:
        if not repair.patch:  # A patch is shown as the lasting fix.
            _print_repair(case, repair)
    elif case.suspects and not case.problem:
        top = case.suspects[0]
        line(one_line(f"Likeliest, unproven: step {top.step}, {top.agent}. {top.reason}", 160))
    for text in words.cautions(case):
        line(text, "yellow")
    _print_experiments([e for e in case.experiments if e is not case.repair])
    if case.lasting_fix:
        _print_fix(case.lasting_fix, case.repair)


def _print_repair(case: CaseFindings, repair: Experiment) -> None:
    origin = case.decisive or repair
    shrunk = ", shrunk" if origin is not repair else ""
    line()
    for earlier in case.chain(repair)[:-1]:
        line(
            one_line(f"First, at step {earlier.step}, from {words.source(earlier.proposer)}:"),
            "bold",
        )
        _print_edit(earlier)
    title = f"The {repair.edit.noun}, from {words.source(origin.proposer)}{shrunk}:"
    line(one_line(title, 160), "bold")
    _print_edit(repair)
    if reason := words.reason(origin):
        line(f"  {one_line(reason, 200)}", "dim")
    line(
        f"{words.verdict(repair).capitalize()}: edited {words.rate(repair.edited)} pass, "
        f"against the unedited control's {words.rate(repair.control)}.",
        "bold green",
    )
    if case.luck:
        line(words.luck(case.luck))


def _print_experiments(experiments: list[Experiment]) -> None:
    if not experiments:
        return
    telling = sorted(experiments, key=lambda e: (e.proposer != "user", e.verdict != "validated"))
    header = ["step", "agent", "from", "edited", "control", "verdict", "edit"]
    rows = [
        [
            str(e.step),
            e.agent,
            e.proposer,
            str(e.edited),
            str(e.control),
            words.verdict(e),
            words.gist(e.edit, e.before),
        ]
        for e in telling[:_ROWS]
    ]
    line()
    print_table(header, rows)
    if (hidden := len(experiments) - len(rows)) > 0:
        line(f"and {hidden} more, in the report", "dim")
    for own in (e for e in telling[:_ROWS] if e.proposer == "user"):
        edit = words.gist(own.edit, own.before)
        line(f"Yours at step {own.step} ({edit}): {words.conclusion(own)}")


def _print_edit(experiment: Experiment) -> None:
    _print_change(*experiment.edit.texts(experiment.before))


def _print_fix(fix: LastingFix, repair: Experiment | None) -> None:
    line()
    title = one_line(f"Lasting fix, in {fix.change.subject if fix.change else 'the source'}:", 160)
    if fix.change is None:
        line(title, "bold")
        print_diff((fix.patch or "").splitlines()[1:])
    elif repair and repair.fork.instructions and repair.after == fix.change.text:
        line(f"{title} the change above.", "bold")
    else:
        line(title, "bold")
        _print_change(fix.change.replace or "", fix.change.text)
    first, *rest = words.lasting_fix(fix) or [""]
    line(first, "bold green" if fix.verdict == "validated" else "yellow")
    if rest:
        line(" ".join(rest), "red" if fix.breaks else "")


def _print_change(old: str, new: str) -> None:
    lines = text_diff(old, new)
    if len(lines) > _DIFF_LINES:
        removed, added = ([text for text in lines if text[:1] == sign] for sign in "-+")
        half = _DIFF_LINES // 2
        lines = [*removed[: half - 1], *added[:half], "… the report has the whole edit"]
    print_diff([text if len(text) <= 240 else text[:239] + "…" for text in lines])
