"""A sales desk: a pricer prices the goods, and a clerk adds delivery."""

import os

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.model_context import UnboundedChatCompletionContext
from autogen_core.models import AssistantMessage, LLMMessage, UserMessage
from autogen_ext.models.openai import OpenAIChatCompletionClient

ROLES = {
    "pricer": "You price the goods, without delivery.",
    "clerk": "You add delivery to the price of the goods.",
}

# Each agent sees this quote up to its own line, as an example.
EXAMPLE = {
    "user": "Quote for 3 desks at $20 each, plus $5 delivery.",
    "pricer": "Goods: 3 x 20 = 60",
    "clerk": "Total: 60 + 5 = 65",
}


def example_for(name: str) -> list[LLMMessage]:
    heard = list(EXAMPLE)[: list(EXAMPLE).index(name)]
    return [
        *(UserMessage(content=EXAMPLE[speaker], source=speaker) for speaker in heard),
        AssistantMessage(content=EXAMPLE[name], source=name),
    ]


def client() -> OpenAIChatCompletionClient:
    return OpenAIChatCompletionClient(
        model=os.environ.get("MODEL", "gpt-4.1-mini"),
        temperature=0.7,
        max_tokens=24,
        stop=["\n"],
        model_info={
            "family": "unknown",
            "function_calling": False,
            "json_output": False,
            "structured_output": False,
            "vision": False,
        },
    )


def build() -> RoundRobinGroupChat:
    model = client()
    agents = [
        AssistantAgent(
            name,
            model,
            system_message=role,
            model_context=UnboundedChatCompletionContext(example_for(name)),
        )
        for name, role in ROLES.items()
    ]
    return RoundRobinGroupChat(agents, max_turns=len(agents))
