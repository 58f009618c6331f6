"""Work that the supervisor does once, so that no worker has to."""

import gc
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import import_module

from dover import frameworks
from dover.runtime import adapters
from dover.runtime.job import Ending, WorkerJob
from dover.trace.model import Effect, Note, Step
from dover.trace.prompt import Prompt, Reply

libraries: set[str] = set()
"""The packages that were imported for apps, and not for dover itself."""
variables: dict[str, str | None] = {}
"""The environment variables that those read as they were imported, and what each held."""
exported: set[str] = set()
"""The variables that they set."""

_tried: set[str] = set()
# Only a library that copies the whole environment reads these, which differ in every run.
_OF_ONE_RUN = re.compile(r"DOVER_\w+|PWD|PYTHONPATH")


def prepare() -> None:
    """Does what every run needs, whichever app it runs."""
    with _building_heap():
        adapters.install()
        frameworks.installed()
        for shape in (WorkerJob, Ending, Step, Effect, Note, Prompt, Reply):
            shape.model_rebuild()


def load(modules: Iterable[str], env: Mapping[str, str]) -> None:
    """Imports the modules as a run whose environment is `env` would."""
    if not (wanted := [name for name in modules if name not in sys.modules and name not in _tried]):
        return
    _tried.update(wanted)
    known = packages()
    with _building_heap(), _borrowing(env):
        for name in wanted:
            with suppress(Exception):  # The worker meets the same error, and reports it.
                import_module(name)
    libraries.update(packages() - known)


def why_unfit(env: Mapping[str, str]) -> str | None:
    """Why a run whose environment is `env` cannot use what has been imported."""
    for name, value in variables.items():
        if env.get(name) != value:
            return f"The libraries were imported for a run with another {name}."
    return None


def packages() -> set[str]:
    return {name for name in list(sys.modules) if "." not in name}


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
                variables.setdefault(name, env.get(name))
            return super().__getitem__(name)  # type: ignore[no-any-return]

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
    os.environ.clear()
    os.environ.update(env)
