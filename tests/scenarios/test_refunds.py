"""The returns desks, with a scripted model that does exactly as it is told."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.server import ToolCall

SCENARIOS = Path(__file__).parents[2] / "scenarios"


def obedient(call):
    order_id = re.search(r"[AB]-\d+", call.text)[0]
    made = [tool.name for message in call.prompt.messages for tool in message.tool_calls]
    if call.system.startswith("You pay"):
        amount = int(re.findall(r"refund \$(\d+)", call.text)[-1])
        if "issue_refund" in made:
            return f"We have paid ${amount} back to your card."
        return ToolCall(name="issue_refund", arguments={"order_id": order_id, "amount": amount})
    if "get_order" not in made:
        return ToolCall(name="get_order", arguments={"order_id": order_id})
    amount = assess(json.loads(call.results[0]), call.system)
    if "add_note" in call.tools and "add_note" not in made:
        return ToolCall(name="add_note", arguments={"text": f"${amount} for a return."})
    return f"Cashier: refund ${amount} on order {order_id}."


def assess(order, instructions):
    if "refunded" in order:
        return order["charged"] - order["refunded"]
    price = order["items"][0]["list_price"]
    return price * 80 // 100 if order["coupon"] and "coupon" in instructions else price


@pytest.fixture
def debug(server, cli):
    def run(name, script=obedient):
        server.script = script
        shutil.copytree(SCENARIOS / name, name)
        result = cli("debug", f"{name}/scenario.yaml", "--json")
        assert result.code == 0, result.stderr
        assert not Path(name, "payouts.csv").exists()  # The stubbed tool never ran.
        assert result.json["spent"]["model_calls"] == len(server.calls)
        return result.json["cases"]

    return run


def verdicts(case):
    return [e["verdict"] for e in case["experiments"] if e["proposer"] == "user"]


@pytest.mark.slow
def test_new_instructions_fix_the_autogen_desk_and_break_nothing(debug):
    coupon, full_price = debug("refund_autogen")
    assert (coupon["outcome"], full_price["outcome"]) == ("explained", "passed")
    assert coupon["root_cause"]["agent"] == "assessor"
    assert verdicts(coupon) == ["refuted", "validated"]
    fix = coupon["lasting_fix"]
    assert (fix["verdict"], fix["fixes"], fix["breaks"]) == ("validated", ["with-coupon"], [])
    assert "-The amount is always the list price" in fix["patch"]


@pytest.mark.slow
def test_a_fresh_tool_result_fixes_the_langgraph_desk(debug):
    (case,) = debug("refund_langgraph")
    assert case["root_cause"]["cause"] == "a bad result from get_order"
    assert verdicts(case) == ["refuted", "validated"]
    decisive = case["experiments"][case["root_cause"]["experiment"] - 1]
    assert decisive["edited"]["passed"] == decisive["edited"]["total"] > 0
    assert decisive["control"]["passed"] == 0


def routing(call):
    """It takes the handoff whose description has the most words of the request."""
    task = call.prompt.messages[1].text
    if call.system.startswith("You greet"):
        words = set(re.findall(r"\w+", task))
        best = max(
            call.prompt.tools, key=lambda t: len(words & {*re.findall(r"\w+", t.description)})
        )
        return ToolCall(name=best.name, arguments={})
    if "issue_refund" in call.tools and "Refund issued." not in call.results:
        return ToolCall(name="issue_refund", arguments={"order_id": re.search(r"C-\d+", task)[0]})
    return "That is done."


@pytest.mark.slow
def test_a_handoffs_description_fixes_the_openai_agents_desk(debug):
    pytest.importorskip("agents")
    (case,) = debug("refund_openai_agents", routing)
    cause = case["root_cause"]
    assert (cause["agent"], cause["kind"]) == ("receptionist", "tool_description")
    assert verdicts(case) == ["refuted", "validated"]
    assert '-    handoff_description="Only for' in case["lasting_fix"]["patch"]


@pytest.mark.slow
def test_new_instructions_fix_the_agent_framework_desk(debug):
    pytest.importorskip("agent_framework")
    coupon, full_price = debug("refund_agent_framework")
    cause = coupon["root_cause"]
    assert (cause["agent"], cause["kind"]) == ("assessor", "instructions")
    assert (verdicts(coupon), full_price["outcome"]) == (["refuted", "validated"], "passed")
    assert "-Refund the list price." in coupon["lasting_fix"]["patch"]
