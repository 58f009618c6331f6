"""Time dover beside the bare app and Timefork, and weigh its journal and its memory.

Writes result.json, and prints the tables of README.md.
"""

import argparse
import compileall
import itertools
import json
import os
import platform
import shutil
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

from dover.trace import journal  # noqa: E402
from tests.support.server import Raw, ScriptedServer  # noqa: E402

APPS = {"openai": "plain", "AutoGen": "team", "LangGraph": "graph"}
DOVER = [sys.executable, "-m", "dover"]
FURTHER = 20
TARGETS = {"Recording 200 steps": 1.15, "Each further replay": 0.125}
GROWTH, MOST_GROWTH = "2,000 steps against 200", 12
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
        self.server, self._timefork = server, timefork
        upstreams = ("OPENAI", "ANTHROPIC", "GOOGLE", "DEFAULT")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(Path.cwd().parent),
            "OPENAI_BASE_URL": server.url,
            "OPENAI_API_KEY": "no-key-needed",
            "LANGSMITH_TRACING": "false",
            **{f"TIMEFORK_UPSTREAM_{name}": server.origin for name in upstreams},
        }

    def run(self, command, calls, watch=None, folder="."):
        """Seconds taken by a command, which must make exactly `calls` model calls."""
        self.server.calls.clear()
        began = time.perf_counter()
        with tempfile.TemporaryFile() as log:
            process = subprocess.Popen(command, cwd=folder, env=self.env, stdout=log, stderr=log)
            while watch and process.poll() is None:
                watch(process.pid)
            code, seconds = process.wait(), time.perf_counter() - began
            if code or len(self.server.calls) != calls:
                log.seek(0)
                sys.exit(f"{command} made {len(self.server.calls)} calls:\n{log.read().decode()}")
        return seconds

    def timefork(self, *words, calls):
        """It has a project of its own, so that dover does not copy its store."""
        return self.run([self._timefork, *words], calls, folder="../timefork")

    def recording(self, app):
        """The bare run lies between the two that have a target, since the machine's pace drifts."""
        bare = script(app, 200)
        return {
            "dover, as an app": self.run([*DOVER, "record", scenario(app, 200)], 200),
            "bare": self.run(bare, 200),
            "dover, as a command": self.run([*DOVER, "record", "--", *bare], 200),
            "Timefork": self.timefork("record", "--", *bare, calls=200),
        }

    def replaying(self, app, rounds):
        bare = script(app, 3)
        as_app, as_command = self.record(scenario(app, 3)), self.record("--", *bare)
        self.timefork("record", "--", *bare, calls=3)
        for _ in range(rounds):
            yield {
                "dover, as an app": self.further_replay(as_app),
                "bare": self.run(bare, 3),
                "dover, as a command": self.further_replay(as_command),
                "Timefork": self.timefork("replay", "last", "--", *bare, calls=0),
            }

    def record(self, *target):
        self.run([*DOVER, "record", *target], 3)
        return journals()[-1]

    def further_replay(self, recording):
        """Replays go one at a time, so each lasts until the next one starts."""
        self.run([*DOVER, "replay", recording, "--repeat", str(FURTHER + 2)], 0)
        second, *_, last = (journal.read(path).created for path in journals()[-FURTHER - 1 :])
        return (last - second).total_seconds() / FURTHER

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
        size = journals()[-1].stat().st_size
        replaying = self.peak([*DOVER, "replay", "last"], 0)
        return {
            "Disk": size,
            "Memory, recording": recording - bare,
            "Memory, replaying": replaying - bare,
        }


def journals():
    return sorted(Path(".dover/runs").glob("*.jsonl"), key=os.path.getmtime)


def script(app, steps):
    return [sys.executable, f"{app}.py", str(steps)]


def scenario(app, steps):
    settings = {"app": f"{app}.py:app", "task": steps, "expect": {"contains": "Point"}}
    Path("scenario.json").write_text(json.dumps(settings | {"timeout": 3000}))
    return "scenario.json"


def ratios(rounds):
    """Each round ran its arms back to back, so each is set against its own bare run."""
    table = {"bare seconds": round(median(times["bare"] for times in rounds), 2)}
    for arm in [arm for arm in rounds[0] if arm != "bare"]:
        each = sorted(round(times[arm] / times["bare"], 3) for times in rounds)
        table[arm] = {"median": median(each), "range": [each[0], each[-1]]}
    return table


def tables(result):
    """Markdown, with each figure that misses its target in bold."""
    yield f"| Against the bare run | {' | '.join(APPS)} | Target |\n|---|---|---|---|---|"
    for measure, target in TARGETS.items():
        bare, *arms = result[measure][next(iter(APPS))]
        cells = [f"{by_arm[bare]} s" for by_arm in result[measure].values()]
        yield f"| {measure}: the bare run takes | {' | '.join(cells)} | |"
        for arm in arms:
            limit = None if arm == "Timefork" else target
            cells = [cell(by_arm[arm], limit) for by_arm in result[measure].values()]
            yield f"| {arm} | {' | '.join(cells)} | {f'{limit}x' if limit else ''} |"
    yield f"\n| {GROWTH}, one run each | Ratio | At 2,000 steps | Target |\n|---|---|---|---|"
    for name, weight in result[GROWTH].items():
        ratio = f"{weight['ratio']:.1f}x"
        ratio = f"**{ratio}**" if weight["ratio"] > MOST_GROWTH else ratio
        yield f"| {name} | {ratio} | {weight['bytes'][1] / 1e6:.1f} MB | {MOST_GROWTH}x |"


def cell(figures, limit):
    middle, (low, high) = figures["median"], figures["range"]
    digits = 3 if middle < 0.5 else 2
    text = f"{middle:.{digits}f}x"
    text = f"**{text}**" if limit and middle > limit else text
    return f"{text} ({low:.{digits}f}-{high:.{digits}f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("timefork", help="the timefork command, from `pip install timefork==0.3.3`")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    timefork = Path(shutil.which(options.timefork) or options.timefork).absolute()
    for package in ("dover", "adapters"):
        compileall.compile_dir(ROOT / package, quiet=1)
    result = {"machine": f"{platform.machine()}, {os.cpu_count()} cores", "rounds": options.rounds}
    recording, replaying = (result.setdefault(measure, {}) for measure in TARGETS)
    with ScriptedServer(instant) as server, tempfile.TemporaryDirectory() as folder:
        # A private copy links what lies in the two folders above its project, as /tmp would.
        os.chdir(shutil.copytree(HERE / "apps", Path(folder, "home", "project")))
        bench = Bench(server, timefork)
        shutil.copytree(".", "../timefork")
        bench.timefork("init", calls=0)
        for name, app in APPS.items():
            print(f"Timing {name}", file=sys.stderr)
            replaying[name] = ratios(list(bench.replaying(app, options.rounds)))
            recording[name] = ratios([bench.recording(app) for _ in range(options.rounds)])
        short, long = bench.weights(200), bench.weights(2000)
    result[GROWTH] = {
        name: {"ratio": round(long[name] / short[name], 2), "bytes": [short[name], long[name]]}
        for name in short
    }
    (HERE / "result.json").write_text(json.dumps(result, indent=2) + "\n")
    print(*tables(result), sep="\n")


if __name__ == "__main__":
    main()
