"""Apps on AutoGen."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import SourceMatchTermination
from autogen_agentchat.teams import RoundRobinGroupChat, Swarm
from autogen_agentchat.tools import AgentTool
from autogen_ext.models.openai import OpenAIChatCompletionClient
from shop import MODEL, TOOLS, Decision, find_order, refund


def agent(name, tools, more="", **options):
    return AssistantAgent(
        name,
        OpenAIChatCompletionClient(model=MODEL),
        tools=tools,
        system_message=f"You are the {name}.{more}",
        max_tool_iterations=5,
        **options,
    )


def loop():
    return agent("clerk", TOOLS["loop"])


def parallel():
    return agent("clerk", TOOLS["parallel"])


def types():
    return agent("clerk", TOOLS["types"])


def error():
    return agent("clerk", TOOLS["error"])


def team():
    members = [agent("planner", [find_order], handoffs=["clerk"]), agent("clerk", [refund])]
    return Swarm(members, termination_condition=SourceMatchTermination(["clerk"]))


def delegate():
    assessor = AgentTool(agent("assessor", [find_order]), return_value_as_last_message=True)
    return agent("clerk", [assessor, refund])


def structured():
    return agent("clerk", [], output_content_type=Decision)


def stream():
    members = [
        agent("planner", [find_order], model_client_stream=True),
        agent("clerk", [refund], model_client_stream=True),
    ]
    return RoundRobinGroupChat(members, max_turns=2)


def thread():
    return agent("clerk", TOOLS["thread"])


async def converse(app, thread_id, streamed):
    async def say(text):
        return (await app.run(task=text)).messages[-1].content

    return say
