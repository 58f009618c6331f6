import json
from pathlib import Path

import pytest

from dover.errors import BadInput
from dover.findings import Archive, words

FROZEN = Path(__file__).parents[1] / "fixtures" / "findings" / "v1.json"


@pytest.fixture
def found(tmp_path):
    return Archive(tmp_path).find(str(FROZEN))


def test_the_first_format_is_still_read(found):
    case = found.cases[0]
    assert (found.outcome, case.root_cause.agent) == ("explained", "planner")
    assert (str(case.repair.edited), case.lasting_fix.breaks) == ("4/4", ["twelve"])


def test_what_is_saved_is_found_by_its_id_and_by_its_runs(found, tmp_path):
    archive = Archive(tmp_path)
    archive.save(found)
    assert archive.find("last") == archive.find(found.id[:8]) == found
    assert archive.about(found.cases[1].run) == found


@pytest.mark.parametrize(
    ("change", "said"), [({"version": 2}, "Upgrade"), ({"cases": 3}, "not an investigation")]
)
def test_a_newer_or_damaged_file_is_refused(tmp_path, change, said):
    (path := tmp_path / "f.json").write_text(json.dumps(json.loads(FROZEN.read_text()) | change))
    with pytest.raises(BadInput, match=said):
        Archive(tmp_path).find(str(path))


def test_an_unexplained_failure_outranks_one_that_could_not_be_told(found):
    assert found.exit_code == 0
    found.cases[0].outcome, found.cases[0].problem = "unexplained", "The endpoint is down."
    assert found.exit_code == 3
    found.cases[1].outcome = "unexplained"
    assert found.exit_code == 1


def test_the_command_that_applies_a_fix_is_quoted_and_warns_of_what_it_breaks(found):
    case = found.cases[0]
    case.lasting_fix.patch_folder, case.lasting_fix.patch_file = "/my app", "/my app/a b.patch"
    assert words.next_steps(case)[0] == (
        "git -C '/my app' apply '/my app/a b.patch'",
        "apply the lasting fix, which breaks 1 task",
    )
    assert words.next_steps(case, Path("/my app"))[0][0] == "git apply 'a b.patch'"
