"""What the user allowed when they started the server, which no argument of a tool can widen."""

import os
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dover.errors import BadInput
from dover.files import read_env
from dover.investigate import Options
from dover.investigate.change import read_change
from dover.project.git import repository
from dover.runner.consent import Consent
from dover.scenario import Scenario, load
from dover.trace.model import Run
from dover.trace.redact import Redactor

_GRANTS = {
    "yes": "run tools that have no policy",
    "fix": "send the source to the debugger model, and run its patches",
    "live": "call the model in place of the scenario's recorded replies",
}
"""The flags of the server, with what each lets dover do."""

_USERS_KEYS = ("budget", "prices", "network", "replies", "env_file", "debugger", "redact")
_REPORT_TITLE = " · dover</title>".encode()


@dataclass(frozen=True)
class Limits:
    root: Path
    """The project, with its links resolved. It is the working folder too."""
    yes: bool = False
    fix: bool = False
    live: bool = False
    jobs: int = 4

    def narrowed(self, jobs: int | None, **asked: bool | None) -> "Limits":
        """A call may decline what the server was granted, and never add to it."""
        for name, wanted in asked.items():
            if wanted and not getattr(self, name):
                raise BadInput(
                    f"Only the user can let dover {_GRANTS[name]}.",
                    f"Leave `{name}` out, or ask them to start the server as `dover mcp --{name}`.",
                )
        declined: dict[str, Any] = {
            name: False for name, wanted in asked.items() if wanted is False
        }
        return replace(self, jobs=min(jobs or self.jobs, self.jobs), **declined)

    @property
    def consent(self) -> Consent:
        return self.yes or _refuse_tools

    def options(self, report: str | None) -> Options:
        page = self.optional_path(report)
        if page and page.suffix != ".html":
            raise BadInput(f"The report {report} is a page of HTML.", "End its name with .html.")
        if page and page.is_file() and _REPORT_TITLE not in page.read_bytes():
            raise BadInput(f"{report} is no report, and would be lost.", "Name another file.")
        return Options(
            jobs=self.jobs,
            consent=self.consent,
            live=self.live,
            fix=self.fix,
            approve=self.fix,
            report=page,
        )

    def path(self, given: str | Path) -> Path:
        """The path, if it lies in the project once `~`, `..` and every link are followed."""
        try:
            path = Path(given).expanduser()
            real = Path(os.path.realpath(path))
        except (RuntimeError, ValueError):
            raise BadInput(f"{given!r} is not a path.", "Name a file of the project.") from None
        if not real.is_relative_to(self.root):
            raise BadInput(
                f"{given} leads outside the project, {self.root}.",
                "Use a file in the project, or ask the user to copy this one in.",
            )
        if ".git" in real.relative_to(self.root).parts:
            raise BadInput(f"{given} is one of git's own files.", "Name a file of the project.")
        return path

    def optional_path(self, given: str | None) -> Path | None:
        return None if given is None else self.path(given)

    def scenario(self, given: str) -> Path:
        """A scenario of the project, which names no code, tasks or replies outside it."""
        self.check_files(load(path := self.path(given), needs_task=False))
        return path

    def check_files(self, scenario: Scenario) -> None:
        """Its `env_file` may lie anywhere, since the values of that are never shown."""
        for file in scenario.files():
            if not file.resolve().is_relative_to(self.root):
                raise BadInput(
                    f"The scenario names {file}, which is outside the project, {self.root}.",
                    "Ask the user to start the server with a --project that holds both.",
                )

    def pins(self, given: str) -> Path:
        """A pin or a folder of pins, in which no link leads out of the project either."""
        folder = self.path(given)
        for entry in [*folder.glob("*"), *folder.glob("*/*")]:
            if entry.is_symlink():
                self.path(entry)
        return folder

    def run(self, reference: str) -> str:
        """A run's id passes as it is, since it reads as the name of a file in the project."""
        self.pins(reference)
        self.path(os.path.join(os.curdir, reference))  # noqa: PTH118 - Not every reader expands ~.
        return reference

    def check_origin(self, run: Run) -> None:
        """Refuses to run the app that a journal names, if that lies outside the project."""
        if origin := run.scenario or run.folder:
            try:
                self.path(origin)
            except BadInput as error:
                raise BadInput(
                    f"Run {run.id} was recorded elsewhere. {error.cause}",
                    "Name one of this project's scenarios as `scenario`.",
                ) from None

    def is_about_the_project(self, run: Run) -> bool:
        """Whether the source that a journal names may be searched. A checkout may start above."""
        source = Path(os.path.realpath(run.project or self.root))
        return source.is_relative_to(self.root) or source == repository(self.root)

    def check_patch(self, scenario: Scenario, patch: Path) -> None:
        """A patch is run with its own scenario, so it could otherwise grant itself anything."""
        change = read_change(scenario, against=None, patch=patch)
        for name in change.old.differences(change.new):
            self.path(change.old.root / name)
        self.check_files(after := change.new_scenario)
        altered = [key for key in _USERS_KEYS if getattr(after, key) != getattr(scenario, key)]
        allowed, allowed_after = (
            {name: policy for name, policy in each.tools.items() if policy.mode != "stub"}
            for each in (scenario, after)
        )
        if altered := altered + ["tools"] * (not allowed_after.items() <= allowed.items()):
            raise BadInput(
                f"The patch changes `{altered[0]}` in the scenario, which is the user's to set.",
                "Leave that out of the patch, and ask the user for it.",
            )

    def redactor(self) -> Redactor:
        """Masks the secrets of the environment and of the project's .env, which a log may hold."""
        redactor = Redactor()
        with suppress(BadInput):
            if (self.root / ".env").is_file():
                redactor.add_variables(read_env(self.root / ".env"))
        return redactor


def _refuse_tools(tools: list[str]) -> bool:
    raise BadInput(
        f"Replays would really run these tools, which have no policy: {', '.join(tools)}.",
        "That is the user's choice. Ask them to give each one under `tools` in the scenario: "
        "`stub` if it pays, sends or deletes, `rerun` if it holds state, else `live`. "
        "Or they can start the server as `dover mcp --yes`.",
    )
