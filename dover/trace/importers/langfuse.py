"""Langfuse's traces and observations, from the UI's download, the API or a batch export."""

import json
from contextlib import suppress
from typing import Any

from dover.trace.importers.spans import Span, SpanKind, graph_agent
from dover.trace.importers.values import (
    Json,
    dig,
    first,
    mapping,
    moment,
    parsed,
    rows,
    usage,
    word,
)
from dover.trace.importers.weave import read_spans
from dover.trace.model import Run

_KINDS: dict[str, SpanKind] = {"GENERATION": "model", "TOOL": "tool", "RETRIEVER": "tool"}
_CONTAINERS = ("data", "trace", "traces", "observations")
_HOW_TO_RECORD = (
    "Download the trace again with its inputs and outputs (`fields=core,basic,io` in the API), "
    "and trace without `capture_input=False` or `capture_output=False`."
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
            input=_decoded(row.get("input")),
            output=_decoded(row.get("output")),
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
    metadata, output = mapping(_decoded(row.get("metadata"))), _decoded(row.get("output"))
    name = word(row.get("name")) or ""
    # Before Langfuse had a type for tools, only the output told them from other spans.
    returns_a_result = dig(output, "type") == "tool" and dig(output, "name") in (name, None)
    agent = graph_agent(metadata) or word(dig(metadata, "attributes", "gen_ai.agent.name"))
    is_agent = _type(row) == "AGENT" and "langgraph_step" not in metadata
    failed = row.get("level") == "ERROR"
    start = moment(first(row, "startTime", "start_time"))
    return Span(
        trace=str(first(row, "traceId", "trace_id")),
        id=str(row["id"]),
        parent=word(first(row, "parentObservationId", "parent_observation_id")),
        name=name,
        kind=_KINDS.get(_type(row), "tool" if returns_a_result else "other"),
        start=start,
        end=start if _type(row) == "EVENT" else moment(first(row, "endTime", "end_time")),
        agent=agent or (name if is_agent else None),
        input=_decoded(row.get("input")),
        output=output,
        model=word(first(row, "model", "providedModelName", "provided_model_name")),
        usage=usage(row.get("usageDetails"), row.get("usage_details"), row.get("usage")),
        error=word(first(row, "statusMessage", "status_message"), "It failed.") if failed else None,
    )


def _decoded(value: Any) -> Any:
    """Inputs and outputs may be JSON text, and that text may be encoded once more."""
    if isinstance(value, str) and value.startswith('"'):
        with suppress(ValueError):
            value = json.loads(value)
    return parsed(value)
