"""Apps that use features particular to Microsoft Agent Framework."""

from agent_framework.orchestrations import ConcurrentBuilder, GroupChatBuilder
from on_agent_framework import agent
from shop import REFUND, as_agent, find_order, refund, weigh

CASES = dict.fromkeys(("concurrent", "group", "chained"), REFUND)


def concurrent():
    def join(results):
        return "\n".join(sorted(result.agent_response.text for result in results))

    members = [agent("north", [weigh]), agent("south", [weigh])]
    return ConcurrentBuilder(participants=members).with_aggregator(join).build()


@as_agent
async def group(task):
    names = ["planner", "clerk"]
    workflow = GroupChatBuilder(
        participants=[agent("planner", [find_order]), agent("clerk", [refund])],
        selection_func=lambda state: names[state.current_round % 2],
        max_rounds=2,
        intermediate_output_from="all",
    ).build()
    return "\n".join(
        output.text for output in (await workflow.run(task)).get_intermediate_outputs()
    )


@as_agent
async def chained(task):
    plan = await agent("planner", [find_order], chat=False).run(task)
    return (await agent("clerk", [refund]).run(f"Carry this plan out: {plan.text}")).text


async def converse(workflow, thread_id, streamed):
    async def say(text):
        return (await workflow.run(text)).get_outputs()[-1]

    return say
