"""One pass over a run that notes what each step says, for the locators that use no model."""

import json
import re
from dataclasses import dataclass
from functools import cached_property

from dover.locators.arithmetic import Slip, find_slips
from dover.text import as_text, one_line
from dover.trace.model import Run, Step

# An address, or a word with a digit in it: an amount, an id, a code.
_VALUE = re.compile(r"(?<![A-Za-z0-9_])[A-Za-z_]*+\d[A-Za-z0-9_]*+(?:\.\d++|,\d{3}(?!\d))*+")
_ESCAPE = re.compile(r"\\(?:[nrt]|u[0-9a-fA-F]{4}|x[0-9a-f]{2})")
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]++@[\w-]++(?:\.[\w-]++)++")
_WITH_UNIT = re.compile(r"([\d.,]+)(?:st|nd|rd|th|am|pm|[ckm]?[mg]|lbs?|[kmg]b|[hksx]|ms|min)?")
_EXIT = re.compile(r"\s*exit ?code:? (\d+)", re.IGNORECASE)
_ERROR = re.compile(
    r"""^\W{0,3}(?:\w*error|\w*exception|fatal|failed|failure|traceback)\b(?!s?["']?:\s*(?:null|none|false|0|""|\[\]))
    |["'](?:status|result)["']:\s*["'](?:error|fail)|["'](?:ok|success)["']:\s*false
    |["']error["']:\s*(?:["'][^"']|\{|true)
    |\A(?:http\W{0,3}|status\W{0,3})?[45]\d\d\W{1,3}(?:not|forb|unau|inte|bad|serv|too|gate)
    |\A[^\n{\[]{0,80}\b(?:timed\ out|permission\ denied|not\ found|unavailable|refused|failed)\b""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_WARNING = re.compile(r"^\S+:\d+: \w*Warning: .*(?:\n  \S.*)?", re.MULTILINE)
_TRACEBACK = re.compile(r"Traceback \(most recent call last\):\n(?:[ \t].*\n)*+(.*)")
_PAGE = re.compile(r"\b(?:viewport|screenshot|page title|search results for)\b", re.IGNORECASE)
_LETTERS = bytes(c if c > 127 or chr(c).isalnum() else 32 for c in range(256))
_HEAD, _TAIL = 1500, 500
_REQUEST_BUDGET = 40_000_000
"""Characters. Each request repeats the history, so reading them all would take quadratic time."""


@dataclass(slots=True)
class StepFacts:
    """What one step says."""

    step: Step
    text: str
    """Its text, less the warnings and tracebacks that a console mixed into it."""
    crash: str | None
    """The exception that ends the last such traceback."""
    is_page: bool
    """An agent passes on a page or a file that it alone saw, so the words are not its own."""
    is_result: bool
    """A tool or a code executor wrote it, whatever the log calls the speaker."""
    error: str | None
    values: dict[str, str]
    """Numbers, ids and addresses: each in a normal form, and as it was written."""
    novel: list[str]
    """The values that no earlier step, instruction or prompt held."""
    slips: list[Slip]
    words: set[bytes]

    @property
    def complaint(self) -> str:
        """What went wrong, in the words that say most: an exception's, if there is one."""
        printed = self.text.strip().rpartition("\n")[2] if _EXIT.match(self.text) else None
        return one_line(self.crash or printed or self.error or "", 100)

    @property
    def is_authored(self) -> bool:
        return self.step.kind in ("model", "message") and not self.is_result


class Reading:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.origins: dict[str, int] = {}
        """The step in which each value first appeared."""
        self.steps: list[StepFacts] = []
        self.given = values_in("\n".join([self.task, *run.system_prompts.values()]))
        for step in run.steps:
            self.steps.append(self._read(step))

    @cached_property
    def task(self) -> str:
        if self.run.task is not None:
            return as_text(self.run.task)
        return next((s.text for s in self.run.steps if s.kind in ("task", "human")), "")

    @cached_property
    def task_words(self) -> set[bytes]:
        return words_in(self.task)

    @cached_property
    def candidates(self) -> list[int]:
        """The steps that can be blamed."""
        return [step.index for step in self.run.steps if step.kind != "task"]

    @cached_property
    def failure(self) -> int:
        """The step where the failure shows: the one that gave the output, or else the last."""
        spoken = [step for step in reversed(self.run.steps) if step.kind != "human"]
        output = self.run.output.strip()
        answering = (step for step in spoken if output and output in step.text)
        return next(answering, (spoken or self.run.steps)[0]).index

    def request(self, index: int) -> str | None:
        """What a model step was sent, if that was recorded and is within the budget."""
        return self.run.request(index) if index < self.requests_end else None

    @cached_property
    def requests_end(self) -> int:
        return first_unread(self.run)

    def _read(self, step: Step) -> StepFacts:
        exited = _EXIT.match(step.text)
        is_result = step.kind == "tool" or exited is not None
        text, crash = _without_console_output(step.text)
        values = values_in(text)
        novel = [key for key in values if key not in self.origins and key not in self.given]
        if novel and step.kind == "model" and (request := self.request(step.index)):
            novel = [key for key in novel if not holds(request, key, values[key])]
        for key in values:
            self.origins.setdefault(key, step.index)
        error = step.error
        if error is None and is_result:
            error = _error_in(step.text, crashed=exited is not None and exited[1] != "0")
        is_spoken = step.kind in ("model", "message") and not is_result and not step.tool_calls
        is_page = is_spoken and "://" in text[:_HEAD] and bool(_PAGE.search(text, 0, _HEAD))
        checked = (step.kind in ("model", "message") and not is_page) or len(text) < 200
        slips = find_slips(text) if checked else []
        words = words_in(step.text if is_result else text)
        return StepFacts(step, text, crash, is_page, is_result, error, values, novel, slips, words)


def _without_console_output(text: str) -> tuple[str, str | None]:
    """`text` less its warnings and tracebacks, and the exception that the last of these gives."""
    if "Warning: " in text:
        text = _WARNING.sub("", text)
    if raised := _TRACEBACK.findall(text):
        return _TRACEBACK.sub("", text), raised[-1].strip() or None
    return text, None


def first_unread(run: Run) -> int:
    """The first step whose request goes unread. From there on, the run is read as a log."""
    left = _REQUEST_BUDGET
    for step in run.steps:
        parts = step.effect.request.parts if step.effect and step.effect.request else []
        left -= sum(len(p) if isinstance(p, str) else p[1] - p[0] for p in parts)
        if left < 0:
            return step.index
    return len(run.steps)


def values_in(text: str) -> dict[str, str]:
    text = _ESCAPE.sub(" ", text)
    found = _VALUE.findall(text) + (_EMAIL.findall(text) if "@" in text else [])
    # People quote "gift_card_7504069" by its number alone.
    found += [
        tail for value in found if "_" in value and (tail := value.rpartition("_")[2]).isdigit()
    ]
    return {_normal(value): value for value in dict.fromkeys(found) if len(value) > 1}


def _normal(value: str) -> str:
    if value.isdigit():
        return value.lstrip("0") or "0"
    value = value.lower()
    if not value[0].isalpha() and (number := _WITH_UNIT.fullmatch(value)):
        digits = number[1].replace(",", "")
        return digits.rstrip("0").rstrip(".") if "." in digits else digits
    return value


def holds(request: str, key: str, written: str) -> bool:
    """Whether a request has this value in it, and not just as a part of a longer number."""
    for form in {key, written}:
        at = request.find(form)
        while at >= 0:
            end = at + len(form)
            if not (request[at - 1 : at].isdigit() or request[end : end + 1].isdigit()):
                return True
            at = request.find(form, end)
    return False


def was_sent(text: str, request: str) -> bool:
    """Whether a request quotes `text`, going by its first line. Parsing it would cost far more."""
    probe = text.strip().partition("\n")[0][:120]
    forms = {json.dumps(probe, ensure_ascii=escaped)[1:-1] for escaped in (True, False)}
    return bool(probe) and any(request.rfind(form) >= 0 for form in forms)


def _error_in(text: str, *, crashed: bool) -> str | None:
    if crashed:
        return text.strip().rpartition("\n")[2]
    head = text[:400]
    if found := _ERROR.search(head):
        return head[head.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
    return None


def clip(text: str) -> str:
    """The ends of a long text, which say what it is. The middle is mostly quoted material."""
    return text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]} {text[-_TAIL:]}"


def words_in(text: str) -> set[bytes]:
    # Bytes, because translating them is many times quicker than a regular expression.
    return set(clip(text).lower().encode(errors="ignore").translate(_LETTERS).split())


def vocabulary(words: str) -> frozenset[bytes]:
    return frozenset(words.encode().split())


def overlap(a: set[bytes], b: set[bytes]) -> float:
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if shared else 0.0
