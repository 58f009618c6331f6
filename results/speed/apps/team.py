"""The same conversation as an AutoGen team."""

import asyncio
import sys

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient


async def app(task):
    client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
    agents = [AssistantAgent(f"agent{n}", client, system_message=f"You are {n}.") for n in (0, 1)]
    result = await RoundRobinGroupChat(agents, max_turns=int(task)).run(task="Discuss the plan.")
    return result.messages[-1].content


if __name__ == "__main__":
    print(asyncio.run(app(sys.argv[1])))
