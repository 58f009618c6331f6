"""Asking before tools that have no policy may run, or a model's patch, or a pin is replaced."""

import sys
from collections.abc import Callable

import typer

from dover.cli.output import say
from dover.runner.consent import Consent


def asker(yes: bool) -> Consent:
    return True if yes else _ask


def approver(yes: bool) -> bool | Callable[[str], bool]:
    """False where there is nobody to ask."""
    return yes or (_has_terminal() and _show_patch)


def replacer(force: bool) -> bool | Callable[[str], bool]:
    return force or (_has_terminal() and _show_loss)


def _show_loss(loss: str) -> bool:
    say(loss)
    return _confirm("Replace it?")


def _has_terminal() -> bool:
    return bool(sys.stdin and sys.stdin.isatty() and sys.stderr.isatty())


def _show_patch(diff: str) -> bool:
    say(f"The debugger model proposes this patch:\n\n{diff}")
    say("It would run, whole and in parts, in a copy of the project. That copy is no sandbox.")
    return _confirm("Run it?")


def _ask(tools: list[str]) -> bool:
    if not _has_terminal():
        return False
    say("In replays these tools really run, perhaps dozens of times. They have no policy:")
    for name in tools:
        say(f"  {name}")
    return _confirm("Let them run?")


def _confirm(question: str) -> bool:
    try:
        return typer.confirm(question, err=True)
    except typer.Abort:
        return False
