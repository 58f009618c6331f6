"""Test whether the injected failures would help the shipped ranker on the public logs."""

import sys
from collections import defaultdict
from pathlib import Path
from random import Random
from statistics import fmean

from accuracy import read, save

sys.path.append(str(Path(__file__).resolve().parents[1] / "locate"))

from corpus import TRAINED_ON, from_command_line, train

from dover.locators import rank
from dover.locators.bench import mark

FOLDS = 5
SEED = 10
ADDED = (0, 200, 1000)


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit("usage: real_logs.py WORK WHO_AND_WHEN TAU_JSON")
    injected = [failure.log for failure in read(Path(sys.argv.pop(1)))]
    Random(SEED).shuffle(injected)
    sets = from_command_line(__doc__).sets
    questions = sorted({log.label.question_id for logs in sets.values() for log in logs})
    order = Random(SEED).sample(questions, len(questions))
    result = {name: {"n": len(logs)} for name, logs in sets.items()}
    for added in ADDED:
        right = defaultdict(list)
        for fold in range(FOLDS):
            held = set(order[fold::FOLDS])
            real = [g for name in TRAINED_ON for g in sets[name] if g.label.question_id not in held]
            ranker = train([*real, *injected[:added]])
            for name, logs in sets.items():
                tested = (log for log in logs if log.label.question_id in held)
                right[name] += [
                    mark(g, rank(g.run, "ranker", ranker=ranker))["step"] for g in tested
                ]
        for name, hits in right.items():
            result[name][f"{added} added"] = round(100 * fmean(hits), 1)
    save("real_logs.json", {"top 1": result})


if __name__ == "__main__":
    main()
