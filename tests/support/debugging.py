"""A scripted debugger model, and runs for it to read."""

import json

from dover.llm import Llm
from dover.scenario import Debugger
from dover.trace import wire
from dover.trace.delta import Delta
from dover.trace.model import Effect, Run, Step
from dover.trace.prompt import Message, Prompt, ToolSpec

TASK = "What do 17 chairs at $46 cost, with $35 delivery?"
PRICE = ToolSpec(name="price", description="Looks up a price.", parameters={"required": ["item"]})


def model(server, *replies, context=128_000, **options):
    """An Llm whose server gives these replies in turn, and then repeats the last."""
    left = list(replies)

    def script(call):
        reply = left.pop(0) if len(left) > 1 else left[0]
        reply = reply(call) if callable(reply) else reply
        return json.dumps({"reasoning": "", **reply}) if isinstance(reply, dict) else reply

    server.script = script
    return Llm(Debugger(model="m", context=context), **options)


def said(index, agent, text, instructions="", tools=()):
    messages = [Message(role="system", text=instructions)] if instructions else []
    prompt = Prompt(messages=[*messages, Message(role="user", text=TASK)], tools=list(tools))
    effect = Effect(key=str(index), wire="chat", request=Delta(parts=[wire.render_prompt(prompt)]))
    return Step(index=index, agent=agent, kind="model", text=text, effect=effect)


def chairs(**fields):
    steps = [
        Step(index=0, agent="user", kind="task", text=TASK),
        said(1, "solver", 'price({"item": "chair"})', "You solve. Be quick.", [PRICE]),
        Step(index=2, agent="solver", kind="tool", name="price", arguments={}, text="46"),
        said(3, "solver", "17 x 46 = 742, so the chairs cost 742.", "You solve. Be quick."),
        said(4, "writer", "The total is 777.", "You write the answer."),
    ]
    return Run(**{"id": "r", "task": TASK, "steps": steps, "output": steps[-1].text} | fields)


def long_run(length, words=30):
    steps = [
        Step(index=index, agent=f"agent{index % 3}", kind="message", text="word " * words)
        for index in range(length)
    ]
    return Run(id="long", task=TASK, steps=steps)
