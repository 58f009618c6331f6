"""Nothing is lost and nothing is left running, however a run ends."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from dover.budget import Meter, Spend
from dover.scenario import Budget
from dover.trace.model import Fork
from dover.trace.store import Store
from tests.runtime.desk import CLIENT
from tests.support.apps import record, replay, runner_for, story, write_app

STUCK = """
import dover, subprocess, sys, time

def linger():
    child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(120)"],
                             start_new_session=True)
    pids = os.path.join(os.path.dirname(os.environ["DOVER_HOME"]), "pids")
    with open(f"{pids}.new", "w") as file:
        file.write(f"{os.getpid()} {child.pid}")
    os.rename(f"{pids}.new", pids)
    time.sleep(120)

mode = dover.tool("mode")(lambda: os.environ.get("MODE", "done"))

def app(task):
    match mode():
        case "hang":
            linger()
        case "die":
            os.kill(os.getpid(), 9)
    return "done"
"""


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def all_gone():
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return not any(alive(int(pid)) for pid in Path("pids").read_text().split())


def start_dover(*args):
    command = [sys.executable, "-m", "dover", *map(str, args)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, **pipes)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
def test_a_killed_dover_keeps_its_steps_and_leaves_no_process(monkeypatch, how):
    monkeypatch.setenv("MODE", "hang")
    process = start_dover("record", write_app(STUCK))
    eventually(Path("pids").exists)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    eventually(all_gone)
    run = Store().find("last")
    assert (story(run)[1], run.problem) == (("app", "tool", "hang"), "interrupted")


@pytest.mark.slow
def test_a_fork_that_hangs_is_stopped_with_its_children():
    run = record(write_app(STUCK))
    fork = replay(write_app(STUCK, timeout=3), run, Fork(step=1, text="hang"))
    assert (fork.status, fork.stopped, all_gone()) == ("failed", True, True)


def test_a_fork_that_hangs_gets_only_a_share_of_the_budget():
    run = record(path := write_app(STUCK))
    meter = Meter(Budget(seconds=1), Spend(seconds=-600))  # The credit covers a slow machine.
    fork = replay(path, run, Fork(step=1, text="hang"), meter=meter)
    assert (fork.status, "did not end in" in fork.error) == ("failed", True)


def test_the_budgets_last_second_stops_a_fork_with_its_children(server):
    # The call that uses up the time comes only once the child has started and its id is written.
    source = CLIENT + STUCK.replace(", pids)\n", ', pids)\n    ask("Wait.")\n')
    run, meter = record(path := write_app(source)), Meter(Budget())

    def use_up_the_time(call):
        meter.budget = Budget(seconds=1e-6)
        return "ok"

    server.script = use_up_the_time
    fork = replay(path, run, Fork(step=1, text="hang"), meter=meter)
    assert (fork.problem, "seconds ran out" in fork.error, all_gone()) == ("budget", True, True)


def test_a_fork_that_dies_is_a_failure_and_others_go_on_beside_one_that_hangs():
    run = record(path := write_app(STUCK))
    with ThreadPoolExecutor() as pool, runner_for(path, jobs=2) as runner:
        hanging = pool.submit(runner.replay, run, Fork(step=1, text="hang"))
        eventually(Path("pids").exists)
        assert "killed by signal 9" in runner.replay(run, Fork(step=1, text="die")).error
        assert (runner.replay(run).output, hanging.done()) == ("done", False)
    assert (hanging.result().problem, all_gone()) == ("interrupted", True)


def test_a_fork_that_loops_is_stopped(server):
    path = write_app(CLIENT + "def app(task):\n    while ask('Go.', task).content != 'ok': pass")
    run = record(path)
    server.script = lambda call: "again"
    fork = replay(path, run, Fork(step=1, text="again"), meter=Meter(Budget(model_calls=5)))
    assert (fork.problem, len(server.calls)) == ("budget", 6)
    assert "it loops" in replay(path, run, Fork(step=1, text="again")).error


def test_a_full_disk_keeps_every_finished_step():
    path = write_app("""
        import dover, resource, signal
        page = dover.tool("page")(lambda n: f"{n} " * 2000)

        def app(task):
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
            return [page(n) for n in range(9)]
    """)
    run = record(path)
    assert (run.problem, "Free some space" in run.error) == ("interrupted", True)
    assert [step.text[0] for step in Store().load(run.id).steps[1:]] == ["0", "1", "2"]


def test_two_processes_share_a_store():
    path = write_app(STUCK, expect={"equals": "done"})
    processes = [start_dover("record", path, "--json") for _ in range(2)]
    ids = [json.loads(process.communicate()[0])["run"] for process in processes]
    assert sorted(Store().ids()) == sorted(ids)
    assert [Store().load(name).status for name in ids] == ["passed"] * 2


@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_each_run_has_a_fresh_process_and_fresh_random_numbers(monkeypatch, start):
    monkeypatch.setenv("DOVER_START", start)
    path = write_app("import random\napp = lambda task: f'{os.getpid()} {random.random()}'")
    words = [word for _ in range(2) for word in record(path).output.split()]
    assert len({*words, str(os.getpid())}) == 5
