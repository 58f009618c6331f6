import threading
from contextlib import ExitStack

import httpx
import pytest

from dover.view.jobs import ViewOptions
from dover.view.server import Server
from tests.runtime import desk
from tests.support.apps import record, write_app


@pytest.fixture
def serve():
    """Starts `dover view` over the test's store, and gives its address."""

    def serve(**options):
        view = Server(ViewOptions(**options))
        thread = threading.Thread(target=view.run)
        thread.start()
        stack.callback(thread.join)
        stack.callback(view.stop)
        return view.url

    with ExitStack() as stack:
        yield serve


@pytest.fixture
def failed(server):
    """A real run, whose step 1 plans to refund 400 in place of 40. Its tool has no policy."""
    server.script = desk.model
    return record(write_app(desk.DESK))


@pytest.fixture
def connect(serve):
    def connect(**settings):
        url = httpx.URL(serve(**settings))
        # Without TLS there are no certificates to load, which is most of a client's cost.
        return httpx.Client(
            base_url=url.copy_with(query=None), params=url.params, verify=False, timeout=60
        )

    return connect
