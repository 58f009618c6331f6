"""`dover init`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dover.cli.options import Json
from dover.cli.output import print_json
from dover.text import printable


def command(
    app: Annotated[
        str,
        typer.Argument(
            metavar="APP", help="A Python file, file.py:name, folder or a framework's project file."
        ),
    ] = ".",
    task: Annotated[
        str | None, typer.Option("--task", help="What to ask the app: text, or a JSON object.")
    ] = None,
    expect: Annotated[
        str | None, typer.Option("--expect", help="The right answer, or a check: '{number: 4}'.")
    ] = None,
    out: Annotated[Path, typer.Option("--out", "-o", help="The file to write.")] = Path(
        "scenario.yaml"
    ),
    as_json: Json = False,
) -> None:
    """Write a scenario for an app, from its source. The app is not run."""
    from dover.service.setting_up import init

    written = init(app, out, task=task, expect=expect)
    if as_json:
        print_json({"scenario": str(out), "app": written.app, "to_do": written.to_do})
        return
    lines = [f"Wrote {out} for {written.app}, {written.what}."]
    lines += [f"- {item}" for item in written.to_do]
    print(printable("\n".join([*lines, f"Then run: dover debug {shlex.quote(str(out))}"])))
