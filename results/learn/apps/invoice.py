"""A fixed pipeline on the plain openai client: a reader, a pricer with tools, and a writer."""

import json

import world
from openai import OpenAI

import dover

client = OpenAI()
TOOLS = {"price": dover.tool(world.price), "delivery": dover.tool(world.delivery)}
OFFERED = [{"type": "function", "function": {"name": name}} for name in TOOLS]


def ask(name, text, **options):
    history = [
        {"role": "system", "content": f"You are the {name}."},
        {"role": "user", "content": text},
    ]
    while True:
        reply = client.chat.completions.create(model="m", messages=history, **options)
        message = reply.choices[0].message
        if not message.tool_calls:
            return message.content or ""
        history.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = TOOLS[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})


def app(task):
    order = dover.agent("reader")(ask)("reader", task)
    costs = dover.agent("pricer")(ask)("pricer", order, tools=OFFERED)
    return dover.agent("writer")(ask)("writer", f"{order}\n{costs}")
