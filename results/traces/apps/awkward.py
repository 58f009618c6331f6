"""Apps with values and endings that a trace may spoil. $FRAMEWORK says what they are built on."""

import importlib
import json
import os
import random
import uuid
from dataclasses import dataclass
from datetime import datetime

from shop import REFUND, THREAD, counted, find_order, track, weigh

framework = importlib.import_module(f"on_{os.environ['FRAMEWORK']}")
converse = framework.converse

CASES = {
    "crowd": ["Weigh " + ", ".join(f"K-{number}" for number in range(20)) + "."],
    "twice": ["Wie spät ist es? ⏰\n\n  Orders: A-17 and B-4. "],
    "nagging": ["Is order A-17 paid?", "Are you sure?", "Are you sure?"],
    "last_turn": THREAD,
    **dict.fromkeys(("empty", "lookalikes", "long", "dated", "crash"), REFUND),
}


def _number():
    return random.randrange(10**6)


@dataclass
class Box:
    sides: tuple[int, int]
    packed: datetime


@counted
def note(order_id: str) -> None:
    """Note that an order was asked about."""


@counted
def remarks(order_id: str) -> str:
    """The remarks on an order."""
    return ""


@counted
def returns(order_id: str) -> list[dict]:
    """What was sent back."""
    return []


@counted
def is_late(order_id: str) -> bool:
    """Whether an order is late."""
    return False


@counted
def label(order_id: str):
    """A label, as JSON."""
    return json.dumps({"to": "Zoë", "code": _number()}, indent=1)


@counted
def postcode(order_id: str) -> str:
    """The postcode."""
    return f"{_number()}.50"


@counted
def print_label(order_id: str) -> dict:
    """Print a label."""
    return {"output": f"Error: tray {_number()} is empty"}


@counted
def letters(order_id: str) -> list[dict]:
    """The customer's letters."""
    return [{"role": "user", "content": f"Where is it? {_number()}"}]


@counted
def box(order_id: str) -> Box:
    """The box of an order."""
    return Box((_number(), 30), datetime(2026, 3, 4, 5, 6))


@counted
def terms(order_id: str) -> str:
    """The terms of sale."""
    return "\n".join(f'{line}. Clause "{_number()}" holds\\applies.' for line in range(300))


@counted
def clock() -> str:
    """The time."""
    return f"{_number()} ticks"


def empty():
    return framework.agent("clerk", [note, remarks, returns, is_late])


def lookalikes():
    return framework.agent("clerk", [label, postcode, print_label, letters, box])


def long():
    return framework.agent("clerk", [terms])


def crowd():
    return framework.agent("clerk", [find_order, weigh])


def twice():
    return framework.agent("clerk", [clock])


def dated():
    more = f" It is {datetime.now():%Y-%m-%d %H:%M:%S}, in request {uuid.uuid4()}."
    return framework.agent("clerk", [find_order], more=more)


def crash():
    """Some frameworks tell the model of a tool's exception, and others end with it."""
    return framework.agent("clerk", [find_order, track])


def nagging():
    return framework.thread()


last_turn = nagging
