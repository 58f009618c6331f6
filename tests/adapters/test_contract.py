"""What must hold whichever adapter runs the app."""

import runpy
from functools import partial
from pathlib import Path

import pytest

import dover
from dover.trace import journal
from dover.trace.model import Fork, Instructions
from dover.trace.store import Store
from tests.adapters.desks import DESKS, FIRST_RELEASE, MODULES
from tests.runtime.desk import model
from tests.support.apps import executions, record, replay, runner_for, sources, story, write_app
from tests.support.server import Failure

FROZEN = Path(__file__).parents[1] / "fixtures/journals"
STORY = [
    ("user", "task", "The customer is owed forty."),
    ("planner", "model", "Refund 400"),
    ("clerk", "model", 'refund({"amount": 400})'),
    ("clerk", "tool", "refunded 400."),
    ("clerk", "model", "Done: refunded 400."),
]
EDITS = {
    "task": Fork(step=0, text="The customer is owed 40."),
    "reply": Fork(step=1, text="Refund 40"),
    "tool call": Fork(step=2, text='refund({"amount": 40})'),
    "tool result": Fork(step=3, text="refunded 40."),
    "instructions": Fork(step=1, instructions=Instructions(agent="planner", text="Check it.")),
}

pytestmark = pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in FIRST_RELEASE else pytest.mark.slow) for n in DESKS]
)


@pytest.fixture
def desk(name, server):
    if name in MODULES:
        pytest.importorskip(MODULES[name])
    server.script = model
    return partial(write_app, DESKS[name], app="app.py:build")


def test_a_run_is_recorded_and_replayed_without_a_call(desk, server):
    run = record(path := desk())
    assert (story(run), run.status, run.notes) == (STORY, "failed", [])
    again = replay(path, run, consent=False)
    assert (story(again), set(sources(again))) == (STORY, {"served"})
    assert (len(server.calls), executions()) == (3, ["refund"])


def test_each_kind_of_edit_flips_the_run_and_only_what_follows_is_live(desk, server):
    run = record(path := desk())
    for kind, fork in EDITS.items():
        calls, refunds = len(server.calls), len(executions())
        fixed = replay(path, run, fork)
        at = "live" if fork.live else "edited"
        assert fixed.status == "passed", kind
        assert sources(fixed) == ["served"] * fork.step + [at] + ["live"] * (4 - fork.step)
        assert len(server.calls) - calls == len(fixed.live_calls)
        assert len(executions()) - refunds == (fork.step < 3)


def test_a_tool_needs_consent_and_a_stub_never_runs(desk):
    stubbed = desk(tools={"refund": {"stub": "refunded 40."}})
    run = record(stubbed)
    assert replay(stubbed, run, EDITS["reply"], consent=False).status == "passed"
    with pytest.raises(dover.BadInput, match="no policy: refund"):
        replay(desk(), run, EDITS["reply"], consent=False)
    assert executions() == []


def test_a_changed_prompt_is_named_and_nothing_goes_live(name, desk, server):
    run = record(desk())
    path = write_app(DESKS[name].replace("You pay.", "You pay late."), app="app.py:build")
    again = replay(path, run, EDITS["tool result"])
    assert (again.problem, again.diverged_at, len(server.calls)) == ("diverged", 2, 3)
    assert "+system: You pay late." in again.notes[0].diff


def test_a_call_that_does_not_fit_its_tool_is_refused_before_a_run_starts(desk):
    run = record(path := desk())
    with pytest.raises(dover.BadInput, match="does not fit its schema at amount"):
        replay(path, run, Fork(step=2, text='refund({"amount": "forty"})'))
    assert Store().ids() == [run.id]


POOLED = """
from concurrent.futures import ThreadPoolExecutor
from openai import OpenAI

pool = ThreadPoolExecutor(1)
pool.submit(int).result()  # Its thread starts outside any agent.

def audit():
    asked = [{"role": "system", "content": "You plan."}]
    OpenAI().chat.completions.create(model="m", messages=asked)
"""


def test_a_model_call_from_a_sync_tools_pool_is_its_agents(name, desk, server):
    source = POOLED + DESKS[name].replace('ran("refund")', "pool.submit(audit).result()")
    run = record(path := write_app(source, app="app.py:build"))
    assert story(run) == [*STORY[:3], ("clerk", "model", "Refund 400"), *STORY[3:]]
    assert (story(replay(path, run)), len(server.calls)) == (story(run), 4)


@pytest.mark.slow
def test_a_fork_that_kills_its_process_fails_and_the_next_goes_on(name, desk):
    source = DESKS[name].replace('ran("refund")', "amount or os._exit(7)")
    run = record(path := write_app(source, app="app.py:build"))
    runner = runner_for(path)
    died = runner.replay(run, Fork(step=1, text="Refund 0"))
    assert (died.status, died.error) == ("failed", "The app's process exited with code 7.")
    assert runner.replay(run, EDITS["tool result"]).status == "passed"


def test_a_retry_is_one_step_and_an_outage_is_no_failure(desk, server):
    troubles = [Failure(500), Failure(429)]
    server.script = lambda call: troubles.pop() if troubles else model(call)
    assert story(record(desk())) == STORY
    server.script = lambda call: Failure(401)
    assert record(desk()).problem == "outage"


def test_a_wrapped_call_is_a_run_that_can_be_forked_later(desk):
    app = runpy.run_path(str((path := desk(task=None)).with_name("app.py")))
    assert app["call"](dover.wrap(app["build"]()), STORY[0][2]) == "Done: refunded 400."
    run = Store().find("last")
    assert story(run) == STORY
    assert replay(path, run, EDITS["reply"]).status == "passed"


def test_a_version_1_journal_still_replays_and_forks(name, desk, server):
    if name not in FIRST_RELEASE:
        pytest.skip("The first release had no such adapter.")
    run = journal.read(FROZEN / f"v1_{name}.jsonl")
    assert (story(replay(desk(), run)), server.calls) == (STORY, [])
    assert replay(desk(), run, EDITS["reply"]).status == "passed"
