"""Interrupts, whose answers are steps."""

import pytest

from dover.trace.model import Fork
from tests.adapters.langgraph.graphs import app, assert_replays
from tests.support.apps import executions, record, replay, story

REVIEW = """
def review(state):
    plan = ask("You plan.", state["messages"][0].text)
    answer = interrupt(f"{plan}?")
    return {"messages": [AIMessage(f"{plan}: {answer}")]}

graph = chain(MessagesState, review, checkpointer=SAVER)
app = graph
"""
REVIEWED = [
    ("review", "model", "Refund 400"),
    ("review", "human", "yes"),
    ("review", "model", "Refund 400"),
    ("review", "message", "Refund 400: yes"),
]


def test_the_scenarios_answer_resumes_a_graph_that_has_no_checkpointer(server):
    path = app("SAVER = None", REVIEW, human="yes")
    run = record(path)
    assert story(run)[1:] == REVIEWED
    assert_replays(path, run, server)
    assert replay(path, run, Fork(step=2, text="no")).output == "Refund 400: no"
    assert replay(path, run, Fork(step=3, text="Refund 40")).output == "Refund 40: yes"


def test_the_recorded_answer_is_served_and_a_new_question_follows_the_policy():
    run = record(app("SAVER = None", REVIEW, human="yes"))
    other = Fork(step=1, text="Refund 4")
    stated = app("SAVER = None", REVIEW, human="no")
    assert replay(stated, run, Fork(step=1)).output == "Refund 400: yes"
    assert replay(stated, run, other).output == "Refund 400: no"
    unstated = replay(app("SAVER = None", REVIEW), run, other)
    assert unstated.output == "Refund 400: yes"
    assert "asked something new" in unstated.notes[0].text


def test_a_fork_that_first_comes_to_a_person_is_blocked():
    path = app("SAVER = None", REVIEW.replace("= interrupt", '= "400" in plan or interrupt'))
    fork = replay(path, record(path), Fork(step=0, text="40"))
    assert (fork.problem, "review asked a person" in fork.error) == ("blocked", True)


def test_with_nobody_to_answer_the_run_is_blocked_and_does_not_hang():
    run = record(app("SAVER = InMemorySaver()", REVIEW))
    assert run.problem == "blocked"
    assert "review asked a person ('Refund 400?')" in run.error


def test_the_next_turn_answers():
    run = record(app("SAVER = None", REVIEW, task=None, turns=["forty", "fine"]))
    assert (run.output, run.steps[2].kind) == ("Refund 400: fine", "task")
    assert len(run.steps) == 5


def test_an_answer_that_the_app_gives_is_a_step_too(server):
    path = app(
        "SAVER = InMemorySaver()",
        REVIEW,
        """
        def app(task):
            config = {"configurable": {"thread_id": "1"}}
            graph.invoke({"messages": task}, config)
            return graph.invoke(Command(resume="yes"), config)
        """,
    )
    run = record(path)
    assert story(run)[1:] == REVIEWED
    assert replay(path, run, Fork(step=2, text="no")).output == "Refund 400: no"
    assert replay(path, run, Fork(step=0, text="40")).output == "Refund 40: yes"


@pytest.mark.parametrize(
    "clerk",
    [
        """
        from langchain.agents.middleware import HumanInTheLoopMiddleware
        options = {"middleware": [HumanInTheLoopMiddleware({"refund": True})]}
        """,
        'options = {"interrupt_before": ["tools"]}',
        """
        pay, options = refund.func, {}

        @tool
        def refund(amount: int) -> str:
            "Pays the customer."
            return pay(amount) if interrupt("Pay?") == "yes" else "No refund."
        """,
    ],
    ids=["middleware", "breakpoint", "in the tool"],
)
def test_a_tool_that_waits_for_approval_runs_once(server, clerk):
    build = 'app = create_agent(llm, [refund], system_prompt="You pay.", name="clerk", **options)'
    path = app(clerk, build, task="Refund 40", human="yes")
    run = record(path)
    assert (run.status, executions()) == ("passed", ["refund"])
    assert_replays(path, run, server)
    [asked] = [step for step in run.steps if step.kind == "human"]
    server.script = lambda call: "Sorry."
    refused = replay(path, run, Fork(step=asked.index, text="no"))
    assert (refused.status, refused.error, executions()) == ("failed", None, ["refund"])


def test_parallel_questions_are_answered_in_each_turn_of_an_entrypoint(server):
    source = """
        from langgraph.func import entrypoint, task

        @task
        def review(question):
            return question + interrupt(question)

        @entrypoint(checkpointer=InMemorySaver())
        def app(turn: str, *, previous=None):
            answers = [future.result() for future in [review(turn), review(turn.upper())]]
            said = [*(previous or []), *answers]
            return entrypoint.final(value=" ".join(said), save=said)
    """
    path = app(source, task=None, turns=["a", "b"], human="!")
    run = record(path)
    assert run.output == run.steps[-1].text == "a! A! b! B!"
    second = [step.index for step in run.steps if step.kind == "human"][1]
    assert replay(path, run, Fork(step=second, text="?")).output == "a! A? b! B!"


def test_a_graph_that_never_accepts_an_answer_fails():
    source = """
        def insist(state):
            while interrupt("How much?") != "40":
                pass

        app = chain(MessagesState, insist)
    """
    assert "stopped for a person 50 times" in record(app(source, human="no")).error
