from fractions import Fraction

import pytest

from dover.checks import describe, evaluate, expected_texts, status_of
from dover.checks.numbers import answer_in
from dover.scenario import Check
from dover.trace.model import CheckResult, Run, Step

WORD = {"ignore_case": True, "whole_words": True}


def result(kind, value, options=None, **run):
    return evaluate([Check(kind=kind, value=value, **options or {})], Run(id="r", **run))[0]


@pytest.mark.parametrize(
    ("kind", "value", "options", "passes", "fails"),
    [
        ("equals", "007", {}, [" 007\n"], ["7", "007."]),
        ("equals", "Café", {"ignore_case": True}, ["CAFE\u0301"], ["cafe"]),
        ("equals", "", {}, ["\n"], ["x"]),
        ("contains", "refunded 40.", {}, ["I refunded\u202f40."], ["Refunded 40.", "refunded 400"]),
        ("contains", "a\nb\n", {}, ["a\r\nb"], ["a b"]),
        ("contains", "no", WORD, ["No, never."], ["I know", "Noël"]),
        ("contains", "北京", WORD, ["首都是北京市"], ["上海"]),
        ("regex", r"^\d+$", {}, ["42\n"], ["42 kg"]),
        ("number", "40", {}, ["So $40.00.", "4, then 40"], ["400", "-40", "40, then 4", "none"]),
        ("number", "0.3", {}, ["0.30000000000000004"], ["0.3001"]),
        ("number", "10" * 8, {}, ["10" * 8], ["10" * 7 + "11"]),
        ("number", "3.14", {"tolerance": 0.01}, ["3.15"], ["3.151"]),
        (
            "json",
            {"a": {"b": [1, 2]}},
            {},
            ['{"a": {"b": [1, 2.0]}, "c": 3}', 'See [1]:\n```json\n{"a": {"b": [1, 2]}}\n```'],
            ['{"a": {"b": [2, 1]}}', '{"a": {"b": [true, 2]}}', '{"x": {"a": {"b": [1, 2]}}', "a"],
        ),
    ],
)
def test_checks_of_the_output(kind, value, options, passes, fails):
    for output in passes:
        assert result(kind, value, options, output=output).passed is True, output
    for output in fails:
        failed = result(kind, value, options, output=output)
        assert failed.passed is False, output
        assert failed.message


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("It costs $1,234.50.", "1234.5"),
        ("Es sind 1.234,50 Euro", "1234.5"),
        ("about 2,5", "2.5"),
        ("1, 2, 3", "3"),
        ("pages 3-7", "7"),
        ("a loss of -$5", "-5"),
        ("3/4 of it", "0.75"),
        ("1.5e3", "1500"),
        ("The answer is 6 * 7 = 42. I checked 3 times.", "42"),
        ("**Answer:** 42 (6 * 7)", "42"),
        ("The answer is 5. No, the answer is 6, in 2 ways", "6"),
        (r"\boxed{1{,}000} after 2 tries", "1000"),
        ("#### 18\nin 2 steps", "18"),
        ("12 by agent_2", "12"),
    ],
)
def test_the_number_that_a_text_answers(text, answer):
    assert answer_in(text) == Fraction(answer)


def test_tool_called():
    calls = [{"n": 4}, {"n": 40, "to": "Ann"}]
    steps = [
        Step(index=n, agent="a", kind="tool", name="pay", text="ok", arguments=arguments)
        for n, arguments in enumerate(calls)
    ]
    assert result("tool_called", "pay", {"arguments": {"n": 40}}, steps=steps).passed
    wrong = result("tool_called", "pay", {"arguments": {"n": 5}}, steps=steps)
    assert (wrong.passed, wrong.message) == (False, "pay was called, but arguments.n is 40, not 5.")
    assert "The tools called: pay" in result("tool_called", "mail", steps=steps).message


def test_a_call_that_was_only_asked_for_does_not_count():
    asked = Step(index=0, agent="a", kind="model", text="", tool_calls=[{"name": "pay", "id": "1"}])
    assert result("tool_called", "pay", steps=[asked]).passed is False


def test_exit_code():
    assert result("exit_code", 3, exit_code=3).passed
    assert result("exit_code", 0, exit_code=3).passed is False
    assert result("exit_code", 0, error="ValueError").passed is False


@pytest.mark.parametrize(
    ("passed", "status"),
    [([True], "passed"), ([True, None], "unchecked"), ([None, False], "failed"), ([], "unchecked")],
)
def test_could_not_check_is_no_pass_and_no_failure(passed, status):
    assert status_of([CheckResult(check="c", passed=one) for one in passed]) == status


def test_python_results_keep_their_places():
    function = Check(kind="python", value="a.py:f")
    checks = [function, Check(kind="equals", value=""), function]
    results = evaluate(checks, Run(id="r"), in_app=[CheckResult(check="f", passed=False)])
    assert [one.passed for one in results] == [False, True, None]


def test_what_the_checks_give_away():
    checks = [
        Check(kind="json", value={"a": [1, "x"]}),
        Check(kind="regex", value=r"\d+"),
        Check(kind="tool_called", value="pay", arguments={"n": 40}),
    ]
    assert expected_texts(checks) == ["1", "x", "40"]
    assert describe(checks).endswith('This tool must be called: pay with {"n": 40}')
