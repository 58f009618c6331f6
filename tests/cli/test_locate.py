import pytest

from dover.trace.store import Store
from tests.locators.stories import chairs, log, save, say
from tests.support.server import Failure


@pytest.fixture
def path(tmp_path):
    return save(tmp_path / "log.json", chairs())


def test_it_lists_suspects_with_their_evidence(cli, path):
    result = cli("locate", path, "--top", 2)
    assert result.code == 0
    assert "1. step 2, pricer (model)" in result.stdout
    assert "17 x 46 is 782, not 742" in result.stdout
    assert "\n2. step" in result.stdout
    assert "\n3. step" not in result.stdout


def test_json_lists_every_step_unless_told_how_many(cli, path):
    suspects = cli("locate", path, "--json").json["suspects"]
    assert len(suspects) == 4
    assert list(suspects[0]) == ["step", "agent", "score", "reason"]
    assert cli("locate", path, "--json", "--top", 1).json["suspects"] == suspects[:1]


def test_a_stored_run_that_passed_is_ranked_with_a_caution(cli):
    Store().add(chairs().model_copy(update={"status": "passed"}))
    result = cli("locate", "last", "--method", "rules", "--json")
    assert (result.json["run"], result.json["method"]) == ("story", "rules")
    assert "This run passed" in result.stderr


def test_a_logs_control_codes_never_reach_the_terminal(cli, tmp_path):
    run = log("Go.", say("a\x1b[2J", "I will now \x1b]0;x\x07 go."))
    result = cli("locate", save(tmp_path / "log.json", run))
    assert result.code == 0
    assert "\x1b" not in result.stdout + result.stderr


def test_the_flags_name_a_judge_and_none_switches_it_off(cli, path, server, monkeypatch):
    server.script = lambda call: '{"reasoning": "It did not check.", "step": 3}'
    flags = "--model", "scripted", "--base-url", server.url, "--context", 4096
    judged = cli("locate", path, "-m", "all-at-once", *flags, "--json").json
    assert [suspect["step"] for suspect in judged["suspects"]] == [3]
    assert judged["tokens"] > 0
    monkeypatch.setenv("DOVER_MODEL", "other")
    assert cli("locate", path, "--model", "none", "--json").json["tokens"] == 0
    assert cli("locate", path, "--json").json["tokens"] > 0
    assert [call.body["model"] for call in server.calls] == ["scripted", "other"]


def test_only_the_default_goes_on_without_a_judge_that_is_down(cli, path, server):
    server.script = lambda call: Failure(503, {"x-should-retry": "false"})
    result = cli("locate", path, "--model", "scripted", "--json")
    assert (result.code, result.json["suspects"][0]["step"]) == (0, 2)
    assert "The judge is left out" in result.json["notes"][0]
    assert cli("locate", path, "--model", "scripted", "-m", "all-at-once").code == 3


def test_a_judge_that_names_nobody_could_not_tell(cli, path, server):
    result = cli("locate", path, "-m", "hybrid", "--model", "scripted", "--json")
    assert (result.code, result.json["suspects"]) == (3, [])
    assert "unusable" in result.stderr


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--method", "grph"], "Did you mean 'graph'?"),
        (["--method", "hybrid"], "A judge needs a model"),
        (["--ranker", "missing.json"], "does not exist"),
        (["--report", "log.json"], "would overwrite log.json"),
        (["--report", "."], "is a folder"),
        (["--context", "4096"], "No model is named"),
        (["--model", "m", "--base-url", "nowhere"], "--base-url is not a URL"),
    ],
)
def test_bad_flags_name_the_cause(cli, path, flags, message):
    result = cli("locate", path, *flags)
    assert result.code == 2
    assert message in result.stderr


def test_it_writes_a_report(cli, path, tmp_path):
    assert cli("locate", path, "--report", tmp_path / "page.html").code == 0
    assert "782" in (tmp_path / "page.html").read_text(encoding="utf-8")
