"""`dover show`."""

from typing import Annotated

import typer

from dover.cli.options import Json, Pick, RunOrLog
from dover.cli.output import print_json


def command(
    ref: RunOrLog,
    step: Annotated[
        int | None, typer.Option("--step", metavar="N", help="Show one step whole, and its prompt.")
    ] = None,
    pick: Pick = None,
    as_json: Json = False,
) -> None:
    """Show the steps of a run or a log."""
    from dover.trace.store import Store
    from dover.trace.summary import summarise

    run = Store().find(ref, pick)
    if as_json:
        document = summarise(run)
        if step is not None:
            prompt = run.prompt(run.step(step).index)
            asked = {"prompt": prompt and prompt.model_dump(mode="json")}
            document["steps"] = [document["steps"][step] | asked]
        print_json(document)
        return

    from dover.cli.steps import print_run, print_step

    if step is None:
        print_run(run)
    else:
        print_step(run, step)
