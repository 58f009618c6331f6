"""Writes commands.md from the commands' own help: `python docs/commands.py`."""

from collections import Counter
from pathlib import Path

from typer.main import get_command

from dover import cli

HEAD = """\
# Commands

`python docs/commands.py` writes this page from the commands' own `--help`.

| Exit code | Means |
|---|---|
| 0 | Passed, explained or done |
| 1 | An unexplained failure, or a regression. It outranks 3. |
| 2 | Bad input |
| 3 | dover could not tell, as when an endpoint was down or a replay diverged |

With `--json`, standard output is one JSON document, and an error is `{"error": ..., "fix": ...}`. A run has `run`,
`status`, `output`, `diverged_at`, `parent`, `problem`, `error`, `exit_code`, `task`, `recorded_replies`, `checks`,
`notes`, `stop_reason`, `commit`, `dirty`, `cost` and `steps`; with `--repeat`, also `passed`, `total` and `runs`. A step
has `index`, `agent`, `kind`, `text`, `source`, `name`, `arguments`, `error`, `location` and `called_at`.
[trace/model.py](../dover/trace/model.py) defines them. The other commands' pages describe their JSON.

These options mean the same wherever a command lists them:
"""  # noqa: E501


def section(name, command, shared):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    common = [f"[{p.opts[0]}]" for p in command.params if entry(p) in shared]
    usage = " ".join(["dover", name, *map(placeholder, arguments), *common])
    own = [entry(p) for p in command.params if not p.hidden and entry(p) not in shared]
    return "\n".join([f"## {name}", "", f"`{usage}`", "", command.help.strip(), "", *own, ""])


def entry(parameter):
    return f"- `{spelling(parameter)}`: {meaning(parameter)}"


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
    options = [p for c in commands.values() for p in c.params if p.param_type_name == "option"]
    shared = [line for line, uses in Counter(map(entry, options)).items() if uses > 2]
    sections = [section(name, command, shared) for name, command in commands.items()]
    return "\n".join([HEAD, *shared, "", *sections])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
