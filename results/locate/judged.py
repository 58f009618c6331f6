"""Measure the default ranking on a sample of Who&When, with a model as its judge and with none.

The model's replies are cached in --cache, so an interrupted run goes on where it stopped.
judged.json gets step numbers and figures, and no text of a log or of the model.
"""

import argparse
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from accuracy import SEEDS, folds, rounded, write
from corpus import arguments, read

from dover.llm import Llm, client
from dover.locators import rank
from dover.locators.bench import Labelled, first_worker, mark
from dover.locators.ranker import Ranker
from dover.scenario import Debugger

SAMPLE = {"algorithm-generated": 45, "hand-crafted": 33}
SEED = 0


def deal(logs: list[Labelled], urls: list[str]) -> list[str]:
    """An endpoint for each log. Loads are alike, and two logs of one question are kept apart."""
    sizes = [sum(len(step.text) for step in log.run.steps) for log in logs]
    load, asked, dealt = dict.fromkeys(urls, 0), defaultdict(set), {}
    for at in sorted(range(len(logs)), key=lambda at: -sizes[at]):
        taken = asked[logs[at].label.question_id]
        dealt[at] = url = min(urls, key=lambda url: (url in taken, load[url]))
        load[url] += sizes[at]
        taken.add(url)
    return [dealt[at] for at in range(len(logs))]


def ask(log: Labelled, url: str, ranker: Ranker, args: argparse.Namespace) -> dict:
    llm = Llm(Debugger(model=args.model, base_url=url), home=args.cache)
    rankings = {
        "no model": rank(log.run, ranker=ranker),
        "judge": rank(log.run, llm=llm, ranker=ranker),
    }
    print(log.name, "done", flush=True)
    return {
        "marks": {"first-worker": first_worker(log)}
        | {method: mark(log, ranking) for method, ranking in rankings.items()},
        "steps": {"label": log.label.step}
        | {method: ranking.suspects[0].step for method, ranking in rankings.items()},
        "unusable": llm.skipped,
    }


def figures(rows: dict[str, dict]) -> dict:
    marks = [row["marks"] for row in rows.values()]
    right = [(each["judge"]["step"], each["no model"]["step"]) for each in marks]
    return {
        "n": len(rows),
        **{method: rounded([each[method] for each in marks]) for method in marks[0]},
        "right only with the judge": right.count((True, False)),
        "right only with no model": right.count((False, True)),
        "unusable replies": sum(row["unusable"] for row in rows.values()),
        **{name: row["steps"] for name, row in sorted(rows.items())},
    }


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", required=True, nargs="+", help="the logs are shared out")
    parser.add_argument("--cache", required=True, type=Path)
    parser.add_argument("--jobs", type=int, default=8)
    parser.add_argument("--timeout", type=float, default=client.TIMEOUT, help="seconds a reply")
    args = parser.parse_args()
    client.TIMEOUT = args.timeout
    data = read(args)
    # Each log is ranked by trees that were trained without its question.
    rankers = {question: ranker for held, ranker in folds(data, SEEDS[0]) for question in held}
    sample = [
        (name, log)
        for name, size in SAMPLE.items()
        for log in random.Random(SEED).sample(data.sets[name], size)
    ]
    urls = deal([log for _, log in sample], args.base_url)
    with ThreadPoolExecutor(args.jobs) as pool:
        asked = defaultdict(dict)
        for (name, log), url in zip(sample, urls, strict=True):
            ranker = rankers[log.label.question_id]
            asked[name][log.name] = pool.submit(ask, log, url, ranker, args)
    result = {
        name: figures({log: row.result() for log, row in rows.items()})
        for name, rows in asked.items()
    }
    write("judged.json", result)


if __name__ == "__main__":
    main()
