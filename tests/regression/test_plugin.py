"""pytest is run as its users run it, in a process of its own."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from dover.trace.store import Store
from tests.investigate import shop
from tests.regression import office

# The shop without its SDK, which each of pytest's processes would have to import.
APP = """
import os, httpx, dover

def ask(system, text):
    messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    reply = httpx.post(url, json={"model": "app", "messages": messages})
    return reply.json()["choices"][0]["message"]["content"]

def run(task):
    plan = dover.agent("planner")(ask)("You plan refunds.", task)
    return dover.agent("clerk")(ask)("You confirm refunds.", plan)
"""
TESTS = """
import pytest
from app import run

def test_refund(dover_run):
    assert run("The customer is owed forty.") == "We refunded 40."

@pytest.fixture
def anyio_backend():
    return "asyncio"

@pytest.fixture
async def database():
    yield

@pytest.mark.anyio
async def test_small_refund(database, dover_run):
    assert run("The customer is owed twelve.") == "We refunded 12."
    assert len(dover_run.steps) == 2
"""


@pytest.fixture(autouse=True)
def _lean(monkeypatch):
    """Loading and rewriting other packages' plugins would take most of these tests' time."""
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:langsmith_plugin --assert=plain")


def run_pytest(*arguments):
    """Its output, and how each test ended."""
    command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml", *arguments]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    ended = {
        case.get("name"): next((child.get("type") or child.tag for child in case), "passed")
        for case in ElementTree.parse("junit.xml").iter("testcase")
    }
    return output, ended


def test_other_projects_import_nothing_and_keep_their_yaml():
    Path("tools.yaml").write_text("command: [false]\nexpect: 1")
    Path("test_it.py").write_text(
        "import sys\n"
        "def test_light():\n"
        "    assert [name for name in sys.modules if 'dover' in name] == ['dover_pytest']"
    )
    assert run_pytest()[1] == {"test_light": "passed"}


@pytest.mark.slow
def test_scenarios_pins_and_the_fixture_work_under_xdist(server, cli):
    server.script = shop.model
    cli("record", shop.write(APP, task="The customer is owed twelve.", expect="12"))
    cli("pin", "--name", "twelve")
    Path("test_shop.py").write_text(TESTS)
    office.write("steady", "fell", "known", folder="desk")
    Path("desk/bare.dover.yaml").write_text("{command: [sh, -c, exit]}")
    office.set_world("desk", fell="f", known="f")
    rates = {"desk/scenario.yaml::known": {"passed": 0, "total": 30}}
    Path("dover-baseline.json").write_text(json.dumps({"dover_baseline": 1, "cases": rates}))

    output, ended = run_pytest("-n", "2")

    assert ended == {
        "command": "passed",
        "steady": "passed",
        "fell": "failure",
        "known": "pytest.xfail",
        "twelve": "passed",
        "test_refund": "failure",
        "test_small_refund": "passed",
    }
    assert "dover debug desk/scenario.yaml --run r" in output
    assert "step 0, planner: Refund 4" in output
    _, _, scenario, _, run = shlex.split(re.search("Debug it with: (.*)", output)[1])
    assert Store().load(run).status == "failed"
    # The command's scenario runs the test itself, whose assertion is the check.
    mended = cli("replay", run, "--scenario", scenario, "--edit", "0=Refund 40", "--yes", "--json")
    assert (mended.json["status"], mended.json["steps"][0]["source"]) == ("passed", "edited")

    pinned = cli("pin", run, "--json").json["pins"][0]["path"]
    assert str(Path.cwd()) not in Path(pinned, "pin.json").read_text()
    shutil.rmtree(".dover")
    server.calls.clear()
    (case,) = cli("regress", pinned, "--offline", "--json").json["cases"]
    assert ("test_refund" in pinned, case["status"], server.calls) == (True, "still_failing", [])
