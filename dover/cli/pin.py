"""`dover pin`."""

from pathlib import Path
from typing import Annotated

import typer

from dover.cli.options import Json, OtherScenario, Pick
from dover.cli.output import print_json, say
from dover.text import printable


def command(
    reference: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN_OR_INVESTIGATION]",
            help="An id or its start, a journal or a log. Default: whichever came last.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="Where pinned cases are kept.")
    ] = Path("pins"),
    name: Annotated[
        str | None, typer.Option("--name", help="The case's folder. Default: from its task.")
    ] = None,
    scenario_file: OtherScenario = None,
    pick: Pick = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Replace another edit or a change that the run's pin holds."),
    ] = False,
    as_json: Json = False,
) -> None:
    """Keep a run, with the edit that repairs it, as a test that can be committed."""
    from dover.cli.consent import replacer
    from dover.service.pinning import LIVE_CHECK, Pinned, check_command, pin

    def show(pinned: Pinned) -> None:
        for warning in pinned.warnings:
            say(f"warning: {warning}")
        if not as_json:
            steps = pinned.edited_steps
            repair = f", with the edit of step {steps[-1]}," if steps else ""
            print(printable(f"Pinned {pinned.run} ({pinned.status}){repair} in {pinned.path}."))

    pins = pin(
        reference,
        out=out,
        name=name,
        scenario_file=scenario_file,
        pick=pick,
        force=replacer(force),
        on_pin=show,
    )
    if as_json:
        print_json({"pins": [pinned.model_dump() for pinned in pins]})
    else:
        print(printable(f"Commit it, and check with: {check_command(out)}"))
        print(LIVE_CHECK)
