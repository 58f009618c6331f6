"""A complaint in words stands in for `expect`."""

import json
from pathlib import Path

import pytest
import yaml

from dover.trace.prompt import Reply, Usage
from dover.trace.store import Store
from tests.support.apps import write_app

APP = """
    import dover
    from openai import OpenAI

    @dover.tool
    def book(slot):
        return "Booked."

    def app(task):
        messages = [{"role": "user", "content": task}]
        slot = OpenAI().chat.completions.create(model="m", messages=messages).choices[0].message
        return book(slot.content.upper())
"""


def script(call):
    """The app always picks the morning, and the judge objects only to a booking of it."""
    faulty = "wrong slot" in call.last and "9 AM" in call.last
    grade = json.dumps({"reasoning": "I read the actions.", "passed": not faulty})
    return Reply(text=grade if call.system else "9 am", usage=Usage(input=900, output=100))


def assert_all_is_counted(spent, calls):
    assert (spent["model_calls"], spent["tokens"]) == (len(calls), 1000 * len(calls))
    assert spent["cost"]["dollars"] == pytest.approx(len(calls) / 100)


@pytest.fixture
def scenario(server, cli):
    server.script = script
    right = {"step": 1, "text": "3 pm"}
    keys = {"debugger": {"model": "m"}, "interventions": [right], "budget": {"replays": 9}}
    keys["prices"] = {"m": {"input": 10, "output": 10}}
    path = write_app(APP, task="The afternoon, please.", tools={"book": "live"}, **keys)
    cli("record", path)
    server.calls.clear()
    return path


@pytest.mark.slow
def test_what_was_done_is_judged_and_the_report_says_so(scenario, cli, server):
    key = "sk-proj-" + "a1b2c3d4" * 5
    complaint = f"It booked the wrong slot, and not the afternoon that I asked for with {key}."
    found = cli("debug", scenario, "--run", "last", "--complaint", complaint, "--json")
    assert found.json["cases"][0]["root_cause"]["step"] == 1
    assert any("A model judged" in note and "wrong slot" in note for note in found.json["notes"])
    assert found.stderr.splitlines()[0].endswith("and still does what the task asks.")
    assert_all_is_counted(found.json["spent"], server.calls)
    stored = [file.read_bytes() for file in Path().rglob("*") if file.is_file()]
    assert not any(key.encode() in data for data in [found.stderr.encode(), *stored])
    run = found.json["cases"][0]["run"]
    by_hand = [cli("replay", run, "--edit", f"1={slot}", "--json") for slot in ("3 pm", "9 am")]
    assert [replay.json["status"] for replay in by_hand] == ["passed", "failed"]


def test_nothing_is_spent_on_a_plan_or_beyond_the_budget(scenario, cli, server):
    asked = ["debug", scenario, "--run", "last", "--complaint", "It booked the wrong slot."]
    assert "“It booked the wrong slot.” This run passes" in cli(*asked, "--dry-run").stdout
    scenario.write_text(scenario.read_text().replace("replays: 9", "dollars: 0"))
    assert "The budget of $0.00 is spent." in cli(*asked).stderr
    write_app(APP, debugger="none")
    assert "judged by a model, and none is set" in cli(*asked, "--dry-run").stderr
    assert not server.calls


def test_a_complaint_that_the_run_passes_costs_one_question(scenario, cli, server):
    refused = cli("debug", scenario, "--run", "last", "--complaint", "It was rude.")
    assert (refused.code, len(server.calls)) == (2, 1)
    assert "finds no such fault" in refused.stderr


@pytest.mark.slow
def test_a_patch_is_verified_against_a_complaint(scenario, cli, server, tmp_path):
    settings = yaml.safe_load(scenario.read_text())
    settings["tasks"] = [settings.pop("task"), {"task": "Any time.", "expect": "Booked."}]
    scenario.write_text(yaml.safe_dump(settings))
    line = "    return book(slot.content.upper())"
    number = (scenario.parent / "app.py").read_text().splitlines().index(line) + 1
    patch = tmp_path / "mend.patch"
    hunk = f'@@ -{number} +{number} @@\n-{line}\n+    return book("3 PM")\n'
    patch.write_text(f"--- a/app.py\n+++ b/app.py\n{hunk}")
    complaint = ["--complaint", "It booked the wrong slot."]
    found = cli("verify", scenario, "--run", "last", "--patch", patch, *complaint, "--json").json
    assert found["verdict"] == "validated"
    assert_all_is_counted(found["spent"], server.calls)
    # A pin of the other task's run would else hold the rubric in place of its own check.
    runs = [Store().load(task["edited_runs"][0]) for task in found["tasks"]]
    assert [run.complaint for run in runs] == [complaint[1], None]
