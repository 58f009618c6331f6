import pytest

from tests.adapters.langgraph.graphs import model


@pytest.fixture(autouse=True)
def _scripted(server):
    server.script = model
