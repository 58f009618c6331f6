"""A model provider on loopback, whose replies come from a function."""

import base64
import hashlib
import json
import socket
import struct
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from dover.trace import wire
from dover.trace.prompt import Prompt, Reply, ToolCall, Usage

__all__ = ["Call", "Drop", "Failure", "Raw", "Reply", "ScriptedServer", "ToolCall"]


@dataclass
class Failure:
    """An HTTP error. A text `body` becomes the message of a provider's error object."""

    status: int = 500
    headers: dict[str, str] = field(default_factory=dict)
    body: str | dict[str, Any] = "scripted failure"


@dataclass
class Raw:
    """A 200 with exactly this body: an object, or the text of a stream."""

    body: str | dict[str, Any]


@dataclass
class Drop:
    """Hangs up: at once, or halfway through sending the reply `during`."""

    during: Any = None


@dataclass
class Call:
    path: str
    headers: dict[str, str]
    """Names are in lower case."""
    raw: str

    @cached_property
    def body(self) -> dict[str, Any]:
        return json.loads(self.raw)

    @cached_property
    def wire(self) -> str | None:
        return wire.detect(self.path)

    @cached_property
    def prompt(self) -> Prompt:
        return wire.parse_prompt(self.wire or "chat", self.raw)

    @property
    def streamed(self) -> bool:
        return wire.wants_stream(self.raw)

    @property
    def system(self) -> str:
        return self.prompt.instructions

    @property
    def last(self) -> str:
        """The text of the last message."""
        return self.prompt.messages[-1].text

    @property
    def text(self) -> str:
        """The text of every message, the system prompt included."""
        return "\n".join(message.text for message in self.prompt.messages)

    @property
    def tools(self) -> list[str]:
        """The names of the tools on offer."""
        return [tool.name for tool in self.prompt.tools]

    @property
    def results(self) -> list[str]:
        """The tool results so far."""
        return [message.text for message in self.prompt.messages if message.role == "tool"]


class ScriptedServer:
    """Speaks every wire, streamed or not, and serves /embeddings and /models.

    `script(call)` returns text, a ToolCall, a list of those, a Reply, a Failure, a Raw or a Drop.
    It may run in several threads at once. If it raises, the client gets a 400 with the traceback.
    """

    def __init__(self, script: Callable[[Call], Any] = lambda call: "ok") -> None:
        self.script = script
        self.calls: list[Call] = []
        """The model calls, in order of arrival."""
        self.embeddings: list[Call] = []
        self.models = ["scripted"]
        self._http = _Server(self)
        self._thread = threading.Thread(target=self._http.serve_forever, args=(None,), daemon=True)
        self.origin = f"http://127.0.0.1:{self._http.server_port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self) -> "ScriptedServer":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Stops listening and hangs up on every client, as an outage would."""
        stopping = threading.Thread(target=self._http.shutdown, daemon=True)
        stopping.start()
        while self._thread.is_alive():
            # The accept loop does not poll, so it needs a connection in order to wake.
            with suppress(OSError):
                socket.create_connection(("127.0.0.1", self._http.server_port), 1).close()
            self._thread.join(0.01)
        self._http.server_close()
        for connection in list(self._http.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, owner):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.owner = owner
        self.connections = set()

    def process_request(self, request, client_address):
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request):
        self.connections.discard(request)
        super().close_request(request)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1  # Headers and body leave in one write.

    def handle(self):
        with suppress(ConnectionError):  # Tests kill their clients.
            super().handle()

    def finish(self):
        with suppress(ConnectionError):
            super().finish()

    def log_message(self, *_):
        pass

    def do_GET(self):
        models = {
            name: {"id": name, "object": "model", "created": 0, "owned_by": "tests"}
            for name in self.server.owner.models
        }
        _, found, name = self.path.partition("?")[0].partition("/models")
        if found and not name:
            self._send(200, {"object": "list", "data": list(models.values())})
        elif name[1:] in models:
            self._send(200, models[name[1:]])
        else:
            self._fail(Failure(404, body=f"Nothing at {self.path}"))

    def do_POST(self):
        owner = self.server.owner
        size = int(self.headers.get("content-length", 0))
        if len(data := self.rfile.read(size)) < size:
            raise ConnectionResetError
        headers = {name.lower(): value for name, value in self.headers.items()}
        call = Call(self.path, headers, data.decode())
        if call.wire:
            owner.calls.append(call)
            try:
                answer = owner.script(call)
                if not isinstance(answer, Failure | Raw | Drop):
                    answer = Raw(_render(answer, call))
            except Exception:
                traceback.print_exc()
                answer = Failure(400, body=f"The script raised:\n{traceback.format_exc()}")
            self._answer(answer, call)
        elif self.path.partition("?")[0].endswith("/embeddings"):
            owner.embeddings.append(call)
            self._send(200, _embed(call.body))
        else:
            self._fail(Failure(404, body=f"Nothing at {self.path}"))

    def _answer(self, answer, call):
        if isinstance(answer, Failure):
            self._fail(answer)
        elif isinstance(answer, Raw):
            self._send(200, answer.body, stream=call.streamed and isinstance(answer.body, str))
        else:
            self.close_connection = True
            if answer.during is not None:
                self._send(200, _render(answer.during, call), stream=call.streamed, torn=True)

    def _fail(self, failure):
        body = failure.body
        if isinstance(body, str):
            body = {"type": "error", "error": {"type": "scripted", "message": body}}
        # The SDKs obey this header, which spares tests their back-off.
        waits = any(name.lower().startswith("retry-after") for name in failure.headers)
        self._send(
            failure.status, body, failure.headers | ({} if waits else {"retry-after-ms": "1"})
        )

    def _send(self, status, body, headers=None, *, stream=False, torn=False):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response_only(status)
        self.send_header("content-type", "text/event-stream" if stream else "application/json")
        if stream:
            self.send_header("transfer-encoding", "chunked")
            events = [event + b"\n\n" for event in data.removesuffix(b"\n\n").split(b"\n\n")]
            data = b"".join(b"%x\r\n%b\r\n" % (len(event), event) for event in [*events, b""])
        else:
            self.send_header("content-length", str(len(data)))
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if torn else data)


def _render(answer, call):
    if not isinstance(answer, Reply):
        parts = answer if isinstance(answer, list | tuple) else [answer]
        answer = Reply(
            text="".join(part for part in parts if not isinstance(part, ToolCall)),
            tool_calls=[part for part in parts if isinstance(part, ToolCall)],
        )
    if not answer.usage.total:
        usage = Usage(input=len(call.raw) // 4 + 1, output=len(str(answer)) // 4 + 1)
        answer = answer.model_copy(update={"usage": usage})
    return wire.render_reply(call.wire, answer, call.raw, streamed=call.streamed)


def _embed(request):
    """Vectors that depend only on their text."""
    texts = request["input"]
    if isinstance(texts, str) or isinstance(texts[0], int):
        texts = [texts]
    data = []
    for index, text in enumerate(texts):
        digest = hashlib.shake_128(str(text).encode()).digest(request.get("dimensions") or 8)
        vector = [byte / 128 - 1 for byte in digest]
        if request.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{len(vector)}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = {"prompt_tokens": len(texts), "total_tokens": len(texts)}
    return {"object": "list", "model": request.get("model"), "data": data, "usage": usage}
