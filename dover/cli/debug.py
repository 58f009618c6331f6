"""`dover debug`: run a scenario, and investigate what fails."""

from enum import StrEnum
from typing import Annotated

import typer

from dover.cli.options import (
    Complaint,
    Jobs,
    Json,
    Live,
    Pick,
    RankerFile,
    Report,
    SaveReplies,
    ScenarioFile,
)


class Protocol(StrEnum):
    dover = "dover"
    paper = "paper"


def command(
    scenario_file: ScenarioFile,
    run: Annotated[
        str | None,
        typer.Option("--run", metavar="RUN", help="Investigate this run or trace instead."),
    ] = None,
    pick: Pick = None,
    complaint: Complaint = None,
    fix: Annotated[
        bool,
        typer.Option("--fix", help="Let the debugger read the source, and test its patches."),
    ] = False,
    protocol: Annotated[
        Protocol, typer.Option(help="`paper` validates an edit that passes 2 of 3 replays.")
    ] = Protocol.dover,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan and its cost, and run nothing.")
    ] = False,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Do not resume an interrupted investigation.")
    ] = False,
    ranker: RankerFile = None,
    report: Report = None,
    jobs: Jobs = 4,
    yes: Annotated[
        bool,
        typer.Option(
            "--yes", "-y", help="Let tools with no policy run after a fork, and patches unseen."
        ),
    ] = False,
    live: Live = False,
    save_replies: SaveReplies = None,
    as_json: Json = False,
) -> None:
    """Run a scenario, and find the step that makes it fail and an edit that makes it pass."""
    from dover.cli import summary
    from dover.cli.consent import approver, asker
    from dover.cli.output import print_json, resumable, say
    from dover.cli.progress import ProgressLine
    from dover.investigate import Options
    from dover.service import debugging

    runs, progress = [run] if run else [], ProgressLine()
    options = Options(
        jobs=jobs,
        consent=progress.pausing(asker(yes)),
        live=live,
        save_replies=save_replies,
        protocol=protocol.value,
        ranker=ranker,
        report=report,
        fresh=fresh,
        fix=fix,
        approve=progress.pausing(approver(yes)),
    )
    if dry_run:
        plan = debugging.plan(scenario_file, runs, options, complaint, pick)
        if as_json:
            print_json(plan.model_dump(mode="json"))
        else:
            summary.print_plan(plan)
        return
    with resumable(), progress:
        found = debugging.debug(
            scenario_file, runs, options, complaint=complaint, pick=pick, on_progress=progress.show
        )
    if as_json:
        print_json(found.model_dump(mode="json"))
        for problem in dict.fromkeys(case.problem for case in found.cases if case.problem):
            say(f"error: {problem}")
    else:
        summary.print_investigation(found)
    raise typer.Exit(found.exit_code)
