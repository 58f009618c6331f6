"""Train a tracer with `dover train`, and test it on tasks that training never saw.

The warm start and GRPO are two commands, so that the model between them is kept. Run the script
again to go on.
"""

import argparse
import json
import os
import subprocess
from collections import Counter
from importlib.metadata import version
from math import sqrt
from pathlib import Path
from statistics import fmean, stdev

from accuracy import save

from dover.learn import examples
from dover.learn.dataset import read_evidence
from dover.learn.fitting import fit
from dover.learn.reward import reward
from dover.locators import rank, ranker, tracer
from dover.locators.bench import Labelled
from dover.rates import interval

MODEL, REPLY = "EleutherAI/pythia-14m", 40
LOGS, TESTED = "logs/support", 200
WARM_START = "--warm-start 3200 --steps 0 --learning-rate 6e-6 --test 0"
GRPO = "--warm-start 0 --steps 100 --learning-rate 1e-5"


def train(work: Path, out: str, model: str, flags: str) -> dict:
    """What `dover train` says. Its own held-out quarter serves to choose the settings."""
    if not (path := work / f"{out}.json").exists():
        command = ["dover", "train", work / "train" / LOGS, "--method", "grpo", "--model", model]
        command += ["--reply", str(REPLY), *flags.split(), "--out", work / out, "--json"]
        path.write_bytes(subprocess.check_output(command))
    return json.loads(path.read_text())


def replies(work: Path, name: str, test: list[Labelled]) -> list[str]:
    if not (path := work / f"{name}-replies.json").exists():
        opened = tracer.load(work / name)
        asked = [tracer.ask(log.run, opened.card.context).text for log in test]
        batches = (opened.replies(asked[n : n + 8]) for n in range(0, len(asked), 8))
        path.write_text(json.dumps([reply for batch in batches for reply in batch]))
    return json.loads(path.read_text())


def naming(log: Labelled, step: int) -> str:
    return str(tracer.Answer("", log.run.steps[step].agent, step))


def baselines(known: list[Labelled], test: list[Labelled]) -> dict[str, list[str]]:
    """The constant is the best on the tested logs themselves, so no other could do better."""
    ((step, _),) = Counter(log.label.step for log in test).most_common(1)
    ((agent, _),) = Counter(x.label.agent for x in test if x.label.step == step).most_common(1)

    def usual(length):
        places = Counter(log.label.step for log in known if len(log.run.steps) == length)
        return max(places, key=places.get, default=length - 1)

    def ranked(weights):
        firsts = (rank(log.run, "ranker", ranker=weights).suspects[0].step for log in test)
        return [*map(naming, test, firsts)]

    return {
        "constant": [str(tracer.Answer("", agent, step))] * len(test),
        "commonest for the length": [naming(log, usual(len(log.run.steps))) for log in test],
        "shipped ranker": ranked(ranker.load(ranker.SHIPPED)),
        "fitted ranker": ranked(fit(known)),
    }


def mark(reply: str, log: Labelled) -> dict[str, float]:
    answer, right = tracer.parse(reply), log.label
    return {
        "well formed": answer is not None,
        "agent": bool(answer and answer.agent == right.agent),
        "step": bool(answer and answer.step == right.step),
        "reward": reward(reply, right.agent, right.step),
    }


def gain(ours: list[dict], theirs: list[dict]) -> dict:
    """Log by log: the mean difference, with its 95% margin."""
    result = {}
    for name in "step", "reward":
        gaps = [a[name] - b[name] for a, b in zip(ours, theirs, strict=True)]
        result[name] = [round(fmean(gaps), 3), round(1.96 * stdev(gaps) / sqrt(len(gaps)), 3)]
    moved = Counter(a["step"] - b["step"] for a, b in zip(ours, theirs, strict=True))
    return result | {"won": moved[1], "lost": moved[-1]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="where generate.py filled `train` and `test`")
    work = parser.parse_args().work
    os.environ["OMP_NUM_THREADS"] = "1"
    train(work, "warm", MODEL, WARM_START)
    final = train(work, "tracer", str(work / "warm"), GRPO)

    given, test = (examples.read([work / part / LOGS])[0] for part in ("train", "test"))
    seen = {log.run.steps[0].text for log in given}  # Tasks are random, so a few come up twice.
    test = [log for log in test if log.run.steps[0].text not in seen][:TESTED]
    known = examples.split(given).train
    rows = baselines(known, test) | {
        "warm start": replies(work, "warm", test),
        "GRPO": replies(work, "tracer", test),
    }
    marks = {row: [*map(mark, answers, test)] for row, answers in rows.items()}
    kinds = {entry.log: entry.fault for entry in read_evidence(work / "test" / LOGS)[0]}

    def score(got):
        bounds = interval(sum(each["step"] for each in got), len(got))
        means = {name: round(fmean(each[name] for each in got), 3) for name in got[0]}
        return means | {"step interval": [round(x, 3) for x in bounds]}

    def by_fault(kind):
        kept = [n for n, log in enumerate(test) if kinds[log.name] == kind]
        return {"n": len(kept)} | {r: sum(got[n]["step"] for n in kept) for r, got in marks.items()}

    def size(logs):
        return {"logs": len(logs), "tasks": len({*map(examples.task_of, logs)})}

    pairs = ("warm start", "constant"), ("GRPO", "constant"), ("GRPO", "warm start")
    steps = final["steps"]
    result = {
        "versions": {name: version(name) for name in ("torch", "transformers")},
        "settings": {"model": MODEL, "reply": REPLY, "warm start": WARM_START, "GRPO": GRPO},
        "data": {"train": size(known), "validate": size(examples.split(given).test)}
        | {"test": size(test)},
        "validation, step": {
            "n": final["held_out"],
            "warm start": round(final["scores"]["before"]["step"], 3),
            "GRPO": round(final["scores"]["after"]["step"], 3),
        },
        "steps of GRPO whose rollouts differed": sum(step["spread"] > 0 for step in steps),
        "test": {row: score(got) for row, got in marks.items()},
        "gains": {f"{a} over {b}": gain(marks[a], marks[b]) for a, b in pairs},
        "right, by fault": {k: by_fault(k) for k in sorted({kinds[log.name] for log in test})},
    }
    save("tracer.json", result)


if __name__ == "__main__":
    main()
