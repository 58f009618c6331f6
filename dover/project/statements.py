"""A Python file as a list of statements, each with the names that it reads and writes.

A function's own variables are named with their function. Every other name is taken bare, so
`billing.total` and `self.total` are both `total`: that links too much, and never too little.
"""

import ast
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_JUMPS = ast.Return | ast.Raise | ast.Break | ast.Continue | ast.Assert
_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")
_MUTATORS = frozenset({"pop", "popitem", "popleft", "setdefault"})
"""Methods that change their object even where their result is used."""
_HANDED_ON = frozenset({"configurable", "context", "deps"})
"""The keys and arguments under which frameworks carry an app's settings to its tools."""


@dataclass(eq=False)
class Statement:
    """A simple statement, or the first line of a compound one."""

    key: str
    """Equal for two statements that do the same, in the same place."""
    within: tuple[str, ...]
    """The functions and classes around it, outermost first. A `def` line is within its own."""
    file: str = ""
    reads: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)
    """Those of `reads` that are plain names, such as `total`."""
    members: set[str] = field(default_factory=set)
    """Those that may be a member of one of the project's modules, unlike `re.search`."""
    keywords: set[tuple[str, str]] = field(default_factory=set)
    """The name of each keyword argument, and its value as it is spelled."""
    writes: set[str] = field(default_factory=set)
    mutates: set[str] = field(default_factory=set)
    """Those of `writes` whose object it changes in place."""
    origins: dict[str, str] = field(default_factory=dict)
    """What each name that it binds is taken from, as a cursor is from its connection."""
    calls: set[str] = field(default_factory=set)
    strings: set[str] = field(default_factory=set)
    labels: set[str] = field(default_factory=set)
    """The strings by which it may give a tool its name."""
    jumps: bool = False
    defines: bool = False
    assigns: bool = False


@dataclass(frozen=True)
class _Place:
    within: tuple[str, ...] = ()
    own: dict[str, str] = field(default_factory=dict)
    """The full names of the variables of the functions around it."""
    conditions: tuple[Statement, ...] = ()

    def name(self, bare: str) -> str:
        return self.own.get(bare, bare)


def parse(text: str) -> ast.Module | None:
    """None if the text is not Python."""
    with (
        suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(text)
    return None


def statements(source: bytes, file: str) -> list[Statement]:
    """Raises SyntaxError or ValueError if the source is not Python."""
    found = list(_block(ast.parse(source).body, _Place(), file))
    origins: dict[str, str] = {}
    for statement in found:
        for name in (mutated := list(statement.mutates)):
            mutated += {origins.get(name, name)} - {*mutated}
        statement.writes |= {*mutated} - {""}
        origins |= statement.origins
    return found


def _block(nodes: list[ast.stmt], place: _Place, file: str) -> Iterator[Statement]:
    for node in chain.from_iterable(map(_one_name_each, nodes)):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            continue  # A docstring. As a tool's description, it shows in a request.
        inner = _inside(node, place, file) if isinstance(node, _Definition) else None
        yield (head := _head(node, place))
        head.file = file
        if inner:
            head.within, head.defines = inner.within, True
            parameters = ast.walk(node.args) if hasattr(node, "args") else []
            head.writes |= {inner.name(p.arg) for p in parameters if isinstance(p, ast.arg)}
        inner = inner or _Place(place.within, place.own, (*place.conditions, head))
        for body in _BODIES:
            branch = Statement(body, inner.within)
            within = _Place(inner.within, inner.own, (*inner.conditions, branch))
            yield from _block(getattr(node, body, []), within, file)


def _one_name_each(node: ast.stmt) -> list[ast.stmt]:
    """Names that are imported on one line do not depend on each other."""
    if not isinstance(node, ast.ImportFrom):
        return [node]
    return [ast.ImportFrom(node.module, [name], node.level) for name in node.names]


def _inside(node: _Definition, place: _Place, file: str) -> _Place:
    within = (*place.within, node.name)
    if isinstance(node, ast.ClassDef):
        return _Place(within, place.own)
    found = list(ast.walk(node))
    nested = [item for item in found[1:] if isinstance(item, _Definition)]
    inner = {id(part) for definition in nested for part in ast.walk(definition)}
    here = [item for item in found if id(item) not in inner]
    own = {item.arg for item in here if isinstance(item, ast.arg)}
    own |= {n.id for n in here if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own -= {name for n in here if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    return _Place(within, place.own | {name: f"{file}:{'.'.join(within)}:{name}" for name in own})


def _head(node: ast.AST, place: _Place) -> Statement:
    fields = [(name, value) for name, value in ast.iter_fields(node) if name not in _BODIES]
    parts = [
        part for _, value in fields for part in (value if isinstance(value, list) else [value])
    ]
    spelled = [ast.dump(part) if isinstance(part, ast.AST) else part for part in parts]
    conditions = [condition.key for condition in place.conditions[-2:]]
    key = repr((place.within, conditions, type(node).__name__, spelled))
    statement = Statement(key, place.within, jumps=isinstance(node, _JUMPS))
    statement.assigns = isinstance(
        node, ast.Assign | ast.AnnAssign | ast.AugAssign | ast.ImportFrom
    )
    for condition in place.conditions:
        statement.reads |= condition.reads
    for part in parts:
        for item in ast.walk(part) if isinstance(part, ast.AST) else []:
            _add(statement, item, place)
    statement.origins = dict(_origins(node, place))
    if isinstance(node, _Definition):
        statement.calls |= {_last_name(decorator, place) for decorator in node.decorator_list}
    elif isinstance(node, ast.AugAssign):
        statement.reads.add(_last_name(node.target, place))
    elif isinstance(node, ast.Assign | ast.AnnAssign) and "name" in statement.writes:
        statement.labels |= statement.strings
    elif isinstance(node, ast.Expr):
        call = node.value.value if isinstance(node.value, ast.Await) else node.value
        # A call whose result is dropped is made for what it does to its object or arguments.
        if isinstance(call, ast.Call):
            changed = [call.func.value] if isinstance(call.func, ast.Attribute) else call.args
            statement.mutates |= {_last_name(item, place) for item in changed}
    if "getenv" in statement.calls:
        statement.reads.add("environ")
    statement.writes.discard("")
    return statement


def _add(statement: Statement, node: ast.AST, place: _Place) -> None:
    match node:
        case ast.Name(id=name, ctx=ast.Load()):
            statement.reads.add(place.name(name))
            statement.names.add(place.name(name))
        case ast.Attribute(value=owner, attr=name, ctx=ast.Load()):
            statement.reads.add(name)
            match owner:
                case ast.Name(id=base) | ast.Attribute(attr=base):
                    if base not in place.own and base not in sys.stdlib_module_names:
                        statement.members.add(name)
        case ast.Name() | ast.Attribute():
            statement.writes.add(_last_name(node, place))
        case ast.Subscript(ctx=ast.Store() | ast.Del()):
            statement.mutates.add(_last_name(node, place))
        case ast.keyword(arg=str(name), value=value):
            statement.keywords.add((name, ast.unparse(value)))
            statement.writes |= _HANDED_ON & {name}
        case ast.Dict(keys=keys):
            statement.writes |= _HANDED_ON & {getattr(key, "value", None) for key in keys}
        case ast.alias(name=name, asname=alias):
            statement.reads.add(name.rpartition(".")[2])
            statement.members.add(name.rpartition(".")[2])
            statement.writes.add(alias or name.rpartition(".")[2])
        case ast.Constant(value=str(text)):
            statement.strings.add(text)
            statement.reads |= _HANDED_ON & {text}
        case ast.Call(func=function, args=arguments, keywords=keywords):
            statement.calls.add(name := _last_name(function, place))
            if name in _MUTATORS and isinstance(function, ast.Attribute):
                statement.mutates.add(_last_name(function.value, place))
            named = [word.value for word in keywords if (word.arg or "").startswith("name")]
            for label in [*named, *(arguments[:1] if "tool" in name.lower() else [])]:
                if isinstance(label, ast.Constant) and isinstance(label.value, str):
                    statement.labels.add(label.value)


def _origins(node: ast.AST, place: _Place) -> Iterator[tuple[str, str]]:
    bindings: list[tuple[ast.AST | None, ast.AST]] = []
    match node:
        case ast.Assign(targets=[target], value=value) | ast.For(target=target, iter=value):
            bindings = [(target, value)]
        case ast.With(items=items) | ast.AsyncWith(items=items):
            bindings = [(item.optional_vars, item.context_expr) for item in items]
    for bound, source in bindings:
        while isinstance(source, ast.Call | ast.Subscript):
            inner = source.func if isinstance(source, ast.Call) else source
            source = inner.value if isinstance(inner, ast.Attribute | ast.Subscript) else inner
        names = [item for item in ast.walk(bound) if isinstance(item, ast.Name)] if bound else []
        yield from ((place.name(name.id), _last_name(source, place)) for name in names)


def _last_name(node: ast.AST, place: _Place) -> str:
    match node:
        case ast.Name(id=name):
            return place.name(name)
        case ast.Attribute(attr=name):
            return name
        case ast.Subscript(value=inner) | ast.Call(func=inner):
            return _last_name(inner, place)
    return ""
