"""A trace of a graph becomes a recording, with LangGraph's own types."""

import itertools
import time
from pathlib import Path

import pytest

import dover
from tests.support.apps import write_app
from tests.support.server import ToolCall
from tests.support.tracing import save, traced

pytestmark = pytest.mark.slow

HEAD = """
    import operator, os
    from typing import Annotated, TypedDict

    from langchain.agents import AgentState, create_agent
    from langchain.tools import ToolRuntime, tool
    from langchain_core.documents import Document
    from langchain_core.messages import ToolMessage
    from langchain_core.retrievers import BaseRetriever
    from langchain_openai import ChatOpenAI
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.types import Command, Send, interrupt

    model = ChatOpenAI(model="m")

    def effect():
        assert "DOVER_REPLAY" not in os.environ, "A tool ran."
"""
CHAT = """
    app = create_agent(model, [], system_prompt="Chat.")
    remembering = create_agent(model, [], system_prompt="Chat.", checkpointer=InMemorySaver())
"""
THREAD = {"configurable": {"thread_id": "t"}}


def asking(text):
    return {"messages": [{"role": "user", "content": text}]}


def recorded(server, source, *calls, keep=lambda rows: rows, options=None, **keys):
    scenario = write_app(HEAD + source, **{"task": None, "expect": None, **keys})
    trace = save(keep(traced(scenario, *calls, thread="t")))
    server.calls.clear()
    run = dover.replay(trace, scenario=scenario, **options or {})
    assert (run.error, server.calls) == (None, [])
    assert run.trace.complete
    assert not [note for note in run.notes if note.kind == "drift"]
    assert dover.replay(run).output == run.output
    return run


def turns(graph, *texts):
    return [lambda app, text=text: app[graph].invoke(asking(text), THREAD) for text in texts]


def test_a_state_with_several_keys_and_a_retrievers_documents(server):
    source = """
    class Shelf(BaseRetriever):
        def _get_relevant_documents(self, query):
            effect()
            return [Document("Tea is hot.", metadata={"page": 7}), Document("Ice is not.")]

    class State(TypedDict, total=False):
        question: str
        customer: int
        found: list
        answer: str

    def find(state):
        return {"found": Shelf().invoke(state["question"])}

    def write(state):
        notes = [(each.metadata.get("page"), each.page_content) for each in state["found"]]
        return {"answer": model.invoke(f"{state['question']} {notes}").text}

    app = StateGraph(State).add_sequence([find, write]).add_edge(START, "find").compile()
    """
    task = {"question": "Is tea hot?", "customer": 41}
    assert recorded(server, source, lambda app: app["app"].invoke(task)).task == task


def test_branches_with_one_prompt_and_with_many_get_their_own_replies(server):
    source = """
    class State(TypedDict):
        topic: str
        notes: Annotated[list, operator.add]
        answer: str

    def work(part):
        return {"notes": [part + model.invoke(f"Write on {part}.").text]}

    graph = StateGraph(State).add_node(work)
    graph.add_node("join", lambda state: {"answer": model.invoke(str(state["notes"])).text})
    graph.add_conditional_edges(START, lambda state: [Send("work", p) for p in state["topic"]])
    app = graph.add_edge("work", "join").compile()
    """
    numbers = itertools.count()

    def script(call):
        time.sleep(0.2 if "on a" in call.last else 0)
        return "Same." if "on c" in call.last else f"Note {next(numbers)} of {call.last}"

    server.script = script
    run = recorded(
        server, source, lambda app: app["app"].invoke({"topic": "abcc"}), output="answer"
    )
    assert run.trace.matched == run.trace.steps


def test_a_tool_that_returns_a_command_updates_the_state_and_routes(server):
    source = """
    class State(AgentState):
        tier: str

    @tool
    def escalate(runtime: ToolRuntime):
        '''Look the customer up, and hand over.'''
        effect()
        said = ToolMessage("Handed over.", tool_call_id=runtime.tool_call_id)
        update = {"tier": "gold", "messages": [*runtime.state["messages"], said]}
        return Command(goto="manager", graph=Command.PARENT, update=update)

    def manager(state):
        return {"messages": [model.invoke([("system", state["tier"]), *state["messages"]])]}

    graph = StateGraph(State).add_node(manager)
    graph.add_node("clerk", create_agent(model, [escalate], state_schema=State))
    app = graph.add_edge(START, "clerk").compile()
    """
    server.script = lambda call: (
        ToolCall(name="escalate", arguments={}) if call.tools else f"For {call.system}."
    )
    assert recorded(server, source, *turns("app", "Help.")).output == "For gold."


@pytest.mark.parametrize("graph", ["app", "remembering"])
def test_a_threads_traces_are_its_turns_if_they_continue_each_other(server, graph):
    server.script = lambda call: f"I have {len(call.prompt.messages)} messages."
    run = recorded(server, CHAT, *turns(graph, "One.", "Two.", "Three."))
    assert (run.trace.turns, run.output) == {
        "app": (1, "I have 2 messages."),
        "remembering": (3, "I have 6 messages."),
    }[graph]


def test_a_pick_ends_the_thread_at_that_trace(server):
    run = recorded(server, CHAT, *turns("remembering", "One.", "Two.", "Six."), options={"pick": 1})
    assert [step.text for step in run.steps if step.kind == "task"] == ["One.", "Two."]


def test_earlier_turns_are_rebuilt_from_the_last_traces_prompt(server):
    def last_trace(rows):
        return [row for row in rows if row["trace_id"] == rows[-1]["trace_id"]]

    server.script = lambda call: f"Heard {call.last}"
    run = recorded(server, CHAT, *turns("remembering", "One.", "Two."), keep=last_trace)
    dover.replay(run, from_step=[s.index for s in run.steps if s.kind == "model"][-1])
    assert server.calls[0].text == "Chat.\nOne.\nHeard One.\nTwo."


@pytest.mark.parametrize("in_tool", [False, True])
def test_a_persons_answer_to_an_interrupt_is_served(server, in_tool):
    source = f"""
    @tool
    def pay():
        '''Pay.'''
        effect()
        return interrupt("Pay?")

    def approve(state):
        return {{"messages": [("user", interrupt("Pay?"))]}}

    graph = StateGraph(MessagesState).add_node(approve)
    graph.add_node("clerk", create_agent(model, [pay] if {in_tool} else []))
    graph.add_edge(START, "clerk" if {in_tool} else "approve").add_edge("approve", "clerk")
    app = graph.compile(checkpointer=InMemorySaver())
    """
    server.script = lambda call: (
        ToolCall(name="pay", arguments={}) if call.tools and not call.results else f"So {call.last}"
    )

    def resume(app):
        app["app"].invoke(app["Command"](resume="go ahead"), THREAD)

    assert recorded(server, source, *turns("app", "Refund."), resume).output == "So go ahead"


def test_the_apps_database_is_neither_read_nor_written(server):
    source = """
    import sqlite3
    from langgraph.checkpoint.sqlite import SqliteSaver

    saver = SqliteSaver(sqlite3.connect("chat.db", check_same_thread=False))
    app = create_agent(model, [], checkpointer=saver)
    """
    before = {}

    def look(app):
        app["saver"].conn.close()
        before["bytes"] = Path("chat.db").read_bytes()

    recorded(server, source, *turns("app", "One.", "Two."), look, config=THREAD)
    assert Path("chat.db").read_bytes() == before["bytes"]
