"""Calls that need no process of their own."""

import inspect
import json
from pathlib import Path

import pytest

import dover
from dover.mcp.calls import ToolCalls
from dover.mcp.limits import Limits
from dover.mcp.tools import TOOLS


@pytest.mark.parametrize("name", ["replay", "debug", "verify", "locate"])
def test_a_tool_takes_every_argument_of_the_librarys_function(name):
    assert (
        inspect.signature(getattr(dover, name)).parameters.keys() <= TOOLS[name].model_fields.keys()
    )


@pytest.mark.anyio
async def test_later_pages_are_of_the_answer_that_the_first_began():
    async def quiet(*_):
        pass

    async def show(**arguments):
        answer = await calls.answer("show", {"run": "log.json", **arguments}, quiet)
        assert len(answer["content"][0]["text"]) < 15_000
        return answer["structuredContent"]

    def write(word):
        said = {"role": "assistant", "name": "n" * 20_000, "content": f"{word} " * 50}
        Path("log.json").write_text(json.dumps([{"role": "user", "content": "Go."}, *[said] * 30]))

    calls = ToolCalls(Limits(Path.cwd()))
    write("old")
    offset = (await show())["next_offset"]
    write("new")
    assert (await show(offset=offset))["steps"][0]["text"].startswith("old")
    assert (await show())["steps"][1]["text"].startswith("new")
    assert (await show(step=1))["parts"][0]["text"].startswith("new")
