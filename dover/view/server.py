"""Listening on loopback."""

import socket
from secrets import token_urlsafe

import uvicorn

from dover.errors import BadInput
from dover.view.app import Site
from dover.view.jobs import Jobs, Settings

HOST = "127.0.0.1"


class Server:
    """Holds its port from the start, so `url` works as soon as it is known."""

    def __init__(self, settings: Settings, port: int = 0) -> None:
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise BadInput(
                f"dover cannot listen on port {port}: {error.strerror}.",
                "Choose another with --port, or leave it out to get a free one.",
            ) from None
        token = token_urlsafe(24)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}/?token={token}"
        self._jobs = Jobs(settings)
        # An access log would hold the token.
        config = uvicorn.Config(
            Site(settings.store, self._jobs, token).app,
            access_log=False,
            log_config=None,
            lifespan="off",
            proxy_headers=False,
            ws="none",
        )
        self._uvicorn = uvicorn.Server(config)

    def run(self) -> None:
        """Serves until `stop` or a signal, and leaves no replay running."""
        try:
            self._uvicorn.run([self._socket])
        finally:
            self._jobs.close()
            self._socket.close()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
