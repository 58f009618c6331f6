"""Other people's logs. DOVER_DATA names the folder that holds them."""

import json
import os
from pathlib import Path

import pytest

from dover.errors import BadInput
from dover.trace.importers import read_label, read_run, read_runs

DATA = Path(os.environ.get("DOVER_DATA", "")).absolute()
pytestmark = pytest.mark.skipif(not os.environ.get("DOVER_DATA"), reason="DOVER_DATA is not set")


def test_who_and_when_steps_are_positions_in_the_history():
    paths = list((DATA / "who_and_when").rglob("*.json"))
    assert paths
    for path in paths:
        log, run = json.loads(path.read_bytes()), read_run(path)
        assert [step.text for step in run.steps] == [turn["content"] for turn in log["history"]]
        assert run.task == log["question"]
        assert not any("(" in agent for agent in run.agents)
        assert read_label(path).step == int(log["mistake_step"])


def test_tau_bench_results_follow_their_calls():
    path = DATA / "tau_airline" / "gpt-4o-airline.json"
    for trial, run in zip(json.loads(path.read_bytes()), read_runs(path), strict=True):
        assert (run.status == "passed") == (trial["reward"] == 1)
        for message, step in zip(trial["traj"], run.steps, strict=True):
            if message["role"] == "tool":
                (call,) = run.steps[step.index - 1].tool_calls
                assert (step.name, step.arguments) == (message["name"], call.arguments)
                assert bool(step.error) == message["content"].startswith("Error")


@pytest.mark.parametrize(
    ("file", "kinds", "agents"),
    [
        ("autogen/task_result.json", "tmmTm", "planner clerk"),
        ("autogen/team_state.json", "tmmTm", "planner clerk"),
        ("langfuse/autogen-2025-06-06.json", "tm", "assistant"),
        ("langfuse/langgraph-2025-08-22.json", "tmTm", "agent"),
        ("langsmith/trace_top_customers.jsonl", "tmTTmTm", "model"),
        ("openinference/openinference_live_spans.json", "tm-mT", "assistant"),
        (
            "openinference/openai_agents_openinference_live_spans.json",
            "tmmTTmTmTm",
            "coordinator math_specialist",
        ),
        (
            "openinference/rag_earnings_agent.json",
            "tTm",
            "retrieve_documents stuff_documents_chain",
        ),
        (
            "otlp_genai/openai_agents_genai_live_spans.json",
            "tmmTmTmmTmTmTm",
            "coordinator research_specialist math_specialist",
        ),
        ("otlp_genai/tempo_export_with_batches.json", "tmTm", "helm_agent"),
    ],
)
def test_traces(file, kinds, agents):
    letters = {"task": "t", "model": "m", "tool": "T", "message": "-"}
    run = read_run(DATA / "traces" / file)
    assert "".join(letters[step.kind] for step in run.steps) == kinds
    assert run.agents == agents.split()
    assert run.task == run.steps[0].text


def test_a_trace_without_content():
    with pytest.raises(BadInput, match="no message content"):
        read_run(DATA / "traces/otlp_genai/autogen_live_spans.json")
