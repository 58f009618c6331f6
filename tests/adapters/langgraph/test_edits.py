import json

import pytest

from dover.budget import Meter
from dover.errors import BadInput
from dover.scenario import Budget
from dover.trace.model import Fork, Instructions
from dover.trace.store import Store
from tests.adapters.langgraph.graphs import DESK, STORY, app, assert_replays, at
from tests.support.apps import executions, record, replay, sources, story


def test_a_desk_is_recorded_replayed_and_flipped_by_each_kind_of_edit(server):
    path = app(DESK)
    run = record(path)
    assert (story(run), run.status, run.notes) == (STORY, "failed", [])
    assert run.output == "Done: refunded 400."
    assert_replays(path, run, server)
    for fork, calls, refunds in [
        (Fork(step=0, text="The customer is owed 40."), 3, 1),
        (Fork(step=1, text="Refund 40"), 2, 1),
        (Fork(step=2, text='refund({"amount": 40})'), 1, 1),
        (Fork(step=3, text="refunded 40."), 1, 0),
        (Fork(step=1, instructions=Instructions(agent="planner", text="Check it.")), 3, 1),
    ]:
        before = len(server.calls), len(executions())
        fixed = replay(path, run, fork)
        assert (fixed.status, sources(fixed)[: fork.step]) == ("passed", ["served"] * fork.step)
        assert (len(server.calls) - before[0], len(executions()) - before[1]) == (calls, refunds)


DEBATE = """
def speaker(name):
    return lambda state: {"messages": [llm.invoke([SystemMessage(name), *state["messages"]])]}

graph = StateGraph(MessagesState).add_edge(START, "writer").add_edge("critic", "writer")
graph.add_node("writer", speaker("writer")).add_node("critic", speaker("critic"))
route = lambda state: END if state["messages"][-1].text == "Done" else "critic"
graph.add_conditional_edges("writer", route)
app = graph.compile()
"""


def test_an_edited_reply_is_seen_by_its_router_its_peers_and_its_own_later_turns(server):
    server.script = lambda call: "Done" if call.system == "writer" else "No"
    path = app(DEBATE)
    replay(path, record(path), Fork(step=1, text="Second thoughts"))
    critic, writer = server.calls[1:]
    assert critic.last == "Second thoughts"
    assert [m.text for m in writer.prompt.messages[2:]] == ["Second thoughts", "No"]


def test_an_edit_that_makes_a_graph_loop_is_stopped(server):
    server.script = lambda call: "Again" if "Again" in call.text else "Done"
    path = app(DEBATE)
    meter = Meter(Budget(model_calls=4))
    looped = replay(path, record(path), Fork(step=1, text="Again"), meter=meter)
    assert (looped.problem, len(server.calls)) == ("budget", 1 + 4)


def test_dates_and_the_ids_of_messages_in_a_prompt_are_drift(server):
    path = app("""
        import datetime, uuid

        plan = lambda state: {"messages": [llm.invoke("Plan"), AIMessage("Planned")]}

        def quote(state):
            system = f"It is {datetime.datetime.now()}, ticket {uuid.uuid4()}."
            return {"messages": [AIMessage(ask(system, repr(state["messages"])))]}

        app = chain(MessagesState, ("plan", plan), quote)
    """)
    run = record(path)
    fixed = replay(path, run, Fork(step=at(run, "quote"), text="refunded 40."))
    assert (fixed.status, len(server.calls)) == ("passed", 2)
    [note] = fixed.notes
    assert (note.kind, note.step, "+system: It is" in note.diff) == ("drift", 3, True)


def test_a_graph_that_lost_a_node_diverges_there_and_never_goes_live(server):
    run = record(app(DESK))
    path = app(DESK.replace('add_edge(START, "planner")', 'add_edge(START, "clerk")'))
    again = replay(path, run, Fork(step=3, text="refunded 40."))
    assert (again.problem, again.diverged_at, len(server.calls)) == ("diverged", 1, 3)
    assert again.notes[0].diff == "-a model call of planner\n+a model call of clerk"


def test_a_reply_that_breaks_its_schema_is_refused_before_a_run_starts(server):
    server.script = lambda call: '{"amount": 400}'
    path = app("""
        from pydantic import BaseModel

        class Plan(BaseModel):
            amount: int

        def pay(state):
            plan = llm.with_structured_output(Plan).invoke(state["messages"])
            return {"messages": [AIMessage(f"refunded {plan.amount}.")]}

        app = chain(MessagesState, pay)
    """)
    run = record(path)
    for text, words in [("forty", "not JSON"), ('{"amount": "x"}', "schema at amount")]:
        with pytest.raises(BadInput, match=words):
            replay(path, run, Fork(step=1, text=text))
    assert Store().ids() == [run.id]
    assert replay(path, run, Fork(step=1, text='{"amount": 40}')).status == "passed"


STATES = {
    "typed dict": "class State(TypedDict, total=False):\n    order: str\n    amount: int\n"
    "    note: str\n    answer: str\nget = dict.get\nwhole = lambda s, **new: {**s, **new}",
    "dataclass": "import dataclasses\n@dataclasses.dataclass\nclass State:\n    order: str\n"
    "    amount: int = 0\n    note: str = ''\n    answer: str = ''\n"
    "get, whole = getattr, dataclasses.replace",
    "pydantic": "import pydantic\nclass State(pydantic.BaseModel):\n    order: str\n"
    "    amount: int = 0\n    note: str = ''\n    answer: str = ''\n"
    "get, whole = getattr, lambda s, **new: s.model_copy(update=new)",
}
ROUTED = """
def price(state):
    return whole(state, amount=400, note=ask("Note", get(state, "order")))

graph = StateGraph(State).add_node(price).add_edge(START, "price")
graph.add_node("pay", lambda s: {"answer": f"refunded {get(s, 'amount')}."})
graph.add_node("refuse", lambda s: {"answer": "Too much."})
graph.add_conditional_edges("price", lambda s: "pay" if get(s, "amount") < 100 else "refuse")
app = graph.compile()
"""


@pytest.mark.parametrize("state", STATES)
def test_a_node_shows_only_what_it_decided_and_its_router_sees_an_edit(server, state):
    path = app(STATES[state], ROUTED, task={"order": "A1"}, output="answer")
    run = record(path)
    assert story(run)[1:] == [
        ("price", "model", "Note(A1)"),
        ("price", "message", '{"amount": 400}'),
        ("refuse", "message", "Too much."),
    ]
    fixed = replay(path, run, Fork(step=2, text='{"amount": 40}'))
    assert (story(fixed)[-1], fixed.status) == (("pay", "message", "refunded 40."), "passed")
    assert len(server.calls) == 1


def test_a_node_edit_that_does_not_fit_is_refused_with_nothing_live(server):
    path = app(STATES["typed dict"], ROUTED, task={"order": "A1"}, output="answer")
    run = record(path)
    for text, words in [('{"amout": 40}', "no key 'amout'"), ("forty", "valid integer")]:
        with pytest.raises(BadInput, match=words):
            replay(path, run, Fork(step=2, text=text))
    assert replay(path, run, Fork(step=2, text="40")).status == "passed"
    assert len(server.calls) == 1


def test_an_edited_command_takes_the_new_route(server):
    path = app("""
        def triage(state) -> Command[Literal["sales", "billing"]]:
            return Command(goto="sales", update={"messages": [("ai", "Passing you on.")]})

        graph = StateGraph(MessagesState).add_node(triage).add_edge(START, "triage")
        graph.add_node("sales", lambda s: {"messages": [AIMessage("Buy more.")]})
        graph.add_node("billing", lambda s: {"messages": [AIMessage("refunded 40.")]})
        app = graph.compile()
    """)
    run = record(path)
    assert run.steps[1].text == '{"messages": ["Passing you on."], "goto": "sales"}'
    fixed = replay(path, run, Fork(step=1, text=run.steps[1].text.replace("sales", "billing")))
    assert (fixed.agents, fixed.status) == (["triage", "billing"], "passed")
    assert_replays(path, fixed, server)
    with pytest.raises(BadInput, match="no node 'biling'"):
        replay(path, run, Fork(step=1, text='{"goto": "biling"}'))


def test_a_history_that_nodes_append_to_and_return_is_stored_once(server):
    source = """
        class State(TypedDict):
            messages: list

        def speak(state):
            state["messages"].append(AIMessage(f"{len(state['messages'])} " + "word " * 50))
            return state

        graph = StateGraph(State).add_node(speak).add_edge(START, "speak")
        graph.add_conditional_edges("speak", lambda s: END if len(s["messages"]) > N else "speak")
        app = graph.compile()
    """
    path = app("N = 40\n", source, config={"recursion_limit": 100})
    run = record(path)
    assert [step.text.split()[0] for step in run.steps[1:]] == [str(n) for n in range(1, 41)]
    assert len({len(step.text) for step in run.steps[10:]}) == 1
    fixed = replay(path, run, Fork(step=40, text="refunded 40."))
    assert (fixed.output, at(fixed, "speak")) == ("refunded 40.", 1)


def test_an_edit_may_undo_what_a_node_did_to_a_reply(server):
    path = app("""
        garble = lambda state: {"messages": [AIMessage(ask("You plan.", "40") + "0")]}
        app = chain(MessagesState, ("planner", garble))
    """)
    fixed = replay(path, record(path), Fork(step=2, text="Refund 40"))
    assert fixed.output == fixed.steps[2].text == "Refund 40"
    assert_replays(path, fixed, server)


def test_a_text_or_a_mapping_that_grows_shows_what_it_gained(server):
    source = """
        class State(TypedDict):
            draft: str
            seen: dict

        grow = lambda s: {"draft": s["draft"] + " More.", "seen": s["seen"] | {"b": 2}}
        app = chain(State, ("grow", grow))
    """
    path = app(source, task={"draft": "x" * 300, "seen": {"a": 1}})
    run = record(path)
    assert run.steps[1].text == '{"draft": " More.", "seen": {"b": 2}}'
    fixed = replay(path, run, Fork(step=1, text='{"draft": "!", "seen": {"b": 3}}'))
    assert json.loads(fixed.output) == {"draft": "x" * 300 + "!", "seen": {"a": 1, "b": 3}}
