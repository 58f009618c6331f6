"""LangGraph teams that pass a running total along."""

from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command
from ledger_tool import book

NAMES = ["ann", "bob", "cyd"]
model = ChatOpenAI(model="scripted")
ledger = tool(book)


def _clerk(name):
    def node(state):
        prompt = [SystemMessage(f"You are {name}, a clerk."), *state["messages"]]
        reply = model.bind_tools([ledger]).invoke(prompt)
        return {"messages": [reply, *map(ledger.invoke, reply.tool_calls)]}

    return node


def _then(name):
    return lambda state: END if "FINISHED" in state["messages"][-1].content else name


def _ring():
    graph = StateGraph(MessagesState)
    for name, following in zip(NAMES, [*NAMES[1:], NAMES[0]], strict=True):
        graph.add_node(name, _clerk(name))
        graph.add_conditional_edges(name, _then(following))
    return graph.add_edge(START, NAMES[0])


def ring():
    return _ring().compile()


def parallel():
    """Two auditors comment beside the first clerk, each on a branch of its own."""

    def audit(state):
        model.invoke([SystemMessage("You are an auditor."), *state["messages"]])

    graph = _ring()
    for name in ("left_auditor", "right_auditor"):
        graph.add_node(name, audit).add_edge(START, name)
    return graph.compile()


def supervisor():
    def choose(state):
        choice = model.invoke([SystemMessage("Who is next?"), *state["messages"]])
        return Command(goto=choice.content)

    graph = StateGraph(MessagesState).add_node("supervisor", choose).add_edge(START, "supervisor")
    for name in NAMES:
        graph.add_node(name, _clerk(name)).add_conditional_edges(name, _then("supervisor"))
    return graph.compile()
