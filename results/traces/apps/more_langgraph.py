"""Apps that use features particular to LangGraph."""

import operator
from typing import Annotated, Literal, TypedDict

from langchain.agents import create_agent
from langchain.tools import ToolRuntime, tool
from langchain_anthropic import ChatAnthropic
from langchain_core.documents import Document
from langchain_core.messages import ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.retrievers import BaseRetriever
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, Send, interrupt
from on_langgraph import agent
from pydantic import BaseModel
from shop import CALLBACKS, MODEL, REFUND, as_agent, find_order, list_parcels, refund, weigh

CASES = {
    "fan_out": [{"orders": ["A-17", "B-4", "C-230"]}],
    "retrieval": [{"question": "Where are the parcels of order A-17?"}],
    "approval": [*REFUND, "yes"],
    "claude": ["What do orders A-17 and B-4 weigh?"],
    **dict.fromkeys(("router", "command", "wrapped"), REFUND),
}
KEYS = dict.fromkeys(("fan_out", "retrieval"), "output: answer")


class Desk(TypedDict, total=False):
    question: str
    orders: list[str]
    notes: Annotated[list[str], operator.add]
    answer: str


def chain(role, template):
    prompt = ChatPromptTemplate([("system", f"You are the {role}."), ("user", template)])
    return prompt | ChatOpenAI(model=MODEL) | StrOutputParser()


def fan_out():
    def inspect_order(order):
        return {"notes": [chain("inspector", "Inspect order {id}.").invoke(order)]}

    def report(state):
        notes = chain("reporter", "Sum up:\n{notes}").invoke({"notes": "\n".join(state["notes"])})
        return {"answer": "\n".join([notes, *state["notes"]])}

    graph = StateGraph(Desk).add_sequence([inspect_order, report])
    return graph.add_conditional_edges(
        START, lambda state: [Send("inspect_order", {"id": order}) for order in state["orders"]]
    ).compile()


def retrieval():
    class Parcels(BaseRetriever):
        def _get_relevant_documents(self, query, *, run_manager):
            return [Document(text, metadata={"shelf": 3}) for text in list_parcels("A-17")]

    def retrieve(state):
        found = Parcels().invoke(state["question"])
        return {"notes": [f"{each.page_content} on {each.metadata['shelf']}" for each in found]}

    def write(state):
        answer = chain("writer", "{notes}\n\nQuestion: {question}").invoke(state)
        return {"answer": f"{answer}\nSources: {', '.join(state['notes'])}"}

    return StateGraph(Desk).add_sequence([retrieve, write]).add_edge(START, "retrieve").compile()


def router():
    class Route(BaseModel):
        desk: Literal["clerk", "planner"]

    def route(state) -> Command[Literal["clerk", "planner"]]:
        model = ChatOpenAI(model=MODEL).with_structured_output(Route)
        return Command(
            goto=model.invoke([("system", "You are the router."), *state["messages"]]).desk
        )

    graph = StateGraph(MessagesState).add_node(route).add_edge(START, "route")
    graph.add_node("clerk", agent("clerk", [refund])).add_node("planner", agent("planner", []))
    return graph.compile()


def command():
    @tool
    def transfer_to_clerk(runtime: ToolRuntime) -> Command:
        """Hand over to the clerk."""
        done = ToolMessage("Transferred.", tool_call_id=runtime.tool_call_id)
        update = {"messages": [*runtime.state["messages"], done]}
        return Command(goto="clerk", update=update, graph=Command.PARENT)

    graph = StateGraph(MessagesState).add_node("clerk", agent("clerk", [refund]))
    graph.add_node("planner", agent("planner", [find_order, transfer_to_clerk]))
    return graph.add_edge(START, "planner").compile()


def approval():
    def approve(state):
        return {"messages": [("user", f"The manager says {interrupt('Pay?')} to order A-17.")]}

    steps = [
        ("planner", agent("planner", [find_order])),
        approve,
        ("clerk", agent("clerk", [refund])),
    ]
    graph = StateGraph(MessagesState).add_sequence(steps).add_edge(START, "planner")
    return graph.compile(InMemorySaver())


def claude():
    model = ChatAnthropic(model="claude-sonnet-4-5")
    return create_agent(model, [find_order, weigh], system_prompt="You are the clerk. Think aloud.")


@as_agent
def wrapped(task):
    asked = {"messages": [("user", f"A customer writes: {task}")]}
    state = agent("clerk", [find_order]).invoke(asked, {"callbacks": CALLBACKS})
    return f"Dear customer, {state['messages'][-1].text}"


async def converse(graph, thread_id, streamed):
    config = {"configurable": {"thread_id": thread_id}, "callbacks": CALLBACKS}

    def say(task):
        if graph.checkpointer and graph.get_state(config).interrupts:
            task = Command(resume=task)
        state = graph.invoke(
            {"messages": [("user", task)]} if isinstance(task, str) else task, config
        )
        return state.get("answer") or state["messages"][-1].text

    return say
