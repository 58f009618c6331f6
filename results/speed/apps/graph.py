"""The same conversation as a LangGraph graph."""

import sys

from langchain_openai import ChatOpenAI
from langgraph.graph import END, START, MessagesState, StateGraph


def app(task):
    model, graph = ChatOpenAI(model="m"), StateGraph(MessagesState)

    def add(name, other):
        def speak(state):
            return {"messages": model.invoke([("system", f"You are {name}."), *state["messages"]])}

        graph.add_node(name, speak)
        graph.add_conditional_edges(name, lambda s: END if s["messages"][int(task) :] else other)

    add("first", "second")
    add("second", "first")
    graph.add_edge(START, "first")
    state = graph.compile().invoke({"messages": "Discuss the plan."}, {"recursion_limit": 10_000})
    return state["messages"][-1].content


if __name__ == "__main__":
    print(app(sys.argv[1]))
