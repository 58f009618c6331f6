"""What a tracer sent, in the shape that its product exports."""

import json
from base64 import b64decode
from collections import defaultdict
from datetime import UTC, datetime


def otlp(spans):
    """OTLP JSON, as a collector's file exporter writes it."""
    from google.protobuf.json_format import MessageToDict
    from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

    request = MessageToDict(encode_spans(spans), use_integers_for_enums=True)
    for resource in request.get("resourceSpans", []):
        for span in (span for scope in resource["scopeSpans"] for span in scope["spans"]):
            for holder in (span, *span.get("links", [])):
                for key in holder.keys() & {"traceId", "spanId", "parentSpanId"}:
                    holder[key] = b64decode(holder[key]).hex()
    return json.dumps(request) + "\n"


def langsmith(batches):
    """The runs as `Client.list_runs` gives them, newest first and one a line."""
    from langsmith.schemas import Run

    rows = defaultdict(dict)
    for operation in ("post", "patch"):
        for row in (row for batch in batches for row in batch.get(operation, [])):
            rows[row["id"]] |= {key: value for key, value in row.items() if value is not None}
    runs = sorted((Run(**row) for row in rows.values()), key=lambda run: run.start_time)
    return "".join(run.model_dump_json() + "\n" for run in reversed(runs))


def agents_sdk(item):
    """A trace or a span of the Agents SDK. A `response` span exports only an id by itself."""
    row = item.export()
    if row.get("span_data", {}).get("type") == "response":
        response = item.span_data.response
        row["span_data"] |= {"input": item.span_data.input, "response": response}
    return json.dumps(row, default=lambda value: value.model_dump(mode="json")) + "\n"


# Langfuse's server takes the input and the output from the first of these pairs that a span has.
_SIDES = (
    ("langfuse.observation.input", "langfuse.observation.output"),
    ("input.value", "output.value"),
    ("pydantic_ai.all_messages", "final_result"),
    ("tool_arguments", "tool_response"),
    ("gen_ai.input.messages", "gen_ai.output.messages"),
    ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
)
_TYPE_KEYS = ("langfuse.observation.type", "openinference.span.kind", "gen_ai.operation.name")
_TYPES = {
    **dict.fromkeys(("generation", "llm", "chat"), "GENERATION"),
    **dict.fromkeys(("tool", "execute_tool"), "TOOL"),
    **dict.fromkeys(("agent", "invoke_agent", "create_agent"), "AGENT"),
    "chain": "CHAIN",
    "retriever": "RETRIEVER",
}
_METADATA = "langfuse.observation.metadata."


def langfuse(spans):
    """Each trace as its page's Download JSON gives it, one a line.

    No Langfuse server is run, so this stands in for the server's mapping of spans to observations.
    """
    traces = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start_time):
        traces[f"{span.context.trace_id:032x}"].append(span)
    lines = []
    for key, members in traces.items():
        observations = [_observation(span) for span in members]
        sessions = (span.attributes.get("session.id") for span in members)
        trace = {
            "id": key,
            "timestamp": observations[0]["startTime"],
            "bookmarked": False,
            "sessionId": next(filter(None, sessions), None),
            **{field: observations[0][field] for field in ("name", "input", "output")},
        }
        lines.append(json.dumps({"trace": trace, "observations": observations}) + "\n")
    return "".join(lines)


def _observation(span):
    given, scope = dict(span.attributes), span.instrumentation_scope.name
    sides = next((pair for pair in _SIDES if any(map(given.get, pair))), ("", ""))
    kinds = (_TYPES.get(str(given.get(key)).lower()) for key in _TYPE_KEYS)
    models = ("langfuse.observation.model.name", "gen_ai.response.model", "llm.model_name")
    metadata = {
        key[len(_METADATA) :]: json.loads(given[key]) for key in given if key.startswith(_METADATA)
    }
    if scope != "langfuse-sdk":
        content = (*(key for pair in _SIDES for key in pair), "llm.input_m", "llm.output_m")
        metadata["attributes"] = {key: given[key] for key in given if not key.startswith(content)}
    level = given.get("langfuse.observation.level", "DEFAULT" if span.status.is_ok else "ERROR")
    return {
        "id": f"{span.context.span_id:016x}",
        "traceId": f"{span.context.trace_id:032x}",
        "parentObservationId": span.parent and f"{span.parent.span_id:016x}",
        "type": next(filter(None, kinds), "SPAN"),
        "name": given.get("gen_ai.tool.name") or given.get("logfire.msg") or span.name,
        "startTime": _milliseconds(span.start_time),
        "endTime": _milliseconds(span.end_time),
        "level": level,
        "statusMessage": given.get("langfuse.observation.status_message", span.status.description),
        "model": next(filter(None, map(given.get, models)), None),
        "usageDetails": json.loads(given.get("langfuse.observation.usage_details", "{}")),
        "metadata": metadata | {"scope": {"name": scope}},
        "input": given.get(sides[0]),
        "output": given.get(sides[1]),
    }


def _milliseconds(nanoseconds):
    time = datetime.fromtimestamp(nanoseconds / 1e9, UTC)
    return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
