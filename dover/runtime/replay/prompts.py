"""Comparing an app's prompt with what a trace holds of it, whatever the tracer's spelling."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dover.runtime.replay.matching import outline
from dover.text import count
from dover.trace.prompt import Prompt
from dover.trace.spelling import cut_mark_in, mask_in, steady_words, words
from dover.trace.traced import TracedPrompt


class PromptDifference(NamedTuple):
    what: str
    then: str
    now: str
    is_change: bool
    """The trace's reply is no answer to this prompt."""


def difference(
    traced: TracedPrompt, prompt: Prompt, mask: Callable[[str], str]
) -> PromptDifference | None:
    """How `prompt` differs. It has been through `mask`, and the trace has not."""
    now = outline(prompt)
    if _differs(then := mask(traced.instructions), now.instructions, ordered=False):
        return PromptDifference("the instructions", then, now.instructions, is_change=True)
    if _differs(then := mask(traced.latest), now.latest):
        return PromptDifference("the last message", then, now.latest, is_change=True)
    if _differs(then := mask(traced.opening), now.opening):
        # Tracers drop the oldest attributes of a span that has too many.
        asked = (message.text for message in prompt.messages if message.role == "user")
        is_other = traced.messages == 1 or all(_differs(then, text) for text in asked)
        return PromptDifference("the conversation's start", then, now.opening, is_other)
    if traced.messages not in (0, now.messages) and traced.words != now.words:
        then, length = (count(each.messages, "user message") for each in (traced, now))
        return PromptDifference("the conversation's length", then, length, is_change=True)
    if traced.result and now.result and traced.result.call_id == now.result.call_id:
        then, told = mask(traced.result.text), now.result.text
        if _differs(then, told) and not {*words(then)} <= {*words(told)}:
            return PromptDifference("a tool's result in the prompt", then, told, is_change=False)
    return None


def task_within(tasks: list[Any], traced: TracedPrompt, prompt: Prompt) -> str | None:
    """The task that would have made the traced prompt, if the app wrote its own around the task.

    A trace of the model's client alone holds only the prompt, and that was taken for the task.
    """
    now = outline(prompt)
    if not tasks or not isinstance(task := tasks[0], str) or not task:
        return None
    for then, written in (traced.latest, now.latest), (traced.instructions, now.instructions):
        before, found, after = written.partition(task)
        if found and then != written and then.startswith(before) and then.endswith(after):
            return then[len(before) : len(then) - len(after)]
    return None


def _differs(then: str, now: str, *, ordered: bool = True) -> bool:
    if not then or then == now or mask_in(then) or cut_mark_in(then):
        return False
    if now.startswith(then) and now[len(then) - 1 : len(then) + 1].isalnum():
        return False  # The tracer cut it off in the middle of a word.
    form = tuple if ordered else set
    return all(form(read(then)) != form(read(now)) for read in (words, steady_words))
