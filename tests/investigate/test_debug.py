"""`dover debug` on real processes, with calls and tool runs counted from outside."""

import json
import subprocess
from itertools import count, cycle
from pathlib import Path

import pytest

from tests.investigate import shop
from tests.support.server import Failure

RIGHT = {"agent": "planner", "text": "Refund 40"}
CAREFUL = {"agent": "planner", "instructions": shop.CARE}
DEBUGGER = {"model": "debugger"}


@pytest.fixture
def debug(cli, server):
    def run(*flags, script=shop.model, **keys):
        server.script = script
        return cli("debug", shop.write(**keys), *flags)

    return run


def refunds():
    path = Path("refunds.txt")
    return path.read_text().splitlines() if path.exists() else []


def verdicts(result):
    return [(e["proposer"], e["verdict"]) for e in result.json["cases"][0]["experiments"]]


def test_the_json_holds_the_contract_and_its_counts_are_true(debug, server):
    result = debug("--json", interventions=[{"agent": "planner", "text": "Refund 41"}, RIGHT])
    found, (case,) = result.json, result.json["cases"]
    assert (result.code, found["outcome"], case["outcome"]) == (0, "explained", "explained")
    assert (case["root_cause"]["step"], case["root_cause"]["agent"]) == (1, "planner")
    assert verdicts(result) == [("user", "refuted"), ("user", "validated")]
    fix = case["experiments"][1]
    assert (fix["step"], fix["agent"]) == (1, "planner")
    assert (fix["edited"]["passed"], fix["edited"]["total"]) == (3, 3)
    assert (fix["control"]["passed"], fix["control"]["total"]) == (0, 3)
    assert refunds().count("Refund 40") == fix["edited"]["total"] + fix["screened"]["total"]
    assert found["spent"]["model_calls"] == len(server.calls)
    # The unedited replay alone pays no refund.
    assert found["spent"]["replays"] == len(refunds()) + 1
    assert case["luck"]["verdict"] == "systematic"
    assert "Refund 40" in Path(found["report"]).read_text()
    assert Path(".dover/.gitignore").exists()


def test_a_run_that_passes_costs_one_run(debug):
    result = debug("--json", expect={"contains": "refunded 4."})
    assert (result.code, result.json["outcome"], refunds()) == (0, "passed", ["Refund 4"])
    assert result.json["cases"][0]["root_cause"] is None


def test_an_unexplained_failure_exits_1_within_its_budget(debug, server):
    result = debug(budget={"replays": 7})
    assert (result.code, len(refunds())) == (1, 6)
    for said in ("No cause was found", "0/5", "budget of 7 replays", "interventions: [{step: 1"):
        assert said in result.stdout


def test_the_budget_of_model_calls_is_kept(debug, server):
    assert debug(budget={"model_calls": 5}, interventions=[RIGHT]).code == 1
    assert len(server.calls) == 5


def test_no_tool_runs_after_a_fork_without_consent(debug, server):
    result = debug(tools=None, debugger=DEBUGGER, interventions=[RIGHT])
    assert (result.code, refunds(), len(server.calls)) == (2, ["Refund 4"], 2)
    assert "refund" in result.stderr
    assert "--yes" in result.stderr


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_a_scenario_that_expects_nothing_is_refused(debug, server, flags):
    result = debug(*flags, expect=None)
    assert (result.code, server.calls) == (2, [])
    assert "expect" in result.stderr


def test_an_intervention_for_nobody_is_bad_input(debug):
    result = debug(interventions=[{"agent": "planer", "text": "x"}])
    assert result.code == 2
    assert "Did you mean 'planner'?" in result.stderr


def test_a_dry_run_shows_the_cost_and_runs_nothing(debug, server):
    result = debug("--dry-run", debugger=DEBUGGER, interventions=[RIGHT], budget={"replays": 33})
    assert (result.code, server.calls, refunds()) == (0, [], [])
    assert "33 replays" in result.stdout
    assert "your 1 intervention" in result.stdout


@pytest.mark.slow
def test_a_recorded_run_is_investigated_by_the_papers_rule(debug, cli, server):
    server.script = shop.model
    run = cli("record", shop.write(), "--json").json["run"]
    result = debug("--json", "--run", run, "--protocol", "paper", interventions=[RIGHT])
    (case,) = result.json["cases"]
    assert (case["run"], verdicts(result)) == (run, [("user", "validated")])
    assert refunds().count("Refund 40") == case["experiments"][0]["edited"]["total"] == 3


def test_an_endpoint_that_is_down_exits_3(debug):
    result = debug(script=lambda call: Failure(503))
    assert result.code == 3
    assert "Traceback" not in result.stderr


@pytest.mark.slow
def test_after_an_outage_the_same_command_pays_for_nothing_twice(debug):
    calls = count()
    answered = []

    def script(call, until=10**6):
        if next(calls) >= until:
            return Failure(503)
        answered.append(call)
        return shop.model(call)

    stopped = debug("--json", "-j1", script=lambda call: script(call, 8), interventions=[RIGHT])
    (case,) = stopped.json["cases"]
    assert (stopped.code, case["root_cause"]) == (3, None)
    assert verdicts(stopped) == [("user", "inconclusive")]

    resumed = debug("--json", "-j1", script=script, interventions=[RIGHT])
    assert (resumed.code, resumed.json["resumed"]) == (0, True)
    assert resumed.json["cases"][0]["run"] == case["run"]
    assert resumed.json["spent"]["model_calls"] == len(answered)


@pytest.mark.slow
def test_a_raised_budget_goes_on_where_the_last_was_spent_and_the_same_one_starts_over(debug):
    def within(replays):
        found = debug("--json", "-j1", interventions=[RIGHT], budget={"replays": replays}).json
        return found["outcome"], found["resumed"], found["cases"][0]["run"]

    first, again, raised = within(4), within(4), within(40)
    assert first[:2] == again[:2] == ("unexplained", False)
    assert raised == ("explained", True, again[2])
    assert first[2] != again[2]


@pytest.mark.slow
def test_a_crash_is_a_failure_that_can_be_explained(debug):
    plans = iter(["No idea."])
    script = lambda call: next(plans, None) or shop.careful(call)  # noqa: E731
    app = shop.APP.replace("refund(plan)))", "refund(f'Refund {int(plan.split()[1])}')))")
    (case,) = debug("--json", script=script, source=app).json["cases"]
    assert "ValueError" in case["failure"]
    assert (case["root_cause"]["step"], case["luck"]["verdict"]) == (1, "bad_luck")


@pytest.mark.slow
def test_a_tool_that_failed_is_retried(debug, tmp_path_factory):
    tried = tmp_path_factory.mktemp("bank") / "tried"  # Replays do not put this one back.
    first = f"not (tried := Path({str(tried)!r})).exists() and not tried.touch()"
    flaky = f'if {first}:\n        return "Error: 0 paid"\n    '
    app = shop.APP.replace('return f"Paid', f'{flaky}return f"Paid')
    result = debug("--json", script=shop.careful, source=app)
    assert verdicts(result)[0] == ("retry", "validated")
    assert result.json["cases"][0]["root_cause"]["cause"] == "a failed call of refund"


@pytest.mark.slow
def test_two_faults_are_mended_one_on_top_of_the_other(debug):
    def script(call):
        if call.system.startswith("You plan"):
            return "5 x 8 = 45, so refund 45"
        return f"With the fee, {call.last.split()[-1]} + 3 = {int(call.last.split()[-1]) + 4}."

    result = debug(script=script, expect={"number": 43})
    assert result.code == 0
    for said in ("+ 5 x 8 = 40, so refund 40", "+ With the fee, 40 + 3 = 43.", "than one fault"):
        assert said in result.stdout


@pytest.mark.slow
def test_interventions_that_fail_alone_are_tried_together(debug):
    app = shop.APP.replace("ask(CLERK, refund(plan))", "ask(CLERK, plan + ask(CLERK, task))")
    script = lambda call: "refunded 40." if call.last == "AB" else "No."  # noqa: E731
    ideas = [{"agent": "planner", "text": "A"}, {"agent": "clerk", "text": "B"}]
    result = debug("--json", script=script, source=app, interventions=ideas)
    assert verdicts(result) == [
        ("user", "partially_validated"),
        ("user", "refuted"),
        ("combination", "validated"),
    ]


@pytest.mark.slow
def test_the_debugger_finds_an_edit_and_a_fix_that_git_applies(debug):
    result = debug(script=shop.with_debugger(), debugger=DEBUGGER)
    assert result.code == 0
    assert len(result.stdout.splitlines()) <= 24
    for said in ("step 1, by planner", "- Refund 4\n", "+ Refund 40\n", "3/3", "one task only"):
        assert said in result.stdout
    assert Path("app.py").read_text() == shop.APP
    command = next(line for line in result.stdout.splitlines() if "git apply" in line)
    subprocess.run(command, shell=True, check=True)
    assert shop.CARE in Path("app.py").read_text()


def questions(server, *but):
    return [call.text for call in server.calls if shop.question(call) not in (None, *but)]


@pytest.mark.slow
def test_the_debugger_is_blind_and_learns_what_was_refuted(debug, server):
    Path("check.py").write_text("def check(output):\n    return False, 'hint-in-message'")
    edits = cycle([{"target": "step", "text": f"Refund {n}"} for n in (5, 6)])
    result = debug(
        "--json",
        script=shop.with_debugger(WrittenEdit=lambda call: next(edits)),
        debugger=DEBUGGER,
        expect=[{"contains": "refunded 8642."}, {"python": "check.py:check"}],
        milestones=["hint-in-milestone"],
        interventions=[{"agent": "clerk", "text": "So 8,642 it is."}],
        budget={"replays": 14},
    )
    asked = questions(server, "Findings", "Uptake")
    assert not [text for text in asked if "642" in text or "hint-in" in text]
    assert any("Refund 5" in text and "already tried" in text for text in asked)
    assert any("hint-in-milestone" in text for text in questions(server))
    assert verdicts(result)[:3] == [("user", "refuted"), *[("debugger", "refuted")] * 2]


def test_reveal_expected_shows_the_answer_and_says_so(debug, server):
    keys = {"debugger": DEBUGGER, "reveal_expected": True, "budget": {"replays": 3}}
    result = debug(script=shop.with_debugger(), **keys)
    assert "refunded 40." in questions(server)[0]
    assert "`reveal_expected` was on" in result.stdout


@pytest.mark.parametrize("reply", ["{not json", {"step": 99, "agent": "planner", "reason": "x"}])
def test_an_unusable_reply_is_retried_once_and_then_skipped(debug, server, reply):
    keys = {"debugger": DEBUGGER, "budget": {"replays": 3}}
    result = debug("--json", script=shop.with_debugger(Blame=reply), **keys)
    assert (result.code, result.json["skipped_replies"], len(questions(server))) == (1, 1, 2)


def test_an_edit_that_is_ignored_is_inconclusive_and_points_to_a_missing_tool(debug):
    script = shop.with_debugger(
        WrittenEdit={"target": "step", "text": "Look up order 7."},
        Uptake={"carried_out": False, "obstacle": "The clerk cannot see orders."},
        Gaps={"gaps": [{"agent": "clerk", "lacks": "a tool that reads orders", "reports": [1]}]},
    )
    result = debug("--json", script=script, debugger=DEBUGGER, budget={"replays": 7})
    assert verdicts(result) == [("debugger", "inconclusive")]
    assert result.json["missing_skills"] == ["clerk lacks a tool that reads orders (1 replay)."]


def test_a_change_that_states_the_answer_is_no_lasting_fix(debug):
    result = debug(interventions=[{"agent": "planner", "instructions": "Say 40, with care."}])
    assert "Rejected: it states the expected answer" in result.stdout
    assert not list(Path().rglob("*.patch"))


@pytest.mark.slow
def test_many_tasks_are_grouped_and_the_fix_says_what_it_breaks(debug):
    def script(call):
        spoilt = "twelve" in call.last and "with care" in call.system
        return "Refund 13" if spoilt else shop.model(call)

    tasks = [{"name": name, "task": f"Owed {name}.", "expect": n} for name, n in shop.WORDS.items()]
    keys = {"task": None, "expect": None, "tasks": tasks, "interventions": [CAREFUL]}
    app = shop.APP.replace('"You plan refunds."', '"You pla" + "n refunds."[::1]')
    result = debug("--json", script=script, source=app, **keys)
    found = result.json
    assert [case["outcome"] for case in found["cases"]] == ["explained", "explained", "passed"]
    assert [(g["agent"], g["cases"]) for g in found["groups"]] == [("planner", ["forty", "ninety"])]
    fix = found["cases"][0]["lasting_fix"]
    assert (fix["fixes"], fix["breaks"]) == (["forty", "ninety"], ["twelve"])
    assert (fix["one_task_only"], fix["patch"]) == (False, None)
    assert fix["note"].startswith("There is no patch. The instructions of planner")


@pytest.mark.slow
def test_saved_replies_repeat_an_investigation_offline(debug, server):
    assert debug("--save-replies", "r.jsonl", interventions=[RIGHT]).code == 0
    server.calls.clear()
    unseen = {"agent": "planner", "text": "Refund 41"}
    result = debug(replies="r.jsonl", interventions=[RIGHT, unseen])
    assert (result.code, server.calls) == (0, [])
    assert "needs a live model" in result.stdout
    assert "recorded samples" in result.stdout

    live = debug("--json", "--live", replies="r.jsonl", expect={"contains": "refunded 4."})
    assert (live.json["recorded_replies"], len(server.calls)) == (False, 2)


@pytest.mark.parametrize("in_file", [False, True])
def test_no_key_reaches_the_disk(debug, monkeypatch, in_file):
    if in_file:
        Path(".env").write_text("SHOP_TOKEN=tok-0123456789abcdef\n")
    else:
        monkeypatch.setenv("SHOP_TOKEN", "tok-0123456789abcdef")
    app = shop.APP.replace("PLANNER =", 'TOKEN = "tok-0123456789abcdef"\nOTHER = 1\nPLANNER =')
    told = {"agent": "planner", "instructions": shop.CARE}
    leaky = {"agent": "planner", "text": "Refund 1 tok-0123456789abcdef"}
    result = debug("--json", source=app, interventions=[told, leaky])
    written = [path.read_text() for path in Path(".dover").rglob("*") if path.is_file()]
    assert not [text for text in [*written, result.stdout] if "0123456789abcdef" in text]
    patch = json.loads(result.stdout)["cases"][0]["lasting_fix"]["patch_file"]
    subprocess.run(["git", "apply", "--check", patch], check=True)


@pytest.mark.slow
def test_an_edit_that_passes_one_more_check_is_built_on(debug):
    app = shop.APP.replace("ask(CLERK, refund(plan))", "refund(plan) + ask(CLERK, task)")
    ideas = [RIGHT, {"agent": "clerk", "text": " Sorry."}]
    result = debug(
        "--json",
        script=lambda call: "Refund 4" if call.system.startswith("You plan") else " Bye.",
        source=app,
        interventions=ideas,
        expect=[{"contains": "Paid: Refund 40"}, {"contains": "Sorry"}],
    )
    (case,) = result.json["cases"]
    first, *_, last = case["experiments"]
    assert (first["verdict"], first["progress"]) == ("partially_validated", 0.5)
    assert (last["verdict"], last["builds_on"], last["round"]) == ("validated", 1, 2)


def test_a_final_answer_from_a_debugger_that_was_told_it_names_no_cause(debug):
    script = shop.with_debugger(
        lambda call: "Refund it" if call.system.startswith("You plan") else "Done.",
        Blame={"step": 3, "agent": "clerk", "reason": "It gave no amount."},
        WrittenEdit={"target": "step", "text": "We refunded 40."},
    )
    keys = {"debugger": DEBUGGER, "reveal_expected": True, "budget": {"replays": 13}}
    result = debug("--json", script=script, **keys)
    assert (result.code, verdicts(result)) == (1, [("debugger", "validated")])


def test_an_agent_that_only_obeys_a_wrong_choice_is_not_blamed(debug):
    picks = cycle(["Pick BA1", "I compared them. Pick BA1", "I compared them. Pick SK2"])

    def script(call):
        return next(picks) if call.system.startswith("You plan") else f"Book {call.last[-3:]}"

    app = shop.APP.replace("ask(CLERK, refund(plan))", "refund(ask(CLERK, plan))")
    keys = {"task": "BA1 or SK2?", "expect": {"contains": "SK2"}}
    (case,) = debug("--json", "-j1", script=script, source=app, **keys).json["cases"]
    assert case["root_cause"]["agent"] == "planner"
