"""Which of a scenario's stubs name a function that dover cannot hook, told from the source."""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from dover.errors import BadInput
from dover.files import read_text
from dover.project.discover import find_apps
from dover.project.module import Function, PythonFile
from dover.scenario import Scenario
from dover.scenario.model import source_file

# Decorators that report a function's calls to a tracer, and hand it to no framework.
_TRACING = re.compile(r"(\w+\.)*(traceable|observe|instrument|tracer\.\w+)\b")


def unhookable_stubs(scenario: Scenario) -> list[str]:
    """The stubbed tools that would certainly run. The run itself finds the less certain ones."""
    if not scenario.has_stubs:
        return []
    sources = app_sources(scenario)
    marked = None if any(map(_imports_by_name, sources)) else _marked(sources)
    fakes = {(policy.function or "").rpartition(":")[2] for policy in scenario.tools.values()}
    # A pattern such as `*` is not meant for every function, only for those that a model is offered.
    named = sorted(scenario.tools.keys() & function_names(sources) - fakes)
    offered = [name for source in sources for name in (*source.tools(), *_schemas(source))]
    stubbed = [
        name
        for name in dict.fromkeys([*named, *offered])
        if scenario.stubs(name) and name not in (marked or ())
    ]
    if stubbed and marked is not None and not _may_use_adapter(sources):
        return stubbed
    return [name for name in stubbed if name in named and _is_only_called(name, sources)]


def app_sources(scenario: Scenario) -> list[PythonFile]:
    """The files that start the app, and the project's modules that they import."""
    sources: dict[Path, PythonFile] = {}
    for target in _entry_files(scenario):
        with suppress(BadInput):
            sources |= {file.path.resolve(): file for file in find_apps(target)[0].sources}
    return list(sources.values())


def function_names(sources: Iterable[PythonFile]) -> set[str]:
    return {node.name for source in sources for node in source.nodes if isinstance(node, Function)}


def _entry_files(scenario: Scenario) -> Iterator[str]:
    if scenario.app:
        file = source_file(scenario.app, scenario.folder)
        graph = scenario.app.partition(".json:")[2]
        yield f"{file}:{graph}" if graph else str(file)
        return
    texts = [" ".join(scenario.command or [])]
    with suppress(BadInput):
        texts += [read_text(path, "script") for path in scenario.files() if path.suffix == ".sh"]
    for script, module in re.findall(r"([\w./-]+\.py)\b|\s-m +([\w.]+)", "\n".join(texts)):
        yield str(source_file(script or module, scenario.folder))


def _imports_by_name(source: PythonFile) -> bool:
    """Whether it may load code that `app_sources` cannot see, which could hook any tool."""
    return any(ast.unparse(call.func).endswith("import_module") for call in source.calls)


def _schemas(source: PythonFile) -> Iterator[str]:
    """The names in the tool schemas that a file spells out for a provider's SDK."""
    for node in source.nodes:
        if isinstance(node, ast.Dict):
            items = zip(node.keys, node.values, strict=True)
            fields = {_text(key): _text(value) for key, value in items}
            if fields.keys() & {"parameters", "input_schema"} and (name := fields.get("name")):
                yield name


def _marked(sources: list[PythonFile]) -> set[str] | None:
    """The names under `@dover.tool`, or None if it is used in a way that could give any name."""
    names = set()
    for source in sources:
        spellings = {"dover.tool"}
        for node in source.nodes:
            if isinstance(node, ast.ImportFrom) and node.module == "dover":
                spellings |= {
                    one.asname or "tool" for one in node.names if one.name in ("tool", "*")
                }
            elif isinstance(node, ast.Import):
                spellings |= {f"{one.asname}.tool" for one in node.names if one.name == "dover"}
        uses = {
            node
            for node in source.nodes
            if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in spellings
        }
        for function in (node for node in source.nodes if isinstance(node, Function)):
            for mark in function.decorator_list:
                call = mark if isinstance(mark, ast.Call) else ast.Call(mark, [], [])
                given = [*call.args, *(word.value for word in call.keywords)]
                if call.func in uses and (name := _text(given[0]) if given else function.name):
                    uses.remove(call.func)
                    names.add(name)
        if uses:
            return None
    return names


def _is_only_called(name: str, sources: list[PythonFile]) -> bool:
    """Whether the function is called directly, and nothing could hand it to a framework."""
    callees = {call.func for source in sources for call in source.calls}
    called = False
    for node in (node for source in sources for node in source.nodes):
        match node:
            case ast.Name(id=word) | ast.Attribute(attr=word) if word == name:
                if node not in callees:
                    return False
                called = True
            case ast.FunctionDef() | ast.AsyncFunctionDef() if node.name == name:
                if not all(_TRACING.match(ast.unparse(mark)) for mark in node.decorator_list):
                    return False
            case ast.Constant(value=text) if text == name:
                return False
            case ast.alias() if node.name == name and node.asname:
                return False
    return called


def _may_use_adapter(sources: list[PythonFile]) -> bool:
    """Whether the app imports a framework that has an adapter, or a package that may bring one."""
    frameworks = {_root(entry.name) for entry in metadata.entry_points(group="dover.adapters")}
    local = {part for source in sources for part in source.path.resolve().with_suffix("").parts}
    imported = {_root(name) for source in sources for name in source.imports}
    imported -= {"", "dover", *sys.stdlib_module_names}
    if imported & frameworks:
        return True
    providers = metadata.packages_distributions()
    if (imported := imported - local) - providers.keys():
        return True
    needed = [name for module in imported for name in providers[module]]
    for name in needed:
        with suppress(metadata.PackageNotFoundError):
            required = (line for line in metadata.requires(name) or [] if "extra" not in line)
            needed += {re.split(r"[^\w.-]", line)[0] for line in required} - set(needed)
    adapted = {name for module in frameworks for name in providers.get(module, [])}
    return bool({*map(_normal, needed)} & {*map(_normal, adapted)})


def _normal(distribution: str) -> str:
    return re.sub(r"[-_.]+", "-", distribution).lower()


def _root(module: str) -> str:
    return module.partition(".")[0]


def _text(node: ast.expr | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None
