"""Masking secrets in an imported log. A journal was masked when it was written."""

import re

from dover.locators import Ranking
from dover.report.explorer import TOP_SUSPECTS
from dover.text import as_text
from dover.trace.model import Run
from dover.trace.redact import MASK, Redactor

_LONG_WORD = re.compile(r"[^\W_]{6,}")


def masked(run: Run, ranking: Ranking, redactor: Redactor | None = None) -> tuple[Run, Ranking]:
    """A log and its ranking with no secret, for a page that may be sent to anyone."""
    raw = run.model_dump()
    if (clean := (redactor or Redactor()).data(raw)) == raw:
        return run, ranking
    before, after = as_text(raw).casefold(), as_text(clean).casefold()

    def hide(found: re.Match[str]) -> str:
        # A reason may quote a piece of a key, which no longer looks like one.
        word = found[0].casefold()
        return MASK if word in before and word not in after else found[0]

    suspects = [
        suspect.model_copy(update={"reason": _LONG_WORD.sub(hide, suspect.reason)})
        for suspect in ranking.suspects[:TOP_SUSPECTS]
    ]
    return Run.model_validate(clean), ranking.model_copy(update={"suspects": suspects})
