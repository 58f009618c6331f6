"""`dover train`."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from dover.cli.learning import labelled_folder, say_notes
from dover.cli.options import Json
from dover.cli.output import line, print_json, print_table, resumable, say
from dover.errors import BadInput
from dover.text import count

if TYPE_CHECKING:
    from dover.learn.fitting import Fitted
    from dover.learn.grpo import Trained

_MEASURES = {"step": "step first", "top_3": "step in top 3", "agent": "agent first"}


class TrainingMethod(StrEnum):
    ranker = "ranker"
    grpo = "grpo"


def _grpo(help: str, metavar: str = "N", **limits: Any) -> Any:
    return typer.Option(help=help, metavar=metavar, rich_help_panel="With --method grpo", **limits)


def command(
    folders: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[DIR]...", help="Labelled logs. Else `labelled` in dover's home."),
    ] = None,
    method: Annotated[
        TrainingMethod,
        typer.Option("--method", "-m", help="Fit the ranker, or train a language model."),
    ] = TrainingMethod.ranker,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out",
            metavar="PATH",
            help="The ranker's file, or the tracer's folder. Else in dover's home, where "
            "`locate` and `debug` find it.",
        ),
    ] = None,
    model: Annotated[str | None, _grpo("A Hugging Face model, or its folder.", "NAME")] = None,
    steps: Annotated[int, _grpo("Steps of GRPO, each on one log.", min=0)] = 200,
    warm_start: Annotated[int, _grpo("Logs to show with their answers first.", min=0)] = 200,
    rollouts: Annotated[int, _grpo("Replies to compare in each step.", min=2)] = 8,
    learning_rate: Annotated[float, _grpo("The warm start's is 50 times it.", "X", min=0)] = 1e-6,
    context: Annotated[int, _grpo("Tokens for a log.", min=100)] = 4096,
    reply: Annotated[int, _grpo("Tokens for a reply.", min=8)] = 256,
    test: Annotated[int, _grpo("The most held-out logs to score.", min=0)] = 100,
    save_every: Annotated[int, _grpo("Steps between checkpoints.", min=1)] = 20,
    seed: Annotated[int, _grpo("Orders the logs, and draws the rollouts.", min=0, max=2**31)] = 0,
    fresh: Annotated[
        bool,
        typer.Option(
            "--fresh", help="Do not resume a training.", rich_help_panel="With --method grpo"
        ),
    ] = False,
    as_json: Json = False,
) -> None:
    """Learn from labelled failures to rank the steps of your app's runs."""
    from dover.learn import examples, fitting, grpo
    from dover.locators import ranker, tracer
    from dover.trace.store import Store

    if (method == TrainingMethod.grpo) != (model is not None):
        raise BadInput(
            "--method grpo and --model go together.",
            "Write `--method grpo --model NAME`, with a Hugging Face model or its folder.",
        )
    target = out or Store().prepare() / (tracer.FOLDER if model else ranker.SHIPPED.name)
    _check_target(target, folder=model is not None, own=out is None)
    if not folders and not labelled_folder().exists():
        raise BadInput(
            "There are no labelled failures yet.",
            "Make some with `dover inject` or `dover label`, or name their folder.",
        )
    logs, notes = examples.read(folders or [labelled_folder()])
    result: Fitted | Trained
    if model is None:
        result = fitting.train(logs, target)
    else:
        settings = grpo.GrpoSettings(
            model, steps, warm_start, rollouts, learning_rate, context, reply, test, seed
        )
        with resumable():
            result = grpo.train(logs, target, settings, save_every=save_every, fresh=fresh, say=say)
    result.notes[:0] = notes
    if as_json:
        print_json(result.model_dump(mode="json"))
    elif isinstance(result, fitting.Fitted):
        _print_ranker(
            result, f"Use it with --ranker {out}." if out else "`locate` and `debug` use it."
        )
    else:
        _print_tracer(result, f" --tracer {out}" if out else "")
    say_notes(result.notes)


def _check_target(path: Path, *, folder: bool, own: bool) -> None:
    """Refuses to overwrite anything but an earlier result, or what is in dover's `own` place."""
    from dover.learn.checkpoints import Checkpoints
    from dover.locators import tracer

    if not path.exists():
        return
    if folder and path.is_dir():
        saved, card = Checkpoints(path), path / tracer.CARD
        if own or not any(path.iterdir()) or b"dover-tracer" in _head(card):
            return
        # A training that was interrupted has no card yet.
        if saved.latest or (saved.folders and [*path.iterdir()] == [saved.root]):
            return
    elif not folder and path.is_file():
        head = _head(path)
        if own or not head or b"dover-ranker" in head:
            return
    what = "a tracer's folder" if folder else "a ranker's file"
    raise BadInput(f"{path} is there already, and is not {what}.", "Give --out another path.")


def _head(path: Path) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(200)


def _print_ranker(result: "Fitted", use: str) -> None:
    rows = [
        [name, *(f"{s[m].value:.0%} ({100 * s[m].low:.0f}-{s[m].high:.0%})" for m in _MEASURES)]
        for name, s in result.scores.items()
    ]
    if rows:
        line(f"On {count(result.held_out, 'log')} of tasks that were held out:")
        print_table(["ranker", *_MEASURES.values()], rows)
        line()
    fitted = f"Fitted to {count(result.logs, 'log')} of {count(result.tasks, 'task')}"
    line(f"{fitted}, and saved as {result.out}. {use}", "bold")


def _print_tracer(result: "Trained", flag: str) -> None:
    constant = {"constant answer": result.constant} if result.constant else {}
    rows = [
        [
            name.replace("_", " "),
            *(f"{x:.0%}" for x in (s.well_formed, s.agent, s.step)),
            f"{s.reward:.3f}",
        ]
        for name, s in (constant | result.scores).items()
    ]
    if rows:
        line(f"On {count(result.held_out, 'log')} of tasks that were held out:")
        print_table(["tracer", "well formed", "agent", "step", "reward"], rows)
        line()
    line(f"Saved in {result.out}. Use it with `dover locate --method tracer{flag}`.", "bold")
