"""Telling whether a command runs Python code in the interpreter that dover itself runs in."""

import os
import pkgutil
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path


class StartCold(Exception):
    """A command needs an interpreter of its own. The message says why, in a sentence."""


def spell_out(command: Sequence[str], folder: Path, env: Mapping[str, str]) -> list[str]:
    """The command as `PYTHON FILE ...` or `PYTHON -m MODULE ...`. Raises StartCold for others."""
    program = _find(command[0], folder, env)
    if not _is_this_python(folder / program):
        words = [*_interpreter_of(folder / program, folder, env), program, *command[1:]]
    else:
        words = [program, *command[1:]]
    if not _is_this_python(folder / words[0]):
        raise StartCold(f"{command[0]} is not the Python that dover is installed in.")
    if words[1:2] != ["-m"] or not words[2:]:
        if not words[1:] or words[1].startswith("-"):
            raise StartCold("Python is given an option, or no script.")
        if not _is_source(folder / words[1]):
            raise StartCold("What Python is to run is not a file of source.")
    return [os.path.normpath(folder / words[0]), *words[1:]]


def source_files(words: list[str], folder: Path) -> list[Path]:
    """The project's files with which a command that was spelled out starts."""
    if words[1] != "-m":
        return [folder / words[1]]
    module = folder / words[2].replace(".", "/")
    return [module.with_suffix(".py"), module / "__init__.py", module / "__main__.py"]


def _find(program: str, folder: Path, env: Mapping[str, str]) -> str:
    if os.sep in program:
        return program if os.access(folder / program, os.X_OK) else ""
    found = shutil.which(program, path=env.get("PATH", os.defpath))
    return found or (sys.executable if program == "python" else "")


def _is_this_python(program: Path) -> bool:
    """Each virtual environment links to one interpreter, so the folder counts too."""
    own = Path(sys.executable)
    return program.resolve() == own.resolve() and program.parent.resolve() == own.parent.resolve()


def _interpreter_of(script: Path, folder: Path, env: Mapping[str, str]) -> list[str]:
    """The command in a script's first line, such as a console script has."""
    try:
        with script.open("rb") as file:
            line = os.fsdecode(file.readline(4096))
    except OSError:
        line = ""
    words = line[2:].split() if line.startswith("#!") else []
    if len(words) == 2 and words[0] == "/usr/bin/env":
        return [_find(words[1], folder, env)]
    return words or [""]


def _is_source(file: Path) -> bool:
    """Python also runs bytecode, folders and zip files."""
    return file.is_file() and file.suffix != ".pyc" and pkgutil.get_importer(str(file)) is None
