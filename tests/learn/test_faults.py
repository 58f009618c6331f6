import json
import re
from random import Random

import pytest

from dover.learn.faults import KINDS, Faults, can_go_wrong
from dover.trace.model import Effect, Run, Step
from dover.trace.prompt import ToolCall, ToolSpec
from tests.support.debugging import said


def step(agent, text="", kind="model", calls=(), **effect):
    text = "\n".join(filter(None, [text, *map(str, calls)]))
    fields = {"tool_calls": list(calls), "effect": Effect(key="k", **effect), "name": "look"}
    return Step(index=0, agent=agent, kind=kind, text=text, **fields)


def run_of(*steps):
    return Run(id="r", steps=[s.model_copy(update={"index": n}) for n, s in enumerate(steps)])


def texts(kind, first, *later, seed=0, elsewhere=""):
    run = run_of(first if isinstance(first, Step) else step("a", first), *later)
    return [v.text for v in KINDS[kind](Faults(run, Random(seed), elsewhere), run.steps[0])]


@pytest.mark.parametrize("seed", range(5))
def test_a_number_changes_wherever_the_step_states_it_and_keeps_its_form(seed):
    found = texts("number", "1. Pay $1,250.50 for A-17 with v2.3.1\n2. Log 1,250.50.", seed=seed)

    assert len(found) == 2
    for text in found:
        wrong = re.fullmatch(r"1\. Pay \$([\d,]+\.\d\d) for A-17 with v2\.3\.1\n2\. Log \1\.", text)
        assert wrong[1] != "1,250.50"


def test_numbers_that_later_steps_use_come_first():
    first, *_ = texts("number", "Of 11, 22, 33, 44, 55 and 66, take 77.", step("b", "I took 77."))

    assert first.startswith("Of 11, 22, 33, 44, 55 and 66, take")
    assert "77." not in first


def test_json_stays_json():
    result = step(
        "a", json.dumps({"cents": 7, "rate": 0.25, "id": "K-204", "city": "Oslo"}), "tool"
    )

    for kind in ("number", "name", "tool-error", "empty-result"):
        found = texts(kind, result)
        assert found
        assert all(json.loads(text) != json.loads(result.text) for text in found)


def test_a_name_becomes_another_of_its_kind():
    elsewhere = "Fly to Lima for Maria."

    found = texts("name", "Book a flight to Oslo for Peter.", elsewhere=elsewhere)

    assert sorted(found) == ["Book a flight to Lima for Peter.", "Book a flight to Oslo for Maria."]


def test_a_constraint_is_dropped_and_the_rest_stands():
    assert texts("constraint", "Find a room, under 90 euros. Reply briefly. DONE") == [
        "Find a room. Reply briefly. DONE"
    ]
    assert sorted(texts("constraint", '{"city": "Oslo", "most": 90}')) == [
        '{"city": "Oslo"}',
        '{"most": 90}',
    ]


def test_a_dropped_clause_leaves_no_stray_punctuation():
    assert texts("constraint", "It is lost, and must go to Oslo.") == ["It is lost."]
    assert texts("constraint", "Fine. Look at Hanoi; be quick.") == []


def test_a_year_stays_a_likely_year():
    assert set(texts("number", "In 2016.")) < {"In 2014.", "In 2015.", "In 2017."}


def test_one_argument_changes_and_keeps_its_type():
    right = {"order": "A-17", "lines": [{"cents": 1850}], "notify": True}
    calls = [ToolCall(name="refund", arguments=right), ToolCall(name="log", arguments={})]
    changed = set()

    for text in texts("arguments", step("a", "Paying.", calls=calls)):
        wrong = json.loads(re.fullmatch(r"Paying\.\nrefund\((.*)\)\nlog\(\{\}\)", text)[1])
        (key,) = (key for key in right if wrong[key] != right[key])
        assert (type(wrong[key]), type(wrong["lines"][0]["cents"])) == (type(right[key]), int)
        changed.add(key)

    assert changed == set(right)


@pytest.mark.parametrize(("result", "empty"), [("[1]", "[]"), ('{"a": 1}', "{}"), ("Sent.", "")])
def test_an_empty_result_keeps_its_type(result, empty):
    assert texts("empty-result", step("a", result, "tool")) == [empty]


def test_only_tools_fail_or_return_nothing():
    assert texts("tool-error", step("a", "Sent.", "tool"))[0].startswith("Error: ")
    assert texts("tool-error", "Sent.") == texts("empty-result", "Sent.") == []


def test_a_handoff_goes_to_another_agent():
    later = step("team/billing", "Paid."), step("team/shipping", "Sent.")
    transfer = step("lead", calls=[ToolCall(name="transfer_to_billing", arguments={})])

    assert texts("handoff", "Over to Billing.", *later) == ["Over to shipping."]
    assert texts("handoff", transfer, *later) == ["transfer_to_shipping({})"]
    assert texts("handoff", "Over to you.", *later) == []


def test_a_handoff_may_go_to_an_agent_that_never_spoke():
    offered = [ToolSpec(name=name) for name in ("transfer_to_billing", "transfer_to_legal", "look")]
    transfer = said(0, "lead", "transfer_to_billing({})", tools=offered)
    transfer.tool_calls = [ToolCall(name="transfer_to_billing", arguments={})]

    assert texts("handoff", transfer, step("billing", "Paid.")) == ["transfer_to_legal({})"]


def test_an_early_stop_uses_the_teams_own_way_of_ending():
    router = step("lead", "billing"), step("billing", "Paid 40."), step("lead", "FINISH")
    (closing,) = texts("early-stop", "I will plan it in 2 parts.", step("b", "Paid 40. TERMINATE"))

    assert texts("early-stop", *router) == ["FINISH"]
    assert closing.endswith(". TERMINATE")
    assert texts("early-stop", "Paid 40. TERMINATE") == []


def test_a_mark_for_a_secret_is_left_whole():
    call = ToolCall(name="login", arguments={"key": "[secret:KEY_2024]"})
    said = step("a", "Using [secret:KEY_2024] and [redacted] now.", calls=[call])

    assert [text for kind in ("number", "name", "arguments") for text in texts(kind, said)] == []


def test_the_task_routing_and_relays_are_never_corrupted():
    run = run_of(
        step("user", "Pay.", "task"),
        step("a", "Paying."),
        step("a", "Paid.", "tool"),
        step("a", "Paid.", "message"),
        step("a", "Moved.", "tool", transparent=True),
        step("b", "Written by code.", "message"),
    )

    assert [s.index for s in run.steps if can_go_wrong(run, s)] == [1, 2, 5]
