"""The Who&When benchmark's layout: a question, a history and, kept apart, a label."""

from typing import Any

from dover.text import as_text, one_line
from dover.trace.importers.chat import mark_executors, read_all, status
from dover.trace.importers.transcript import Transcript
from dover.trace.importers.values import Json, Unreadable, first, mapping, number, word
from dover.trace.model import Run
from dover.trace.shape import Shape


class Label(Shape):
    """Where a run is said to have gone wrong. It is never part of a `Run`: locators are blind."""

    agent: str
    step: int
    reason: str = ""
    answer: str | None = None
    """The right answer to the task."""
    question_id: str | None = None
    """Shared by logs of the same task."""


def read(records: list[Any]) -> list[Run] | None:
    return [_run(record) for record in records] if all(map(_is_log, records)) else None


def label(record: Json) -> Label | None:
    agent, given = word(record.get("mistake_agent")), record.get("mistake_step")
    if agent is None and given in (None, ""):
        return None
    step = number(given)
    if agent is None or step is None or step < 0 or not step.is_integer():
        raise Unreadable(
            f"has an unusable label: mistake_agent is {agent!r} and mistake_step is "
            f"{one_line(as_text(given), 40)}.",
            "Give the agent's name, and the step's position in the history, counting from 0.",
        )
    answer = first(record, "ground_truth", "groundtruth")
    return Label(
        agent=agent.strip(),
        step=int(step),
        reason=word(record.get("mistake_reason")) or "",
        answer=None if answer is None else as_text(answer),
        question_id=word(record.get("question_ID"), record.get("question_id")),
    )


def _is_log(record: Any) -> bool:
    fields = mapping(record)
    marked = any(key in fields for key in ("question", "question_ID", "mistake_step"))
    return marked and isinstance(fields.get("history"), list)


def _run(record: Json) -> Run:
    transcript = Transcript()
    for message, said in zip(record["history"], read_all(record["history"]), strict=True):
        # In a group chat, every named speaker is an agent, whichever role it was logged with.
        if said.role == "user" and said.name and said.name.lower() not in ("user", "human"):
            said.role = "assistant"
        elif said.role == "user":
            said.name = said.name or word(mapping(message).get("role"))
        transcript.say(said)
    mark_executors(transcript.steps)
    for agent, prompt in mapping(record.get("system_prompt")).items():
        transcript.system_prompts[agent] = as_text(prompt)
    return transcript.run("who-and-when", task=record.get("question"), status=status(record))
