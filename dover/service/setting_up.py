"""The `init` operation: writing a scenario for an app from its source, without running it."""

from pathlib import Path
from typing import NamedTuple

from dover.errors import BadInput
from dover.files import write_atomic
from dover.project.discover import find_apps
from dover.project.template import draft, reference


class WrittenScenario(NamedTuple):
    app: str
    """As the scenario names it."""
    what: str
    """The kind of app, in words."""
    to_do: list[str]


def init(app: str, out: Path, *, task: str | None, expect: str | None) -> WrittenScenario:
    if out.exists() or out.is_symlink():
        raise BadInput(f"{out} is already there.", "Edit it, or name a new file with --out.")
    apps = find_apps(app)
    scenario = draft(apps, out.parent, task, expect)
    write_atomic(out, scenario.text)
    return WrittenScenario(reference(apps[0], out.parent), apps[0].what, scenario.to_do)
