"""Fixtures for every test. No test can reach a real model or the developer's own runs."""

import io
import json
import os
import re
import signal
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass

import pytest

from dover.runner import launcher
from tests.support.server import ScriptedServer

collect_ignore = ["fixtures"]  # dover's own plugin would take the frozen pins for tests.

OUTSIDE = re.compile(
    r"(OPENAI|AZURE_OPENAI|ANTHROPIC|LANGSMITH|LANGCHAIN|OTEL)_.*|.*_API_KEY|.*_PROXY"
    r"|(AWS|GOOGLE|GEMINI|OLLAMA)_.*"
    r"|DOVER_(HOME|MODEL|BASE_URL|CONTEXT)",
    re.IGNORECASE,
)
# The SDKs refuse this scheme before they open a socket, so they never fall back on a real host.
NOWHERE = "no-server-fixture://127.0.0.1"
SEALED = {
    "OPENAI_BASE_URL": NOWHERE,
    "ANTHROPIC_BASE_URL": NOWHERE,
    "GOOGLE_GEMINI_BASE_URL": NOWHERE,
    "OLLAMA_HOST": NOWHERE,
    "AWS_ENDPOINT_URL": NOWHERE,
    "ANTHROPIC_BEDROCK_BASE_URL": NOWHERE,
    # Else the cloud SDKs look for credentials in the developer's files and on the network.
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "GOOGLE_APPLICATION_CREDENTIALS": os.devnull,
    "LANGSMITH_TRACING": "false",
    "LANGCHAIN_TRACING_V2": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "DO_NOT_TRACK": "1",
}


def pytest_configure():
    # A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def _sealed(tmp_path_factory):
    """Seals the environment before any wider fixture can use it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in filter(OUTSIDE.fullmatch, list(os.environ)):
            patch.delenv(name)
        for name, value in SEALED.items():
            patch.setenv(name, value)
        # No host is trusted, which also spares each client of each run the certificate bundle.
        patch.delenv("SSL_CERT_FILE", raising=False)
        patch.setenv("SSL_CERT_DIR", str(tmp_path_factory.mktemp("certificates")))
        yield


@pytest.fixture(autouse=True)
def _isolated(tmp_path, monkeypatch):
    """Each test works in `tmp_path`, keeps its runs in .dover there, and leaks no variable."""
    before = dict(os.environ)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DOVER_HOME", str(tmp_path / ".dover"))
    yield
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before)


@pytest.fixture
def server(monkeypatch):
    """A ScriptedServer that the SDKs use by default. Set its `script`."""
    with ScriptedServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-test-openai-0123456789abcdef")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.origin)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-test-0123456789abcdef")
        yield server


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli():
    """Runs `dover` in this process: `cli("show", run, "--json").json`."""

    def run(*args):
        from dover.cli import main

        if len(args) == 1 and isinstance(args[0], list):
            args = args[0]
        streams = [io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True) for _ in range(2)]
        code = 0
        with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
            try:
                main([str(arg) for arg in args])
            except SystemExit as stop:
                code = stop.code or 0
        return Result(code, *(stream.buffer.getvalue().decode() for stream in streams))

    return run


@pytest.fixture
def own_supervisor(monkeypatch):
    """One that has imported nothing, and whose imports no other test will meet."""
    monkeypatch.setattr(launcher, "_supervisors", {})
    monkeypatch.setattr(launcher, "_learnt", [])
    yield
    launcher._stop()
