import pytest

from dover.locators import rules
from dover.locators.reading import Reading
from tests.locators.stories import chairs, log, recording, say, use

LOOKUP = use("clerk", "get_order", '{"total": 120, "card": "card_7504069"}', order="A17")


def strong(run):
    return [(f.rule, f.step) for f in rules.find(Reading(run)) if f.weight >= 0.4]


def test_wrong_arithmetic_is_blamed_where_it_is_first_said():
    run = log("Price 17 at 46.", say("a", "17 x 46 = 742"), say("b", "Yes, 17 x 46 = 742."))
    assert strong(run) == [("arithmetic", 1)]
    assert "17 x 46 is 782, not 742" in rules.find(Reading(chairs()))[0].reason


def test_a_slip_that_was_put_right_is_weak():
    assert not strong(log("Price 17 at 46.", say("a", "17 x 46 = 742"), say("b", "It is 782.")))


def test_a_failed_model_call_is_blamed_for_failing_and_not_for_its_status_code():
    down = "Error code: 503 - overloaded"
    assert strong(log("Refund me.", say("a", down, error=down))) == [("early_stop", 1)]


def test_a_loop_is_blamed_on_its_first_repeat():
    search = use("clerk", "search", "No results.", query="lamp")
    assert strong(log("Find a lamp.", search, search, search, search)) == [("loop", 3)]


def test_polling_that_gets_new_results_is_no_loop():
    polls = [use("clerk", "status", state, job="a") for state in ("queued", "running", "done")]
    assert not strong(log("Wait for the job.", *polls, say("clerk", "It has finished.")))


@pytest.mark.parametrize(
    "failure", ["Error: card declined", '{"ok": false}', '{"status": "error"}', "404 Not Found"]
)
def test_an_ignored_error_is_blamed_on_the_agent_before_the_tool(failure):
    run = log("Refund me.", use("clerk", "refund", failure), say("clerk", "Your refund is sent."))
    scores = rules.score(rules.find(Reading(run)))
    assert sorted(scores, key=scores.get, reverse=True) == [3, 2]
    assert "as if refund had not failed at step 2" in scores[3][1]


@pytest.mark.parametrize(
    "then",
    [
        [say("clerk", "Sorry, the card was declined.")],
        [use("clerk", "refund", "Sent.", card="other"), say("clerk", "Your refund is sent.")],
    ],
)
def test_an_error_that_is_admitted_or_retried_is_not_ignored(then):
    assert not strong(log("Refund me.", use("clerk", "refund", "Error: declined"), *then))


def test_an_empty_error_field_is_no_error():
    result = use("clerk", "refund", '{"error": null, "ok": true}')
    assert not strong(log("Refund me.", result, say("clerk", "Your refund is sent.")))


def test_a_value_from_nowhere_is_found():
    run = log("Refund order A17.", LOOKUP, use("clerk", "refund", "Sent 175.", amount=175))
    assert strong(run) == [("invented_value", 3)]


@pytest.mark.parametrize(
    "claim",
    [
        "You get $120.00 back.",
        "Both together make $240.",
        "It goes to card 7504069.",
        r"It\u2019s 120.",
    ],
)
def test_a_value_that_was_looked_up_or_worked_out_has_a_source(claim):
    assert not strong(log("Refund 2 of order A17.", LOOKUP, say("clerk", claim)))


def test_a_value_from_the_recorded_prompt_has_a_source():
    steps = "Refund order A17.", LOOKUP, say("clerk", "The fee is $175.")
    assert strong(recording(*steps, system="Be kind.")) == [("invented_value", 3)]
    assert not strong(recording(*steps, system="The fee is 175."))


def test_an_invented_id_that_was_refused_and_replaced_is_weak():
    refused = use("clerk", "refund", "Error: no such card", card="card_9911")
    assert not strong(log("Refund A17.", LOOKUP, refused, use("clerk", "refund", "Sent.")))


@pytest.mark.parametrize("last", ["I will now look up the order.", "I cannot continue.", ""])
def test_stopping_early_is_found(last):
    assert strong(log("Refund me.", say("clerk", last))) == [("early_stop", 1)]


def test_a_polite_ending_is_no_early_stop():
    assert not strong(log("Hello.", say("clerk", "Hello. Let me know if you need more.")))
