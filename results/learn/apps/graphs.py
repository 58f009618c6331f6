"""Two LangGraph graphs: a supervisor with workers, and parallel branches that are joined."""

import world
from langchain_core.messages import SystemMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.types import Command

model = ChatOpenAI(model="scripted")


def _agent(name, function=None):
    helper = function and tool(function)
    bound = model.bind_tools([helper]) if helper else model

    def node(state):
        history = [SystemMessage(f"You are the {name}."), *state["messages"]]
        while (reply := bound.invoke(history)).tool_calls:
            history += [reply, *map(helper.invoke, reply.tool_calls)]
        return {"messages": [reply]}

    return node


def travel():
    workers = {"flights": world.find_flight, "hotels": world.find_hotel, "treasurer": None}

    def supervisor(state):
        choice = model.invoke([SystemMessage("You are the supervisor."), *state["messages"]])
        return Command(goto=choice.content if choice.content in workers else END)

    graph = StateGraph(MessagesState).add_node(supervisor).add_edge(START, "supervisor")
    for name, function in workers.items():
        graph.add_node(name, _agent(name, function)).add_edge(name, "supervisor")
    return graph.compile()


def survey():
    graph = StateGraph(MessagesState).add_node("lead", _agent("lead")).add_edge(START, "lead")
    analysts = ["first_analyst", "second_analyst"]
    for name in analysts:
        graph.add_node(name, _agent(name, world.sales)).add_edge("lead", name)
    return graph.add_node("editor", _agent("editor")).add_edge(analysts, "editor").compile()
