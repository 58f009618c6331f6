import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from dover.trace.store import Store
from tests.investigate import shop
from tests.regression import office
from tests.regression.office import cases, runs_of, statuses
from tests.support.apps import executions, write_app
from tests.support.server import Failure


def test_a_night_tells_each_kind_of_case_and_repeats_only_the_doubtful(cli):
    office.write("steady", "fell", "mended", "wobbly", "known")
    office.write_baseline(steady=29, fell=28, mended=1, wobbly=25, known=0, gone=30)
    office.set_world(fell="f", wobbly="pfppp", known="f")
    before = Path("dover-baseline.json").read_text()

    result = cli("regress", ".", "--json")

    assert statuses(result) == {
        "steady": "passing",
        "fell": "regressed",
        "mended": "fixed",
        "wobbly": "flaky",
        "known": "still_failing",
    }
    assert result.code == 1
    assert all(case["total"] == runs_of(name) for name, case in cases(result).items())
    assert runs_of("steady") == runs_of("known") == 3 < runs_of("wobbly")
    assert Path("dover-baseline.json").read_text() == before
    assert Store().load(cases(result)["fell"]["run"]).status == "failed"
    assert len(Store().ids()) == 6
    assert "the suite lacks, such as scenario.yaml::gone" in result.json["notes"][0]


def test_a_baseline_is_written_only_on_request_and_nights_add_up(cli):
    office.write("a", "b")
    office.set_world(b="f")
    first = cli("regress", "scenario.yaml")
    assert (first.code, Path("dover-baseline.json").exists()) == (1, False)
    assert "min_pass_rate of 70%" in first.stdout
    assert "dover debug scenario.yaml --run r" in first.stdout

    office.write_baseline(elsewhere=30)
    assert cli("regress", "scenario.yaml", "--update-baseline", "--runs", 5).code == 0
    kept = json.loads(Path("dover-baseline.json").read_text())["cases"]
    assert [(case["passed"], case["total"]) for case in kept.values()] == [(5, 5), (0, 5), (30, 30)]

    scenario = Path("scenario.yaml")
    scenario.write_text(scenario.read_text().replace("task: a", "task: other"))
    third = cases(cli("regress", "scenario.yaml", "--json"))
    assert (third["a"]["baseline"], third["b"]["status"]) == (None, "still_failing")
    assert [night["total"] for night in third["a"]["history"]] == [3, 5, 3]
    nights = cases(cli("regress", ".", "--history", "--json"))["b"]["history"]
    assert [night["status"] for night in nights] == ["regressed", *["still_failing"] * 2]
    assert "0/5" in cli("regress", ".", "--history").stdout


def test_a_baseline_takes_thirty_runs(cli):
    office.write("a")
    cli("regress", ".", "--update-baseline", "--baseline", "ci/rates.json")
    assert runs_of("a") == 30
    assert list(json.loads(Path("ci/rates.json").read_text())["cases"]) == ["../scenario.yaml::a"]


def test_an_outage_is_no_regression_and_no_baseline(server, cli):
    server.script = lambda call: Failure(503)
    result = cli("regress", shop.write(), "--update-baseline", "--json", "-j", 1)
    assert (result.code, *statuses(result).values()) == (3, "could_not_tell")
    assert not Path("dover-baseline.json").exists()

    office.write("fell", folder="other")
    office.set_world("other", fell="f")
    result = cli("regress", ".", "--json")
    assert (result.code, result.json["counts"]) == (1, {"regressed": 1, "could_not_tell": 1})


def test_a_case_that_loses_most_of_its_runs_does_not_pass_on_the_rest(cli):
    check = "def check(output):\n    return 1 / (len(TALLY.read_text().split()) % 3 == 0) == 1"
    office.write("a", source=office.APP + check, expect={"python": "app.py:check"})
    result = cli("regress", ".", "--json", "-j", 1)
    assert (result.code, cases(result)["a"]["passed"]) == (3, 1)


def test_a_run_that_tells_nothing_is_neither_counted_nor_kept(cli):
    source = (
        office.APP
        + """
def check(output):
    if len(TALLY.read_text().split()) == 2:
        raise OSError("no database")
    return "40." in output
"""
    )
    office.write("a", source=source, expect={"python": "app.py:check"})
    office.set_world(a="fp" + "p" * 60)
    case = cases(cli("regress", ".", "--json", "-j", 1))["a"]
    assert (case["status"], case["total"]) == ("flaky", runs_of("a") - 1)
    assert Store().load(case["run"]).status == "failed"


def test_broken_and_hanging_cases_stop_nothing(cli):
    office.write("fine", folder="fine")
    office.write("stuck", folder="stuck", timeout=0.2, min_pass_rate=0)
    office.set_world("stuck", stuck="h")
    write_app("import no_such_module", "unimportable", name="unimportable")
    Path("half.yaml").write_text("app: [\ntask: x")
    Path("compose.yaml").write_text("services:\n  web:\n    command: run\n    tasks: 1")

    result = cli("regress", ".", "--json")

    assert statuses(result) == {
        "fine": "passing",
        "stuck": "still_failing",
        "unimportable": "could_not_tell",
        "half.yaml": "could_not_tell",
    }
    assert "no_such_module" in cases(result)["unimportable"]["detail"]
    assert result.code == 2
    measured = cli("regress", "stuck", "--update-baseline", "--json", "-j", 1)
    assert "3 runs in a row did not end" in cases(measured)["stuck"]["detail"]


def test_an_app_with_a_reset_runs_alone(cli):
    source = """
    import time
    def reset(): ran("in")
    def app(task):
        time.sleep(0.05)
        ran("out")
        return "refunded 40."
    """
    office.write("a", "b", source=source, reset="app.py:reset")
    assert cli("regress", ".").code == 0
    assert executions() == ["in", "out"] * 6


@pytest.mark.parametrize("edited", [False, True])
@pytest.mark.slow
def test_an_interrupted_suite_resumes_unless_the_code_has_changed(cli, edited):
    office.write("a", "b")
    office.set_world(b="pph")
    command = [sys.executable, "-m", "dover", "regress", ".", "-j", "1"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        while runs_of("b") < 3 and process.poll() is None:
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGINT if edited else signal.SIGKILL)
    assert process.returncode == (130 if edited else -signal.SIGKILL)
    office.set_world()
    if edited:
        Path("prompts").mkdir()
        Path("prompts/clerk.txt").write_text("You pay.")

    result = cli("regress", ".", "--json")

    assert [case["total"] for case in result.json["cases"]] == [3, 3]
    assert (runs_of("a"), runs_of("b")) == ((3, 3) if edited else (0, 1))
    assert result.json["resumed"] is not edited
    assert not cli("regress", ".", "--json").json["resumed"]


def test_runs_of_a_task_whose_checks_have_changed_are_not_resumed(cli, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    Path("tasks.csv").write_text("name,task,expect\na,a,refunded 40.")
    write_app(office.APP, task=None, tasks="tasks.csv")
    office.set_world()
    with monkeypatch.context() as patch:
        patch.setattr("dover.cli.nightly.show_case", interrupt)
        assert cli("regress", ".").code == 130
    Path("tasks.csv").write_text("name,task,expect\na,a,refunded 41.")
    assert statuses(cli("regress", ".", "--json")) == {"a": "regressed"}


def test_shards_merge_with_no_case_lost_or_counted_twice(cli):
    office.write(*"abc")
    for number in (1, 2):
        flags = ["--update-baseline", "--runs", 5, "--baseline", f"{number}.unused"]
        cli("regress", ".", *flags, "--shard", f"{number}/2", "--out", f"{number}.json")
    assert [runs_of(name) for name in "abc"] == [5, 5, 5]

    merged = cli("regress", "--merge", "2.json", "1.json", "1.json", "--update-baseline", "--json")

    assert (merged.code, statuses(merged)) == (0, dict.fromkeys("abc", "passing"))
    assert [len(case["history"]) for case in merged.json["cases"]] == [1, 1, 1]
    assert len(json.loads(Path("dover-baseline.json").read_text())["cases"]) == 3
    short = cli("regress", "--merge", "1.json", "--json")
    assert (short.code, statuses(short)["shard 2/2"]) == (3, "could_not_tell")
    assert cli("regress", ".", "--shard", "9/9", "--out", "9.json").code == 0
    assert "not shards of the same" in cli("regress", "--merge", "1.json", "9.json").stderr
    Path("again.json").write_text(Path("1.json").read_text().replace('"passed": 5', '"passed": 4'))
    assert "different results" in cli("regress", "--merge", "1.json", "again.json").stderr


@pytest.mark.slow
def test_a_new_regression_is_debugged_from_its_last_passing_run(server, cli):
    server.script = lambda call: "Refund 40" if "plan" in call.system else shop.model(call)
    scenario = shop.write(budget={"replays": 30}, min_pass_rate=1)
    passing = cli("regress", scenario, "--json").json["cases"][0]["passing_run"]
    server.script = shop.model

    result = cli("regress", scenario, "--debug", "--json", "--report", "pages/night.html")

    (case,) = result.json["cases"]
    assert (result.code, case["status"]) == (1, "regressed")
    (found,) = json.loads(Path(case["report"]).with_name("findings.json").read_text())["cases"]
    first = found["experiments"][0]
    assert (passing in first["reason"], first["fork"]["text"]) == (True, "Refund 40")
    assert found["root_cause"]["agent"] == "planner"
    assert found["spent"]["replays"] <= 30
    assert f'href="./../{case["report"]}"' in Path("pages/night.html").read_text()
    assert cli("regress", scenario, "--debug", "--json").json["cases"][0]["report"] is None


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("nowhere", "does not exist"),
        (".", "no scenario or pinned case"),
        (". --offline", "no pinned case"),
        (". --shard 0/2", "names no shard"),
        (". --offline --update-baseline", "does not go with"),
        (". --out dover-baseline.json", "would overwrite"),
        ("--merge 1.json --junit 1.json", "would overwrite"),
        (". --runs 9", "goes with --update-baseline"),
        (". --baseline typo.json", "does not exist"),
    ],
)
def test_bad_input_is_refused(cli, arguments, words):
    result = cli("regress", *arguments.split())
    assert (result.code, words in result.stderr) == (2, True)
