"""Watching what Python's sockets send, whichever client is above them.

A request is judged by its own first lines and not by its address, since one server may be both a
model's gateway and the app's own service.
"""

import re
import socket
import ssl
from typing import Any
from urllib.parse import urlsplit

from dover.runtime.capture.audit import listen
from dover.runtime.guard.endpoints import is_provider, is_vetted
from dover.runtime.guard.escape import Escape, Report

_REQUEST_LINE = re.compile(rb"(GET|POST|PUT|PATCH|DELETE|CONNECT) (\S+) HTTP/1\.[01]\r?\n")
_HEADER = re.compile(r"^([\w-]+): *(.*?)\r?$", re.MULTILINE)
_LONGEST_HEAD = 16384
# With TLS, these are given the text before it is encrypted.
_SENDERS = {
    socket.socket: ("send", "sendall", "sendmsg"),
    ssl.SSLSocket: ("send", "write"),
    ssl.SSLObject: ("write",),
}


def watch_requests(report: Report) -> None:
    for owner, names in _SENDERS.items():
        for name in names:
            setattr(owner, name, _watched(getattr(owner, name), report, many=name == "sendmsg"))


def watch_connections(report: Report) -> None:
    """Reports every connection over the network, whatever it is for."""

    def audit(event: str, args: tuple[Any, ...]) -> None:
        if isinstance(args[1], tuple):
            report(Escape(what=f"{args[1][0]}:{args[1][1]}", to_provider=False))

    listen(("socket.connect", "socket.sendto"), audit)


def provider_request(data: bytes) -> str | None:
    """Names the request to a provider with which `data` starts, if it does."""
    if not (line := _REQUEST_LINE.match(data)):
        return None
    head = re.split(r"\r?\n\r?\n", data.decode("latin-1"), maxsplit=1)[0]
    headers = {name.lower(): value for name, value in _HEADER.findall(head)}
    method, target = line[1].decode(), line[2].decode("latin-1")
    if target.startswith("/"):
        target = f"//{headers.get('host', '')}{target}"
    return provider_url(method, f"//{target}" if method == "CONNECT" else target, headers)


def provider_url(method: str, url: str, headers: dict[str, str]) -> str | None:
    try:
        parts = urlsplit(url)
    except ValueError:
        return None
    if not is_provider(method, parts.hostname or "", parts.path, headers):
        return None
    return f"{method} {parts.netloc.rpartition('@')[2]}{parts.path}"


def _watched(send: Any, report: Report, *, many: bool) -> Any:
    def watched(self: Any, data: Any, *args: Any, **kwargs: Any) -> Any:
        data = list(data) if many else data
        first = next(iter(data), b"") if many else data
        if (
            not is_vetted.get()
            and isinstance(first, bytes | bytearray | memoryview)
            and (what := provider_request(bytes(first[:_LONGEST_HEAD])))
        ):
            report(Escape(what=what))
        return send(self, data, *args, **kwargs)

    return watched
