"""A file of samples from a real model, which stands in for that model.

It is JSON Lines: a header with the format's version, then one sample a line. Samples of a request
are drawn in the file's order, each once.
"""

import hashlib
import json
import threading
from collections import defaultdict, deque
from pathlib import Path

from pydantic import ValidationError

from dover.engine.replay import drift
from dover.errors import BadInput
from dover.files import read_json
from dover.trace import journal
from dover.trace.model import Run
from dover.trace.prompt import Prompt, Reply
from dover.trace.shape import Shape
from dover.trace.wire.common import mapping

VERSION = 1


class Sample(Shape):
    request: str
    """A digest of the prompt."""
    agent: str = ""
    model: str | None = None
    reply: Reply


def digest(prompt: Prompt) -> str:
    """The same for the same question, whichever SDK, model name and call ids it was put with."""
    asked = [
        [[m.role, m.name, m.text, [*map(str, m.tool_calls)]] for m in prompt.messages],
        sorted(tool.name for tool in prompt.tools),
    ]
    return hashlib.sha256(drift.steady(json.dumps(asked)).encode()).hexdigest()[:16]


def read(path: Path) -> list[Sample]:
    header, *records = read_json(path, "replies file")
    version = mapping(header).get("dover_replies")
    if isinstance(version, int) and version > VERSION:
        raise BadInput(
            f"The replies file {path} has format version {version}, from a newer dover.",
            "Upgrade dover to open it.",
        )
    try:
        if version == VERSION:
            return [Sample.model_validate(record) for record in records]
    except ValidationError:
        pass
    raise BadInput(f"{path} is not a file of replies.", "Make one with --save-replies.")


def save(path: Path, run: Run) -> None:
    """Adds the replies that a run got live."""
    from filelock import FileLock

    lines = []
    for step in run.live_calls:
        if (prompt := run.prompt(step.index)) and not step.error:
            calls = "\n".join(map(str, step.tool_calls))
            text = step.text.removesuffix(calls).removesuffix("\n") if calls else step.text
            reply = Reply(text=text, tool_calls=step.tool_calls)
            reply.usage = step.usage or reply.usage
            sample = Sample(request=digest(prompt), agent=step.agent, model=step.name, reply=reply)
            lines.append(json.dumps(journal.fields(sample)) + "\n")
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    with FileLock(lock), path.open("a", encoding="utf-8") as file:
        header = "" if file.tell() else json.dumps({"dover_replies": VERSION}) + "\n"
        file.write(header + "".join(lines))
    lock.unlink(missing_ok=True)


class Book:
    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise BadInput(
                f"The replies file {path} does not exist.",
                "Make it with --save-replies, or go without it with --live.",
            )
        self._samples: dict[str, deque[Reply]] = defaultdict(deque)
        for sample in read(path):
            self._samples[sample.request].append(sample.reply)
        self._lock = threading.Lock()

    def draw(self, prompt: Prompt) -> Reply | None:
        with self._lock:
            samples = self._samples[digest(prompt)]
            return samples.popleft() if samples else None
