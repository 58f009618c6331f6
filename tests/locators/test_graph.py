from dover.locators import rank, reading
from dover.locators.graph import Edge, causal_graph
from dover.trace.model import Run
from tests.locators.stories import log, recording, say, use

STEPS = (
    "Write a note on the flat.",
    say("surveyor", "The flat measures 84 square metres."),
    say("poet", "A lovely view of the river."),
    say("writer", "A flat of 84 square metres."),
)


def test_a_recording_has_edges_only_from_what_each_call_read():
    graph = causal_graph(recording(*STEPS, reads={2: [0], 3: [0, 1]}))
    assert graph.edges == [(0, 1, "read"), (0, 2, "read"), (0, 3, "read"), (1, 3, "data")]
    assert graph.path(1) == [Edge(1, 3, "data")]
    assert not graph.reaches(2)


def test_a_step_that_nobody_read_is_ranked_last():
    suspects = rank(recording(*STEPS, reads={2: [0], 3: [0, 1]}), "graph").suspects
    assert [suspect.step for suspect in suspects] == [1, 3, 2]
    assert suspects[0].reason == "84 first appears here, and carries into step 3."
    assert suspects[-1].reason == "No path leads from it to the failure at step 3."


def test_a_step_that_adds_up_what_it_was_sent_passes_the_blame_on():
    steps = (
        "Add 35 for delivery to the price of the sofa.",
        say("planner", "Find the price, then add."),
        say("pricer", "The sofa costs 742."),
        say("adder", "That makes 777."),
        say("writer", "The total is 777."),
    )
    top = rank(recording(*steps)).suspects[0]
    assert top.step == 2
    assert top.reason.startswith("742 has no source")
    assert top.reason.endswith("Its values carry into the result at step 4.")
    assert rank(recording(*steps, reads={3: [0, 1]}), "graph").suspects[0].step == 3


def test_a_reason_says_which_way_a_step_reaches_the_failure():
    run = log("Greet.", say("a", "Hello."), say("b", "Good day."), say("c", "Goodbye."))
    reasons = {suspect.step: suspect.reason for suspect in rank(run, "graph").suspects}
    assert reasons[1].endswith("reaches the failure at step 3 by way of step 2.")
    assert reasons[2].endswith("reaches the failure at step 3 directly.")


def test_a_log_has_inferred_edges():
    edges = causal_graph(log(*STEPS)).edges
    assert edges == [(0, 1, "message"), (1, 2, "message"), (1, 3, "data"), (2, 3, "message")]


def test_a_result_follows_from_its_call():
    run = recording("Weigh it.", use("clerk", "weigh", "heavy"), say("clerk", "Too heavy."))
    assert Edge(1, 2, "message") in causal_graph(run).edges


def test_requests_past_the_budget_are_never_rebuilt(monkeypatch):
    run = recording("Count.", *(say("counter", f"Now at {n}00.") for n in range(60)))
    rebuilt, request = [], Run.request
    monkeypatch.setattr(Run, "request", lambda run, at: rebuilt.append(at) or request(run, at))
    monkeypatch.setattr(reading, "_REQUEST_BUDGET", 10_000)
    ranking = rank(run)
    assert 0 < sum(len(request(run, at)) for at in set(rebuilt)) <= 10_000
    assert len(ranking.suspects) == 60
    assert f"from step {max(rebuilt) + 1} on" in ranking.notes[0]
