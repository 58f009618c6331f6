import json
import random
import subprocess
import sys
from pathlib import Path

import pytest

from dover.errors import BadInput
from dover.locators import rank
from dover.locators.boosting import fit
from dover.locators.ranker import load
from tests.locators.stories import chairs, log, save, say, use

FROZEN = Path(__file__).parents[1] / "fixtures" / "ranker" / "v1.json"


def hedged(seed):
    """A run whose fault is the one step that hedges, wherever that is."""
    chance = random.Random(seed)
    fault = chance.randint(1, 8)
    lines = [f"It is {'probably' if at == fault else 'clearly'} on the left." for at in range(1, 9)]
    return log("Where is it?", *(say(chance.choice("abc"), line) for line in lines)), fault


@pytest.fixture(scope="module")
def fitted():
    return fit(map(hedged, range(40)))


def test_it_learns_what_marks_the_fault_and_says_so(fitted):
    for run, fault in map(hedged, range(100, 110)):
        first = rank(run, "ranker", ranker=fitted).suspects[0]
        assert first.step == fault
        assert first.reason.startswith('It estimates or hedges: "It is probably on the')


@pytest.mark.parametrize(
    ("tool", "writes"),
    [("send_refund", True), ("crm.deleteUser", True), ("getRefund", False), ("multiply", False)],
)
def test_a_tool_is_said_to_change_things_only_if_its_name_says_so(tool, writes):
    suspects = rank(log("Go.", use("a", tool, "Done."), say("a", "All done.")), "ranker").suspects
    assert any("changes something" in suspect.reason for suspect in suspects) == writes


def test_a_saved_ranker_loads_the_same(fitted, tmp_path):
    fitted.save(tmp_path / "mine.json")
    assert load(tmp_path / "mine.json").model_dump() == fitted.model_dump()


def test_the_ranker_in_the_home_is_used_and_named(fitted, tmp_path):
    run, _ = hedged(100)
    assert rank(run).notes == []
    fitted.save(tmp_path / ".dover" / "ranker.json")
    ranking = rank(run)
    assert ranking.suspects == rank(run, ranker=fitted).suspects
    assert ranking.notes == [f"Using the ranker in {tmp_path / '.dover' / 'ranker.json'}."]


def test_one_step_is_enough_to_train_on_but_a_task_is_not():
    run = log("Hello.", say("a", "Goodbye."))
    assert rank(run, "ranker", ranker=fit([(run, 1)])).suspects[0].score == 1
    with pytest.raises(BadInput, match="nothing to train on"):
        fit([(run, 0)])


def test_version_1_still_opens():
    suspects = rank(chairs(), "ranker", ranker=FROZEN).suspects
    # The logits are 1, 1/2 + 2, 1/3 and 1/4 - 1.
    assert [(s.step, round(s.score, 2)) for s in suspects] == [
        (2, 0.73),
        (1, 0.16),
        (3, 0.08),
        (4, 0.03),
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2, from a newer dover"),
        ({"format": "other"}, "is not a dover ranker"),
        ({"trees": [{"splits": [["size", 0]], "leaves": [1]}]}, "damaged at trees.0"),
        ({"prior": {"size": float("nan")}}, "damaged at prior.size"),
        ({"prior": {"colour": 1}}, "a feature that this dover lacks: colour"),
    ],
)
def test_a_bad_file_is_refused(change, message, tmp_path):
    (tmp_path / "bad.json").write_text(json.dumps(json.loads(FROZEN.read_text()) | change))
    with pytest.raises(BadInput, match=message):
        rank(chairs(), ranker=tmp_path / "bad.json")


def test_locating_imports_no_heavy_library(tmp_path):
    script = (
        "import atexit, sys; from dover.cli import main; atexit.register(lambda: print("
        "sorted({'numpy', 'scipy', 'openai', 'diskcache'} & set(sys.modules)))); main(sys.argv[1:])"
    )
    command = [sys.executable, "-c", script, "locate", save(tmp_path / "log.json", chairs())]
    assert subprocess.check_output(command, text=True).endswith("\n[]\n")
