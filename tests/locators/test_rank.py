import random

import pytest

from dover.errors import BadInput
from dover.locators import rank
from dover.trace.model import CheckResult
from tests.locators.stories import chairs, log, recording, say, use

MODEL_FREE = [None, "graph", "rules", "ranker"]


def refund(make, *, listed=120, planned=120, shop="Lyon"):
    """Sixteen steps. The order is looked up at step 7, and the plan is step 10."""
    return make(
        "Refund order A17, which was bought in Lyon.",
        say("manager", "Clerk, look up the customer, the policy and the order."),
        use("clerk", "get_customer", '{"name": "Ada", "tier": "gold"}', order="A17"),
        use("clerk", "get_policy", "Refunds are in full, within 30 days.", tier="gold"),
        use("clerk", "get_order", f'{{"total": {listed}}}', order="A17"),
        say("clerk", "The customer is gold, and the order is within the policy."),
        say("manager", "Planner, decide what to pay."),
        say("planner", f"Pay {planned} from the {shop} shop."),
        say("manager", "Cashier, carry out the plan."),
        use("cashier", "send_refund", "Sent.", amount=planned, shop=shop),
        say("cashier", "The money is on its way."),
        say("manager", f"We have refunded {planned}."),
    )


def order(run, method=None):
    return [suspect.step for suspect in rank(run, method).suspects]


@pytest.mark.parametrize("make", [log, recording])
@pytest.mark.parametrize("fault", [{"planned": 175}, {"planned": 7}])
def test_a_wrong_value_is_blamed_where_it_first_appears(make, fault):
    first = rank(refund(make, **fault)).suspects[0]
    assert (first.step, first.agent) == (10, "planner")
    assert str(*fault.values()) in first.reason


def test_a_wrong_word_that_a_call_obeys_is_blamed_on_who_said_it():
    run = refund(recording, shop="Paris")
    run.steps[-1].text = run.output = "We have refunded you."
    first = rank(run).suspects[0]
    assert first.step == 10
    assert first.reason.startswith(
        "It is the source of 'Paris', which step 12 passes to send_refund."
    )


def test_a_tool_that_gave_the_answers_value_is_among_the_first_suspects():
    assert 7 in order(refund(recording, listed=175, planned=175))[:2]


def test_wrong_arithmetic_comes_first():
    assert order(chairs())[0] == 2


@pytest.mark.parametrize("method", MODEL_FREE)
def test_every_step_but_the_task_is_ranked_with_a_reason(method):
    chance = random.Random(0)
    texts = [
        "",
        " ",
        "TERMINATE",
        "2 + 2 = 5",
        "$",
        "Error: 9" * 40,
        "\ud800 日本語 ²³ ٣٤",
        "a_1 00.0",
    ]
    for _ in range(40):
        parts = [
            say(chance.choice("ab"), text) if chance.random() < 0.7 else use("a", "t", text, x=text)
            for text in chance.choices(texts, k=chance.randint(1, 6))
        ]
        run = chance.choice([log, recording])(chance.choice(texts), *parts)
        suspects = rank(run, method).suspects
        scores = [suspect.score for suspect in suspects]
        assert sorted(s.step for s in suspects) == list(range(1, len(run.steps)))
        assert scores == sorted(scores, reverse=True)
        assert 0 <= sum(scores) < 1.001
        assert all(suspect.reason for suspect in suspects)


@pytest.mark.parametrize("method", MODEL_FREE)
def test_neither_names_nor_checks_nor_the_answer_change_a_ranking(method):
    run = chairs()
    run.checks = [CheckResult(check="number: 817", passed=False, message="Expected 817.")]
    for step in run.steps:
        step.agent = step.agent[::-1]
    other = rank(run, method, answer="817").suspects
    assert [(s.step, s.score) for s in other] == [
        (s.step, s.score) for s in rank(chairs(), method).suspects
    ]


def test_a_run_with_only_its_task_has_no_suspect():
    ranking = rank(log("Hello."))
    assert (ranking.suspects, ranking.notes) == ([], ["The run has no step beyond its task."])


def test_a_mistyped_method_gets_a_suggestion():
    with pytest.raises(BadInput, match="Did you mean 'binary-search'"):
        rank(chairs(), "binary_search")
