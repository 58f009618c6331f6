"""The scripted model. It calls each tool on offer once for each order, and then sums up.

Its ids and its summary are random, so only a trace can tell them again.
"""

import json
import re
import secrets

from dover.trace.drift import blanked
from tests.support.server import ToolCall

ORDER = re.compile(r"\b[A-Z]-\d+\b")
ENDINGS = ("final_result", "transfer_to", "handoff_to", "Decision", "Route")


def environment(server):
    """The variables that send each SDK to `server`."""
    return {
        "OPENAI_BASE_URL": server.url,
        "OPENAI_API_KEY": "none",
        "ANTHROPIC_BASE_URL": server.origin,
        "ANTHROPIC_API_KEY": "none",
    }


def agent_of(call):
    return found[1] if (found := re.search(r"You are the (\w+)", call.system)) else ""


def prompt_of(call):
    """All that the model is told, but for dates and ids in its instructions."""
    said = [
        [each.role, each.text, *map(str, each.tool_calls)]
        for each in call.prompt.messages
        if each.role != "system"
    ]
    return [blanked(call.system), *said]


def reply(call):
    messages = call.prompt.messages
    if choice := re.search(r"select the next role from \['(\w+)'", call.text):
        return choice[1]
    asked = max(n for n, said in enumerate(messages) if said.role == "user")
    texts = [said.text for said in reversed(messages) if said.role == "user"]
    orders = list(dict.fromkeys(next(filter(None, map(ORDER.findall, texts)), ["A-1"])))
    called = {made.name for said in messages[asked:] for made in said.tool_calls}
    results = [said.text for said in messages[asked:] if said.role == "tool"]
    summary = " ".join(
        [f"The {agent_of(call)} is done with {', '.join(orders)}.", *results, secrets.token_hex(4)]
    )
    for tool in sorted(call.prompt.tools, key=lambda tool: tool.name.startswith(ENDINGS)):
        if tool.name not in called:
            words = "One moment." if "aloud" in call.system else ""
            return [words] + [
                ToolCall(
                    name=tool.name,
                    arguments=_fill(tool.parameters, order, summary),
                    id=f"call_{secrets.token_hex(6)}",
                )
                for order in (orders[:1] if tool.name.startswith(ENDINGS) else orders)
            ]
    if schema := call.prompt.output_schema:
        return json.dumps(_fill(schema, orders[0], summary))
    return summary


def _fill(schema, order, summary):
    texts = {"order_id": order, "summary": summary}
    others = {"integer": 40, "number": 12.5, "boolean": True, "array": [order]}
    return {
        name: field.get("enum", [None])[0]
        or others.get(str(field.get("type")))
        or texts.get(name, f"Please see to order {order}.")
        for name, field in schema.get("properties", {}).items()
    }
