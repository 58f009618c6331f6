"""Which of an app's imports may be done ahead, before the fork."""

import ast
import sys
from collections.abc import Container, Iterable
from pathlib import Path

from dover import frameworks
from dover.runtime.capture.lines import is_users, is_users_module

# These start no thread and open nothing when imported.
_SAFE = {
    *("openai", "anthropic", "httpx", "httpx2", "httpcore", "httpcore2", "h11", "anyio", "mcp"),
    *("aiohttp", "requests", "boto3", "botocore", "google.genai"),
    *("pydantic", "jsonschema", "tiktoken", "dover", "dover_adapters"),
}
_MOST_FILES = 50


def loaded(known: Container[str]) -> list[str]:
    """The safe modules that this process has imported, in order, but for those that are `known`."""
    new = [name for name in list(sys.modules) if name not in known]
    safe = [name for name in new if is_safe(name) and "__main__" not in name]
    tops = {name.partition(".")[0] for name in safe}
    own = {top for top in tops if is_users_module(sys.modules.get(top))}
    return [name for name in safe if name.partition(".")[0] not in own]


def guess(files: Iterable[Path]) -> list[str]:
    """The safe modules that these files, and the local files that they import, name."""
    queue, found = [file for file in files if file.suffix in (".py", "")], []
    for file in queue:
        for name in _imports(file):
            local = file.parent / f"{name.replace('.', '/')}.py"
            if local.is_file():
                if local not in queue and len(queue) < _MOST_FILES:
                    queue.append(local)
            elif is_safe(name) and not _is_shadowed(name, file):
                found.append(name)
    return found


def is_safe(module: str) -> bool:
    """Whether a module is of a library that may be imported ahead."""
    package = module.partition(".")[0]
    if {package, ".".join(module.split(".")[:2])} & _SAFE:
        return True
    return any(package in one.preload for one in frameworks.installed())


def _is_shadowed(module: str, importer: Path) -> bool:
    """Whether the app may have a package of its own by this name, as many have `agents`."""
    folders = [importer.parent / "src", *importer.resolve().parents, *map(Path, sys.path)]
    places = (folder / module.partition(".")[0] for folder in folders)
    return any((p.is_dir() or p.with_suffix(".py").is_file()) and is_users(str(p)) for p in places)


def _imports(file: Path) -> list[str]:
    try:
        tree = ast.parse(file.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return []
    names = []
    for node in tree.body:
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.append(node.module)
    return names
