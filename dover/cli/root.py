"""`dover` itself: its help, and the options that belong to no subcommand."""

from typing import Annotated

import typer


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"dover {version('dover-debug')}")
        raise typer.Exit


def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Find the fault that made an agent app fail, and prove the fix by replay."""
