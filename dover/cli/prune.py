"""`dover prune`."""

from typing import Annotated

import typer

from dover.cli.options import Json
from dover.cli.output import print_json, say
from dover.text import count, printable


def command(
    older_than: Annotated[
        str | None,
        typer.Option("--older-than", metavar="AGE", help="Keep what is newer: 12h, 30d, 2w."),
    ] = None,
    keep: Annotated[
        int | None,
        typer.Option("--keep", metavar="N", min=0, help="Keep the newest N recordings."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would go.")] = False,
    as_json: Json = False,
) -> None:
    """Remove old runs, investigations, verifications and experiments made by hand.

    What either option keeps, stays. A kept recording keeps what was found about it, and with
    --keep its replays. No run goes that is still being written, that cannot be read, or that a
    kept replay or finding needs.
    """
    from dover.service.pruning import prune

    pruned = prune(older_than=older_than, keep=keep, dry_run=dry_run)
    for warning in pruned.warnings:
        say(f"warning: {warning}")
    size, usual = pruned.size, {"run": pruned.runs, "investigation": pruned.investigations}
    others = {"verification": pruned.verifications, "experiment": pruned.experiments}
    if as_json:
        removed = {f"{noun}s": names for noun, names in (usual | others).items()}
        print_json({**removed, "bytes": size, "dry_run": dry_run})
        return
    if dry_run:
        labelled = [f"{noun} {name}" for noun, names in others.items() for name in names]
        for name in [*pruned.runs, *pruned.investigations, *labelled]:
            print(printable(name))
    counts = [count(len(names), noun) for noun, names in usual.items()]
    counts += [count(len(names), noun) for noun, names in others.items() if names]
    amount = f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:,.0f} kB"
    verb = "Would remove" if dry_run else "Removed"
    print(f"{verb} {', '.join(counts[:-1])} and {counts[-1]} ({amount}).")
