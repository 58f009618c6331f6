"""Counting what an investigation spends."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from pydantic import Field

from dover.errors import OverBudget
from dover.scenario import Budget
from dover.text import one_line
from dover.trace.cost import Cost, money
from dover.trace.shape import Shape

UNLIMITED = Budget(replays=10**9, model_calls=10**9, tokens=10**15, seconds=10**9)

_tab: "ContextVar[list[Spend]]" = ContextVar("dover_tab")


class Spend(Shape):
    replays: int = 0
    model_calls: int = 0
    tokens: int = 0
    seconds: float = 0.0
    cost: Cost = Field(default_factory=Cost)

    @classmethod
    def total(cls, spends: "Sequence[Spend]", seconds: float) -> "Spend":
        """The sum of `spends`, which took `seconds` between them."""
        return sum(spends, cls()).model_copy(update={"seconds": round(seconds, 1)})

    @classmethod
    def all_of(cls, budget: Budget) -> "Spend":
        return cls(**budget.model_dump(exclude={"dollars"}), cost=Cost(dollars=budget.dollars))

    def __add__(self, other: "Spend") -> "Spend":
        return Spend(**{name: amount + getattr(other, name) for name, amount in self})


class Meter:
    """Holds spending to a budget. Threads may share one.

    A call's tokens and dollars are known only once it is answered, so the calls that are under way
    when either runs out may overdraw it.
    """

    def __init__(self, budget: Budget, spent: Spend | None = None) -> None:
        self.budget = budget
        self._spent = (spent or Spend()).model_copy()
        self._began = time.monotonic() - self._spent.seconds
        self._lock = threading.Lock()
        self._on_cost: Callable[[Cost], None] = lambda cost: None
        self._unpriced: list[str] = []
        """Models that this command could not price. An interrupted one's may have a price now."""

    @classmethod
    def of_dollars(cls, dollars: float, paid: Cost) -> "Meter":
        """A meter with no other limit, which has already been charged `paid`."""
        meter = cls(UNLIMITED.model_copy(update={"dollars": dollars}))
        meter.charge(cost=paid)
        return meter

    @property
    def spent(self) -> Spend:
        return self._spent.model_copy(update={"seconds": time.monotonic() - self._began})

    @property
    def left(self) -> Budget:
        spent = self.spent
        used = dict(spent) | {"dollars": spent.cost.dollars or 0}
        left: dict[str, Any] = {
            name: limit and max(limit - used[name], 0) for name, limit in self.budget
        }
        return Budget(**left)

    def resume(self, earlier: Cost, on_cost: Callable[[Cost], None]) -> None:
        """Counts what an interrupted command paid, and reports each further cost to `on_cost`."""
        with self._lock:
            self._spent.cost += earlier
            self._on_cost = on_cost

    def charge(
        self, *, replays: int = 0, model_calls: int = 0, tokens: int = 0, cost: Cost | None = None
    ) -> None:
        with self._lock:
            self._spent.replays += replays
            self._spent.model_calls += model_calls
            self._spent.tokens += tokens
            if cost and cost != Cost():
                self._spent.cost += cost
                self._unpriced = self._unpriced or cost.unpriced
                self._on_cost(cost)

    def require_call(self) -> None:
        self._require("model_calls", "tokens", "seconds")

    def require_replay(self) -> None:
        self._require("replays", "model_calls", "tokens", "seconds")

    def take_replay(self) -> None:
        """Pays for a replay before it starts, so that parallel ones cannot overdraw."""
        with self._lock:
            self.require_replay()
            self._spent.replays += 1

    def take_call(self) -> None:
        with self._lock:
            self.require_call()
            self._spent.model_calls += 1

    def _require(self, *names: str) -> None:
        left = self.left
        for name in names:
            if getattr(left, name) <= 0:
                raise _spent(name, f"{getattr(self.budget, name):,.0f} {name.replace('_', ' ')}")
        if self.budget.dollars is None:
            return
        if not left.dollars:
            raise _spent("dollars", money(self.budget.dollars))
        if self._unpriced:
            raise OverBudget(
                f"The budget in dollars cannot be kept: a call of {one_line(self._unpriced[0])} "
                "reported no tokens, or has no price.",
                "A stream reports them with `stream_options={'include_usage': True}`, and the "
                "scenario's `prices` gives a price. Or use `budget: {model_calls: N}` instead.",
            )


def _spent(name: str, limit: str) -> OverBudget:
    return OverBudget(
        f"The budget of {limit} is spent.", f"Raise `budget: {{{name}: N}}` in the scenario."
    )


@contextmanager
def tab() -> Iterator[list[Spend]]:
    """Collects what dover's own model calls spend in this block, and in this thread alone."""
    spends: list[Spend] = []
    token = _tab.set(spends)
    try:
        yield spends
    finally:
        _tab.reset(token)


def add_to_tab(tokens: int, cost: Cost) -> None:
    _tab.get([]).append(Spend(model_calls=1, tokens=tokens, cost=cost))
