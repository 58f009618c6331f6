"""Writes commands.md from the commands' own help: `python docs/commands.py`."""

from pathlib import Path

from typer.main import get_command

from dover import cli

HEAD = """\
# Commands

| Exit code | Means |
|---|---|
| 0 | Passed, explained or done |
| 1 | An unexplained failure, or a regression. It outranks 3. |
| 2 | Bad input |
| 3 | dover could not tell: an endpoint was down, or a replay diverged |

The gate for CI is `regress`, not `debug`. With `--json`, standard output is one JSON document and
nothing else; an error is `{"error": ..., "fix": ...}`. State lives in `.dover/`, or in `DOVER_HOME`.

| Command | Its JSON has |
|---|---|
| `record`, `replay`, `show` | `run`, `status`, `output`, `diverged_at`, `parent`, `problem`, `error`, `exit_code`, `task`, `recorded_replies`, `checks`, `notes`, `steps`; with `--repeat`, also `passed`, `total`, `runs` |
| a step | `index`, `agent`, `kind` (task, model, tool, message, human), `text`, `source` (live, served, edited), `name`, `arguments`, `error` |
| the others | What their pages say: [debug](debug.md), [locate](locate.md), [regress](regress.md), [learn](learn.md) |

The rest of this page is written from `--help` by `python docs/commands.py`.
"""  # noqa: E501


def section(name, command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    usage = " ".join(["dover", name, *map(placeholder, arguments)])
    rows = [
        f"| `{spelling(p)}` | {meaning(p)} |".replace(" | -- ", r" \| -- ")
        for p in command.params
        if not p.hidden
    ]
    head = [f"## {name}", "", f"`{usage}`", "", command.help.strip(), ""]
    return "\n".join([*head, "| Argument | Meaning |", "|---|---|", *rows, ""])


def placeholder(parameter):
    word = parameter.metavar or parameter.name.upper()
    optional = parameter.param_type_name == "argument" and not parameter.required
    return f"[{word}]" if optional and not word.startswith("[") else word


def spelling(parameter):
    if parameter.param_type_name == "argument":
        return placeholder(parameter)
    return ", ".join(parameter.opts) + ("" if parameter.is_flag else f" {placeholder(parameter)}")


def meaning(parameter):
    default = parameter.default
    return (parameter.help or "") + (f" Default: `{default}`." if default else "")


def page():
    commands = get_command(cli.build()).commands
    return "\n".join([HEAD, *(section(name, command) for name, command in commands.items())])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
