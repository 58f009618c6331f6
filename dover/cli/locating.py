"""The options that `dover locate` and `dover bench` share."""

import os
import re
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
    model = model or _variable("MODEL")
    if not model and (base_url or context or api_key_env):
        raise BadInput("No model is named.", "Add --model NAME, or set DOVER_MODEL.")
    if not model or model == "none":
        return None

    from dover.llm import Llm
    from dover.scenario import Debugger

    url = base_url or _variable("BASE_URL")
    if url and not re.fullmatch(r"https?://[^\s/]+\S*", url):
        source = "--base-url" if base_url else "DOVER_BASE_URL"
        raise BadInput(f"{source} is not a URL.", "Write it like http://localhost:8000/v1.")
    settings = Debugger(model=model, base_url=url or None, api_key_env=api_key_env)
    if context is not None:
        settings.context = context
    elif size := _variable("CONTEXT"):
        if not re.fullmatch(r"[0-9]{1,9}", size):
            raise BadInput("DOVER_CONTEXT is not a whole number.", "Give tokens, such as 128000.")
        settings.context = int(size)
    return Llm(settings)


def _variable(name: str) -> str:
    return os.environ.get(f"DOVER_{name}", "").strip()
