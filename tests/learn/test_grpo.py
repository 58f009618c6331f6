"""Real training of a tiny model that is made here. These need the `train` extra."""

import json
import pickle
import shutil
from pathlib import Path

import pytest

from dover.learn import examples, grpo
from dover.learn.checkpoints import Checkpoints
from dover.learn.policy import Policy
from dover.locators import tracer
from tests.learn.team import write_logs

torch = pytest.importorskip("torch")
pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

FLAGS = ("--method", "grpo", "--steps", 4, "--warm-start", 160, "--rollouts", 4, "--reply", 20)
FLAGS += ("--learning-rate", 1e-4, "--save-every", 2, "--json")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Logs, and an untrained model whose tokens are their words."""
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    folder = tmp_path_factory.mktemp("grpo")
    logs, _ = examples.read([write_logs(folder / "logs")])
    texts = [tracer.ask(log.run, 4096).text for log in logs]
    texts += [str(tracer.Answer("It guesses.", log.label.agent, log.label.step)) for log in logs]
    pieces = Tokenizer(models.BPE())
    pieces.pre_tokenizer, pieces.decoder = pre_tokenizers.ByteLevel(False), decoders.ByteLevel()
    pieces.train_from_iterator(texts, trainers.BpeTrainer(special_tokens=["<end>"]))
    template = "{% for message in messages %}{{ message.content }}\n{% endfor %}"
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=pieces, eos_token="<end>", chat_template=template
    )
    tokenizer.save_pretrained(folder / "model")
    torch.manual_seed(0)
    torch.set_num_threads(1)
    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2}
    ends = {"bos_token_id": None, "eos_token_id": tokenizer.eos_token_id}
    config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes, **ends)
    LlamaForCausalLM(config).save_pretrained(folder / "model")
    return folder


@pytest.fixture
def train(cli, folder, monkeypatch):
    def unpickle(*args, **kwargs):
        raise AssertionError("Something was unpickled.")

    for module, name in (torch, "load"), (pickle, "load"):
        monkeypatch.setattr(module, name, unpickle)
    return lambda *flags, model=folder / "model": cli(
        "train", folder / "logs", "--model", model, *FLAGS, *flags
    )


def weights(folder):
    return Path(folder, "model.safetensors").read_bytes()


def test_training_resumes_to_the_same_weights_and_locate_uses_them(train, cli, folder, monkeypatch):
    whole = train().json
    assert whole["scores"]["before"]["reward"] == 0
    assert whole["scores"]["after"]["well_formed"] == 1
    assert [step["clip"] for step in whole["steps"]] == pytest.approx([0.2, 0.15, 0.1, 0.05])
    assert any(step["spread"] for step in whole["steps"][2:])
    located = cli("locate", folder / "logs/0-0.json", "--method", "tracer", "--json").json
    assert located["suspects"][0]["reason"] == "The tracer says: It guesses."

    def interrupt(done, steps, real=grpo.clip_range):
        if done == 3:
            raise KeyboardInterrupt
        return real(done, steps)

    with monkeypatch.context() as patch:
        patch.setattr(grpo, "clip_range", interrupt)
        assert train("--out", "second").code == 130
    checkpoint = Checkpoints(Path("second")).latest
    assert weights(checkpoint) != weights(whole["out"])
    assert {path.suffix for path in checkpoint.iterdir()} == {".json", ".jinja", ".safetensors"}
    assert "these differ: seed" in train("--out", "second", "--seed", 1).stderr

    resumed = train("--out", "second").json
    assert (resumed["resumed_at"], resumed["steps"]) == (2, whole["steps"])
    assert resumed["scores"] == whole["scores"]
    assert weights("second") == weights(whole["out"])
    assert not Path("second/checkpoints").exists()


def test_a_warm_start_resumes_to_the_same_weights(train, monkeypatch):
    flags = ("--steps", 0, "--warm-start", 30, "--test", 0)
    train(*flags, "--out", "whole")
    updates = []

    def interrupt(policy, shown, rate, real=Policy.imitate):
        updates.append(rate)
        if len(updates) == 12:
            raise KeyboardInterrupt
        return real(policy, shown, rate)

    monkeypatch.setattr(Policy, "imitate", interrupt)
    assert train(*flags, "--out", "second").code == 130
    assert "resuming in the warm start" in train(*flags, "--out", "second").stderr

    assert len(updates) == 12 + 5
    assert weights("second") == weights("whole")


def test_a_tracer_that_learned_nothing_is_set_beside_a_constant_answer(train):
    result = train("--steps", 0, "--warm-start", 2).json

    assert result["scores"]["after"]["step"] == 0 < result["constant"]["step"] < 1
    assert "no better than a constant answer" in result["notes"][0]


def test_a_model_needs_no_chat_template(train, cli, folder):
    shutil.copytree(folder / "model", "plain")
    Path("plain/chat_template.jinja").unlink()

    assert train("--steps", 0, model=Path("plain").absolute()).code == 0

    located = cli("locate", folder / "logs/0-0.json", "--method", "tracer", "--json").json
    assert located["suspects"][0]["reason"] == "The tracer says: It guesses."
    trained, questions = tracer.load(), ["0 user: Ship order 1.", "1 packer1: Part 1 of the " * 9]
    assert trained.replies(questions) == [*map(trained.reply, questions)]


def test_a_log_past_the_models_last_position_is_refused(train, folder):
    from transformers import GPT2Config, GPT2LMHeadModel

    shutil.copytree(folder / "model", "short")
    config = GPT2Config(n_positions=32, n_embd=8, n_layer=1, n_head=1)
    GPT2LMHeadModel(config).save_pretrained("short")

    result = train(model=Path("short").absolute())

    assert result.code == 2
    assert "reads 32 tokens" in result.stdout


def test_weights_in_a_pickle_are_refused(train, folder):
    shutil.copytree(folder / "model", "old")
    Path("old/model.safetensors").unlink()
    torch.save({}, "old/pytorch_model.bin")

    result = train(model=Path("old").absolute())

    assert result.code == 2
    assert "weights in safetensors" in json.loads(result.stdout)["fix"]
