"""The values and exceptions that a trace holds only as text."""

import ast
import builtins
import inspect
import json
import re
import textwrap
import typing
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from dover.project.module import PythonFile
from dover.runtime.capture.action import Action, TracedResult
from dover.runtime.capture.exchange import Exchange
from dover.runtime.capture.lines import SourceLine
from dover.runtime.capture.values import TAG, Unstorable, decode
from dover.text import unquoted
from dover.trace.spelling import as_data
from dover.trace.traced import TracedStep

Function = Callable[..., Any]

_TEXT_MAKERS = {"dumps", "str", "repr", "format", "join", "model_dump_json", "strip", "read_text"}
_TRACEBACK = re.compile(r"\s*Traceback \(most recent call last\)")
_AS_REPR = re.compile(r"(?:\w+\.)*([A-Z]\w*)\((.*)\)", re.DOTALL)
_AS_STR = re.compile(r"(?:\w+\.)*([A-Z]\w*)(?:: (.*))?", re.DOTALL)
_STATUS = re.compile(r"(?:Error code|status_code|HTTP)[:= ]+([45]\d\d)\b(?: - (\{.*\}))?")


def tool_result(action: Action, traced: TracedStep, caller: SourceLine | None) -> TracedResult:
    text, told = traced.step.text, traced.told
    error = exception(traced.raised, action.function, caller) if traced.raised else None
    # Words around the result are those of the app's own code, which will add them again.
    if told is not None and (error or not text or text not in told):
        text = told
    if not action.call_id:
        value = _value(action.function, traced)
    elif told is None:  # The framework will spell it, and perhaps not as the tracer did.
        value = _as_annotated(action.function, [as_data(text)], text)
    else:
        value = text  # The model must read just what it did.
    return TracedResult(value, told, traced.output, error)


def returns_nothing(function: Function | None) -> bool:
    """Some tracers save no output for a result of None."""
    return bool(_nodes(function)) and not _returned(function)


def is_own_text(function: Function | None, text: str) -> bool:
    """Whether the tool's own source spells `text`, as one does that masks what it returns."""
    return any(text in constant for constant in _texts(_nodes(function)))


def may_shorten(source: PythonFile) -> bool:
    """Whether a file has code that could cut a result short."""
    slices = (node for node in source.nodes if isinstance(node, ast.Slice))
    return any(slices) or any("truncated" in text.lower() for text in _texts(source.nodes))


def _texts(nodes: Iterable[ast.AST]) -> list[str]:
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def refusal(error: str) -> Exchange | None:
    """The response with which a provider refused a call, if the error gives its status."""
    if not (found := _STATUS.search(error)):
        return None
    body = as_data(found[2] or "")
    said = body if isinstance(body, dict) else {"error": {"message": _first_part(error)}}
    return Exchange(int(found[1]), json.dumps(said, default=str))


def exception(
    text: str, function: Function | None = None, caller: SourceLine | None = None
) -> Exception:
    """The exception that `text` describes. Where it names no class, the source suggests one."""
    text = _first_part(text)
    guesses = [(name, text) for name in (*_raised(function), *_caught(caller), "Exception")]
    if found := _AS_REPR.fullmatch(text):
        said = as_data(found[2])
        guesses.insert(0, (found[1], repr(said) if found[1] == "KeyError" else str(said)))
    elif found := _AS_STR.fullmatch(text):
        guesses.insert(0, (found[1], found[2] or ""))
    for name, message in guesses:
        argument = as_data(message) if name == "KeyError" else message
        fields = {"args": [argument], "attributes": {"message": message}, "str": message}
        fields["repr"] = f"{name}({argument!r})"
        # A library may have a class of a built-in one's name, which the app would not catch.
        module = "builtins" if hasattr(builtins, name) else "__main__"
        with suppress(Unstorable):
            error = decode({TAG: "error", "class": f"{module}:{name}", "value": fields})
            if isinstance(error, Exception):
                return error
    return Exception(text)


def _first_part(error: str) -> str:
    """An error without its traceback, or if that is all there is, the traceback's last line."""
    return _TRACEBACK.split(error)[0].strip() or error.strip().rpartition("\n")[2]


def _value(function: Function | None, traced: TracedStep) -> Any:
    text, saved = traced.step.text, traced.output
    if isinstance(saved, dict) and saved.keys() == {"output"}:
        saved = saved["output"]
    elif saved is None or isinstance(saved, str):
        saved = as_data(text)
    if _return_type(function) is str or _makes_text(function):
        # An app may have written a text as JSON for its model, or a tracer for its span.
        return unquoted(text)
    return _as_annotated(function, [saved, _fields(text)], saved)


def _as_annotated(function: Function | None, readings: list[Any], default: Any) -> Any:
    """The first of a result's readings that fits the type which its tool says it returns."""
    if (kind := _return_type(function)) not in (None, str):
        for value in readings:
            with suppress(Exception):  # The annotation may be anything, or simply untrue.
                return TypeAdapter(kind).validate_python(value)
    return default


def _fields(text: str) -> dict[str, Any] | None:
    """The fields in the `repr` of a dataclass, or the `repr` or `str` of a pydantic model."""
    source = text if text.endswith(")") else f"f({re.sub(r' (?=[a-z_0-9]+=)', ', ', text)})"
    with suppress(SyntaxError, ValueError, RecursionError):
        fields = _literal(ast.parse(source, mode="eval").body)
        return fields if isinstance(fields, dict) else None
    return None


def _literal(node: ast.expr) -> Any:
    if isinstance(node, ast.Call) and not node.args:
        return {word.arg: _literal(word.value) for word in node.keywords}
    return [*map(_literal, node.elts)] if isinstance(node, ast.List) else ast.literal_eval(node)


@cache
def _return_type(function: Function | None) -> Any:
    with suppress(Exception):  # Annotations may name what is imported only for type checkers.
        kind = typing.get_type_hints(inspect.unwrap(function)).get("return") if function else None
        return None if kind is Any else kind
    return None


def _makes_text(function: Function | None) -> bool:
    def is_text(node: ast.expr) -> bool:
        if isinstance(node, ast.Call):
            return ast.unparse(node.func).rpartition(".")[2] in _TEXT_MAKERS
        is_literal = isinstance(node, ast.Constant) and isinstance(node.value, str)
        return is_literal or isinstance(node, ast.JoinedStr)

    returned = _returned(function)
    return bool(returned) and all(map(is_text, returned))


def _returned(function: Function | None) -> list[ast.expr]:
    return [node.value for node in _nodes(function) if isinstance(node, ast.Return) and node.value]


def _raised(function: Function | None) -> Iterator[str]:
    for node in _nodes(function):
        if isinstance(node, ast.Raise) and node.exc:
            yield _class_name(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)


def _caught(caller: SourceLine | None) -> list[str]:
    """The classes that the `try` statements around a line catch, innermost first."""
    names: list[str] = []
    with suppress(OSError, SyntaxError):
        for node in ast.walk(ast.parse(Path(caller.file).read_bytes())) if caller else ():
            if isinstance(node, ast.Try) and caller:
                is_around = node.lineno <= caller.line <= (node.body[-1].end_lineno or 0)
                kinds = [handler.type for handler in node.handlers if handler.type and is_around]
                names[:0] = [
                    _class_name(k.elts[0] if isinstance(k, ast.Tuple) else k) for k in kinds
                ]
    return names


def _class_name(node: ast.expr) -> str:
    return ast.unparse(node).rpartition(".")[2]


@cache
def _nodes(function: Function | None) -> list[ast.AST]:
    with suppress(OSError, TypeError, SyntaxError):
        source = textwrap.dedent(inspect.getsource(function)) if function else ""
        return list(ast.walk(ast.parse(source)))[1:]
    return []
