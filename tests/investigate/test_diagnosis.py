"""A reply that follows from its prompt is not blamed. Each app is real, and each model scripted."""

from itertools import cycle

import pytest

from tests.support.apps import write_app

ASK = """
    import json, dover
    from openai import OpenAI

    def ask(role, text):
        messages = [{"role": "system", "content": role}, {"role": "user", "content": text}]
        create = dover.agent(role)(OpenAI().chat.completions.create)
        return create(model="m", messages=messages).choices[0].message.content
"""


@pytest.fixture
def debug(server, cli):
    def run(app, replies, task, expect, **edit):
        server.script = lambda call: replies[call.system](call.last)
        keys = {"interventions": [edit]} if edit else {}
        path = write_app(ASK + app, task=task, expect=expect, debugger="none", **keys)
        return cli("debug", path, "--yes", "--jobs", 1, "--json").json["cases"][0]

    return run


def blamed(case):
    return case["root_cause"]["kind"], case["root_cause"]["step"]


def test_an_edit_that_covers_up_a_failed_tool_names_the_tool(debug):
    app = """
    @dover.tool
    def refund():
        raise RuntimeError("account frozen")

    def app(task):
        try:
            result = refund()
        except RuntimeError as error:
            result = f"ERROR {error}"
        return ask("writer", result)
    """
    replies = {"writer": lambda _: "Sorry, the refund failed."}
    expect = {"contains": "refunded 40"}
    case = debug(app, replies, "Forty.", expect, agent="writer", text="We refunded 40.")
    assert blamed(case) == ("tool", 1)
    assert "only covers the failure up" in case["root_cause"]["explanation"]


@pytest.mark.parametrize("edit", [{"text": "Total: $1250"}, {"instructions": "Use no commas."}])
@pytest.mark.slow
def test_an_edit_of_form_alone_names_the_code_that_reads_it(debug, server, edit):
    app = """
    def app(task):
        return ask("pricer", task).split("$")[1].split(",")[0]
    """
    replies = {
        "pricer": lambda _: "Total: $1,250",
        "pricer\n\nUse no commas.": lambda _: "Total: $1250",
    }
    case = debug(app, replies, "Ten at $125.", {"number": 1250}, agent="pricer", **edit)
    assert (blamed(case), case["luck"]) == (("code", 1), None)
    assert not case["lasting_fix"] or "works around" in case["lasting_fix"]["note"]


def test_an_edit_that_states_what_the_code_withheld_names_the_code(debug):
    app = """
    def app(task):
        return ask("writer", str(len(ask("researcher", task))))
    """
    replies = {"researcher": lambda _: "It is 40.", "writer": lambda _: "Refund 25"}
    case = debug(app, replies, "How much?", {"number": 40}, agent="writer", text="Refund 40")
    assert blamed(case) == ("code", 2)


CONVERTER = """
    @dover.tool
    def convert(value, unit):
        return str(value * {"km": 100, "m": 1}[unit])

    def app(task):
        return ask("writer", convert(**json.loads(ask("caller", task))))
"""


@pytest.mark.parametrize(
    ("asked", "edit", "cause"),
    [
        (3, {"agent": "caller", "text": '{"value": 3000, "unit": "m"}'}, ("tool", 2)),
        (3, {"agent": "writer", "text": "It is 3000 metres."}, ("tool", 2)),
        (8, {"agent": "caller", "text": '{"value": 3000, "unit": "m"}'}, ("reply", 1)),
    ],
)
@pytest.mark.slow
def test_a_tool_is_blamed_for_a_sound_call_but_not_for_a_wrong_one(debug, asked, edit, cause):
    replies = {
        "caller": lambda _: f'{{"value": {asked}, "unit": "km"}}',
        "writer": "It is {} metres.".format,
    }
    assert blamed(debug(CONVERTER, replies, "3 km in metres?", {"number": 3000}, **edit)) == cause


def test_a_step_that_only_repeats_a_wrong_value_is_not_blamed_for_it(debug):
    app = """
    def app(task):
        return ask("writer", ask("clerk", ask("planner", task)))
    """
    replies = {"planner": lambda _: "Pay 4", "clerk": "Did: {}".format, "writer": str.upper}
    case = debug(app, replies, "Forty.", {"number": 40}, agent="clerk", text="Did: Pay 40")
    assert blamed(case) == ("reply", 1)


def test_an_early_stop_is_no_symptom(debug):
    app = """
    def app(task):
        plan = ask("planner", task)
        return plan if "DONE" in plan else ask("clerk", plan)
    """
    plans = cycle(["Refund 40. I am not DONE yet.", "Refund 40."])
    replies = {"planner": lambda _: next(plans), "clerk": lambda _: "refunded 40"}
    case = debug(app, replies, "Forty.", {"contains": "refunded 40"})
    assert (blamed(case), case["root_cause"]["cause"]) == (("code", 1), "an early stop")
    assert not any(experiment["symptom"] for experiment in case["experiments"])
