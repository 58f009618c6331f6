"""What the ranker knows of each step: its place, role and words, against the rest of its run.

No feature names an agent, a framework or a dataset.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate
from math import log1p

from dover.locators.claims import concluded
from dover.locators.reading import Reading, StepFacts, overlap, vocabulary
from dover.locators.rules import RULES, SIGN_OFF, RuleHit

Columns = dict[str, list[float]]
"""For each feature, a number for each step of the run."""

WORDS = {
    "assumes": vocabulary(
        "assume assumed assuming assumption assumptions hypothetical hypothetically simulate "
        "simulated simulating placeholder placeholders synthetic mock dummy suppose guess "
        "fictional illustrative"
    ),
    "works_around": vocabulary("manually manual instead alternative alternatively workaround"),
    "complains": vocabulary(
        "unable cannot couldn failed unfortunately unavailable inaccessible incorrect wrong "
        "mistake stuck stalled repeated repeatedly unsuccessful irrelevant"
    ),
    "hedges": vocabulary("likely probably typically approximately estimate estimated might"),
    "infers": vocabulary("based according therefore thus hence"),
    "agrees": vocabulary("confirmed verified correct correctly successfully agree great thank"),
    "asks": vocabulary("please"),
}
_WRITES = vocabulary(
    "append apply approve assign book buy cancel charge close commit create delete deploy edit "
    "exchange insert issue modify move pay place post publish purchase put refund remove rename "
    "replace reserve return save schedule send set submit update upload write"
)
_READS = vocabulary("calculate check fetch find get list look lookup query read search show view")
_NAME_PART = re.compile(rb"[A-Z]?[a-z]+|[A-Z]+")
_CODE = re.compile(r"```(?:python|py|sh|bash|shell|sql|js|javascript)\b")
_ITEM = re.compile(r"\n\s{0,8}(?:[-*]|\d+\.) ")
_DEAD_END = re.compile(
    r"(?:page|file) not found|error 40[34]|access (?:is )?denied|forbidden|captcha"
    r"|you are (?:a )?human|no results|been blocked|could not be (?:found|processed)",
    re.IGNORECASE,
)
_NOTHING = re.compile(r"(?:exit ?code.*\n.*output:)?\s*+(?:\[\]|\{\}|None|null)?\s*", re.IGNORECASE)
_RECENT = 8
_ALIKE = 0.5


def columns(reading: Reading, findings: list[RuleHit]) -> Columns:
    found: Columns = {}
    for group in (_roles, _actions, _content, _wording):
        for name, column in group(reading):
            found[name] = list(map(float, column))
    for rule in RULES:
        found[f"rule_{rule}"] = [0.0] * len(reading.steps)
    for finding in findings:
        if finding.rule in RULES:
            found[f"rule_{finding.rule}"][finding.step] = finding.weight
    return found


_Group = Iterator[tuple[str, Iterable[float]]]


def _roles(reading: Reading) -> _Group:
    """Where a step stands, and what part its speaker plays."""
    steps = reading.steps
    speakers = [said.step.agent for said in steps]
    real = [_is_substantial(said) for said in steps]
    turns = Counter(said.step.agent for said in steps if said.is_authored)
    lead = next((said.step.agent for said in steps if said.is_authored), None)
    directors = {said.step.agent for said in steps if said.step.to}
    works = [r and who not in directors for r, who in zip(real, speakers, strict=True)]
    follows = [r and who != lead for r, who in zip(real, speakers, strict=True)]
    taken: Counter[str] = Counter()
    turn = []
    for who, counts in zip(speakers, real, strict=True):
        taken[who] += counts
        turn.append(1 / taken[who] if counts else 0)

    yield "position", (index / len(steps) for index in range(len(steps)))
    yield "substantial", real
    yield "result", (said.is_result for said in steps)
    yield "human", (said.step.kind == "human" for said in steps)
    yield "opens", _first(real)
    yield "closes", _last(real)
    yield "early", _earliness(real)
    yield "works", works
    yield "early_work", _earliness(works)
    yield "late_work", _earliness(works[::-1])[::-1]
    yield "work_done", (log1p(done) for done in _running(works))
    yield "first_follower", _first(follows)
    yield "early_turn", turn
    yield "talkative", (turns[who] / max(turns.total(), 1) for who in speakers)
    yield "directs", (said.step.to is not None for said in steps)
    again = [asked_again(reading, index) is not None for index in range(len(steps))]
    yield "asked_again", again
    yield "first_asked_again", _first(again)
    yield "takes_over", (a != b for a, b in zip(speakers, [None, *speakers], strict=False))
    yield "hands_over", (a != b for a, b in zip(speakers, [*speakers[1:], None], strict=True))


def _actions(reading: Reading) -> _Group:
    """The calls and code of a step, and what came of them and of the step before."""
    steps = reading.steps
    results = [said.is_result for said in steps]
    errors = [said.error is not None for said in steps]
    codes = [said.is_authored and bool(_CODE.search(said.step.text)) for said in steps]
    calls = [bool(said.step.tool_calls) for said in steps]
    changes = [any(writes(call.name) for call in said.step.tool_calls) for said in steps]
    acts = [code or call for code, call in zip(codes, calls, strict=True)]
    fails = [act and error for act, error in zip(acts, _next(errors), strict=True)]
    sticks = [change and not fail for change, fail in zip(changes, fails, strict=True)]
    last_success = max((s.step.index for s in steps if s.is_result and not s.error), default=-1)
    reports = [
        _is_substantial(said) and not act and result
        for said, act, result in zip(steps, acts, _previous(results), strict=True)
    ]

    yield "error", errors
    yield "codes", codes
    yield "first_code", _first(codes)
    yield "last_code", _last(codes)
    yield "calls", calls
    yield "changes", sticks
    yield "first_change", _first(sticks)
    yield "fails", fails
    yield "first_to_fail", _first(fails)
    yield "never_recovers", _first([f and at > last_success for at, f in enumerate(fails)])
    yield "after_error", _previous(errors)
    yield "after_result", _previous(results)
    yield "first_report", _first(reports)
    silences = _next(list(map(is_empty, steps)))
    yield "gets_nothing", (act and nothing for act, nothing in zip(acts, silences, strict=True))
    yield "crashes", (said.is_authored and said.crash is not None for said in steps)
    yield "page", (said.is_page for said in steps)
    yield "dead_end", (dead_end(said) is not None for said in steps)
    yield "errors_so_far", (min(seen, 3) / 3 for seen in _running(errors))


def _content(reading: Reading) -> _Group:
    """What a step adds, and how much of that ends up in the answer."""
    steps = reading.steps
    task = reading.task_words
    real = [_is_substantial(said) for said in steps]
    closing = steps[reading.failure]
    closing_words = closing.words - task
    known = set(task)
    fresh, brought = [], []
    for said in steps:
        new = said.words - known
        known |= new
        fresh.append(len(new) / (len(said.words) + 5))
        brought.append(len(new & closing_words) / (len(closing_words) + 1))
    answer_values = [
        key for key in concluded(closing) if key in reading.origins and key not in reading.given
    ]
    origins = Counter(reading.origins[key] for key in answer_values)
    carried = [origins[at] / max(len(answer_values), 1) for at in range(len(steps))]
    uses = Counter(key for said in steps for key in said.values)
    echoes = [overlap(said.words, closing.words) for said in steps]
    sizes = [log1p(len(said.step.text)) for said in steps]
    typical = sum(sizes) / len(sizes)
    on_task = [len(said.words & task) / (len(task) + 1) for said in steps]
    best = max(on_task)

    yield "size", ((size - typical) / 2 for size in sizes)
    yield "structured", ('":' in said.step.text[:80] and not said.step.tool_calls for said in steps)
    yield "lists", (min(len(_ITEM.findall(said.step.text[:2000])), 10) / 10 for said in steps)
    yield "fresh_words", fresh
    yield "fresh_values", (min(log1p(len(said.novel)), 3) / 3 * said.is_authored for said in steps)
    yield "values_passed_on", (any(uses[key] > 1 for key in said.novel) for said in steps)
    yield "answer_words", brought
    yield "answer_values", carried
    yield "answer_source", _peak([c * r for c, r in zip(carried, real, strict=True)])
    yield "first_like_answer", _first([r and e > 0.35 for r, e in zip(real, echoes, strict=True)])
    yield "on_task", (share - best for share in on_task)
    yield "off_task", (first and best < 0.6 for first in _first(real))
    yield "repeats", (_likeness(s, steps[max(0, at - _RECENT) : at]) for at, s in enumerate(steps))


def _wording(reading: Reading) -> _Group:
    steps = reading.steps
    uses = {
        name: [said.is_authored and not words.isdisjoint(said.words) for said in steps]
        for name, words in WORDS.items()
    }
    yield from uses.items()
    for name in ("assumes", "works_around", "complains"):
        # An opening brief uses these words about what may happen, not about what did.
        yield f"first_{name}", _first([False, *uses[name][1:]])
    complaint = _next(uses["complains"])
    yield "draws_complaint", complaint
    yield "draws_first_complaint", _first(complaint)
    yield "questions", ("?" in said.step.text[-200:] for said in steps)
    yield "signs_off", (bool(SIGN_OFF.search(said.step.text[-12:])) for said in steps)


def instruction(reading: Reading, index: int) -> StepFacts | None:
    """The message, addressed to its agent, that a step answers."""
    earlier, agent = reading.steps[max(0, index - 3) : index], reading.steps[index].step.agent
    return next((said for said in reversed(earlier) if said.step.to == agent), None)


def asked_again(reading: Reading, index: int) -> StepFacts | None:
    """The next instruction to a step's agent, if it is much like the one that the step answers."""
    steps, agent = reading.steps, reading.steps[index].step.agent
    after = (s for s in steps[index + 1 : index + _RECENT] if s.step.to == agent)
    if (asked := instruction(reading, index)) and (again := next(after, None)):
        return again if overlap(asked.words, again.words) > _ALIKE else None
    return None


def is_empty(said: StepFacts) -> bool:
    return said.is_result and not said.error and bool(_NOTHING.fullmatch(said.step.text))


def dead_end(said: StepFacts) -> re.Match[str] | None:
    """Where a page that an agent opened says that it is missing or barred."""
    return _DEAD_END.search(said.text, 0, 3000) if said.is_page else None


def writes(tool: str) -> bool:
    """Whether the first verb in a tool's name writes, as in `send_refund`, not `getRefund`."""
    parts = map(bytes.lower, _NAME_PART.findall(tool.encode(errors="ignore")))
    return next((part in _WRITES for part in parts if part in _WRITES or part in _READS), False)


def _is_substantial(said: StepFacts) -> bool:
    return said.is_authored and (len(said.words) > 3 or bool(said.values or said.step.tool_calls))


def _likeness(said: StepFacts, earlier: list[StepFacts]) -> float:
    return max((overlap(said.words, e.words) for e in earlier if e.is_authored), default=0)


def _first(flags: list[bool]) -> list[bool]:
    at = flags.index(True) if True in flags else -1
    return [index == at for index in range(len(flags))]


def _last(flags: list[bool]) -> list[bool]:
    return _first(flags[::-1])[::-1]


def _peak(values: list[float]) -> list[bool]:
    most = max(values)
    return _first([0 < value == most for value in values])


def _next(flags: list[bool]) -> list[bool]:
    return [*flags[1:], False]


def _previous(flags: list[bool]) -> list[bool]:
    return [False, *flags[:-1]]


def _running(flags: list[bool]) -> list[int]:
    return list(accumulate(map(int, flags)))


def _earliness(flags: list[bool]) -> list[float]:
    """1 for the first flagged step, 1/2 for the second, and so on; 0 for the others."""
    return [1 / seen if flag else 0 for flag, seen in zip(flags, _running(flags), strict=True)]
