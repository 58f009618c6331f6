"""OpenTelemetry spans and log records, out of whichever envelope they were saved in."""

from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from dover.trace.importers import exported
from dover.trace.importers.conventions import Event, describe
from dover.trace.importers.spans import Span
from dover.trace.importers.values import (
    Json,
    Unreadable,
    dig,
    first,
    items,
    mapping,
    mappings,
    moment,
    number,
    rows,
    word,
)
from dover.trace.importers.weave import read_spans
from dover.trace.model import Run

_ENVELOPES = ("resourceSpans", "resource_spans", "batches", "resourceLogs", "resource_logs")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "scopeLogs", "scope_logs")
_CONTAINERS = (*_ENVELOPES, *_SCOPES, "trace", "traces", "result", "data")
_LISTS = ("spans", "logRecords", "log_records")
# Phoenix nests the attributes that OpenTelemetry spells with dots.
_NAMESPACES = ("llm", "openinference", "gen_ai", "input", "output", "tool", "retrieval", "graph")
_HOW_TO_RECORD = (
    "Turn content on and run the app again: set "
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT=true, and save the log records with the "
    "spans. AutoGen's own spans hold no content, so also instrument its model client, with "
    "opentelemetry-instrumentation-openai-v2 or openinference-instrumentation-openai. For the "
    "Anthropic SDK's own spans, set ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE=content."
)


def read(records: list[Any]) -> list[Run] | None:
    found = list(_entries(records))
    if not found:
        if any(key in mapping(records[0]) for key in _ENVELOPES):
            raise Unreadable(
                "is an OpenTelemetry export with no spans in it.",
                "Flush the tracer before the app exits, and export again.",
            )
        return None
    described: dict[tuple[str, str], tuple[Span, Json]] = {}
    events: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
    for row, scope in found:
        span, attributes = _span(row, scope), _attributes(row)
        key = span.trace, span.id
        if span.start is not None or not _is_log_record(row):
            described[key] = span, attributes
            listed = mappings(first(row, "events", "span_events", "logs"))
            events[key] += [_event(event) for event in listed]
        else:
            # A record's span may have gone to another file.
            span.start = span.end = moment(first(row, "timeUnixNano", "observedTimeUnixNano"))
            described.setdefault(key, (span, {}))
            events[key].append(_event(row))
    own = exported.read(described.values())
    taken = {trace for trace, _ in own}
    spans = [describe(*described[key], events[key]) for key in described if key[0] not in taken]
    others = read_spans(spans, "otlp", _HOW_TO_RECORD) if spans else []
    return [run for _, run in own] + others


def _entries(records: list[Any]) -> Iterator[tuple[Json, str | None]]:
    """Each span and log record, with the name of the library that wrote it."""
    for holder in rows(records, bool, *_CONTAINERS):
        for row in mappings(first(holder, *_LISTS)) or [holder]:
            # Apps also tag their own messages with a span's id.
            if _ids(row)[1] and not {"role", "content", "messages"} & row.keys():
                scope = first({**holder, **row}, "scope", "instrumentationLibrary")
                yield row, word(dig(scope, "name"))


def _ids(row: Json) -> tuple[str | None, str | None]:
    fields = mapping(row.get("context")) or row
    trace = first(fields, "traceId", "trace_id", "traceID", "context.trace_id")
    span = first(fields, "spanId", "span_id", "spanID", "context.span_id")
    return _hex(trace), _hex(span)


def _hex(value: Any) -> str | None:
    """OTLP spells ids in hex, and protobuf's own JSON in base64."""
    text = word(value)
    if text and text.endswith("="):
        with suppress(ValueError):
            return b64decode(text.replace("-", "+").replace("_", "/"), validate=True).hex()
    return text and text.lower().removeprefix("0x")


def _is_log_record(row: Json) -> bool:
    return any(key in row for key in ("body", "eventName", "event_name", "timeUnixNano"))


def _span(row: Json, scope: str | None) -> Span:
    trace, span = _ids(row)
    parent = first(row, "parentSpanId", "parent_span_id", "parent_id", "parentSpanID")
    references = [each.get("spanID") for each in mappings(row.get("references"))]
    start = moment(
        first(row, "startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
    )
    end = moment(first(row, "endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime"))
    if end is None and start and (microseconds := number(row.get("duration"))) is not None:
        end = start + microseconds / 1e6
    status = mapping(row.get("status")) or row
    code = str(first(status, "code", "status_code")).upper()
    message = word(first(status, "message", "description", "status_message"))
    return Span(
        trace=trace or "",
        id=span or "",
        parent=_hex(word(parent, *references)),
        name=word(row.get("name"), row.get("operationName")) or "",
        start=start,
        end=end,
        error=(message or "") if code == "2" or code.endswith("ERROR") else None,
        overfull=bool(number(first(row, "droppedAttributesCount", "dropped_attributes_count"))),
        tracer=scope,
    )


def _event(row: Json) -> Event:
    attributes = _attributes(row)
    name = word(
        first(row, "eventName", "event_name", "name"), first(attributes, "event.name", "event")
    )
    return Event(name or "", attributes, _plain(row.get("body")))


def _attributes(row: Json) -> Json:
    given = first(row, "attributes", "tags", "fields")
    if isinstance(given, list):
        return _pairs(given)
    columns = {key[11:]: value for key, value in row.items() if key.startswith("attributes.")}
    if kind := word(row.get("span_kind")):
        columns["openinference.span.kind"] = kind
    attributes: Json = {}
    for key, value in (columns | mapping(given)).items():
        nested = key in _NAMESPACES or (key in columns and key.startswith(_NAMESPACES))
        attributes.update(_flattened(key, value) if nested else [(key, value)])
    return attributes


def _flattened(key: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict | list) and not key.endswith(".value"):
        for name, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flattened(f"{key}.{name}", inner)
    else:
        yield key, value


def _pairs(pairs: Any) -> Json:
    return {str(pair.get("key")): _plain(pair.get("value")) for pair in mappings(pairs)}


def _plain(value: Any) -> Any:
    """An OTLP AnyValue as plain JSON."""
    if not isinstance(value, dict) or len(value) != 1:
        return value
    ((kind, inner),) = value.items()
    if kind in ("arrayValue", "array_value"):
        return [_plain(item) for item in items(dig(inner, "values"))]
    if kind in ("kvlistValue", "kvlist_value"):
        return _pairs(dig(inner, "values"))
    if kind in ("intValue", "int_value") and isinstance(inner, str):
        with suppress(ValueError):
            return int(inner)
    return inner if kind.endswith(("Value", "_value")) else value
