"""Langfuse's traces and observations, from the UI's download, the API or a batch export."""

from typing import Any

from dover.text import unquoted
from dover.trace.importers.conventions import describe
from dover.trace.importers.messages import read_message
from dover.trace.importers.spans import Span, SpanKind, graph_agent, thread_in
from dover.trace.importers.values import (
    Json,
    decoded,
    dig,
    first,
    mapping,
    moment,
    rows,
    usage,
    word,
)
from dover.trace.importers.weave import read_spans
from dover.trace.model import Run

_KINDS: dict[str, SpanKind] = {"GENERATION": "model", "TOOL": "tool", "RETRIEVER": "tool"}
_CONTAINERS = ("data", "trace", "traces", "observations")
_HOW_TO_RECORD = (
    "Download the trace again with its inputs and outputs (`fields=core,basic,io,metadata` in the "
    "API), and trace without `capture_input=False` or `capture_output=False`."
)


def read(records: list[Any]) -> list[Run] | None:
    spans = [_span(row) for row in rows(records, _is_observation, *_CONTAINERS)]
    traces = {str(row["id"]): row for row in rows(records, _is_trace, *_CONTAINERS)}
    if not spans and not traces:
        return None
    for span in spans:
        if span.trace in traces and span.parent is None:
            span.parent = f"trace {span.trace}"
    # A trace's own input and output make it the root of its observations.
    roots = [
        Span(
            trace=key,
            id=f"trace {key}",
            name=word(row.get("name")) or "",
            input=decoded(row.get("input")),
            output=decoded(row.get("output")),
            thread=thread_in(row),
        )
        for key, row in traces.items()
    ]
    return read_spans(_under(roots, spans), "langfuse", _HOW_TO_RECORD)


def _under(roots: list[Span], spans: list[Span]) -> list[Span]:
    """Merge a trace with its top observation where that one only mirrors it."""
    by_id = {root.id: root for root in roots}
    for span in spans:
        root = by_id.get(span.parent or "")
        if root and span.kind == "other" and root.name in ("", span.name):
            span.parent = None
            span.input, span.output = span.input or root.input, span.output or root.output
            span.thread = span.thread or root.thread
            del by_id[root.id]
    return [*by_id.values(), *spans]


def _is_observation(row: Json) -> bool:
    placed = first(row, "traceId", "trace_id") and first(row, "startTime", "start_time")
    return bool(placed and _type(row)) and "id" in row


def _type(row: Json) -> str:
    return (word(row.get("type")) or "").strip().upper()


def _is_trace(row: Json) -> bool:
    marked = any(key in row for key in ("observations", "bookmarked", "htmlPath", "html_path"))
    return marked and "id" in row and "timestamp" in row


def _span(row: Json) -> Span:
    metadata = {key: decoded(each) for key, each in mapping(decoded(row.get("metadata"))).items()}
    name = word(row.get("name")) or ""
    start = moment(first(row, "startTime", "start_time"))
    span = Span(
        trace=str(first(row, "traceId", "trace_id")),
        id=str(row["id"]),
        parent=word(first(row, "parentObservationId", "parent_observation_id")),
        name=name,
        start=start,
        end=start if _type(row) == "EVENT" else moment(first(row, "endTime", "end_time")),
        tracer=word(dig(metadata, "scope", "name")),
    )
    # What came in by OpenTelemetry keeps its attributes, which often say more than its type.
    describe(span, mapping(metadata.get("attributes")), [])
    for side in ("input", "output"):
        if (value := decoded(row.get(side))) is not None:
            setattr(span, side, value)
    if span.kind != "tool":
        span.kind = _KINDS.get(_type(row), "tool" if _returns_a_result(span) else span.kind)
    if span.kind == "tool" and row.get("output") is not None:
        span.output = unquoted(row["output"])  # A result that is JSON text keeps its spelling.
    is_agent = _type(row) == "AGENT" and "langgraph_step" not in metadata
    span.agent = (
        graph_agent(metadata)
        or span.agent
        or (name.removeprefix("invoke_agent ") if is_agent else None)
    )
    span.model = word(first(row, "model", "providedModelName", "provided_model_name"), span.model)
    span.thread = thread_in(metadata) or span.thread or thread_in(row)
    counts = usage(row.get("usageDetails"), row.get("usage_details"), row.get("usage"))
    span.usage = counts or span.usage
    if row.get("level") == "ERROR":
        span.error = word(first(row, "statusMessage", "status_message"), "It failed.")
    return span


def _returns_a_result(span: Span) -> bool:
    """Before Langfuse had a type for tools, only the output told them from other spans."""
    said = read_message(span.output)
    return bool(said and len(said.results) == 1 and said.results[0].name in (span.name, None))
