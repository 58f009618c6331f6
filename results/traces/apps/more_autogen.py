"""Apps that use features particular to AutoGen."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination
from autogen_agentchat.teams import (
    DiGraphBuilder,
    GraphFlow,
    RoundRobinGroupChat,
    SelectorGroupChat,
)
from autogen_ext.models.openai import OpenAIChatCompletionClient
from on_autogen import agent
from on_autogen import converse as converse
from shop import MODEL, REFUND, THREAD, find_order, refund, weigh

CASES = {
    "team_thread": THREAD[:2],
    **dict.fromkeys(("summary", "reflect", "selector", "graph"), REFUND),
}


def brief(name, tools, **options):
    """An agent with AutoGen's defaults, which ends its turn with its tools' results."""
    client = OpenAIChatCompletionClient(model=MODEL)
    rules = f"You are the {name}. Think aloud."
    return AssistantAgent(name, client, tools=tools, system_message=rules, **options)


def summary():
    return RoundRobinGroupChat([brief("planner", [find_order]), brief("clerk", [])], max_turns=2)


def reflect():
    return brief("clerk", [refund], reflect_on_tool_use=True)


def selector():
    members = [agent("planner", [find_order]), agent("clerk", [refund]), agent("auditor", [])]
    client = OpenAIChatCompletionClient(model=MODEL)
    return SelectorGroupChat(members, client, termination_condition=MaxMessageTermination(3))


def graph():
    first, last = agent("planner", []), agent("clerk", [refund])
    builder = DiGraphBuilder().add_node(first).add_node(last)
    for branch in agent("finder", [find_order]), agent("weigher", [weigh]):
        builder.add_node(branch).add_edge(first, branch).add_edge(branch, last)
    return GraphFlow(builder.get_participants(), builder.build())


def team_thread():
    return RoundRobinGroupChat([agent("planner", [find_order]), agent("clerk", [])], max_turns=2)
