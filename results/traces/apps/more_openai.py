"""Apps that use features particular to the openai SDK alone."""

import asyncio
import json

import openai
from shop import MODEL, REFUND, Decision, as_agent, as_client, as_tool, find_customer, find_order

import dover

CASES = {
    "mapping": [{"order": "A-17", "tone": "curt"}],
    **dict.fromkeys(("responses", "votes", "parsed", "chunks"), REFUND),
}
look_up, who = dover.tool(as_tool(find_order)), dover.tool(as_tool(find_customer))
client, async_client = as_client(openai.OpenAI()), as_client(openai.AsyncOpenAI())


def prompt(role, text):
    return [
        {"role": "system", "content": f"You are the {role}."},
        {"role": "user", "content": text},
    ]


@as_agent
def responses(task):
    parameters = {"type": "object", "properties": {"order_id": {"type": "string"}}}
    tools = [{"type": "function", "name": "find_order", "parameters": parameters}]
    items = prompt("clerk", task)
    while True:
        response = client.responses.create(model=MODEL, input=list(items), tools=tools)
        calls = [item for item in response.output if item.type == "function_call"]
        if not calls:
            return response.output_text
        for call in calls:
            output = json.dumps(look_up(**json.loads(call.arguments)))
            items += [
                call,
                {"type": "function_call_output", "call_id": call.call_id, "output": output},
            ]


@as_agent
async def votes(task):
    async def ask(role):
        reply = await async_client.chat.completions.create(model=MODEL, messages=prompt(role, task))
        return reply.choices[0].message.content

    return "\n".join(await asyncio.gather(*map(ask, ("optimist", "pessimist", "realist"))))


@as_agent
def parsed(task):
    messages = prompt("clerk", f"{task}\nThe order: {look_up('A-17')}")
    reply = client.chat.completions.parse(model=MODEL, messages=messages, response_format=Decision)
    return reply.choices[0].message.parsed.model_dump()


@as_agent
def chunks(task):
    stream = client.chat.completions.create(
        model=MODEL, messages=prompt("clerk", task), stream=True
    )
    return "".join(chunk.choices[0].delta.content or "" for chunk in stream if chunk.choices)


@as_agent
def mapping(task):
    customer = who(task["order"])
    messages = prompt("clerk", f"Write a {task['tone']} note about order {task['order']}.")
    note = client.chat.completions.create(model=MODEL, messages=messages).choices[0].message.content
    return f"Dear {customer.name} ({customer.points} points since {customer.since.year}), {note}"
