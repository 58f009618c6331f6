"""For random graphs, an unedited fork at any step equals the recording."""

import hashlib
from collections import Counter

import pytest

from dover.trace.model import Fork
from tests.adapters.langgraph.graphs import app, assert_replays
from tests.support.apps import executions, record, replay, story
from tests.support.server import ToolCall

RANDOM_GRAPH = """
import random
chance = random.Random(SEED)

class State(TypedDict):
    log: Annotated[list, lambda old, new: old + [item for item in new if item not in old]]

def node(name, depth):
    kind = chance.choice(["model", "model", "code", "agent", *(["graph"] if depth else [])])
    if kind == "graph":
        return graph(name, depth - 1)
    agent = create_agent(llm, [refund], system_prompt=f"Agent {name}")

    def act(state):
        seen = ",".join(state["log"])
        if kind == "agent":
            return {"log": [agent.invoke({"messages": seen})["messages"][-1].text]}
        return {"log": [ask(name, seen) if kind == "model" else f"{name}:{len(seen)}"]}

    async def aact(state):
        return await asyncio.to_thread(act, state)

    return aact if SEED % 2 else act

def graph(prefix, depth):
    builder, before = StateGraph(State), [START]
    for layer in range(2):
        names = [f"{prefix}{layer}{i}" for i in range(chance.randint(1, 1 + depth))]
        for name in names:
            builder.add_node(name, node(name, depth))
        how = chance.choice(["edges", "send", "route"]) if len(before) == 1 else "edges"
        if how == "send":
            fan = lambda s, names=names: [Send(name, s) for name in [*names, names[0]]]
            builder.add_conditional_edges(before[0], fan)
        elif how == "route":
            builder.add_conditional_edges(before[0], lambda s, names=names: names)
        else:
            for name in names:
                builder.add_edge(before if len(before) > 1 else before[0], name)
        before = names
    return builder.compile(checkpointer=InMemorySaver() if depth and SEED % 3 else None)

app = graph("n", 1)
"""


def digesting(call):
    """Its reply depends on all of its prompt, so any slip shows in the output."""
    digest = hashlib.sha256(call.text.encode()).digest()[0]
    if call.tools and not call.results:
        return ToolCall(name="refund", arguments={"amount": digest})
    return f"said {digest}"


@pytest.mark.parametrize("seed", range(3))
def test_an_unedited_fork_at_any_step_equals_the_recording(server, seed):
    server.script = digesting
    path = app(f"SEED = {seed}", RANDOM_GRAPH, task={"log": ["start"]}, output="log")
    run = record(path)
    assert (run.error, len(run.steps) > 2) == (None, True)
    assert_replays(path, run, server)
    for step in run.steps:
        before = len(server.calls) + len(executions())
        fork = replay(path, run, Fork(step=step.index))
        assert (fork.output, Counter(story(fork))) == (run.output, Counter(story(run)))
        assert story(fork)[: step.index + 1] == story(run)[: step.index + 1]
        live = [s for s in fork.steps if s.source == "live" and s.kind != "message"]
        assert all(s.index > step.index for s in live)
        assert len(server.calls) + len(executions()) - before == len(live)
