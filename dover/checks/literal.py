"""The checks that need nothing but the run. Each gives whether it passed, and if not, why."""

import json
import re
import unicodedata
from collections.abc import Callable
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from typing import Any

from dover.checks.numbers import answer_in
from dover.scenario import Check
from dover.text import as_text, one_line
from dover.trace.model import Run
from dover.trace.prompt import ToolCall

Outcome = tuple[bool | None, str]

_PASSED: Outcome = True, ""
_IN_WORD = "[0-9A-Za-z\u00c0-\u052f]"
"""Digits and Latin, Greek and Cyrillic letters. Chinese has no spaces to tell words by."""
_ROUNDING = Fraction(1, 10**12)
"""The share of a number that floating-point arithmetic may be off by."""


def _equals(check: Check, run: Run) -> Outcome:
    if _normal(run.output, check) == _normal(check.value, check):
        return _PASSED
    return False, f"The output is {_quote(run.output)}, not {_quote(check.value)}."


def _contains(check: Check, run: Run) -> Outcome:
    pattern = re.escape(_normal(check.value, check, strip=False))
    if check.whole_words:
        pattern = f"(?<!{_IN_WORD}){pattern}(?!{_IN_WORD})"
    if re.search(pattern, _normal(run.output, check, strip=False)):
        return _PASSED
    return False, f"{_quote(check.value)} is not in the output, {_quote(run.output)}."


def _regex(check: Check, run: Run) -> Outcome:
    if re.search(check.value, run.output.strip(), re.IGNORECASE if check.ignore_case else 0):
        return _PASSED
    return False, f"The pattern does not match the output, {_quote(run.output)}."


def _number(check: Check, run: Run) -> Outcome:
    found, wanted = answer_in(run.output), Fraction(check.value)
    if found is None:
        return False, f"There is no number in the output, {_quote(run.output)}."
    whole = found.denominator == wanted.denominator == 1
    slack = Fraction(str(check.tolerance)) + (0 if whole else abs(wanted) * _ROUNDING)
    if abs(found - wanted) <= slack:
        return _PASSED
    return (
        False,
        f"The answer is {Decimal(found.numerator) / found.denominator}, not {check.value}.",
    )


def _json(check: Check, run: Run) -> Outcome:
    documents = _json_in(run.output)
    if not documents:
        return False, f"There is no JSON in the output, {_quote(run.output)}."
    alike = [document for document in documents if type(document) is type(check.value)]
    difference = _difference(check.value, (alike or documents)[-1], "$")
    return (False, f"In the output, {difference}.") if difference else _PASSED


def _tool_called(check: Check, run: Run) -> Outcome:
    calls = _calls(run)
    named = [call for call in calls if call.name == check.value]
    if not named:
        others = ", ".join(dict.fromkeys(call.name for call in calls)) or "none"
        return False, f"{check.value} was not called. The tools called: {others}."
    if not check.arguments:
        return _PASSED
    differences = [_difference(check.arguments, call.arguments, "arguments") for call in named]
    return (
        (False, f"{check.value} was called, but {differences[-1]}.")
        if all(differences)
        else _PASSED
    )


def _exit_code(check: Check, run: Run) -> Outcome:
    # An app that is no command has no code of its own; as a script it would give 1 or 0.
    code = int(run.error is not None) if run.exit_code is None else run.exit_code
    return _PASSED if code == check.value else (False, f"It exited with {code}, not {check.value}.")


LITERAL: dict[str, Callable[[Check, Run], Outcome]] = {
    "equals": _equals,
    "contains": _contains,
    "regex": _regex,
    "number": _number,
    "json": _json,
    "tool_called": _tool_called,
    "exit_code": _exit_code,
}


def _normal(text: str, check: Check, *, strip: bool = True) -> str:
    text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
    text = re.sub("[\u00a0\u202f]", " ", text)  # No-break spaces look like any other.
    text = text.strip() if strip else text.strip("\n")
    return text.casefold() if check.ignore_case else text


def _quote(text: str) -> str:
    return f'"{one_line(text, 120)}"' if text.strip() else "(empty)"


def _json_in(text: str) -> list[Any]:
    """The text as JSON, or else the objects and arrays among its prose and code fences."""
    with suppress(ValueError, RecursionError):
        return [json.loads(text)]
    documents, end = [], 0
    while opening := re.compile(r"[{\[]").search(text, end):
        try:
            document, end = json.JSONDecoder().raw_decode(text, opening.start())
            documents.append(document)
        except json.JSONDecodeError as error:
            # Go past what did parse: a part of a broken document is not the answer.
            end = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            break
    return documents


def _difference(wanted: Any, found: Any, path: str) -> str:
    """The first place where `found` lacks what is `wanted`. Objects may have more keys."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        inner = (
            _difference(value, found[key], f"{path}.{key}")
            if key in found
            else f"{path}.{key} is missing"
            for key, value in wanted.items()
        )
    elif isinstance(wanted, list) and isinstance(found, list) and len(wanted) == len(found):
        inner = (_difference(item, found[n], f"{path}[{n}]") for n, item in enumerate(wanted))
    elif wanted == found and isinstance(wanted, bool) == isinstance(found, bool):
        return ""
    else:
        shown = [one_line(as_text([value])[1:-1], 80) for value in (found, wanted)]
        return f"{path} is {shown[0]}, not {shown[1]}"
    return next(filter(None, inner), "")


def _calls(run: Run) -> list[ToolCall]:
    tools = [step for step in run.steps if step.kind == "tool"]
    if tools:
        return [ToolCall(name=step.name or step.agent, arguments=step.arguments) for step in tools]
    # A plain script runs its tools unseen. One ran if the model was later given its result.
    asked = [call for step in run.steps for call in step.tool_calls]
    prompts = (run.prompt(step.index) for step in run.steps if asked)
    answered = {message.call_id for prompt in prompts if prompt for message in prompt.messages}
    return [call for call in asked if call.id and call.id in answered]
