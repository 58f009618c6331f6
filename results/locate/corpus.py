"""The labelled runs that the ranker is trained and measured on."""

import argparse
import json
import random
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dover.files import read_json
from dover.locators.bench import Labelled, read_folder
from dover.locators.boosting import fit
from dover.locators.ranker import Ranker
from dover.trace.importers import Label, read_runs
from dover.trace.model import Run

TRAINED_ON = ("algorithm-generated", "hand-crafted", "tau-wrong-write")
WRITES = ("book_", "cancel_", "update_", "send_")
AMOUNT = re.compile(r"(?<![\w.:,-])[1-9]\d{2,3}(?![\w:-]|[.,]\d)")


class Data(NamedTuple):
    sets: dict[str, list[Labelled]]
    tau: list[Run]


def from_command_line(description: str | None) -> Data:
    return read(arguments(description).parse_args())


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("who_and_when", type=Path, help="holds a folder for each subset")
    parser.add_argument("tau", type=Path, help="tau-bench's gpt-4o-airline.json")
    return parser


def read(args: argparse.Namespace) -> Data:
    runs = read_runs(args.tau)
    sets = {
        "algorithm-generated": read_folder(args.who_and_when / "Algorithm-Generated")[0],
        "hand-crafted": read_folder(args.who_and_when / "Hand-Crafted")[0],
        "tau-wrong-write": list(wrong_writes(runs, read_json(args.tau)[0])),
        "tau-planted": list(planted_values(runs)),
    }
    return Data(sets, runs)


def train(logs: list[Labelled]) -> Ranker:
    return fit((log.run, log.label.step) for log in logs)


def wrong_writes(runs: list[Run], records: list[dict]) -> Iterator[Labelled]:
    """Failed runs, each labelled with its first successful write that the task did not want."""
    for run, record in zip(runs, records, strict=True):
        wanted = [(act["name"], act["kwargs"]) for act in record["info"]["task"]["actions"]]
        for step, result in zip(run.steps, run.steps[1:], strict=False):
            writes = [(c.name, c.arguments) for c in step.tool_calls if c.name.startswith(WRITES)]
            if run.status == "failed" and not result.error and any(w not in wanted for w in writes):
                yield labelled(run, step.index)
                break


def planted_values(runs: list[Run]) -> Iterator[Labelled]:
    """Passing runs in which an amount is changed at one step, and in every step after it."""
    for run in runs:
        chance = random.Random(run.id)
        seen: set[str] = set()
        places = []
        for step in run.steps:
            later = " ".join(s.text for s in run.steps[step.index + 1 :] if s.kind == "model")
            amounts = set(AMOUNT.findall(step.text))
            # A model may misquote an amount; a tool can only be the first to give a wrong one.
            open_to_it = {"model": amounts, "tool": amounts - seen}.get(step.kind, set())
            places += [(step.index, a) for a in sorted(open_to_it & set(AMOUNT.findall(later)))]
            seen |= amounts
        places = [(at, amount) for at, amount in places if not amount.startswith("202")]
        if run.status == "passed" and places:
            at, amount = chance.choice(places)
            yield labelled(changed(run, at, amount, str(int(amount) + chance.randint(3, 60))), at)


def changed(run: Run, at: int, right: str, wrong: str) -> Run:
    def swap(text: str) -> str:
        return AMOUNT.sub(lambda found: wrong if found[0] == right else found[0], text)

    run = run.model_copy(deep=True)
    run.output = swap(run.output)
    for step in run.steps[at:]:
        step.text = swap(step.text)
        for call in step.tool_calls:
            call.arguments = json.loads(swap(json.dumps(call.arguments)))
    return run


def labelled(run: Run, at: int) -> Labelled:
    task = run.id.partition("-trial")[0]
    return Labelled(run.id, run, Label(agent=run.steps[at].agent, step=at, question_id=task))
