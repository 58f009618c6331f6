"""The options that `dover locate` and `dover bench` share."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from dover.errors import BadInput

if TYPE_CHECKING:
    from dover.llm import Llm

_PANEL = "The judge's model"

RankerFile = Annotated[
    Path | None, typer.Option("--ranker", metavar="FILE", help="A ranker from `dover train`.")
]
TracerFolder = Annotated[
    Path | None,
    typer.Option("--tracer", metavar="DIR", help="A model from `dover train --method grpo`."),
]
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


def connect(
    model: str | None, base_url: str | None, context: int | None, api_key_env: str | None
) -> "Llm | None":
    """The judge's model, if there is one. Each flag stands in for its variable."""
    if not (model or os.environ.get("DOVER_MODEL", "").strip()):
        if base_url or context or api_key_env:
            raise BadInput("No model is named.", "Add --model NAME, or set DOVER_MODEL.")
        return None

    from dover.llm import Llm

    return Llm.from_env(model=model, base_url=base_url, context=context, api_key_env=api_key_env)
