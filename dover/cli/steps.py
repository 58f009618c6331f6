"""Printing a run's steps."""

import json
from collections.abc import Sequence
from textwrap import indent
from typing import TYPE_CHECKING, Any

from dover.cli.output import CELL, line, print_diff, print_table
from dover.text import as_text, count, one_line

if TYPE_CHECKING:
    from dover.trace.model import Location, Note, Run, Step
    from dover.trace.prompt import Prompt

STATUS_STYLES = {"passed": "green", "failed": "red", "error": "yellow"}
_OUTPUT_LINES = 20


def print_run(run: "Run") -> None:
    """Prints a line for each step, then the notes, the output and how the run ended."""
    line(f"run {run.id}{_origin(run)}", "bold")
    if run.commit:
        changes = ", with uncommitted changes" if run.dirty else ""
        line(f"at commit {run.commit[:10]}{changes}", "dim")
    rows = [[str(step.index), step.agent, step.kind, step.source, gist(step)] for step in run.steps]
    styles = ["yellow" if s.source == "edited" else "red" if s.error else "" for s in run.steps]
    header = ["step", "agent", "kind", "source", "text"]
    if all(step.source == "live" for step in run.steps) and not run.parent:
        for row in [header, *rows]:
            del row[3]
    if any(step.location for step in run.steps):
        header.insert(-1, "location")
        for row, step in zip(rows, run.steps, strict=True):
            row.insert(-1, _end_of(str(step.location or "")))
    if rows:
        print_table(header, rows, styles)
    _print_notes(run.notes)
    _print_ending(run)


def print_step(run: "Run", index: int) -> None:
    """Prints all that is known of one step, with nothing cut."""
    step = run.step(index)
    facts = [f"step {step.index} of run {run.id}", step.agent, step.kind, step.name, step.source]
    if step.to:
        facts.append(f"to {step.to}")
    if step.usage:
        facts.append(f"{step.usage.input:,} tokens in, {step.usage.output:,} out")
    if step.seconds is not None:
        facts.append(f"{step.seconds:.2f} s")
    line(" · ".join(filter(None, facts)), "bold")
    if step.location and step.location != step.called_at:
        line(f"{'defined' if step.kind == 'tool' else 'made'} at {step.location}")
    if step.called_at:
        line(f"called at {step.called_at}")
    if prompt := run.prompt(index):
        from dover.project.prompts import PromptFinder

        _print_prompt(prompt, PromptFinder(run).of_messages(step))
    elif instructions := run.system_prompts.get(step.agent):
        _section("instructions", instructions)
    if step.arguments is not None:
        _section("arguments", _pretty(step.arguments))
    _section({"model": "reply", "tool": "result"}.get(step.kind, "text"), step.text)
    if step.error:
        _section("error", step.error)
    _print_notes([note for note in run.notes if note.step == index])


def gist(step: "Step") -> str:
    """What a step did, to be shown on one line."""
    text = step.text or step.error or ""
    if step.kind == "tool" and step.name:
        arguments = "" if step.arguments is None else one_line(as_text(step.arguments), 48)
        return f"{step.name}({arguments}) -> {text}"
    return text


def _end_of(path: str) -> str:
    return path if len(path) <= CELL else f"…{path[1 - CELL :]}"


def _origin(run: "Run") -> str:
    if run.origin != "dover":
        return f", imported from {run.origin}"
    if run.trace:
        return f", made from the {run.trace.origin} trace {run.trace.id}"
    if not run.parent:
        return ""
    if not run.fork:
        return f", a replay of {run.parent}"
    live = "live from" if run.fork.live or run.fork.onward else "live after"
    how = "edited at" if run.fork.text is not None else live
    version = f" on {run.version}" if run.version else ""
    return f", a replay of {run.parent}{version}, {how} step {run.fork.step}"


def _print_notes(notes: "Sequence[Note]") -> None:
    if notes:
        line()
    for note in notes:
        place = "" if note.step is None else f" at step {note.step}"
        line(f"note ({note.kind}{place}): {note.text}", "yellow")
        print_diff(note.diff.splitlines())


def _print_ending(run: "Run") -> None:
    if run.output.strip():
        lines = [
            text if len(text) <= 2000 else text[:2000] + "…" for text in run.output.splitlines()
        ]
        if (hidden := len(lines) - _OUTPUT_LINES) > 0:
            lines[:hidden] = [f"… {count(hidden, 'earlier line')}, which --json shows"]
        _section("output", "\n".join(lines))
    if run.error:
        _section(run.problem or "the app crashed", run.traceback or run.error)
    line()
    if run.trace:
        line(str(run.trace), "" if run.trace.complete else "yellow")
    if run.stop_reason:
        line(f"stopped by a {run.stop_reason}")
    for result in run.checks:
        status = {True: "passed", False: "failed", None: "could not check"}[result.passed]
        line(f"check {status}: {one_line(result.check, 200)}", STATUS_STYLES.get(status, ""))
        if result.message and not result.passed:
            line(indent(result.message, "  "))
    facts = [count(len(run.steps), "step")]
    if run.diverged_at is not None:
        facts.insert(0, f"diverged at step {run.diverged_at}")
    if run.origin == "dover":
        facts += _model_calls(run)
    if run.tokens:
        facts.append(count(run.tokens, "token"))
    if cost := str(run.cost):
        facts.append(cost)
    if run.seconds:
        facts.append(f"{run.seconds:.1f} s")
    line(f"{run.status}: {', '.join(facts)}", f"bold {STATUS_STYLES.get(run.status, '')}")
    if run.recorded_replies:
        line("The model's replies are recorded samples, from the scenario's `replies` file.")


def _model_calls(run: "Run") -> list[str]:
    """How many calls reached a model, embeddings and speech included, as far as dover knows."""
    replies = len(run.live_calls)
    others = sum(s.source == "live" for s in run.steps if s.effect and s.effect.to_provider)
    if run.recorded_replies:
        live = [count(others, "live model call")] if others else []
        return [count(replies, "recorded model call"), *live]
    kinds = [note.kind for note in run.notes]
    if escaped := kinds.count("live"):
        return [f"at least {count(replies + others + escaped, 'live model call')}"]
    is_guarded = bool(run.parent or run.trace) and run.fork is None
    if "uncaptured" in kinds and not is_guarded and not replies + others:
        return ["no model call seen"]
    return [count(replies + others, "live model call")]


def _print_prompt(prompt: "Prompt", written: "list[Location | None]") -> None:
    if prompt.tools:
        offered = (
            f"{tool.name}({', '.join(tool.parameters.get('properties') or [])})"
            f"  {one_line(tool.description, 200)}".rstrip()
            for tool in prompt.tools
        )
        _section("tools offered", "\n".join(offered))
    if prompt.output_schema:
        _section("schema of the reply", _pretty(prompt.output_schema))
    for message, location in zip(prompt.messages, written, strict=True):
        speaker = f"{message.role} ({message.name})" if message.name else message.role
        speaker += f", written at {location}" if location else ""
        parts = [message.text, *map(str, message.tool_calls)]
        _section(f"prompt, {speaker}", "\n".join(filter(None, parts)))


def _section(title: str, text: str) -> None:
    line()
    line(f"{title}:", "cyan")
    line(indent(text.rstrip() or "(empty)", "  "))


def _pretty(data: Any) -> str:
    if isinstance(data, str):
        return data
    return json.dumps(data, indent=2, ensure_ascii=False, default=str)
