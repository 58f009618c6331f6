"""`dover runs`."""

import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dover.cli.options import Json
from dover.cli.output import print_json, print_table, say

if TYPE_CHECKING:
    from dover.trace.model import Run

_FIELDS = {"created", "status", "problem", "scenario", "command", "case", "task", "turns", "parent"}


def command(
    everything: Annotated[
        bool, typer.Option("--all", "-a", help="List replays and dover's other runs too.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            "--limit", "-n", min=0, help="How many: 20, or all with --json. 0 is no limit."
        ),
    ] = None,
    as_json: Json = False,
) -> None:
    """List your recordings, newest first."""
    from dover.service.reading import list_runs
    from dover.trace.store import Store

    if limit is None:
        limit = 0 if as_json else 20
    unreadable: dict[str, str] = {}
    listed = list_runs(everything=everything, unreadable=unreadable)
    runs = list(islice(listed, min(limit, sys.maxsize) or None))
    more = next(listed, None) is not None
    if as_json:
        errors = [{"run": run_id, "error": error} for run_id, error in unreadable.items()]
        print_json({"runs": [*map(_entry, runs)], "more": more, "unreadable": errors})
        return
    if runs:
        _print(runs, parents=everything)
    elif not everything and next(list_runs(everything=True), None):
        say("You have recorded no run. `dover runs --all` lists those that dover made.")
    else:
        say(f"No runs in {Store().home}. Record one with `dover record SCENARIO`.")
    if more:
        say("There are older runs, which `--limit 0` lists.")
    for run_id, error in unreadable.items():
        say(f"warning: left out {run_id}. {error}")


def _entry(run: "Run") -> dict[str, Any]:
    return {"run": run.id, **run.model_dump(mode="json", include=_FIELDS)}


def _print(runs: "list[Run]", *, parents: bool) -> None:
    from pathlib import PurePath

    from dover.cli.steps import STATUS_STYLES

    header = ["run", "created", "status", "replay of", "scenario", "task"]
    rows = [
        [
            run.id,
            f"{run.created.astimezone():%Y-%m-%d %H:%M}" if run.created else "",
            run.problem or run.status,
            run.parent or ("" if run.is_users_own else "(dover's run)"),
            "/".join(PurePath(run.scenario or "").parts[-2:]),
            run.task_in_words,
        ]
        for run in runs
    ]
    if not parents:
        for row in [header, *rows]:
            del row[3]
    print_table(header, rows, [STATUS_STYLES.get(run.status, "") for run in runs])
