"""LangSmith's runs: rows of an export, `post` and `patch` operations, or a tree of child runs."""

from typing import Any

from dover.trace.importers.spans import Span, SpanKind, graph_agent, thread_in
from dover.trace.importers.values import (
    Json,
    dig,
    first,
    items,
    mapping,
    moment,
    parsed,
    rows,
    usage,
    word,
)
from dover.trace.importers.weave import read_spans
from dover.trace.model import Run

_KINDS: dict[str, SpanKind] = {"llm": "model", "tool": "tool", "retriever": "tool"}
_HOW_TO_RECORD = (
    "Export the runs with their whole inputs and outputs, not their previews, and trace with "
    "LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS unset."
)


def read(records: list[Any]) -> list[Run] | None:
    merged: dict[str, Json] = {}
    for row in rows(records, _is_run, "runs", "post", "patch", "child_runs"):
        given = {key: value for key, value in row.items() if value not in (None, {})}
        merged.setdefault(_id(row), {}).update(given)
    if not any("run_type" in row for row in merged.values()):
        return None
    spans = {key: _span(row) for key, row in merged.items()}
    for span in spans.values():
        _find_trace(span, spans)
    return read_spans(list(spans.values()), "langsmith", _HOW_TO_RECORD)


def _id(row: Json) -> str:
    return word(row.get("id"), row.get("run_id")) or ""


def _is_run(row: Json) -> bool:
    marked = "run_type" in row or "dotted_order" in row or row.get("operation") == "patch"
    return bool(_id(row)) and (marked or "outputs" in row)


def _span(row: Json) -> Span:
    extra = mapping(parsed(row.get("extra")))
    metadata = mapping(row.get("metadata")) | mapping(extra.get("metadata"))
    outputs = parsed(row.get("outputs"))
    kind = _KINDS.get(str(row.get("run_type")).strip().lower(), "other")
    # The Agents SDK's guardrails are saved as tools, and hand their metadata down to their calls.
    is_guardrail = kind == "tool" and {"openai_span_id", "triggered"} <= metadata.keys()
    return Span(
        trace=word(row.get("trace_id")) or "",
        id=_id(row),
        parent=word(row.get("parent_run_id"), *reversed(items(row.get("parent_run_ids")))),
        name=word(row.get("name")) or "",
        kind="other" if is_guardrail else kind,
        start=moment(row.get("start_time")),
        end=moment(row.get("end_time")),
        agent=graph_agent(metadata),
        input=row.get("inputs"),
        output=outputs,
        model=word(first(metadata, "ls_model_name", "model")),
        usage=usage(row, dig(outputs, "usage_metadata"), dig(outputs, "usage")),
        call_id=word(extra.get("tool_call_id")),
        error=word(row.get("error"), row.get("error_preview")),
        thread=word(row.get("thread_id"), thread_in(metadata)),
    )


def _find_trace(span: Span, spans: dict[str, Span]) -> None:
    """Old exports have no trace ids. There, a trace is named after its root."""
    line = {span: None}
    while not span.trace and (above := spans.get(span.parent or "")) and above not in line:
        line[span := above] = None
    for each in line:
        each.trace = span.trace or span.parent or span.id
