"""Rules that detect common faults. Each quotes its evidence and gives it a weight."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import NamedTuple

from dover.locators.claims import Claim, claims
from dover.locators.derivation import Workings, number_in
from dover.locators.reading import Reading, StepFacts, vocabulary
from dover.locators.suspect import Scores, sentences
from dover.text import one_line

_ADMITS = vocabulary(
    "error errors fail fails failed failure unable cannot couldn could sorry apologize apologies "
    "unfortunately issue issues problem retry retrying again unavailable seems appears instead "
    "invalid timeout timed wrong not no didn wasn isn doesn fix missing down denied declined"
)
_GIVES_UP = re.compile(
    r"\b(?:i|we)(?: am| are|'m|'re| was| were)? (?:give up|giving up|cannot|can't|unable to|could"
    r" not|couldn't) ?(?:$|[.,]|continue|complete|finish|proceed|determine|answer|solve|help|do )"
)
_PROMISES = re.compile(
    r"\b(?:i(?: will|'ll)|let me|next,? (?:i|we)(?: will|'ll)?) (?!know|be )[^.?!\n]+[.:…]*\s*$"
)
SIGN_OFF = re.compile(r"\W*(?:terminate|done|stop|approved?|end|finished)\W*$", re.IGNORECASE)
_ROUND = (52, 60, 100, 365, 1000, 1024, 3600)
"""Numbers that everyone knows, such as the days in a year."""
_BRIEF = 600
"""Characters. A longer message says so much that one oddity in it proves little."""
_FEW_TRIES = 4
_MOST_TRACED = 500
"""Steps whose new values are traced, which takes a search through many calculations."""


class RuleHit(NamedTuple):
    rule: str
    step: int
    weight: float
    """From 0, a curiosity, to 1, surely the fault."""
    reason: str


def find(reading: Reading) -> list[RuleHit]:
    return [finding for rule in RULES.values() for finding in rule(reading)]


def score(findings: list[RuleHit]) -> Scores:
    """Step scores from the rules. Each hit, strongest first, takes a share of what is left."""
    scores: Scores = {}
    left = 1.0
    for finding in sorted(findings, key=lambda found: (found.weight < 0.5, found.step)):
        share, reason = scores.get(finding.step, (0.0, ""))
        reason = sentences(filter(None, (reason, finding.reason)))
        scores[finding.step] = share + left * finding.weight, reason
        left *= 1 - finding.weight
    return scores


def wrong_arithmetic(reading: Reading) -> Iterator[RuleHit]:
    seen = set()
    for said in reading.steps:
        for slip in said.slips[:1]:
            if said.step.kind != "task" and (slip.stated, slip.right) not in seen:
                reason = f"Wrong arithmetic: {one_line(str(slip), 160)}."
                weight = 0.2 if _was_mended(reading, said, slip.stated, slip.right) else 0.9
                yield RuleHit("arithmetic", said.step.index, weight, reason)
            seen.add((slip.stated, slip.right))


def _was_mended(reading: Reading, said: StepFacts, wrong: str, right: str) -> bool:
    ending = reading.steps[reading.failure].step
    return ending.index > said.step.index and right in ending.text and wrong not in ending.text


def loops(reading: Reading) -> Iterator[RuleHit]:
    """An agent says or calls the same thing three times or more, and gets nothing new for it."""
    repeats: defaultdict[tuple[str, int, int], list[int]] = defaultdict(list)
    for said in reading.steps:
        step = said.step
        if not said.is_authored or SIGN_OFF.fullmatch(step.text):
            continue
        if step.tool_calls:
            act, result = "".join(map(str, step.tool_calls)), _result_of(reading, step.index)
        else:
            act, result = " ".join(step.text.lower().split()), ""
        repeats[step.agent, hash(act), hash(result)].append(step.index)
    for steps in repeats.values():
        if len(steps) < 3:
            continue
        stuck = [pair for pair in pairwise(steps) if not _made_progress(reading, *pair)]
        first = reading.steps[steps[0]].step
        if len(stuck) < 2 and not first.tool_calls and len(first.text.split()) < 8:
            continue  # A routine phrase, such as a call for the next speaker.
        reason = (
            f"A loop: it repeats step {first.index} ({one_line(first.text, 60)!r}), "
            f"{len(steps)} times in all, up to step {steps[-1]}."
        )
        yield RuleHit("loop", steps[1], 0.8 if len(stuck) >= 2 else 0.02, reason)


def _result_of(reading: Reading, index: int) -> str:
    following = reading.steps[index + 1 : index + 2]
    return following[0].step.text if following and following[0].is_result else ""


def _made_progress(reading: Reading, index: int, again: int) -> bool:
    """Whether much was said between this repeat and the next. A routine phrase is no loop."""
    if again - index > 8:
        return True
    if reading.steps[index].step.tool_calls:
        return False
    between = reading.steps[index + 1 : again]
    return any(len(said.step.text) > _BRIEF or len(said.novel) > 1 for said in between)


def ignored_errors(reading: Reading) -> Iterator[RuleHit]:
    """A tool fails, and the next speaker neither tries again nor says so."""
    latest_try = {said.step.name: said.step.index for said in reading.steps if said.is_result}
    failed: StepFacts | None = None
    for said in reading.steps:
        if said.error and said.is_result:
            failed = said
        elif failed and said.is_authored:
            step, tool, failed = said.step, failed, None
            if latest_try[tool.step.name] > tool.step.index:
                continue
            name, error = tool.step.name or tool.step.agent, tool.complaint
            admitted = bool(said.words & _ADMITS) or "?" in step.text[-200:]
            if not admitted:
                reason = (
                    f"It goes on as if {name} had not failed at step {tool.step.index}: {error}"
                )
                weight = 0.8 if len(step.text) < _BRIEF else 0.2
                yield RuleHit("ignored_error", step.index, weight, reason)
            reason = f"{name} failed, and was not tried again: {error}"
            # An executor only reports on the code that it is given.
            excused = admitted or tool.step.name in (None, tool.step.agent)
            yield RuleHit("tool_error", tool.step.index, 0.05 if excused else 0.45, reason)


def invented_values(reading: Reading) -> Iterator[RuleHit]:
    """A step states a value that it was not given, did not look up and could not work out."""
    # An agent that opens pages knows more than the log shows.
    browsing = {said.step.agent for said in reading.steps if said.is_page}
    stating = (said for said in reading.steps if said.novel and said.step.agent not in browsing)
    traced = islice((said for said in stating if _speaks_for_itself(reading, said)), _MOST_TRACED)
    found = [(said, unsourced) for said in traced if (unsourced := _unsourced(reading, said))]
    uses = Counter(key for said in reading.steps for key in said.values)
    # Where agents often speak from their own knowledge, one more such value means little.
    rarity = 1 if len(found) <= 2 else 2 / len(found)
    sourced = False
    at = 0
    for said, unsourced in found:
        step = said.step
        sourced = sourced or any(s.values or s.is_result for s in reading.steps[at : step.index])
        at = step.index
        claim = max(unsourced, key=lambda claim: uses[claim.key])
        passed = any(claim.written in str(call) for call in step.tool_calls)
        strong = (passed or len(said.text) < _BRIEF) and len({c.word for c in unsourced}) <= 3
        weight = 0.05 if not strong else 0.7 if sourced or reading.given else 0.55
        if number_in(claim.key) is not None and _could_be_derived(reading, step.index):
            weight = min(weight, 0.2)
        mattered = uses[claim.key] > 1 or passed or step.index == reading.failure
        if not mattered or (passed and _was_refused(reading, step.index)):
            weight = min(weight, 0.1)
        reason = _no_source(reading, step.index, claim)
        yield RuleHit("invented_value", step.index, weight * rarity, reason)


def _speaks_for_itself(reading: Reading, said: StepFacts) -> bool:
    """Whether a step's values are its agent's own, and not those of a text that it passes on."""
    # The text of a call that failed is the server's, and a very long one is mostly a file's.
    if not said.is_authored or said.step.error or len(said.text) > 5 * _BRIEF:
        return False
    is_briefing = said.step.index == 0 and reading.task.strip()[:100] in said.text
    return not (is_briefing and reading.task)


def _no_source(reading: Reading, index: int, claim: Claim) -> str:
    value = one_line(claim.word, 60)
    where = claim.quoted
    if claim.tool:
        where = f"passed to {one_line(claim.tool, 40)} as {one_line(claim.argument, 40)}"
    reason = f"{value} has no source ({where}): no earlier step holds it"
    if number_in(claim.key) is not None and claim.word.strip("$€£%") == claim.written:
        reason += ", and no short calculation gives it"
    later = islice(reading.steps, index + 1, None)
    user = next((s for s in later if claim.key in s.values and not s.is_result), None)
    return f"{reason}. Step {user.step.index} repeats it." if user else f"{reason}."


def _was_refused(reading: Reading, index: int) -> bool:
    """Whether the call at `index` failed, and its tool worked soon afterwards."""
    results = [said for said in reading.steps[index + 1 : index + 12] if said.is_result]
    if not results or not results[0].error:
        return False
    return any(said.step.name == results[0].step.name and not said.error for said in results)


def _could_be_derived(reading: Reading, index: int) -> bool:
    """Whether so many numbers are about that a longer calculation may well give any other."""
    recent = reading.steps[max(0, index - 8) : index]
    return len({key for said in recent for key in said.values if key[0].isdigit()}) > 20


def _unsourced(reading: Reading, said: StepFacts) -> list[Claim]:
    stated = claims(said)
    novel = [stated[key] for key in said.novel if key in stated and _is_traceable(stated[key])]
    if len(novel) > 12:
        return novel
    workings = Workings(reading, said)
    return [claim for claim in novel if not workings.gives(claim)]


def _is_traceable(claim: Claim) -> bool:
    """Whether a value should have a source: no small count, year or result of shown work."""
    if (number := number_in(claim.key)) is None:
        return len(claim.key) > 3
    before = claim.before + claim.word.partition(claim.written)[0]
    if re.search(r"(?:[=≈]|\\approx)(?:[^\w\n]|\\[a-z]++)*$|\d-$", before):
        return False
    if before.endswith(("$", "€", "£", "#", "-")):
        return True
    return (number > 31 or number % 1 > 0) and not 1900 <= number <= 2100 and number not in _ROUND


def early_stops(reading: Reading) -> Iterator[RuleHit]:
    """The run ends on a call that never ran, a promise, a surrender, or before any work."""
    authored = [said.step for said in reading.steps if said.is_authored]
    if not authored:
        return
    last = authored[-1]
    text = last.text.lower().removesuffix("terminate").strip()
    ends_run = last.index == len(reading.steps) - 1
    if last.error:
        yield RuleHit("early_stop", last.index, 0.5, f"It failed: {one_line(last.error, 100)}")
    elif not ends_run:
        return
    elif not text and not last.text:
        yield RuleHit("early_stop", last.index, 0.45, "The run stops on this empty reply.")
    elif len(text) < _BRIEF and (found := _GIVES_UP.search(text) or _PROMISES.search(text)):
        ending = last.text.strip()[found.start() :]
        reason = f"The run stops with the work undone: {one_line(ending, 80)!r}."
        # Giving up after errors, or after many tries, is their symptom.
        is_spent = found.re is _GIVES_UP and len(authored) > _FEW_TRIES
        weight = 0.1 if is_spent or any(said.error for said in reading.steps) else 0.45
        yield RuleHit("early_stop", last.index, weight, reason)
    elif SIGN_OFF.fullmatch(last.text) and len(authored) <= 2 and not _has_results(reading):
        yield RuleHit("early_stop", last.index, 0.3, "It ends the run before any tool was used.")


def _has_results(reading: Reading) -> bool:
    return any(said.is_result for said in reading.steps)


RULES = {
    "arithmetic": wrong_arithmetic,
    "loop": loops,
    "ignored_error": ignored_errors,
    "invented_value": invented_values,
    "early_stop": early_stops,
}
