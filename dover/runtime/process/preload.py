"""Work that the supervisor does once, so that no worker has to."""

import gc
import os
import re
import site
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path

from dover import frameworks
from dover.runtime import adapters
from dover.runtime.file_rules import FileRules
from dover.runtime.job import Ending, WorkerJob
from dover.scenario import Budget
from dover.trace.cost import Cost
from dover.trace.delta import Delta
from dover.trace.model import Effect, Location, Note, Step
from dover.trace.prompt import Message, Prompt, Reply, Usage

libraries: set[str] = set()
"""The packages that were imported for apps, and not for dover itself."""
exported: set[str] = set()
"""The environment variables that those set as they were imported."""

_variables: dict[str, str | None] = {}
"""The variables that they read, and what each held."""
_modified: dict[str, int | None] = {}
"""When each of their files was last changed."""
_installed: set[str] = set()
_tried: set[str] = set()
# Compiled code reads these as it loads, which Python cannot see.
_READ_UNSEEN = re.compile(r"\w+_NUM_THREADS|(GRPC|MKL|OMP|OPENBLAS|SSL_CERT)_\w+")
# Only a library that copies the whole environment reads these, which differ in every run.
_OF_ONE_RUN = re.compile(r"DOVER_\w+|PWD|PYTHONPATH")
_SHAPES = (
    *(WorkerJob, Ending, Budget, Cost, FileRules),
    *(Step, Effect, Delta, Location, Note, Prompt, Message, Reply, Usage),
)
"""Those that every run uses. Building the first in a fork would take a tenth of a short replay."""


def prepare() -> None:
    """Does what every run needs, whichever app it runs."""
    _installed.update(_distributions())
    with _building_heap():
        adapters.install()
        frameworks.installed()
        for shape in _SHAPES:
            shape.model_rebuild()


def load(modules: Iterable[str], env: Mapping[str, str]) -> None:
    """Imports the modules as a run whose environment is `env` would."""
    if not (wanted := [name for name in modules if name not in sys.modules and name not in _tried]):
        return
    _tried.update(wanted)
    known = set(sys.modules)
    with _building_heap(), _borrowing(env):
        for name in wanted:
            with suppress(Exception):  # The worker meets the same error, and reports it.
                import_module(name)
    libraries.update(packages() - known)
    for name in sys.modules.keys() - known:
        if file := file_of(sys.modules[name]):
            _modified[file] = _modified_at(file)


def is_read(variable: str) -> bool:
    """Whether a library may have read a variable as it was imported."""
    return variable in _variables or bool(libraries and _READ_UNSEEN.fullmatch(variable))


def why_unfit(env: Mapping[str, str]) -> str | None:
    """Why a run whose environment is `env` cannot use what has been imported."""
    for name in filter(is_read, [*_variables, *env]):
        if env.get(name) != _variables.get(name):
            return f"The libraries were imported for a run with another {name}."
    return None


def why_stale() -> str | None:
    """Why a new interpreter would import other code. A server outlives many a `pip install`."""
    if _distributions() != _installed:
        return "Packages have been installed or removed since dover started."
    for file, time in _modified.items():
        if _modified_at(file) != time:
            return f"{file} has changed since dover imported it."
    return None


def packages() -> set[str]:
    return {name for name in list(sys.modules) if "." not in name}


def file_of(module: object) -> str | None:
    """Where `sys.path` led to a module. One that is built in or frozen has no such place."""
    spec = getattr(module, "__spec__", None)
    return spec.origin if spec and spec.has_location else None


def _modified_at(file: str) -> int | None:
    try:
        return os.stat(file).st_mtime_ns  # noqa: PTH116  # There are thousands, for every run.
    except OSError:
        return None


def _distributions() -> set[str]:
    folders = [*site.getsitepackages(), site.getusersitepackages()]
    names = (name for one in folders if Path(one).is_dir() for name in os.listdir(one))  # noqa: PTH208
    return {name for name in names if name.endswith(".dist-info")}


@contextmanager
def _building_heap() -> Iterator[None]:
    gc.disable()  # Imports make little garbage, and looking for it takes much of their time.
    yield
    gc.freeze()  # Collections would otherwise copy every page into each worker.
    gc.enable()


@contextmanager
def _borrowing(env: Mapping[str, str]) -> Iterator[None]:
    """Puts `env` in place, and notes which of its variables are read and set."""

    class NotingEnviron(os._Environ):  # type: ignore[type-arg]
        def __getitem__(self, name: str) -> str:
            if not _OF_ONE_RUN.fullmatch(name):
                _variables.setdefault(name, env.get(name))
            return super().__getitem__(name)  # type: ignore[no-any-return]

    _variables.update((name, env[name]) for name in env if _READ_UNSEEN.fullmatch(name))
    own = dict(os.environ)
    set_environment(env)
    os.environ.__class__ = NotingEnviron
    try:
        yield
    finally:
        os.environ.__class__ = os._Environ
        exported.update(name for name, _ in os.environ.items() - env.items())
        set_environment(own)


def set_environment(env: Mapping[str, str]) -> None:
    for name in os.environ.keys() - env.keys():
        del os.environ[name]
    os.environ.update(env)
