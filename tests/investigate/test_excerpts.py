from pathlib import Path

import pytest

from dover.investigate.excerpts import excerpt_of
from dover.project.versions import Version
from dover.trace.model import Effect, Location, Run, Step
from dover.trace.redact import Redactor
from dover.trace.store import Store

SOURCE = 'KEY = "hunter2-hunter-two"\r\n\x0c\r\ndef total():\r\n    return 1\r\n'


def excerpt(file, line, controls=()):
    for run_id, at in [("failure", line), ("control", 3)]:
        location, effect = Location(file=file, line=at), Effect(key="tool")
        step = Step(index=0, agent="a", kind="tool", text="", location=location, effect=effect)
        Store().add(Run(id=run_id, steps=[step]))
    mask = Redactor(env={"SHOP_KEY": "hunter2-hunter-two"})
    return excerpt_of(Store(), "failure", 0, controls, Version(Path("app").absolute()), mask)


@pytest.fixture(autouse=True)
def _files():
    Path("app").mkdir()
    for name in ("app/app.py", "app/.env", "outside.py"):
        Path(name).write_bytes(SOURCE.encode())


def test_an_excerpt_is_masked_and_follows_a_line_that_has_moved():
    found = excerpt("app.py", 40, ["control"])
    assert (found.first_line, found.location.line) == (1, 3)
    assert found.lines == ['KEY = "[secret:SHOP_KEY]"', "", "def total():", "    return 1"]


@pytest.mark.parametrize(
    ("file", "line"), [("app.py", 5), ("gone.py", 1), (".env", 1), ("../outside.py", 1)]
)
def test_only_lines_of_the_projects_source_are_shown(file, line):
    assert excerpt(file, line) is None
