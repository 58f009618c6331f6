"""Watching the programs that an app starts, which dover cannot hook unless they are Python."""

import json
import os
import re
import socket
import subprocess
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from typing import Any
from urllib.parse import urlsplit

import wrapt

from dover.runtime.capture.audit import listen
from dover.runtime.guard.escape import Escape, Report
from dover.runtime.guard.sockets import provider_url

DEAD_END = "DOVER_DEAD_END"
"""In an unedited replay, the origin that programs are given in place of each provider's."""

_REPLACED = "DOVER_BASE_URLS"
# The variables in which SDKs of any language look for their provider, and the path of each.
_BASE_URLS = {
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",
    "AZURE_OPENAI_ENDPOINT": "",
    "ANTHROPIC_BASE_URL": "",
    "ANTHROPIC_BEDROCK_BASE_URL": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "GOOGLE_VERTEX_BASE_URL": "",
    "AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "",
    "OLLAMA_HOST": "",
}
_FETCHER = re.compile(r"(?:^|[\s/;|&(`'\"])(?:curl|wget|https?|xh)\s")
_URL = re.compile(r"https?://[^\s'\"`;|)]+")
_COMMAND_AT = {"subprocess.Popen": 1, "os.system": 0, "os.posix_spawn": 1, "os.exec": 1}
"""For each audit event that starts a program, which of its arguments is the command."""
_PATIENCE = 2.0


def watch_programs(report: Report) -> None:
    """Reports a command such as `curl` that names a provider, and redirects the others."""
    _restore_base_urls()

    def audit(event: str, args: tuple[Any, ...]) -> None:
        for name, value in _redirected(os.environ).items():
            os.putenv(name, value)  # Programs inherit it, and `os.environ` stays as it is.
        if what := _fetched(args[_COMMAND_AT[event]]):
            report(Escape(what=what))

    def popen(original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        if (env := kwargs.get("env")) is not None:
            kwargs = kwargs | {"env": {**env, **_redirected(env)}}
        return original(*args, **kwargs)

    listen(_COMMAND_AT, audit)
    wrapt.wrap_function_wrapper(subprocess.Popen, "__init__", popen)


def open_dead_end(report: Report, stack: ExitStack) -> None:
    """Listens where redirected programs will look for their provider, and reports each request."""
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    os.environ[DEAD_END] = f"http://127.0.0.1:{listener.getsockname()[1]}"

    def serve() -> None:
        with suppress(OSError):
            while True:
                with listener.accept()[0] as caller, suppress(TimeoutError, ConnectionError):
                    caller.settimeout(_PATIENCE)
                    if line := re.match(rb"[A-Z]+ /[^\s?]*", caller.recv(2048)):
                        what = line[0].decode("latin-1")
                        report(Escape(what=f"{what}, from a program that the app started"))

    threading.Thread(target=serve, daemon=True).start()


def _redirected(env: Mapping[str, str]) -> dict[str, str]:
    """The variables that send a program's SDK to the dead end, if the run has one."""
    if not (origin := os.environ.get(DEAD_END)):
        return {}
    given = {name: env[name] for name in _BASE_URLS if name in env}
    paths = _BASE_URLS | {name: urlsplit(url).path for name, url in given.items() if "://" in url}
    urls = {name: origin + path for name, path in paths.items()}
    return urls | {DEAD_END: origin, _REPLACED: json.dumps(given)}


def _restore_base_urls() -> None:
    """A Python process has the hooks, and must see the variables that its recording saw."""
    given = json.loads(os.environ.pop(_REPLACED, "null"))
    for name in _BASE_URLS if given is not None else ():
        if os.environ.get(name, "").startswith(os.environ[DEAD_END]):
            del os.environ[name]
            os.environ.update({name: given[name]} if name in given else {})


def _fetched(command: Any) -> str | None:
    words = [command] if isinstance(command, str | bytes | os.PathLike) else command
    line = " ".join(map(os.fsdecode, words))
    # A command that only hands a URL to Python, as in `--base-url`, fetches nothing itself.
    if not _FETCHER.search(line):
        return None
    found = (provider_url("POST", url, {}) for url in _URL.findall(line))
    return next((f"{what}, from a program that the app started" for what in found if what), None)
