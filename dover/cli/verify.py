"""`dover verify`: is a change a fix, and what does it break?"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dover.cli.options import Complaint, Jobs, Json, Live, Pick, Report, ScenarioFile, Yes
from dover.cli.output import line, print_json, print_table, resumable, say

if TYPE_CHECKING:
    from dover.findings.verification import Verification

_STYLES = {0: "bold green", 1: "bold red", 3: "bold yellow"}
_ROWS = 12


def command(
    scenario_file: ScenarioFile,
    run: Annotated[
        str | None,
        typer.Option(
            "--run", metavar="RUN", help="A run, a trace or a pin's folder. Default: run the tasks."
        ),
    ] = None,
    against: Annotated[
        str | None,
        typer.Option(metavar="REV", help="Compare the working tree with this. Default: HEAD."),
    ] = None,
    patch: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Compare the working tree plus this diff with the tree."),
    ] = None,
    pick: Pick = None,
    complaint: Complaint = None,
    report: Report = None,
    jobs: Jobs = 4,
    yes: Yes = False,
    live: Live = False,
    as_json: Json = False,
) -> None:
    """Test whether a change of the source mends a failure, and which tasks it breaks."""
    from dover.cli.consent import asker
    from dover.cli.progress import ProgressLine
    from dover.investigate import Options
    from dover.service import verifying

    progress = ProgressLine()
    options = Options(jobs=jobs, consent=progress.pausing(asker(yes)), live=live, report=report)
    with resumable(), progress:
        found = verifying.verify(
            scenario_file,
            run,
            options,
            against=against,
            patch=patch,
            complaint=complaint,
            pick=pick,
            on_progress=progress.show,
        )
    if as_json:
        print_json(found.model_dump(mode="json"))
        if found.problem:
            say(f"error: {found.problem}")
    else:
        _print(found)
    raise typer.Exit(found.exit_code)


def _print(found: "Verification") -> None:
    from dover.files import short_path
    from dover.findings import words
    from dover.text import one_line

    line(found.headline, _STYLES[found.exit_code])
    files = ", ".join(found.files) or "no file"
    line(one_line(f"Against {found.against}, it changes {files}.", 200))
    if found.edited.total:
        line(found.method)
        line(
            f"{found.verdict.capitalize()}: with the change {words.rate(found.edited)} pass, "
            f"against the old code's {words.rate(found.control)}.",
        )
        line(words.conclusion(found))
    if len(found.tasks) > 1 or (found.tasks and not found.run):
        tasks = found.ordered_tasks
        rows = [[t.case, str(t.edited), str(t.control), t.effect.replace("_", " ")] for t in tasks]
        line()
        print_table(["task", "changed", "old", "effect"], rows[:_ROWS])
        if len(rows) > _ROWS:
            line(f"and {len(rows) - _ROWS} more, in the report", "dim")
    line()
    for text in filter(None, [found.problem, *found.notes]):
        line(one_line(text, 400), "yellow")
    line(f"Spent {words.spending(found.spent)}.", "dim")
    line(f"Report: {short_path(found.report or '')}")
    if found.passing_run:
        line("Next:", "bold")
        line(f"  dover pin {found.passing_run}  # keep the mended case as a passing test")
