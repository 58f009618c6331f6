"""What model calls cost in US dollars, by the scenario's `prices` or else by a price table.

The table is the one that genai-prices ships. It is loaded on first use and never updated. It holds
list prices for tokens, so discounts, built-in tools and embeddings are not counted.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TYPE_CHECKING

from dover.errors import BadInput
from dover.scenario import Price
from dover.text import one_line
from dover.trace.cost import Cost
from dover.trace.prompt import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

# Nobody can run these models themselves, so a gateway that serves one is paying its maker.
_MAKERS = {
    "openai": r"gpt-\d|chatgpt-|o\d",
    "anthropic": r"claude-",
    "google": r"gemini-",
    "x-ai": r"grok-[3-9]",
}
_OLLAMA_PORT = ":11434"
_LOCAL_HOST = re.compile(r"([\w-]*|[\d.]+|\[.*\])(:\d+)?")
_UNNAMED = "an unnamed model"


@dataclass(frozen=True)
class Prices:
    given: Mapping[str, Price] = field(default_factory=dict)
    """The user's own, by model. They come before the table's."""

    def cost(self, model: str | None, host: str | None, usage: Usage) -> Cost:
        """What one call cost. A call that reports no tokens has no price."""
        dollars = self._dollars(model or "", host or "", usage) if usage.total > 0 else None
        return Cost(unpriced=[model or _UNNAMED]) if dollars is None else Cost(dollars=dollars)

    def require(self, model: str | None, host: str | None) -> None:
        """Refuses a model whose calls could not be held to a budget in dollars."""
        if self.cost(model, host, Usage(input=1, output=1)).unpriced:
            name = one_line(model or _UNNAMED)
            raise BadInput(
                f"The budget in dollars cannot be kept: dover has no price for {name}"
                f"{f' at {host}' if host else ''}.",
                f'Give its dollars per million tokens in the scenario, as in `prices: {{"{name}": '
                "{input: 0.5, output: 2}}` (0 if it is free). Or use `budget: {tokens: N}`.",
            )

    def _dollars(self, model: str, host: str, usage: Usage) -> float | None:
        sent, written = max(usage.input, 0), max(usage.output, 0)
        cache_read = min(max(usage.cache_read, 0), sent)
        cache_write = min(max(usage.cache_write, 0), sent - cache_read)
        if price := self.given.get(model):
            fresh = sent - cache_read - cache_write
            return (
                fresh * price.input
                + cache_read * (price.input if price.cache_read is None else price.cache_read)
                + cache_write * (price.input if price.cache_write is None else price.cache_write)
                + written * price.output
            ) / 1e6
        if (listed := _look_up(model.lower(), host)) is None:
            return None
        import genai_prices

        used = genai_prices.Usage(
            input_tokens=sent,
            cache_read_tokens=cache_read,
            cache_write_tokens=cache_write,
            output_tokens=written,
        )
        provider, entry = listed
        # The table also lists models without their prices.
        return float(entry.calc_price(used, provider).total_price) or None


@lru_cache(maxsize=256)
def _look_up(model: str, host: str) -> "tuple[Provider, ModelInfo] | None":
    """The table's entry for a model at its provider's host, or for a closed one at any other."""
    bare = model.rpartition("/")[2]
    maker = next((maker for maker, names in _MAKERS.items() if re.match(names, bare)), None)
    if host.endswith(_OLLAMA_PORT) or (maker is None and _LOCAL_HOST.fullmatch(host)):
        return None
    from genai_prices.data_snapshot import get_snapshot

    table = get_snapshot()
    try:
        return table.find_provider_model(model, None, None, f"https://{host}/")
    except LookupError:
        if maker is None:
            return None
    try:
        provider, entry = table.find_provider_model(bare, None, maker, None)
    except LookupError:
        return None
    # The table matches loosely, and would take claude-sonnet-4-5-distill for its namesake.
    is_the_same = _words(bare) <= _words(entry.id) | {"latest", "preview"}
    return (provider, entry) if is_the_same else None


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z]+", name))
