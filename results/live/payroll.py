"""A payroll graph: one node works out the wages, and the next adds the bonus."""

import os

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph

EXAMPLE = "Pay Sam for 3 hours at $20 an hour, plus a $5 bonus."
EXAMPLE_WAGES = "Wages: 3 x 20 = 60"
EXAMPLE_PAY = "Pay: 60 + 5 = 65"

model = ChatOpenAI(
    model=os.environ.get("MODEL", "gpt-4.1-mini"), temperature=0.7, stop_sequences=["\n"]
)


def answer(role: str, example: list[str], state: MessagesState) -> dict[str, list[BaseMessage]]:
    *asked, reply = example
    prompt = [SystemMessage(role), *map(HumanMessage, asked), AIMessage(reply)]
    heard = [HumanMessage(message.text) for message in state["messages"]]
    return {"messages": [model.invoke([*prompt, *heard])]}


def timekeeper(state: MessagesState) -> dict[str, list[BaseMessage]]:
    return answer("You work out wages, without bonuses.", [EXAMPLE, EXAMPLE_WAGES], state)


def paymaster(state: MessagesState) -> dict[str, list[BaseMessage]]:
    return answer("You add the bonus to the wages.", [EXAMPLE, EXAMPLE_WAGES, EXAMPLE_PAY], state)


graph = (
    StateGraph(MessagesState)
    .add_sequence([timekeeper, paymaster])
    .add_edge(START, "timekeeper")
    .compile()
)
