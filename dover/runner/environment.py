"""The environment variables that a run gets."""

import os
from collections.abc import Iterable
from contextlib import suppress

from dover import frameworks
from dover.errors import BadInput
from dover.files import read_env
from dover.scenario import Scenario
from dover.trace.redact import Redactor
from dover.trace.traced import Trace

# SDKs refuse to start without a key, even when the journal will answer every call.
KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY")
_KEYS_BY_MODEL = {
    "gemini": ("GOOGLE_API_KEY",),
    **dict.fromkeys(("anthropic.", "amazon."), ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")),
}


def environment(
    scenario: Scenario, *, replay: bool, offline: bool, keys: Iterable[str] = ()
) -> dict[str, str]:
    """`offline` says that no model will be called, so that `keys` too may have stand-ins."""
    env = {"PYTHONHASHSEED": "0"}
    if scenario.env_file:
        env |= read_env(scenario.env_file)
    env |= os.environ
    for name in ("DOVER_SOCKET", "DOVER_REPLAY"):  # dover itself may be part of another's run.
        env.pop(name, None)
    own = unnamed_variables(scenario) if offline else {}  # A stand-in would hide these.
    for name in [*KEYS, *keys] if offline else []:
        # CI leaves a secret empty for a fork's pull request. Each stand-in is masked by its name.
        env[name] = env.get(name) or own.get(name) or f"dover-needs-no-{name}-here"
    if replay:
        env |= {"DOVER_REPLAY": "1", "OTEL_SDK_DISABLED": "true"}
        for framework in frameworks.installed():
            env |= framework.no_tracing
    return env


def keys_for(trace: Trace) -> list[str]:
    """The further keys that SDKs insist on, going by the models that a trace names."""
    models = " ".join({each.step.name or "" for each in trace.steps if each.step.kind == "model"})
    return [key for word, keys in _KEYS_BY_MODEL.items() if word in models for key in keys]


def unnamed_variables(scenario: Scenario) -> dict[str, str]:
    """Those of a .env that the app may read by itself, though the scenario does not name it."""
    with suppress(BadInput):
        if (path := scenario.folder / ".env").is_file():
            return read_env(path)
    return {}


def redactor_for(scenario: Scenario) -> Redactor:
    """One that knows every secret that the scenario's app may have read from a variable."""
    redactor = Redactor(scenario.redact, environment(scenario, replay=False, offline=False))
    redactor.add_variables(unnamed_variables(scenario))
    return redactor
