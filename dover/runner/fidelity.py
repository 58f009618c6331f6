"""Judging how faithfully a run repeated the trace that answered it."""

import re
from collections.abc import Iterator
from typing import Any

from dover.text import as_text, count, one_line
from dover.trace import drift, spelling
from dover.trace.model import Note, Run, TraceMatch
from dover.trace.traced import Trace, TracedPrompt

_FIX = "Run the code and the settings that made the trace, and check the scenario's `output`."
_DEEPEST = 3
_REPR = re.compile(r"(\w+\()?\w+=")
_TIME = re.compile(r"(?<=\d)T(?=\d\d:)")


def conclude(trace: Trace, run: Run) -> list[Note]:
    """Fills in `run.trace`, makes a run that ends otherwise an error, and returns its notes."""
    notes: list[Note] = []
    same_output = None
    live = (step.effect for step in run.steps if step.source == "live" and step.effect)
    is_live = not all(effect.harmless for effect in live)
    if not (run.steps or run.problem):
        run.problem, run.diverged_at = "diverged", 0
        run.error = "The command ended without making the trace's first call."
    got_through = not (run.problem or run.stopped or is_live)
    if got_through:
        same_output, notes = _compare_endings(trace, run)
        notes += _unchecked_prompts(trace)
    within, matched = _tally(trace, run, got_through)
    run.trace = TraceMatch(
        id=trace.id,
        origin=trace.origin,
        turns=len(run.turns or [None]),
        steps=len(trace.steps),
        matched=matched,
        within_tools=within,
        same_output=same_output,
        complete=same_output is True,
    )
    return notes


def _unchecked_prompts(trace: Trace) -> list[Note]:
    calls = (each for each in trace.steps if each.step.kind == "model" and each.within is None)
    if not (blind := sum(each.prompt in (None, TracedPrompt()) for each in calls)):
        return []
    text = (
        f"The trace lacks the prompts of {count(blind, 'model call')}, so other instructions, "
        "or earlier turns that it leaves out, would go unnoticed."
    )
    return [Note(kind="import", text=text)]


def _tally(trace: Trace, run: Run, got_through: bool) -> tuple[int, int]:
    """How many steps lie within tools that were served whole, and how many others matched."""
    effects = [step.effect for step in run.steps if step.effect and step.effect.traced is not None]
    taken = {effect.traced or 0 for effect in effects}
    whole = {effect.traced for effect in effects if not effect.transparent}
    within = matched = 0
    # A tool's step comes after those that were made within it.
    for position, traced in reversed(list(enumerate(trace.steps))):
        is_call = traced.reported and traced.step.kind in ("model", "tool")
        if position not in taken and traced.within in whole:
            whole.add(position)
            within += 1
        elif position in taken or got_through or (matched and not is_call):
            matched += 1
    return within, matched


def _compare_endings(trace: Trace, run: Run) -> tuple[bool | None, list[Note]]:
    """Whether the run ends as the trace does. None where the trace does not say how it ends."""
    is_command = bool(run.command)
    crash = run.error or (run.traceback if is_command and run.exit_code else None)
    if trace.error and crash:
        said = {*spelling.words(trace.error.partition("Traceback")[0])}
        if said & {*spelling.words(crash)}:
            return True, []
    expected = as_text(trace.outputs[0]) if trace.outputs else as_text(trace.last_words[0])
    answers = [part for output in trace.outputs or trace.last_words for part in _parts(output)]
    is_same = any(_is_same(answer, run.output, is_command) for answer in answers)
    if is_same and not (trace.error or run.error):
        return True, []
    diff = drift.diff(trace.error or expected, run.error or run.output)
    if unknown := _why_unknown(trace, run, expected):
        return None, [Note(kind="import", text=unknown, diff=diff)]
    if trace.error:
        how = f"the trace ends in an error ({one_line(trace.error, 200)}), and the app does not"
    elif run.error:
        how = f"the app then crashed with {one_line(run.error, 200)}, and the trace did not"
    else:
        how = "the app's output differs from the trace's"
    run.problem, run.diverged_at = "diverged", trace.index(len(trace.steps))
    run.error = f"Every call matched, up to {trace.place(len(trace.steps) - 1)}, but {how}. {_FIX}"
    return False, [Note(kind="changed", text="The run ends otherwise than the trace.", diff=diff)]


def _why_unknown(trace: Trace, run: Run, expected: str) -> str | None:
    if trace.error:
        return None
    if not trace.outputs or spelling.mask_in(expected):
        return "The trace does not hold the app's own output, so this run's could not be checked."
    if not run.error and drift.blanked(expected).strip() == drift.blanked(run.output).strip():
        return "The output differs from the trace's in a date or an id."
    is_own = run.error or not any(run.output in step.text for step in run.steps)
    if trace.by_framework and is_own and any(_is_same(expected, s.text) for s in run.steps):
        return "The trace ends with the framework's answer, and not with what the app made of it."
    return None


def _parts(output: Any, depth: int = _DEEPEST) -> Iterator[Any]:
    """An output and its fields, of which the scenario's `output` may name one."""
    yield output
    if depth and isinstance(output, dict):
        for value in (value for value in output.values() if value != ""):
            yield from _parts(value, depth - 1)
    elif depth and isinstance(output, list) and output:
        yield from _parts(output[-1], depth - 1)


def _is_same(traced: Any, output: str, printed: bool = False) -> bool:
    """A command may print more than its answer, and data has many spellings."""
    text = as_text(traced).strip()
    if text == output.strip() or (printed and text and text in output):
        return True
    theirs = spelling.as_data(traced) if isinstance(traced, str) else traced
    if printed and isinstance(theirs, dict) and theirs:
        return all(as_text(value) in output or str(value) in output for value in theirs.values())
    data = spelling.as_data(output)
    if not isinstance(data, dict | list):
        return False
    if isinstance(theirs, str):
        return bool(_REPR.match(theirs)) and spelling.words(theirs) == spelling.words(data)
    return _holds(theirs, data)


def _holds(traced: Any, data: Any) -> bool:
    """Whether they are equal, but for how a tracer spells a time or an object such as a message."""
    if isinstance(traced, dict) and isinstance(data, dict):
        if "type" in data and (body := data.keys() & {"content", "page_content"}):
            return all(traced.get("kwargs", traced).get(key) == data[key] for key in body)
        given = {key for side in (traced, data) for key, value in side.items() if value is not None}
        return all(_holds(traced.get(key), data.get(key)) for key in given)
    if isinstance(traced, list) and isinstance(data, list):
        return len(traced) == len(data) and all(map(_holds, traced, data))
    return traced == data or _TIME.sub(" ", str(traced)) == _TIME.sub(" ", str(data))
