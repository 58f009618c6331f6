"""Measure the locators that need no model, on logs that the ranker was not trained on."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from corpus import TRAINED_ON, Data, from_command_line, train

from dover.locators import rank, rules
from dover.locators.bench import BASELINES, Labelled, Marks, mark, summarise
from dover.locators.ranker import Ranker
from dover.locators.reading import Reading

FOLDS = 5
# Settings were compared on the splits from seeds 0 and 1, so those are not reported.
SEEDS = (10, 11, 12)
LEARNED = ("ranker", "combined")


def marks(logs: list[Labelled], method: str, ranker: Ranker | None = None) -> list[Marks]:
    return [mark(log, rank(log.run, method, ranker=ranker)) for log in logs]


def folds(data: Data, seed: int) -> Iterator[tuple[set[str], Ranker]]:
    """Each fold's questions, and a ranker that was trained without them."""
    questions = sorted({log.label.question_id for logs in data.sets.values() for log in logs})
    order = random.Random(seed).sample(questions, len(questions))
    for fold in range(FOLDS):
        held = set(order[fold::FOLDS])
        known = (log for name in TRAINED_ON for log in data.sets[name])
        yield held, train([log for log in known if log.label.question_id not in held])


def cross_validated(data: Data) -> dict[tuple[str, str], list[Marks]]:
    """Each log's marks, averaged over several splits that keep a question's logs together."""
    seen = defaultdict(lambda: defaultdict(Counter))
    for seed in SEEDS:
        for held, ranker in folds(data, seed):
            for name, logs in data.sets.items():
                tested = [log for log in logs if log.label.question_id in held]
                for method in LEARNED:
                    for log, got in zip(tested, marks(tested, method, ranker), strict=True):
                        seen[name, method][log.name].update({k: float(v) for k, v in got.items()})
    return {
        key: [{name: total / len(SEEDS) for name, total in each.items()} for each in logs.values()]
        for key, logs in seen.items()
    }


def transferred(data: Data, sources: list[str], target: str) -> dict[str, list[Marks]]:
    """Marks on one set, after training on the other questions of other sets."""
    asked = {log.label.question_id for log in data.sets[target]}
    known = [log for name in sources for log in data.sets[name]]
    ranker = train([log for log in known if log.label.question_id not in asked])
    return {method: marks(data.sets[target], method, ranker) for method in LEARNED}


def alarms(data: Data) -> dict[str, dict[str, int]]:
    """How many tau-bench runs have a strong finding. In one that passed, it is likely false."""
    counts = defaultdict(Counter)
    for run in data.tau:
        strong = {found.rule for found in rules.find(Reading(run)) if found.weight >= 0.5}
        counts[run.status].update(["runs", *sorted(strong), *["any rule"] * bool(strong)])
    return {status: dict(found) for status, found in counts.items()}


def main() -> None:
    data = from_command_line(__doc__)
    folded = cross_validated(data)
    algorithm, hand, tau = TRAINED_ON
    others = {algorithm: [hand], hand: [algorithm]}
    result = {}
    for name, logs in data.sets.items():
        rows = {baseline: list(map(guess, logs)) for baseline, guess in BASELINES.items()}
        rows |= {method: marks(logs, method) for method in ("graph", "rules")}
        rows |= {f"{method}, cross-validated": folded[name, method] for method in LEARNED}
        sources = others.get(name, [algorithm, hand])
        for chosen in [sources, [*sources, tau]] if name in others else [sources]:
            for method, got in transferred(data, chosen, name).items():
                rows[f"{method}, trained on {' and '.join(chosen)}"] = got
        result[name] = {"n": len(logs)} | {row: rounded(got) for row, got in rows.items()}
    result["tau-alarms"] = alarms(data)
    write("accuracy.json", result)


def write(file: str, result: dict[str, dict]) -> None:
    """JSON with a line for each row, beside this script."""
    lines = [
        f" {json.dumps(name)}: {{\n"
        + ",\n".join(f"  {json.dumps(row)}: {json.dumps(value)}" for row, value in rows.items())
        + "\n }"
        for name, rows in result.items()
    ]
    Path(__file__).with_name(file).write_text("{\n" + ",\n".join(lines) + "\n}\n")


def rounded(got: list[Marks]) -> dict[str, list[float]]:
    """Each measure as its value, and the two ends of its 95% interval."""
    return {k: [round(x, 3) for x in (e.value, e.low, e.high)] for k, e in summarise(got).items()}


if __name__ == "__main__":
    main()
