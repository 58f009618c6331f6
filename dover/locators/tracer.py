"""AgenTracer (arXiv 2509.03312): a language model that was trained to name the decisive error.

Its question and the form of its answer are here, for `dover train` too. Only `Tracer` and the
functions that load a model need PyTorch.
"""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pydantic import Field, ValidationError

from dover.errors import BadInput
from dover.files import read_json, refuse_newer
from dover.llm.quoting import excerpt, fair_share, quote, tokens
from dover.llm.transcript import task_text
from dover.locators.suspect import Scores
from dover.text import one_line
from dover.trace.model import Run
from dover.trace.shape import Shape
from dover.trace.store import Store

VERSION = 1
"""Raise it when the question or the form of the answer changes."""
CARD = "tracer.json"
FOLDER = "tracer"

_ASK = (
    "This run failed. Which step was the first decisive error? "
    "Reply <think>why</think><answer>agent | step</answer>"
)
# Some chat templates open the thought themselves.
_ANSWER = re.compile(
    r"\s*(?:<think>)?(?P<thought>(?:(?!</?(?:think|answer)>).)*+)</think>\s*"
    r"<answer>(?P<agent>[^<\n]+)\|\s*(?P<step>[0-9]{1,6})\s*</answer>\s*",
    re.DOTALL,
)
_SHORTEST_STEP = 40
"""Tokens for a step's number, its agent and the two ends of its text."""
_RETRAIN = "Make one with `dover train --method grpo --model NAME`."


class Card(Shape):
    """What a tracer's folder holds beside the model's own files."""

    format: Literal["dover-tracer"] = "dover-tracer"
    version: int = VERSION
    base: str
    context: int = Field(ge=1)
    """Tokens for the log."""
    reply: int = Field(ge=1)
    """Tokens for the reply."""


class Answer(NamedTuple):
    thought: str
    agent: str
    step: int

    def __str__(self) -> str:
        return f"<think>{self.thought}</think><answer>{self.agent} | {self.step}</answer>"


class TracerQuestion(NamedTuple):
    text: str
    steps: int
    """How many of the run's steps it shows."""
    whole: bool


def parse(reply: str) -> Answer | None:
    found = _ANSWER.fullmatch(reply)
    if found is None or not (agent := found["agent"].strip().strip('"')):
        return None
    return Answer(found["thought"].strip(), agent, int(found["step"]))


def ask(run: Run, context: int) -> TracerQuestion:
    """The tracer's question about a run. A long log has its longest steps cut, then its end."""
    lines = [(f"{s.index} {one_line(s.agent, 60)}:", s.text or s.error or "") for s in run.steps]
    if not any(step.kind == "task" for step in run.steps):
        lines.insert(0, ("Task:", task_text(run)))
    kept = lines[: max(context // _SHORTEST_STEP, 2)]
    sizes = [tokens(quote(text)) for _, text in lines]
    if whole := sum(sizes) + sum(tokens(label) + 1 for label, _ in lines) <= context:
        kept = lines
    cap = fair_share(sizes[: len(kept)], context - sum(tokens(label) + 1 for label, _ in kept))
    log = "\n".join(f"{label} {excerpt(text, cap)}" for label, text in kept)
    return TracerQuestion(f"{log}\n\n{_ASK}", len(run.steps) - (len(lines) - len(kept)), whole)


@dataclass
class Tracer:
    model: Any
    tokenizer: Any
    card: Card

    def encode(self, question: str) -> list[int]:
        """The tokens of the question, in the model's chat template if it has one."""
        tokenizer, text = self.tokenizer, f"{question}\n"
        if tokenizer.chat_template:
            text = tokenizer.apply_chat_template(
                [{"role": "user", "content": question}], tokenize=False, add_generation_prompt=True
            )
            if tokenizer.encode("")[:1] == [tokenizer.bos_token_id]:  # It is added again below.
                text = text.removeprefix(tokenizer.bos_token)
        encoded: list[int] = tokenizer.encode(text)
        self._check_fit(len(encoded) + self.card.reply)
        return encoded

    def _check_fit(self, needed: int) -> None:
        """Rotary positions go on for ever, but a model that learned its positions has a last."""
        config = self.model.config
        limit = getattr(config, "max_position_embeddings", None) or needed
        if needed > limit and not getattr(config, "rope_parameters", None):
            raise BadInput(
                f"{self.card.base} reads {limit:,} tokens. A log and its reply need {needed:,}.",
                "Train with a smaller --context or --reply, or with another model.",
            )

    def reply(self, question: str) -> str:
        """The likeliest reply, so that the same log always gets the same one."""
        return self.replies([question])[0]

    def replies(self, questions: Sequence[str]) -> list[str]:
        """The likeliest reply to each question. Together they take less time than one by one."""
        rows = {"input_ids": [*map(self.encode, questions)]}
        given = self.tokenizer.pad(rows, padding_side="left", return_tensors="pt")
        given = given.to(self.model.device)
        output = self.model.eval().generate(
            input_ids=given["input_ids"],
            attention_mask=given["attention_mask"],
            max_new_tokens=self.card.reply,
            do_sample=False,
            use_cache=True,
            pad_token_id=self.tokenizer.pad_token_id,
        )
        return [*map(self.decode, output[:, given["input_ids"].shape[1] :].tolist())]

    def decode(self, written: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(written), skip_special_tokens=True))

    def score(self, run: Run, candidates: Sequence[int]) -> tuple[Scores, list[str]]:
        """The one step that the tracer names, and notes for the user."""
        asked, notes = ask(run, self.card.context), []
        if not asked.whole:
            notes.append(
                f"The log does not fit the tracer's {self.card.context:,} tokens, so it saw "
                f"{asked.steps} of the {len(run.steps)} steps, with the longest shortened."
            )
        answer = parse(reply := self.reply(asked.text))
        if answer is None or answer.step not in candidates:
            return {}, [*notes, f"The tracer named no step: {one_line(reply, 200)!r}."]
        if answer.agent.casefold() != (agent := run.steps[answer.step].agent).casefold():
            named = one_line(answer.agent, 60)
            notes.append(f"The tracer blamed {named}, but the step that it named is by {agent}.")
        thought = one_line(answer.thought, 600) or "(no reason given)"
        return {answer.step: (1.0, f"The tracer says: {thought}")}, notes


def read_card(folder: Path) -> Card:
    if not (path := folder / CARD).is_file():
        raise BadInput(f"There is no tracer in {folder}.", _RETRAIN)
    document = read_json(path, "tracer's card")[0]
    if isinstance(document, dict):
        refuse_newer(folder, "tracer", document.get("version"), VERSION)
    try:
        return Card.model_validate(document)
    except ValidationError:
        raise BadInput(f"The tracer's card {path} is damaged.", _RETRAIN) from None


def load(folder: Path | None = None) -> Tracer:
    """The tracer in `folder`, else the one in the store's home."""
    folder = (folder or Store().home / FOLDER).absolute()
    card = folder / CARD
    return _loaded(folder, card.stat().st_mtime_ns if card.is_file() else 0)


@lru_cache(maxsize=1)
def _loaded(folder: Path, changed: int) -> Tracer:
    """The tracer in a folder. It is cached, since a benchmark loads it once for each log."""
    return open_model(str(folder), read_card(folder))


def require(*modules: str) -> None:
    """Raises an error that names the fix if the `train` extra is not installed."""
    if missing := [name for name in modules if find_spec(name) is None]:
        raise BadInput(
            f"A tracer needs {' and '.join(missing)}, which the default install leaves out.",
            "Install dover's `train` extra: `pip install '.[train]'` in its folder.",
        )
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")


def open_model(name: str, card: Card, *, to_train: bool = False) -> Tracer:
    """A model by its folder or its name on Hugging Face, on a GPU if there is one.

    Only safetensors are read, and none of the model's own code is run.
    """
    require("torch", "transformers")
    import torch
    from safetensors import SafetensorError
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import logging

    logging.disable_progress_bar()
    gpu = torch.cuda.is_available()
    try:
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = AutoModelForCausalLM.from_pretrained(
            name,
            use_safetensors=True,
            trust_remote_code=False,
            # Small updates vanish in half precision, and a CPU is slow at it.
            dtype="auto" if gpu and not to_train else torch.float32,
        )
    except (OSError, ValueError, SafetensorError) as error:
        raise BadInput(
            f"The model {name} cannot be loaded: {one_line(str(error), 300)}",
            "Name a Hugging Face language model, or its folder, with weights in safetensors.",
        ) from None
    if tokenizer.eos_token is None:
        raise BadInput(f"The model {name} has no token that ends a reply.", "Name a chat model.")
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    return Tracer(model.to("cuda") if gpu else model, tokenizer, card)
