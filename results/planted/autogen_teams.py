"""AutoGen teams that pass a running total along."""

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import MaxMessageTermination, TextMentionTermination
from autogen_agentchat.teams import RoundRobinGroupChat, SelectorGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from ledger_tool import book

NAMES = ["ann", "bob", "cyd"]


def _parts():
    client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
    agents = [
        AssistantAgent(name, client, tools=[book], system_message=f"You are {name}, a clerk.")
        for name in NAMES
    ]
    return client, agents, TextMentionTermination("FINISHED") | MaxMessageTermination(20)


def round_robin():
    _, agents, stop = _parts()
    return RoundRobinGroupChat(agents, termination_condition=stop)


def selector():
    client, agents, stop = _parts()
    return SelectorGroupChat(
        agents, client, termination_condition=stop, selector_prompt="Who is next?\n{history}"
    )
