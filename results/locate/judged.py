"""Ask a model to judge a sample of Who&When, and score four rankings from the same replies.

The model's replies are cached in --cache, so an interrupted run goes on where it stopped.
judged.json gets step numbers and figures, and no text of a log or of the model.
"""

import argparse
import json
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from accuracy import SEEDS, folds
from corpus import Data, arguments, read

from dover.llm import Llm, client
from dover.llm.quoting import tokens
from dover.locators import Ranking, rank, rules
from dover.locators.bench import Labelled
from dover.locators.ranker import Ranker
from dover.locators.reading import Reading
from dover.rates import interval
from dover.scenario import Debugger

SEED = 0
WHOLE, IN_PARTS = 128_000, 12_000
"""Contexts: dover's default, and one so small that a long log must be read in parts."""
METHODS = ("no model", "judge alone", "judge after rules", "judge first")


class Job(NamedTuple):
    group: str
    log: Labelled
    context: int
    turn: int
    """Picks the endpoint, so that one log's whole and its parts go to different ones."""


def sample(data: Data) -> list[Job]:
    short = random.Random(SEED).sample(data.sets["algorithm-generated"], 50)
    long = random.Random(SEED).sample(data.sets["hand-crafted"], 25)
    # Dealt out by size, so that the endpoints get like loads.
    short.sort(key=size)
    long.sort(key=size, reverse=True)
    return [
        *(Job("long", log, WHOLE, at) for at, log in enumerate(long)),
        *(Job("short", log, WHOLE, at) for at, log in enumerate(short)),
        *(
            Job("long, in parts", log, IN_PARTS, at + 1)
            for at, log in enumerate(long)
            if IN_PARTS < size(log) < 3 * IN_PARTS
        ),
    ]


def size(log: Labelled) -> int:
    return sum(tokens(step.text) for step in log.run.steps)


def after_rules(log: Labelled, plain: Ranking, judged: int | None) -> int:
    """The first step of a blend in which the judge gets 40% of what the rules leave unproven."""
    proven = rules.score([hit for hit in rules.find(Reading(log.run)) if hit.weight >= 0.2])
    claim = 0.4 * (1 - sum(share for share, _ in proven.values())) if judged is not None else 0
    return max(
        plain.suspects, key=lambda s: (1 - claim) * s.score + claim * (s.step == judged)
    ).step


def ask(job: Job, ranker: Ranker, args: argparse.Namespace) -> dict:
    url = args.base_url[job.turn % len(args.base_url)]
    llm = Llm(Debugger(model=args.model, base_url=url, context=job.context), home=args.cache)
    run, label = job.log.run, job.log.label
    alone = rank(run, "all-at-once", llm=llm).suspects
    judged = alone[0].step if alone else None
    plain, led = rank(run, ranker=ranker), rank(run, llm=llm, ranker=ranker)
    steps = (
        plain.suspects[0].step,
        judged,
        after_rules(job.log, plain, judged),
        led.suspects[0].step,
    )
    named = dict(zip(METHODS, steps, strict=True))
    print(job.group, job.log.name, "done", flush=True)
    return {
        "group": job.group,
        "log": job.log.name,
        "steps": len(run.steps),
        "label": label.step,
        "named": named,
        "right_agent": {
            method: at is not None and run.steps[at].agent.casefold() == label.agent.casefold()
            for method, at in named.items()
        },
        "top_3": {
            method: label.step in [suspect.step for suspect in ranking.suspects[:3]]
            for method, ranking in (("no model", plain), ("judge first", led))
        },
        "unusable": llm.skipped,
    }


def figures(rows: list[dict]) -> dict:
    """Each rate as its count, and the two ends of its 95% interval."""

    def rate(hits: list[bool]) -> list[float]:
        return [sum(hits), *(round(end, 3) for end in interval(sum(hits), len(hits)))]

    table = {"n": len(rows)}
    for method in METHODS:
        table[method] = {
            "step": rate([row["named"][method] == row["label"] for row in rows]),
            "agent": rate([row["right_agent"][method] for row in rows]),
        }
        if method in rows[0]["top_3"]:
            table[method]["top_3"] = rate([row["top_3"][method] for row in rows])
    return table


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
    with ThreadPoolExecutor(args.jobs) as pool:
        rows = list(
            pool.map(lambda job: ask(job, rankers[job.log.label.question_id], args), sample(data))
        )
    groups = {row["group"]: [r for r in rows if r["group"] == row["group"]] for row in rows}
    parted = {row["log"] for row in groups["long, in parts"]}
    groups["the same, whole"] = [row for row in groups["long"] if row["log"] in parted]
    summary = ",\n".join(f"  {json.dumps(k)}: {json.dumps(figures(v))}" for k, v in groups.items())
    logs = ",\n".join(f"  {json.dumps(row)}" for row in rows)
    text = f'{{\n "figures": {{\n{summary}\n }},\n "logs": [\n{logs}\n ]\n}}\n'
    Path(__file__).with_name("judged.json").write_text(text)


if __name__ == "__main__":
    main()
