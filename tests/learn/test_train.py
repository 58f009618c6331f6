import json
from math import exp
from pathlib import Path

import pytest

from dover.errors import BadInput
from dover.learn import examples
from dover.learn.checkpoints import Checkpoints
from dover.learn.reward import clip_range, reward
from dover.locators import ranker, tracer
from dover.trace.model import Run, Step
from tests.learn.team import write_logs

FIXTURES = Path(__file__).parents[1] / "fixtures" / "learn"


def test_the_fitted_ranker_beats_the_shipped_one_and_locate_uses_it(cli):
    write_logs("logs")
    before = cli("locate", "logs/0-2.json", "--json").json

    result = cli("train", "logs", "--json").json

    assert (result["logs"], result["tasks"], result["held_out"]) == (24, 8, 6)
    assert result["scores"]["shipped"]["step"]["value"] < 0.7
    assert result["scores"]["fitted"]["step"]["value"] == 1
    assert len(ranker.load(Path(result["out"])).trained_on) == 24
    after = cli("locate", "logs/0-2.json", "--json").json
    assert before["suspects"][0]["step"] != after["suspects"][0]["step"] == 4


def test_no_task_is_on_both_sides_and_no_log_counts_twice():
    logs, _ = examples.read([Path(write_logs("a")), Path(write_logs("b"))])

    train, test = ({*map(examples.task_of, side)} for side in examples.split(logs))

    assert (len(logs), len(train), len(test), train & test) == (24, 6, 2, set())


def test_logs_of_one_task_give_a_ranker_but_no_score(cli):
    result = cli("train", write_logs("logs", tasks=1), "--out", "mine.json")

    assert (result.code, Path("mine.json").exists()) == (0, True)
    assert "--ranker mine.json" in result.stdout
    assert "none was held out" in result.stderr
    assert "fewer than 50 logs" in result.stderr


@pytest.mark.parametrize(
    ("args", "said"),
    [
        ([], "no labelled failures yet"),
        (["missing"], "does not exist"),
        (["logs", "--method", "grpo"], "go together"),
        (["logs", "--out", "logs/0-0.json"], "is not a ranker's file"),
        (["logs", "--method", "grpo", "--model", "m", "--out", "logs"], "not a tracer's folder"),
    ],
)
def test_bad_input_is_named(cli, args, said):
    write_logs("logs", tasks=1)

    result = cli("train", *args)

    assert result.code == 2
    assert said in result.stderr


@pytest.mark.parametrize(
    ("file", "args"),
    [
        ("mine/checkpoints/step-100/weights", ["-m", "grpo", "--model", "m", "--out", "mine"]),
        ("mine/tracer.json", ["-m", "grpo", "--model", "m", "--out", "mine"]),
        ("mine/ranker.json", ["--out", "mine/ranker.json"]),
    ],
)
def test_a_familiar_name_does_not_make_a_file_dovers(cli, file, args):
    Path(file).parent.mkdir(parents=True)
    Path(file).write_text("{}")

    result = cli("train", write_logs("logs", tasks=1), *args)

    assert (result.code, Path(file).read_text()) == (2, "{}")
    assert "is there already" in result.stderr


@pytest.mark.parametrize(
    "files",
    [
        ["tracer.json", "config.json"],
        ["checkpoints/step-000000000/config.json"],
        ["checkpoints/step-000000020/training.json", "config.json"],
    ],
)
def test_a_finished_or_interrupted_tracer_may_be_trained_again(cli, monkeypatch, files):
    monkeypatch.setattr(tracer, "find_spec", lambda name: None)
    for file in files:
        Path("mine", file).parent.mkdir(parents=True, exist_ok=True)
        Path("mine", file).write_text((FIXTURES / "v1" / "tracer.json").read_text())

    result = cli("train", write_logs("logs", 1), "-m", "grpo", "--model", "m", "--out", "mine")

    assert "`train` extra" in result.stderr


def test_only_dovers_checkpoints_are_deleted():
    for name in ("step-100", "step-000000020"):
        Path("checkpoints", name).mkdir(parents=True)

    Checkpoints(Path()).clear()

    assert [path.name for path in Path("checkpoints").iterdir()] == ["step-100"]


def test_without_pytorch_both_commands_name_the_extra(cli, monkeypatch):
    monkeypatch.setattr(tracer, "find_spec", lambda name: None)
    write_logs("logs", tasks=1)

    for result in (
        cli("train", "logs", "--method", "grpo", "--model", "m"),
        cli("locate", "logs/0-0.json", "--method", "tracer", "--tracer", FIXTURES / "v1"),
    ):
        assert result.code == 2
        assert "`train` extra" in result.stderr


def test_a_missing_or_newer_tracer_is_refused(cli):
    log = Path(write_logs("logs", tasks=1), "0-0.json")
    assert "There is no tracer" in cli("locate", log, "--method", "tracer").stderr

    Path("tracer.json").write_text(json.dumps({"format": "dover-tracer", "version": 2}))
    assert "Upgrade dover" in cli("locate", log, "--method", "tracer", "--tracer", ".").stderr


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        ("<think>Wrong sum.</think><answer>solver | 3</answer>", 1),
        ("\n<think>a\nb</think>\n\n<answer> Solver|3 </answer>\n", 1),
        ("The template opened the thought.</think><answer>solver | 3</answer>", 1),
        ("<think></think><answer>writer | 3</answer>", 0.5),
        ("<think></think><answer>solver | 4</answer>", 0.5 + 0.5 * exp(-1 / 2)),
        ("<think></think><answer>solver | 1</answer>", 0.5 + 0.5 * exp(-2)),
        ("<think></think><answer>solve | 6</answer>", 0.5 * exp(-9 / 2)),
        ("<think></think><answer>solver | 999999</answer>", 0.5),
        ("", 0),
        ("<answer>solver | 3</answer>", 0),
        ("<think></think><answer>solver | 3", 0),
        ("<think></think><answer>solver 3</answer>", 0),
        ("<think></think><answer>solver | -3</answer>", 0),
        ("<think></think><answer>solver | 3 or 4</answer>", 0),
        ("<think></think><answer> | 3</answer>", 0),
        ("<think></think><answer>solver | 3</answer> or perhaps 4", 0),
        ("<think></think><answer>writer | 2</answer><answer>solver | 3</answer>", 0),
        ("<think><answer>writer | 2</answer></think><answer>solver | 3</answer>", 0),
    ],
)
def test_the_reward_is_the_papers(reply, expected):
    assert reward(reply, "solver", 3) == expected


def test_the_clip_range_shrinks_in_a_line_to_a_fifth():
    ranges = [clip_range(done, 100) for done in (0, 25, 50, 80, 90, 100)]

    assert ranges == pytest.approx([0.2, 0.15, 0.1, 0.04, 0.04, 0.04], abs=1e-12)


def test_a_stored_tracer_is_asked_what_it_was_trained_on():
    steps = [Step(index=0, agent="a", kind="model", text='Say "two"\nlines.')]

    assert tracer.ask(Run(id="r", task="Count.", steps=steps), 4096).text == (
        'Task: "Count."\n0 a: "Say \\"two\\"\\nlines."\n\nThis run failed. Which step was the '
        "first decisive error? Reply <think>why</think><answer>agent | step</answer>"
    )


def test_a_long_log_is_shortened_to_the_tracers_context():
    steps = [Step(index=n, agent="a", kind="model", text=f"word{n} " * 200) for n in range(50)]
    run = Run(id="r", task="Count.", steps=steps)

    whole, shortened, cut = (tracer.ask(run, context) for context in (10**6, 4000, 400))

    assert [(a.steps, a.whole) for a in (whole, shortened, cut)] == [(50, 1), (50, 0), (9, 0)]
    assert whole.text.startswith('Task: "Count."\n0 a: "word0 word0')
    assert tracer.tokens(shortened.text) < 4100
    assert tracer.tokens(cut.text) < 500


@pytest.mark.parametrize(
    ("reply", "named", "note"),
    [
        ("<think>It guesses.</think><answer>packer2 | 2</answer>", [2], ""),
        ("<think>It guesses.</think><answer>packer1 | 2</answer>", [2], "is by packer2"),
        ("<think></think><answer>user | 0</answer>", [], "named no step"),
        ("<think></think><answer>packer2 | 60</answer>", [], "named no step"),
        ("Step 2, I think.", [], "named no step"),
    ],
)
def test_locate_gives_the_step_that_the_tracer_names(cli, monkeypatch, reply, named, note):
    card = tracer.read_card(FIXTURES / "v1")
    monkeypatch.setattr(tracer, "load", lambda folder: tracer.Tracer(None, None, card))
    monkeypatch.setattr(tracer.Tracer, "reply", lambda self, question: reply)

    result = cli("locate", Path(write_logs("logs", 1), "0-0.json"), "--method", "tracer", "--json")

    assert [suspect["step"] for suspect in result.json["suspects"]] == named
    assert result.code == (0 if named else 3)
    assert note in result.stderr


def test_each_format_of_checkpoint_is_read_and_a_newer_one_refused():
    first, second = (Checkpoints(Path()).read(FIXTURES / name) for name in ("v1", "v2"))
    assert (first.steps[0].spread, first.unshown, second.unshown) == (0.25, 0, 18)

    Path("training.json").write_text('{"version": 3}')
    with pytest.raises(BadInput, match="Upgrade dover"):
        Checkpoints(Path()).read(Path())
