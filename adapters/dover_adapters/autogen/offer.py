"""The tools that an assistant has on offer."""

from collections.abc import Sequence
from typing import Any

from autogen_agentchat.agents import AssistantAgent
from autogen_agentchat.tools._task_runner_tool import TaskRunnerTool
from autogen_core.tools import StaticWorkbench, Workbench


def local_tools(workbenches: Sequence[Workbench]) -> dict[str, Any]:
    """The tools that live in this process, by the names that a model knows them by."""
    found: dict[str, Any] = {}
    for workbench in reversed(workbenches):  # The first that has a name is asked for it.
        if isinstance(workbench, StaticWorkbench):
            renamed = {old: new for new, old in workbench._override_name_to_original.items()}
            found |= {renamed.get(tool.name, tool.name): tool for tool in workbench._tools}
    return found


def agent_tools(agent: AssistantAgent) -> dict[str, TaskRunnerTool]:
    offered = local_tools(agent._workbench)
    return {name: tool for name, tool in offered.items() if isinstance(tool, TaskRunnerTool)}


def control_flow(agent: AssistantAgent) -> list[str]:
    """The names of an agent's tools that only lead to other agents."""
    return [*agent._handoffs, *agent_tools(agent)]
