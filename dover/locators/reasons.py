"""Why the ranker suspects a step, in words that a reader can check against the log.

Evidence is quoted, or named by its step. A step's place in the run is offered only when there is
no evidence, and the reason then says so.
"""

import re
from collections.abc import Callable, Iterator
from functools import partial

from dover.locators import features
from dover.locators.claims import quote_around
from dover.locators.reading import Reading, StepFacts
from dover.locators.suspect import sentences
from dover.text import one_line

UNMARKED = "Nothing in its text marks it as wrong."
_MOST_FACTS = 2
_CONDITION = re.compile(r"\b(?:if|unless|in case)\b[^.,:\n]*$", re.IGNORECASE)
_CODE = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)


def explain(reading: Reading, index: int, facts: list[str]) -> str:
    """The reason for a step of which `facts`, names from FACTS, are true, the strongest first."""
    said, evidence = reading.steps[index], list[str]()
    for name in facts:
        sentence = _EVIDENCE[name](reading, said) if name in _EVIDENCE else None
        if sentence and sentence not in evidence:
            evidence.append(sentence)
        if len(evidence) == _MOST_FACTS:
            break
    return sentences(evidence or _without_evidence(reading, said, facts))


def _without_evidence(reading: Reading, said: StepFacts, facts: list[str]) -> Iterator[str]:
    yield UNMARKED
    if place := next((_PLACES[name] for name in facts if name in _PLACES), None):
        yield f"It ranks here as {place.format(one_line(said.step.agent, 40))}."
    else:
        yield "Its score comes from its place, length and role."
    if asked := features.instruction(reading, said.step.index):
        yield f'Check it against what step {asked.step.index} asked: "{one_line(asked.text, 120)}"'


def _wording(name: str, lead: str, reading: Reading, said: StepFacts) -> str | None:
    quoted = _quote_word(reading, said, name)
    return quoted and f"{lead}: {quoted}"


def _quote_word(reading: Reading, said: StepFacts, name: str) -> str | None:
    """The first of a feature's words in the step's own voice, with the words around it."""
    # Where the task is to count "incorrect" papers, that word is no complaint.
    words = b"|".join((features.WORDS[name] & said.words) - reading.task_words).decode()
    if said.is_page or not words:
        return None
    # In code, "failed" is an error handler's message, while "assume" is a comment worth reading.
    text = said.text if name == "assumes" else _CODE.sub("\n", said.text)
    uses = re.finditer(rf"\b(?:{words})\b", text, re.IGNORECASE)
    stated = (use for use in uses if not _CONDITION.search(text, use.start() - 80, use.start()))
    return next(map(_quote, stated), None)


def _quote(found: re.Match[str]) -> str:
    return quote_around(found.string[: found.start()], found[0], found.string[found.end() :])


def _draws_complaint(reading: Reading, said: StepFacts) -> str | None:
    following = reading.steps[said.step.index + 1]
    quoted = _quote_word(reading, following, "complains")
    return quoted and f"Step {following.step.index} then reports trouble: {quoted}"


def _fails(reading: Reading, said: StepFacts) -> str:
    result = reading.steps[said.step.index + 1]
    what = "call" if said.step.tool_calls else "code"
    return f"Its {what} fails at step {result.step.index} ({result.complaint})."


def _after_error(reading: Reading, said: StepFacts) -> str:
    failed = reading.steps[said.step.index - 1]
    return f"It follows an error at step {failed.step.index} ({failed.complaint})."


def _changes(reading: Reading, said: StepFacts) -> str:
    call = next(call for call in said.step.tool_calls if features.writes(call.name))
    return f"It calls {one_line(call.name, 60)}, which by its name changes something."


def _dead_end(reading: Reading, said: StepFacts) -> str | None:
    found = features.dead_end(said)
    return found and f"The page that it opened is a dead end: {_quote(found)}"


def _asked_again(reading: Reading, said: StepFacts) -> str | None:
    if (again := features.asked_again(reading, said.step.index)) is None:
        return None
    return (
        f"It did not settle what it was asked: step {again.step.index} asks for much the same "
        f'again ("{one_line(again.text, 100)}").'
    )


def _codes(reading: Reading, said: StepFacts) -> str | None:
    result = next(iter(reading.steps[said.step.index + 1 : said.step.index + 2]), None)
    if not result or not result.is_result or result.error or features.is_empty(result):
        return None
    output = result.text.strip().rpartition("\n")[2].removeprefix("Code output:")
    return f'Check its code, whose output at step {result.step.index} ends "{one_line(output)}"'


_EVIDENCE: dict[str, Callable[[Reading, StepFacts], str | None]] = {
    "error": lambda _, said: f"It reports an error ({said.complaint}).",
    "crashes": lambda _, said: f"An exception is logged here ({said.complaint}).",
    "dead_end": _dead_end,
    "asked_again": _asked_again,
    "first_asked_again": _asked_again,
    "fails": _fails,
    "first_to_fail": _fails,
    "never_recovers": _fails,
    "gets_nothing": lambda _, said: f"It gets an empty result at step {said.step.index + 1}.",
    "after_error": _after_error,
    "changes": _changes,
    "first_change": _changes,
    "codes": _codes,
    "first_code": _codes,
    "assumes": partial(_wording, "assumes", "Its words suggest an assumption"),
    "works_around": partial(_wording, "works_around", "It turns to a workaround"),
    "complains": partial(_wording, "complains", "It reports trouble"),
    "hedges": partial(_wording, "hedges", "It estimates or hedges"),
    "draws_complaint": _draws_complaint,
}
_PLACES = {
    "opens": "the step that opens the run",
    "early_work": "the first work in the run, which all later steps build on",
    "late_work": "the last work in the run",
    "early_turn": "the first turn of {}",
    "directs": "an instruction to another agent",
    "first_code": "the first code in the run",
    "first_report": "the first step to interpret a result",
    "first_like_answer": "the first step to be worded like the answer",
    "repeats": "a near repeat of a recent step",
}
FACTS = list(_EVIDENCE | _PLACES)
"""The features that a reason can put into words."""
