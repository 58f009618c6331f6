"""Measures how soon a long run's report opens, and how its size grows with the number of forks."""

import argparse
import json
import os
import platform
import random
import shutil
import statistics
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

from playwright.sync_api import sync_playwright

from dover.findings import CaseFindings, Experiment, Investigation, RootCause, Tally
from dover.report import write_investigation
from dover.trace.delta import Compressor
from dover.trace.model import Effect, Fork, Run, Step
from dover.trace.store import Store

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
PAINTED = "new Promise(done => requestAnimationFrame(() => setTimeout(done)))"


def conversation(name: str, length: int, variant: str = "") -> Run:
    """Four agents who each read all that was said. From halfway, `variant` changes every reply."""
    compressor, messages, steps = Compressor(), [], []
    for index in range(length):
        agent, twist = f"agent{index % 4}", variant if index >= length // 2 else ""
        text = f"Turn {index}{twist}: the total so far is {index * 7919}. " * 4
        request = compressor.add(agent, index, f'{{"messages": [{", ".join(messages)}]}}')
        effect = Effect(key=str(index), wire="chat", request=request)
        steps.append(Step(index=index, agent=agent, kind="model", text=text, effect=effect))
        messages.append(json.dumps({"role": "user", "content": text}))
    return Run(id=name, task="Add it up.", steps=steps, status="failed", output=steps[-1].text)


def timed(run: Run, clock: random.Random) -> Run:
    """No two replays take the same time, even where they say the same."""
    for step in run.steps:
        step.seconds = clock.uniform(0, 6)
    return run


def report(folder: Path, length: int, forks: int, *, distinct: bool) -> dict[str, float]:
    store, run = Store(folder), conversation("original", length)
    clock = random.Random(0)
    store.add(timed(run, clock))
    ids = [f"fork{number}" for number in range(forks)]
    alike = conversation("fork", length, " again")
    for name in ids:
        fork = conversation(name, length, f" of {name}") if distinct else alike
        store.add(timed(fork, clock).model_copy(update={"id": name, "status": "passed"}))
    step = run.steps[length // 2]
    place = {"run": run.id, "step": step.index, "agent": step.agent}
    experiment = Experiment(
        **place,
        number=1,
        kind="model",
        proposer="user",
        fork=Fork(step=step.index, text=alike.steps[step.index].text),
        before=step.text,
        edited=Tally(passed=forks, total=forks),
        edited_runs=ids,
    )
    cause = RootCause(**place, experiment=1, cause="a wrong total")
    case = CaseFindings(
        name="sum", run=run.id, outcome="explained", root_cause=cause, experiments=[experiment]
    )
    found = Investigation(id="measured", created=datetime.now(UTC), cases=[case])
    page = write_investigation(found, store, folder / "report.html")
    return {
        "report_bytes": page.stat().st_size,
        "journal_bytes": sum(store.path(name).stat().st_size for name in [run.id, *ids]),
    }


def opening(page_file: Path, length: int, repeats: int) -> dict[str, object]:
    """Seconds from navigation until every step is listed and a frame has been painted."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        times = []
        for _ in range(repeats):
            page = browser.new_page()
            began = time.perf_counter()
            page.goto(page_file.as_uri())
            page.evaluate(PAINTED)
            times.append(round(time.perf_counter() - began, 3))
            assert page.locator(".step").count() == length
            page.close()
        median = round(statistics.median(times), 3)
        return {"seconds": times, "median": median, "chromium": browser.version}


def sizes(folder: Path, length: int) -> list[dict[str, float]]:
    return [
        {"steps": length, "forks": forks, "distinct": distinct}
        | report(folder, length, forks, distinct=distinct)
        for distinct in (False, True)
        for forks in (1, 10, 80)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["size", "opening"])
    parser.add_argument("--steps", type=int, help="default: 200 for size, 2,000 for opening")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--out", type=Path, help="default: PART.json beside this script")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if args.part == "size":
            result = sizes(folder, args.steps or 200)
        else:
            length = args.steps or 2000
            result = {
                "machine": f"{platform.machine()}, {os.cpu_count()} cores",
                "steps": length,
                "forks": 20,
                **report(folder, length, 20, distinct=False),
                **opening(folder / "report.html", length, args.repeats),
            }
    out = args.out or Path(__file__).with_name(f"{args.part}.json")
    out.write_text(json.dumps(result, indent=1) + "\n")
    print(out.read_text())


if __name__ == "__main__":
    main()
