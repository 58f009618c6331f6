"""Findings in plain sentences, for the terminal and the report. The caller escapes them."""

from pathlib import Path
from shlex import join

from dover import proposers
from dover.budget import Spend
from dover.edits import Edit
from dover.experiments.screening import clearly_better
from dover.experiments.tally import Tally
from dover.findings.model import (
    CaseFindings,
    Experiment,
    Investigation,
    LastingFix,
    Luck,
    RootCause,
)
from dover.findings.verification import Verification
from dover.scenario import Budget
from dover.text import count, one_line

_PLACES = {
    "code": "the app's code",
    "tool": "a tool",
    "tool_description": "a tool's description",
    "instructions": "a prompt",
}


def source(proposer: str) -> str:
    return proposers.named(proposer).label


def reason(experiment: Experiment) -> str:
    """Why the edit was proposed, where its proposer worked that out from the run."""
    reasoned = proposers.named(experiment.proposer).stage in ("first_round", "every_round")
    return experiment.reason if reasoned else ""


def rate(tally: Tally) -> str:
    """Such as `5/6 (44-97%)`."""
    low, high = tally.interval
    return f"{tally} ({low * 100:.0f}-{high:.0%})" if tally.total else "not run"


def verdict(experiment: Experiment) -> str:
    if experiment.needs_live_model:
        return "needs a live model"
    label = experiment.verdict.replace("_", " ")
    return f"{label}, treats a symptom" if experiment.symptom else label


def conclusion(tested: Experiment | Verification) -> str:
    """The verdict as a sentence. It claims no more than the two pass rates show."""
    edited, control = tested.edited, tested.control
    this, symptom = "this change", False
    if isinstance(tested, Experiment):
        this, symptom = "this patch" if tested.patch else "this edit", tested.symptom
    ahead = edited.rate > control.rate
    if tested.verdict == "validated" and ahead:
        said = "only mends the final answer" if symptom else "helped"
    elif tested.verdict == "partially_validated":
        said = "helped, but was not enough"
    elif tested.verdict == "refuted" and clearly_better(control, edited):
        said = "made it worse"
    elif tested.verdict == "refuted":
        said = "helped little, if at all" if ahead else "did not help"
    elif edited.total and control.total and not ahead:
        said = "did no better than its control"
    else:
        return f"dover could not tell whether {this} helps."
    return f"{this.capitalize()} {said}."


def gist(edit: Edit, recorded: str, width: int = 60) -> str:
    """An edit in one line: its new text, from about where that parts from the old."""
    before, after = edit.texts(recorded)
    if edit.fork().text is None:
        bare = edit.noun if edit.changes_nothing else edit.caption
        return one_line(f"{edit.noun}: {after}" if after else bare, width)
    pairs = enumerate(zip(before, after, strict=False))
    same = next((n for n, (old, new) in pairs if old != new), min(len(before), len(after)))
    start = after.rfind(" ", 0, max(same - width // 5, 0)) + 1
    return one_line("…" * bool(start) + after[start:], width) or "(empty)"


def counted(experiment: Experiment) -> str:
    """Which replays the tallies count."""
    if experiment.counted == "screening":
        text = "These replays are from the search."
    else:
        text = "These replays were all run after the edit's text was fixed."
        if experiment.screened and experiment.screened.total:
            text += f" It passed {experiment.screened} in the search, which is not counted."
    if experiment.discarded:
        text += f" Left out as no evidence: {count(experiment.discarded, 'replay')}."
    return text


def headline(case: CaseFindings) -> str:
    if case.outcome == "passed":
        return "The run passed, so there is nothing to debug."
    if root := case.root_cause:
        if case.decisive and case.decisive.patch:
            at = f", at {root.location}" if root.location else ""
            return (
                f"The root cause is in {_PLACES[root.kind or 'code']}{at}: "
                f"{root.cause}. It first shows at step {root.step}, by {root.agent}."
            )
        return f"The root cause is {_cause(root)}."
    if case.problem:
        return f"dover could not tell. {case.problem}"
    if any(e.symptom and e.verdict == "validated" for e in case.experiments):
        return "No cause was found: the only edit that works replaces the final answer."
    if not case.experiments:
        lack = "there was no edit to try" if case.suspects else "the run has no step to edit"
        return f"No cause was found: {lack}."
    return f"No cause was found in {count(len(case.experiments), 'experiment')}."


def whereabouts(case: CaseFindings) -> list[str]:
    """Where in the source to look, and which rule ended the run."""
    roots = [root for root in (case.root_cause, case.second_cause) if root and root.location]
    if case.decisive and case.decisive.patch:
        roots = []  # The headline gives the patched line.
    lines = [f"Look at {root.location}, for step {root.step}." for root in roots]
    return [*lines, f"The run was stopped by a {case.stop_reason}."] if case.stop_reason else lines


def _cause(root: RootCause) -> str:
    where = ". The fault is in the app's code, not in the step" if root.kind == "code" else ""
    return f"step {root.step}, by {root.agent}: {root.cause}{where}"


def cautions(case: CaseFindings) -> list[str]:
    """What limits the claim about the root cause."""
    lines = []
    if (decisive := case.decisive) and (root := case.root_cause):
        if root.explanation:
            lines.append(root.explanation)
        if second := case.second_cause:
            both = case.experiment(second.experiment).edited
            lines.append(
                f"A second fault is {_cause(second)}. With both mended, {rate(both)} pass."
            )
        elif case.still_failing:
            lines.append(
                f"A fault remains: with this edit, only {rate(case.still_failing)} replays pass."
            )
        for earlier in case.chain(decisive)[:-1]:
            lines.append(
                f"There may be more than one fault: this edit was tested on top of an edit of step "
                f"{earlier.step}, by {earlier.agent}, which was not enough by itself."
            )
        if decisive.symptom and not root.explanation:
            lines.append(
                "The edit replaces the final answer. Its prompt held enough to get it right."
            )
        if decisive.nature != "correction":
            what = "changes the task" if decisive.nature == "task" else "adds a hint"
            lines.append(f"The edit {what}, which can mask a fault in a later step.")
        if inputs_in_doubt(case) and not root.explanation:
            lines.append("The step seldom goes right on these inputs, so they may be at fault.")
    elif (fresh := case.resampled).total:
        habit = ", so a retry is no cure" if fresh.total >= 5 and not fresh.passed else ""
        lines.append(f"Unedited, with steps sampled afresh, {rate(fresh)} replays pass{habit}.")
    if case.untested and not case.problem:
        steps = ", ".join(map(str, case.untested[:8]))
        more = f" and {len(case.untested) - 8} more" if len(case.untested) > 8 else ""
        which = "Earlier suspects" if decisive else "Suspects"
        noun = "step" if len(case.untested) == 1 else "steps"
        lines.append(f"{which} with no edit tested: {noun} {steps}{more}.")
    return lines


def inputs_in_doubt(case: CaseFindings) -> bool:
    """Whether the edit comes from a passing run, and is one that the step seldom makes itself."""
    rare = case.luck and case.luck.verdict == "systematic" and case.luck.fresh.rate <= 0.2
    borrowed = case.decisive and proposers.named(case.decisive.proposer).stage == "after_a_pass"
    return bool(rare and borrowed)


def luck(found: Luck) -> str:
    seen = f"{rate(found.fresh)} passed"
    return {
        "bad_luck": f"Bad luck. A fresh sample of the step usually passes: {seen}.",
        "systematic": f"Systematic. A fresh sample of the step usually fails too: {seen}.",
        "unclear": f"Fresh samples of the step do not tell bad luck from a habit: {seen}.",
        "needs_live_model": "To tell bad luck from a systematic fault needs a live model.",
    }[found.verdict]


def lasting_fix(fix: LastingFix) -> list[str]:
    """What a lasting fix was found to do, a sentence each."""
    if fix.rejected:
        return [f"Rejected: {fix.rejected}"]
    by_debugger = fix.change is None and fix.proposer != proposers.HISTORY.name
    lines, of = [], "on replays" if by_debugger else "from the start of the run"
    if fix.tasks and (own := fix.tasks[0]).edited.total:
        lines.append(
            f"{fix.verdict.replace('_', ' ').capitalize()} {of}: "
            f"{rate(own.edited)} pass with it, {rate(own.control)} without."
        )
        if fix.one_task_only:
            lines.append("It was tested on one task only, so it may break others.")
        elif others := [task for task in fix.tasks[1:] if task.effect != "untested"]:
            lines.append(
                f"Tried on {count(len(others), 'other task')}. "
                f"It fixes {_names(fix.fixes)}, and breaks {_names(fix.breaks)}."
            )
        if unsure := [task.case for task in fix.tasks[1:] if task.effect == "unclear"]:
            lines.append(f"Its effect is unclear on {_names(unsure)}.")
    if by_debugger and fix.workaround:
        lines.append("The patch works around the fault, which remains.")
    elif by_debugger:
        lines.append("By the debugger's account, the patch mends the fault itself.")
    return [*lines, fix.note] if fix.note else lines


def _names(cases: list[str]) -> str:
    more = f" and {len(cases) - 4} more" if len(cases) > 4 else ""
    return ", ".join(cases[:4]) + more if cases else "none"


def conditions(investigation: Investigation) -> list[str]:
    """What a reader must know about how the findings were made."""
    lines = []
    searched = any(case.suspects and not case.problem for case in investigation.cases)
    if investigation.debugger is None and searched:
        lines.append("There was no debugger model; name one under `debugger:` for more edits.")
    if investigation.revealed_expected:
        lines.append("`reveal_expected` was on: the debugger saw the expected answer.")
    if investigation.protocol == "paper":
        lines.append("Verdicts follow the paper's 2-of-3 rule, which luck alone can meet.")
    if investigation.skipped_replies:
        lines.append(f"Debugger replies skipped as unusable: {investigation.skipped_replies}.")
    if investigation.resumed:
        lines.append("It resumed an interrupted investigation.")
    if investigation.recorded_replies:
        lines.append("The app's model replies are recorded samples; `--live` calls the model.")
    return [*lines, *investigation.notes]


def spending(spent: Spend | Budget) -> str:
    spent = spent if isinstance(spent, Spend) else Spend.all_of(spent)
    cost = str(spent.cost)
    return (
        f"{count(spent.replays, 'replay')}, {count(spent.model_calls, 'model call')}, "
        f"{count(spent.tokens, 'token')}, {spent.seconds:.0f} s{cost and f', {cost}'}"
    )


def next_steps(case: CaseFindings, here: Path | None = None) -> list[tuple[str, str]]:
    """Shell commands that are worth running next, each with what it does. `here` shortens them."""
    if case.outcome == "passed":
        return [(join(["dover", "pin", case.run]), "keep this case as a test")]
    steps = []
    fix = case.lasting_fix
    if fix and fix.patch_file:
        patch, folder = Path(fix.patch_file), Path(fix.patch_folder or ".")
        apply = ["git", "-C", str(folder), "apply", str(patch)]
        if folder == here:
            near = patch.is_relative_to(folder)
            apply = ["git", "apply", str(patch.relative_to(folder) if near else patch)]
        warning = f", which breaks {count(len(fix.breaks), 'task')}" if fix.breaks else ""
        steps.append((join(apply), f"apply the lasting fix{warning}"))
    if (repair := case.repair) and repair.edited_runs:
        compare = ["dover", "diff", repair.run, repair.edited_runs[0]]
        steps.append((join(compare), "see what the edit changes"))
    else:
        steps.append((join(["dover", "show", case.run]), "read the run"))
    if fix and fix.passing_run:
        steps.append((join(["dover", "pin", fix.passing_run]), "keep the mended case as a test"))
    elif case.root_cause:
        steps.append((join(["dover", "pin", case.run]), "keep this case as a test"))
    elif case.suspects and not case.problem:
        edit = f"{case.suspects[0].step}=YOUR TEXT"
        replay = ["dover", "replay", case.run, "--edit", edit, "--repeat", "5"]
        steps.append((join(replay), "try an edit of your own"))
    return steps
