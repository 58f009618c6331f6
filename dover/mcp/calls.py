"""Listing the tools and answering their calls, as the JSON that the protocol carries."""

import logging
import time
from collections.abc import Awaitable, Callable
from functools import partial
from inspect import getdoc
from typing import Any

import anyio
from pydantic import ValidationError
from pydantic.json_schema import GenerateJsonSchema

from dover.errors import BadInput, DoverError, suggest
from dover.mcp.answers import call
from dover.mcp.jobs import ToolJob, ToolJobs
from dover.mcp.limits import Limits
from dover.mcp.paging import Fields, ToolAnswer, clip, spell
from dover.mcp.tools import (
    TOOLS,
    Arguments,
    CancelTool,
    JobTool,
    Operation,
    PagedOperation,
    RunsTheApp,
)
from dover.text import encodable
from dover.trace.redact import map_strings
from dover.trace.shape import first_fault

Notify = Callable[[float, str], Awaitable[None]]
"""Sends a progress notification: a number that only grows, and a message."""

_WAIT = 20
"""Seconds that a tool with no `wait` of its own is waited for."""
_HEARTBEAT = 5
_PATIENCE = 10
"""Seconds that a cancelled job is waited for. A call of the debugger model cannot be cut short."""


class _Flat(GenerateJsonSchema):
    """Schemas with no titles, and no `null` beside each optional argument's type."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Fields:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Fields:
        listed = super().default_schema(schema)
        return {key: value for key, value in listed.items() if value is not None}


class ToolCalls:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.jobs = limits, ToolJobs()
        self._last_read: tuple[PagedOperation, ToolAnswer] | None = None
        """Kept for its further pages, which then neither shift nor read a long run again."""

    def listing(self) -> list[Fields]:
        tools = {name: _described(name, tool) for name, tool in TOOLS.items()}
        if self.limits.fix:
            tools["debug"]["inputSchema"]["properties"]["fix"] = {
                "type": "boolean",
                "default": True,
                "description": "The debugger model reads the source, and tests patches of its own.",
            }
        return [*tools.values()]

    async def answer(self, name: str, arguments: Fields | None, notify: Notify) -> Fields:
        """Any failure is a tool error, which the assistant can read and act on."""
        redactor = self.limits.redactor()

        def clean(text: str) -> str:
            return encodable(redactor.keys(text))

        try:
            tool, failed = _parsed(name, arguments), False
            document = await self._dispatch(name, tool, lambda n, text: notify(n, clean(text)))
        except Exception as error:
            document, failed = _explained(error), True
        document = map_strings(document, clean)
        if failed:
            document = {key: clip(text, 3000) for key, text in document.items()}
        content = [{"type": "text", "text": spell(document)}]
        return {"content": content, "structuredContent": document, "isError": failed}

    async def _dispatch(self, name: str, tool: Arguments, notify: Notify) -> Fields:
        if isinstance(tool, JobTool):
            job = self.jobs.get(tool.job)
            await _follow(job, tool.wait, notify)
            return _state(job, tool.offset)
        if isinstance(tool, CancelTool):
            job = self.jobs.get(tool.job)
            if not job.outcome.done():
                job.cancel.request()
                await _follow(job, _PATIENCE, notify)
            return _state(job, 0)
        assert isinstance(tool, Operation)
        if (
            isinstance(tool, PagedOperation)
            and self._last_read
            and tool.continues(self._last_read[0])
        ):
            return self._last_read[1].page(tool.offset)
        work = partial(tool.perform, self.limits)
        job = self.jobs.start(name, work, runs_app=isinstance(tool, RunsTheApp))
        await _follow(job, tool.wait if isinstance(tool, RunsTheApp) else _WAIT, notify)
        if isinstance(tool, PagedOperation) and job.outcome.done():
            self.jobs.forget(job)  # The same call gives its further pages.
            self._last_read = tool, job.outcome.result()
            return job.outcome.result().page(tool.offset)
        return _state(job, tool.offset if isinstance(tool, PagedOperation) else 0)


def _described(name: str, tool: type[Arguments]) -> Fields:
    schema = tool.model_json_schema(schema_generator=_Flat)
    del schema["title"], schema["description"]
    return {
        "name": name,
        "description": " ".join((getdoc(tool) or "").split()),
        "inputSchema": schema,
        "annotations": {"readOnlyHint": tool.read_only},
    }


def _parsed(name: str, arguments: Fields | None) -> Arguments:
    if name not in TOOLS:
        raise BadInput(f"There is no tool {name!r}.", suggest(name, TOOLS))
    try:
        return TOOLS[name].model_validate(arguments or {})
    except ValidationError as error:
        known = _described(name, TOOLS[name])["inputSchema"]["properties"]
        if unknown := sorted({*(arguments or {})} - TOOLS[name].model_fields.keys()):
            cause = f"{name} has no argument {unknown[0]!r}."
            fix = suggest(unknown[0], known)
            fix = "The budget is the user's to set." if "budget" in unknown[0] else fix
            raise BadInput(cause, fix) from None
        cause = f"An argument of {name} is wrong. {first_fault(error)}."
        raise BadInput(cause, f"It takes {', '.join(known)}.") from None


async def _follow(job: ToolJob, seconds: float, notify: Notify) -> None:
    """Waits for a job, and reports its progress. If the request is cancelled, so is the job."""
    told, told_at = "", time.monotonic()
    try:
        with anyio.move_on_after(seconds):
            while not job.outcome.done():
                await anyio.sleep(0.05)
                if job.progress != told or time.monotonic() - told_at > _HEARTBEAT:
                    told, told_at = job.progress, time.monotonic()
                    await notify(round(told_at - job.began, 2), told)
    except BaseException:
        job.cancel.request()
        raise


def _state(job: ToolJob, offset: int) -> Fields:
    done, wait = job.outcome.done(), call("job", job=job.id)
    if done and not job.cancel.requested:
        page = job.outcome.result().page(offset)
        if "next_offset" in page:
            more = call("job", job=job.id, offset=page["next_offset"])
            page["next"] = [*page.get("next", []), f"The next page: {more}"]
        return page | {"job": job.id, "state": "done"}
    if done:
        state, summary, advice = "cancelled", "The job was cancelled, and its runs are stopped.", []
    elif job.cancel.requested:
        state, summary, advice = "cancelling", "The job will stop, and starts no more runs.", [wait]
    else:
        state, summary = "running", f"Not finished yet: {job.progress}."
        advice = [f"Wait for it: {wait}", f"Or stop it: {call('cancel', job=job.id)}"]
    return ToolAnswer(summary, {"job": job.id, "state": state}, advice).page()


def _explained(error: Exception) -> Fields:
    if isinstance(error, OSError):
        error = DoverError(str(error), "Check the path, its permissions and the free disk space.")
    if not isinstance(error, DoverError):
        logging.getLogger(__name__).error("A tool call ended in an error.", exc_info=error)
        fix = "This is a fault in dover. The server's standard error has the traceback."
        error = DoverError(f"{type(error).__name__}: {error}", fix)
    return {"error": error.cause, "fix": error.fix}
