"""The sample logs. Most tell the same story, each in its own format."""

import json
import os
from pathlib import Path

LOGS = Path(__file__).parents[1] / "fixtures" / "logs"
SAMPLES = sorted(LOGS.iterdir())
HARNESSES = sorted((LOGS.parent / "harnesses").iterdir())
"""These tell a story of one agent. Their libraries wrote those of Inspect and the two SDKs."""
STORY = [
    ("user", "task", "The customer is owed forty."),
    ("planner", "model", "Refund 400 to the customer."),
    ("clerk", "model", 'refund({"amount": 400})'),
    ("clerk", "tool", "refunded 400."),
    ("clerk", "model", "Done: refunded 400."),
]
ROUNDS = int(os.environ.get("DOVER_FUZZ", "40"))
"""How many logs a property test generates."""


def sample(name):
    path = next(path for path in SAMPLES + HARNESSES if path.name == name)
    text = path.read_text()
    return list(map(json.loads, text.splitlines())) if name.endswith("l") else json.loads(text)


def outline(run):
    return [(step.agent, step.kind, step.text) for step in run.steps]


def conversation(rng):
    """Messages with parallel calls, and with words, calls and results that repeat."""
    messages = []
    for turn in range(rng.randint(1, 3)):
        messages.append({"role": "user", "content": rng.choice(["yes", f"Question {turn}?"])})
        for _ in range(rng.randint(0, 3)):
            ids = [f"c{len(messages)}-{n}" for n in range(rng.randint(1, 3))]
            calls = [
                {"id": id, "name": rng.choice(["look", "pay"]), "args": {"n": rng.randint(1, 2)}}
                for id in ids
            ]
            words = rng.choice(["", "One moment."])
            messages.append({"role": "assistant", "content": words, "tool_calls": calls})
            results = {}
            for call in calls:
                asked = call["name"], call["args"]["n"]
                text = results.setdefault(asked, rng.choice(["ok", f"result {call['id']}"]))
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": text})
        messages.append({"role": "assistant", "content": rng.choice(["Done.", f"Answer {turn}."])})
    return messages
