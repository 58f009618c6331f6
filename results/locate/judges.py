"""Run the four judges on the shortest algorithm-generated Who&When logs, with a real model.

Rows that judges.jsonl already holds are kept, so a slow run can be resumed.
"""

import argparse
import json
from pathlib import Path
from tempfile import TemporaryDirectory

from dover.llm import Llm
from dover.locators import rank
from dover.locators.bench import read_folder
from dover.scenario import Debugger

JUDGES = ("all-at-once", "step-by-step", "binary-search", "hybrid")
RESULTS = Path(__file__).with_name("judges.jsonl")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("who_and_when", type=Path, help="holds a folder for each subset")
    parser.add_argument("--model", required=True)
    parser.add_argument("--base-url", required=True)
    parser.add_argument("--context", type=int, required=True)
    parser.add_argument("--logs", type=int, default=2)
    args = parser.parse_args()
    settings = Debugger(model=args.model, base_url=args.base_url, context=args.context)
    logs, _ = read_folder(args.who_and_when / "Algorithm-Generated")
    logs.sort(key=lambda log: (len(log.run.steps), sum(len(step.text) for step in log.run.steps)))

    rows = map(json.loads, RESULTS.read_text().splitlines()) if RESULTS.exists() else []
    done = {(row["log"], row["judge"]) for row in rows}
    for log in logs[: args.logs]:
        for judge in JUDGES:
            if (log.name, judge) in done:
                continue
            # A cache of its own, so that each judge pays for every question that it asks.
            with TemporaryDirectory() as home:
                llm = Llm(settings, home=Path(home))
                ranking = rank(log.run, judge, llm=llm)
            row = {
                "model": args.model,
                "log": log.name,
                "steps": len(log.run.steps),
                "label": log.label.step,
                "judge": judge,
                "named": ranking.suspects[0].step if ranking.suspects else None,
                "calls": llm.calls,
                "unusable": llm.skipped,
                "tokens": ranking.tokens,
            }
            print(row, *(suspect.reason for suspect in ranking.suspects), flush=True)
            with RESULTS.open("a") as file:
                file.write(json.dumps(row) + "\n")


if __name__ == "__main__":
    main()
