"""Apps that use features particular to the OpenAI Agents SDK."""

import asyncio

from agents import GuardrailFunctionOutput, Runner, input_guardrail, trace
from on_openai_agents import agent
from on_openai_agents import converse as converse
from shop import REFUND, THREAD, Decision, find_order, refund, weigh

CASES = {
    "handoff_thread": THREAD[:2],
    **dict.fromkeys(("guarded", "first_tool", "gathered", "chat_stream"), REFUND),
}
KEYS = {"chat_stream": "config: {stream: true}"}


def guarded():
    guard = agent("guard", [], output_type=Decision)

    @input_guardrail
    async def on_topic(context, checked, given):
        decision = (await Runner.run(guard, given)).final_output
        return GuardrailFunctionOutput(decision, tripwire_triggered=not decision.approved)

    return agent("clerk", [find_order], input_guardrails=[on_topic])


def first_tool():
    return agent("clerk", [refund], tool_use_behavior="stop_on_first_tool")


async def gathered(task):
    with trace("Desk"):
        asked = (Runner.run(agent(name, [weigh]), task) for name in ("north", "south"))
        views = [result.final_output for result in await asyncio.gather(*asked)]
        result = await Runner.run(agent("clerk", []), "Choose one:\n" + "\n".join(views))
    return "\n".join([result.final_output, *views])


def chat_stream():
    return agent("planner", [find_order], chat=True, handoffs=[agent("clerk", [refund], chat=True)])


def handoff_thread():
    return agent("planner", [], handoffs=[agent("clerk", [find_order])])
