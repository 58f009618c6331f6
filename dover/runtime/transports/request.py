"""An HTTP request, whichever client makes it."""

import base64
import email
import email.policy
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from dover.runtime.guard.endpoints import is_provider
from dover.trace.redact import is_secret_name
from dover.trace.wire.common import dump, load

Headers = dict[str, str]

_WORD = re.compile(r"[a-z_-]{1,24}|[a-z]+(?:[A-Z][a-z]+)+")


def plain_headers(pairs: Iterable[tuple[str | bytes, str | bytes]]) -> Headers:
    """Headers as text, with their names in lower case."""
    return {_text(name).lower(): _text(value) for name, value in pairs}


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


@dataclass
class Request:
    method: str
    url: str
    headers: Headers
    body: bytes = b""

    @cached_property
    def parts(self) -> SplitResult:
        return urlsplit(self.url)

    @cached_property
    def text(self) -> str:
        return self.body.decode(errors="replace")

    @property
    def host(self) -> str:
        """With any port, and without credentials."""
        return self.parts.netloc.rpartition("@")[2].lower()

    @property
    def path(self) -> str:
        return self.parts.path

    @property
    def target(self) -> str:
        """The path with its query."""
        return f"{self.path}?{self.parts.query}"

    @property
    def operation(self) -> str:
        """What is asked for, such as `audio/speech`: the path without versions, models and ids."""
        words = [word for word in re.split("[/:]", unquote(self.path)) if _WORD.fullmatch(word)]
        return "/".join(words[-2:]) or "provider"

    @property
    def is_for_provider(self) -> bool:
        return is_provider(self.method, self.parts.hostname or "", self.path, self.headers)

    def credentials(self) -> list[str]:
        pairs = [*self.headers.items(), *parse_qsl(self.parts.query)]
        return [
            value.rpartition(" ")[2]
            for name, value in pairs
            if is_secret_name(name) and "idempotency" not in name
        ]

    def with_body(self, text: str) -> Self:
        body = text.encode()
        headers = {name: v for name, v in self.headers.items() if name != "transfer-encoding"}
        return replace(self, headers=headers | {"content-length": str(len(body))}, body=body)

    def summary(self) -> str:
        """The request as JSON that is the same in every run. A file is given by its digest."""
        query = {name: v for name, v in parse_qsl(self.parts.query) if not is_secret_name(name)}
        fields = {"method": self.method, "path": self.path, "query": query, "body": self._content()}
        return dump({name: value for name, value in fields.items() if value})

    def _content(self) -> Any:
        content_type = self.headers.get("content-type", "")
        if not content_type.startswith("multipart/"):
            return load(self.text) or _readable(self.body)
        head = f"content-type: {content_type}\r\n\r\n".encode("latin-1")
        message = email.message_from_bytes(head + self.body, policy=email.policy.HTTP)
        return [
            [part.get_param("name", "", "content-disposition"), _readable(content)]
            for part in message.walk()
            if isinstance(content := part.get_payload(decode=True), bytes)
        ]


def _readable(content: bytes) -> str:
    try:
        if b"\0" not in content:
            return content.decode()
    except UnicodeDecodeError:
        pass
    # In hexadecimal, another file's digest would pass for an id that differs from run to run.
    digest = base64.b32encode(hashlib.sha256(content).digest()[:10]).decode()
    return f"[{len(content)} bytes, digest {digest}]"
