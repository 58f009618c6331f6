"""How `record` and `replay` end: what they print, and their exit code."""

from typing import NoReturn

import typer

from dover.cli.output import line, print_json, print_table, say
from dover.runner.starts import COLD_START
from dover.service.running import summarise_repeats
from dover.trace.cost import Cost
from dover.trace.model import Run
from dover.trace.summary import summarise


def finish(runs: list[Run], *, as_json: bool, tally: bool = False) -> NoReturn:
    if as_json:
        print_json(summarise_repeats(runs) if tally else summarise(runs[-1]))
        for error in dict.fromkeys(run.error for run in runs if run.problem):
            say(f"error: {error}")
    else:
        from dover.cli.steps import print_run

        print_run(runs[-1])
        if tally:
            _print_tally(runs)
    statuses = {run.status for run in runs}
    raise typer.Exit(1 if "failed" in statuses else 3 if "error" in statuses else 0)


def _print_tally(runs: list[Run]) -> None:
    from dover.rates import interval
    from dover.text import count

    tally = summarise_repeats(runs)
    line()
    rows = [[run.id, run.status, run.error or run.output] for run in runs]
    print_table(["replay", "status", "output"], rows)
    low, high = interval(tally["passed"], tally["total"])
    words = f"{tally['passed']} of {tally['total']} passed (95% interval {low:.0%} to {high:.0%})"
    if uncounted := len(runs) - tally["total"]:
        words += f"; {count(uncounted, 'replay')} could not tell"
    line(words, "bold")
    if cost := str(Cost(**tally["cost"])):
        line(f"Spent {cost} in all.", "dim")
    if reason := runs[-1].state.get(COLD_START):
        line(f"The command was slower for starting from cold. {reason}", "dim")
