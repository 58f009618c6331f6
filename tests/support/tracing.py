"""Making a trace of an app with LangSmith's own tracer, which is given nowhere to send it."""

import json
import runpy
from contextlib import suppress
from pathlib import Path

import langsmith
from langsmith._internal._serde import dumps_json

from tests.conftest import NOWHERE


class _Client(langsmith.Client):
    def __init__(self):
        super().__init__(NOWHERE, api_key="none", auto_batch_tracing=False, info={})
        self.rows = {}

    def create_run(self, name, inputs, run_type, **fields):
        self.update_run(fields["id"], name=name, inputs=inputs, run_type=run_type, **fields)

    def update_run(self, run_id, **fields):
        given = {key: value for key, value in fields.items() if value is not None}
        row = self.rows.setdefault(str(run_id), {"id": str(run_id)})
        row |= json.loads(dumps_json(given))


def traced(scenario, *calls, thread=None, crashes=()):
    """The rows of a trace for each call, which is a function of the app's globals."""
    client, app = _Client(), runpy.run_path(str(Path(scenario).with_name("app.py")))
    context = langsmith.tracing_context(enabled=True, client=client, metadata={"thread_id": thread})
    with context, suppress(*crashes):
        for call in calls:
            call(app)
    return list(client.rows.values())


def save(rows, name="trace.jsonl"):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name
