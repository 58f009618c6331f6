"""What the commands that learn from replays share."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dover.cli.output import say

if TYPE_CHECKING:
    from dover.scenario import Scenario

Out = Annotated[
    Path | None,
    typer.Option(
        "--out", metavar="DIR", help="Where the logs go. Else `labelled` in dover's home."
    ),
]
Runs = Annotated[
    list[str] | None,
    typer.Option("--run", metavar="RUN", help="Take this failed run instead. Repeat it for more."),
]


def labelled_folder(given: Path | None = None) -> Path:
    from dover.trace.store import Store

    return given or Store().prepare() / "labelled"


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        say("Interrupted. What was finished is kept, and the same command goes on from there.")
        raise typer.Exit(130) from None


def say_if_recorded(scenario: "Scenario", live: bool) -> None:
    if scenario.replies and not live:
        say("note: The model's replies are recorded samples, from the scenario's `replies` file.")


def say_notes(notes: Iterable[str]) -> None:
    for note in dict.fromkeys(notes):
        say(f"note: {note}")
