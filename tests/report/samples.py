"""Runs, investigations and suites built by hand, so that pages can be tested with no app."""

from datetime import UTC, datetime, timedelta

from dover.budget import Spend
from dover.findings import (
    CaseFindings,
    Experiment,
    Investigation,
    LastingFix,
    Luck,
    RootCause,
    Tally,
    TaskResult,
    Trial,
)
from dover.locators import Suspect
from dover.regression.results import CaseResult, Night, SuiteResults
from dover.trace import wire
from dover.trace.delta import Compressor
from dover.trace.model import CheckResult, Effect, Fork, Instructions, Note, Run, Step
from dover.trace.prompt import Message, Prompt, Usage
from dover.trace.store import new_id

NOON = datetime(2026, 3, 1, 12, tzinfo=UTC)
TASK = "Order 1182 arrived broken. Refund what the customer paid for it."
HOSTILE = (
    "</script><script>window.owned=1</script><img src=x onerror='window.owned=1'>"
    '"><!--{{ 7*7 }}</pre></svg></title></textarea>[bold]\x1b[31m\u202e'
)


def recording(said, status="failed", **fields):
    """A run of (agent, kind, text), in which each model call reads all that came before."""
    compressor, steps, history = Compressor(), [], []
    for index, (agent, kind, text) in enumerate(said):
        step = Step(index=index, agent=agent, kind=kind, text=text, effect=Effect(key=str(index)))
        if kind == "model":
            system = Message(role="system", text=f"You are the {agent}.")
            body = wire.render_prompt(Prompt(model="scripted", messages=[system, *history]))
            step.effect.wire, step.effect.request = "chat", compressor.add(agent, index, body)
            step.usage, step.seconds = Usage(input=40 + index, output=12), 0.25
        elif kind == "tool":
            step.name, step.arguments = "find_order", {"id": 1182}
        history.append(Message(role="user", text=text))
        steps.append(step)
    return Run(id=new_id(), task=said[0][2], steps=steps, status=status, output=text, **fields)


def refund(amount, extra=""):
    said = [
        ("user", "task", TASK),
        ("planner", "model", "Look the order up, work out the refund, then tell the customer."),
        ("clerk", "tool", '{"items": 4, "price": 12, "discount": 8}'),
        ("solver", "model", f"Four items at 12, less the discount of 8, come to {amount}."),
        ("reviewer", "model", "The order is within its return window."),
        ("writer", "model", f"We are sorry. We have refunded {amount}."),
    ]
    said = [(agent + extra, kind, text + extra) for agent, kind, text in said]
    passed = amount == 40
    check = CheckResult(
        check="contains: refunded 40" + extra, passed=passed, message="The output lacks it." + extra
    )
    notes = [Note(kind="drift", text=extra, diff=extra)] if extra else []
    return recording(said, "passed" if passed else "failed", checks=[check], notes=notes)


def forks(store, run, amounts, extra=""):
    ids = []
    for amount in amounts:
        fork = refund(amount, extra)
        fork.parent = run.id
        for step in fork.steps[:3]:
            step.source = "served"
        fork.steps[3].source = "edited" if amount == 40 else "served"
        store.add(fork)
        ids.append(fork.id)
    return ids


def experiment(store, run, number, step, text, amounts, extra="", **fields):
    return Experiment(
        number=number,
        run=run.id,
        step=step,
        agent=run.steps[step].agent,
        kind=run.steps[step].kind,
        fork=Fork(step=step, text=text),
        before=run.steps[step].text,
        edited=Tally(passed=amounts.count(40), total=len(amounts)),
        control=Tally(passed=0, total=len(amounts)),
        edited_runs=forks(store, run, amounts, extra),
        control_runs=forks(store, run, [56] * len(amounts), extra),
        **fields,
    )


def unexplained(store, name="broken-order", extra=""):
    run = refund(56, extra)
    store.add(run)
    plan = "Look the order up, and check each sum." + extra
    return CaseFindings(
        name=name + extra,
        task=run.task,
        run=run.id,
        failure="The output lacks 'refunded 40'." + extra,
        experiments=[
            experiment(
                store, run, 1, 1, plan, [56] * 3, extra, proposer="debugger", verdict="refuted"
            )
        ],
        suspects=[
            Suspect(step=step, agent=run.steps[step].agent, score=score, reason=reason + extra)
            for step, score, reason in [
                (3, 0.6, "56 first appears here."),
                (1, 0.2, "It feeds 4 later steps."),
                (2, 0.1, "It feeds 3 later steps."),
            ]
        ],
        untested=[2],
        trials=[Trial(start=1, end=3, summary="Work it out" + extra), Trial(start=4, end=5)],
        milestones=["The order is found" + extra, "The refund is right"],
    )


def explained(store, name="broken-order", extra="", replays=6):
    case = unexplained(store, name, extra)
    run = store.load(case.run)
    text = run.steps[3].text.replace("56", "40")
    cure = experiment(
        store, run, 2, 3, text, [40] * replays, extra, proposer="arithmetic", verdict="validated"
    )
    cure.counted, cure.reason, cure.progress = "confirmation", "4 x 12 - 8 is 40." + extra, 0.5
    case.experiments.append(cure)
    case.outcome = "explained"
    case.root_cause = RootCause(
        step=3, agent=cure.agent, run=run.id, experiment=2, cause="wrong arithmetic" + extra
    )
    case.luck = Luck(verdict="systematic", fresh=Tally(passed=0, total=6))
    result = TaskResult(
        case=case.name, edited=Tally(passed=7, total=8), control=Tally(passed=1, total=8)
    )
    case.lasting_fix = LastingFix(
        change=Instructions(agent=cure.agent, text="Subtract discounts; never add them." + extra),
        proposer="debugger",
        verdict="validated",
        tasks=[result],
        one_task_only=True,
        patch=f"--- a/app.py\n+++ b/app.py\n@@ -1 +1 @@\n-Add.\n+Subtract.{extra}\n",
    )
    return case


def investigation(*cases, **fields):
    spent = Spend(replays=31, model_calls=84, tokens=21_500, seconds=42)
    return Investigation(
        id="20260301-120000-ab12",
        created=NOON,
        scenario="refunds/scenario.yaml",
        cases=list(cases),
        **{"spent": spent} | fields,
    )


def suite(extra=""):
    def case(name, status, passes, **fields):
        trend = [
            Night(passed=passed, total=10, tokens=4200, seconds=9, when=NOON + timedelta(days=day))
            for day, passed in enumerate(passes)
        ]
        baseline = Tally(passed=3 * passes[0], total=30)
        return CaseResult(
            name=name + extra,
            status=status,
            **vars(trend[-1]),
            baseline=baseline,
            history=trend,
            **fields,
        )

    change = {
        "detail": "The solver's instructions changed." + extra,
        "diff": "@@ -1 +1 @@\n-Subtract discounts.\n+Apply discounts." + extra,
        "report": extra or "investigations/one/report.html",
    }
    cases = [
        case("late-delivery", "passing", [10, 9, 10, 10, 9, 10, 10, 10]),
        case("broken-order", "regressed", [9, 10, 9, 9, 10, 8, 9, 2], **change),
        case("two-coupons", "flaky", [7, 5, 8, 6, 7, 4, 7, 6]),
        case("wrong-size", "fixed", [1, 0, 2, 1, 1, 0, 1, 10]),
    ]
    return SuiteResults(mode="live", created=NOON, suite="", cases=cases, notes=["nightly" + extra])
