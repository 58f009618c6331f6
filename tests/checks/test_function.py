import asyncio
import re
import sys

import pytest

from dover.checks import call_check
from dover.scenario import Check
from dover.trace.model import Run


def asserts(output):
    assert output == "40"


async def asserts_later(output):
    await asyncio.sleep(0)
    assert output == "40"


def falls_through(output):
    if output == "40":
        return True
    return None


def call(function, output="40"):
    check = Check(kind="python", value="checks.py:f")
    return asyncio.run(
        call_check(check, function, output=output, task="pay", result={"n": 40}, run=Run(id="r"))
    )


@pytest.mark.parametrize(
    "function",
    [
        asserts,
        asserts_later,
        falls_through,
        lambda answer: answer == "40",
        lambda output: re.search("40", output),
        lambda output: (output == "40", "Wrong."),
        lambda task, result, output, steps: (task, result["n"], steps) == ("pay", int(output), []),
        lambda **given: given["output"] == "40",
    ],
)
def test_ways_to_pass_and_fail(function):
    assert call(function, "40").passed is True
    assert call(function, "4").passed is False


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda: 1 / 0, "ZeroDivisionError"),
        (lambda: sys.exit(1), "SystemExit"),
        (lambda: "Wrong amount", "Return a bool"),
        (lambda output, db: True, "asks for 'db'"),
    ],
)
def test_a_broken_check_could_not_check(function, words):
    result = call(function)
    assert result.passed is None
    assert words in result.message
