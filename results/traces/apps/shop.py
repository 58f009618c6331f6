"""What the apps share. The tools' results are random, so only a trace can tell them again."""

import functools
import os
import random
from datetime import date
from pathlib import Path

from pydantic import BaseModel

MODEL = "gpt-4.1-2025-04-14"

CALLBACKS = []
"""LangChain's callbacks. A tracer adds to these, and replaces the three functions below."""


def as_client(client):
    return client


def as_tool(function):
    return function


def as_agent(function):
    return function


class Customer(BaseModel):
    name: str
    since: date
    points: int


class Decision(BaseModel):
    summary: str
    amount: int
    approved: bool


def counted(function):
    """Add a line to the file $TOOL_LOG each time that the tool's body runs."""

    @functools.wraps(function)
    def tool(*args, **kwargs):
        with Path(os.environ.get("TOOL_LOG", os.devnull)).open("a") as log:
            print(function.__name__, file=log)
        return function(*args, **kwargs)

    return tool


@counted
def find_order(order_id: str) -> dict:
    """Look an order up."""
    return {"id": order_id, "item": "crème pot", "paid": True, "cents": random.randrange(10**6)}


@counted
def refund(order_id: str, amount: int) -> str:
    """Pay a refund."""
    return f"Refunded {amount} on {order_id}.\nReceipt {random.randrange(10**6)}."


@counted
def weigh(order_id: str) -> float:
    """The weight of an order, in kilograms."""
    return random.randrange(10**6) / 8


@counted
def find_customer(order_id: str) -> Customer:
    """Who placed an order."""
    return Customer(name="Zoë", since=date(2024, 2, 29), points=random.randrange(10**6))


@counted
def list_parcels(order_id: str) -> list[str]:
    """The parcels of an order."""
    return [f"{order_id}/{random.randrange(10**6)}" for _ in range(2)]


@counted
def track(order_id: str) -> str:
    """Where an order is."""
    raise LookupError(f"The carrier has no parcel {random.randrange(10**6)}.")


TOOLS = {
    "loop": [find_order, refund],
    "parallel": [find_order, weigh],
    "types": [weigh, find_customer, list_parcels],
    "error": [track, find_order],
    "structured": [find_order],
    "stream": [find_order, refund],
    "thread": [find_order],
}
"""The tools of the apps that have one agent."""

REFUND = ["Please refund order A-17."]
THREAD = ["What is in order A-17?", "And in order B-4?", "Thanks. Now order C-230."]
CASES = {
    "parallel": ["What do orders A-17, B-4 and C-230 weigh?"],
    "error": ["Where is order B-4?"],
    "thread": THREAD,
    **dict.fromkeys(("loop", "types", "team", "delegate", "structured", "stream"), REFUND),
}
"""The turns that each app of the `on_` files is given."""
