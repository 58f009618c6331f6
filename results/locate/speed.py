"""Time the default ranking of 130 and of 10,000 steps, each case in a process of its own."""

import argparse
import json
import os
import platform
import resource
import subprocess
import sys
from itertools import cycle, islice
from pathlib import Path
from time import process_time

from dover.locators import rank
from dover.locators.bench import read_folder
from dover.trace.delta import Delta
from dover.trace.model import Effect, Run

CASES = ("longest logs", "long log", "long recording")


def joined(runs: list[Run], size: int) -> Run:
    """The steps of many real logs, end to end."""
    said = (step for run in runs for step in run.steps if step.kind != "task")
    steps = [s.model_copy(update={"index": at}) for at, s in enumerate(islice(cycle(said), size))]
    return Run(id="long", origin="messages", task=runs[0].task, steps=steps)


def recorded(run: Run) -> Run:
    """`run` as if each call had been sent the whole history, which is the worst case."""
    base, length = None, 0
    for step, before in zip(run.steps[1:], run.steps, strict=False):
        added = json.dumps({"role": "user", "content": before.text})
        request = Delta(base=base, parts=[(0, length), added])
        step.kind, step.effect = "model", Effect(key=str(step.index), request=request)
        base, length = step.index, length + len(added)
    return run.model_copy(update={"origin": "dover"})


def measure(case: str, folder: Path, size: int) -> dict[str, float]:
    runs = [log.run for log in read_folder(folder / "Hand-Crafted")[0]]
    rank(min(runs, key=lambda run: len(run.steps)))  # Start-up: it loads the weights.
    if case == "longest logs":
        runs = [run for run in runs if len(run.steps) > 120]
    else:
        runs = [joined(runs, size) if case == "long log" else recorded(joined(runs, size))]
    times = []
    for run in runs:
        began = process_time()
        rank(run)
        times.append(process_time() - began)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return {
        "runs": len(runs),
        "most_steps": max(len(run.steps) for run in runs),
        "most_characters": max(sum(len(step.text) for step in run.steps) for run in runs),
        "slowest_cpu_seconds": round(max(times), 3),
        "peak_mb": round(peak / (2**20 if sys.platform == "darwin" else 2**10)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("who_and_when", type=Path, help="holds a folder for each subset")
    parser.add_argument("--steps", type=int, default=10_000)
    parser.add_argument("--out", type=Path, default=Path(__file__).with_name("speed.json"))
    parser.add_argument("--case", choices=CASES, help="print one case, and write nothing")
    args = parser.parse_args()
    if args.case:
        print(json.dumps(measure(args.case, args.who_and_when, args.steps)))
        return
    machine = f"{os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}"
    result = {"machine": machine}
    for case in CASES:
        command = [sys.executable, __file__, *sys.argv[1:], "--case", case]
        result[case] = json.loads(subprocess.check_output(command))
    args.out.write_text(json.dumps(result, indent=1) + "\n")
    print(args.out.read_text())


if __name__ == "__main__":
    main()
