"""The framework's values that a journal could not otherwise hold."""

from langgraph.store.base import Item, SearchItem
from langgraph.types import Send

from dover.adapter import register
from dover_adapters.langgraph import compat


def install() -> None:
    register(
        "langgraph.send",
        Send,
        lambda send: [send.node, send.arg, compat.timeout_of(send)],
        lambda data: compat.send(*data),
    )
    register("langgraph.found", SearchItem, SearchItem.dict, lambda data: SearchItem(**data))
    register("langgraph.item", Item, Item.dict, lambda data: Item(**data))
