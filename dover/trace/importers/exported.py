"""Traces that `dover export` wrote. Their `dover.*` attributes give the steps back exactly."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from pydantic import ValidationError

from dover.text import count
from dover.trace import otlp
from dover.trace.importers.spans import Span
from dover.trace.importers.values import Json, Unreadable, mapping, number, parsed
from dover.trace.model import Run

_AGAIN = "Export the run again with `dover export`."


def read(spans: Iterable[tuple[Span, Json]]) -> list[tuple[str, Run]]:
    """Each such trace's id, and its run."""
    roots: dict[str, Json] = {}
    steps: defaultdict[str, list[Json]] = defaultdict(list)
    for span, attributes in spans:
        if otlp.RUN in attributes:
            roots[span.trace] = attributes
        elif otlp.STEP in attributes:
            step = mapping(parsed(attributes[otlp.STEP]))
            steps[span.trace].append({**step, "text": attributes.get(otlp.TEXT, "")})
    if steps.keys() - roots.keys():
        raise Unreadable("is an export of dover's that has lost its root span.", _AGAIN)
    return [(trace, _run(root, steps[trace])) for trace, root in roots.items()]


def _run(root: Json, steps: list[Json]) -> Run:
    head = mapping(parsed(root[otlp.RUN]))
    if (number(head.get("version")) or 0) > otlp.VERSION:
        raise Unreadable("was exported by a newer dover.", "Upgrade dover to open it.")
    fields: dict[str, Any] = {key: head[key] for key in otlp.RUN_FIELDS if key in head}
    steps = [{key: step[key] for key in step if key != "effect"} for step in steps]
    try:
        run = Run.model_validate({**fields, "origin": "otlp", "steps": steps})
    except ValidationError as error:
        place = ".".join(map(str, error.errors()[0]["loc"]))
        raise Unreadable(f"is an export of dover's that is damaged at {place}.", _AGAIN) from None
    run.steps.sort(key=lambda step: step.index)
    in_order = all(step.index == position for position, step in enumerate(run.steps))
    if not in_order or len(steps) != head.get("steps"):
        raise Unreadable(
            f"is an export of dover's that is cut off: spans are missing, and "
            f"{count(len(steps), 'step')} remain.",
            _AGAIN,
        )
    return run
