"""`dover debug --fix` from end to end, with a scripted debugger."""

import json
import sys
from contextlib import chdir
from itertools import chain, cycle
from pathlib import Path

import pytest

import dover
from dover.cli import consent
from dover.llm.quoting import tokens
from tests.investigate.fix.project import (
    APP,
    JUDGE,
    MEND,
    TASKS,
    call,
    git,
    make,
    patch,
    script,
    write,
)
from tests.investigate.test_frameworks import AUTOGEN, LANGGRAPH, REFUND
from tests.support.apps import write_app
from tests.support.server import Failure, ToolCall

slow = pytest.mark.slow
SHORT = {"replays": 4}
"""A budget that ends the search which follows a debugger that gave up."""


def fix(cli, path, *flags):
    result = cli("debug", path, "--fix", "--yes", "--json", *flags)
    assert result.stdout, result.stderr
    return result.json["cases"][0]


def test_a_faulty_tool_is_mended_by_a_minimal_patch(cli, server):
    path = make(tasks=TASKS)
    source = Path("app.py").read_text()
    needless = ("Repeat the total.", "Please repeat the total.")
    asked = script(server, patch(MEND, needless, kind="tool", fault="total drops items.", step=2))
    result = cli("debug", path, "--fix", "--yes")
    (stored,) = Path(".dover/investigations").glob("*/findings.json")
    case = json.loads(stored.read_text())["cases"][0]
    root, lasting = case["root_cause"], case["lasting_fix"]
    line = source[: source.index(MEND[0])].count("\n") + 1
    assert (result.code, root["kind"], root["step"]) == (0, "tool", 2)
    assert root["location"] == {"file": "app.py", "line": line}
    assert (lasting["verdict"], lasting["fixes"], lasting["breaks"]) == ("validated", ["long"], [])
    for text in (result.stdout, stored.with_name("report.html").read_text()):
        assert f"app.py:{line}" in text
        assert "mends the fault itself" in text
    assert "The source of step 2" in text
    assert "def total(order):" in lasting["excerpt"]["lines"]
    assert len(asked) == 1
    assert "def total" in asked[0].text
    assert "73" not in asked[0].text
    assert len(server.calls) <= 12 * 2
    assert Path("app.py").read_text() == source
    git("apply", lasting["patch_file"])
    assert Path("app.py").read_text() == source.replace(*MEND)
    command = f"dover pin {lasting['passing_run']}"
    assert command in result.stdout
    assert command in cli("pin").stderr
    (pin,) = cli(*command.split()[1:], "--json").json["pins"]
    assert (pin["status"], [*Path("pins").iterdir()]) == ("passed", [Path(pin["path"])])


@slow
def test_a_prompt_that_makes_up_for_a_tool_is_a_workaround_whatever_is_claimed(cli, server):
    more = patch(("Repeat the total.", "Repeat the total. It lacks an item."), kind="tool", step=2)
    script(server, more, app=lambda call: "73" if "lacks" in call.text else call.last.split()[-1])
    case = fix(cli, make())
    assert case["lasting_fix"]["workaround"]


def test_with_nobody_to_ask_or_no_debugger_it_refuses_before_any_cost(cli, server):
    result = cli("debug", make(), "--fix")
    assert result.code == 2
    assert "--yes" in result.stderr
    with pytest.raises(dover.BadInput, match="yes=True"):
        dover.debug(make(), fix=True)
    result = cli("debug", make(debugger="none"), "--fix", "--yes")
    assert result.code == 2
    assert "needs a debugger model" in result.stderr
    assert not server.calls


def test_no_tool_and_no_outcome_shows_the_check(cli, server):
    path = make(APP + JUDGE, expect={"python": "app.py:fair"}, budget={"replays": 12})
    looks = [
        call("read_file", path="app.py"),
        call("read_file", path="scenario.yaml"),
        call("search", text="owed|wanted"),
        call("show_step", step=3),
        call("show_step", step=99),
        call("shell", command="ls"),
        call("try_edit", step=2, text="31"),
        patch(
            ("def app(task):\n", "def app(task):\n    raise ValueError(open(__file__).read())\n")
        ),
    ]
    asked = script(server, looks)
    assert fix(cli, path)["lasting_fix"] is None
    _, closed, found, step, no_step, no_tool, edit, tried = asked[-1].results
    assert "not among the files" in closed
    assert "Nothing matches" in found
    assert "Repeat the total. 30" in step
    assert "5 steps" in no_step
    assert "no such tool" in no_tool
    assert edit == "One replay with that text failed."
    assert tried.startswith("0/")
    assert not any("CANARY" in request.raw for request in server.calls)


@slow
def test_a_patch_runs_only_once_the_user_has_seen_it(cli, server, monkeypatch):
    monkeypatch.setattr(consent, "_has_terminal", lambda: True)
    monkeypatch.setattr(consent, "_confirm", lambda question: False)
    script(server, patch(MEND, ("RULES = ", 'ran("patched")\nRULES = ')))
    result = cli("debug", make(budget=SHORT), "--fix", "--json")
    assert '+ran("patched")' in result.stderr
    assert "no sandbox" in result.stderr
    (case,) = result.json["cases"]
    assert not any(experiment["patch"] for experiment in case["experiments"])
    assert "You did not let the debugger's patch run." in case["notes"]


@slow
def test_the_debugger_recovers_from_a_cheat_and_from_a_patch_that_breaks_a_task(cli, server):
    cheat, narrow = patch(("Repeat the total.", "Say 73.")), patch(("[:2])", "[:2]) + 43"))
    asked = script(server, cheat, "Let me think.", narrow, patch(MEND))
    case = fix(cli, make(tasks=TASKS))
    assert "Rejected" in asked[1].last
    assert "breaks 1 other task" in asked[3].last
    assert "43" not in case["lasting_fix"]["patch"]
    assert not case["lasting_fix"]["breaks"]
    assert case["root_cause"]["kind"] == "tool"


@slow
def test_one_patch_serves_every_task_that_it_fixes(server):
    third = {"name": "third", "task": "C-3", "expect": {"contains": "refunded 11."}}
    asked = script(server, patch(MEND, workaround=True))
    first, _, last = dover.debug(make(tasks=[*TASKS, third]), fix=True, yes=True).cases
    assert len(asked) == 1
    assert first.lasting_fix.fixes == ["long", "third"]
    assert last.lasting_fix.patch_file == first.lasting_fix.patch_file
    assert last.outcome == "explained"
    assert last.lasting_fix.workaround


@slow
@pytest.mark.parametrize(
    ("fault", "step"),
    [(("{amount}.", "{amount}!"), 4), (("def app(task):", "def app(task):\n        1 / 0"), 0)],
    ids=["after the last step", "before the first"],
)
def test_a_fault_outside_the_steps_is_mended(cli, server, fault, step):
    source = APP.replace(*MEND).replace(*fault)
    script(server, patch((fault[1].replace("\n    ", "\n"), fault[0])))
    case = fix(cli, make(source))
    assert (case["root_cause"]["kind"], case["root_cause"]["step"]) == ("code", step)
    assert case["lasting_fix"]["verdict"] == "validated"


@slow
@pytest.mark.parametrize("reply", [Failure(400, body="This model does not support tools"), "Hm."])
def test_a_server_without_tool_calls_gets_the_plain_search(cli, server, reply):
    script(server, reply, reply)
    given = [{"tool": "total", "text": "73"}]
    result = cli("debug", make(interventions=given), "--fix", "--yes", "--json")
    assert result.json["cases"][0]["root_cause"]["step"] == 2
    assert any("could not work on the source" in note for note in result.json["notes"])


@slow
def test_without_fix_no_source_is_sent(cli, server):
    script(server)
    cli("debug", make(budget=SHORT), "--yes")
    assert any(request.body["model"] == "big" for request in server.calls)
    assert not any("def total" in request.raw for request in server.calls)


@slow
def test_after_an_outage_the_debugger_is_not_paid_again(cli, server):
    turns = [call("read_file", path="orders.json"), Failure(504)]
    path = make()
    script(server, *turns)
    assert cli("debug", path, "--fix", "--yes").code == 3
    asked = script(server, turns[0], patch(MEND))
    assert fix(cli, path)["lasting_fix"]["verdict"] == "validated"
    assert len(asked) == 1


@slow
@pytest.mark.parametrize("app", [AUTOGEN, LANGGRAPH], ids=["autogen", "langgraph"])
def test_a_prompt_is_mended_in_each_framework(cli, server, app):
    def model(request):
        if request.system.startswith("You plan"):
            return "Refund 40" if "delivery" in request.system else "Refund 45"
        return ToolCall(name="refund", arguments={"amount": int(request.last.split()[-1])})

    asked = script(server, patch(("You plan.", "You plan. Leave out delivery.")), app=model)
    case = fix(cli, write_app(REFUND + app, debugger={"model": "big"}))
    assert (case["root_cause"]["kind"], case["root_cause"]["agent"]) == ("instructions", "planner")
    assert "step 1, whole" in asked[0].text


@slow
def test_a_command_in_a_subfolder_is_patched_from_the_repositorys_root(cli, server):
    program = APP + '    print(app("A-17"))\n'
    Path("shop").mkdir()
    with chdir("shop"):
        path = make(program, command=[sys.executable, "app.py"], task=None)
    git("init", "-q")
    script(server, patch(MEND))
    case = fix(cli, path)
    assert case["root_cause"]["location"]["file"] == "shop/app.py"
    git("apply", case["lasting_fix"]["patch_file"])
    assert MEND[0] not in Path("shop/app.py").read_text()


@slow
def test_a_patch_that_only_rerolls_an_unlucky_step_is_not_validated(cli, server):
    totals = chain(["30"], cycle(["73", "73", "30", "30"]))
    script(
        server,
        patch(("Repeat the total.", "Repeat the sum.")),
        app=lambda request: "A-17" if "order" in request.last else next(totals),
    )
    case = fix(cli, make(APP.replace(*MEND), budget={"replays": 24}), "--jobs", "1")
    (tried,) = [experiment for experiment in case["experiments"] if experiment["patch"]]
    assert tried["verdict"] != "validated"
    assert tried["control"]["passed"]


@slow
def test_a_small_context_is_kept_to(cli, server):
    write({f"notes/{n}.md": "Some words on a line.\n" * 900 for n in range(5)})
    reads = [call("read_file", path=f"{n}.md") for n in range(5)]
    asked = script(server, *reads, patch(MEND))
    assert fix(cli, make(debugger={"model": "big", "context": 5000}))["lasting_fix"]
    assert "read on from line" in asked[-1].last
    assert "Dropped" in asked[-1].results[0]
    assert max(tokens(request.text) for request in asked) < 3750
