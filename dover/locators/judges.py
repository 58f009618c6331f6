"""The four judges of Who&When (arXiv 2505.00212): a model reads the log and names one step."""

from collections.abc import Callable, Iterable, Mapping
from typing import Literal, TypeVar

from pydantic import BaseModel

from dover.llm import Llm
from dover.llm.quoting import excerpt, quote, tokens
from dover.llm.transcript import DATA_NOTICE, Transcript, Window
from dover.locators.suspect import Scores
from dover.text import one_line
from dover.trace.model import Run

_SYSTEM = (
    "You are shown the log of a run in which AI agents failed at their task. Find the decisive "
    "error: the earliest step whose correction would have made the run succeed. A slip that was "
    "put right later is not decisive, and nor is a step that only passes on an earlier mistake. "
    "Blame an instruction only if it was itself wrong, and else the step that carried it out "
    "badly. Reason before you answer, in at most three sentences that a developer can check: "
    f"quote what is wrong, and say why it is. {DATA_NOTICE}"
)
_QUESTION_ROOM = 120
"""Tokens for the question that follows the log."""
_ANSWER_ROOM = 200
_NOMINEE_ROOM = 900
"""Tokens that a step needs, with its neighbours, to be compared fairly with others."""
_MOST_READ = 1_000_000
"""Tokens of one log. Beyond this, the parts that the other locators suspect least go unread."""
_MOST_UNUSABLE = 3
"""After so many parts in a row with no usable reply, the model is not asked about the rest."""
_RUNNER_UP = 0.3
"""The weight of a step that was blamed in its part of a log, and lost the comparison."""


# Each reply starts with its reasoning: the paper loses 4 to 7 points without it.
class Culprit(BaseModel):
    reasoning: str
    step: int


class CulpritIfShown(BaseModel):
    reasoning: str
    step: int | None


class Review(BaseModel):
    reasoning: str
    is_decisive_error: bool


class Half(BaseModel):
    reasoning: str
    half: Literal["first", "second"]


R = TypeVar("R", bound=BaseModel)
B = TypeVar("B", Culprit, CulpritIfShown)


class Judge:
    """Asks a model which step is at fault. Each method gives that step a weight of 1."""

    def __init__(
        self,
        run: Run,
        candidates: list[int],
        llm: Llm,
        answer: str | None,
        unseen: Iterable[str] = (),
    ) -> None:
        """`unseen` are facts about the run that its log does not show."""
        self.saw_all = True
        """False once a part of the log had to be left out of a question."""
        self.unjudged: set[int] = set()
        """The steps of a long log about which the model gave no usable reply, or was not asked."""
        self._run = run
        self._candidates = candidates
        self._llm = llm
        self._log = Transcript(run)
        told = [f"The recorded requests show: {excerpt(fact, _ANSWER_ROOM)}" for fact in unseen]
        told += [f"The right answer was {excerpt(answer, _ANSWER_ROOM)}."] if answer else []
        self._told = "".join(f"{line}\n" for line in told)
        self._room = llm.room(_SYSTEM, Review) - tokens(self._told) - _QUESTION_ROOM

    def all_at_once(self) -> Scores:
        return {at: view for at, view in self.shortlist({}).items() if view[0] > _RUNNER_UP}

    def shortlist(self, suspicion: Mapping[int, float]) -> Scores:
        """The step that the model blames, and with less weight any others that it considered.

        A log that does not fit is read in parts. Each part may nominate a step, and the nominees
        are then compared. `suspicion` decides where the model does not.
        """
        windows = self._log.windows(self._room)
        if len(windows) == 1:
            return self._blame(windows[0])

        def suspected(step: int) -> float:
            return suspicion.get(step, 0)

        windows.sort(key=lambda window: -sum(map(suspected, window.steps)))
        del windows[max(_MOST_READ // max(self._room, 1), 1) :]
        nominees = self._nominate(sorted(windows, key=lambda window: window.steps.start))
        if not nominees:
            if self.unjudged:
                return {}
            # No part looks wrong by itself, yet the run failed.
            return self._blame(self._log.around(max(self._candidates, key=suspected), self._room))
        left, size = dict(sorted(nominees.items())), max(self._room // _NOMINEE_ROOM, 2)
        while len(left) > 1:
            steps = list(left)
            groups = (steps[at : at + size] for at in range(0, len(steps), size))
            left = dict(
                self._compare({at: left[at] for at in group}, suspected) for group in groups
            )
        [(step, reasoning)] = left.items()
        runners_up = {
            at: (_RUNNER_UP, f"Reading this part alone, the judge said: {_gist(said)}")
            for at, said in nominees.items()
        }
        return runners_up | _verdict(step, reasoning)

    def step_by_step(self) -> Scores:
        return self._first_error(self._candidates)

    def binary_search(self) -> Scores:
        left, reasoning = self._candidates, "It is the only step."
        while len(left) > 1:
            first, second = left[: (len(left) + 1) // 2], left[(len(left) + 1) // 2 :]
            window = self._log.around(first[-1], self._room, range(left[0], left[-1] + 1))
            question = (
                f"Is the decisive error in the first half ({_span(first)}) "
                f"or in the second half ({_span(second)})?"
            )
            if (reply := self._ask(self._show(window), question, Half)) is None:
                return {}
            left, reasoning = first if reply.half == "first" else second, reply.reasoning
        return _verdict(left[0], reasoning)

    def hybrid(self) -> Scores:
        """The whole log picks the agent, and then its steps are reviewed one by one."""
        overall = self.all_at_once()
        agents = {self._run.steps[index].agent for index in overall}
        theirs = (index for index in self._candidates if self._run.steps[index].agent in agents)
        return self._first_error(theirs) or overall

    def _first_error(self, steps: Iterable[int]) -> Scores:
        for index in steps:
            window = self._log.around(index, self._room, range(index + 1))
            agent = quote(one_line(self._run.steps[index].agent, 40))
            question = f"Is step {index}, by {agent}, the decisive error? Judge that step alone."
            reply = self._ask(self._show(window), question, Review)
            if reply and reply.is_decisive_error:
                return _verdict(index, reply.reasoning)
        return {}

    def _blame(self, window: Window) -> Scores:
        if not (shown := self._blamable(window)):
            return {}
        question = f"Which of {_span(shown)} is the decisive error?"
        reply = self._choose(self._show(window), question, shown, Culprit)
        return _verdict(reply.step, reply.reasoning) if reply else {}

    def _nominate(self, windows: list[Window]) -> dict[int, str]:
        """The step that the model blames in each window, if any, with its reasoning."""
        self.unjudged = set(self._candidates)
        nominees, unusable = {}, 0
        for window in windows:
            if not (shown := self._blamable(window)):
                continue
            question = (
                f"Which of {_span(shown)} is the decisive error? Give null if it is not among them."
            )
            reply = self._choose(self._show(window), question, shown, CulpritIfShown)
            unusable = 0 if reply else unusable + 1
            if unusable == _MOST_UNUSABLE:
                break
            if reply:
                self.unjudged.difference_update(shown)
                if reply.step is not None:
                    nominees[reply.step] = reply.reasoning
        return nominees

    def _compare(
        self, nominees: dict[int, str], suspected: Callable[[int], float]
    ) -> tuple[int, str]:
        """The nominee that the model prefers, or else the most suspected, with the reasoning."""
        steps = list(nominees)
        if len(steps) > 1:
            each = min(self._room // (4 * len(steps)), _ANSWER_ROOM)
            cases = "".join(f"Against step {at}: {excerpt(nominees[at], each)}\n" for at in steps)
            log = self._log.side_by_side(steps, self._room - tokens(cases))
            question = (
                f"{cases}Each was blamed in one part of the log. Which is the decisive error?"
            )
            if reply := self._choose(log, question, steps, Culprit):
                return reply.step, reply.reasoning
        step = max(steps, key=suspected)
        return step, nominees[step]

    def _blamable(self, window: Window) -> list[int]:
        return [index for index in window.steps if self._run.steps[index].kind != "task"]

    def _show(self, window: Window) -> str:
        self.saw_all = self.saw_all and not window.notes
        return window.text

    def _choose(self, log: str, question: str, steps: list[int], shape: type[B]) -> B | None:
        def check(reply: B) -> str | None:
            if reply.step is None or reply.step in steps:
                return None
            choice = f"steps {', '.join(map(str, steps))}" if len(steps) <= 12 else _span(steps)
            return f"Step {reply.step} cannot be blamed. Choose from {choice}, not the task."

        return self._ask(log, question, shape, check)

    def _ask(
        self,
        log: str,
        question: str,
        shape: type[R],
        check: Callable[[R], str | None] | None = None,
    ) -> R | None:
        return self._llm.ask(_SYSTEM, f"{log}\n\n{self._told}{question}", shape, check=check)


def _span(steps: list[int]) -> str:
    return f"step {steps[0]}" if len(steps) == 1 else f"steps {steps[0]} to {steps[-1]}"


def _verdict(step: int, reasoning: str) -> Scores:
    return {step: (1.0, f"The judge says: {_gist(reasoning)}")}


def _gist(reasoning: str) -> str:
    return one_line(reasoning, 900) or "(no reason given)"
