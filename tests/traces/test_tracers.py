"""Traces that the real tracers made become recordings, on each framework.

results/traces/make.py made them from its apps, whose tools and model answer at random.
"""

import json
import re
import runpy
import shutil
from pathlib import Path

import pytest

import dover
from dover.text import json_or
from dover.trace.model import Fork
from dover.trace.store import Store
from tests.investigate.fix.project import git, patch
from tests.view.asking import settled, start
from tests.view.conftest import connect, serve  # noqa: F401

pytestmark = pytest.mark.slow

TRACES = Path(__file__).parents[1] / "fixtures" / "traces"
MAKER = Path(__file__).parents[2] / "results" / "traces"
MODEL = runpy.run_path(str(MAKER / "model.py"))
RUNS = json.loads((TRACES / "runs.json").read_text())
LOOPS = [name for name in RUNS if name.endswith("-loop")]
COMPLAINT = ["--complaint", "It refunded too much."]
MEND = ("You are the {name}.", "You are the {name}. Refund half.")


class Shop:
    """A trace and its app, in the test's folder."""

    def __init__(self, name, server, monkeypatch):
        framework, keys = name.split("-")[1], RUNS[name]["scenario"]
        shutil.copytree(MAKER / "apps", ".", dirs_exist_ok=True)
        self.server, self.log = server, Path(".dover/tools.log").absolute()
        self.log.parent.mkdir()
        monkeypatch.setenv("TOOL_LOG", str(self.log))
        monkeypatch.setenv("FRAMEWORK", framework)
        self.app = Path(keys["app"].partition(":")[0])
        self.trace = Path(shutil.copy(TRACES / f"{name}.jsonl", "trace.jsonl"))
        self.scenario = Path("scenario.yaml")
        keys = keys | {"tools": {"*": "live"}, "debugger": {"model": "big"}}
        self.scenario.write_text(json.dumps(keys))
        server.script = self.reply

    def reply(self, call):
        if "grade" in call.system:
            return json.dumps({"reasoning": "I read it.", "passed": "Refunded 20" in call.last})
        if call.body["model"] == "big":
            return patch(MEND, path=str(self.app)) if call.tools else "{}"
        reply = MODEL["reply"](call)
        if "half" in call.system and isinstance(reply, list) and reply[-1].name == "refund":
            reply[-1].arguments["amount"] = 20
        return reply

    @property
    def effects(self):
        return len(self.server.calls), self.log.exists()

    def replay(self, **options):
        return dover.replay(self.trace, scenario=self.scenario, **options)


@pytest.fixture
def shop(name, server, monkeypatch):
    return Shop(name, server, monkeypatch)


def change(path, old, new):
    text, changes = re.subn(old, new, path.read_text())
    assert changes
    path.write_text(text)


@pytest.mark.parametrize("name", RUNS)
def test_a_real_trace_gives_its_runs_output_with_no_call_and_no_tool(shop, name):
    run = shop.replay()
    assert (run.error, shop.effects) == (None, (0, False))
    assert RUNS[name]["output"] in (run.output, json_or(None, run.output))
    assert not [note for note in run.notes if note.kind == "drift"]


@pytest.mark.parametrize("name", ["own-langgraph-retrieval"])
def test_a_template_or_a_parser_is_no_model_call(shop, cli):
    steps = cli("show", shop.trace, "--json").json["steps"]
    assert [step["kind"] for step in steps] == ["task", "tool", "model"]


@pytest.mark.parametrize("name", ["openinference-langgraph-retrieval"])
def test_the_scenarios_task_gives_the_key_that_a_tracer_lost(shop):
    change(shop.trace, r'(question\\": \\")Where', r"\1Reworded: where")
    with pytest.raises(dover.errors.BadInput, match="Write the task as a mapping"):
        shop.replay()
    change(shop.scenario, "^{", '{"task": {"question": "Any."}, ')
    assert shop.replay().task == {"question": "Where are the parcels of order A-17?"}


@pytest.mark.parametrize("name", LOOPS)
def test_a_masked_trace_stops_at_its_step_and_goes_on_only_when_asked(shop):
    change(shop.trace, r"Receipt \d+", "[REDACTED]")
    run = shop.replay()
    assert (run.problem, run.diverged_at, shop.effects) == ("unanswered", 4, (0, False))
    assert re.search(r"refund by \w+ is masked", run.error)
    assert "Receipt" in shop.replay(live=True).output
    assert (len(shop.server.calls), shop.log.read_text()) == (1, "refund\n")


# The Agents SDK's own spans hold no instructions.
@pytest.mark.parametrize("name", [name for name in LOOPS if name != "own-openai_agents-loop"])
def test_a_trace_of_other_code_is_named_as_such(shop):
    change(shop.app, *MEND)
    run = shop.replay()
    assert (run.problem, run.diverged_at, shop.effects) == ("diverged", 1, (0, False))
    assert "the instructions of a model call" in run.error


@pytest.mark.parametrize("name", ["langsmith-langgraph-loop", "own-openai_agents-loop"])
def test_a_trace_that_lacks_its_last_call_is_named_as_cut(shop):
    rows = shop.trace.read_text().splitlines(keepends=True)
    shop.trace.write_text("".join(row for row in rows if "is done with" not in row))
    run = shop.replay()
    assert (run.problem, run.diverged_at, shop.effects) == ("unanswered", 5, (0, False))
    assert "which the trace does not hold" in run.error


@pytest.mark.parametrize("name", LOOPS)
def test_a_trace_and_a_complaint_lead_to_a_patch_and_a_pin(shop, cli):
    given = [shop.scenario, "--run", shop.trace, *COMPLAINT]
    [case] = cli("debug", *given, "--fix", "--yes", "--json").json["cases"]
    assert case["lasting_fix"]["verdict"] == "validated"
    assert cli("pin", shop.trace, "--scenario", shop.scenario).code == 0
    shop.server.calls.clear()
    [checked] = cli("regress", "pins", "--offline", "--json").json["cases"]
    assert (checked["status"], shop.server.calls) == ("still_failing", [])


@pytest.mark.parametrize("name", ["langfuse-pydantic_ai-loop", "openinference-autogen-loop"])
def test_a_change_is_verified_and_a_step_edited_on_the_page(shop, cli, connect):  # noqa: F811
    change(shop.scenario, "^{", '{"expect": {"contains": "Refunded 20"}, ')
    edit = Fork(step=3, text='refund({"order_id": "A-17", "amount": 20})')
    start(client := connect(), Store().load(shop.replay().run), edit.model_dump(exclude_none=True))
    assert settled(client) == "done"
    assert "Refunded 20 on A-17" in client.get("/experiments/1", follow_redirects=True).text

    for words in "init -q", "add *.py", "commit -qm First":
        git(*words.split())
    change(shop.app, *MEND)
    found = cli("verify", shop.scenario, "--run", shop.trace, *COMPLAINT, "--json").json
    assert (found["verdict"], found["control"]["passed"]) == ("validated", 0)
