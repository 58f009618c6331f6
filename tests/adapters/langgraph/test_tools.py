import json

import pytest

from dover.errors import BadInput
from dover.trace.model import Fork
from tests.adapters.langgraph.graphs import DESK, app, assert_replays
from tests.support.apps import executions, record, replay, story
from tests.support.server import ToolCall


def calling(*rounds):
    """A model that makes these calls, a round at a time, and then repeats the results."""

    def script(call):
        done = sum(message.role == "assistant" for message in call.prompt.messages)
        if done >= len(rounds):
            return " | ".join(call.results)
        wanted = rounds[done](call) if callable(rounds[done]) else rounds[done]
        return [ToolCall(name=name, arguments=arguments) for name, arguments in wanted]

    return script


def test_a_stub_never_runs_and_a_tool_with_no_policy_needs_consent():
    path = app(DESK, tools={"refund": {"stub": "refunded 40."}})
    assert (record(path).status, executions()) == ("passed", [])
    path = app(DESK)
    with pytest.raises(BadInput, match="no policy: refund"):
        replay(path, record(path), Fork(step=1, text="Refund 40"), consent=False)
    assert executions() == ["refund"]


def test_a_rerun_tool_rebuilds_its_cart_and_its_fresh_ids_are_found(server):
    server.script = calling([("add", {})], lambda call: [("show", {"item": call.last})])
    source = """
        import uuid
        cart = {}

        @tool
        def add() -> str:
            "Adds."
            cart[item := str(uuid.uuid4())] = "tea"
            return item

        @tool
        def show(item: str) -> str:
            "Shows."
            return cart.get(item, "lost")

        app = create_agent(llm, [add, show])
    """
    path = app(source, tools={"add": "rerun"})
    run = record(path)
    assert replay(path, run, Fork(step=3)).output.endswith("| tea")
    forgetful = replay(app(source), run, Fork(step=3))
    assert forgetful.output.endswith("| lost")
    assert "give it the policy `rerun`" in forgetful.notes[-1].text


@pytest.mark.slow
def test_failures_and_parallel_calls_replay_as_they_were(server):
    server.script = calling(
        [("refund", {"amount": "forty"}), ("refund", {"amount": 1}), ("refund", {"amount": 2})],
        [("broken", {}), ("unknown", {})],
    )
    path = app("""
        from langgraph.prebuilt import create_react_agent

        @tool
        def broken(runtime: ToolRuntime) -> str:
            "Fails."
            ran("broken")
            raise KeyError("no such order")

        app = create_react_agent(llm, ToolNode([refund, broken], handle_tool_errors=True))
    """)
    run = record(path)
    assert "valid integer" in run.output
    assert "no such order" in run.output
    [refusal] = [step.text for step in run.steps if step.kind == "message"]
    assert "unknown is not a valid tool" in refusal
    assert_replays(path, run, server)
    failed = next(step for step in run.steps if step.name == "broken")
    assert "| found |" in replay(path, run, Fork(step=failed.index, text="found")).output
    assert sorted(executions()) == ["broken", "refund", "refund"]


def test_a_tool_that_crashes_the_graph_does_so_again(server):
    path = app("refund.func = lambda amount: ran('refund') or 1 / 0", DESK)
    run = record(path)
    assert (run.status, run.error) == ("failed", "ZeroDivisionError: division by zero")
    assert_replays(path, run, server)


CONSULT = """
from langgraph.prebuilt import create_react_agent

@tool
def consult() -> str:
    "Asks."
    return ask("Advise", "x")

agent = create_react_agent(llm, ToolNode([consult], handle_tool_errors=True), name="boss")

async def app(task):
    return await agent.ainvoke({"messages": task})
"""


def test_a_sync_tools_model_call_is_its_agents_and_a_divergence_there_is_not_text(server):
    server.script = lambda call: calling([("consult", {})])(call) if call.tools else "Pay"
    run = record(app(CONSULT))
    assert story(run)[2:4] == [("boss", "model", "Pay"), ("boss", "tool", "Pay")]
    again = replay(app(CONSULT.replace("Advise", "Warn")), run, Fork(step=2))
    assert (again.problem, again.diverged_at, len(server.calls)) == ("diverged", 2, 3)


def test_rich_results_round_trip_or_are_marked(server):
    server.script = calling([("look", {})])
    source = """
        import datetime, enum, threading
        from PIL import Image
        from pydantic import BaseModel

        class Size(enum.Enum):
            BIG = 1

        class Order(BaseModel):
            at: datetime.datetime
            size: Size
            photo: bytes

        @tool(response_format="content_and_artifact")
        def look():
            "Looks."
            ran("look")
            return "Found.", (ARTIFACT, Image.new("RGB", (1, 1), "red"))

        def show(state):
            found, image = state["messages"][2].artifact
            return {"messages": [AIMessage(f"{found!r} {image.tobytes()}")]}

        app = chain(MessagesState, ("agent", create_agent(llm, [look])), show)
    """
    order = 'Order(at=datetime.datetime(2020, 1, 2), size=Size.BIG, photo=b"\\xff")'
    path = app(source.replace("ARTIFACT", order))
    assert "size=<Size.BIG: 1>" in assert_replays(path, record(path), server).output
    path = app(source.replace("ARTIFACT", "threading.Lock()"))
    assert [note.kind for note in record(path).notes] == ["unreplayable"]


def test_a_tool_that_updates_the_state_is_served_with_its_update(server):
    server.script = calling([("pay", {})])
    path = app(
        """
        from langchain.agents import AgentState

        class State(AgentState):
            paid: int

        @tool
        def pay(runtime: ToolRuntime) -> Command:
            "Pays."
            ran("pay")
            said = ToolMessage("Paid.", tool_call_id=runtime.tool_call_id)
            return Command(update={"paid": 400, "messages": [said]})

        app = create_agent(llm, [pay], state_schema=State)
        """,
        output="paid",
    )
    run = record(path)
    assert json.loads(run.steps[2].text) == {"paid": 400, "messages": ["Paid."]}
    assert_replays(path, run, server)
    assert replay(path, run, Fork(step=2, text='{"paid": 40}')).output == "40"


def test_a_pools_calls_are_the_nodes_and_its_own_files_and_connections_are_said(server):
    path = app("""
        from concurrent.futures import ThreadPoolExecutor
        from socket import create_connection
        from urllib.parse import urlsplit
        pool = ThreadPoolExecutor(1)

        def pooled(state):
            return {"messages": [pool.submit(ask, "Pool", "x").result()]}

        def writer(state):
            open("ledger.txt", "w").close()
            create_connection(("127.0.0.1", urlsplit(os.environ["OPENAI_BASE_URL"]).port)).close()

        app = chain(MessagesState, ("one", pooled), ("two", pooled), writer)
    """)
    run = record(path)
    assert story(run)[1:] == [("one", "model", "Pool(x)"), ("two", "model", "Pool(x)")]
    wrote, called = (note.text for note in run.notes)
    assert wrote.startswith("writer wrote to ledger.txt outside any model call or tool")
    assert called.startswith("writer connected to 127.0.0.1")
    assert "cannot restore what it read or changed" in wrote


def test_retrievers_and_embeddings_are_served_without_consent(server):
    path = app("""
        from langchain_core.embeddings import DeterministicFakeEmbedding
        from langchain_core.vectorstores import InMemoryVectorStore
        from langchain_openai import OpenAIEmbeddings

        class Local(DeterministicFakeEmbedding):
            def embed_query(self, text):
                ran("embed")
                return super().embed_query(text)

        remote = OpenAIEmbeddings(check_embedding_ctx_length=False)
        store = InMemoryVectorStore.from_texts(["Refund 400"], remote)

        def answer(state):
            Local(size=4).embed_query("x")
            [found] = store.as_retriever().invoke("policy")
            return {"messages": [ask("Quote", found.page_content)]}

        app = chain(MessagesState, answer)
    """)
    run = record(path)
    assert [step.name for step in run.steps[1:]] == [*["embeddings"] * 3, "retriever", "m"]
    assert_replays(path, run, server)
    fixed = replay(path, run, Fork(step=4, text="Refund 40"), consent=False)
    assert (fixed.output, len(server.embeddings)) == ("Quote(Refund 40)", 2)


BY_HAND = """
def pay(amount: int) -> str:
    "Pays."
    ran("pay")

def clerk(state):
    for call in llm.bind_tools([refund, pay]).invoke("Pay.").tool_calls:
        {"refund": refund.invoke, "pay": lambda given: pay(**given)}[call["name"]](call["args"])
    return {"messages": ["Done."]}

app = chain(MessagesState, clerk)
"""


def test_a_stub_holds_for_a_tool_that_a_node_invokes_and_is_refused_for_a_plain_function(server):
    server.script = calling([("refund", {"amount": 40})])
    run = record(app(BY_HAND, tools={"refund": {"stub": "Sent."}}))
    assert (run.steps[2].text, executions()) == ("Sent.", [])
    server.script = calling([("pay", {"amount": 40})])
    with pytest.raises(BadInput, match="stubs pay, which dover has not hooked"):
        record(app(BY_HAND, tools={"*": {"stub": "Sent."}}))
    assert (len(server.calls), executions()) == (1, [])
