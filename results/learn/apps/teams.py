"""Two AutoGen teams: a round robin with a checker and no tools, and a swarm."""

import world
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, Swarm
from autogen_ext.models.openai import OpenAIChatCompletionClient


def _team(kind, **members):
    client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
    agents = [
        AssistantAgent(name, client, system_message=f"You are the {name}.", **options)
        for name, options in members.items()
    ]
    stop = TextMentionTermination("TERMINATE") | MaxMessageTermination(12)
    return kind(agents, termination_condition=stop)


def wages():
    return _team(RoundRobinGroupChat, planner={}, solver={}, checker={}, reporter={})


def support():
    return _team(
        Swarm,
        triage={"tools": [world.find_order], "handoffs": ["billing", "shipping"]},
        billing={"tools": [world.refund], "handoffs": ["shipping"]},
        shipping={"tools": [world.reship]},
    )
