"""`interrupt`: a question to a person, whose answer is a step."""

import dataclasses
from typing import Any, NamedTuple

from langgraph.errors import GraphInterrupt
from langgraph.types import Command, Interrupt

from dover.adapter import Action, Codec, Scope, approves, to_json
from dover_adapters.langgraph.backends import PerRun
from dover_adapters.langgraph.updates import parsed


class _Question(NamedTuple):
    agent: str
    key: str
    interrupt: Interrupt


class _Pending:
    def __init__(self) -> None:
        self.questions: dict[str, _Question] = {}
        self.answered: set[str] = set()
        """Those whose answer is a step already."""


_pending = PerRun(lambda _: _Pending())


class _ResumeCodec(Codec):
    def __init__(self, question: Any) -> None:
        self._question = question

    def edit(self, original: Any, text: str) -> Any:
        data = parsed(text)
        if isinstance(self._question, dict) and isinstance(data, str):
            # HumanInTheLoopMiddleware wants a decision for each tool call.
            requests = self._question.get("action_requests")
            if isinstance(requests, list):
                rejection = {"type": "reject", "message": text}
                decision = {"type": "approve"} if approves(text) else rejection
                return {"decisions": [decision] * len(requests)}
        if original is None:
            return data if isinstance(data, dict | list | bool) else text
        return super().edit(original, text)


def note_questions(scope: Scope, pause: GraphInterrupt) -> None:
    """The innermost node that an interrupt passes through is the one that asked."""
    questions = _pending(scope).questions
    for interrupt in pause.args[0]:
        known = questions.pop(interrupt.id, None)
        if known is None or not known.key.startswith(f"{scope.key}/"):
            known = _Question(scope.agent, scope.key, interrupt)
        questions[interrupt.id] = known


def ask(scope: Scope, interrupts: list[Interrupt]) -> Command[Any]:
    """The command that resumes a graph, with answers from the recording, scenario or terminal."""
    pending = _pending(scope)
    questions = [pending.questions.get(i.id) or _Question(scope.agent, "", i) for i in interrupts]
    answers = {}
    for question in sorted(questions, key=lambda question: question.key):
        answers[question.interrupt.id] = ask_one(scope, question.agent, question.interrupt.value)
        pending.answered.add(question.interrupt.id)
    return Command(resume=answers)


def told(scope: Scope, interrupts: list[Interrupt], turn: Any) -> Command[Any]:
    """Takes a conversation's next turn, which is a step already, for the answer."""
    _pending(scope).answered |= {interrupt.id for interrupt in interrupts}
    if not isinstance(turn, str):
        return Command(resume={interrupt.id: turn for interrupt in interrupts})
    return Command(resume={i.id: _ResumeCodec(i.value).edit(None, turn) for i in interrupts})


def ask_one(scope: Scope, agent: str, question: Any) -> Any:
    codec, text = _ResumeCodec(question), _text(question)
    with scope.enter(f"ask {agent}", agent=agent) as inner:
        action = Action("human", text, codec)
        return inner.perform(action, lambda: codec.edit(None, input(f"{text}\n> ")))


def resumed(scope: Scope, command: Command[Any]) -> Command[Any]:
    """Records the answers that an app resumes its graph with, and gives them back as edited."""
    pending = _pending(scope)
    if not pending.questions or command.resume is None:
        return command
    resume, questions = command.resume, pending.questions
    by_id = isinstance(resume, dict) and resume and resume.keys() <= questions.keys()
    answers = dict(resume) if by_id else {_first_of_last_call(questions): resume}
    typed = scope.last_kind == "human"  # The app called input(), which is a step.
    for question in sorted(map(questions.pop, list(answers)), key=lambda question: question.key):
        name = question.interrupt.id
        if name not in pending.answered and not typed:
            answers[name] = _given(scope, question, answers[name])
        pending.answered.discard(name)
    return dataclasses.replace(command, resume=answers if by_id else next(iter(answers.values())))


def _first_of_last_call(questions: dict[str, _Question]) -> str:
    """Parallel tasks may all have asked, in any order, though the app was shown only one."""
    call = next(reversed(questions.values())).key.partition("/graph#")[2].partition("/")[0]
    asked = [name for name, question in questions.items() if f"/graph#{call}/" in question.key]
    return min(asked, key=lambda name: questions[name].key)


def _given(scope: Scope, question: _Question, answer: Any) -> Any:
    asked = question.interrupt.value
    action = Action("human", _text(asked), _ResumeCodec(asked), harmless=True)
    with scope.enter(f"ask {question.agent}", agent=question.agent) as inner:
        return inner.perform(action, lambda: answer)


def _text(question: Any) -> str:
    return question if isinstance(question, str) else to_json(question)
