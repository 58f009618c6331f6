"""`dover mcp`: the server for coding assistants."""

import os
from pathlib import Path
from typing import Annotated

import typer

from dover.cli.options import Jobs, Live, Yes
from dover.errors import BadInput


def command(
    project: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Every path stays in this. Default: the working folder."),
    ] = None,
    yes: Yes = False,
    fix: Annotated[
        bool,
        typer.Option("--fix", help="Let the debugger read the source, and run its patches unseen."),
    ] = False,
    live: Live = False,
    jobs: Jobs = 4,
    skill: Annotated[
        bool, typer.Option("--skill", help="Print the skill file for an assistant, and exit.")
    ] = False,
) -> None:
    """Serve dover's tools to a coding assistant, over MCP on standard input and output."""
    from importlib.resources import files
    from importlib.util import find_spec

    if skill:
        print(files("dover.mcp").joinpath("SKILL.md").read_text("utf-8"), end="")
        return
    if find_spec("mcp") is None:
        raise BadInput(
            "`dover mcp` needs the MCP SDK, which is not installed.",
            "Install dover with its extra: pip install 'dover-debug[mcp]'",
        )
    root = (project or Path()).expanduser().resolve()
    if not root.is_dir() or root == root.parent:
        raise BadInput(f"{root} is not a project's folder.", "Name one with --project DIR.")
    os.chdir(root)

    from dover.mcp.limits import Limits
    from dover.mcp.server import serve

    serve(Limits(root, yes=yes, fix=fix, live=live, jobs=jobs))
