import json
import shutil
from pathlib import Path

import pytest

from dover.trace.importers import read_run
from dover.trace.store import Store
from tests.support.logs import LOGS, STORY, outline


def test_a_stored_run_goes_to_a_file(cli):
    Store().add(read_run(LOGS / "messages.json"))
    result = cli("export", "last", "--out", "out/trace.json")
    assert (result.code, result.stdout) == (0, "")
    assert "Wrote 5 steps" in result.stderr
    assert outline(read_run(Path("out/trace.json"))) == STORY


def test_a_picked_run_goes_to_standard_output_without_secrets(cli, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2")
    Path("log.json").write_text(
        json.dumps([[{"role": "user", "content": text}] for text in ("a", "é hunter2-hunter2")])
    )
    result = cli("export", "log.json", "--pick", "1")
    assert result.json["resourceSpans"]
    assert "é [secret:SHOP_TOKEN]" in result.stdout
    assert "hunter2" not in result.stdout


@pytest.mark.parametrize(("out", "cause"), [("log.json", "would overwrite"), (".", "is a folder")])
def test_a_bad_destination_is_refused(cli, out, cause):
    shutil.copy(LOGS / "messages.json", "log.json")
    result = cli("export", "log.json", "--out", out)
    assert result.code == 2
    assert cause in result.stderr
    assert read_run(Path("log.json")).origin == "messages"
