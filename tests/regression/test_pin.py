import json
import os
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from dover.findings.archive import HandExperiments, Verifications
from dover.findings.by_hand import HandExperiment
from dover.findings.verification import Verification
from dover.investigate.by_hand import untried
from dover.regression.pins import Pin
from dover.regression.rewriting import path_replacer
from dover.trace.model import Fork
from dover.trace.store import Store
from tests.investigate import shop
from tests.runtime.desk import CLIENT
from tests.support.apps import record, replay, story, write_app

TOKEN = "tok-5f2a9c81d7e44b06"
READER = (
    CLIENT
    + """
HERE = os.path.dirname(__file__)
OpenAI(api_key=os.environ["OTHER_API_KEY"])

@dover.tool
def find():
    return f"{HERE}/orders.csv, with {os.environ['SHOP_TOKEN']}"

def app(task):
    messages = [{"role": "user", "content": f"You work in {HERE}.\\n{find()}"}]
    stream = client.chat.completions.create(model="m", messages=messages, stream=True)
    said = "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)
    raise ValueError(ask("You repeat.", said).content)
"""
)


def everything_in(folder):
    return "".join(f"{p.name}\n{p.read_text()}" for p in Path(folder).rglob("*") if p.is_file())


def test_a_pin_holds_no_secret_or_path_and_replays_in_another_checkout(
    server, cli, tmp_path, monkeypatch
):
    server.script = lambda call: call.last
    first, second = tmp_path / "café one", tmp_path / "two"
    config = {"configurable": {"db_password": "hunter2"}}
    first.mkdir()
    (first / ".env").write_text(f"SHOP_TOKEN={TOKEN}\nOTHER_API_KEY=other-0123456789\n")
    run = record(write_app(READER, first, task=f"{TOKEN} is owed", env_file=".env", config=config))
    assert str(first) in run.steps[2].text
    monkeypatch.chdir(first)

    path = cli("pin", "--json").json["pins"][0]["path"]

    kept = everything_in("pins") + path
    for private in (tmp_path.name, "/tmp", "site-packages", TOKEN[4:12], "hunter2", "other-0123"):
        assert private not in kept
    shutil.move(first, second)
    (second / ".env").unlink()
    monkeypatch.chdir(second)
    monkeypatch.setenv("OPENAI_API_KEY", "")
    server.calls.clear()
    result = cli("regress", "pins", "--offline", "--json")
    assert [(case["status"], case["step"]) for case in result.json["cases"]] == [
        ("still_failing", None)
    ]
    assert (result.code, server.calls) == (0, [])


def test_a_finding_is_pinned_with_its_validated_edit(server, cli):
    server.script = shop.model
    scenario = shop.write(interventions=[{"agent": "planner", "text": "Refund 40"}])
    found = cli("debug", scenario, "--protocol", "paper", "--json").json
    run = found["cases"][0]["run"]

    pinned = [cli("pin", *reference, "--json").json for reference in ([], [found["id"]], [run])]

    assert pinned[0] == pinned[1] == pinned[2]
    assert pinned[0]["pins"][0]["edited_steps"] == [1]
    (folder,) = Path("pins").resolve().iterdir()
    pin = Pin.read(folder)
    (edit,) = pin.manifest.edits
    assert (edit.before, edit.fork.text, edit.verdict) == ("Refund 4", "Refund 40", "validated")
    failure, repaired = pin.runs()
    assert (failure.id, failure.status, repaired.status) == (run, "failed", "passed")
    assert story(replay(scenario, repaired)) == story(repaired)

    later = cli("record", scenario, "--json").json["run"]
    assert cli("pin", "--json").json["pins"][0]["run"] == later
    assert len([*Path("pins").iterdir()]) == 2
    assert "holds another pinned case" in cli("pin", later, "--name", folder.name).stderr


def test_a_pin_never_forgets_that_its_run_passed(cli):
    cli("record", write_app("def app(task): return 'refunded 40.'", expect=None))
    write_app("def app(task): return 'refunded 400.'")
    assert cli("pin", "--name", "p", "--json").json["pins"][0]["status"] == "passed"
    assert cli("regress", "pins", "--offline").code == 1

    journal = Path("pins/p/run.jsonl")
    journal.write_text(journal.read_text()[:-20])
    result = cli("regress", "pins", "--offline")
    assert (result.code, "run.jsonl is cut off" in result.stdout) == (2, True)


def test_what_would_make_no_test_is_refused(cli):
    assert "There are no runs" in cli("pin").stderr
    run = record(write_app("def app(task): return task"))
    assert cli("pin", "--name", "../up").code == 2
    Store().add(run.model_copy(update={"status": "error", "problem": "outage"}))
    assert "says nothing about the app" in cli("pin").stderr
    Path("log.json").write_text(json.dumps([{"role": "user", "content": "Hi"}]))
    assert "imported log" in cli("pin", "log.json").stderr
    assert not Path("pins").exists()


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("in /app/x.py and /app.", "in A/x.py and A."),
        ("/app/data/y", "B/y"),
        (r'"one\n/app/x" file:///app/x', r'"one\nA/x" file://A/x'),
        ("/apple /app.py /app-2 https://host/app ./app", None),
    ],
)
def test_only_whole_paths_are_moved(text, moved):
    assert path_replacer({"/app": "A", "/app/data": "B", "/": "C"})(text) == (moved or text)


def test_a_pattern_that_is_added_before_pinning_masks_numbers_too(cli):
    source = """
import dover

@dover.tool
def charge(card):
    return {"card": card}

def app(task):
    charge(4111111111111111)
    return "refunded 40."
"""
    record(write_app(source))
    write_app(source, redact=[r"\d{16}"])
    assert cli("pin").code == 0
    assert "4111111111111111" not in everything_in("pins")
    assert cli("regress", "pins", "--offline").code == 0


def pinned_with_an_edit(cli):
    """A failed run, pinned with an edit whose investigation is gone. Gives a way to add another."""
    scenario = write_app("def app(task): return task", task="refunded 4.")
    run = cli("record", scenario, "--json").json["run"]

    def validate(text):
        fork = Fork(step=0, text=text)
        replay = Store().load(run).model_copy(update={"id": f"e{len(text)}", "status": "passed"})
        Store().add(replay.model_copy(update={"parent": run, "fork": fork}))
        found = untried(replay, fork).model_copy(
            update={"run": run, "verdict": "validated", "edited_runs": [replay.id]}
        )
        made = HandExperiment(number=1, created=datetime.now(UTC), repeat=1, result=found)
        return HandExperiments(Store().home).save(made)

    gone = validate("refunded 40.")
    folder = Path(cli("pin", run, "--json").json["pins"][0]["path"])
    gone.unlink()
    return run, folder, validate


def contents(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_pinning_again_keeps_the_edit_and_replaces_it_only_when_told(cli):
    run, folder, validate = pinned_with_an_edit(cli)
    before = contents(folder)
    assert cli("pin", run, "--json").json["pins"][0]["edited_steps"] == [0]
    assert contents(folder) == before

    validate("I refunded 40.")
    refused = cli("pin", run)
    assert (refused.code, contents(folder)) == (2, before)
    assert "holds a validated edit of step 0" in refused.stderr
    assert cli("pin", run, "--force").code == 0
    pin = Pin.read(folder)
    assert pin.manifest.edits[0].fork.text == pin.runs()[1].fork.text == "I refunded 40."


def test_pinning_again_keeps_what_was_changed_by_hand(cli):
    run, folder, _ = pinned_with_an_edit(cli)
    write_app("def app(task): return task", task="refunded 4.", timeout=50)
    assert cli("pin", run).code == 0  # Nobody has touched the copy, so it follows the scenario.
    document = json.loads((folder / "pin.json").read_text())
    assert document["scenario"]["timeout"] == 50

    document["ticket"], document["scenario"]["timeout"] = "SHOP-12", 5
    (folder / "pin.json").write_text(json.dumps(document))
    journal = folder / "run.jsonl"
    journal.write_text(updated := journal.read_text().replace("refunded 4.", "refunded 5."))
    assert cli("pin", run).code == 0
    assert json.loads((folder / "pin.json").read_text()) == document
    assert journal.read_text() == updated

    write_app("def app(task): return task", task="refunded 4.", timeout=60)
    assert "may have been changed by hand" in cli("pin", run).stderr
    assert json.loads((folder / "pin.json").read_text()) == document


def test_a_mended_run_takes_the_place_of_a_failure_whose_edit_is_set_aside(cli):
    run, folder, _ = pinned_with_an_edit(cli)
    before = contents(folder)
    mended = {"id": "mended", "parent": run, "version": "patched", "status": "passed"}
    Store().add(Store().load(run).model_copy(update=mended))
    warning = cli("pin", "mended").stderr
    assert [each.id for each in Pin.read(folder).runs()] == ["mended"]
    assert contents(Path(warning.partition("It is kept in ")[2].strip().rstrip("."))) == before


def test_with_no_argument_the_newest_recording_or_validated_change_is_pinned(cli):
    store, archive = Store(), Verifications(Store().home)
    failure = record(write_app("def app(task): return task", task="refunded 4."))
    mended = {"id": "mended", "parent": failure.id, "version": "patched", "status": "passed"}
    store.add(failure.model_copy(update=mended))

    def verified(name, passing_run):
        made = {"id": name, "created": datetime.now(UTC), "against": "HEAD", "diff": ""}
        return archive.save(Verification(**made, files=[], passing_run=passing_run))

    def pinned():
        return cli("pin", "--json").json["pins"][0]["run"]

    os.utime(verified("1", "mended"), (0, 0))
    assert pinned() == failure.id
    verified("2", "mended")
    assert pinned() == "mended"
    verified("3", None)  # The code has changed again, so the earlier pass says nothing of it.
    assert pinned() == failure.id


def test_a_damaged_verification_does_not_keep_the_last_recording_from_being_pinned(cli):
    (file := Verifications(Store().home).file("20260101-000000-00000")).parent.mkdir(parents=True)
    file.write_text("{")
    run = record(write_app("def app(task):\n    return task\n", task="hi", expect="hi"))

    assert cli("pin", "--json").json["pins"][0]["run"] == run.id


def test_a_mended_run_keeps_a_copy_of_a_failure_that_only_its_pin_holds(cli):
    failure = record(write_app("def app(task): return task", task="refunded 4."))
    before = contents(Path(cli("pin", "--json").json["pins"][0]["path"]))
    Store().remove(failure.id)
    Store().add(failure.model_copy(update={"id": "mended", "version": "new", "status": "passed"}))
    assert f"the only recording of run {failure.id}" in cli("pin", "mended").stderr
    assert [*map(contents, Path(".dover/replaced").iterdir())] == [before]


def test_an_update_that_records_anew_keeps_a_copy_of_the_edit(cli):
    _, folder, _ = pinned_with_an_edit(cli)
    before = contents(folder)
    write_app("def app(task): return 'refunded 40.'", task="refunded 4.")
    assert "Both are kept in .dover/replaced/" in cli("regress", "pins", "--update").stdout
    assert Pin.read(folder).manifest.edits == []
    assert [*map(contents, Path(".dover/replaced").iterdir())] == [before]
