"""However a job is stopped, no worker is left behind."""

import json
import signal
import subprocess
import time
from pathlib import Path

import anyio
import psutil
import pytest

from tests.mcp.assistant import COMMAND, connect, diff_of, open_shop

pytestmark = pytest.mark.slow
SCENARIO = {"scenario": "scenario.yaml"}


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.fixture
def hang(tmp_path_factory, monkeypatch):
    """While this file exists, each run adds its process's id to it, and hangs."""
    file = tmp_path_factory.mktemp("hang") / "workers"
    monkeypatch.setenv("HANG", str(file))
    monkeypatch.setenv("TMPDIR", str(file.parent))
    open_shop()
    return file


def workers(hang):
    return [pid for pid in map(int, hang.read_text().split()) if is_alive(pid)]


@pytest.mark.anyio
async def test_the_cancel_tool_stops_each_kind_of_job(hang):
    async with connect() as assistant:
        await assistant.finish("record", **SCENARIO)
        for tool, arguments in [
            ("replay", {"from_step": 1, "repeat": 2}),
            ("verify", SCENARIO | {"patch": diff_of("[:2]", "")}),
            ("debug", SCENARIO),
            ("record", SCENARIO),
        ]:
            hang.write_text("")
            job = (await assistant.call(tool, **arguments, wait=0))["job"]
            await anyio.to_thread.run_sync(until, lambda: workers(hang))
            assert (await assistant.call("job", job=job, wait=0.2))["state"] == "running"
            assert (await assistant.call("runs"))["runs"]

            queued = await assistant.call("record", **SCENARIO, wait=0.2)
            assert "waiting for an earlier job" in queued["summary"]
            assert (await assistant.call("cancel", job=queued["job"]))["state"] == "cancelled"
            assert (await assistant.call("cancel", job=job))["state"] == "cancelled"
            assert not workers(hang)
        hang.unlink()
        assert (await assistant.finish("record", **SCENARIO))["status"] == "failed"


@pytest.mark.parametrize("way", ["cancelled", "closed", "closed with a job", "SIGTERM", "SIGKILL"])
def test_a_client_that_cancels_or_goes_away_stops_the_work(hang, way):
    hang.write_text("")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(COMMAND, text=True, **pipes) as served:

        def send(method, params, **number):
            message = {"jsonrpc": "2.0", "method": method, "params": params, **number}
            print(json.dumps(message), file=served.stdin, flush=True)

        def answer_to(number):
            return next(m for m in map(json.loads, served.stdout) if m.get("id") == number)

        hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
        send("initialize", hello | {"clientInfo": {"name": "test", "version": "1"}}, id=1)
        answer_to(1)
        send("notifications/initialized", {})
        arguments = SCENARIO | {"wait": 0 if way == "closed with a job" else 600}
        send("tools/call", {"name": "debug", "arguments": arguments}, id=2)
        until(lambda: workers(hang))
        started = [child.pid for child in psutil.Process(served.pid).children(recursive=True)]

        if way == "cancelled":
            send("notifications/cancelled", {"requestId": 2})
            until(lambda: not workers(hang))
            send("tools/call", {"name": "runs", "arguments": {}}, id=3)
            assert not answer_to(3)["result"]["isError"]
        if way.startswith("SIG"):
            served.send_signal(getattr(signal, way))
        else:
            served.stdin.close()
        assert served.wait(30) == (-9 if way == "SIGKILL" else 0)
    until(lambda: not any(map(is_alive, started)))
    if way != "SIGKILL":
        assert not [*Path(hang.parent).rglob("app.py")], "A private copy was left."
