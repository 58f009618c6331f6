"""A returns desk: an assessor works out what is owed, and a cashier pays it."""

import os

from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from shop import add_note, get_order, issue_refund

ASSESSOR = """You assess returns. Look the order up. The customer is owed what was charged,
less what was already refunded. Add a note with the amount and the reason to the case,
then tell the cashier the order and the amount."""

CASHIER = """You pay refunds. Refund exactly the amount that the assessor gives,
then confirm it to the customer in one sentence."""

model = ChatOpenAI(model=os.environ.get("MODEL", "gpt-4.1-mini"))

desk = StateGraph(MessagesState)
desk.add_node("assessor", create_agent(model, [get_order, add_note], system_prompt=ASSESSOR))
desk.add_node("cashier", create_agent(model, [issue_refund], system_prompt=CASHIER))
desk.add_edge(START, "assessor")
desk.add_edge("assessor", "cashier")
graph = desk.compile()
