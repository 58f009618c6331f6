import pytest

from tests.mcp.assistant import echo


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def _model(server):
    server.script = echo
