"""The errors that dover shows to people. Each names a cause and a fix."""

from collections.abc import Iterable


class DoverError(Exception):
    """A problem that is reported in words, without a traceback."""

    exit_code = 3

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix

    def __str__(self) -> str:
        return f"{self.cause}\n{self.fix}".strip()

    @property
    def sentence(self) -> str:
        """The cause and the fix on one line."""
        return f"{self.cause} {self.fix}".strip()


class BadInput(DoverError):
    """A file, a flag or an app is wrong."""

    exit_code = 2


class CouldNotTell(DoverError):
    """Something outside the app, such as an outage, left the question open."""


class OverBudget(CouldNotTell):
    """The budget does not cover the next replay or model call."""


def cancelled() -> CouldNotTell:
    return CouldNotTell("The work was cancelled.")


def suggest(word: str, choices: Iterable[str]) -> str:
    """The fix for a mistyped name: the nearest valid one, or else all of them."""
    from difflib import get_close_matches

    names = sorted(set(choices))
    if nearest := get_close_matches(word, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else ""
