"""GRPO's update, on tiny models of several architectures. These need the `train` extra."""

from types import SimpleNamespace

import pytest

from dover.learn.policy import Policy
from dover.locators.tracer import Card, Tracer

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.slow

PROMPT = [5, 3, 8, 2, 9, 4, 7, 6, 3]
REPLIES = [(4, 5, 6, 0), (7, 0), (9, 9, 9)]
SIZES = {"vocab_size": 12, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
GROUPED = {"num_key_value_heads": 1, "intermediate_size": 16, "head_dim": 8}
ARCHITECTURES = {
    "llama": GROUPED,
    "gpt2": {},
    "gemma3_text": GROUPED | {"sliding_window": 4},
    "lfm2": GROUPED | {"layer_types": ["conv", "full_attention"]},
    "qwen3_5_text": GROUPED
    | {"layer_types": ["linear_attention", "full_attention"]}
    | {"linear_key_head_dim": 4, "linear_value_head_dim": 4},
}


def made(architecture="llama"):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(architecture, **SIZES, **ARCHITECTURES[architecture])
    model = transformers.AutoModelForCausalLM.from_config(config)
    tokenizer = SimpleNamespace(chat_template=None, eos_token_id=0, encode=lambda text: PROMPT)
    return Policy(Tracer(model, tokenizer, Card(base="tiny", context=20, reply=6))), model


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_sharing_the_log_changes_no_probability_and_no_gradient(architecture):
    policy, model = made(architecture)

    def alone(reply):
        logits = model(torch.tensor([[*PROMPT, *reply]]), use_cache=False).logits
        return logits[0, len(PROMPT) - 1 : -1].log_softmax(-1)[range(len(reply)), reply]

    def with_gradient(log_probs):
        flat = torch.cat(log_probs)
        return flat, torch.autograd.grad(flat.sum(), model.get_input_embeddings().weight)

    shared = with_gradient(policy.log_probs("", REPLIES))

    torch.testing.assert_close(shared, with_gradient([*map(alone, REPLIES)]), atol=1e-4, rtol=1e-3)
    assert policy.sample("", 4, seed=1) == policy.sample("", 4, seed=1)


def test_grpo_raises_the_reward():
    policy, _ = made()

    def rewards(replies):
        return [float(reply[0] == 7) for reply in replies]

    before = sum(rewards(policy.sample("", 100, seed=0)))
    for step in range(30):
        replies = policy.sample("", 8, seed=step)
        policy.reinforce("", replies, rewards(replies), rate=0.02, clip=0.2)

    assert before < 20
    assert sum(rewards(policy.sample("", 100, seed=0))) > 50


@pytest.mark.parametrize(("clip", "moves"), [(1e-9, False), (10, True)])
def test_a_reply_that_has_moved_past_the_clip_range_is_pushed_no_further(clip, moves):
    policy, model = made()
    pushed = []
    policy.optimiser.register_step_pre_hook(
        lambda *_: pushed.append(bool(model.lm_head.weight.grad.any()))
    )

    policy.reinforce("", [(4,), (7,)], [1, 0], rate=1e-3, clip=clip)

    assert pushed == [True, moves]
