"""The refusals that keep a tool from running where dover cannot hold it back."""

from collections.abc import Sequence

from dover.errors import BadInput


def unenforceable_stubs(tools: Sequence[str]) -> BadInput:
    return BadInput(
        f"The scenario stubs {', '.join(tools)}, which dover has not hooked: it would really run.",
        f'Put the line `@dover.tool("{tools[0]}")` above the function that runs it. If the '
        "provider runs it, or nothing does, give it the policy `live`.",
    )


def uncaptured_tools(tools: Sequence[str]) -> BadInput:
    return BadInput(
        f"These tools ran outside capture, so a replay would run them again: {', '.join(tools)}.",
        f'Put the line `@dover.tool("{tools[0]}")` above the function that runs it, and record '
        "again. If it is safe to run again, pass --yes, or say so in the scenario: "
        f"`tools: {{{tools[0]}: rerun}}`.",
    )


def unhooked_in_trace(tools: Sequence[str]) -> BadInput:
    return BadInput(
        f"The trace calls {', '.join(tools)}, which dover has not hooked: it would really run.",
        f'Put the line `@dover.tool("{tools[0]}")` above the function that runs it, so that the '
        "trace's result can be served. If the app no longer has that tool, run the code that "
        "made the trace.",
    )


def no_policy(tool: str) -> str:
    return (
        f"The replay would run {tool}, which has no policy. Give it one under "
        "`tools` in the scenario, or pass --yes."
    )
