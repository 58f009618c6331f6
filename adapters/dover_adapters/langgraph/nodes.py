"""Who acts in a graph, and what each node gives."""

import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph._internal._constants import CONFIG_KEY_READ
from langgraph.constants import START
from langgraph.errors import GraphInterrupt
from langgraph.pregel import Pregel, _loop, _runner
from langgraph.pregel._write import ChannelWrite
from langgraph.types import Command, PregelExecutableTask

from dover.adapter import Action, Scope, hook, within
from dover_adapters.langgraph import anatomy, people, subgraphs
from dover_adapters.langgraph.updates import InputState, Update, fields, parts, shown

_APP = "app"
# The first release named an unnamed agent after its nodes, and made no step of a subgraph's write.
_NAMED, _WRITES = "langgraph agent names", "langgraph subgraph writes"
# A duration or a score that a node measured is drift, not a change in the app.
_MEASURED = re.compile(r"\d+\.\d{5,}(e-\d+)?")


@dataclass
class GraphCall:
    """One call of a graph."""

    graph: Any
    is_agent: bool
    """Its nodes are the parts of one ready-made agent, and act under that agent's name."""


@dataclass
class NodeRun:
    """One run of a node, or of a task of the functional API."""

    task: PregelExecutableTask
    visit: GraphCall
    has_state: bool
    """It is a node of a state graph, rather than a function of any arguments."""
    before: InputState

    def state(self) -> InputState:
        """The graph's state, of which a node that `Send` started is given only a part."""
        read = self.task.config["configurable"][CONFIG_KEY_READ]
        return InputState(
            read(list(self.visit.graph.stream_channels_list), False) | self.before.copied
        )


@dataclass
class InTool:
    name: str


places: "weakref.WeakKeyDictionary[Scope, GraphCall | NodeRun | InTool]" = (
    weakref.WeakKeyDictionary()
)
_planned: dict[int, tuple[Scope, GraphCall]] = {}


def node_at(scope: Scope | None) -> NodeRun | None:
    """The innermost node that `scope` is in."""
    while scope:
        if isinstance(place := places.get(scope), NodeRun):
            return place
        scope = scope.parent
    return None


def visiting(scope: Scope, graph: Any) -> Scope:
    """The scope for a call of `graph`."""
    is_agent = anatomy.is_prebuilt_agent(graph)
    name = None if graph.name == "LangGraph" else graph.name
    if isinstance(tool := places.get(scope), InTool):
        name = name or tool.name
    elif not is_agent or name == scope.agent.rpartition("/")[2]:
        name = None
    is_whole_app = is_agent and not (name or scope.agent != _APP or node_at(scope))
    if is_whole_app and _has_feature(scope, _NAMED):
        name = "agent"
    inner = scope.child(
        "graph", agent=name and scope.nested(name), location=anatomy.graph_line(graph)
    )
    places[inner] = GraphCall(graph, is_agent and bool(name or not is_whole_app))
    return inner


def _has_feature(scope: Scope, feature: str) -> bool:
    """A replay must do without what its recording, made by an earlier release, did not have."""
    if scope.replaying and not (scope.read_only or scope.from_trace):
        return bool(scope.recall(feature))
    scope.remember(feature, True)
    return True


def install() -> None:
    # Tasks start in any order, so each gets its scope when it is planned.
    def plan_step(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        clock = scope.clock
        for task in args[0]:
            _plan(scope, task, clock)
        return original(*args, **kwargs)

    hook(_runner.PregelRunner, "tick")(plan_step)
    hook(_runner.PregelRunner, "atick")(plan_step)

    @hook(_loop.PregelLoop, "accept_push")
    def _(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if task := original(*args, **kwargs):
            _plan(scope, task, scope.clock)
        return task

    @hook(_runner, "run_with_retry")
    def _(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        with _running(scope, args[0]):
            return original(*args, **kwargs)

    @hook(_runner, "arun_with_retry")
    async def _(scope: Scope, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        with _running(scope, args[0]):
            return await original(*args, **kwargs)

    # Routers run after this writer, and on what it returns, so they see an edit.
    @hook(ChannelWrite, "invoke")
    def _(scope: Scope, original: Any, writer: Any, args: Any, kwargs: Any) -> Any:
        if args and (action := _output(scope, writer, args[0])):
            return original(scope.perform(action, lambda: args[0]), *args[1:], **kwargs)
        return original(*args, **kwargs)

    @hook(ChannelWrite, "ainvoke")
    async def _(scope: Scope, original: Any, writer: Any, args: Any, kwargs: Any) -> Any:
        if args and (action := _output(scope, writer, args[0])):
            value = await scope.aperform(action, lambda: args[0])
            return await original(value, *args[1:], **kwargs)
        return await original(*args, **kwargs)


def _plan(scope: Scope, task: PregelExecutableTask, clock: int | None) -> None:
    place = places.get(scope)
    caller = None if isinstance(place, GraphCall) else node_at(scope)
    visit = caller.visit if caller else place
    if not isinstance(visit, GraphCall):
        return  # The graph was started before the recording was.
    agent = scope.nested(task.name.removeprefix("__error_handler__"))
    if task.name == START or (visit.is_agent and caller is None):
        agent = scope.agent
    elif caller and anatomy.is_entrypoint(visit.graph, caller.task.name):
        # An entrypoint stands for the graph, and its tasks for the nodes.
        agent = "/".join([*scope.agent.split("/")[:-1], task.name])
    location = anatomy.function_line(getattr(task.proc, "steps", [task.proc])[0])
    _planned[id(task)] = scope.child(task.name, agent=agent, sealed=clock, location=location), visit
    weakref.finalize(task, _planned.pop, id(task), None)


@contextmanager
def _running(outer: Scope, task: PregelExecutableTask) -> Iterator[None]:
    if id(task) not in _planned:
        _plan(outer, task, None)  # A node's error handler.
    if (plan := _planned.pop(id(task), None)) is None:
        yield
        return
    scope, visit = plan
    has_state = task.name in visit.graph.nodes and not anatomy.is_entrypoint(visit.graph, task.name)
    places[scope] = NodeRun(task, visit, has_state, InputState(task.input if has_state else None))
    try:
        with within(scope):
            yield
    except GraphInterrupt as pause:
        people.note_questions(scope, pause)
        raise
    finally:
        del places[scope]
        scope.close()


def _output(scope: Scope, writer: Any, value: Any) -> Action | None:
    """The step for a node's output, unless it only passes on what other steps made."""
    node = places.get(scope)
    if not isinstance(node, NodeRun) or node.task.name == START:
        return None
    steps: list[Any] = getattr(node.task.proc, "steps", [])
    if writer is not next((step for step in steps if isinstance(step, ChannelWrite)), None):
        return None
    # A subgraph's command to its parent is the step of the node or the tool that gave it.
    if isinstance(value, Command) and value.graph not in (None, Command.PARENT):
        return None
    graph, produced = node.visit.graph, scope.produced
    if isinstance(steps[0], Pregel) and len(steps) > 1 and steps[1] is writer:
        if not (node.has_state and isinstance(value, dict) and _has_feature(scope, _WRITES)):
            return None
        return _message(subgraphs.SubgraphWrite(node.state(), graph, produced), value)
    if anatomy.is_tool_node(steps[0]) and produced and not _rewrites_results(value, produced):
        return None
    only = None
    if anatomy.is_prebuilt_agent(graph):  # Its counters and its parsed reply are no steps.
        if any(fields(part).get("structured_response") is not None for part in parts(value)):
            return None
        only = "messages"
    elif type(value).__qualname__ == "entrypoint.final":
        only = "value"
    return _message(
        Update(node.before, graph if node.has_state else None, produced, only), value, only
    )


def _message(codec: Update, value: Any, only: str | None = None) -> Action | None:
    news = codec.news(value)
    if not news or (only == "messages" and not news[only]):
        return None
    return Action("message", _MEASURED.sub("*", shown(news)), codec)


def _rewrites_results(value: Any, produced: list[str]) -> bool:
    """Whether a ToolNode gives a result that is neither a tool's own nor word of its failure."""
    return any(
        isinstance(message, ToolMessage) and message.status != "error"
        for part in parts(value)
        if not isinstance(part, Command)
        for item in fields(part).values()
        if isinstance(item, list)
        for message in item
    )
