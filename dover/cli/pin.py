"""`dover pin`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import typer

from dover.cli.options import Json
from dover.cli.output import print_json, say
from dover.errors import BadInput
from dover.text import printable


def command(
    reference: Annotated[
        str | None,
        typer.Argument(
            metavar="[RUN_OR_INVESTIGATION]",
            help="An id or its start, or a journal. Default: whichever came last.",
        ),
    ] = None,
    out: Annotated[
        Path, typer.Option("--out", "-o", metavar="DIR", help="Where pinned cases are kept.")
    ] = Path("pins"),
    name: Annotated[
        str | None, typer.Option("--name", help="The case's folder. Default: from its task.")
    ] = None,
    scenario_file: Annotated[
        Path | None,
        typer.Option("--scenario", metavar="FILE", help="Default: the one it was recorded from."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Keep a run, with the edit that repairs it, as a test that can be committed."""
    from dover.regression.pinning import choose, pin
    from dover.trace.store import Store

    store = Store()
    chosen = choose(reference, store)
    if name and len(chosen) > 1:
        raise BadInput(
            f"The investigation has {len(chosen)} cases, and --name fits one.",
            f"Leave it out, or pin one run, such as {chosen[0][0].id}.",
        )
    pins = []
    for run, edits in chosen:
        pinned = pin(run, store, edits, out=out, name=name, scenario_file=scenario_file)
        path, steps = os.path.relpath(pinned.folder), [e.fork.step for e in pinned.manifest.edits]
        status = pinned.runs()[0].status
        pins.append({"path": path, "run": run.id, "status": status, "edited_steps": steps})
        for note in run.notes:
            if note.kind in ("uncaptured", "unreplayable"):
                say(f"warning: {note.text}")
        if not as_json:
            repair = f", with the edit of step {steps[-1]}," if steps else ""
            print(printable(f"Pinned {run.id} ({status}){repair} in {path}."))
    if as_json:
        print_json({"pins": pins})
    else:
        print(
            printable(f"Commit it, and check with: dover regress {shlex.quote(str(out))} --offline")
        )
