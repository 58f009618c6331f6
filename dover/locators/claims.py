"""The values that a step asserts, as against those that only occur in its text.

A link's tracking token, a file's name, a line number and a list's numbering all hold digits, but
nobody claimed them, so none is worth tracing to a source or offering as a reason.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from dover.locators.delivery import said as spoken_text
from dover.locators.reading import StepFacts, values_in
from dover.text import one_line

_MARKUP = re.compile(
    r"```.*?(?:```|\Z)|</?[a-z][^<>\n]{0,300}>|\[\d+\]|(?<![^\n])[ \t#*]{0,8}\d+[.)](?= )",
    re.DOTALL,
)
_METADATA = re.compile(r'^[ \t]++"[^"\n]++": .*', re.MULTILINE)
_ANSWER = re.compile(
    r"^[ #*]{0,8}(?:final )?answer[ *]{0,3}:[ *]*+(\S.*)", re.IGNORECASE | re.MULTILINE
)
_WORD = re.compile(r"""[^\s"'`()<>\[\]{}|*]+""")
_ADDRESS = re.compile(
    r"://|^www\.|^[.~]{0,2}[/\\][a-z]|^[a-z]:\\|[a-z][/\\][\w.-]{1,80}[/\\]|[?&]\w{1,40}="
    r"|^[^@]*\w\.[a-z][a-z0-9]{1,4}(?:[/:#]|$)",
    re.IGNORECASE,
)
_DATE_OR_VERSION = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d|\d:\d\d|^v\d|^(?:19|20)\d\d[01]\d[0-3]\d(?!\d)|^1[5-9]\d{8}(?:\d{3})?$"
    r"|^(?:19|20)\d\d(?:s|[-–/]\d+)$|^\d+(?:st|nd|rd|th)$"  # noqa: RUF001
)
_TOKEN = re.compile(
    r"(?=.*[a-f].*[a-f])[0-9a-f]{7,}|[0-9a-f]{8}(?:-[0-9a-f]{4,}){4}|[A-Za-z0-9+/=]{18,}|.{40,}"
)
_NAME = re.compile(r"[a-z]+-?\d[\w.-]*|[A-Za-z-]+\d{1,2}(?!\d)[A-Za-z\d.-]*")
_LABEL = re.compile(
    r"\b(?:error|status|http|exit code|line|page|step|port|version|section|figure|table"
    r"|timeout|max(?:imum)? (?:time|rounds|turns|steps|iterations))\W{1,3}$",
    re.IGNORECASE,
)
_STATUS = re.compile(r"[45]\d\d\W{1,3}(?:\w+ )?(?:error|not found|forbidden|unauth)", re.IGNORECASE)
_SETTING = re.compile(
    r"(?:^|_)(?:limit|timeout|max|top|offset|page|seed|temperature|retries|width|height|nonce"
    r"|idempotency)(?:_|$)|^num_results$",
    re.IGNORECASE,
)
_CODE = {"code", "script", "command", "cmd", "sql"}
_LONGEST_WORD = 200
_AROUND = 45


class Claim(NamedTuple):
    key: str
    """The value in its normal form, as `values_in` gives it."""
    written: str
    word: str
    """The whole word that holds it, such as ORD-5512 or $1,200."""
    before: str
    after: str
    argument: str = ""
    tool: str = ""
    """Set, with the argument's name, where the value is what a call passes."""

    @property
    def quoted(self) -> str:
        """The value among the words around it, for a reader to find it by."""
        return quote_around(self.before, self.word, self.after)


def claims(said: StepFacts) -> dict[str, Claim]:
    """What a step asserts, by value. A value that it passes to a tool counts as an argument."""
    text = spoken_text(said.step) if said.step.tool_calls else said.text
    if said.is_page:
        text = _METADATA.sub("", text)
    found = [
        claim._replace(tool=call.name) if claim.argument else claim
        for call in said.step.tool_calls
        for claim in _in_arguments("", call.arguments)
    ]
    return {claim.key: claim for claim in reversed([*found, *_in_prose(text)])}


def concluded(said: StepFacts) -> list[str]:
    """The values of a run's last word: those on the line that gives the answer, if one does."""
    if answers := _ANSWER.findall(said.text):
        return list(dict.fromkeys(claim.key for claim in _in_prose(answers[-1])))
    stated = {} if said.is_page else claims(said)
    return [key for key in said.values if key in stated]


def quote_around(before: str, word: str, after: str) -> str:
    """`word` with as many whole words of its line or sentence as a short quotation takes."""
    lead = re.split(r"\n|\\n|[.!?] ", before[-_AROUND:])[-1]
    if len(lead) == _AROUND:
        lead = f"…{lead.partition(' ')[2]}"
    rest = re.split(r"\n|\\n|(?<=[.!?]) ", after[:_AROUND])[0]
    if len(rest) == _AROUND:
        rest = f"{rest.rpartition(' ')[0]}…"
    words = f"{lead}{word}{rest}".replace("**", "").lstrip(" #*-")
    return f'"{one_line(words, 150)}"'


def _in_arguments(name: str, value: Any, depth: int = 0) -> Iterator[Claim]:
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else ((name, item) for item in value)
        for key, item in items if depth < 8 else ():
            yield from _in_arguments(str(key), item, depth + 1)
    elif " " in (text := str(value)):
        yield from () if name in _CODE else _in_prose(text)
    elif not _SETTING.search(name):
        # However random an id looks, a tool that is sent one that nobody gave will miss.
        yield from (claim._replace(argument=name) for claim in _in_prose(text, with_tokens=True))


def _in_prose(text: str, *, with_tokens: bool = False) -> Iterator[Claim]:
    text = _MARKUP.sub(lambda markup: "\n" if "\n" in markup[0] else " ", text)
    for found in _WORD.finditer(text):
        word = found[0].rstrip(".,;:!?")
        if word.isalpha() or len(word) > _LONGEST_WORD or not (values := values_in(word)):
            continue
        if _ADDRESS.search(word) or _DATE_OR_VERSION.search(word):
            continue
        if not with_tokens and "@" not in word and _is_opaque(word):
            continue
        start, end = found.start(), found.start() + len(word)
        before, after = text[max(0, start - _AROUND) : start], text[end : end + _AROUND]
        if not (_LABEL.search(before) or _STATUS.match(word + after)):
            yield from (Claim(key, written, word, before, after) for key, written in values.items())


def _is_opaque(word: str) -> bool:
    """Whether a word is a hash, a token or a name such as utf-8, and no figure or reference."""
    return bool(_TOKEN.fullmatch(word) or _NAME.fullmatch(word))
