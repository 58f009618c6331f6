"""The source lines of a blamed step, which a report shows beside a patch."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dover.errors import BadInput
from dover.findings.model import Excerpt
from dover.project.tree import is_source
from dover.project.versions import Version
from dover.trace.model import Location
from dover.trace.redact import Redactor
from dover.trace.store import Store

_BEFORE, _AFTER, _WIDTH = 3, 10, 200


def excerpt_of(
    store: Store, run_id: str, step: int, controls: Sequence[str], source: Version, mask: Redactor
) -> Excerpt | None:
    """`source` is the unpatched code, and `controls` are replays of the run on it."""
    with suppress(BadInput, OSError):
        if location := _location(store, run_id, step, controls):
            return _around(step, location, source, mask)
    return None


def _location(store: Store, run_id: str, index: int, controls: Sequence[str]) -> Location | None:
    """Lines may have moved since the run was recorded, so a control's are preferred."""
    step = store.load(run_id).step(index)
    for again in store.load(controls[0]).steps if controls else []:
        if again.effect and step.effect and again.effect.key == step.effect.key:
            return again.location or step.location
    return step.location


def _around(step: int, location: Location, source: Version, mask: Redactor) -> Excerpt | None:
    file = Path(location.file)
    if file.is_absolute() or ".." in file.parts or not is_source(file):
        return None
    text = (source.read(location.file) or b"").decode(errors="replace")
    # The whole file is masked, since a secret may begin above the lines that are shown.
    lines = mask(text).split("\n")
    if len(lines) != text.count("\n") + 1 or "PRIVATE KEY-----" in text:
        return None
    first = max(location.line - _BEFORE, 1)
    shown = [line.rstrip()[:_WIDTH] for line in lines[first - 1 : location.line + _AFTER]]
    while shown and not shown[-1]:
        shown.pop()
    if first + len(shown) <= location.line:
        return None
    return Excerpt(step=step, location=location, first_line=first, lines=shown)
