"""The two ways in which a tracer's weights change: imitating a reply, and a step of GRPO.

A log is many times longer than a reply. So the rollouts of a step share one reading of their log,
and only the tokens of a reply go through the model's output layer. A general trainer reads the
log once for each rollout, and restores its checkpoints from pickles.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean, stdev
from typing import Any

from dover.locators.tracer import Tracer

_UPDATES = 2
"""From each group of rollouts. With one, the policy would never move far enough to be clipped."""
_GRADIENT_NORM = 1.0

Tokens = tuple[int, ...]


class Policy:
    """A tracer with its optimiser. Dropout stays off, so a seed decides all that is random."""

    def __init__(self, tracer: Tracer) -> None:
        import torch
        from transformers import GenerationConfig

        self._tracer, self._model = tracer, tracer.model.eval()
        self._end = tracer.tokenizer.eos_token_id
        # A tracer must quote its log, and a model's own settings may penalise repeats or tidy text.
        self._model.generation_config = GenerationConfig(eos_token_id=self._end)
        tracer.tokenizer.clean_up_tokenization_spaces = False
        # Matrices first: a checkpoint knows the optimiser's tensors by their place in this order.
        self._weights = sorted(self._model.parameters(), key=lambda weight: weight.ndim < 2)
        self.optimiser = torch.optim.AdamW(self._weights, weight_decay=0, fused=True)

    def imitate(self, shown: Sequence[tuple[str, str]], rate: float) -> float:
        """Makes one update towards each question's reply, and gives the mean loss of a token."""
        from torch.nn.functional import cross_entropy

        losses = []
        for question, text in shown:
            reply = [*self._tracer.tokenizer.encode(text, add_special_tokens=False), self._end]
            given = self._tensor([self._tracer.encode(question) + reply[:-1]])
            with self._precision():
                logits = self._model(given, logits_to_keep=len(reply), use_cache=False).logits
            loss = cross_entropy(logits[0, -len(reply) :].float(), self._tensor(reply))
            (loss / len(shown)).backward()
            losses.append(loss.item())
        self._update(rate)
        return fmean(losses)

    def sample(self, question: str, rollouts: int, seed: int) -> list[Tokens]:
        """Replies drawn from the whole of the model's distribution."""
        import torch

        prompt = self._tracer.encode(question)
        given = self._tensor([prompt] * rollouts)
        torch.manual_seed(seed)
        with torch.no_grad(), self._precision():
            output = self._model.generate(
                input_ids=given,
                attention_mask=torch.ones_like(given),
                cache=self._read(prompt, rollouts),
                max_new_tokens=self._tracer.card.reply,
                do_sample=True,
                top_k=0,
                use_cache=True,
                pad_token_id=self._end,
            )
        rows = output[:, len(prompt) :].tolist()
        return [tuple(row[: row.index(self._end) + 1] if self._end in row else row) for row in rows]

    def reinforce(
        self,
        question: str,
        replies: Sequence[Tokens],
        rewards: Sequence[float],
        rate: float,
        clip: float,
    ) -> None:
        """Moves towards the replies that beat their group's mean: GRPO, with no KL term."""
        import torch

        if max(rewards) == min(rewards):
            return
        mean, deviation = fmean(rewards), stdev(rewards) + 1e-4
        # A reply that was drawn several times is read once, and counts that many times.
        drawn = Counter(zip(replies, rewards, strict=True))
        advantages = [n * (reward - mean) / deviation for (_, reward), n in drawn.items()]
        distinct, sampled = [reply for reply, _ in drawn], None
        for _ in range(_UPDATES):
            now = self.log_probs(question, distinct)
            sampled = sampled or [each.detach() for each in now]
            gains = []
            for advantage, new, old in zip(advantages, now, sampled, strict=True):
                ratio = (new - old).exp()
                clipped = ratio.clamp(1 - clip, 1 + clip)
                gains.append(torch.minimum(advantage * ratio, advantage * clipped).mean())
            (-torch.stack(gains).sum() / len(replies)).backward()
            self._update(rate)

    def log_probs(self, question: str, replies: Sequence[Tokens]) -> list[Any]:
        """For each reply, the log probability of each of its tokens."""
        from transformers.cache_utils import LinearAttentionCacheLayerMixin

        prompt, longest = self._tracer.encode(question), max(map(len, replies))
        # Padding needs no mask, since it comes after every token that counts.
        rows = self._tensor([[prompt[-1], *r, *[self._end] * (longest - len(r))] for r in replies])
        with self._precision():
            cache, given = self._read(prompt, len(replies)), rows[:, :-1]
            # A recurrent layer overwrites its cache, so no gradient could flow back through that.
            if any(isinstance(layer, LinearAttentionCacheLayerMixin) for layer in cache.layers):
                cache, given = None, self._tensor([prompt[:-1] + row for row in given.tolist()])
            output = self._model(given, cache=cache, use_cache=bool(cache), logits_to_keep=longest)
        each = output.logits[:, -longest:].float().log_softmax(-1)
        chosen = each.gather(-1, rows[:, 1:, None])[..., 0]
        return [row[: len(reply)] for row, reply in zip(chosen, replies, strict=True)]

    def _read(self, prompt: list[int], copies: int) -> Any:
        """The model's cache after all but the prompt's last token, once for each reply."""
        cache = self._model.base_model(self._tensor([prompt[:-1]]), use_cache=True).cache
        cache.reorder_cache(self._tensor([0] * copies))
        return cache

    def _update(self, rate: float) -> None:
        from torch.nn.utils import clip_grad_norm_

        clip_grad_norm_(self._weights, _GRADIENT_NORM)
        self.optimiser.param_groups[0]["lr"] = rate
        self.optimiser.step()
        self.optimiser.zero_grad()

    def _tensor(self, tokens: Sequence[Any]) -> Any:
        import torch

        return torch.tensor(tokens, device=self._model.device)

    def _precision(self) -> Any:
        import torch

        fast = self._model.device.type == "cuda" and torch.cuda.is_bf16_supported()
        return torch.autocast(self._model.device.type, torch.bfloat16, enabled=fast)
