"""Does what docs/walkthrough.md tells a newcomer to do, and finds the output that it shows."""

import os
import pty
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.investigate.fix.project import patch

PAGE = (Path(__file__).parents[1] / "docs/walkthrough.md").read_text()


def model(call):
    if call.body["model"] == "gpt-4.1":  # The debugger.
        return patch(("notes[:60]", "notes"), kind="code", cause="the notes are cut")
    return re.findall(r"\d+", call.last)[-1]


def commands():
    """Each command, with the lines that the page shows under it."""
    for block in re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL):
        for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, *shown = entry.splitlines()
            yield command, shown


def type_in(command):
    """Runs it at a terminal, where a person says yes to any question."""
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"y\n")
        return subprocess.run(
            command, shell=True, stdin=terminal, stdout=subprocess.PIPE, stderr=terminal, text=True
        )
    finally:
        os.close(keyboard)
        os.close(terminal)


@pytest.mark.slow
def test_the_walkthrough_leads_from_a_wrong_refund_to_a_nightly_run(server, monkeypatch):
    server.script = model
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", PAGE, re.DOTALL):
        Path(name).write_text(text)
    setup = "git init -q && git config user.name Test && git config user.email test@example.com"
    assert type_in(setup).returncode == 0

    for command, shown in commands():
        done = type_in(command)
        assert done.returncode == (1 if command.startswith("dover record") else 0), command
        for line in shown:  # The page leaves out what varies at a line's end, such as the cost.
            assert f"\n{line}" in f"\n{done.stdout}", done.stdout

    assert "notes[:60]" not in Path("app.py").read_text()
    assert list(Path("pins").glob("*/pin.json"))
