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
    if as_json:
        from dover.service.reading import show

        print_json(show(ref, step=step, pick=pick))
        return

    from dover.cli.steps import print_run, print_step
    from dover.service.reading import find

    run = find(ref, pick)
    if step is None:
        print_run(run)
    else:
        print_step(run, step)
