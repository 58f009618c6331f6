"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

ScenarioFile = Annotated[Path, typer.Argument(metavar="SCENARIO", help="A scenario file.")]
RunOrLog = Annotated[
    str,
    typer.Argument(metavar="RUN_OR_LOG", help="A run's id or its start, `last`, or a file."),
]
Pick = Annotated[
    str | None, typer.Option("--pick", help="Which run of a file that holds several: number or id.")
]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Yes = Annotated[
    bool, typer.Option("--yes", "-y", help="Let tools that have no policy run after a fork.")
]
Jobs = Annotated[int, typer.Option("--jobs", "-j", min=1, help="How many runs go at once.")]
Live = Annotated[
    bool,
    typer.Option("--live", help="Ignore recorded replies, and go on where a trace has no answer."),
]
SaveReplies = Annotated[
    Path | None,
    typer.Option("--save-replies", metavar="FILE", help="Add the model's replies to this file."),
]
Complaint = Annotated[
    str | None,
    typer.Option("--complaint", metavar="TEXT", help="What was wrong, in place of `expect`."),
]
OtherScenario = Annotated[
    Path | None,
    typer.Option("--scenario", metavar="FILE", help="Default: the one it was recorded from."),
]
Report = Annotated[
    Path | None, typer.Option("--report", metavar="FILE", help="Where to write the HTML report.")
]
RankerFile = Annotated[
    Path | None, typer.Option("--ranker", metavar="FILE", help="A ranker from `dover train`.")
]
TracerFolder = Annotated[
    Path | None,
    typer.Option("--tracer", metavar="DIR", help="A model from `dover train --method grpo`."),
]

_PANEL = "The judge's model"
Model = Annotated[
    str | None,
    typer.Option("--model", help="Its name, or `none`. Else DOVER_MODEL.", rich_help_panel=_PANEL),
]
BaseUrl = Annotated[
    str | None,
    typer.Option(
        "--base-url",
        metavar="URL",
        help="An OpenAI-compatible endpoint. Else DOVER_BASE_URL.",
        rich_help_panel=_PANEL,
    ),
]
Context = Annotated[
    int | None,
    typer.Option(
        "--context",
        metavar="TOKENS",
        help="How much it can read. Else DOVER_CONTEXT, or 128000.",
        rich_help_panel=_PANEL,
    ),
]
ApiKeyEnv = Annotated[
    str | None,
    typer.Option(
        "--api-key-env",
        metavar="VAR",
        help="The variable that holds the endpoint's key.",
        rich_help_panel=_PANEL,
    ),
]
