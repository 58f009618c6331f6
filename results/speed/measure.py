"""Time dover beside the bare app and Timefork, and weigh its journal and its memory."""

import argparse
import compileall
import itertools
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
sys.path.insert(0, str(ROOT))

from tests.support.server import Raw, ScriptedServer  # noqa: E402

APPS = {"openai": "plain", "AutoGen": "team", "LangGraph": "graph"}
DOVER = [sys.executable, "-m", "dover"]
FURTHER = 20
NUMBERS = itertools.count()


def instant(_):
    """A reply that costs the server next to nothing, so that no overhead is hidden by it."""
    text = f"Point {next(NUMBERS):06}: " + "the plan holds if the figures are checked twice. " * 4
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text},
    }
    usage = {"prompt_tokens": 50, "completion_tokens": 50, "total_tokens": 100}
    return Raw({"id": "c", "model": "gpt-4o-2024-08-06", "choices": [choice], "usage": usage})


class Bench:
    def __init__(self, server, timefork):
        self.server, self.timefork = server, timefork
        upstreams = ("OPENAI", "ANTHROPIC", "GOOGLE", "DEFAULT")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(Path.cwd()),
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "no-key-needed",
            "LANGSMITH_TRACING": "false",
            **{f"TIMEFORK_UPSTREAM_{name}": server.origin for name in upstreams},
        }

    def run(self, command, calls, watch=None):
        """Seconds taken by a command, which must make exactly `calls` model calls."""
        self.server.calls.clear()
        began = time.perf_counter()
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(command, env=self.env, stdout=log, stderr=subprocess.STDOUT)
            while watch and process.poll() is None:
                watch(process.pid)
            code, seconds = process.wait(), time.perf_counter() - began
            if code or len(self.server.calls) != calls:
                log.seek(0)
                sys.exit(f"{command} made {len(self.server.calls)} calls:\n{log.read().decode()}")
        return seconds

    def recording(self, app, steps):
        bare = script(app, steps)
        return {
            "bare": self.run(bare, steps),
            "dover": self.run([*DOVER, "record", scenario(app, steps)], steps),
            "dover, as a command": self.run([*DOVER, "record", "--", *bare], steps),
            "Timefork": self.run([self.timefork, "record", "--", *bare], steps),
        }

    def replaying(self, app):
        bare = script(app, 3)
        self.run([*DOVER, "record", scenario(app, 3)], 3)
        self.run([self.timefork, "record", "--", *bare], 3)
        one, many = (
            self.run([*DOVER, "replay", "last", "--repeat", str(n)], 0) for n in (1, 1 + FURTHER)
        )
        return {
            "bare": self.run(bare, 3),
            "dover": (many - one) / FURTHER,
            "Timefork": self.run([self.timefork, "replay", "last", "--", *bare], 0),
        }

    def peak(self, command, calls):
        """The most memory that a command and its children held together, shared pages once."""
        sums = [0]

        def watch(pid):
            with suppress(psutil.Error):
                process = psutil.Process(pid)
                family = [process, *process.children(recursive=True)]
                sums.append(sum(member.memory_full_info().pss for member in family))
            time.sleep(0.02)

        self.run(command, calls, watch)
        return max(sums)

    def weights(self, steps):
        bare = self.peak(script("long", steps), steps)
        recording = self.peak([*DOVER, "record", scenario("long", steps)], steps)
        journal = max(Path(".dover/runs").glob("*.jsonl"), key=os.path.getmtime)
        replaying = self.peak([*DOVER, "replay", "last"], 0)
        return {
            "disk": journal.stat().st_size,
            "memory, recording": recording - bare,
            "memory, replaying": replaying - bare,
        }


def script(app, steps):
    return [sys.executable, str(HERE / "apps" / f"{app}.py"), str(steps)]


def scenario(app, steps):
    settings = {"app": f"{HERE}/apps/{app}.py:app", "task": steps, "expect": {"contains": "Point"}}
    Path("scenario.json").write_text(json.dumps(settings | {"timeout": 3000}))
    return "scenario.json"


def ratios(rounds):
    """Each round ran its arms back to back, so each is set against its own bare run."""
    table = {"bare seconds": round(median(times["bare"] for times in rounds), 2)}
    for arm in list(rounds[0])[1:]:
        each = sorted(round(times[arm] / times["bare"], 3) for times in rounds)
        table[arm] = {"median": median(each), "range": [each[0], each[-1]]}
    return table


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timefork", help="the timefork command, from `pip install timefork==0.3.3`")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    for package in ("dover", "adapters"):
        compileall.compile_dir(ROOT / package, quiet=1)
    result = {"machine": f"{platform.machine()}, {os.cpu_count()} cores", "rounds": options.rounds}
    with ScriptedServer(instant) as server, tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        bench, rounds = Bench(server, options.timefork), range(options.rounds)
        bench.run([options.timefork, "init"], 0)
        for name, app in APPS.items():
            result[name] = {
                "recording 200 steps": ratios([bench.recording(app, 200) for _ in rounds]),
                "each further replay": ratios([bench.replaying(app) for _ in rounds]),
            }
            print(name, json.dumps(result[name]), flush=True)
        short, long = bench.weights(200), bench.weights(2000)
    result["2,000 steps against 200"] = {
        name: {"ratio": round(long[name] / short[name], 2), "bytes": [short[name], long[name]]}
        for name in short
    }
    print(json.dumps(result["2,000 steps against 200"]))
    (HERE / "result.json").write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    main()
