import shlex
import signal
import sys
import threading
from pathlib import Path
from subprocess import PIPE, Popen

import httpx

from dover.files import write_atomic
from dover.findings import Archive
from dover.findings.archive import Verifications
from dover.regression.results import CaseResult, SuiteResults
from dover.trace import journal
from dover.trace.store import Store
from dover.view import pages
from tests.report import samples
from tests.runtime import desk
from tests.support.apps import executions
from tests.view.asking import EDIT, settled, start

FIXTURES = Path(__file__).parents[1] / "fixtures"


def test_it_answers_only_its_own_page_on_loopback(connect):
    client = connect()
    assert client.base_url.host == "127.0.0.1"
    own = f"http://127.0.0.1:{client.base_url.port}"
    home = client.get("/", headers={"Origin": own})
    assert "Nothing has been recorded here." in home.text
    assert "frame-ancestors 'none'" in home.headers["content-security-policy"]
    for method, path in [("GET", "/"), ("GET", "/runs/x"), ("POST", "/start"), ("POST", "/pin")]:
        for flaw in [
            {"params": {"token": ""}},
            {"params": {"token": "wrong-é"}},
            {"headers": {"Host": "other.invalid"}},
            {"headers": {"Host": "127.0.0.1.other.invalid"}},
            {"headers": {"Origin": "http://other.invalid"}},
            {"headers": {"Origin": own + "0"}},
            {"headers": {"Origin": "null"}},
        ]:
            assert client.request(method, path, **flaw).status_code == 403, (path, flaw)


def test_it_serves_nothing_outside_the_store(connect):
    store, client = Store(), connect()
    found = samples.investigation(samples.unexplained(store))
    Archive(store.home).save(found).rename(store.home / "findings.json")
    journal.write(Path("outside.jsonl"), samples.refund(56))
    for path in ["/runs/..%2F..%2Foutside", "/runs/outside.jsonl", "/investigations/%2E%2E"]:
        assert client.get(path).status_code == 404
    for run in ["../../outside", "outside.jsonl", str(Path("outside").absolute())]:
        answer = client.post("/start", json={"run": run, "fork": EDIT, "repeat": 1})
        assert "not a run's id" in answer.text or "There is no run" in answer.text


def test_the_first_page_lists_recordings_and_investigations(connect, monkeypatch):
    store, client = Store(), connect()
    older, case = samples.unexplained(store), samples.explained(store, replays=1)
    store.add(samples.refund(40).model_copy(update={"internal": True}))
    Archive(store.home).save(found := samples.investigation(case))
    store.path("damaged").write_text("{")
    home = client.get("/").text
    assert home.count('href="/runs/') == 2
    assert "The root cause is step 3" in home
    assert "Pin as a test" in client.get(f"/investigations/{found.id}").text
    assert "Read its investigation" in client.get(f"/runs/{case.run}").text
    assert "is damaged" in client.get("/runs/damaged").text

    monkeypatch.setattr(pages, "PAGE", 1)
    first, second = (client.get("/", params={"skip": skip}).text for skip in (0, 1))
    assert ">Older<" in first
    assert ">Older<" not in second
    assert (older.run in first) != (older.run in second)


def test_an_edit_that_cannot_run_is_refused_at_once(connect, failed):
    client = connect()
    for fork, repeat, message in [
        ({"step": 9, "text": "x"}, 1, "has no step 9"),
        ({"step": 2, "text": 'refund({"amount": "forty"})'}, 1, "does not fit its schema"),
        ({"step": 1, "text": "Refund 400"}, 1, "That changes nothing"),
        (EDIT, 0, "repeat"),
    ]:
        answer = start(client, failed, fork, repeat)
        assert answer.status_code == 400
        assert message in answer.json()["error"]
    assert client.post("/start", content="{").status_code == 400
    assert "There is no experiment 1" in client.get("/experiments/1").text


def test_no_tool_runs_while_consent_is_awaited_or_once_it_is_refused(connect, failed):
    client = connect()
    start(client, failed)
    assert settled(client) == "asking"
    assert "Another experiment is still going" in start(client, failed).text
    client.post("/cancel", json={"job": 1})
    assert settled(client) == "cancelled"
    assert (executions(), Store().ids()) == (["refund"], [failed.id])


def test_cancelling_stops_a_replay_and_keeps_the_pairs_that_ended(connect, failed, server):
    client, stuck, release = connect(yes=True), threading.Event(), threading.Event()
    after_one_pair = len(server.calls) + 4

    def model(call):
        if len(server.calls) > after_one_pair:
            stuck.set()
            release.wait()
        return desk.model(call)

    server.script = model
    start(client, failed, repeat=5)
    assert stuck.wait(60)
    assert client.get("/experiments/1/progress").json()["done"] == 2
    client.post("/cancel", json={"job": 1})
    assert settled(client) == "cancelled"
    release.set()
    page = client.get("/experiments/1").text
    assert "With the edit, <b>1 of 1 replay</b> passed." in page
    assert "The experiment was cancelled." in page
    assert "Only a validated edit" in client.post("/pin", json={"run": failed.id, "job": 1}).text


def test_a_run_pinned_from_the_page_makes_a_suite_that_the_page_shows(connect, failed, cli):
    client = connect()
    said = client.post("/pin", json={"run": failed.id}).json()["said"]
    assert cli(shlex.split(said.partition("check with: dover")[2])).code == 0
    assert "No regression in 1 case." in client.get("/").text
    assert "replayed against today" in client.get("/suite").text


def test_a_served_suite_links_to_its_investigation(connect):
    store = Store()
    Archive(store.home).save(found := samples.investigation(samples.unexplained(store)))
    report = f".dover/investigations/{found.id}/report.html"
    cases = [CaseResult(name="a", status="regressed", report=report)]
    results = SuiteResults(mode="live", created=samples.NOON, suite="", cases=cases)
    write_atomic(store.home / "regress" / "last.json", results.model_dump_json())
    assert f'href="/investigations/{found.id}?token=' in connect().get("/suite").text


def test_a_verification_of_the_first_format_is_listed_and_has_its_page(connect, cli):
    archive, client = Verifications(Store().home), connect()
    archive.save(found := archive.read(FIXTURES / "findings" / "verification_v1.json"))
    assert f'href="/verifications/{found.id}?' in client.get("/").text
    page = client.get(f"/verifications/{found.id}").text
    for text in ["This change helped.", 'class="blamed">def total(order):', "Pin as a test"]:
        assert text in page
    assert client.get("/verifications/%2E%2E").status_code == 404
    archive.save(found.model_copy(update={"version": 2}))
    for path in ("/", f"/verifications/{found.id}"):
        assert "from a newer dover" in client.get(path).text
    assert cli("prune", "--keep", 0, "--json").json["verifications"] == [found.id]


def test_an_app_that_cannot_start_is_explained_on_the_page(connect, failed):
    client = connect(yes=True)
    Path("app.py").write_text("import no_such_module")
    start(client, failed)
    assert settled(client) == "error"
    assert "no_such_module" in client.get("/experiments/1").text


def test_the_command_prints_its_address_and_stops_quietly_on_ctrl_c():
    command = [sys.executable, "-m", "dover", "view", "--no-open"]
    with Popen(command, stdout=PIPE, stderr=PIPE, text=True) as view:
        try:
            page = httpx.get(view.stdout.readline().strip(), verify=False, timeout=60)
        finally:
            view.send_signal(signal.SIGINT)
        errors = view.communicate(timeout=60)[1]
    assert "Nothing has been recorded here." in page.text
    assert (view.returncode, len(errors.splitlines())) == (0, 1)


def test_a_port_in_use_is_bad_input(cli, serve):
    result = cli("view", "--no-open", "--port", httpx.URL(serve()).port)
    assert (result.code, result.stdout) == (2, "")
    assert "Choose another with --port" in result.stderr
