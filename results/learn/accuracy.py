"""Score fitted rankers beside the shipped one, on tasks, apps and faults that they never saw."""

import argparse
import json
from collections import Counter
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from dover.learn.dataset import read_evidence
from dover.learn.fitting import fit
from dover.locators import rank, ranker
from dover.locators.bench import Labelled, mark, random_guess, read_folder, summarise

FOLDS = 4
RANKERS = ("shipped", "own app", "unseen app", "unseen fault")


class Failure(NamedTuple):
    app: str
    fault: str
    fold: int
    log: Labelled


def read(work: Path) -> list[Failure]:
    failures = []
    for folder in sorted((work / "logs").iterdir()):
        faults = {entry.log: entry.fault for entry in read_evidence(folder)[0]}
        logs = read_folder(folder)[0]
        tasks = sorted({log.label.question_id for log in logs})
        # In the order in which they were made: their names are random.
        order = {name: place for place, name in enumerate(faults)}
        for log in sorted(logs, key=lambda log: order[log.name]):
            fold = tasks.index(log.label.question_id) % FOLDS
            failures.append(Failure(folder.name, faults[log.name], fold, log))
    return failures


def rankers(failures: list[Failure], work: Path) -> Callable[[str, Failure], ranker.Ranker | None]:
    """Gives one of RANKERS for a failure. None of them has seen a log of that failure's task."""

    @cache
    def fitted(name, app, fault=None, fold=None):
        known = {
            "own app": lambda f: f.app == app and f.fold != fold,
            "unseen app": lambda f: f.app != app,
            "unseen fault": lambda f: f.app == app and f.fault != fault and f.fold % 2 != fold,
        }[name]
        logs = [failure.log for failure in failures if known(failure)]
        key = sha256(" ".join(log.name for log in logs).encode()).hexdigest()[:16]
        if not (path := work / "rankers" / f"{key}.json").exists():
            fit(logs).save(path)
        return ranker.load(path)

    return lambda name, f: {
        "shipped": lambda: None,
        "own app": lambda: fitted(name, f.app, fold=f.fold),
        "unseen app": lambda: fitted(name, f.app),
        "unseen fault": lambda: fitted(name, f.app, f.fault, f.fold % 2),
    }[name]()


def commonest_place(failures: list[Failure]) -> list[bool]:
    """A baseline: the step most often at fault in this app's logs of the same length."""

    @cache
    def guess(app, length, fold):
        known = (f.log for f in failures if f.app == app and f.fold != fold)
        places = Counter(log.label.step for log in known if len(log.run.steps) == length)
        return max(places, key=places.get, default=length - 1)

    return [guess(f.app, len(f.log.run.steps), f.fold) == f.log.label.step for f in failures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="the folder that generate.py filled")
    work = parser.parse_args().work
    failures = read(work)
    choose = rankers(failures, work)
    marks = {
        f"{method}, {name}": [
            mark(f.log, rank(f.log.run, method, ranker=choose(name, f))) for f in failures
        ]
        for name in RANKERS
        for method in ("ranker", "combined")
    }
    right = {
        "random": [random_guess(f.log)["step"] for f in failures],
        "commonest place": commonest_place(failures),
        **{row: [each["step"] for each in got] for row, got in marks.items()},
    }

    def top_1(chosen):
        kept = [n for n, failure in enumerate(failures) if chosen(failure)]
        rows = {row: round(100 * fmean(hits[n] for n in kept), 1) for row, hits in right.items()}
        return {"n": len(kept)} | rows

    tried = [entry for folder in (work / "logs").iterdir() for entry in read_evidence(folder)[0]]
    result = {
        "faults tried": Counter(entry.outcome for entry in tried),
        "tasks": len({f.log.label.question_id for f in failures}),
        "mean steps": round(fmean(len(f.log.run.steps) for f in failures), 1),
        "top 1": top_1(lambda f: True),
        "top 1 by app": {
            a: top_1(lambda f, a=a: f.app == a) for a in sorted({f.app for f in failures})
        },
        "top 1 by fault": {
            k: top_1(lambda f, k=k: f.fault == k) for k in sorted({f.fault for f in failures})
        },
        "all": {
            row: {
                name: [round(x, 3) for x in (e.value, e.low, e.high)]
                for name, e in summarise(got).items()
                if name in ("step", "agent", "top_3")
            }
            | {"mean rank": round(fmean(1 / each["mrr"] for each in got), 2)}
            for row, got in marks.items()
        },
    }
    save("accuracy.json", result)


def save(name: str, result: dict) -> None:
    """With a line for each row."""

    def rows(value):
        if isinstance(value, dict) and all(isinstance(row, dict) for row in value.values()):
            lines = (f"  {json.dumps(key)}: {json.dumps(row)}" for key, row in value.items())
            return "{\n" + ",\n".join(lines) + "\n }"
        return json.dumps(value)

    text = ",\n".join(f" {json.dumps(key)}: {rows(value)}" for key, value in result.items())
    Path(__file__).with_name(name).write_text("{\n" + text + "\n}\n")


if __name__ == "__main__":
    main()
