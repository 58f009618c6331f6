"""The commands as functions. Each returns what its command prints with `--json`."""

import asyncio
from collections.abc import Callable, Coroutine, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any, Literal, ParamSpec, TypeVar

from dover.errors import BadInput, suggest
from dover.runner.cancellation import Cancellation
from dover.trace.summary import summarise

P = ParamSpec("P")
K = TypeVar("K")

# An async twin requests it once its caller has stopped waiting.
_cancel: ContextVar[Cancellation | None] = ContextVar("dover_cancel", default=None)


class Result(dict[str, Any]):
    """A JSON document whose fields are attributes too: `result.status`, `result["status"]`."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        super().__init__({name: _dotted(value) for name, value in fields.items()})

    def __getattr__(self, name: str) -> Any:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(f"There is no field {name!r}. {suggest(name, self)}") from None

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]


RunLike = str | Path | Result
"""A run's id or its start, `last`, a file, or a result that has a `run`."""


def record(
    scenario: str | Path,
    *,
    case: str | None = None,
    live: bool = False,
    save_replies: str | Path | None = None,
) -> Result:
    """Runs a scenario's app once, on the task named `case` or else the first."""
    from dover.service import running

    run = running.record(
        scenario, case=case, live=live, save_replies=_path(save_replies), cancel=_cancel.get()
    )
    return Result(summarise(run))


def replay(
    run: RunLike,
    *,
    edit: Mapping[int, str] | None = None,
    from_step: int | None = None,
    instruct: Mapping[str, str] | None = None,
    describe: Mapping[str, str] | None = None,
    repeat: int | None = None,
    scenario: str | Path | None = None,
    pick: str | int | None = None,
    jobs: int = 1,
    yes: bool = False,
    live: bool = False,
) -> Result:
    """Runs the app against a recording: as it was, with `edit={step: text}`, live `from_step`,
    or with `instruct={agent: text}` or `describe={tool: text}`. `yes` lets tools that have no
    policy run after the fork. A log takes a `scenario`, and is made into a recording first."""
    from dover.service import running

    runs = running.replay(
        _reference(run),
        edit=_only_pair(edit, int, "edit={3: 'Refund 40'}"),
        from_step=from_step,
        instruct=_only_pair(instruct, str, "instruct={'planner': 'Check the amount.'}"),
        describe=_only_pair(describe, str, "describe={'refund': 'Refunds euros.'}"),
        repeat=1 if repeat is None else repeat,
        scenario=scenario,
        pick=_text(pick),
        jobs=jobs,
        consent=bool(yes),
        live=live,
        cancel=_cancel.get(),
    )
    return Result(summarise(runs[0]) if repeat is None else running.summarise_repeats(runs))


def debug(
    scenario: str | Path,
    *,
    run: RunLike | None = None,
    pick: str | int | None = None,
    complaint: str | None = None,
    protocol: Literal["dover", "paper"] = "dover",
    ranker: str | Path | None = None,
    report: str | Path | None = None,
    jobs: int = 4,
    yes: bool = False,
    live: bool = False,
    fresh: bool = False,
    fix: bool = False,
) -> Result:
    """Runs a scenario, or takes a recorded `run` of it, and investigates what fails.

    `fix` lets the debugger read the source. Its patches are run unseen, so it needs `yes`.
    """
    from dover.investigate import Options
    from dover.service import debugging

    options = Options(
        protocol=protocol,
        ranker=_path(ranker),
        report=_path(report),
        jobs=jobs,
        consent=bool(yes),
        live=live,
        fresh=fresh,
        fix=fix,
        approve=bool(yes),
    )
    runs = [] if run is None else [_reference(run)]
    found = debugging.debug(
        scenario, runs, options, complaint=complaint, pick=_text(pick), cancel=_cancel.get()
    )
    return Result(found.model_dump(mode="json"))


def verify(
    scenario: str | Path,
    *,
    run: RunLike | None = None,
    pick: str | int | None = None,
    complaint: str | None = None,
    against: str | None = None,
    patch: str | Path | None = None,
    report: str | Path | None = None,
    jobs: int = 4,
    yes: bool = False,
    live: bool = False,
) -> Result:
    """Tests whether a change mends a failure, and what it breaks: the working tree `against` a
    commit, by default HEAD, or the tree plus a `patch` file against the tree."""
    from dover.investigate import Options
    from dover.service import verifying

    found = verifying.verify(
        scenario,
        None if run is None else _reference(run),
        Options(report=_path(report), jobs=jobs, consent=bool(yes), live=live),
        against=against,
        patch=_path(patch),
        complaint=complaint,
        pick=_text(pick),
        cancel=_cancel.get(),
    )
    return Result(found.model_dump(mode="json"))


def locate(
    run: RunLike,
    *,
    method: str | None = None,
    pick: str | int | None = None,
    answer: str | None = None,
    ranker: str | Path | None = None,
    tracer: str | Path | None = None,
) -> Result:
    """Ranks the steps of a run or a log. A judge uses the model that DOVER_MODEL names."""
    from dover.service import locating

    located = locating.locate(
        _reference(run),
        method=method,
        pick=_text(pick),
        answer=answer,
        ranker=_path(ranker),
        tracer=_path(tracer),
    )
    return Result(located.summary())


def _twin(function: Callable[P, Result]) -> Callable[P, Coroutine[Any, Any, Result]]:
    async def twin(*args: P.args, **kwargs: P.kwargs) -> Result:
        token = _cancel.set(cancel := Cancellation())
        try:
            return await asyncio.to_thread(function, *args, **kwargs)
        finally:
            _cancel.reset(token)
            cancel.request()

    twin.__name__ = twin.__qualname__ = f"a{function.__name__}"
    twin.__doc__ = f"`{function.__name__}`, without blocking the loop. Cancelling stops the app."
    twin.__dict__["__wrapped__"] = function  # So that help() shows its arguments.
    return twin


arecord, areplay, adebug, averify = _twin(record), _twin(replay), _twin(debug), _twin(verify)


def _reference(run: RunLike) -> str | Path:
    reference = run.get("run") if isinstance(run, Mapping) else run
    if not isinstance(reference, str | Path):
        raise BadInput(
            f"A {type(run).__name__} does not name a run.",
            "Give a run's id, a file, or what `record` returned. Of `debug`, give `cases[0]`.",
        )
    return reference


def _only_pair(given: Mapping[K, str] | None, kind: type[K], example: str) -> tuple[K, str] | None:
    if given is None:
        return None
    pairs = list(given.items()) if isinstance(given, Mapping) else []
    if len(pairs) != 1 or not isinstance(pairs[0][0], kind) or not isinstance(pairs[0][1], str):
        raise BadInput("A replay takes one change, as text.", f"Write it like {example}.")
    return pairs[0]


def _text(pick: str | int | None) -> str | None:
    return None if pick is None else str(pick)


def _path(path: str | Path | None) -> Path | None:
    return None if path is None else Path(path)


def _dotted(value: Any) -> Any:
    if isinstance(value, dict):
        return Result(value)
    return [_dotted(item) for item in value] if isinstance(value, list) else value
