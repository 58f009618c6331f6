"""Count the replays that `dover debug` needs for the same failures under each ranker."""

import argparse
import json
from math import sqrt
from pathlib import Path
from random import Random
from statistics import fmean, stdev

from accuracy import RANKERS, Failure, rankers, read, save
from generate import scenario_for, serving

from dover.budget import Meter
from dover.experiments.pool import RunPool
from dover.findings import CaseFindings
from dover.investigate.context import Context
from dover.investigate.phases import investigate_case
from dover.investigate.search import Search
from dover.runner import Runner
from dover.trace.store import Store, new_id


class Remembering:
    """Charges for every replay, but runs each distinct one once: the model is deterministic."""

    jobs = 1

    def __init__(self, runner: Runner) -> None:
        self.runner, self.known, self.cancel = runner, {}, runner.cancel

    def replay(self, run, fork=None, *, meter):
        meter.take_replay()
        key = repr((fork, [step.text for step in run.steps]))
        if key not in self.known:
            self.known[key] = self.runner.replay(run, fork)
        return self.known[key].model_copy(update={"id": new_id()})


def investigate(failure: Failure, choose, work: Path) -> dict:
    """With no debugger model, and no passing run of the task at hand."""
    scenario, store = scenario_for(failure.app, work), Store(work / "store")
    run = store.load(failure.log.name.removesuffix(".json"))
    replays, rows = Remembering(Runner(scenario, store)), {}
    for name in RANKERS:
        # Replays are what is measured, so the clock must not end an investigation.
        meter = Meter(scenario.budget.model_copy(update={"seconds": 1e9}))
        case, pool = scenario.case_for(run), RunPool(replays, meter)
        found = CaseFindings(name=case.name, run=run.id)
        context = Context(scenario, case, pool, ranker=choose(name, failure))
        investigate_case(Search(context, run), found)
        cause = found.root_cause and found.root_cause.step
        rows[name] = {"replays": meter.spent.replays, "right": cause == failure.log.label.step}
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that generate.py filled")
    parser.add_argument("--count", type=int, default=10, help="failures of each app")
    args = parser.parse_args()
    failures = read(args.work)
    choose, done = rankers(failures, args.work), []
    (args.work / "investigations").mkdir(exist_ok=True)
    with serving():
        for app in sorted({f.app for f in failures}):
            own = [f for f in failures if f.app == app]
            for failure in Random(0).sample(own, len(own))[: args.count]:
                path = args.work / "investigations" / failure.log.name
                if not path.exists():
                    path.write_text(json.dumps(investigate(failure, choose, args.work)))
                done.append(json.loads(path.read_text()))

    def summary(name):
        saved = [rows["shipped"]["replays"] - rows[name]["replays"] for rows in done]
        return {
            "replays": round(fmean(rows[name]["replays"] for rows in done), 2),
            "saved": round(fmean(saved), 2),
            "95% margin": round(1.96 * stdev(saved) / sqrt(len(saved)), 2),
            "right step": sum(rows[name]["right"] for rows in done),
        }

    save("replays.json", {"n": len(done), "rankers": {name: summary(name) for name in RANKERS}})


if __name__ == "__main__":
    main()
