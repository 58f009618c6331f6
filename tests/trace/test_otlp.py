import json
import re

import pytest

from dover.errors import BadInput
from dover.trace import otlp
from dover.trace.importers import read_run
from dover.trace.model import CheckResult, Effect, Run, Step
from tests.support.logs import LOGS, SAMPLES, STORY, outline


def spans_of(document):
    return document["resourceSpans"][0]["scopeSpans"][0]["spans"]


@pytest.mark.parametrize("path", SAMPLES, ids=lambda path: path.name)
def test_an_export_reads_back_the_same(path, tmp_path):
    run, out = read_run(path), tmp_path / "out.json"
    out.write_text(otlp.dumps(run))
    assert read_run(out).model_dump() == run.model_dump() | {"origin": "otlp"}


def test_the_conventions_alone_tell_the_story(tmp_path):
    document = json.loads(otlp.dumps(read_run(LOGS / "otlp_genai.json")))
    for span in spans_of(document):
        span["attributes"] = [a for a in span["attributes"] if a["key"].startswith("gen_ai.")]
    (tmp_path / "out.json").write_text(json.dumps(document))
    run = read_run(tmp_path / "out.json")
    assert outline(run) == STORY
    assert run.system_prompts == {"planner": "You plan.", "clerk": "You pay."}


@pytest.mark.parametrize("file", ["who_and_when.json", "langsmith.jsonl", "autogen_result.json"])
def test_it_follows_the_otlp_json_encoding(file):
    spans = spans_of(json.loads(otlp.dumps(read_run(LOGS / file))))
    by_id = {span["spanId"]: span for span in spans}
    assert len(by_id) == len(spans)
    assert sum("parentSpanId" not in span for span in spans) == 1
    for span in spans:
        assert re.fullmatch("[0-9a-f]{32} [0-9a-f]{16}", f"{span['traceId']} {span['spanId']}")
        assert span["kind"] in (1, 3)
        assert span["status"].get("code") in (None, 2)
        parent = by_id[span.get("parentSpanId", span["spanId"])]
        times = [parent["startTimeUnixNano"], span["startTimeUnixNano"]]
        times += [span["endTimeUnixNano"], parent["endTimeUnixNano"]]
        assert all(map(str.isdigit, times))
        assert times == sorted(times)
        for attribute in span["attributes"]:
            ((kind, value),) = attribute["value"].items()
            assert isinstance(value, str)
            assert kind == "stringValue" or (kind == "intValue" and value.isdigit())


def test_size_grows_in_step_with_length():
    def size(length):
        steps = [
            Step(index=n, agent=f"agent {n % (length // 2)}", kind="model", text="word " * 50)
            for n in range(length)
        ]
        return len(otlp.dumps(Run(id="r", steps=steps)))

    assert size(400) < 10.5 * size(40)


@pytest.mark.parametrize(
    ("wire", "provider"), [("responses", "openai"), ("anthropic", "anthropic"), (None, "unknown")]
)
def test_a_model_and_its_agent_name_their_provider(wire, provider):
    effect = wire and Effect(key="model", wire=wire)
    run = Run(id="r", steps=[Step(index=0, agent="clerk", kind="model", text="Hi.", effect=effect)])
    _, agent, model = spans_of(json.loads(otlp.dumps(run)))
    named = {"key": "gen_ai.provider.name", "value": {"stringValue": provider}}
    assert named in agent["attributes"]
    assert named in model["attributes"]


def test_checks_stay_out():
    run = read_run(LOGS / "messages.json")
    run.checks = [CheckResult(check="equals SECRET", passed=False)]
    assert "SECRET" not in otlp.dumps(run)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda spans: spans.pop(), "cut off"),
        (lambda spans: spans.pop(0), "lost its root span"),
        (
            lambda spans: spans[0]["attributes"].append(
                {"key": "dover.run", "value": {"stringValue": '{"version": 2}'}}
            ),
            "newer dover",
        ),
    ],
)
def test_a_damaged_or_newer_export_is_refused(damage, cause, tmp_path):
    document = json.loads((LOGS / "export_v1.json").read_text())
    damage(spans_of(document))
    (tmp_path / "out.json").write_text(json.dumps(document))
    with pytest.raises(BadInput, match=cause):
        read_run(tmp_path / "out.json")
