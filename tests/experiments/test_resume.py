import os
from pathlib import Path

import pytest

from dover.experiments.resume import open_ledger, open_log
from dover.scenario import load
from dover.trace.model import Run
from dover.trace.store import Store
from tests.support.apps import write_app


def test_a_log_is_recalled_only_for_the_same_request_and_while_it_is_young(tmp_path):
    folder = tmp_path / "logs"
    with open_log(folder, "night", []) as log:
        log.keep(["case", 1], "first value")
        log.keep(["case", 1], "second")
    with open_log(folder, "another night", []) as log:
        assert log.earlier == {}
    with open_log(folder, "night", [], max_age=60) as log:
        assert (log.recall(["case", 1]), log.recall(["case", 2])) == (["first value", "second"], [])
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    with open_log(folder, "night", [], max_age=60) as log:
        assert log.earlier == {}


def test_a_second_command_neither_reads_nor_clears_the_log_of_one_that_is_running(tmp_path):
    with open_log(tmp_path, "night", []) as first:
        first.keep("case", "paid")
        with open_log(tmp_path, "night", []) as second:
            assert second.earlier == {}
            second.clear()
    with open_log(tmp_path, "night", []) as log:
        assert log.recall("case") == ["paid"]


def test_the_runs_between_outages_are_all_recalled():
    scenario, store = load(write_app("def app(task): ...")), Store()
    with open_ledger(store, scenario, None) as ledger:
        for run_id, problem in [("a", None), ("down", "outage"), ("b", None)]:
            store.add(run := Run(id=run_id, problem=problem))
            ledger.enter(ledger.next_slot("arm"), run)
    with open_ledger(store, scenario, None) as ledger:
        assert ledger.run_ids == ["a", "b"]
        assert [ledger.recall(ledger.next_slot("arm")).id for _ in range(2)] == ["a", "b"]


@pytest.mark.parametrize(
    ("written", "resumes"),
    [("notes.md", True), ("out.txt", True), ("tools.py", False), ("prompt.txt", False)],
)
def test_an_investigation_starts_over_for_source_but_not_for_what_apps_write(written, resumes):
    scenario, store, run = load(write_app("def app(task): ...")), Store(), Run(id="r1")
    store.add(run)
    with open_ledger(store, scenario, None) as ledger:
        ledger.enter(ledger.next_slot("arm"), run)
    Path(written).write_text("new")
    with open_ledger(store, scenario, None) as ledger:
        assert bool(ledger.recall(ledger.next_slot("arm"))) is resumes
        assert ledger.recall(ledger.next_slot("arm")) is None
