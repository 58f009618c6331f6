"""Investigates the first failures of team.py on GSM8K, and then retries each at the same cost.

The model is the one that OPENAI_BASE_URL and MODEL name. Finished problems are kept in
problems.jsonl and retries.jsonl, and unfinished ones in WORK, so the same command resumes.
"""

import argparse
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, count
from pathlib import Path

from dover import pipeline
from dover.engine import Runner
from dover.findings import CaseFindings, Experiment, Tally
from dover.scenario import Scenario, load
from dover.trace.model import Fork, Run
from dover.trace.store import Store

HERE = Path(__file__).resolve().parent
PROBLEMS, RETRIES = HERE / "problems.jsonl", HERE / "retries.jsonl"

MODEL_CALLS = 42
"""The budget of one investigation. A whole run makes three calls."""
FRESH_REPLAYS = 6
AT_ONCE = 4
RESTART = Fork(step=1, resample=True)
"""A replay that serves only the task, and so is a whole new run."""

_writing = threading.Lock()


def rows(path: Path) -> dict[int, dict]:
    lines = path.read_text().splitlines() if path.exists() else []
    return {row["problem"]: row for row in map(json.loads, lines)}


def keep(path: Path, row: dict) -> None:
    with _writing, path.open("a") as file:
        print(json.dumps(row), file=file)
        print(json.dumps(row), flush=True)


def scenario_for(problem: dict, folder: Path) -> Scenario:
    settings = {
        "app": f"{HERE / 'team.py'}:solve",
        "task": problem["question"],
        "expect": {"number": int(problem["answer"].rpartition("####")[2].replace(",", ""))},
        "debugger": "none",
        "budget": {"model_calls": MODEL_CALLS, "seconds": 36_000},
        "timeout": 3600,
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "scenario.yaml").write_text(json.dumps(settings, ensure_ascii=False))
    return load(folder / "scenario.yaml")


def evidence(run: Run) -> Run:
    if run.status not in ("passed", "failed"):
        raise SystemExit(f"A run told nothing: {run.error} The same command resumes.")
    return run


def finished(store: Store) -> list[Run]:
    runs = sorted(map(store.load, store.ids()), key=lambda run: run.created)
    return [run for run in runs if run.status in ("passed", "failed")]


def whole_run(scenario: Scenario, store: Store, number: int) -> Run:
    """The run with that number, from 0, which is recorded unless the store has it."""
    done = [run for run in finished(store) if run.parent is None]
    if number < len(done):
        return done[number]
    with Runner(scenario, store) as runner:
        return evidence(runner.record(scenario.cases[0]))


def investigate(number: int, scenario: Scenario, store: Store, run: Run) -> None:
    (case,) = pipeline.investigate(scenario, pipeline.Options(runs=[run], store=store)).cases
    if case.problem:
        raise SystemExit(f"Problem {number}: {case.problem} The same command resumes.")
    row = {
        "problem": number,
        "outcome": case.outcome,
        "fix": case.repair and describe_fix(case, scenario, store),
        "experiments": [describe(experiment) for experiment in case.experiments],
        "spent": case.spent.model_dump(exclude={"seconds"}),
        "restarts": [run.status == "passed" for run in finished(store) if run.fork == RESTART],
    }
    keep(PROBLEMS, row)


def describe(experiment: Experiment) -> dict:
    tallies = {name: getattr(experiment, name) for name in ("screened", "edited", "control")}
    return experiment.model_dump(include={"agent", "proposer", "verdict"}) | {
        name: [tally.passed, tally.total] for name, tally in tallies.items() if tally
    }


def describe_fix(case: CaseFindings, scenario: Scenario, store: Store) -> dict:
    fix, run = case.repair, store.load(case.repair.run)
    with Runner(scenario, store) as runner:
        fresh = Tally.of([evidence(runner.replay(run, fix.fork)) for _ in range(FRESH_REPLAYS)])
    return {
        "agent": fix.agent,
        "proposer": case.decisive.proposer,
        "symptom": fix.symptom,
        "before": fix.before,
        "after": fix.after,
        "fresh": [fresh.passed, fresh.total],
    }


def retry(row: dict, scenario: Scenario, store: Store) -> None:
    """Whole runs until one passes, with no more model calls than the investigation made.

    The investigation's own restarts come first, so that the model need not make them again.
    """
    new = (whole_run(scenario, store, number).status == "passed" for number in count())
    outcomes = chain(row["restarts"], new)
    allowed, runs, passed = row["spent"]["model_calls"] // 3, 0, False
    while runs < allowed and not passed:
        passed, runs = next(outcomes), runs + 1
    keep(RETRIES, {"problem": row["problem"], "allowed": allowed, "runs": runs, "passed": passed})


def investigate_failures(problems: list[dict], work: Path, wanted: int) -> None:
    done, failures, jobs = rows(PROBLEMS), 0, []
    # A problem starts only when a slot is free, so that the server still has its prompt cached.
    slots = threading.Semaphore(AT_ONCE)
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for number, problem in enumerate(problems, 1):
            if failures == wanted:
                break
            if number in done:
                failures += done[number]["outcome"] != "passed"
                continue
            slots.acquire()
            scenario = scenario_for(problem, work / str(number))
            store = Store(work / str(number) / "investigation")
            if (run := whole_run(scenario, store, 0)).status == "passed":
                keep(PROBLEMS, {"problem": number, "outcome": "passed"})
                slots.release()
                continue
            failures += 1
            jobs.append(pool.submit(investigate, number, scenario, store, run))
            jobs[-1].add_done_callback(lambda _: slots.release())
    for job in jobs:
        job.result()


def retry_failures(problems: list[dict], work: Path) -> None:
    done = rows(RETRIES)

    def one(number: int, row: dict) -> None:
        if row["outcome"] != "passed" and number not in done:
            folder = work / str(number)
            retry(row, scenario_for(problems[number - 1], folder), Store(folder / "retries"))

    with ThreadPoolExecutor(AT_ONCE) as pool:
        for job in [pool.submit(one, *item) for item in sorted(rows(PROBLEMS).items())]:
            job.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k", type=Path, help="GSM8K's test.jsonl")
    parser.add_argument("work", type=Path, help="a folder for the runs, which quote the problems")
    parser.add_argument("--failures", type=int, default=20, help="how many to investigate")
    args = parser.parse_args()
    problems = [json.loads(line) for line in args.gsm8k.read_text().splitlines()]
    investigate_failures(problems, args.work.resolve(), args.failures)
    retry_failures(problems, args.work.resolve())


if __name__ == "__main__":
    main()
