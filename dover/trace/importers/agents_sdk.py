"""The OpenAI Agents SDK's own spans, as a trace processor gets them from `export()`."""

from typing import Any

from dover.trace.importers.spans import Span, SpanKind
from dover.trace.importers.values import Json, dig, first, mapping, moment, rows, usage, word
from dover.trace.importers.weave import read_spans
from dover.trace.model import Run

_KINDS: dict[str, SpanKind] = {"generation": "model", "response": "model", "function": "tool"}
_HOW_TO_RECORD = (
    "Run with `trace_include_sensitive_data=True`. A `response` span exports only an id, so also "
    "save its `span_data.input` and `span_data.response`, or use the Chat Completions API."
)


def read(records: list[Any]) -> list[Run] | None:
    spans = [_span(row) for row in rows(records, lambda row: "span_data" in row, "data", "spans")]
    traces = rows(records, lambda row: "group_id" in row, "data")
    threads = {word(trace.get("id")): word(trace["group_id"]) for trace in traces}
    for span in spans:
        span.thread = threads.get(span.trace)
    return read_spans(spans, "agents-sdk", _HOW_TO_RECORD) if spans else None


def _span(row: Json) -> Span:
    data, error = mapping(row["span_data"]), mapping(row.get("error"))
    kind, output = word(data.get("type")) or "", first(data, "output", "response")
    # A streamed reply is saved as a list that holds the whole response.
    if isinstance(output, list) and output and dig(output[0], "object") == "response":
        output = output[0]
    return Span(
        trace=word(row.get("trace_id")) or "",
        id=word(row.get("id")) or "",
        parent=word(row.get("parent_id")),
        name=word(data.get("name")) or "",
        kind=_KINDS.get(kind, "other"),
        start=moment(row.get("started_at")),
        end=moment(row.get("ended_at")),
        agent=word(data.get("name")) if kind == "agent" else None,
        input=data.get("input"),
        output=output,
        instructions=dig(output, "instructions"),
        model=word(data.get("model"), dig(output, "model")),
        usage=usage(data.get("usage"), dig(output, "usage")),
        error=word(dig(error, "data", "error"), error.get("message")),
    )
