"""What an investigation is doing and has spent, on standard error."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Self, TypeVar

from rich.text import Text

from dover.cli.output import console, say
from dover.text import count, one_line
from dover.trace.cost import money

if TYPE_CHECKING:
    from dover.investigate import Progress

T = TypeVar("T")


class ProgressLine:
    """One live line on a terminal, and elsewhere a plain line whenever the activity changes."""

    def __init__(self) -> None:
        out = console(stderr=True)
        self._status = out.status("starting") if out.is_terminal else None
        self._last = ""

    def __enter__(self) -> Self:
        if self._status:
            self._status.start()
        return self

    def __exit__(self, *error: object) -> None:
        if self._status:
            self._status.stop()

    def show(self, progress: "Progress") -> None:
        if progress.is_notice:
            say(progress.activity)
            return
        spent = progress.spent
        doing = one_line(progress.doing, 120)
        cost = spent.cost.brief
        if progress.budget.dollars is not None:
            cost = f"{cost or money(0)} of {money(progress.budget.dollars)}"
        text = (
            f"[{spent.replays}/{progress.budget.replays} replays, "
            f"{count(spent.model_calls, 'call')}, {count(spent.tokens, 'token')}"
            f"{cost and f', {cost}'}] {doing}"
        )
        if self._status:
            self._status.update(Text(text))
        elif doing != self._last:
            say(text)
        self._last = doing

    def pausing(self, consent: bool | Callable[[T], bool]) -> bool | Callable[[T], bool]:
        """Wraps `consent` so that the live line is hidden while the user is asked."""
        if isinstance(consent, bool):
            return consent

        def ask(about: T) -> bool:
            self.__exit__()
            try:
                return consent(about)
            finally:
                self.__enter__()

        return ask
