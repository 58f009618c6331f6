"""One Chat Completions endpoint: its key, the options it takes, and its failures in words."""

import random
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import parse_qsl

from pydantic import BaseModel

from dover.errors import BadInput, CouldNotTell, DoverError
from dover.scenario import Debugger
from dover.text import one_line
from dover.trace.prompt import ToolSpec, Usage
from dover.trace.wire import chat
from dover.trace.wire.common import flatten, load, mapping, mappings
from dover.trace.wire.errors import is_out_of_credit, retry_after

if TYPE_CHECKING:
    import openai

OPENAI = "https://api.openai.com/v1"
TIMEOUT = 300.0
FIRST_PAUSE = 0.5
_LONGEST_PAUSE = 8.0
_RETRIES = 2
# With the back-off, this outlasts a limit that is counted by the minute.
_RETRIES_WHEN_BUSY = 12
# A gateway gave up waiting, and the model behind it may still have written a reply to pay for.
_GATEWAY_TIMEOUTS = (408, 504, 524)

_AZURE_HOST = re.compile(r"https://[\w.-]+\.(openai|cognitiveservices|ai)\.azure\.(com|us)(/|$)")
_BUSY = re.compile(r"overloaded|over capacity|server busy")
_TOO_LONG = re.compile(r"context[ _](length|window|size)|(prompt|input) is too long|too large")
_NO_MODEL = re.compile(r"model\b.{0,80}(not found|not exist)|(invalid|unknown|not a valid) model")
_BAD_KEY = re.compile(r"api[ _]key")
_FILTERED = re.compile(r"content_filter|content_policy|invalid_prompt")
_NO_TOOLS = re.compile(r"\btool|function.call")

Form = type[BaseModel] | Sequence[ToolSpec]
"""What a reply must be: JSON of a shape, or calls of some of these tools."""


class NoToolCalls(CouldNotTell):
    """The server or its model cannot call tools."""


@dataclass(frozen=True)
class Completion:
    text: str
    usage: Usage
    cut_off: bool = False
    message: dict[str, Any] = field(default_factory=dict)
    """The reply as the server wrote it."""


@dataclass(frozen=True)
class _Dialect:
    """The optional parts of a request that a server has not refused yet."""

    format: Literal["json_schema", "json_object"] | None = "json_schema"
    temperature: bool = True
    limit: Literal["max_tokens", "max_completion_tokens"] | None = "max_tokens"
    system: bool = True

    def plainer(self, complaint: str) -> "_Dialect | None":
        """Without the part that the server names, or else without the likeliest one."""
        renamed = self.limit == "max_tokens" and "max_completion_tokens" in complaint
        options = {
            "response_format|schema|json|grammar": replace(
                self, format="json_object" if self.format == "json_schema" else None
            ),
            "temperature": replace(self, temperature=False),
            r"max_\w*tokens": replace(self, limit="max_completion_tokens" if renamed else None),
            "system|developer|role": replace(self, system=False),
        }
        left = {words: option for words, option in options.items() if option != self}
        named = [option for words, option in left.items() if re.search(words, complaint)]
        if named or _TOO_LONG.search(complaint):
            return named[-1] if named else None
        return next(iter(left.values()), None)


class Endpoint:
    def __init__(self, settings: Debugger, environ: Mapping[str, str]) -> None:
        self.model = settings.model
        usual = (environ.get("OPENAI_BASE_URL") or OPENAI).rstrip("/")
        # Azure's portal gives the whole address, with the API's version as a query.
        address, _, query = (settings.base_url or usual).partition("?")
        self.url = address.rstrip("/").removesuffix("/chat/completions")
        self.host = self.url.partition("//")[2].partition("/")[0].rpartition("@")[2].lower()
        self._query = dict(parse_qsl(query))
        self._azure = bool(_AZURE_HOST.match(self.url)) or "/openai/deployments/" in self.url
        # OpenAI's key goes only where the SDK itself would send it.
        self._usual = self.url in (usual.partition("?")[0].rstrip("/"), OPENAI)
        self._variable = settings.api_key_env or self._usual_variable(environ)
        self.key = environ.get(self._variable or "", "").strip()
        self._needs_key = bool(settings.api_key_env) or self.url == OPENAI
        self._custom_headers = environ.get("OPENAI_CUSTOM_HEADERS", "")
        self._dialect = _Dialect()

    def _usual_variable(self, environ: Mapping[str, str]) -> str | None:
        if self._usual:
            return "OPENAI_API_KEY"
        resource = environ.get("AZURE_OPENAI_ENDPOINT", "").rstrip("/")
        if _AZURE_HOST.match(self.url) or (resource and f"{self.url}/".startswith(f"{resource}/")):
            return "AZURE_OPENAI_API_KEY"
        return None

    def complete(
        self,
        messages: list[dict[str, Any]],
        form: Form,
        *,
        temperature: float,
        limit: int,
        timeout: float,
        redact: Callable[[str], str],
    ) -> Completion:
        import openai

        where = redact(re.sub(r"(?<=//)[^/]*@", "", self.url))
        has_tools = not isinstance(form, type)
        dialect = replace(self._dialect, format=None) if has_tools else self._dialect
        while True:
            try:
                body = self._post(
                    self._request(dialect, messages, form, temperature, limit), timeout
                )
            except openai.APIStatusError as error:
                said = redact(error.response.text)
                complaint = said.lower()
                if error.status_code == 400 and _FILTERED.search(complaint):
                    return Completion("", Usage())
                about_options = _about_options(error.status_code, complaint)
                plainer = dialect.plainer(complaint) if about_options else None
                if has_tools and _about_tools(error.status_code, complaint, plainer):
                    raise NoToolCalls(f"Its server refused tool calls: {_message(said)}") from None
                if plainer:
                    dialect = plainer
                    continue
                raise self._explain(error.status_code, said, where) from None
            except openai.APIError as error:
                late = isinstance(error, openai.APITimeoutError)
                raise CouldNotTell(
                    f"The debugger's endpoint {where} "
                    + (f"gave no answer in {timeout:.0f} s." if late else "cannot be reached."),
                    "Start the server, or correct `debugger: {base_url: URL}` or DOVER_BASE_URL.",
                ) from None
            self._dialect = replace(dialect, format=self._dialect.format) if has_tools else dialect
            return _completion(body, where, redact)

    def _request(
        self,
        dialect: _Dialect,
        messages: list[dict[str, Any]],
        form: Form,
        temperature: float,
        limit: int,
    ) -> dict[str, Any]:
        import openai

        if not dialect.system:
            system, user, *rest = messages
            messages = [{**user, "content": f"{system['content']}\n\n{user['content']}"}, *rest]
        request: dict[str, Any] = {"model": self.model, "messages": messages}
        if dialect.temperature:
            request["temperature"] = temperature
        if dialect.limit:
            request[dialect.limit] = limit
        if not isinstance(form, type):
            tools = [{"type": "function", "function": tool.model_dump()} for tool in form]
            return request | {"tools": tools}
        if dialect.format:
            request["response_format"] = {"type": dialect.format}
        if dialect.format == "json_schema":
            schema = openai.pydantic_function_tool(form)["function"]["parameters"]
            name = re.sub(r"\W", "", form.__name__).strip("_")
            request["response_format"]["json_schema"] = {
                "name": name,
                "strict": True,
                "schema": schema,
            }
        return request

    def _post(self, request: dict[str, Any], timeout: float) -> str:
        import openai

        withheld = [] if self.key else ["Authorization"]
        if not self._usual:
            # The SDK fills these from the environment, for whatever host it is given.
            custom = [line.partition(":")[0].strip() for line in self._custom_headers.splitlines()]
            custom = [name for name in custom if name and name.lower() != "authorization"]
            withheld += ["OpenAI-Organization", "OpenAI-Project", *custom]
        headers: dict[str, Any] = dict.fromkeys(withheld, openai.Omit())
        if self.key:
            headers["Authorization"] = f"Bearer {self.key}"
        # Azure takes a key in a header of its own, and only an Entra token as a bearer.
        if self.key and self._azure and not self.key.startswith("eyJ"):
            headers["api-key"] = self.key

        # The SDK's own retries would repeat a request that timed out, and pay for each.
        create = self._client.chat.completions.with_raw_response.create
        retries = 0
        while True:
            try:
                return str(create(**request, extra_headers=headers, timeout=timeout).text)
            except openai.APIError as error:
                if retries >= _retries_for(error):
                    raise
                time.sleep(_pause(error, retries))
                retries += 1

    @cached_property
    def _client(self) -> "openai.OpenAI":
        import openai

        if self._needs_key and not self.key:
            raise BadInput(
                f"The debugger needs an API key, and {self._variable} is not set.",
                "Set it, or put it in the scenario's `env_file`.",
            )
        if not (self.key.isascii() and self.key.isprintable()):
            raise BadInput(
                f"{self._variable} holds characters that no API key has.", "Copy the key again."
            )
        try:
            return openai.OpenAI(
                api_key=self.key or "none",
                base_url=self.url,
                default_query=self._query,
                max_retries=0,
            )
        except Exception as error:  # The class for a bad URL varies with the SDK's HTTP library.
            raise BadInput(
                f"The debugger's endpoint cannot be used: {type(error).__name__}.",
                "Write its URL like http://localhost:8000/v1, and check any proxy settings.",
            ) from None

    def _explain(self, status: int, body: str, where: str) -> DoverError:
        said = f"(HTTP {status}: {_message(body)})"
        endpoint = f"The debugger's endpoint {where}"
        if status in (401, 403) or (status == 400 and _BAD_KEY.search(body.lower())):
            if self.key:
                # A refusal often quotes part of the key, which no redaction would recognise.
                return BadInput(
                    f"{endpoint} refused the API key in {self._variable} (HTTP {status}).",
                    f"Check that the key is current, and may use the model {self.model}.",
                )
            return BadInput(
                f"{endpoint} wants an API key, and was sent none (HTTP {status}).",
                f"Set {self._variable}."
                if self._variable
                else "Name the variable that holds it: `debugger: {api_key_env: VAR}`.",
            )
        if status in (404, 405) or (status == 400 and _NO_MODEL.search(body.lower())):
            return BadInput(
                f"{endpoint} does not serve the model {self.model} {said}.",
                "Check the model's name, and the URL, which usually ends in /v1.",
            )
        if status in (402, 429) or is_out_of_credit(body):
            return CouldNotTell(
                f"{endpoint} is over its rate limit or quota {said}.",
                "Check the account's limits, then run this again.",
            )
        if status == 413 or _TOO_LONG.search(body.lower()):
            return BadInput(
                f"The prompt is too long for the debugger model {self.model} {said}.",
                "State how many tokens it can read: `debugger: {context: N}` or DOVER_CONTEXT.",
            )
        return CouldNotTell(f"{endpoint} failed {said}.", "Check the server, then run this again.")


def _retries_for(error: "openai.APIError") -> int:
    import openai

    if not isinstance(error, openai.APIStatusError):
        return 0 if isinstance(error, openai.APITimeoutError) else _RETRIES
    if error.response.headers.get("x-should-retry") == "false":
        return 0
    status, said = error.status_code, error.response.text.lower()
    if status in _GATEWAY_TIMEOUTS or is_out_of_credit(said):
        return 0
    if status in (429, 529) or (status == 503 and _BUSY.search(said)):
        return _RETRIES_WHEN_BUSY
    return _RETRIES if status >= 500 or status == 409 else 0


def _pause(error: "openai.APIError", retries: int) -> float:
    response = getattr(error, "response", None)
    asked = None if response is None else retry_after(response.headers)
    return asked or min(FIRST_PAUSE * 2.0**retries, _LONGEST_PAUSE) * random.uniform(0.75, 1)


def _about_options(status: int, complaint: str) -> bool:
    if status in (400, 422):
        refused = _NO_MODEL.search(complaint) or _BAD_KEY.search(complaint)
        return not (refused or is_out_of_credit(complaint))
    # Some local servers report an option that they lack as their own failure.
    return status in (500, 501) and bool(re.search("response_format|schema|grammar", complaint))


def _about_tools(status: int, complaint: str, plainer: _Dialect | None) -> bool:
    """Whether a refusal names the tools, or there is no other option left to blame."""
    if _TOO_LONG.search(complaint):
        return False
    named = status in (400, 404, 422, 500, 501) and bool(_NO_TOOLS.search(complaint))
    return named or (_about_options(status, complaint) and plainer is None)


def _message(body: str) -> str:
    error = load(body).get("error")
    return one_line(flatten(mapping(error).get("message") or error) or body, 200)


def _completion(body: str, where: str, redact: Callable[[str], str]) -> Completion:
    response = load(body)
    if "choices" not in response:
        raise CouldNotTell(
            f"The debugger's endpoint {where} sent no chat completion: {_message(redact(body))}",
            "Check the URL, which usually ends in /v1, and the server's log.",
        )
    reply = chat.read_reply(response)
    cut_off = any(c.get("finish_reason") == "length" for c in mappings(response["choices"]))
    message = mapping(next(iter(mappings(response["choices"])), {}).get("message"))
    return Completion(reply.text, reply.usage, cut_off, message)
