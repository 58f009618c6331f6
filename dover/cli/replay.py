"""`dover replay`."""

from typing import Annotated

import typer

from dover.cli.options import Jobs, Json, Live, OtherScenario, Pick, SaveReplies, Yes
from dover.errors import BadInput


def command(
    run: Annotated[
        str,
        typer.Argument(metavar="RUN", help="A run's id or its start, `last`, a journal or a log."),
    ],
    edit: Annotated[
        list[str] | None,
        typer.Option("--edit", metavar="STEP=TEXT", help="Put TEXT in at STEP, then go live."),
    ] = None,
    start: Annotated[
        int | None, typer.Option("--from", metavar="STEP", help="Run STEP and all after it live.")
    ] = None,
    instruct: Annotated[
        str | None,
        typer.Option(
            "--instruct",
            metavar="AGENT=TEXT",
            help="Add TEXT to an agent's instructions, from its first call or from --from.",
        ),
    ] = None,
    describe: Annotated[
        str | None,
        typer.Option(
            "--describe",
            metavar="TOOL=TEXT",
            help="Make TEXT the description of TOOL, or of TOOL:PARAMETER, from its first offer "
            "or from --from.",
        ),
    ] = None,
    repeat: Annotated[
        int | None, typer.Option("--repeat", metavar="N", min=1, help="Replay N times.")
    ] = None,
    scenario_file: OtherScenario = None,
    pick: Pick = None,
    jobs: Jobs = 1,
    yes: Yes = False,
    live: Live = False,
    save_replies: SaveReplies = None,
    as_json: Json = False,
) -> None:
    """Run the app again, answering its calls from a recording or a trace."""
    from dover.cli.consent import asker
    from dover.cli.ending import finish
    from dover.cli.output import say
    from dover.service.running import replay

    runs = replay(
        run,
        edit=_edit(edit) if edit else None,
        from_step=start,
        instruct=None if instruct is None else _pair(instruct, "--instruct", "AGENT"),
        describe=None if describe is None else _pair(describe, "--describe", "TOOL"),
        repeat=repeat or 1,
        scenario=scenario_file,
        pick=pick,
        on_trace=say,
        jobs=jobs,
        consent=asker(yes),
        live=live,
        save_replies=save_replies,
    )
    finish(runs, as_json=as_json, tally=repeat is not None)


def _edit(edits: list[str]) -> tuple[int, str]:
    if len(edits) > 1:
        raise BadInput(
            "A replay takes one --edit, since all that follows it runs live.",
            "Replay with the earlier edit, then edit the run that it makes.",
        )
    step, text = _pair(edits[0], "--edit", "STEP")
    if not step.isdecimal():
        raise BadInput(
            f"--edit needs a step's number before the =, not {step!r}.",
            "`dover show RUN` lists the steps.",
        )
    return int(step), text


def _pair(option: str, flag: str, left: str) -> tuple[str, str]:
    name, found, text = option.partition("=")
    if not found:
        raise BadInput(f"{flag} has no = in it.", f"Write it like {flag} '{left}=TEXT'.")
    return name.strip(), text
