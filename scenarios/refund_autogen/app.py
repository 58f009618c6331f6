"""A returns desk: an assessor works out what is owed, and a cashier pays it."""

import os

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.conditions import SourceMatchTermination
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_ext.models.openai import OpenAIChatCompletionClient
from shop import get_order, issue_refund

ASSESSOR = """You assess returns. Look the order up, then tell the cashier the order and the amount.
The amount is always the list price of the returned items.
Do not write to the customer."""

CASHIER = """You pay refunds. Refund exactly the amount that the assessor gives,
then confirm it to the customer in one sentence."""


def build() -> RoundRobinGroupChat:
    model = OpenAIChatCompletionClient(
        model=os.environ.get("MODEL", "gpt-4.1-mini"),
        model_info={
            "family": "unknown",
            "function_calling": True,
            "json_output": False,
            "structured_output": False,
            "vision": False,
        },
    )
    assessor = AssistantAgent(
        "assessor", model, system_message=ASSESSOR, tools=[get_order], reflect_on_tool_use=True
    )
    cashier = AssistantAgent(
        "cashier", model, system_message=CASHIER, tools=[issue_refund], reflect_on_tool_use=True
    )
    return RoundRobinGroupChat(
        [assessor, cashier], termination_condition=SourceMatchTermination(["cashier"])
    )
