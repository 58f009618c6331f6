"""Apps that use features particular to Pydantic AI."""

from on_pydantic_ai import agent
from on_pydantic_ai import converse as converse
from pydantic_ai import Agent, ModelRetry, NativeOutput
from shop import REFUND, Decision, as_agent, find_customer, find_order, refund, weigh

CASES = {
    "claude": ["What do orders A-17 and B-4 weigh?"],
    **dict.fromkeys(("validated", "native", "chained"), REFUND),
}


def validated():
    clerk = agent("clerk", [find_order])

    @clerk.output_validator
    def at_second_try(context, output):
        if not context.retry:
            raise ModelRetry("Check order A-17 once more.")
        return output

    return clerk


def native():
    return agent("clerk", [find_customer], output_type=NativeOutput(Decision))


def claude():
    rules = "You are the clerk. Think aloud."
    return Agent("anthropic:claude-sonnet-4-5", system_prompt=rules, tools=[find_order, weigh])


@as_agent
async def chained(task):
    decision = (await agent("planner", [find_order], output_type=Decision).run(task)).output
    paid = await agent("clerk", [refund]).run(f"Pay {decision.amount}. {decision.summary}")
    return {"approved": decision.approved, "reply": paid.output}
