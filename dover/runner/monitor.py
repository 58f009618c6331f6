"""Seeing one worker through its run: granting its model calls, and stopping it in time."""

import time
from collections import deque
from typing import Any

from dover.budget import Meter
from dover.errors import BadInput, OverBudget
from dover.prices import Prices
from dover.runner import loops
from dover.runner.launcher import Worker
from dover.runner.replies import RecordedReplies
from dover.runner.unfinished import StartedTools
from dover.runtime.job import Ending, WorkerJob
from dover.trace import journal, wire
from dover.trace.cost import Cost
from dover.trace.model import Problem
from dover.trace.prompt import Usage
from dover.trace.redact import Redactor

# Seconds that a finished or halted app has to clean up in.
_GRACE = 5.0
_GRACE_AFTER_HALT = 0.5


class WorkerMonitor:
    def __init__(
        self,
        job: WorkerJob,
        worker: Worker,
        meter: Meter | None,
        replies: RecordedReplies | None,
        redactor: Redactor,
        timeout: float,
    ) -> None:
        self.job, self.worker = job, worker
        self.cancelled = False
        self.captured: Ending | None = None
        """What a command's captured process reported."""
        self.cost = Cost()
        """What the app's model calls have cost."""
        self._prices = Prices(job.scenario.prices)
        self._meter, self._replies, self._timeout = meter, replies, timeout
        self._redactor = redactor
        self._deadline: float | None = None
        self._ending: Ending | None = None
        self._calls = 0
        self._started = StartedTools()
        self._in_flight: deque[float] = deque()
        # A fork may be longer than its recording, but one that is far longer is going in circles.
        recorded = sum(step.kind == "model" for step in job.recording.steps) if job.recording else 0
        self._most_calls = max(100, 5 * recorded) if job.recording else None

    def cancel(self) -> None:
        self.cancelled = True
        self.worker.kill()

    def attend(self) -> Ending:
        grace = 0.0
        try:
            while (message := self.worker.channel.receive(self._time_left()))[0] != "ending":
                self._handle(*message)
            self._ending, grace = self._ending or Ending(**message[1]), _GRACE
        except TimeoutError:
            self._ending = self._ending or self._out_of_time()
        except (EOFError, ConnectionError):
            grace = _GRACE
        finally:
            code = self.worker.wait(grace)
        ending = self._ending or self._died(code)
        if ending.stopped and ending.problem is None:
            self._started.write_unfinished(self.job.journal)
        return ending

    def _died(self, code: int | None) -> Ending:
        if self.cancelled or code is None:
            return _stopped("interrupted", "The run was interrupted.")
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        return _stopped(None, f"The app's process {how}.")

    def _handle(self, kind: str, content: Any) -> None:
        channel = self.worker.channel
        match kind:
            case "job":
                self._deadline = self._deadline or time.monotonic() + self._timeout
                channel.send("job", journal.fields(self.job))
            case "call":
                channel.send("grant", self._grant(content))
            case "calling":
                self._in_flight.append(time.monotonic())
            case "started":
                self._started.add(content)
            case "answered":
                if self._in_flight:
                    self._in_flight.popleft()
                if "usage" in content:  # A call that failed has none.
                    self._charge(
                        content.get("name"), content.get("host"), Usage(**content["usage"])
                    )
            case "price":
                channel.send("refusal", self._lack_of_price(*content))
            case "throttled" if self._deadline:
                self._deadline += content
            case "secret":
                self._redactor.add(*content)
            case "imports":
                self.worker.imported(content)
            case "captured":
                self.captured = Ending(**content)
            case "halt" if self._ending is None:
                self._ending = Ending(**content)
                grace = _GRACE_AFTER_HALT if self._ending.stopped else _GRACE
                self._deadline = time.monotonic() + grace

    def _grant(self, asked: list[str] | None) -> dict[str, Any]:
        self._calls += 1
        if self._most_calls and self._calls > self._most_calls:
            return _refusal(None, f"The app was stopped after {self._most_calls} calls: it loops.")
        if loop := self._loop():
            return _refusal(None, loop)
        try:
            if self._meter:
                self._meter.take_call()
        except OverBudget as error:
            return _refusal("budget", error.sentence)
        self._in_flight.append(time.monotonic())
        if self._replies is None or asked is None:
            return {}
        agent, name, body = asked
        # Samples are saved from journals, where the request is masked.
        prompt = wire.parse_prompt(name, self._redactor.json(body))
        if sample := self._replies.draw(prompt, self.job.run.fork):
            result = sample.result if sample.wire == name else None
            return {"reply": journal.fields(sample.reply), "result": result, "model": sample.model}
        return _refusal(
            "unanswered",
            f"The replies file has no unused sample for this call of {agent}, "
            "so it needs a live model: pass --live.",
        )

    def _charge(self, model: str | None, host: str | None, usage: Usage) -> None:
        cost = Cost() if self._replies else self._prices.cost(model, host, usage)
        self.cost += cost
        if self._meter:
            self._meter.charge(tokens=usage.total, cost=cost)

    def _lack_of_price(self, model: str | None, host: str) -> tuple[str, str] | None:
        """The cause and the fix, if the budget in dollars could not be kept for this model."""
        try:
            if self._meter and self._meter.budget.dollars is not None:
                self._prices.require(model, host)
        except BadInput as error:
            return error.cause, error.fix
        return None

    def _loop(self) -> str | None:
        """Only a run on a budget is looked at: any other may go on until its time is up."""
        if self._meter is None or self._calls == 1:
            return None
        budget = self._meter.budget
        if (self._calls - 1) % loops.patience(budget, self.job.recording):
            return None
        return loops.describe(journal.read(self.job.journal), budget)

    def _time_left(self) -> float | None:
        if self._deadline is None:
            return None
        left = self._deadline - time.monotonic()
        if self._meter and self._ending is None:
            left = min(left, self._meter.left.seconds)
        if left <= 0:
            raise TimeoutError
        return min(left, 1e6)

    def _out_of_time(self) -> Ending:
        if self._meter and self._meter.left.seconds <= 0:
            return _stopped("budget", "The budget's seconds ran out during this run.")
        waited = time.monotonic() - self._in_flight[0] if self._in_flight else 0
        if waited > self._timeout / 2:
            return _stopped(
                "outage",
                f"The app's model gave no answer in {waited:.0f} s. Check the endpoint, "
                "or raise `timeout` in the scenario.",
            )
        ending = _stopped(None, f"The app was stopped: it did not end in {self._timeout:g} s.")
        ending.seconds = self._timeout
        return ending


def _stopped(problem: Problem | None, message: str) -> Ending:
    return Ending(problem=problem, error=message, stopped=True)


def _refusal(problem: Problem | None, message: str) -> dict[str, Any]:
    return {"problem": problem, "refusal": message}
