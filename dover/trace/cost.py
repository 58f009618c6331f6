"""An amount of money, and what it leaves out."""

from pydantic import Field

from dover.text import one_line
from dover.trace.shape import Shape


class Cost(Shape):
    dollars: float | None = None
    """US dollars for the calls that have a price, or None if no call has."""
    unpriced: list[str] = Field(default_factory=list)
    """The models whose calls are left out, for want of a price or of a count of their tokens."""

    def __add__(self, other: "Cost") -> "Cost":
        known = [cost.dollars for cost in (self, other) if cost.dollars is not None]
        return Cost(
            dollars=round(sum(known), 10) if known else None,
            unpriced=sorted({*self.unpriced, *other.unpriced}),
        )

    def __mul__(self, factor: float) -> "Cost":
        return self.model_copy(
            update={"dollars": self.dollars and round(self.dollars * factor, 10)}
        )

    @property
    def brief(self) -> str:
        """As in "$0.12 (partial)", or empty if there is no price. It names no model."""
        if self.dollars is None:
            return ""
        return money(self.dollars) + " (partial)" * bool(self.unpriced)

    def __str__(self) -> str:
        if self.dollars is None or not self.unpriced:
            return self.brief
        return f"{money(self.dollars)} (partial: no price for {one_line(', '.join(self.unpriced))})"


def money(dollars: float) -> str:
    """To the cent, or to two significant figures where that is finer."""
    if not 0 < dollars < 0.1:
        return f"${dollars:,.2f}"
    places = 1 - int(f"{dollars:.1e}".partition("e")[2])
    return "$" + f"{dollars:.{places}f}".rstrip("0").ljust(4, "0")
