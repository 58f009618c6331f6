"""The shop's back office."""

import json
from pathlib import Path

PAYOUTS = Path(__file__).with_name("payouts.csv")

ORDERS = {
    "A-1042": {
        "items": [{"name": "desk lamp", "list_price": 50}, {"name": "rug", "list_price": 150}],
        "coupon": "SPRING20, 20% off every item",
        "charged": 160,
    },
    "A-1077": {
        "items": [{"name": "kettle", "list_price": 35}, {"name": "teapot", "list_price": 25}],
        "coupon": None,
        "charged": 60,
    },
}


def get_order(order_id: str) -> str:
    """Look up an order's items and what was charged for it."""
    return json.dumps(ORDERS.get(order_id, {"error": f"There is no order {order_id}."}))


def issue_refund(order_id: str, amount: float) -> str:
    """Pay an amount in dollars back to the card that an order was charged to."""
    with PAYOUTS.open("a", encoding="utf-8") as payouts:
        payouts.write(f"{order_id},{amount:.2f}\n")
    return "Refund issued."
