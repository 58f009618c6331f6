"""Apps on LangGraph."""

from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from shop import CALLBACKS, MODEL, TOOLS, Decision, find_order, refund

KEYS = {"structured": "output: structured_response"}


def agent(name, tools, streaming=False, more="", **options):
    model = ChatOpenAI(model=MODEL, streaming=streaming)
    return create_agent(
        model, tools, system_prompt=f"You are the {name}.{more}", name=name, **options
    )


def loop():
    return agent("clerk", TOOLS["loop"])


def parallel():
    return agent("clerk", TOOLS["parallel"])


def types():
    return agent("clerk", TOOLS["types"])


def error():
    model = ChatOpenAI(model=MODEL).bind_tools(TOOLS["error"])

    def clerk(state):
        return {"messages": [model.invoke([("system", "You are the clerk."), *state["messages"]])]}

    graph = StateGraph(MessagesState).add_node(clerk)
    graph.add_node("tools", ToolNode(TOOLS["error"], handle_tool_errors=True))
    graph.add_edge(START, "clerk").add_conditional_edges("clerk", tools_condition)
    return graph.add_edge("tools", "clerk").compile()


def team():
    members = [("planner", agent("planner", [find_order])), ("clerk", agent("clerk", [refund]))]
    return StateGraph(MessagesState).add_sequence(members).add_edge(START, "planner").compile()


def delegate():
    assessor = agent("assessor", [find_order])

    @tool
    def ask_assessor(question: str) -> str:
        """Ask the assessor."""
        return assessor.invoke({"messages": [("user", question)]})["messages"][-1].text

    return agent("clerk", [ask_assessor, refund])


def structured():
    return agent("clerk", TOOLS["structured"], response_format=Decision)


def stream():
    return agent("clerk", TOOLS["stream"], streaming=True)


def thread():
    return agent("clerk", TOOLS["thread"], checkpointer=InMemorySaver())


async def converse(graph, thread_id, streamed):
    config = {"configurable": {"thread_id": thread_id}, "callbacks": CALLBACKS}

    async def say(text):
        state = await graph.ainvoke({"messages": [{"role": "user", "content": text}]}, config)
        return state.get("structured_response") or state["messages"][-1].text

    return say
