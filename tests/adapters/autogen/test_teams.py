import json
import threading

import pytest

from dover.trace.model import Fork
from tests.adapters.autogen.kit import call, index_of, live, recorded, scripted, write
from tests.support.apps import executions, record, replay, story
from tests.support.server import Failure


def test_a_bare_agent_reflects_on_its_tool(server):
    server.script = scripted()
    path = write('app = agent("clerk", tools=[refund], reflect_on_tool_use=True)', task="Pay 400")
    run = recorded(path, server)
    assert [step.kind for step in run.steps] == ["task", "model", "tool", "model"]
    assert replay(path, run, Fork(step=2, text="refunded 40.")).output == "Done: refunded 40."


def test_an_edited_speaker_choice_takes_the_new_route(server):
    server.script = scripted(other="poet", poet="Roses", clerk=call("refund", amount=40))
    path = write("""
        app = SelectorGroupChat(
            [agent("poet"), agent("clerk", tools=[refund])], client, max_turns=1
        )
    """)
    run = recorded(path, server)
    assert story(run)[1] == ("SelectorGroupChatManager", "model", "poet")
    fixed = replay(path, run, Fork(step=1, text="clerk"))
    assert (fixed.status, live(fixed)) == ("passed", [("clerk", "model"), ("clerk", "tool")])


def test_an_edited_handoff_takes_the_new_route_and_needs_no_consent(server):
    server.script = scripted(triage=call("transfer_to_sales"), sales="Buy", clerk="refunded 40.")
    path = write("""
        triage = agent("triage", handoffs=["sales", "clerk"])
        app = Swarm([triage, agent("sales"), agent("clerk")], max_turns=2)
    """)
    run = recorded(path, server)
    fixed = replay(path, run, Fork(step=1, text="transfer_to_clerk({})"), consent=False)
    assert (fixed.status, fixed.agents) == ("passed", ["triage", "clerk"])


def test_turns_answer_a_swarm_that_handed_off_to_its_user(server):
    server.script = lambda r: "refunded 40." if r.last == "Forty" else call("transfer_to_user")
    path = write(
        """
        app = Swarm(
            [agent("clerk", handoffs=["user"])],
            termination_condition=HandoffTermination("user") | TextMentionTermination("refunded"),
        )
        """,
        task=None,
        turns=["Refund me", "Fourty"],
    )
    run = recorded(path, server)
    fixed = replay(path, run, Fork(step=index_of(run, "user", "task", 1), text="Forty"))
    assert (run.status, fixed.status, live(fixed)) == ("failed", "passed", [("clerk", "model")])


def orchestrator(request):
    if request.prompt.output_schema is None:
        paid = [m.text for m in request.prompt.messages if m.text.startswith("refunded")]
        return paid[-1] if paid else "A plan."
    answers = {
        "is_request_satisfied": "refunded" in request.text,
        "is_in_loop": False,
        "is_progress_being_made": True,
        "next_speaker": "clerk",
        "instruction_or_question": "Refund 400",
    }
    return json.dumps({key: {"reason": "", "answer": value} for key, value in answers.items()})


def test_an_orchestrators_instruction_is_a_message_that_can_be_edited(server):
    server.script = scripted(other=orchestrator)
    path = write('app = MagenticOneGroupChat([agent("clerk", tools=[refund])], client)')
    run = recorded(path, server)
    kinds = [step.kind for step in run.steps if step.agent == "MagenticOneOrchestrator"]
    assert kinds == ["model", "model", "message", "model", "message", "model", "model"]
    instruction = index_of(run, "MagenticOneOrchestrator", "message", 1)
    assert run.steps[instruction].text == "Refund 400"
    assert replay(path, run, Fork(step=instruction, text="Refund 40")).output == "refunded 40."


def test_an_edit_changes_which_condition_holds(server):
    server.script = scripted(judge="DENY", no="Sorry", yes="refunded 40.")
    path = write(
        """
        judge, yes, no = agent("judge"), agent("yes"), agent("no")
        graph = DiGraphBuilder().add_node(judge).add_node(yes).add_node(no)
        graph.add_edge(judge, yes, condition="PAY")
        graph.add_edge(judge, no, condition=lambda message: "PAY" not in message.to_text())
        app = GraphFlow(graph.get_participants(), graph.build())
    """,
        output="no",
    )
    run = recorded(path, server)
    rerouted = replay(path, run, Fork(step=1, text="PAY"))
    assert (run.output, rerouted.output, rerouted.agents) == ("Sorry", "", ["judge", "yes"])


FAN = """
start, left = agent("start"), agent("left", model_client_stream=True)
right, join = agent("right", tools=[refund]), agent("join")
graph = DiGraphBuilder().add_node(start).add_node(left).add_node(right).add_node(join)
for source, target in [(start, left), (start, right), (left, join), (right, join)]:
    graph.add_edge(source, target)
app = GraphFlow(graph.get_participants(), graph.build())
"""


def test_siblings_keep_their_results_and_a_join_hears_them_in_the_recorded_order(server):
    def right(request):
        threading.Event().wait(0.3)
        return call("refund", amount=40)

    # Served, the long stream takes longer to read than the whole of the other branch.
    server.script = scripted(start="Go", left="word " * 300, right=right, join=lambda r: r.text)
    path = write(FAN)
    run = recorded(path, server)
    edited = replay(path, run, Fork(step=index_of(run, "left"), text="brief"))
    assert (live(edited), executions()) == ([("join", "model")], ["refund"])
    assert {"brief", "refunded 40."} <= set(edited.output.splitlines())


INNER = 'RoundRobinGroupChat([agent("planner"), agent("checker")], max_turns=2, name="office")'


@pytest.mark.parametrize(
    ("member", "planner"),
    [
        (INNER, "office/planner"),
        (f'SocietyOfMindAgent("mind", {INNER}, client)', "mind/planner"),
        (f'agent("boss", tools=[TeamTool({INNER}, "ask", "Asks.")])', "boss/ask/planner"),
        ('agent("boss", tools=[AgentTool(agent("planner"))])', "boss/planner"),
        (
            'MessageFilterAgent("planner", agent("planner"), '
            'MessageFilterConfig(per_source=[PerSourceFilter(source="user")]))',
            "planner",
        ),
    ],
    ids=["team", "society of mind", "team tool", "agent tool", "filter"],
)
@pytest.mark.slow
def test_a_fork_inside_a_nested_agent_runs_nothing_earlier(server, member, planner):
    server.script = scripted(
        greeter="Hello",
        checker=lambda request: request.last,
        other=lambda request: request.text,
        boss=lambda request: call(request.tools[0], task="Plan"),
    )
    path = write(
        f"""
        app = RoundRobinGroupChat(
            [agent("greeter"), {member}, agent("clerk", tools=[refund])], max_turns=3
        )
        """,
        tools={"refund": "live"},
    )
    run = recorded(path, server)
    at, asked = index_of(run, planner), len(server.calls)
    fixed = replay(path, run, Fork(step=at, text="Refund 40"), consent=False)
    assert (fixed.status, fixed.notes) == ("passed", [])
    assert len(server.calls) - asked == sum(s.kind == "model" for s in run.steps[at + 1 :])


def test_a_team_on_the_apps_own_runtime_names_its_agents(server):
    server.script = scripted()
    path = write("""
        from autogen_core import SingleThreadedAgentRuntime

        async def app():
            runtime = SingleThreadedAgentRuntime()
            runtime.start()
            office = RoundRobinGroupChat([agent("planner")], max_turns=1, name="office")
            members = [office, agent("clerk", tools=[refund])]
            yield RoundRobinGroupChat(members, max_turns=2, runtime=runtime)
            await runtime.stop()
    """)
    assert recorded(path, server).agents == ["office/planner", "clerk"]


def test_a_model_that_refuses_crashes_the_team_in_the_replay_too(server):
    server.script = scripted(clerk=Failure(400, body="too long"))
    path = write('app = RoundRobinGroupChat([agent("planner"), agent("clerk")], max_turns=2)')
    run = record(path)
    again = replay(path, run)
    assert (run.status, again.status, story(again)) == ("failed", "failed", story(run))
    assert "too long" in again.error
    assert replay(path, run, Fork(step=2, text="refunded 40.")).status == "passed"
    assert len(server.calls) == 2


PROXY = """
app = RoundRobinGroupChat(
    [agent("writer"), UserProxyAgent("person"{options})],
    termination_condition=TextMentionTermination("APPROVE"),
)
"""


def test_a_persons_answer_is_served_and_after_the_fork_follows_the_policy(server):
    server.script = scripted(writer=lambda request: f"On {request.last}")
    answers = 'answers = iter(["Shorter", "APPROVE"])'
    typed = PROXY.format(options=', input_func=lambda _: ran("person") or next(answers)')
    path = write(answers, typed)
    run = recorded(path, server)
    assert [step.text for step in run.steps if step.kind == "human"] == ["Shorter", "APPROVE"]
    longer = replay(path, run, Fork(step=4, text="Once more"))
    assert [step.text for step in longer.steps[5:]] == ["On Once more", "APPROVE"]
    assert "asked something new" in longer.notes[0].text
    stated = replay(write(answers, typed, human="I APPROVE"), run, Fork(step=1, text="Other"))
    assert (stated.output, executions()) == ("I APPROVE", ["person", "person"])


def test_a_question_with_nobody_there_blocks_the_run(server):
    run = record(write(PROXY.format(options="")))
    assert (run.problem, "`human: TEXT`" in run.error) == ("blocked", True)


def test_a_fork_that_first_comes_to_a_person_is_blocked(server):
    server.script = scripted(writer="APPROVE")
    path = write(PROXY.format(options=""))
    fork = replay(path, record(path), Fork(step=1, text="Will this do?"))
    assert (fork.problem, "person asked a person" in fork.error) == ("blocked", True)
