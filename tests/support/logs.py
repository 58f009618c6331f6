"""The sample logs. Most tell the same story, each in its own format."""

import json
from pathlib import Path

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"
SAMPLES = sorted(LOGS.iterdir())
STORY = [
    ("user", "task", "The customer is owed forty."),
    ("planner", "model", "Refund 400 to the customer."),
    ("clerk", "model", 'refund({"amount": 400})'),
    ("clerk", "tool", "refunded 400."),
    ("clerk", "model", "Done: refunded 400."),
]


def sample(name):
    text = (LOGS / name).read_text()
    return list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)


def outline(run):
    return [(step.agent, step.kind, step.text) for step in run.steps]
