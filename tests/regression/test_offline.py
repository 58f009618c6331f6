import re
import shlex
import sys
from pathlib import Path

import pytest

from tests.adapters.desks import DESKS
from tests.regression.office import statuses
from tests.runtime import desk
from tests.support.apps import executions, write_app


def edit(old, new, file="app.py"):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


@pytest.fixture
def pinned(server, cli):
    """Pins the desk's run, and gives a function that checks it offline."""

    def pin(source=desk.DESK, **keys):
        server.script = desk.model
        cli("record", write_app(source, **{"task": "Owed 40."} | keys))
        assert cli("pin", "--name", "owed").code == 0
        return check

    def check(*flags):
        before = len(server.calls), executions()
        with pytest.MonkeyPatch.context() as patch:
            patch.delenv("OPENAI_API_KEY")
            result = cli("regress", ".", "--offline", "--json", *flags)
        assert (len(server.calls), executions()) == before
        return result.json["cases"][0] | {"code": result.code}

    return pin


def test_a_changed_prompt_is_named_with_a_diff_and_can_be_accepted(pinned, cli):
    check = pinned()
    assert check().items() >= {"name": "pins/owed", "status": "passing", "code": 0}.items()
    edit("You pay.", "You pay at once.")

    changed = check()

    assert changed.items() >= {"status": "changed", "step": 2, "code": 1}.items()
    assert "model call of clerk" in changed["detail"]
    assert "-system: You pay.\n+system: You pay at once." in changed["diff"]
    shown = cli("regress", "pins/owed", "--offline").stdout
    assert "+system: You pay at once." in shown
    accept = shlex.split(re.search("dover (regress .*)", shown)[1], comments=True)
    assert cli(*accept, "--json").json["cases"][0]["updated"]
    assert check().items() >= {"status": "passing", "updated": False}.items()
    assert str(Path.cwd()) not in Path("pins/owed/run.jsonl").read_text()


def test_a_changed_tool_call_is_named(pinned):
    check = pinned()
    edit("refund(**json.loads(call.function.arguments))", "refund(41)")
    changed = check()
    assert (changed["step"], "call of refund" in changed["detail"]) == (3, True)
    assert "41" in changed["diff"]


@pytest.mark.slow
def test_a_new_route_is_accepted_only_with_new_replies(pinned, cli):
    check = pinned()
    edit("clerk(planner(task))", "clerk(task)")
    journal = Path("pins/owed/run.jsonl").read_text()

    refused = check("--update")

    assert refused["diff"] == "-a model call of planner\n+a model call of clerk"
    assert (refused["code"], Path("pins/owed/run.jsonl").read_text()) == (1, journal)
    assert cli("regress", "pins", "--update").code == 0
    assert check()["status"] == "passing"


def test_a_route_that_ends_sooner_needs_no_new_replies(pinned):
    check = pinned()
    edit("clerk(planner(task))", "planner(task).replace('Refund', 'refunded') + '.'")
    assert check("--update").items() >= {"status": "passing", "updated": True}.items()
    assert check()["code"] == 0


def test_the_same_calls_with_another_outcome(pinned):
    check = pinned(task="Owed forty.")
    assert check().items() >= {"status": "still_failing", "code": 0}.items()
    edit("clerk(planner(task))", "clerk(planner(task)) + 1")
    assert "fails in another way" in check()["detail"]
    edit(" + 1", ".replace('400', '40')")
    assert check().items() >= {"status": "fixed", "code": 0}.items()
    check("--update")
    edit("'40')", "'4')")
    assert check().items() >= {"status": "regressed", "code": 1}.items()


def test_a_failure_that_is_gone_is_recorded_anew(pinned, server, cli):
    check = pinned(task="Owed forty.")
    server.script = lambda call: "Refund 40" if "plan" in call.system else desk.model(call)
    assert cli("regress", "pins", "--update", "--json").json["cases"][0]["updated"]
    assert check()["status"] == "passing"


@pytest.mark.parametrize("framework", ["autogen", "langgraph"])
def test_each_framework_replays_offline(pinned, framework):
    check = pinned(DESKS[framework], app="app.py:build")
    assert check()["status"] == "passing"
    edit("You pay.", "You pay at once.")
    assert "+system: You pay at once." in check("--update")["diff"]
    assert check()["status"] == "passing"


def test_no_judge_is_asked(pinned, server, monkeypatch):
    model = desk.model
    verdict = '{"reasoning": "", "reason": "", "passed": true}'
    monkeypatch.setattr(desk, "model", lambda c: model(c) if c.body["model"] == "m" else verdict)
    check = pinned(expect={"judge": "It refunds."}, debugger={"model": "j", "base_url": server.url})
    assert check()["status"] == "passing"
    edit("clerk(planner(task))", "clerk(planner(task)).upper()")
    assert "the judge saw" in check()["detail"]


def test_todays_scenario_holds_and_the_copy_stands_in(pinned):
    check = pinned()
    edit("refunded 40.", "refunded 41.", "scenario.yaml")
    assert check()["status"] == "regressed"
    edit("Owed 40.", "Owed 41.", "scenario.yaml")
    assert "lacks this task" in check()["detail"]
    Path("scenario.yaml").unlink()
    found = check()
    assert (found["status"], "pinned copy" in found["detail"]) == ("passing", True)


def test_a_pin_and_its_scenario_are_one_live_case(pinned, cli):
    pinned(name="owed")
    assert statuses(cli("regress", ".", "--json")) == {"owed": "passing"}


def test_a_scenario_stands_for_its_latest_recording(server, cli):
    server.script = desk.model
    path = write_app(desk.DESK, task="Owed 40.")
    assert cli("regress", path, "--offline").code == 3
    cli("record", path)
    edit("You plan.", "You plan well.")
    codes = [cli("regress", path, "--offline", *more).code for more in ([], ["--update"], [])]
    assert (codes, len(server.calls)) == ([1, 0, 0], 3)


def test_a_command_is_pinned_without_a_scenario(cli):
    write_app("import dover\nprint(dover.tool(lambda: ran('t') or 'hi')())").unlink()
    cli("record", "--", sys.executable, Path("app.py").resolve())
    cli("pin")
    assert "[path:python]" in Path("pins/command/pin.json").read_text()
    assert statuses(cli("regress", "pins", "--offline", "--json")) == {"pins/command": "passing"}
    assert executions() == ["t"]
