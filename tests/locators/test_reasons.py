"""What a reason may say: nothing that is junk or false, and only what a reader can check."""

import json

import pytest

from dover.locators import rank, rules
from dover.locators.reading import Reading
from dover.locators.reasons import UNMARKED, explain
from tests.locators.stories import log, say, use

TOKEN = "Zk3q9XbT7mWc41LpR0vy"
PAGE = f"""I clicked 'Lamps'. Here is a screenshot of [Lamps](https://shop.test/l?cvid={TOKEN}).
The viewport shows 37% of the page.
{{
    "token": "{TOKEN}",
    "og:image:height": "315"
}}
About 3,550,000 results. Call 800-555-0147."""
WARNING = "/app/main.py:94: UserWarning: The model may be incorrect.\n  reply = ask(messages)"
CRASH = "Traceback (most recent call last):\n  File \"a.py\", line 410, in run\nKeyError: 'price'"


def unsourced(result, *claim, task="Help me."):
    run = log(task, use("clerk", "look_up", result), *claim)
    return [hit.reason for hit in rules.find(Reading(run)) if hit.rule == "invented_value"]


def reasons(run):
    return {suspect.step: suspect.reason for suspect in rank(run).suspects}


@pytest.mark.parametrize(
    "text",
    [
        PAGE,
        WARNING,
        CRASH,
        f"The session token is {TOKEN}.",
        "See https://shop.test/items/48213?utm_id=99812 or shop.test/p/77120.",
        "I saved it to /tmp/run-4471/out and to sales_1928.csv.",
        "The trace is 4d51c4bf-7ee5-4540-baab-5095f742716a, at commit 3b9c49e.",
        "I use gpt-4o-2024-08-06 with utf-8, on version 3.11.7, for COVID-19 data.",
        "It gave Error 404, then a 503 Server Error, on line 212.",
        "41. Open the file\n42. Close it [57]",
        '<img width="640" src="a">',
        "```python\nlimit = 4096\n```",
    ],
)
def test_digits_that_nobody_claimed_are_never_a_reason(text):
    assert unsourced("Done.", say("clerk", text)) == []
    run = log("Find a lamp.", say("surfer", text), say("lead", "Try again."), say("surfer", text))
    for reason in reasons(run).values():
        assert "first appears" not in reason
        assert "first to state" not in reason


CART = json.dumps([{"qty": 1, "price": price} for price in (19.5, 240, 87, 12.25, 66)])
LEGS = json.dumps([{"seats": {"economy": 15}, "fare": {"economy": fare}} for fare in (152, 103)])
WORKED_OUT = [
    (CART, "The cart comes to ${}.", "424.75", "431.75"),
    (CART, "The mean price is ${}.", "84.95", "85.95"),
    (LEGS, "Both legs cost ${}.", "255", "259"),
    (LEGS, "For three people it is ${}.", "765", "771"),
    ("Paid 1,250. Used 475.", "You have ${} left.", "775", "785"),
    ("17 chairs at $46, and 4 desks at $210.", "That is ${}.", "1,622", "1,642"),
    ("Price: $80. Tax: 8.25%.", "With tax it is ${}.", "86.60", "87.60"),
    ("Price: $240. Discount: 15%.", "You pay ${}.", "204", "214"),
    ("Passed: 173. Total: 240.", "That is {}% of them.", "72.1", "74.1"),
    ("Before: 120. After: 174.", "It rose by {}%.", "45", "47"),
    ('{"distance_km": 420}', "It is {} miles away.", "261", "271"),
    ("Weight: 72 kg", "That is {} pounds.", "158.7", "168.7"),
    ('{"temp_c": 23}', "It is {}°F.", "73.4", "77.4"),
    ("It takes 2 hours 45 minutes.", "Allow {} minutes.", "165", "175"),
    ("Leaves 09:40, arrives 13:05.", "The trip takes {} minutes.", "205", "215"),
    ("From 2024-03-10 to 2024-06-02.", "That is {} days.", "84", "88"),
    ("From March 10 to 2 June.", "You stay {} nights.", "84", "88"),
    ("Revenue was 1.08 billion.", "It was ${}.", "1,080,000,000", "1,180,000,000"),
    ('{"population": 8336817}', "It has {} million people.", "8.3", "8.9"),
    ('{"population": 737015}', "It has about {} people.", "740,000", "810,000"),
]


@pytest.mark.parametrize(("result", "claim", "right", "wrong"), WORKED_OUT)
def test_a_right_figure_has_a_source_and_a_wrong_one_has_none(result, claim, right, wrong):
    assert unsourced(result, say("clerk", claim.format(right))) == []
    [reason] = unsourced(result, say("clerk", claim.format(wrong)))
    assert f'has no source ("{claim.format(wrong)}")' in reason


@pytest.mark.parametrize("form", ["2024-05-22", "05/22/2024", "20240522", "22.05.2024", "14:45"])
def test_a_date_or_time_in_another_form_has_a_source(form):
    assert unsourced("May 22nd, 2024, at 2:45 pm", use("clerk", "book", "Done.", when=form)) == []


def test_a_calls_settings_are_no_claims_but_an_id_that_it_makes_up_is():
    assert unsourced("Done.", use("clerk", "search", "None.", limit=250, timeout=45)) == []
    [reason] = unsourced("Done.", use("clerk", "refund", "Sent.", order_id=TOKEN))
    assert reason.startswith(f"{TOKEN} has no source (passed to refund as order_id)")


def test_an_invented_reference_is_named_whole_with_the_step_that_repeats_it():
    assert unsourced("Done.", say("clerk", "It is ORD-55120."), say("lead", "Use ORD-55120.")) == [
        'ORD-55120 has no source ("It is ORD-55120."): no earlier step holds it. Step 4 repeats it.'
    ]


def test_in_a_log_a_right_total_passes_the_blame_to_the_figure_that_it_adds():
    found = reasons(
        log(
            "Add 35 for delivery to the price of the sofa.",
            use("pricer", "get_price", "742"),
            say("writer", "The total is 777."),
        )
    )
    assert "742 first appears here" in found[2]
    assert "777" not in found[3]


def test_a_routine_phrase_is_no_loop():
    turns = [say("lead", "Next speaker") + say("b", f"It is {n}1, {n}2.") for n in range(1, 5)]
    assert not any("loop" in reason for reason in reasons(log("Count.", *turns)).values())


ASK = say("lead", "Find the price of the lamp.", to="surfer")
DENIED = "A screenshot of https://shop.test shows:\nAccess denied by the firewall."


@pytest.mark.parametrize(
    ("fact", "steps", "reason"),
    [
        (
            "fails",
            [say("coder", "```python\nrun()\n```"), say("shell", f"exitcode: 1\n{CRASH}")],
            "Its code fails at step 3 (KeyError: 'price').",
        ),
        (
            "crashes",
            [say("a", f"Done.\n{CRASH}")],
            "An exception is logged here (KeyError: 'price').",
        ),
        ("gets_nothing", [use("a", "search", "[]")], "It gets an empty result at step 3."),
        (
            "dead_end",
            [say("surfer", DENIED)],
            'The page that it opened is a dead end: "Access denied by the firewall."',
        ),
        (
            "asked_again",
            [say("surfer", "I scrolled."), ASK],
            "It did not settle what it was asked: step 3 asks for much the same again "
            '("Find the price of the lamp.").',
        ),
        (
            "assumes",
            [say("a", "No data. I assume it is blue. Next.")],
            'Its words suggest an assumption: "I assume it is blue."',
        ),
        (
            "early_turn",
            [say("a", "Hello.")],
            f"{UNMARKED} It ranks here as the first turn of a.",
        ),
        (
            "early_turn",
            [say("surfer", "I scrolled.")],
            f"{UNMARKED} It ranks here as the first turn of surfer. "
            'Check it against what step 1 asked: "Find the price of the lamp."',
        ),
        (
            "codes",
            [say("a", "```python\nrun()\n```"), say("shell", "exitcode: 0\nCode output: 220")],
            'Check its code, whose output at step 3 ends "220".',
        ),
    ],
)
def test_the_ranker_gives_evidence_or_says_that_it_has_none(fact, steps, reason):
    assert explain(Reading(log("Price it.", ASK, *steps)), 2, [fact]) == reason


@pytest.mark.parametrize("text", [f"Done.\n{WARNING}", "If the price is wrong, tell me."])
def test_a_consoles_warning_or_a_condition_is_no_complaint(text):
    assert explain(Reading(log("Price it.", say("a", text))), 1, ["complains"]).startswith(UNMARKED)


def test_a_word_of_the_task_is_no_evidence():
    said = say("a", "I count the incorrect papers.")
    assert explain(Reading(log("Count the papers.", said)), 1, ["complains"]).startswith("It rep")
    assert UNMARKED in explain(Reading(log("How many are incorrect?", said)), 1, ["complains"])


def test_a_value_with_no_source_is_not_also_said_to_appear_first():
    found = reasons(log("How tall?", say("a", "It is 1,083 feet."), say("b", "So 1,083 feet.")))
    assert found[1].startswith("1,083 has no source")
    assert "first appears" not in found[1]


def test_of_the_values_that_a_step_brings_in_the_most_distinct_is_named():
    text = "It sold for 48,250 in 2021, on floor 12."
    found = reasons(log("Price?", use("a", "search", text), say("a", text)))
    assert found[2].startswith("48,250 first appears here")


def test_reasons_that_are_joined_stay_separate_sentences():
    hits = [rules.RuleHit("loop", 1, 0.5, text) for text in ("It failed: 500", 'It says "No."')]
    assert rules.score(hits)[1][1] == 'It failed: 500. It says "No."'
