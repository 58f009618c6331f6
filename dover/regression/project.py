"""Finding a project's own files, as against its environments, caches and secrets."""

import os
import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

PIN_FILE, RUN_FILE, EDITED_FILE = "pin.json", "run.jsonl", "edited.jsonl"

_NOT_OURS = {"node_modules", "__pycache__", "site-packages"}
_KEY = r"""(?:^[{{ ]?|\A\{{[^\n]*,\s*)["']?(?:{})["']?\s*:"""
_STARTS_AN_APP = re.compile(_KEY.format("app|command"), re.MULTILINE)
_GIVES_A_TASK = re.compile(_KEY.format("tasks?|turns|expect"), re.MULTILINE)


def walk(folder: Path) -> Iterator[Path]:
    """The files under `folder` in order, but for hidden ones and virtual environments."""
    for root, folders, names in os.walk(folder):
        if root != str(folder) and ("pyvenv.cfg" in names or "conda-meta" in folders):
            folders.clear()
            continue
        folders[:] = sorted(f for f in folders if not f.startswith(".") and f not in _NOT_OURS)
        yield from (Path(root, name) for name in sorted(names) if not name.startswith("."))


def unignored(folder: Path) -> list[Path]:
    """The files of `walk` that git does not ignore."""
    command = ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard"]
    ignored = set()
    with suppress(OSError):
        listed = subprocess.run([*command, "--directory"], cwd=folder, capture_output=True).stdout
        ignored = {folder / os.fsdecode(name) for name in listed.split(b"\0") if name} - {folder}
    return [path for path in walk(folder) if ignored.isdisjoint([path, *path.parents])]


def checkout_of(folder: Path) -> Path | None:
    return next((above for above in [folder, *folder.parents] if (above / ".git").exists()), None)


def looks_like_scenario(path: Path) -> bool:
    """Tells a scenario from a project's other YAML. It parses nothing, so a broken one is found."""
    if path.suffix not in (".yaml", ".yml") or not path.is_file():
        return False
    return _is_named_as_one(path) or has_scenario_keys(path)


def has_scenario_keys(path: Path) -> bool:
    """A command needs no task, but other tools' files have a `command` too."""
    text = _start_of(path)
    complete = _GIVES_A_TASK.search(text) or _is_named_as_one(path)
    return bool(_STARTS_AN_APP.search(text) and complete)


def _is_named_as_one(path: Path) -> bool:
    return path.stem == "scenario" or path.stem.endswith((".scenario", ".dover"))


def is_pin(path: Path) -> bool:
    """Its journal gives a damaged one away."""
    return path.name == PIN_FILE and (
        path.with_name(RUN_FILE).exists() or "dover_pin" in _start_of(path)
    )


def _start_of(path: Path) -> str:
    try:
        with path.open("rb") as file:
            # Without its zero bytes, UTF-16 reads well enough.
            return (
                file.read(2**21).replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n")
            )
    except OSError:
        return ""
