"""`dover record`."""

import os
from importlib import import_module
from pathlib import Path
from threading import Timer
from typing import Annotated

import typer

from dover.cli.options import Json, Live, SaveReplies


def command(
    target: Annotated[
        list[str],
        typer.Argument(metavar="SCENARIO | -- COMMAND...", help="A scenario file, or a command."),
    ],
    case: Annotated[
        str | None, typer.Option("--case", metavar="NAME", help="Which task. Default: the first.")
    ] = None,
    live: Live = False,
    save_replies: SaveReplies = None,
    as_json: Json = False,
) -> None:
    """Run an app once, and record every step."""
    from dover.cli.ending import finish
    from dover.scenario import Scenario
    from dover.service.running import record

    if not as_json:
        # What prints the run can load while the app runs. Any sooner, it would delay the start.
        Timer(0.2, import_module, ["rich.console"]).start()
    scenario = target[0] if _is_scenario(target) else Scenario.for_command(target, ".")
    run = record(scenario, case=case, live=live, save_replies=save_replies, attached=True)
    if run.command and not as_json and os.path.sameopenfile(1, 2):
        # The command has just printed these, to the same place.
        run = run.model_copy(update={"output": "", "traceback": None})
    finish([run], as_json=as_json)


def _is_scenario(target: list[str]) -> bool:
    import shutil

    path = Path(target[0])
    if len(target) > 1:
        return False
    return path.suffix in (".yaml", ".yml", ".json") or (path.exists() and not shutil.which(path))
