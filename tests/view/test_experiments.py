"""Experiments made by hand: how they are stored, listed, resumed, pinned and pruned."""

import html
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from dover.findings.archive import HandExperiments
from dover.regression.pins import Pin
from dover.trace.cost import money
from dover.trace.model import Fork
from dover.trace.store import Store
from tests.report import samples
from tests.runtime import desk
from tests.support.apps import executions, record, sources, story, write_app
from tests.support.server import Failure
from tests.view.asking import EDIT, settled, start

FROZEN = Path(__file__).parents[1] / "fixtures" / "findings" / "experiment_v1.json"


def store_experiment(run, number, text="Refund 40", **fields):
    archive = HandExperiments(Store().home)
    made = archive.read(FROZEN).model_copy(update={"number": number})
    made.result = made.result.model_copy(
        update={"run": run.id, "fork": Fork(step=1, text=text), **fields}
    )
    return archive.save(made)


def test_the_first_format_is_still_read():
    made = HandExperiments(Store().home).read(FROZEN)
    assert (made.state, made.result.verdict, made.result.after) == (
        "done",
        "validated",
        "60",
    )
    assert (str(made.result.edited), str(made.result.control)) == ("4/4", "0/4")


def test_every_experiment_is_listed_with_its_edit_time_and_verdict(connect):
    store, client = Store(), connect()
    store.add(run := samples.refund(56))
    for number in range(1, 71):
        store_experiment(run, number, f"<b>edit {number}</b>")
    store_experiment(run, 71).write_text('{"version": 2}')
    replays = samples.forks(store, run, [40] * 61)
    when = f"{HandExperiments(store.home).load('1').created:%H:%M}"
    home, own = client.get("/").text, client.get(f"/runs/{run.id}").text
    for page in (home, own):
        assert re.findall(r"&lt;b&gt;edit (\d+)", page) == [str(n) for n in range(70, 0, -1)]
        assert page.count("This edit helped.") == 70
        assert page.count(when) >= 70
    assert "from a newer dover" in home
    assert all(f'href="/runs/{replay}?' in own for replay in replays)


def test_prune_keeps_an_experiment_with_its_runs_or_removes_it(cli):
    store = Store()
    store.add(run := samples.refund(56))
    kept, dropped = (samples.forks(store, run, [40]) for _ in range(2))
    store_experiment(run, 1, edited_runs=kept)
    os.utime(store_experiment(run, 2, edited_runs=dropped), (0, 0))
    for run_id in store.ids():
        os.utime(store.path(run_id), (0, 0))
    pruned = cli("prune", "--older-than", "1d", "--json").json
    assert (pruned["experiments"], pruned["runs"]) == (["2"], dropped)
    assert cli("prune", "--keep", 0).stdout.startswith(
        "Removed 2 runs, 0 investigations and 1 experiment"
    )


@pytest.mark.slow
def test_an_experiment_outlives_its_server_and_is_pinned_later(connect, failed, cli, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", secret := "hunter2-hunter-two")
    first = connect(yes=True, jobs=2)
    start(first, failed, {"step": 1, "text": f"Refund 40 with {secret}"}, 4)
    assert settled(first) == "done"

    later = connect(yes=True, jobs=2)
    assert "This edit helped." in later.get("/experiments/1").text
    assert (
        "/experiments/2?" in start(later, failed, {"step": 1, "text": "Refund 4"}, 3).json()["go"]
    )
    assert settled(later, 2) == "done"
    assert "This edit did not help." in later.get("/experiments/2").text
    said = later.post("/pin", json={"run": failed.id, "job": 1}).json()["said"]
    assert "with the edit of step 1" in said
    shutil.rmtree("pins")
    assert cli("pin", failed.id, "--json").json["pins"][0]["edited_steps"] == [1]
    assert cli("regress", "pins", "--offline").code == 0
    [pinned] = map(Pin.read, Path("pins").iterdir())
    assert pinned.manifest.edits[0].fork.text == "Refund 40 with [secret:SHOP_TOKEN]"
    assert not [f for f in Path().rglob("*") if f.is_file() and secret.encode() in f.read_bytes()]


@pytest.mark.slow
def test_an_edit_that_breaks_a_passing_run_made_it_worse(connect, server):
    server.script, client = desk.model, connect(yes=True, jobs=2)
    start(client, record(write_app(desk.DESK, task="Owed 40.")), {"step": 1, "text": "Pay 4"}, 3)
    assert settled(client) == "done"
    assert "This edit made it worse." in client.get("/experiments/1").text


@pytest.mark.slow
@pytest.mark.parametrize("expect", [{"contains": "refunded 40."}, None])
def test_resuming_after_an_outage_runs_no_finished_replay_again(connect, server, expect):
    server.script = desk.model
    run, client = record(write_app(desk.DESK, expect=expect)), connect(yes=True)
    before, starts = len(executions()), []

    def unsteady(call):
        """Three replays end, with a blip among them where there is a check. Then it is down."""
        if not call.results:
            starts.append(call)
        blip = expect and len(starts) == 1
        is_down = len(executions()) - before >= 3 and not call.results
        return Failure(401) if blip or is_down else desk.model(call)

    server.script = unsteady
    start(client, run, repeat=2)
    assert settled(client) == "error"
    assert len(executions()) - before == 3

    server.script, later = desk.model, connect(yes=True)
    page = later.get("/experiments/1").text
    assert "The experiment stopped before its end." in page
    resume = re.search(r"data-body='([^']*)'>Resume<", page)[1]
    assert "/experiments/1?" in later.post("/start", json=json.loads(html.unescape(resume))).text
    assert settled(later) == "done"
    assert len(executions()) - before == 4
    assert later.get("/experiments/1/progress").json()["done"] == 4

    assert "/experiments/2?" in start(later, run, EDIT).text
    assert settled(later, 2) == "done"
    assert len(executions()) - before == 6


@pytest.mark.slow
@pytest.mark.parametrize("expect", [{"contains": "refunded 40."}, None])
def test_a_replay_that_ran_its_tool_before_an_outage_goes_on_without_it(connect, server, expect):
    server.script, client = desk.model, connect(yes=True, jobs=2)
    run = record(write_app(desk.DESK, expect=expect, prices={"m": {"input": 100, "output": 100}}))
    edit = {"step": 2, "text": 'refund({"amount": 40})'}

    server.script = lambda call: Failure(401)
    start(client, run, edit, repeat=2)
    assert settled(client) == "error"
    assert len(executions()) == 1 + 2

    server.script, later = desk.model, connect(yes=True, jobs=2)
    start(later, run, edit, repeat=2)
    assert settled(later) == "done"
    assert len(executions()) == 1 + 4

    made = HandExperiments(Store().home).load("1")
    went_on, fresh = map(Store().load, made.result.edited_runs)
    assert (went_on.parent, went_on.fork) == (run.id, fresh.fork)
    assert (story(went_on), sources(went_on)) == (story(fresh), sources(fresh))
    assert len(Store().ids()) == 1 + 4
    paid = sum(Store().load(run_id).cost.dollars for run_id in Store().ids() if run_id != run.id)
    for page in ("/", "/experiments/1"):
        assert money(paid) in later.get(page).text


@pytest.mark.slow
def test_a_complaint_judges_an_edit_and_a_judges_outage_repeats_no_tool(connect, server):
    lapses = [Failure(401)]

    def judging(call):
        if "rubric" not in call.system:
            return desk.model(call)
        grade = {"reasoning": "I read it.", "passed": "refunded 40." in call.last}
        return lapses.pop() if lapses else json.dumps(grade)

    server.script, client = judging, connect(yes=True)
    run = record(write_app(desk.DESK, expect=None))
    Store().add(run.model_copy(update={"complaint": "It paid <too> much."}))
    page = client.get(f"/runs/{run.id}").text
    assert "It paid &lt;too&gt; much." in page
    assert "Pin as a test" in page
    assert "This task has no check" not in page
    assert "A complaint is judged by a model" in start(client, run).json()["error"]

    write_app(desk.DESK, expect=None, debugger={"model": "m"})
    start(client, run, repeat=4)
    assert settled(client) == "done"
    assert "This edit helped." in client.get("/experiments/1").text
    assert (lapses, len(executions())) == ([], 1 + 8)
