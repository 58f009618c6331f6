"""The `dover` command. Each subcommand is the `command` function of the module named after it."""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING

from dover.errors import DoverError

if TYPE_CHECKING:
    from typer import Typer

COMMANDS = {
    "Debug": ["debug", "verify", "record", "replay", "locate"],
    "Look": ["runs", "show", "diff", "export", "report", "view"],
    "Keep it fixed": ["pin", "regress"],
    "Learn": ["inject", "label", "train", "feedback", "bench"],
    "Set up": ["init", "mcp", "doctor", "prune"],
}
_RUN_APPS = ("debug", "verify", "record", "replay", "view")


def build(args: Sequence[str] = ()) -> "Typer":
    """The application, holding only the subcommand that `args` name if they name one."""
    from typer import Typer  # The supervisor starts first, and loads meanwhile.

    from dover.cli.root import root

    app = Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(root)
    panels = {name: panel for panel, names in COMMANDS.items() for name in names}
    for name in args[:1] if args and args[0] in panels else panels:
        app.command(name, rich_help_panel=panels[name])(import_module(f"dover.cli.{name}").command)
    return app


def main(args: Sequence[str] | None = None) -> None:
    if args is None:  # The process is dover's own, and a quarter of a short one is collections.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    args = list(sys.argv[1:] if args is None else args)
    try:
        if args and args[0] in _RUN_APPS and "--help" not in args:
            from dover.runner.launcher import warm_up

            warm_up()
        build(args)(args, prog_name="dover")
    except DoverError as error:
        _fail(error, as_json="--json" in args)
    except OSError as error:
        problem = DoverError(str(error), "Check the path, its permissions and the free disk space.")
        _fail(problem, as_json="--json" in args)


def _fail(error: DoverError, *, as_json: bool) -> None:
    from dover.cli.output import print_json, say

    say(f"error: {error}")
    if as_json:
        print_json({"error": error.cause, "fix": error.fix})
    sys.exit(error.exit_code)
