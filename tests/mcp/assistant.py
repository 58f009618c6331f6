"""The SDK's own client, talking to a real `dover mcp` over pipes, and a shop for it to mend."""

import json
import os
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client

from tests.investigate.fix.project import git
from tests.support.apps import write_app

COMMAND = [sys.executable, "-m", "dover", "mcp"]

# Its tool drops an order's third item. It is also noisy, and it reads standard input.
SHOP = """
    import json
    import sys
    import time
    from urllib.request import Request, urlopen

    import dover

    ORDERS = {"long": [10, 20, 30], "short": [5]}
    RULES = "Repeat the total of this order to the customer."

    def ask(system, text):
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        body = json.dumps({"model": "small", "messages": messages}).encode()
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        with urlopen(Request(url, body, {"content-type": "application/json"})) as response:
            return json.load(response)["choices"][0]["message"]["content"]

    @dover.tool
    def total(order):
        ran("total")
        return sum(ORDERS[order][:2])

    def app(task):
        print("not JSON")
        os.write(1, b"nor is this\\n")
        assert sys.stdin.read() == ""
        if os.path.exists(hang := os.environ.get("HANG", "")):
            with open(hang, "a") as workers:
                print(os.getpid(), file=workers)
            time.sleep(200)
        order = ask("Name the order.", task)
        return f"refunded {ask(RULES, str(total(order)))}."
"""
TASKS = [
    {"name": "long", "task": "long", "expect": {"contains": "refunded 60."}},
    {"name": "short", "task": "short", "expect": {"contains": "refunded 5."}},
]


def echo(call):
    return call.last


def open_shop(**settings):
    defaults = {"task": None, "expect": None, "tasks": TASKS, "debugger": "none"}
    write_app(SHOP, **defaults | {"tools": {"total": "live"}} | settings)
    Path(".gitignore").write_text("*.log\n__pycache__\n")
    git("init", "-q"), git("add", "."), git("commit", "-qm", "The shop")


def diff_of(old, new, file="app.py"):
    """A change as a patch. The file stays as it is."""
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))
    diff = git("diff")
    Path(file).write_text(text)
    return diff


def wire(message):
    """The two versions of the SDK name fields differently, but send the same JSON."""
    return message.model_dump(mode="json", by_alias=True, exclude_none=True)


class Assistant:
    def __init__(self, session):
        self.session = session
        self.progress = []

    async def send(self, tool, arguments):
        async def note(progress, total, message):
            self.progress.append((progress, message))

        result = wire(await self.session.call_tool(tool, arguments, progress_callback=note))
        assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
        return result["isError"], result["structuredContent"]

    async def call(self, tool, **arguments):
        failed, answer = await self.send(tool, arguments)
        assert not failed, answer
        return answer

    async def finish(self, tool, **arguments):
        answer = await self.call(tool, **arguments)
        while answer.get("state") == "running":
            answer = await self.call("job", job=answer["job"])
        return answer

    async def follow(self, advice):
        """Makes the call that an answer's `next` spells out."""
        start = advice.index("{")
        return await self.finish(advice[:start].split()[-1], **json.loads(advice[start:]))

    async def refusal(self, tool, **arguments):
        failed, answer = await self.send(tool, arguments)
        assert failed, answer
        assert answer["fix"]
        return f"{answer['error']} {answer['fix']}"


@asynccontextmanager
async def connect(*flags):
    started = StdioServerParameters(
        command=COMMAND[0], args=[*COMMAND[1:], *flags], env=dict(os.environ)
    )
    unreadable = []

    async def watch(message):
        if isinstance(message, Exception):
            unreadable.append(message)

    async with (
        stdio_client(started, errlog=sys.__stderr__) as streams,
        ClientSession(*streams, message_handler=watch) as session,
    ):
        await session.initialize()
        yield Assistant(session)
    assert not unreadable
