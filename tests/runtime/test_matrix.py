"""Each client that the docs list, with requests and tool runs counted from outside dover."""

import re
from pathlib import Path

import pytest

from dover.trace.model import Fork, Instructions
from tests.support.apps import executions, record, replay, write_app
from tests.support.clients import CLIENTS, COMMON, script

DOCS = Path(__file__).parents[2] / "docs" / "providers.md"
LITELLM_AT_HOME = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_TELEMETRY": "False",
}


@pytest.mark.slow
@pytest.mark.parametrize("name", CLIENTS)
def test_a_client_is_recorded_served_edited_and_never_blamed(name, monkeypatch, cli):
    client = CLIENTS[name]
    with client.provider(script) as provider:
        for variable, value in (provider.env | LITELLM_AT_HOME).items():
            monkeypatch.setenv(variable, value)

        def counted(work):
            """The result, the replies that the provider was asked for, and the tool's runs."""
            requests, runs = len(provider.requests), len(executions())
            result = work()
            asked = (len(provider.requests) - requests) / client.requests
            return result, asked, len(executions()) - runs

        def outcome(work):
            run, *counts = counted(work)
            return run.error or run.status, *counts

        path = write_app(COMMON + client.source, tools={"refund": "live"})
        run, *counts = counted(lambda: record(path))
        assert (run.error, "refunded 14." in run.output, *counts) == (None, True, 2, 1)
        first, last = (step.index for step in run.steps if step.kind == "model")
        assert not run.notes

        again, *counts = counted(lambda: replay(path, run))
        assert (again.error, again.output, *counts) == (None, run.output, 0, 0)

        edit = Fork(step=first, text='refund({"amount": 40})')
        assert outcome(lambda: replay(path, run, edit)) == ("passed", 1, 1)
        told = Fork(
            step=first, instructions=Instructions(agent=run.steps[first].agent, text="Check")
        )
        assert outcome(lambda: replay(path, run, told)) == ("passed", 2, 1)
        assert outcome(lambda: replay(path, run, Fork(step=last, resample=True))) == (
            "failed",
            1,
            0,
        )
        assert not provider.refused

        for provider.outage in ["overloaded", *["stream error"] * ("streamed" in name)]:
            down = replay(path, run, edit)
            assert down.problem == "outage", down.error
        provider.outage = None

        assert cli("pin", run.id).code == 0
        for variable in provider.env:
            if "KEY" in variable:
                monkeypatch.delenv(variable)
        gate, *counts = counted(lambda: cli("regress", "pins", "--offline", "--json"))
        [case] = gate.json["cases"]
        assert (case["status"], *counts) == ("still_failing", 0, 0), case["detail"]


def test_the_docs_list_the_clients_of_the_matrix():
    table = DOCS.read_text().partition("## Tested clients")[2].partition("\n## ")[0]
    listed = ", ".join(re.findall(r"^\| ([a-z][^|]*?) \|", table, re.MULTILINE)).split(", ")
    assert set(listed) == {name.partition(",")[0] for name in CLIENTS}
