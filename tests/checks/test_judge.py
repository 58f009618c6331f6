import pytest

from dover.checks.judge import judge
from tests.support.apps import record, write_app
from tests.support.debugging import chairs, model
from tests.support.server import Failure, ToolCall

RUBRIC = "It gives a total."


def test_like_runs_get_one_verdict(server):
    llm = model(server, {"reasoning": "It does.", "passed": True}, {"passed": False})
    assert judge(RUBRIC, chairs(), lambda: llm) == (True, "It does.")
    assert judge(RUBRIC, chairs(id="other"), lambda: llm) == (True, "It does.")
    assert judge(RUBRIC, chairs(output="No idea."), lambda: llm)[0] is False
    assert f'Rubric: "{RUBRIC}"' in server.calls[0].last


def test_it_sees_what_was_done_and_shortens_only_results(server):
    run = chairs()
    run.steps[2].arguments, run.steps[2].text = {"item": "chair"}, "A long catalogue. " * 2000
    llm = model(server, {"passed": True}, context=2048)
    assert judge("It looks the price up.", run, lambda: llm)[0] is True
    assert (
        'It called "price({\\"item\\": \\"chair\\"})", which gave: "A long' in server.calls[0].last
    )


@pytest.mark.parametrize(
    ("reply", "output", "why"),
    [
        (Failure(503), "777", "HTTP 503"),
        (Failure(401), "777", "refused the API key"),
        ("yes", "777", "unusable twice"),
        ({"passed": True}, "word " * 3000, "does not fit"),
    ],
    ids=["outage", "key", "malformed", "long"],
)
def test_trouble_with_the_model_is_neither_pass_nor_failure(server, reply, output, why):
    passed, message = judge(
        RUBRIC, chairs(output=output), lambda: model(server, reply, context=2048)
    )
    assert passed is None
    assert why in message


def test_without_a_model_it_cannot_check():
    passed, message = judge(RUBRIC, chairs(), lambda: None)
    assert passed is None
    assert "DOVER_MODEL" in message


# Its tool is no step, since nothing marks it.
LOOP = """
    import json
    from urllib.request import Request, urlopen

    def app(task):
        messages = [{"role": "user", "content": task}]
        while True:
            body = json.dumps({"model": "m", "messages": messages}).encode()
            with urlopen(Request(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)) as got:
                messages.append(reply := json.load(got)["choices"][0]["message"])
            if not reply.get("tool_calls") or task == "Give up.":
                return reply["content"] or ""
            for call in reply["tool_calls"]:
                result = f"Booked {call['function']['arguments'][-2]}."
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
"""


def test_it_sees_earlier_turns_and_the_tools_that_dover_does_not_hook(server):
    calls = [ToolCall(name="book", arguments={"at": hour}) for hour in (8, 9)]
    server.script = lambda call: "Done." if call.results else calls
    run = record(write_app(LOOP, task=None, turns=["Book two.", "Give up."]))
    llm = model(server, {"passed": True})
    judge(RUBRIC, run, lambda: llm)
    assert server.calls[-1].last.replace('\\"', "").splitlines()[3:-1] == [
        '- It called "book({at: 8})", which gave: "Booked 8."',
        '- It called "book({at: 9})", which gave: "Booked 9."',
        '- It ended that turn by saying: "Done."',
        '- The user\'s next turn: "Give up."',
        '- It asked for "book({at: 8})", and no result was recorded: ""',
        '- It asked for "book({at: 9})", and no result was recorded: ""',
    ]
