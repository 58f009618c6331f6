"""Text that the app's own code cut, dropped or doubled on its way from one step to another.

Many apps pass on only a part of a run, on purpose. So each finding has a weight, and only a
replay that restores the text can show that it was the fault.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from dover.locators.delivery import Input, Piece, Written, inputs, writings
from dover.locators.reading import values_in
from dover.locators.rules import SIGN_OFF, RuleHit
from dover.text import count, one_line
from dover.trace.model import Run

LossKind = Literal["cut", "dropped", "doubled", "withheld"]
"""`withheld` is text that an agent was never meant to read, as far as the run shows."""

_RECENT = 12
"""How many of the latest texts each input is searched for, besides those that it should hold."""
_MOST_TRACKED = 200
_MOST_HITS = 3
_WORTH_SAYING = 0.1
_SUBSTANTIAL = 6
"""Words. A shorter reply with no value in it is mostly a route or a verdict, which code reads."""


@dataclass(frozen=True)
class Loss:
    kind: LossKind
    input: Input
    written: list[Written]
    weight: float
    """From 0, surely on purpose, to 1, surely a fault."""
    reason: str
    arrived: str = ""
    """What stands in the input for a text that was cut."""

    @property
    def step(self) -> int:
        return self.input.step.index


@dataclass
class _Thread:
    """The calls of one agent under one system prompt."""

    known: dict[Written, None] = field(default_factory=dict)
    """What it has read or written, and not yet lost."""
    lost: dict[Written, None] = field(default_factory=dict)
    unbriefed: set[Written] = field(default_factory=set)
    """The requests that its opening question left out, as the brief of a sub-agent may."""
    last_call: int = -1
    gravest: Loss | None = None
    latest: Input | None = None
    """Its latest prompt that was a history."""

    def losses(self) -> Iterator[Loss]:
        """The first of its gravest losses, and the last, which lacks most."""
        if self.gravest and self.latest:
            yield self.gravest
            if self.latest is not self.gravest.input and (lost := self.lacking(self.latest)):
                yield _dropped(self.latest, lost, [])

    def lacking(self, read: Input) -> list[Written]:
        return sorted(filter(read.lacks, self.lost), key=lambda written: written.step.index)


def find(run: Run) -> list[Loss]:
    """The losses of a recording, the likeliest fault first."""
    if not any(step.effect for step in run.steps):
        return []
    return sorted(_Audit(run).losses(), key=lambda loss: (-loss.weight, loss.step))


def hits(run: Run) -> list[RuleHit]:
    found = [loss for loss in find(run) if loss.weight >= _WORTH_SAYING][:_MOST_HITS]
    return [RuleHit(loss.kind, loss.step, loss.weight, loss.reason) for loss in found]


class _Audit:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._ahead = writings(run)[::-1]
        self._earlier: list[Written] = []
        self._requests: list[Written] = []
        self._by_text: dict[str, Written] = {}
        self._threads: dict[tuple[str, str], _Thread] = {}
        self._delivered: set[Written] = set()
        self._named: set[tuple[LossKind, Written]] = set()

    def losses(self) -> Iterator[Loss]:
        calls: list[Input] = []
        for read in inputs(self._run):
            self._advance(read)
            yield from self._damaged(read)
            if read.step.kind == "model":
                self._follow(read)
                calls.append(read)
        for thread in self._threads.values():
            yield from thread.losses()
        skipped = len(calls) < sum(step.kind == "model" for step in self._run.steps)
        if calls and not skipped and all(read.is_whole for read in calls):
            yield from self._undelivered(calls)

    def _advance(self, read: Input) -> None:
        """Takes in the texts that were written before a step's inputs were fixed."""
        began = read.step.effect.began if read.step.effect else read.step.index
        while self._ahead and self._ahead[-1].step.index < began:
            written = self._ahead.pop()
            self._earlier.append(written)
            self._by_text[written.text] = written
            if written.is_request:
                self._requests = [
                    *self._requests[:_RECENT],
                    *self._requests[_RECENT:][-3:],
                    written,
                ]

    def _nearby(self, read: Input) -> list[Written]:
        quoted = (self._by_text[text] for text in read.texts if text in self._by_text)
        found = {*self._requests, *self._earlier[-_RECENT:], *quoted}
        return sorted(found, key=lambda written: (written.step.index, written.text))

    def _damaged(self, read: Input) -> Iterator[Loss]:
        nearby = self._nearby(read)
        held = [written for written in nearby if read.holds(written)]
        self._delivered.update(held)
        # A node's message may itself be the piece, which its code has cut.
        whole = {written.text for written in held if written.step.kind != "message"}
        for written in nearby:
            loss = _doubled(read, written) if read.holds(written) else _cut(read, written, whole)
            if loss and (loss.kind, written) not in self._named:
                self._named.add((loss.kind, written))
                self._delivered.add(written)
                yield loss

    def _follow(self, read: Input) -> None:
        """Notes what a conversation has lost since its earlier calls."""
        step = read.step
        thread = self._threads.setdefault((step.agent, read.prompt.instructions[:80]), _Thread())
        awaited = [w for w in self._earlier[-_RECENT:] if self._answers(thread, w)]
        own = [w for w in self._earlier[-_RECENT:] if w.step.index == thread.last_call]
        thread.known |= dict.fromkeys([*own, *awaited])
        if read.is_whole and (awaited or self._is_conversation(read, thread)):
            due = (
                w
                for w in {*self._requests, *thread.known, *self._shared(read)}
                if w not in thread.lost and w not in thread.unbriefed
            )
            lost = [w for w in due if read.lacks(w) and not self._is_cut(read, w)]
            thread.lost |= dict.fromkeys(lost)
            thread.known = {w: None for w in thread.known if w not in thread.lost}
            thread.latest, graver = read, thread.gravest.weight if thread.gravest else 0
            if lost and _dropped(read, lost, awaited).weight > graver:
                thread.gravest = _dropped(read, thread.lacking(read), awaited)
        elif read.is_whole and thread.last_call < 0:
            thread.unbriefed = {*filter(read.lacks, self._requests)}
        thread.known |= dict.fromkeys(w for w in self._nearby(read) if read.holds(w))
        thread.known = dict.fromkeys([*thread.known][-_MOST_TRACKED:])
        thread.last_call = step.index

    def _answers(self, thread: _Thread, written: Written) -> bool:
        """Whether a text is the result of a tool that the thread's last reply called."""
        if written.step.kind != "tool" or not 0 <= thread.last_call < written.step.index:
            return False
        calls = self._run.steps[thread.last_call].tool_calls
        is_handoff = bool(written.step.effect and written.step.effect.transparent)
        return not is_handoff and any(call.name == written.step.name for call in calls)

    def _is_conversation(self, read: Input, thread: _Thread) -> bool:
        """Whether a prompt is a history, as against a question that is put afresh each time."""
        turns = [m for m in read.prompt.messages if m.text.strip() in self._by_text]
        if any(message.role in ("assistant", "tool") for message in turns) or len(turns) > 1:
            return True
        return any(read.holds(w) for w in thread.known if w.step.index == thread.last_call)

    def _shared(self, read: Input) -> list[Written]:
        """The earlier replies of a conversation among agents, if a prompt is a window on one."""
        turns = (self._by_text[text].step for text in read.texts if text in self._by_text)
        heard = [step.index for step in turns if step.kind == "model"]
        if len(heard) < (2 if all(map(read.holds, self._requests)) else 1):
            return []
        return [
            written
            for written in self._earlier[-_RECENT:]
            if written.step.kind == "model" and written.step.index < max(heard)
            if _is_substantial(written)
        ]

    def _is_cut(self, read: Input, written: Written) -> bool:
        return ("cut", written) in self._named and read.piece_of(written, ()) is not None

    def _undelivered(self, calls: list[Input]) -> Iterator[Loss]:
        """What the last call was not given: the texts that nobody read, or else any."""
        last = calls[-1]
        began = last.step.effect.began if last.step.effect else 0
        in_threads = {written for thread in self._threads.values() for written in thread.lost}
        lacking = [
            written
            for written in self._earlier
            if written.step.index < began and written not in in_threads
            if ("cut", written) not in self._named and _is_substantial(written)
            if last.lacks(written)
        ]
        unread = [
            written
            for written in lacking[-_MOST_TRACKED:]
            if written not in self._delivered and written.text not in self._run.output
            if written.step.kind != "message" or len(written.words) >= _SUBSTANTIAL
            if all(read.lacks(written) for read in calls[-_RECENT:] if _follows(read, written))
        ]
        if unread:
            yield _unread(last, unread)
        elif withheld := [written for written in lacking if written.step.kind != "message"]:
            reason = f"{last.step.agent} was not given {_listed(withheld)}."
            yield Loss("withheld", last, withheld, 0.05, reason)


def _is_substantial(written: Written) -> bool:
    has_content = bool(written.values) or len(written.words) >= _SUBSTANTIAL
    return has_content and not written.step.tool_calls


def _follows(read: Input, written: Written) -> bool:
    return read.step.index > written.step.index


def _cut(read: Input, written: Written, whole: set[str]) -> Loss | None:
    if (piece := read.piece_of(written, whole)) is None:
        return None
    lost = written.text[piece.start : piece.stop]
    # Two results of one tool often begin alike, and a reply may begin by quoting its task.
    is_another = any(piece.arrived in text for text in whole)
    if is_another or not re.search(r"\w", lost) or SIGN_OFF.fullmatch(lost) or lost in read.text:
        return None
    values = values_in(lost).keys() - read.values.keys()
    with_values, without = (0.3, 0.08) if _is_tidy(written.text, piece) else (0.7, 0.45)
    weight = with_values if values else without
    kept = len(written.text) - len(lost)
    reason = (
        f"The app's code cut {written} on its way to {_reader(read)}: {kept:,} of "
        f"{count(len(written.text), 'character')} arrived, without {one_line(lost, 80)!r}."
    )
    return Loss("cut", read, [written], weight, reason, piece.arrived)


def _is_tidy(text: str, piece: Piece) -> bool:
    """Whether a text was cut between sentences or lines, as code does that picks a part."""
    at = piece.start or piece.stop
    before, gap = text[max(0, at - 3) : at], text[at] if text[at].isspace() else ""
    return bool(re.search(r"[.!?:>]\s+$|\n\s*$", before + gap))


def _doubled(read: Input, written: Written) -> Loss | None:
    if len(written.words) < 3:
        return None
    turns = [m for m in read.prompt.messages if m.text.strip() == written.text]
    # A system prompt or a reminder may well quote a message, so copies count only side by side.
    most = max(m.text.count(written.text) for m in read.prompt.messages) if not turns else 0
    if max(len(turns), most) <= written.copies or (most and written.is_request):
        return None
    reason = (
        f"The app's code doubled {written}: {_reader(read)} got it "
        f"{count(max(len(turns), most), 'time')}."
    )
    return Loss("doubled", read, [written], 0.4 if written.values else 0.2, reason)


def _dropped(read: Input, lost: list[Written], awaited: list[Written]) -> Loss:
    if unseen := [written for written in lost if written in awaited]:
        weight = 0.5
        reason = f"The app's code never gave {read.step.agent} {_listed(unseen)}."
    else:
        weight = (
            0.12 + 0.15 * any(map(read.lacks_a_value, lost)) + 0.1 * any(w.is_request for w in lost)
        )
        kept = count(sum(m.role != "system" for m in read.prompt.messages), "message")
        reason = (
            f"The app's code dropped {_listed(lost)} from the history of {read.step.agent}, "
            f"which is down to {kept}."
        )
    return Loss("dropped", read, lost, weight, reason)


def _unread(read: Input, unread: list[Written]) -> Loss:
    weight = 0.25 if any(map(read.lacks_a_value, unread)) else 0.08
    reason = (
        f"The app's code passed {_listed(unread)} on to no later step: it was left out, "
        "or overwritten before it was read."
    )
    return Loss("dropped", read, unread, weight, reason)


def _reader(read: Input) -> str:
    return f"the tool {read.step.name}" if read.step.kind == "tool" else read.step.agent


def _listed(texts: list[Written]) -> str:
    if len(texts) > 2:
        return f"{texts[0]} and {count(len(texts) - 1, 'later text')}"
    return " and ".join(map(str, texts))
