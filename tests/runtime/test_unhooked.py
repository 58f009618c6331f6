"""Tools that dover has not hooked: a stub of one stops the run, and a replay needs consent."""

import pytest

from dover.errors import BadInput
from dover.project.tools import unhookable_stubs
from dover.scenario import load
from dover.trace.model import Fork
from tests.runtime.desk import CLIENT, DESK, model
from tests.support.apps import executions, record, replay, write_app
from tests.support.server import ToolCall

BY_HAND = DESK.replace("@dover.tool\n", "")
# With dover.tool used at large, only the run can tell what is hooked.
OPAQUE = BY_HAND + "other = dover.tool(lambda: None)\n"
STUB = {"refund": {"stub": "refunded 40."}}
REMEDY = r'(?s)refund.*`@dover\.tool\("refund"\)`'
ONE_CALL = (
    CLIENT
    + """
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {}}}]

def app(task):
    if ask("You pay.", "40", tools=TOOLS, **OPTIONS).tool_calls:
        ran("refund")
"""
)


@pytest.mark.parametrize(("source", "calls"), [(BY_HAND, 0), (OPAQUE, 1)], ids=["source", "run"])
@pytest.mark.parametrize("name", ["refund", "ref*"])
def test_a_stub_that_nothing_hooks_stops_the_run(server, source, calls, name):
    server.script = model
    with pytest.raises(BadInput, match=REMEDY):
        record(write_app(source, tools={name: {"stub": "Done."}}))
    assert (executions(), len(server.calls)) == ([], calls)


@pytest.mark.slow
def test_a_recording_whose_tool_ran_outside_capture_is_replayed_only_with_consent(server):
    server.script = model
    run = record(path := write_app(OPAQUE), consent=False)
    for fork in (None, Fork(step=1)):
        with pytest.raises(BadInput, match=REMEDY):
            replay(path, run, fork, consent=False)
    with pytest.raises(BadInput, match="would really run"):
        replay(write_app(OPAQUE, tools=STUB), run, consent=True)
    assert executions() == ["refund"]
    assert replay(write_app(OPAQUE), run, consent=lambda tools: tools == ["refund"]).steps
    assert replay(write_app(OPAQUE, tools={"refund": "rerun"}), run, consent=False).steps
    assert executions() == ["refund"] * 3


@pytest.mark.slow
def test_so_is_a_recording_that_does_not_list_such_tools(server):
    server.script = model
    run = record(path := write_app(BY_HAND))
    run.state.clear()
    with pytest.raises(BadInput, match=REMEDY):
        replay(path, run, consent=False)


@pytest.mark.slow
def test_a_tool_that_ran_after_the_last_reply_counts_but_a_forced_schema_does_not(server):
    server.script = lambda call: ToolCall(name="refund", arguments={})
    run = record(path := write_app(ONE_CALL + "OPTIONS = {}"))
    with pytest.raises(BadInput, match=REMEDY):
        replay(path, run, consent=False)
    forced = "OPTIONS = {'tool_choice': {'type': 'function', 'function': {'name': 'refund'}}}"
    run = record(path := write_app(ONE_CALL + forced))
    assert replay(path, run, consent=False).problem is None


def test_an_unhooked_tool_that_is_first_offered_after_the_fork_needs_a_policy(server):
    server.script = model
    source = BY_HAND + "app = lambda task: '400' in (plan := planner(task)) or clerk(plan)"
    run = record(path := write_app(source))
    fork = replay(path, run, Fork(step=1, text="Refund 40"), consent=False)
    assert (fork.problem, executions()) == ("blocked", [])


@pytest.mark.slow
def test_the_offline_gate_does_not_run_such_a_tool_without_yes(server, cli):
    server.script = model
    record(path := write_app(BY_HAND))
    refused = cli("regress", path, "--offline")
    assert (refused.code != 0, "@dover.tool" in refused.stdout) == (True, True)
    assert executions() == ["refund"]
    cli("regress", path, "--offline", "--yes")
    assert executions() == ["refund"] * 2


@pytest.mark.parametrize("source", [BY_HAND, OPAQUE], ids=["from source", "from a run"])
@pytest.mark.slow
def test_doctor_and_a_dry_run_name_the_stub(server, cli, source):
    server.script = model
    if source is OPAQUE:
        record(write_app(source))
    path = write_app(source, tools=STUB, debugger="none")
    assert "cannot enforce" in cli("debug", path, "--dry-run", "--json").json["tools"]["refund"]
    checks = cli("doctor", path, "--json").json["checks"]
    (found,) = (check for check in checks if check["name"] == "stubs")
    assert (found["status"], "@dover.tool" in found["fix"]) == ("failed", True)


PAY = "def pay(): ...\n"


@pytest.mark.parametrize(
    ("source", "unhookable"),
    [
        (PAY + "TOOLS = {'pay': pay}", True),
        ("import openai\n" + PAY + "TOOLS = [pay]", True),
        ("from langchain_core.tools import tool\n@tool\n" + PAY, True),
        ("import langgraph.graph\n" + PAY + "node = lambda state: pay()", True),
        ("import dover\n@dover.tool('send')\n" + PAY, True),
        ("import dover\n@dover.tool\n" + PAY, False),
        ("from dover import tool as step\n@step(name='pay')\ndef other(): ...\n" + PAY, False),
        ("import dover\n" + PAY + "pay = dover.tool(pay)", False),
        ("from langchain.agents import create_agent\n" + PAY + "create_agent('m', [pay])", False),
        ("import not_installed\n" + PAY + "not_installed.run(pay)", False),
        ("import importlib\n" + PAY + "importlib.import_module('desk').run(pay)", False),
        ("def other(): ...", False),
    ],
)
def test_the_source_shows_only_what_is_certain(source, unhookable):
    path = write_app(source + "\napp = None", tools={"pay": "stub"})
    assert unhookable_stubs(load(path)) == ["pay"] * unhookable


def test_a_tool_that_was_frozen_before_a_fork_is_found():
    source = """
        import gc
        from dover.runtime.tools import adapter_checks, instances, is_hooked

        class Tool: ...
        class Search(Tool): ...
        search = Search()
        gc.freeze()
        adapter_checks[:] = [lambda name: search in instances(Tool)]
        app = lambda task: str(is_hooked("search"))
    """
    assert record(write_app(source)).output == "True"
