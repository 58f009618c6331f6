"""A scripted random model with one planted fault.

Each stage adds 17 to the total that it is handed. The fault's stage goes wrong in the first run,
and after that is right with the chance `luck`. One later stage, the decider, gives the right
total with the chance `high` if it was handed the right one, and `low` if not. A wrong choice is one
word, which changes no total and which no later stage repeats: only the decider heeds it.
"""

import random
import re
from dataclasses import dataclass

from tests.support.server import ToolCall

START, STRIDE = 1000, 17
NAMES = ["ann", "bob", "cyd"]
OPENERS = ["Right.", "Done here.", "As asked, I went on.", "Fine.", "Checked, and passing it on."]
TOOL_FAULTS = ("wrong argument", "failed tool")


@dataclass
class Plant:
    kind: str
    stages: int
    low: float
    high: float
    seed: int

    def __post_init__(self):
        self.random = draw = random.Random(self.seed)
        self.fault = draw.randint(1, self.stages - 1)
        self.decider = draw.randint(self.fault + 1, self.stages)
        sampled = self.kind in ("wrong value", "wrong choice", *TOOL_FAULTS)
        self.luck = draw.choice([0.3, 0.5, 0.7]) if sampled else 0
        plain = [n for n in range(1, self.stages) if n not in (self.fault, self.decider)]
        self.booked = {draw.choice(plain)} | ({self.fault} if self.kind in TOOL_FAULTS else set())
        self.chatty = {n for n in range(1, self.stages + 1) if draw.random() < 0.3}
        self.first_run = True

    @property
    def task(self):
        return f"Add {STRIDE} at each turn. At stage 0 the total is {START}."

    @property
    def answer(self):
        return f"the total is {self.right(self.stages)}. FINISHED"

    def right(self, stage):
        return START + STRIDE * stage

    def step_in(self, run):
        """The index of the planted step."""
        kind = "tool" if self.kind == "failed tool" else "model"
        marker = re.compile(rf"stage\W+{self.fault}\b")
        return next(s.index for s in run.steps if s.kind == kind and marker.search(s.text))

    def __call__(self, call):
        if "auditor" in call.system:
            return "No objection."
        stage = max(map(int, re.findall(r"stage (\d+)", call.text))) + 1
        if "Who is next?" in call.text:
            return NAMES[stage % len(NAMES)]
        handed = int(re.findall(r"the total is (\d+)", call.text)[-1])
        total = self._total(stage, handed, misled="south road" in call.text)
        if stage in self.booked:
            return ToolCall(name="book", arguments={"stage": stage, "total": total})
        # Slips show their working. So do a third of the sound stages, so that it is no giveaway.
        shown = self.kind == "arithmetic" if stage == self.fault else stage % 3 == 0
        working = f" {handed} + {STRIDE} = {total}, so" if shown and stage != self.decider else ""
        aside = f" Ticket {self.random.randrange(10**5)}." if stage in self.chatty else ""
        if stage == self.fault and self.kind == "wrong choice":
            aside += f" Take the {'north' if self._roll() < self.luck else 'south'} road."
        end = " FINISHED" if stage >= self.stages else ""
        self.first_run &= not end
        opener = self.random.choice(OPENERS)
        return f"{opener}{aside} At stage {stage}:{working} the total is {total}.{end}"

    def _roll(self):
        return 1 if self.first_run else self.random.random()

    def _total(self, stage, handed, misled):
        total = handed + STRIDE
        wrong = total + self.random.choice([-300, 40, 500])
        if stage == self.fault and self.kind not in ("failed tool", "wrong choice"):
            return total if self._roll() < self.luck else wrong
        if stage != self.decider:
            return total
        sound = total == self.right(stage) and not misled
        if self._roll() < (self.high if sound else self.low):
            return self.right(stage)
        return wrong if total == self.right(stage) else total
