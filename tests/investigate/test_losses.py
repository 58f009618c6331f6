"""Text that an app cuts, drops or doubles is named, and restoring it shows that it is the fault."""

import re

import pytest

from dover.findings import Archive
from dover.locators import delivery, losses, rank
from dover.proposers import Failure
from dover.proposers.restore import RESTORE
from dover.trace import wire
from dover.trace.delta import Delta
from dover.trace.model import Effect, Run, Step
from dover.trace.prompt import Message, Prompt, ToolCall
from dover.trace.store import Store
from tests.support.apps import write_app

TASK = "How much is the customer of order 5512 owed?"
NOTES = "I checked the order history and the refund policy with care. The amount is 40."


def story(*calls):
    """A run of calls, each given as its agent, the messages that it read, and its reply."""
    steps = [Step(index=0, agent="user", kind="task", text=TASK, effect=Effect(key="/task#0"))]
    for at, (agent, read, text) in enumerate(calls, 1):
        prompt = Prompt(messages=[Message(role="user", text=each) for each in read])
        request = Delta(parts=[wire.render_prompt(prompt)])
        effect = Effect(key=f"/model#{at}", began=at, wire="chat", request=request)
        steps.append(Step(index=at, agent=agent, kind="model", text=text, effect=effect))
    return Run(id="r", task=TASK, steps=steps, output=steps[-1].text)


def handover(*read, notes=NOTES):
    return story(("researcher", [TASK], notes), ("writer", read, "Refund 25"))


def proposals(run):
    return list(RESTORE.propose(Failure(run, run.steps, lambda step: None)))


def read_after(run, edit):
    edit.check(run)
    body = wire.amend("chat", run.sent(edit.step), edit.change)
    assert wire.amend("chat", body, edit.change) == body
    return [message.text for message in wire.parse_prompt("chat", body).messages]


@pytest.mark.parametrize(
    ("read", "kind", "restored"),
    [
        ([TASK, NOTES[:50]], "cut", [TASK, NOTES]),
        ([f"{TASK}\nNotes: {NOTES[:50]}\nGo."], "cut", [f"{TASK}\nNotes: {NOTES}\nGo."]),
        ([TASK, NOTES[-30:]], "cut", [TASK, NOTES]),
        ([TASK, f"{NOTES[:20]} [...] {NOTES[-20:]}"], "cut", [TASK, NOTES]),
        ([TASK, NOTES, NOTES], "doubled", [TASK, NOTES]),
        ([TASK, f"Notes:\n{NOTES}\n{NOTES}\nGo."], "doubled", [TASK, f"Notes:\n{NOTES}\nGo."]),
        ([TASK], "dropped", [TASK, NOTES]),
    ],
)
def test_a_loss_is_named_and_undone(read, kind, restored):
    run = handover(*read)
    assert [(loss.kind, loss.step) for loss in losses.find(run)] == [(kind, 2)]
    assert "The app's code" in rank(run).suspects[0].reason
    assert read_after(run, proposals(run)[0].edit) == restored


@pytest.mark.parametrize(
    "run",
    [
        handover(TASK, NOTES),
        handover(repr({"task": TASK, "notes": "One\nand 40 more"}), notes="One\nand 40 more"),
        handover(TASK, NOTES, notes=f"{NOTES} TERMINATE"),
        story(("router", [TASK], "billing"), ("billing", [TASK], "Refund 25")),
    ],
)
def test_text_that_arrives_or_is_for_code_alone_is_no_loss(run):
    assert losses.find(run) == proposals(run) == []


def test_an_agent_that_was_never_given_the_task_has_not_lost_it():
    brief, thought = "Pay out 40 on order 5512.", "I will look up the account of 5512 first."
    run = story(
        ("researcher", [TASK], brief),
        ("payer", [brief], thought),
        ("payer", [brief, thought], "Paid 40."),
    )
    assert [loss.kind for loss in losses.find(run)] == ["withheld"]


def test_what_an_app_may_withhold_on_purpose_is_only_a_hint_and_yields_to_an_earlier_fault():
    run = handover(NOTES)
    assert losses.hits(run) == []
    (proposal,) = proposals(run)
    assert proposal.edit.only_adds("")
    assert read_after(run, proposal.edit) == [TASK, NOTES]
    slip = "Twice the price is 2 x 20 = 25."
    assert proposals(handover(slip, notes=slip)) == []


@pytest.mark.slow
def test_a_long_run_takes_work_in_proportion_and_gets_few_edits(monkeypatch):
    said = [TASK, *(f"Entry {n} of the ledger is {n * 7 + 1000} euros." for n in range(2000))]
    run = story(*(("clerk", said[max(0, n - 3) : n], said[n]) for n in range(1, len(said))))
    searches, holds = [], delivery.Input.holds
    monkeypatch.setattr(delivery.Input, "holds", lambda *a: searches.append(1) or holds(*a))
    found = proposals(run)
    assert len(searches) < 100 * len(run.steps)
    assert 0 < len(found) <= 3
    assert read_after(run, found[0].edit)[0] == TASK


def model(call):
    """Does just as it is told, and guesses what it is not told."""
    if call.system == "researcher":
        return NOTES
    if call.system == "chatter":
        return f"We value each of our customers, as point {len(call.text)} of the charter says."
    if call.tools and "amount is" not in call.text and "policy says" not in call.text:
        return ToolCall(name="order", arguments={})
    if "policy" in call.tools and "policy says" not in call.text:
        return ToolCall(name="policy", arguments={})
    amounts = re.findall(r"amount is (\d+)", call.text)
    return f"Refund {sum(map(int, amounts)) or 25}"


PLAIN = """
import dover, openai

def ask(role, text):
    messages = [{"role": "system", "content": role}, {"role": "user", "content": text}]
    with openai.OpenAI() as client:
        create = dover.agent(role)(client.chat.completions.create)
        return create(model="m", messages=messages).choices[0].message.content

@dover.tool
def pay(note):
    return "Refund 40" if "40" in note else "Refund 25"

def app(task):
    return %s
"""
BUFFERED = """
from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.teams import RoundRobinGroupChat
from autogen_core.model_context import BufferedChatCompletionContext
from autogen_ext.models.openai import OpenAIChatCompletionClient

def app():
    client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
    roles = {"researcher": "researcher", "greeter": "chatter", "closer": "chatter", "writer": "w"}
    agents = [
        AssistantAgent(n, client, system_message=r, model_context=BufferedChatCompletionContext(2))
        for n, r in roles.items()
    ]
    return RoundRobinGroupChat(agents, max_turns=4)
"""
GRAPH = """
import operator
from typing import Annotated, TypedDict
from langchain_openai import ChatOpenAI
from langgraph.graph import START, StateGraph

def ask(role, text):
    return ChatOpenAI(model="m").invoke([("system", role), ("user", text)]).content

class State(TypedDict):
    task: str
    notes: str
    log: Annotated[list, operator.add]
    answer: str

graph = StateGraph(State).add_sequence([
    ("researcher", lambda s: %s),
    ("editor", lambda s: %s),
    ("writer", lambda s: {"answer": ask("w", "\\n".join([s["task"], s["notes"], *s["log"]]))}),
])
app = graph.add_edge(START, "researcher").compile()
"""
NOTE = '{"notes": ask("researcher", s["task"])}'
TRIMMED = """
from langchain_core.messages import SystemMessage, trim_messages
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

def order():
    "Looks the order up."
    return "The amount is 40."

def policy():
    "Gives the policy."
    return "The policy says to refund it in full."

def clerk(state):
    recent = trim_messages(state["messages"], max_tokens=2, token_counter=len, strategy="last")
    model = ChatOpenAI(model="m").bind_tools([order, policy])
    return {"messages": model.invoke([SystemMessage("w"), *recent])}

graph = StateGraph(MessagesState).add_node(clerk).add_node("tools", ToolNode([order, policy]))
graph.add_edge(START, "clerk").add_edge("tools", "clerk")
app = graph.add_conditional_edges("clerk", tools_condition).compile()
"""


def slow(*values, id):
    return pytest.param(*values, marks=pytest.mark.slow, id=id)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        pytest.param(PLAIN % 'ask("w", ask("researcher", task)[:60])', "cut what", id="slice"),
        slow(PLAIN % 'pay(ask("researcher", task)[:50])', "to the tool pay", id="argument"),
        slow(BUFFERED, "dropped the task and what researcher wrote", id="buffer"),
        slow(TRIMMED, "the result of order", id="trim"),
        slow(GRAPH % (NOTE, '{"notes": s["notes"][:50]}'), "cut what researcher", id="node"),
        slow(
            GRAPH % (NOTE, '{"notes": ask("chatter", s["task"])}'),
            "what researcher wrote at step 1 on to no later step",
            id="overwritten",
        ),
        slow(
            GRAPH % ('{"notes": "", "log": [ask("researcher", s["task"])]}', '{"log": s["log"]}'),
            "doubled what researcher",
            id="reducer",
        ),
    ],
)
def test_debug_blames_the_code_with_no_debugger(server, cli, source, words):
    server.script = model
    is_graph = "class State" in source
    path = write_app(
        source,
        task={"task": TASK} if is_graph else TASK,
        output="answer" if is_graph else None,
        expect={"contains": "Refund 40"},
        tools={"*": "live"},
        debugger="none",
    )
    done = cli("debug", path)
    assert done.code == 0, done.stdout + done.stderr
    case = Archive(Store().home).find("last").cases[0]
    assert (case.root_cause.kind, case.decisive.proposer) == ("code", "restore")
    assert words in case.decisive.reason
    assert case.decisive.control.passed == 0
