"""A model call, in terms that belong to no provider."""

import hashlib
import json
from typing import Any, Literal

from pydantic import Field

from dover.trace.shape import Shape


class ToolCall(Shape):
    name: str
    arguments: Any = None
    """Parsed JSON, or the raw text where the model wrote something else."""
    id: str | None = None

    def __str__(self) -> str:
        return f"{self.name}({json.dumps(self.arguments, ensure_ascii=False)})"


class ToolSpec(Shape):
    name: str
    description: str = ""
    parameters: dict[str, Any] = Field(default_factory=dict)


class Message(Shape):
    role: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    name: str | None = None
    tool_calls: list[ToolCall] = Field(default_factory=list)
    call_id: str | None = None

    def __str__(self) -> str:
        return str(Reply(text=self.text, tool_calls=self.tool_calls))


class Prompt(Shape):
    model: str | None = None
    messages: list[Message] = Field(default_factory=list)
    tools: list[ToolSpec] = Field(default_factory=list)
    output_schema: dict[str, Any] | None = None
    """The JSON schema that the reply's text must fit."""

    @property
    def instructions(self) -> str:
        return "\n\n".join(message.text for message in self.messages if message.role == "system")


class Usage(Shape):
    input: int = 0
    output: int = 0
    cache_read: int = 0
    """The part of `input` that was read from the provider's cache."""
    cache_write: int = 0
    """The part of `input` that was written to it."""

    @property
    def total(self) -> int:
        return self.input + self.output


class Reply(Shape):
    text: str = ""
    tool_calls: list[ToolCall] = Field(default_factory=list)
    usage: Usage = Field(default_factory=Usage)

    def __str__(self) -> str:
        """The reply as a step shows it and an edit spells it: text, then a line for each call."""
        return "\n".join(filter(None, [self.text, *map(str, self.tool_calls)]))

    def with_ids(self, place: str) -> "Reply":
        """The reply with an id for each call, which is the same whenever `place` is.

        An id is nine letters and digits. Mistral takes no other, and every provider takes that.
        """
        reply = self.model_copy(deep=True)
        for position, call in enumerate(reply.tool_calls):
            seed = json.dumps([place, position, str(call)])
            call.id = call.id or hashlib.sha256(seed.encode()).hexdigest()[:9]
        return reply
