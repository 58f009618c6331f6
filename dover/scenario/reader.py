"""Reading a scenario file."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

from dover.errors import BadInput, suggest
from dover.files import read_text
from dover.frameworks import manifest_in
from dover.scenario.expect import FUNCTION_IN_FILE, read_pattern, read_reference
from dover.scenario.model import (
    Budget,
    Case,
    Check,
    Debugger,
    Intervention,
    Price,
    Scenario,
    ToolPolicy,
    source_file,
)
from dover.scenario.tasks import read_case, read_cases
from dover.scenario.value import Value
from dover.scenario.yaml_values import from_yaml
from dover.text import as_text
from dover.trace.redact import Redactor

MAX_CHARACTERS = 2_000_000

_CASE_KEYS = ("name", "task", "turns", "tasks", "expect", "milestones")
_KEEP_KEY_OUT = "Put the key in an environment variable, and give its name as `api_key_env`."


def read_scenario(path: Path, *, needs_task: bool, needs_env: bool) -> Scenario:
    if path.suffix == ".py":
        raise BadInput(
            f"{path} is Python, not a scenario.",
            f"Write a scenario for it with `dover init {shlex.quote(str(path))}`.",
        )
    text = read_text(path, "scenario")
    if len(text) > MAX_CHARACTERS:
        raise BadInput(
            f"{path} is too large for a scenario: the limit is {MAX_CHARACTERS // 10**6} MB.",
            "Move its tasks to a file of their own, and name that as `tasks`.",
        )
    top = from_yaml(text, str(path))
    if not isinstance(top.content, dict):
        raise BadInput(
            f"{path} is {'empty' if top.absent else 'not a scenario'}.",
            "A scenario is YAML with `app`, `task` and `expect`. `dover init` writes one.",
        )
    path = path.resolve()
    readers = _readers(path.parent)
    _refuse_key(top)
    fields = top.fields([*readers, *_CASE_KEYS])
    if "app" in fields and "command" in fields:
        fields["command"].fail("there is both an `app` and a `command`.", "Keep one of them.")
    if "app" not in fields and "command" not in fields:
        top.fail("the scenario has no `app`.", "Add `app: file.py:name`, or `command: [...]`.")
    if not needs_env and "env_file" in fields and not fields["env_file"].path(path.parent).exists():
        del fields["env_file"]
    settings = {key: readers[key](value) for key, value in fields.items() if key in readers}
    if needs_task and "app" in fields and not fields.keys() & {"task", "tasks", "turns"}:
        top.fail("the scenario has no `task`.", "Add `task: TEXT`, or `tasks` or `turns`.")
    # Cases are named after their tasks, and the names are stored.
    cases = _cases(fields, path.parent, Redactor(settings.get("redact", ())))
    return Scenario(path=path, folder=path.parent, **settings, **cases)


def read_redact(path: Path) -> list[str]:
    """A scenario's `redact` alone, which holds even while the rest of the file is unfinished."""
    text = read_text(path, "scenario") if path.is_file() else ""
    if "redact" not in text:
        return []
    given = from_yaml(text, str(path)).mapping().get("redact")
    return [read_pattern(item) for item in given.items()] if given and not given.absent else []


def _readers(folder: Path) -> dict[str, Callable[[Value], Any]]:
    return {
        "app": lambda value: _app(value, folder),
        "command": _command,
        "output": Value.text,
        "config": lambda value: {key: item.data() for key, item in value.mapping().items()},
        "context": Value.data,
        "env_file": lambda value: value.existing(value.path(folder)),
        "debugger": _debugger,
        "tools": lambda value: _tools(value, folder),
        "reset": lambda value: read_reference(value, folder),
        "budget": _budget,
        "prices": _prices,
        "interventions": lambda value: [_intervention(item) for item in value.items()],
        # It may be missing still: `--save-replies` makes it, and `--live` ignores it.
        "replies": lambda value: value.path(folder),
        "reveal_expected": Value.boolean,
        "min_pass_rate": lambda value: value.number(0, 1),
        "timeout": lambda value: value.number(0.001),
        "redact": lambda value: [read_pattern(item) for item in value.items()],
        "source": _source,
        "human": lambda value: value.text(empty=True),
        "network": _network,
    }


def _cases(fields: dict[str, Value], folder: Path, mask: Redactor) -> dict[str, Any]:
    default = [Check(kind="exit_code", value=0)] if "command" in fields else []
    case = read_case(fields, Case(name="", expect=default), folder, mask)
    cases, file = [case], None
    if tasks := fields.get("tasks"):
        if other := fields.get("task") or fields.get("turns"):
            other.fail(f"there is both `{other.key}` and `tasks`.", "Keep one of them.")
        if isinstance(tasks.content, dict):
            tasks.wrong("a list or a file's name", "Start each task with `- `.")
        if isinstance(tasks.content, str):
            file = tasks.existing(tasks.path(folder))
        cases = read_cases(tasks, file, case, folder, mask)
    return {"cases": cases, "task_file": file, "expect": case.expect, "milestones": case.milestones}


def _app(value: Value, folder: Path) -> str:
    app = value.text().strip()
    if re.fullmatch(r".+\.json(:[^:]+)?", app):
        value.existing(source_file(app, folder))
        return app
    if re.fullmatch(r"[\w-]+", app) and (manifest := manifest_in(folder)):
        return f"{manifest.name}:{app}"
    return read_reference(value, folder)


def _network(value: Value) -> str:
    choices = ("allow", "forbid")
    if value.content not in choices:
        value.wrong("allow or forbid", suggest(str(value.content).lower(), choices))
    return value.text()


def _command(value: Value) -> list[str]:
    if isinstance(value.content, str):
        try:
            return shlex.split(value.text())
        except ValueError:
            pass
    if not isinstance(value.content, list) or not value.content:
        value.wrong("a list of words", "Write it like `command: [python, app.py]`.")
    return [_word(word) for word in value.content]


def _source(value: Value) -> list[str]:
    fix = "Write it from the scenario's folder, like `source: [app.py, src/**/*.py]`."
    if not value.items():
        value.wrong("a list of patterns", fix)
    for item in value.items():
        path = Path(item.text().removeprefix("!"))
        if path.is_absolute() or any("**" in part and part != "**" for part in path.parts):
            item.wrong("a relative pattern, in which `**` is a whole folder", fix)
    return [item.text() for item in value.items()]


def _word(value: Value) -> str:
    # Without quotes, YAML takes the placeholder for a mapping.
    return "{task}" if value.data() == {"task": None} else value.text(empty=True)


def _refuse_key(value: Value) -> None:
    """Scenarios get committed and copied into reports, so say so without repeating the key."""
    for key, item in value.mapping().items():
        if re.fullmatch(r"(\w+_)?api[-_]?key|key|token", key.lower()):
            item.fail(f"`{key}` would keep an API key in the scenario.", _KEEP_KEY_OUT)


def _debugger(value: Value) -> Debugger | Literal["none"]:
    if isinstance(value.content, str) and value.content.lower() in ("none", "off", "no", "false"):
        return "none"
    fix = "Write `debugger: {model: NAME, base_url: URL, api_key_env: VAR}`, or `debugger: none`."
    value.mapping(fix=fix)
    _refuse_key(value)
    fields = value.fields(Debugger.model_fields)
    if "model" not in fields:
        value.fail("`debugger` names no `model`.", fix)
    if variable := fields.get("api_key_env"):
        name = variable.text()
        random = re.search(r"[A-Za-z0-9]{28}", name) and re.search(r"[0-9]", name)
        if name.startswith("$"):
            variable.fail("`api_key_env` is a variable's bare name.", "Remove the $ and braces.")
        if random or not re.fullmatch(r"[A-Za-z_]\w*", name):
            variable.fail("`api_key_env` looks like an API key, not a name.", _KEEP_KEY_OUT)
    if url := fields.get("base_url"):
        if re.search(r"//[^/]*@|[?&](api[-_]?)?(key|token)=", url.text(), re.IGNORECASE):
            url.fail("`base_url` holds a password or an API key.", _KEEP_KEY_OUT)
        # The manual's placeholder passes, so that a pasted example can be recorded as it is.
        if not re.fullmatch(r"https?://[^\s/]+\S*|URL", url.text()):
            url.wrong("a URL", "Write it like http://localhost:8000/v1.")
    settings: dict[str, Any] = {
        key: item.integer(1) if key in ("context", "max_tokens") else item.text()
        for key, item in fields.items()
    }
    return Debugger(**settings)


def _tools(value: Value, folder: Path) -> dict[str, ToolPolicy]:
    entries = value.mapping(fix='Write it like `tools: {send_email: stub, "*": live}`.')
    return {name: _policy(item, folder) for name, item in entries.items()}


def _policy(value: Value, folder: Path) -> ToolPolicy:
    if not isinstance(value.content, dict):
        modes = ("live", "rerun", "stub")
        for mode in modes:
            if value.content == mode:
                return ToolPolicy(mode=mode)
        value.wrong("live, rerun or stub", suggest(str(value.content).lower(), modes))
    stub = value.mapping(["stub"]).get("stub")
    if stub is None:
        value.wrong("live, rerun, stub or `{stub: TEXT}`")
    if not isinstance(stub.content, str):
        return ToolPolicy(mode="stub", text=as_text(stub.data()))
    if stub.plain and not stub.content:
        return ToolPolicy(mode="stub")
    if FUNCTION_IN_FILE.fullmatch(stub.content):
        return ToolPolicy(mode="stub", function=read_reference(stub, folder))
    return ToolPolicy(mode="stub", text=stub.text(empty=True))


def _budget(value: Value) -> Budget:
    fields = value.fields(Budget.model_fields, "Write it like `budget: {replays: 80}`.")
    limits: dict[str, Any] = {
        key: item.number() if key in ("seconds", "dollars") else item.integer()
        for key, item in fields.items()
    }
    return Budget(**limits)


def _prices(value: Value) -> dict[str, Price]:
    fix = "Give dollars per million tokens, like `prices: {MODEL: {input: 0.5, output: 2}}`."
    prices = {}
    for model, item in value.mapping(fix=fix).items():
        rates = {
            key: rate.number(0, 1e6) for key, rate in item.fields(Price.model_fields, fix).items()
        }
        if not {"input", "output"} <= rates.keys():
            item.fail("a price needs both `input` and `output`.", fix)
        prices[model] = Price(**rates)
    return prices


def _intervention(value: Value) -> Intervention:
    fix = (
        "Write it like `{agent: NAME, text: TEXT}`, `{agent: NAME, instructions: TEXT}` "
        "or `{tool: NAME, description: TEXT}`."
    )
    changes = {"text", "instructions", "description"}
    given: dict[str, Any] = {}
    for key, item in value.mapping(Intervention.model_fields, fix).items():
        if key in ("turn", "step"):
            given[key] = item.integer(least=1 if key == "turn" else 0)
        elif key == "text" and not isinstance(item.content, str):
            given[key] = as_text(item.data())
        else:
            given[key] = item.text(empty=key in changes)
    faults = {
        "names no `agent`, `tool` or `step`": not given.keys() & {"agent", "tool", "step"},
        "has both a `turn` and a `step`": given.keys() >= {"turn", "step"},
        "has both `text` and `instructions`": given.keys() >= {"text", "instructions"},
        "has neither `text` nor `instructions`": not given.keys() & changes,
        "has a `description`, which needs a `tool` and nothing else to change": (
            "description" in given
            and ("tool" not in given or given.keys() & {"text", "instructions", "agent", "turn"})
        ),
        "has a `parameter`, which goes with a `description`": (
            "parameter" in given and "description" not in given
        ),
        "has `instructions`, which are for an `agent` alone": "instructions" in given
        and ("tool" in given or "agent" not in given),
        "has `replace`, which goes with `instructions`": given.keys() >= {"replace", "text"},
    }
    for fault, found in faults.items():
        if found:
            value.fail(f"this intervention {fault}.", fix)
    return Intervention(**given)
