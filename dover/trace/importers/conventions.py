"""What a span's attributes mean: the GenAI conventions, old and new, and OpenInference."""

import re
from typing import Any, NamedTuple

from dover.text import as_text
from dover.trace.importers.spans import Span, SpanKind, graph_agent, thread_in
from dover.trace.importers.values import (
    Json,
    decoded,
    dig,
    first,
    mapping,
    mappings,
    parsed,
    usage,
    word,
)

_KINDS: dict[str, SpanKind] = {
    "llm": "model",
    "chat": "model",
    "completion": "model",
    "text_completion": "model",
    "generate_content": "model",
    "generation": "model",
    "call_llm": "model",
    "tool": "tool",
    "execute_tool": "tool",
    "retriever": "tool",
    "retrieval": "tool",
    **dict.fromkeys(
        ("agent", "invoke_agent", "create_agent", "workflow", "invoke_workflow"), "other"
    ),
    **dict.fromkeys(("chain", "task", "span", "embedding", "embeddings", "rerank"), "other"),
    **dict.fromkeys(("prompt", "parser", "reranker", "guardrail", "evaluator"), "other"),
}
_KIND_KEYS = (
    "openinference.span.kind",
    "langsmith.span.kind",  # Its `gen_ai.operation.name` calls a template a chat.
    "gen_ai.operation.name",
    "llm.request.type",
    "traceloop.span.kind",
    "langfuse.observation.type",
)
_PROMPTS = ("gen_ai.input.messages", "llm.input_messages", "gen_ai.prompt", "llm.prompts")
_REPLIES = ("gen_ai.output.messages", "llm.output_messages", "gen_ai.completion")
_TOOL_NAMES = ("gen_ai.tool.name", "tool.name", "ai.toolCall.name", "traceloop.entity.name")
_CALL_IDS = ("gen_ai.tool.call.id", "tool_call.id", "tool.id", "ai.toolCall.id")
_ARGUMENTS = (
    "gen_ai.tool.call.arguments",
    "gen_ai.tool.args",
    "gcp.vertex.agent.tool_call_args",
    "ai.toolCall.args",
    "tool_arguments",
)
_RESULTS = (
    "gen_ai.tool.call.result",
    "gcp.vertex.agent.tool_response",
    "ai.toolCall.result",
    "tool_response",
)
_INPUTS = (
    "input.value",
    "traceloop.entity.input",
    "langfuse.observation.input",
    "langfuse.trace.input",
)
_OUTPUTS = (
    "output.value",
    "traceloop.entity.output",
    "langfuse.observation.output",
    "langfuse.trace.output",
    "gen_ai.output",
    "final_result",
)
_MODELS = (
    "gen_ai.response.model",
    "gen_ai.request.model",
    "llm.model_name",
    "langfuse.observation.model.name",
)
_ERRORS = (
    "otel.status_description",
    "langfuse.observation.status_message",
    "exception.message",
    "error.type",
)
_MESSAGE_EVENT = re.compile(r"gen_ai\.(system|user|assistant|tool)\.message")
# OpenInference names each item of a list again: `tool_calls.0.tool_call.id`.
_ITEM_NAME = re.compile(r"(?<=\d\.)(message|message_content|tool_call|document)\.")
_BLOCK_KEYS = {"text", "toolUse", "toolResult", "function_call", "function_response"}
_HIDDEN = "__REDACTED__"
_DEEPEST_KEY = 30
_METADATA = (
    "traceloop.association.properties.",
    "langsmith.metadata.",
    "langfuse.observation.metadata.",
)


class Event(NamedTuple):
    """A span's event, or a log record that points to the span."""

    name: str
    attributes: Json
    body: Any


def describe(span: Span, attributes: Json, events: list[Event]) -> Span:
    """Fill `span` in from its attributes and events."""
    for event in events:
        attributes = event.attributes | attributes
    attributes = {key: value for key, value in attributes.items() if value != _HIDDEN}
    for key in ("gen_ai.input.messages", "gen_ai.output.messages"):
        if (
            isinstance(text := attributes.get(key), str)
            and text[:1] == "["
            and parsed(text) is text
        ):
            span.cut_off = True
            del attributes[key]
    prompt, reply = _from_events(events)
    prompt = (
        _value(attributes, *_PROMPTS) or prompt or attributes.get("gcp.vertex.agent.llm_request")
    )
    reply = (
        _value(attributes, *_REPLIES) or reply or attributes.get("gcp.vertex.agent.llm_response")
    )
    kinds = [str(attributes[key]).lower() for key in _KIND_KEYS if word(attributes.get(key))]
    declared = next((kind for kind in kinds if kind in _KINDS), "")
    span.kind = _KINDS.get(declared) or _guess_kind(attributes, kinds, prompt, reply)
    metadata = _metadata(attributes)
    span.agent = _agent(span, attributes, metadata, declared)
    span.error = _error(span, attributes)
    span.thread = thread_in(metadata) or thread_in(attributes)
    given, returned = first(attributes, *_INPUTS), first(attributes, *_OUTPUTS)
    if span.kind == "tool":
        span.name = word(first(attributes, *_TOOL_NAMES)) or span.name.removeprefix("execute_tool ")
        span.call_id = word(first(attributes, *_CALL_IDS))
        told = reply if isinstance(reply, str) else dig((mappings(reply) or [{}])[0], "content")
        span.input = _either(first(attributes, *_ARGUMENTS), given, attributes.get("gen_ai.prompt"))
        span.output = _either(first(attributes, *_RESULTS), _documents(attributes), returned, told)
        return span
    span.input = (prompt or given) if span.kind == "model" else (given or prompt)
    span.output = _with_roles(reply) or _as_calls(returned)
    span.instructions = attributes.get("gen_ai.system_instructions")
    span.model = word(first(attributes, *_MODELS))
    counts = _under(attributes, "llm.token_count.")
    span.usage = usage(
        _under(attributes, "gen_ai.usage."),
        {"input": counts.get("prompt"), "output": counts.get("completion")},
        parsed(attributes.get("langfuse.observation.usage_details")),
    )
    return span


def _guess_kind(attributes: Json, kinds: list[str], prompt: Any, reply: Any) -> SpanKind:
    """Tracers coin their own names for a model call, such as "acompletion"."""
    if "ai.toolCall.name" in attributes or ("gen_ai.tool.name" in attributes and not kinds):
        return "tool"
    # A template's span is of an unknown kind, and has the messages that it was given.
    asks = "unknown" not in kinds and (
        prompt or (not kinds and "gen_ai.request.model" in attributes)
    )
    return "model" if reply or asks else "other"


def _documents(attributes: Json) -> Json | None:
    """What a retriever found, in LangChain's form."""
    found = [
        {"page_content": as_text(each["content"]), "metadata": parsed(each.get("metadata"))}
        for each in mappings(_value(attributes, "retrieval.documents"))
        if each.get("content")
    ]
    return {"documents": found} if found else None


def _as_calls(output: Any) -> Any:
    """any-agent saves a reply that calls tools as a list of their names and arguments."""
    listed = mappings(parsed(output))
    if not listed or not all("tool.name" in call for call in listed):
        return output
    calls = [{"name": call["tool.name"], "args": call.get("tool.args")} for call in listed]
    return {"role": "assistant", "tool_calls": calls}


def _either(*values: Any) -> Any:
    return next((value for value in values if value is not None), None)


def _metadata(attributes: Json) -> Json:
    spread = (pair for prefix in _METADATA for pair in _under(attributes, prefix).items())
    return mapping(parsed(attributes.get("metadata"))) or {
        key: decoded(each) for key, each in spread
    }


def _agent(span: Span, attributes: Json, metadata: Json, declared: str) -> str | None:
    if any(key.startswith("langgraph_") for key in metadata):
        # OpenInference takes any node with "agent" in its name for an agent.
        return graph_agent(metadata)
    if name := word(first(attributes, "gen_ai.agent.name", "agent.name")):
        return name
    if declared not in ("agent", "invoke_agent"):
        return None
    name = word(first(attributes, "graph.node.id", "traceloop.entity.name"))
    return name or span.name.removeprefix("invoke_agent").strip() or None


def _error(span: Span, attributes: Json) -> str | None:
    jaeger = attributes.get("error") is True or attributes.get("otel.status_code") == "ERROR"
    marked = "error.type" in attributes or attributes.get("langfuse.observation.level") == "ERROR"
    if span.error is None and not jaeger and not marked:
        return None
    said = first(attributes, *_ERRORS)
    return word(span.error, said) or "It failed."


def _from_events(events: list[Event]) -> tuple[Any, Any]:
    """The prompt and the reply, where each message is an event of its own."""
    prompt: list[Json] = []
    reply: list[Json] = []
    for name, attributes, body in events:
        fields = mapping(parsed(body or attributes.get("gen_ai.event.content"))) or attributes
        if found := _MESSAGE_EVENT.fullmatch(name):
            prompt.append(_event_message(fields, found[1]))
        elif name == "gen_ai.choice" and not reply:
            message = parsed(fields.get("message"))
            inner = message if isinstance(message, dict) else {"content": fields.get("message")}
            reply.append(_event_message({**fields, **inner, "message": None}, "assistant"))
    return prompt, reply


def _event_message(fields: Json, role: str) -> Json:
    content = fields.get("content")
    if isinstance(content, dict) and "parts" in content:
        content = content["parts"]
    blocks = mappings(parsed(content))
    # Bedrock and Gemini hand results back as blocks of a user's message.
    if any("toolResult" in block or "function_response" in block for block in blocks):
        role = "user"
    if role != "tool" and any(not _BLOCK_KEYS.isdisjoint(block) for block in blocks):
        content = blocks
    calls, call_id = fields.get("tool_calls"), fields.get("id")
    return {"role": role, "content": content, "tool_calls": calls, "tool_call_id": call_id}


def _with_roles(reply: Any) -> Any:
    return [{"role": "assistant", **each} for each in mappings(reply)] or reply


def _under(attributes: Json, prefix: str) -> Json:
    return {
        key[len(prefix) :]: value for key, value in attributes.items() if key.startswith(prefix)
    }


def _value(attributes: Json, *names: str) -> Any:
    """The first of these attributes, whether it is whole or spread over `name.0.key`."""
    for name in names:
        if whole := attributes.get(name):
            return whole
        tree: Json = {}
        for key, value in _under(attributes, f"{name}.").items():
            if not key[:1].isdecimal():
                continue
            *path, last = _ITEM_NAME.sub("", key).split(".", _DEEPEST_KEY)
            branch = tree
            for part in path:
                if not isinstance(branch.get(part), dict):
                    branch[part] = {}
                branch = branch[part]
            branch[last] = value
        if tree:
            return _with_lists(tree)
    return None


def _with_lists(tree: Any) -> Any:
    if not isinstance(tree, dict) or not tree:
        return tree
    if all(key.isdecimal() for key in tree):
        return [_with_lists(tree[key]) for key in sorted(tree, key=lambda key: (len(key), key))]
    return {key: _with_lists(value) for key, value in tree.items()}
