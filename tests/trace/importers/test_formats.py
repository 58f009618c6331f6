"""Every format, however it was saved."""

import json

import pytest

from dover.trace.importers import read_label, read_run, read_runs
from tests.support.logs import LOGS, SAMPLES, STORY, outline, sample

STORIES = [path for path in SAMPLES if path.stem != "who_and_when"]
TRACES = [path for path in STORIES if not path.stem.startswith(("autogen", "messages", "langg"))]


def name(path):
    return path.name


@pytest.mark.parametrize("path", STORIES, ids=name)
def test_each_format_gives_the_same_steps(path):
    run = read_run(path)
    assert outline(run) == STORY
    assert (run.task, run.output) == (STORY[0][2], STORY[-1][2])
    tool = run.steps[3]
    assert (tool.name, tool.arguments, tool.call_id) == ("refund", {"amount": 400}, "call_1")
    assert run.steps[2].tool_calls[0].id == "call_1"
    assert not run.notes


@pytest.mark.parametrize("path", TRACES, ids=name)
def test_system_prompts_are_kept(path):
    assert read_run(path).system_prompts == {"planner": "You plan.", "clerk": "You pay."}


@pytest.mark.parametrize("path", SAMPLES, ids=name)
def test_no_label_or_answer_reaches_a_run(path):
    assert "SECRET" not in read_run(path).model_dump_json()


@pytest.mark.parametrize("path", SAMPLES, ids=name)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_a_file_saved_on_windows_reads_the_same(path, encoding, tmp_path):
    copy = tmp_path / "copy.txt"
    copy.write_bytes(("\n" + path.read_text()).replace("\n", "\r\n\r\n").encode(encoding))
    assert read_run(copy) == read_run(path)


@pytest.mark.parametrize("file", ["messages.json", "openinference.json"])
def test_json_lines_read_as_a_list_does(file, tmp_path):
    lines = tmp_path / "lines.jsonl"
    lines.write_text("\n".join(map(json.dumps, sample(file))))
    assert read_run(lines) == read_run(LOGS / file)


def test_who_and_when_names_speakers_and_keeps_the_label_apart():
    path = LOGS / "who_and_when.json"
    run, label = read_run(path), read_label(path)
    assert [(step.agent, step.kind, step.to) for step in run.steps] == [
        ("human", "task", None),
        ("Orchestrator", "model", None),
        ("Orchestrator", "model", "Coder"),
        ("Coder", "model", None),
        ("Terminal", "tool", None),
    ]
    assert run.steps[4].error == "The code exited with status 1."
    assert (run.status, run.system_prompts) == ("failed", {"Coder": "You code."})
    assert (label.agent, label.step, label.answer) == ("Orchestrator", 2, "SECRET-ANSWER")
    assert read_label(LOGS / "messages.json") is None


class TestSeveralRuns:
    @pytest.fixture
    def trials(self):
        return [
            {"task_id": 7, "trial": n, "reward": n, "traj": [{"role": "user", "content": f"Q{n}"}]}
            for n in range(2)
        ]

    def test_they_are_listed(self, trials, refusal):
        message = refusal(trials)
        assert "holds 2 runs" in message
        assert "--pick" in message
        assert "task-7-trial-1  passed" in message

    @pytest.mark.parametrize("pick", ["1", "task-7-trial-1"])
    def test_one_is_picked_by_number_or_id(self, trials, save, pick):
        assert read_run(save(trials), pick).task == "Q1"

    @pytest.mark.parametrize(("pick", "cause"), [("2", "no run '2'"), ("task", "several runs")])
    def test_a_pick_must_match_one(self, trials, refusal, pick, cause):
        assert cause in refusal(trials, pick)

    def test_copies_get_ids_of_their_own(self, save):
        first, second = read_runs(save([sample("messages.json")] * 2))
        assert first.id != second.id


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "an empty list"),
        ({"total": 3}, "only the keys total"),
        ({"messages": []}, "no message content"),
        ([{"role": "user", "content": None}], "no message content"),
        (
            [{"role": "user", "content": "Hi"}, {"content": "?"}],
            "no role or speaker, at position 1",
        ),
        ({"a": sample("messages.json"), "b": sample("messages.json")}, "ambiguous"),
        ([sample("messages.json"), 7], "entry 1"),
        ({"messages": ["content='Hi' additional_kwargs={}"]}, "model_dump"),
        ({"messages": [{"source": "user", "models_usage": None}]}, "no message content"),
        ({"agent_states": {"clerk": {}}}, "without its manager's message thread"),
        ({"resourceSpans": []}, "no spans in it"),
        ([{"span_id": "1", "name": "invoke_agent a"}], "CAPTURE_MESSAGE_CONTENT=true"),
        ([{"id": "1", "run_type": "llm", "inputs": {}, "outputs": {}}], "LANGSMITH_HIDE_INPUTS"),
        ({"id": "t", "timestamp": "2026-01-05", "observations": ["o1"]}, "fields=core,basic,io"),
    ],
)
def test_unusable_logs_name_their_cause(data, cause, refusal):
    assert cause in refusal(data)
