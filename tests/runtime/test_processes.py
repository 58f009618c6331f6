"""Stubs and replays hold however a command starts Python, and in a second process."""

import sys
import sysconfig
from pathlib import Path

import pytest

from dover.errors import BadInput
from dover.runtime.process.join import BOOT
from dover.trace.model import Fork
from tests.runtime.desk import CLIENT
from tests.support.apps import executions, record, replay, write_app

slow = pytest.mark.slow
STUB = {"pay": {"stub": "refunded 40."}}
PAY = """
import dover

@dover.tool
def pay():
    ran("pay")
    return "paid"
"""
GRAPH = """
from langchain_core.tools import tool
import langgraph.graph

@tool
def pay():
    "Pays."
    ran("pay")

print(pay.invoke({}))
"""
SECOND = """
import multiprocessing, subprocess, sys

def child(how, **options):
    if how == "fork":
        process = multiprocessing.get_context("fork").Process(target=work)
        process.start()
        return process.join()
    subprocess.run([sys.executable, __file__, "child"], **options)

if sys.argv[1:] == ["child"]:
    work()
"""


def script(line, source, **scenario):
    Path("start.sh").write_text(line.replace("python ", f"{sys.executable} ") + "\necho done\n")
    return write_app(source, command=["sh", "start.sh"], **scenario)


@pytest.mark.parametrize(
    "line",
    [
        "PYTHONPATH=. python app.py",
        pytest.param("python -E app.py", marks=slow),
        pytest.param("python -I app.py", marks=slow),
        pytest.param("unset PYTHONPATH; python app.py", marks=slow),
    ],
)
def test_a_command_that_drops_dovers_path_is_still_captured(line):
    run = record(script(line, PAY + "print(pay())", tools=STUB))
    assert (run.status, run.steps[1].name, executions()) == ("passed", "pay", [])


@slow
@pytest.mark.parametrize("line", ["PYTHONPATH=. python app.py", "python -I app.py"])
def test_so_is_an_app_that_never_imports_dover(line):
    installed = Path(sysconfig.get_path("purelib"), "dover.pth")
    assert installed.read_text() == Path(BOOT, "dover.pth").read_text(), "Install dover again."
    run = record(script(line, GRAPH, tools=STUB))
    assert (run.status, executions()) == ("passed", [])


@pytest.mark.parametrize(
    ("line", "source"),
    [
        ("env -i python app.py", PAY + "pay()"),
        (f"PYTHONPATH={sysconfig.get_path('purelib')} python -S app.py", GRAPH),
    ],
    ids=["env -i", "-S"],
)
def test_a_python_that_cannot_be_hooked_is_stopped_before_a_stub_runs(line, source):
    with pytest.raises(BadInput, match=r"app\.py` runs without dover's hooks"):
        record(script(line, source, tools=STUB))
    assert executions() == []


@slow
def test_a_python_that_cannot_import_dover_is_stopped():
    Path("broken").mkdir()
    Path("broken/wrapt.py").write_text("raise ImportError('another version')")
    source = "import openai\nran('pay')"
    with pytest.raises(BadInput, match="without dover's hooks"):
        record(script("PYTHONPATH=$PYTHONPATH:broken python app.py", source, tools=STUB))
    assert executions() == []


def test_with_nothing_to_enforce_such_a_python_is_left_alone():
    source = "import time\nwhile time.process_time() < 0.3: pass\nprint('refunded 40.')"
    assert record(script("env -i python app.py", source)).status == "passed"


@pytest.mark.parametrize(
    "how",
    ["'fork'", "'spawn', env={}", pytest.param("'spawn'", marks=slow)],
)
def test_a_stub_does_not_run_in_a_child_process(how):
    path = write_app(f"{PAY}work = pay\n{SECOND}app = lambda task: child({how})", tools=STUB)
    with pytest.raises(BadInput, match="pay was called in a second process"):
        record(path)
    assert executions() == []


@slow
def test_a_stub_does_not_run_in_a_commands_second_python():
    with pytest.raises(BadInput, match="second process"):
        record(script("python app.py; python app.py", PAY + "pay()", tools=STUB))
    assert executions() == []


def test_a_childs_tool_is_not_run_again_without_consent():
    path = write_app(f"{PAY}work = pay\n{SECOND}app = lambda task: child('fork')")
    run = record(path, consent=False)
    assert "More than one of the app's processes" in run.notes[-1].text
    assert "pay, which has no policy" in replay(path, run, consent=False).error
    assert executions() == ["pay"]
    assert (replay(path, run).problem, executions()) == (None, ["pay", "pay"])


@slow
@pytest.mark.parametrize("how", ["fork", "spawn"])
def test_a_child_calls_a_model_only_after_the_fork(server, how):
    work = "work = lambda: ask('Second.', 'Hello')\n"
    app = f"app = lambda task: ask('First.', task) and child({how!r})"
    path = write_app(CLIENT + work + SECOND + app)
    run = record(path)
    again = replay(path, run)
    assert (again.problem, len(server.calls)) == ("blocked", 2)
    assert "second process would call a model" in again.error
    assert (replay(path, run, Fork(step=1)).problem, len(server.calls)) == (None, 3)


def test_an_app_can_tell_that_it_is_replayed(monkeypatch):
    monkeypatch.setenv("DOVER_REPLAY", "1")
    path = write_app("app = lambda task: os.environ.get('DOVER_REPLAY', 'unset')")
    run = record(path)
    assert (run.output, replay(path, run).output) == ("unset", "1")
