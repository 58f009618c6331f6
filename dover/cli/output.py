"""What a command writes. Results go to standard output, and all else to standard error."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dover.errors import BadInput, DoverError
from dover.text import printable

if TYPE_CHECKING:
    from rich.console import Console


def console(*, stderr: bool = False) -> "Console":
    """A console that reads no markup, so that text from a run can never style or link."""
    from rich.console import Console

    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2, default=str))


def say(text: str) -> None:
    """Progress or a warning."""
    print(printable(text), file=sys.stderr)


def show_error(error: DoverError) -> None:
    say(f"error: {error}")


def check_destination(file: Path | None, *inputs: str | Path) -> None:
    """Refuses, before any work is done, to write to a folder or over what the command reads."""
    if file and file.is_dir():
        raise BadInput(f"{file} is a folder.", "Name a file in it.")
    if file and any(file.resolve() == Path(read).resolve() for read in inputs):
        raise BadInput(f"That would overwrite {file}, which is an input.", "Name another file.")
