"""`runs`, `show`, `diff` and `prune`, on a store that the tests fill."""

import json
import os
import time
from pathlib import Path

import pytest

from dover.findings import Archive, CaseFindings, Experiment, Investigation
from dover.trace.delta import Compressor
from dover.trace.model import CheckResult, Effect, Fork, Run, Step
from dover.trace.store import Store
from tests.runtime import desk
from tests.support.apps import write_app


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def add(run_id, days=0, **fields):
    age(Store().add(Run(id=run_id, **{"status": "failed", "task": "Refund.", **fields})), days)


def refund(run_id, amount, *, system="Plan.", task="Refund forty."):
    """A planner's reply, a tool call, and a second reply whose prompt holds both."""
    requests = Compressor()
    messages = [{"role": "system", "content": system}, {"role": "user", "content": task}]

    def reply(index, text):
        request = requests.add("planner", index, json.dumps({"model": "m", "messages": messages}))
        messages.append({"role": "assistant", "content": text})
        effect = Effect(key=f"model{index}", wire="chat", request=request)
        return Step(index=index, agent="planner", kind="model", text=text, effect=effect)

    paid = {"name": "pay", "arguments": {"amount": amount}, "effect": Effect(key="tool")}
    steps = [
        reply(0, f"Refund {amount}"),
        Step(index=1, agent="clerk", kind="tool", text="ok", **paid),
        reply(2, "Done"),
    ]
    checks = [CheckResult(check="number: 40", passed=False, message="The answer is 4, not 40.")]
    add(run_id, steps=steps, output=f"refunded {amount}", checks=checks)


def log(name, *runs):
    chats = [[{"role": "user", "content": "Go"}, {"role": "assistant", "content": r}] for r in runs]
    Path(name).write_text("\n".join(json.dumps({"messages": chat}) for chat in chats))
    return name


def listed(result):
    return [entry["run"] for entry in result.json["runs"]]


def test_runs_lists_recordings_newest_first(cli):
    assert "No runs" in cli("runs").stderr
    add("old", 3)
    add("new", 2, task="Pay\nAnn")
    add("replay", 1, parent="old")
    assert listed(cli("runs", "--json")) == ["new", "old"]
    assert listed(cli("runs", "--all", "--json")) == ["replay", "new", "old"]
    result = cli("runs", "--limit", 1)
    assert result.stdout.splitlines()[1].split() == ["new", "failed", "Pay", "Ann"]
    assert "older runs" in result.stderr
    assert not cli("runs", "--limit", 2).stderr


def test_dovers_own_runs_are_neither_last_nor_listed_and_push_no_recording_out(cli):
    add("nightly", 5, internal=True)
    add("old-code", 4, version="HEAD")
    add("told", 3, amendments=[{"agent": "planner", "text": "Check."}])
    assert "dover runs --all" in cli("runs").stderr
    assert cli("show", "last", "--json").json["run"] == "nightly"
    add("mine", 9)
    assert cli("show", "last", "--json").json["run"] == "mine"
    assert listed(cli("runs", "--json")) == ["mine"]
    assert listed(cli("runs", "--all", "--json")) == ["told", "old-code", "nightly", "mine"]
    assert cli("prune", "--keep", 1, "--json").json["runs"] == ["nightly", "old-code"]


@pytest.mark.slow
def test_the_runs_of_a_lasting_fix_and_of_a_suite_are_dovers_own(cli, server):
    server.script = desk.model
    told = {"agent": "planner", "instructions": "Check the amount."}
    scenario = write_app(desk.DESK, interventions=[told])
    [case] = cli("debug", scenario, "--yes", "--json").json["cases"]
    assert case["lasting_fix"]["tasks"][0]["control_runs"]
    cli("regress", scenario, "--yes")
    assert listed(cli("runs", "--json")) == [case["run"]]
    assert cli("show", "last", "--json").json["run"] == case["run"]


def test_runs_reads_only_what_it_lists(cli, monkeypatch):
    for number in range(30):
        add(f"r{number}", 30 - number)
    read, brief = [], Store.brief
    monkeypatch.setattr(Store, "brief", lambda store, i: read.append(i) or brief(store, i))
    assert len(cli("runs").stdout.splitlines()) == 21
    assert len(read) == 21


def test_runs_survives_a_damaged_journal(cli):
    add("good")
    Store().path("bad").write_bytes(b"\xff\0 not a journal")
    result = cli("runs")
    assert (result.code, "good" in result.stdout, "damaged" in result.stderr) == (0, True, True)
    assert cli("runs", "--json").json["unreadable"][0]["run"] == "bad"


def test_show_a_run(cli):
    refund("wrong", 4)
    result = cli("show", "last")
    assert result.code == 0
    for words in ['pay({"amount": 4}) -> ok', "The answer is 4, not 40.", "failed: 3 steps"]:
        assert words in result.stdout
    document = cli("show", "wro", "--json").json
    assert (document["run"], document["output"]) == ("wrong", "refunded 4")
    assert [step["kind"] for step in document["steps"]] == ["model", "tool", "model"]


def test_show_a_step_with_its_prompt(cli):
    refund("wrong", 4)
    shown = cli("show", "wrong", "--step", 2).stdout
    assert "prompt, system:\n  Plan." in shown
    assert shown.endswith("reply:\n  Done\n")
    [step] = cli("show", "wrong", "--step", 2, "--json").json["steps"]
    assert (step["index"], step["prompt"]["messages"][-1]["text"]) == (2, "Refund 4")


def test_show_one_run_of_a_log(cli):
    path = log("log.jsonl", "first", "second")
    assert "--pick" in cli("show", path).stderr
    assert cli("show", path, "--pick", 1, "--json").json["steps"][1]["text"] == "second"


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["show", "nope"], "no run 'nope'"),
        (["show", "gone.json"], "does not exist"),
        (["show", "wrong", "--step", 3], "has no step 3"),
        (["show", "wrong", "--step", -1], "has no step -1"),
        (["diff", "wrong", "nope"], "no run 'nope'"),
        (["prune"], "--older-than"),
        (["prune", "--older-than", "3mo"], "not an age"),
    ],
)
def test_bad_input(cli, args, words):
    refund("wrong", 4)
    result = cli(*args, "--json")
    assert result.code == 2
    assert words in result.stderr
    assert result.json["error"]


def test_a_run_s_text_cannot_drive_the_terminal(cli):
    odd = "\x1b[2J[bold]x"
    step = Step(index=0, agent=odd, kind="message", text=odd)
    add("odd", task=odd, output=odd, steps=[step])
    add("plain")
    for args in (["runs"], ["show", "odd"], ["show", "odd", "--step", 0], ["diff", "odd", "plain"]):
        shown = cli(*args).stdout
        assert "\x1b" not in shown
        assert r"\x1b[2J[bold]x" in shown


def test_diff_shows_where_runs_part(cli):
    refund("wrong", 4)
    refund("right", 40)
    shown = cli("diff", "wrong", "right").stdout
    assert "They part at step 0. Steps: 1 the same, 2 changed." in shown
    assert "  - Refund 4\n  + Refund 40\n" in shown
    assert '+ pay({"amount": 40})' in shown
    assert "prompt of" not in shown  # The later prompt differs only by what came before.
    assert "Every step is the same." in cli("diff", "wrong", "wrong").stdout


@pytest.mark.parametrize(
    ("change", "line"), [({"system": "Check."}, "+ system: Check."), ({"task": "Hi"}, "+ user: Hi")]
)
def test_diff_tells_a_changed_prompt_once(cli, change, line):
    refund("before", 4)
    refund("after", 4, **change)
    document = cli("diff", "before", "after", "--json").json
    [prompt] = document["prompts"]
    assert (document["parted"], prompt["a"], prompt["agent"]) == (None, 0, "planner")
    assert line in prompt["diff"]


def test_diff_two_runs_of_a_log(cli):
    path = log("log.jsonl", "first", "\n".join(map(str, range(100))))
    args = ["diff", path, path, "--pick", 0, "--pick", 1]
    assert cli(*args, "--json").json["parted"] == {"a": 1, "b": 1, "change": "changed"}
    assert "77 more lines" in cli(*args).stdout
    assert "more lines" not in cli(*args, "--all").stdout


def investigate(name, days, run, replays):
    edit = {"step": 0, "agent": "a", "kind": "model", "proposer": "user", "before": ""}
    experiment = Experiment(number=1, run=run, fork=Fork(step=0), edited_runs=replays, **edit)
    case = CaseFindings(name="c", run=run, experiments=[experiment])
    age(Archive(Store().home).save(Investigation(id=name, created=0, cases=[case])), days)


def test_prune_by_age_keeps_what_a_kept_replay_needs(cli):
    add("alone", 9)
    add("root", 8)
    add("middle", 7, parent="root")
    add("sibling", 6, parent="root")
    add("recent", 1, parent="middle")
    preview = cli("prune", "--older-than", "5d", "--dry-run")
    assert preview.stdout.startswith("alone\nsibling\nWould remove 2 runs")
    assert len(Store().ids()) == 5
    assert cli("prune", "--older-than", "120 hours", "--json").json["runs"] == ["alone", "sibling"]
    assert Store().ids() == ["root", "middle", "recent"]


def test_prune_by_count_counts_recordings(cli):
    for days, run_id in enumerate("cba", 2):
        add(run_id, days)
        add(f"{run_id}-replay", 1, parent=run_id)
    assert cli("prune", "--keep", 1, "--older-than", "2w", "--json").json["runs"] == []
    assert cli("prune", "--keep", 2).stdout.startswith("Removed 2 runs")
    assert sorted(Store().ids()) == ["b", "b-replay", "c", "c-replay"]


def test_prune_keeps_an_investigation_whole_or_removes_it(cli):
    for run_id, days in [("stale", 8), ("studied", 1)]:
        add(run_id, 9)
        add(f"{run_id}-edit", 8, parent=run_id)
        investigate(f"of-{run_id}", days, run_id, [f"{run_id}-edit"])
    assert cli("prune", "--older-than", 5, "--json").json["investigations"] == ["of-stale"]
    assert Store().ids() == ["studied", "studied-edit"]
    assert cli("prune", "--keep", 1, "--json").json["investigations"] == []
    cli("prune", "--keep", 0)
    assert (Store().ids(), Archive(Store().home).ids()) == ([], [])


def test_prune_spares_runs_that_are_being_written_or_unreadable(cli):
    store = Store()
    add("parent", 9)
    store.begin(Run(id="elsewhere")).close()
    store.begin(Run(id="killed")).close()
    writer = store.begin(Run(id="waiting", parent="parent"))
    store.path("newer").write_text('{"type":"run","dover_journal":99}\n')
    for run_id in ("killed", "waiting", "newer"):
        age(store.path(run_id), 3)
    result = cli("prune", "--keep", 0, "--json")
    writer.close()
    assert result.json["runs"] == ["killed"]
    assert "left newer alone" in result.stderr
