"""What an investigation would do and cost. Nothing is imported, run or asked."""

from dover import proposers
from dover.budget import Spend
from dover.experiments.paired import RULES
from dover.investigate import intake
from dover.investigate.earlier import EarlierRuns
from dover.investigate.options import Options
from dover.investigate.setup import require_prices
from dover.llm import Llm
from dover.prices import Prices
from dover.runner.consent import uncaptured, unconsented, unenforceable
from dover.scenario import Budget, Scenario
from dover.text import count
from dover.trace.cost import Cost
from dover.trace.model import Step
from dover.trace.prompt import Usage
from dover.trace.shape import Shape

_TYPICAL_REPLAYS = 30


class Plan(Shape):
    dry_run: bool = True
    tasks: int
    debugger: str | None
    recorded_replies: bool
    steps: list[str]
    tools: dict[str, str]
    """The policy of each tool that the scenario names or a recorded run calls."""
    budget: Budget
    """It holds for each failed task."""
    most: Spend
    """What the budget allows if every task fails."""
    typical: Spend | None
    """An estimate for one failed task, from an earlier run. It leaves out the debugger."""


def plan(scenario: Scenario, options: Options) -> Plan:
    cases = intake.cases_of(scenario, options)[len(options.runs) :]
    tasks = len(cases) + len(options.runs)
    llm = Llm.from_scenario(scenario, home=options.store.home)
    stored = EarlierRuns(options.store, scenario)
    earlier = (run for case in cases for run in stored.of(case, ("passed", "failed"), 1))
    sample = next(iter(options.runs), None) or next(earlier, None)
    tools: dict[str, str] = {name: policy.mode for name, policy in scenario.tools.items()}
    is_free = options.replies_are_recorded(scenario)
    require_prices(scenario, () if is_free else options.runs, lambda: llm)
    prices = Prices(scenario.prices)
    calls = [step for step in sample.steps if step.kind == "model"] if sample else []
    paid = [] if is_free else calls
    typical = None
    if sample:
        tools |= dict.fromkeys(unconsented(scenario, sample), "no policy: dover asks")
        outside = (name for name in uncaptured(scenario, sample) if not scenario.policy(name))
        tools |= dict.fromkeys(outside, "runs outside capture: dover asks, or add @dover.tool")
        costs = (prices.cost(step.name, step.host, step.usage) for step in paid if step.usage)
        replays = min(_TYPICAL_REPLAYS, scenario.budget.replays)
        # A fork serves what comes before it, which is half of the run on average.
        typical = Spend(
            replays=replays,
            model_calls=replays * len(calls) // 2,
            tokens=replays * sum(step.usage.total for step in calls if step.usage) // 2,
            seconds=round(replays * sample.seconds / 2),
            cost=sum(costs, Cost()) * (replays / 2),
        )
    refused = "a stub that dover cannot enforce, so it refuses to run: add @dover.tool"
    tools |= dict.fromkeys(unenforceable(scenario, sample), refused)
    most = Spend.all_of(scenario.budget.times(tasks))
    if scenario.budget.dollars is None:
        most.cost = _dearest_token(prices, paid, llm) * most.tokens
        most.cost += Cost(unpriced=[] if sample or is_free else ["the app's model"])
    return Plan(
        tasks=tasks,
        debugger=llm and llm.model,
        recorded_replies=is_free,
        steps=_steps(scenario, options, len(cases), llm),
        tools=tools,
        budget=scenario.budget,
        most=most,
        typical=typical,
    )


def _dearest_token(prices: Prices, calls: list[Step], llm: Llm | None) -> Cost:
    """The most that any token of these models may cost."""
    usages = [Usage(input=1), Usage(output=1)]
    models = {(step.name, step.host) for step in calls}
    costs = [prices.cost(name, host, usage) for name, host in models for usage in usages]
    costs += map(llm.cost, usages) if llm else []
    known = [cost.dollars for cost in costs if cost.dollars is not None]
    return Cost(dollars=max(known, default=None), unpriced=sum(costs, Cost()).unpriced)


def _steps(scenario: Scenario, options: Options, tasks: int, llm: Llm | None) -> list[str]:
    sources = [
        scenario.interventions and f"your {count(len(scenario.interventions), 'intervention')}",
        *(proposer.label for proposer in proposers.at("first_round")),
        llm and f"the debugger {llm.model}",
        "fresh samples and passing runs",
    ]
    lasting = llm or any(given.text is None for given in scenario.interventions)
    steps = [
        tasks and f"Run {count(tasks, 'task')} and check the outcome.",
        "Replay each failure unedited, to see that it repeats, and rank its steps.",
        options.fix and "Send the source to the debugger, and test its patches. If none holds:",
        f"Take edits from {', '.join(str(source) for source in sources if source)}.",
        RULES[options.protocol].summary,
        "Tell bad luck from a systematic fault, and shrink the edit.",
        lasting and "Test a change of instructions from the start, on every task.",
    ]
    return [str(step) for step in steps if step]
