"""Runs written out step by step, as a log holds them or as dover would have recorded them."""

import json

from dover.trace.delta import Compressor
from dover.trace.model import Effect, Run, Step
from dover.trace.prompt import ToolCall


def say(agent, text, **details):
    return [{"agent": agent, "kind": "model", "text": text, **details}]


def use(agent, tool, result, *, error=None, **arguments):
    """Two steps: a call and its result."""
    call = ToolCall(name=tool, arguments=arguments, id="call")
    answer = {"name": tool, "arguments": arguments, "call_id": "call", "error": error}
    return [
        *say(agent, str(call), tool_calls=[call]),
        {"agent": agent, "kind": "tool", "text": result, **answer},
    ]


def log(task, *parts):
    """The task is step 0."""
    fields = [{"agent": "user", "kind": "task", "text": task}, *(s for part in parts for s in part)]
    steps = [Step(index=index, **step) for index, step in enumerate(fields)]
    return Run(id="story", origin="messages", task=task, steps=steps, output=steps[-1].text)


def recording(task, *parts, reads=None, system=""):
    """Each model call is sent every earlier step, or those that `reads` lists for it."""
    run, compressor = log(task, *parts), Compressor()
    for step in run.steps:
        if step.kind == "model":
            seen = (reads or {}).get(step.index, range(step.index))
            messages = [{"role": "system", "content": system}]
            messages += [{"role": "user", "content": run.steps[at].text} for at in seen]
            delta = compressor.add(step.agent, step.index, json.dumps({"messages": messages}))
            step.effect = Effect(key=str(step.index), wire="chat", request=delta)
    return run.model_copy(update={"origin": "dover"})


def chairs(quote="17 x 46 = 742"):
    return log(
        "What do 17 chairs at $46 cost, with $35 for delivery?",
        say("planner", "Multiply the chairs by their price, then add the delivery."),
        say("pricer", f"The chairs cost {quote}."),
        say("checker", "That looks right to me, so add the delivery."),
        say("writer", "With delivery, the total is $777."),
    )


def save(path, run, **label):
    """Write `run` as a Who&When log."""
    history = [{"role": "human", "content": run.task}]
    history += [{"role": step.agent, "content": step.text} for step in run.steps[1:]]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"question": run.task, "history": history, **label}))
    return path
