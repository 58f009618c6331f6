"""Each way of building a graph is recorded, replayed and forked."""

import sys

import pytest

from dover.errors import BadInput
from dover.trace.model import Fork, Instructions
from tests.adapters.langgraph.graphs import DESK, STORY, TASK, app, assert_replays, at, model
from tests.support.apps import executions, record, replay, sources, story
from tests.support.server import Failure, ToolCall

ASYNC_DESK = DESK.replace("def ", "async def ").replace("[llm", "[await llm")
ASYNC_DESK = ASYNC_DESK.replace(".invoke", ".ainvoke")
CALLERS = {
    "async": ASYNC_DESK,
    "tokens": DESK
    + """
graph = app
def app(task):
    chunks = graph.stream({"messages": [("user", task)]}, stream_mode="messages")
    return "".join(chunk.text for chunk, about in chunks if about["langgraph_node"] == "clerk")
""",
    "events": ASYNC_DESK
    + """
graph = app
async def app(task):
    async for event in graph.astream_events({"messages": [("user", task)]}):
        if event["event"] == "on_tool_end":
            answer = event["data"]["output"].content
    return "Done: " + answer
""",
    "state": DESK + "graph = app\napp = lambda task: graph.invoke({'messages': task})",
}


@pytest.mark.parametrize("caller", CALLERS)
@pytest.mark.slow
def test_a_graph_is_the_same_however_it_is_called(server, caller):
    path = app(CALLERS[caller])
    run = record(path)
    assert (story(run), run.output, run.notes) == (STORY, "Done: refunded 400.", [])
    assert_replays(path, run, server)
    assert replay(path, run, Fork(step=1, text="Refund 40")).output == "Done: refunded 40."


def test_an_edited_reply_reaches_the_apps_stream_of_tokens(server):
    path = app(CALLERS["tokens"])
    fixed = replay(path, record(path), Fork(step=4, text="I refunded 40."))
    assert (fixed.output, len(server.calls)) == ("I refunded 40.", 3)


@pytest.mark.parametrize("asynchronous", [False, True])
def test_an_edited_branch_spares_its_siblings_and_the_join_runs(server, asynchronous):
    replies = iter(range(100))
    server.script = lambda call: call.last if call.system == "Join" else f"r{next(replies)}"
    source = """
        class State(TypedDict):
            messages: list
            found: Annotated[list, operator.add]

        def worker(state):
            first = ask("Work", "the same")
            return {"found": [ask("Again", first)]}

        async def aworker(state):
            return await asyncio.to_thread(worker, state)

        graph = StateGraph(State).add_node("worker", aworker if ASYNC else worker)
        graph.add_node("join", lambda s: {"messages": [ask("Join", " ".join(s["found"]))]})
        graph.add_conditional_edges(START, lambda s: [Send("worker", {}) for _ in range(3)])
        app = graph.add_edge("worker", "join").compile()
    """
    path = app(f"ASYNC = {asynchronous}\n", source)
    run = record(path)
    assert [step.agent for step in run.steps] == ["user", *["worker"] * 6, "join"]
    assert_replays(path, run, server)
    fixed = replay(path, run, Fork(step=1, text="edited"))
    assert sorted(sources(fixed)) == ["edited", "live", "live", *["served"] * 5]
    same = [a == b for a, b in zip(run.output.split(), fixed.output.split(), strict=True)]
    assert sorted(same) == [False, True, True]


def test_a_fork_in_a_subgraph_runs_nothing_earlier(server):
    path = app(
        DESK,
        """
        greet = lambda s: {"messages": [AIMessage(ask("Greet", "hello"))]}
        app = chain(MessagesState, ("greeter", greet), ("desk", app))
        """,
    )
    run = record(path)
    assert run.agents == ["greeter", "desk/planner", "desk/clerk", "desk/tools"]
    assert len(run.steps) == 6
    fixed = replay(path, run, Fork(step=3, text='refund({"amount": 40})'))
    assert (fixed.status, len(server.calls)) == ("passed", 5)


AGENTS = {
    "create_agent": """
        def make(name, prompt, tools=()):
            return create_agent(llm, tools, system_prompt=prompt, name=name)
    """,
    "create_react_agent": """
        from langgraph.prebuilt import create_react_agent

        def make(name, prompt, tools=()):
            return create_react_agent(llm, tools, prompt=prompt, name=name)
    """,
}


@pytest.mark.parametrize("factory", AGENTS)
def test_a_ready_made_agent_acts_under_one_name(server, factory):
    path = app(
        AGENTS[factory],
        """
        planner, clerk = make("planner", "You plan."), make(None, "You pay.", [refund])
        app = chain(MessagesState, ("planner", planner), ("clerk", clerk))
        """,
    )
    run = record(path)
    assert story(run) == [(agent.replace("tools", "clerk"), *rest) for agent, *rest in STORY]
    change = Instructions(agent="planner", text="Check it.")
    assert replay(path, run, Fork(step=1, instructions=change)).status == "passed"


def test_async_middleware_and_structured_output(server):
    def script(call):
        if call.results:
            return ToolCall(name="Receipt", arguments={"paid": 400})
        return ToolCall(name="refund", arguments={"amount": 400})

    server.script = script
    path = app(
        """
        from langchain.agents.middleware import ModelCallLimitMiddleware, wrap_model_call
        from langchain.agents.structured_output import ToolStrategy
        from pydantic import BaseModel

        class Receipt(BaseModel):
            paid: int

        @wrap_model_call
        async def passing(request, handler):
            return await handler(request)

        middleware = [passing, ModelCallLimitMiddleware(run_limit=5)]
        form = ToolStrategy(Receipt)
        app = create_agent(llm, [refund], response_format=form, middleware=middleware, name="clerk")
        """,
        output="structured_response",
        tools={"refund": "live"},
    )
    run = record(path)
    assert [step.kind for step in run.steps] == ["task", "model", "tool", "model"]
    assert (run.agents, run.output, run.notes) == (["clerk"], '{"paid": 400}', [])
    fixed = replay(path, run, Fork(step=3, text='Receipt({"paid": 40})'), consent=False)
    assert fixed.output == '{"paid": 40}'


def test_an_agent_in_a_tool_is_served_whole_or_entered_again(server):
    def script(call):
        if call.system != "You lead.":
            return model(call)
        return call.last if call.results else ToolCall(name="delegate", arguments={"plan": "x"})

    server.script = script
    path = app("""
        clerk = create_agent(llm, [refund], system_prompt="You pay.")

        @tool
        def delegate(plan: str) -> str:
            "Asks the clerk."
            return clerk.invoke({"messages": "Refund 400"})["messages"][-1].text

        app = create_agent(llm, [delegate], system_prompt="You lead.", name="lead")
    """)
    run = record(path)
    inner = ["lead/delegate"] * 3
    assert [step.agent for step in run.steps] == ["user", "lead", *inner, "lead", "lead"]
    assert_replays(path, run, server)
    fixed = replay(path, run, Fork(step=3, text="refunded 40."))
    assert (fixed.status, executions(), len(server.calls)) == ("passed", ["refund"], 6)


@pytest.mark.parametrize("pure", [True, False])
@pytest.mark.slow
def test_a_tool_hands_off_to_the_parent_graph(server, pure):
    def script(call):
        if call.system == "You triage.":
            return ToolCall(name="transfer", arguments={"to": "sales"})
        return f"{call.system} {len(call.prompt.messages)}"

    server.script = script
    source = """
        @tool
        def transfer(to: str, runtime: ToolRuntime) -> Command:
            "Hands the customer over."
            ran("transfer")
            said = ToolMessage("Passed on.", tool_call_id=runtime.tool_call_id)
            update = {"messages": runtime.state["messages"] + [said]}
            return Command(goto=to, update=update, graph=Command.PARENT)

        graph = StateGraph(MessagesState).add_edge(START, "triage")
        graph.add_node("triage", create_agent(llm, [transfer], system_prompt="You triage."))
        for name in ("sales", "billing"):
            graph.add_node(name, create_agent(llm, system_prompt=name))
        app = graph.compile()
    """
    path = app(source.replace('ran("transfer")', "") if pure else source)
    run = record(path)
    assert story(run)[2:] == [
        ("triage", "tool", '{"messages": ["Passed on."], "goto": "sales"}'),
        ("sales", "model", "sales 4"),
    ]
    assert_replays(path, run, server)
    assert replay(path, run, Fork(step=2, text='{"goto": "billing"}')).output == "billing 4"
    assert executions() == ([] if pure else ["transfer"])
    fork = Fork(step=1, text='transfer({"to": "billing"})')
    assert replay(path, run, fork, consent=not pure).output == "billing 4"


@pytest.mark.parametrize("asynchronous", [False, True])
def test_the_functional_api(server, asynchronous):
    source = """
        from langgraph.func import entrypoint, task

        @task
        def draft(topic):
            return ask("Draft", topic)

        @task
        def count(drafts):
            return len(drafts)

        @entrypoint(checkpointer=InMemorySaver())
        def app(topic):
            drafts = [future.result() for future in [draft(topic), draft(topic)]]
            return f"{count(drafts).result()}: " + " ".join(drafts)
    """
    if asynchronous:
        source = source.replace("def ", "async def ").replace("future.result()", "await future")
        source = source.replace("count(drafts).result()", "await count(drafts)")
    path = app(source, task="tea")
    run = record(path)
    assert story(run)[1:] == [
        *[("draft", "model", "Draft(tea)")] * 2,
        ("count", "message", "2"),
        ("app", "message", "2: Draft(tea) Draft(tea)"),
    ]
    assert replay(path, run, Fork(step=3, text="7")).output == "7: Draft(tea) Draft(tea)"
    assert len(server.calls) == 2


def test_an_sdks_retry_is_one_step_and_a_nodes_retry_runs_again(server):
    answers = iter([Failure(500), Failure(429), "no number", "40"])
    server.script = lambda call: next(answers)
    path = app("""
        from langgraph.types import RetryPolicy

        def pay(state):
            return {"messages": [refund.invoke({"amount": int(ask("Amount", "?"))})]}

        policy = RetryPolicy(retry_on=ValueError, initial_interval=0, jitter=False)
        app = StateGraph(MessagesState).add_node(pay, retry_policy=policy)
        app = app.add_edge(START, "pay").compile()
    """)
    run = record(path)
    assert [step.text for step in run.steps[1:]] == ["no number", "40", "refunded 40."]
    assert_replays(path, run, server)


def test_config_context_and_turns_reach_a_graph_named_in_langgraph_json(server, tmp_path):
    (tmp_path / "langgraph.json").write_text('{"graphs": {"chat": "./app.py:graph"}}')
    server.script = lambda call: call.text.replace("\n", " ")
    source = """
        from dataclasses import dataclass
        from langgraph.runtime import Runtime

        @dataclass
        class Context:
            user: str

        def chat(state, config, runtime: Runtime[Context]):
            said = [m.text for m in state["messages"] if m.type == "human"]
            system = f"{config['configurable']['tone']} {runtime.context.user}"
            return {"messages": [AIMessage(ask(system, " ".join(said)))]}

        graph = StateGraph(MessagesState, context_schema=Context).add_node(chat)
        graph = graph.add_edge(START, "chat").compile()
    """
    settings = {"config": {"configurable": {"tone": "warm"}}, "context": {"user": "Ada"}}
    path = app(source, app="langgraph.json:chat", task=None, turns=["one", "two"], **settings)
    run = record(path)
    assert run.output == "warm Ada one two"
    assert replay(path, run, Fork(step=2, text="three")).output == "warm Ada one three"


@pytest.mark.slow
def test_a_command_that_calls_a_graph_has_its_input_as_the_task(server):
    main = f"print(app.invoke({{'messages': [('user', {TASK[2]!r})]}})['messages'][-1].text)"
    path = app(DESK, main, command=[sys.executable, "app.py"], task=None)
    run = record(path)
    assert story(run) == STORY
    fixed = replay(path, run, Fork(step=0, text="The customer is owed 40."))
    assert (fixed.output.strip(), at(fixed, "tools")) == ("Done: refunded 40.", 3)


def test_a_supervisors_structured_choice_is_edited_and_needs_no_consent(server):
    server.script = lambda call: (
        ToolCall(name="Route", arguments={"to": "sales"}) if call.tools else call.system
    )
    path = app("""
        from langchain_core.prompts import ChatPromptTemplate
        from pydantic import BaseModel

        class Route(BaseModel):
            to: Literal["sales", "billing"]

        def supervisor(state):
            chooser = llm.with_structured_output(Route, method="function_calling")
            return Command(goto=chooser.invoke(state["messages"]).to)

        app = StateGraph(MessagesState).add_node(supervisor).add_edge(START, "supervisor")
        for name in ("sales", "billing"):
            prompt = ChatPromptTemplate([("system", name), ("placeholder", "{messages}")])
            app.add_node(name, prompt | llm | (lambda reply: {"messages": [reply]}))
    """)
    run = record(path)
    fixed = replay(path, run, Fork(step=1, text='Route({"to": "billing"})'), consent=False)
    assert (run.output, fixed.output, fixed.agents[-1]) == ("sales", "billing", "billing")


def test_a_text_task_takes_the_form_that_the_state_declares():
    source = """
        class State(TypedDict):
            messages: "Annotated[list[dict], operator.add]"
            other: int

        echo = lambda s: {"messages": [{"role": "ai", "content": s["messages"][0]["content"] * 2}]}
        app = chain(State, ("echo", echo))
    """
    assert record(app(source, task="a")).output == "aa"
    with pytest.raises(BadInput, match="no `messages` to put it in"):
        record(app(source.replace("messages:", "said:")))
