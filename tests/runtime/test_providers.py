"""The SDKs' wire formats, streams, retries and outages."""

import threading

import pytest

from dover.errors import BadInput
from dover.trace import wire
from dover.trace.model import Fork, Instructions
from dover.trace.store import Store
from tests.runtime.desk import CLIENT, DESK, model
from tests.support.apps import executions, record, replay, story, write_app
from tests.support.server import Drop, Failure, Raw, Reply

ONE_CALL = CLIENT + "app = lambda task: ask('Be brief.', task).content"

SDKS = """
import anthropic, openai

def said(task):
    return {"model": "m", "messages": [{"role": "user", "content": task}]}

def chat_stream(task):
    chunks = openai.OpenAI().chat.completions.create(**said(task), stream=True)
    return "".join(c.choices[0].delta.content or "" for c in chunks if c.choices)

async def chat_async_stream(task):
    async with openai.AsyncOpenAI().chat.completions.stream(**said(task)) as stream:
        return (await stream.get_final_completion()).choices[0].message.content

def responses(task):
    return openai.OpenAI().responses.create(model="m", input=task).output_text

def responses_stream(task):
    with openai.OpenAI().responses.stream(model="m", input=task) as stream:
        return stream.get_final_response().output_text

def azure(task):
    origin = os.environ["ANTHROPIC_BASE_URL"]
    key = os.environ["OPENAI_API_KEY"]
    client = openai.AzureOpenAI(azure_endpoint=origin, api_version="2024-10-21", api_key=key)
    return client.chat.completions.create(**said(task)).choices[0].message.content

async def messages(task):
    reply = await anthropic.AsyncAnthropic().messages.create(**said(task), max_tokens=9)
    return reply.content[0].text

def messages_stream(task):
    with anthropic.Anthropic().messages.stream(**said(task), max_tokens=9) as stream:
        return "".join(stream.text_stream)
"""


@pytest.mark.parametrize(
    "name",
    [
        *("chat_stream", "chat_async_stream", "responses", "responses_stream", "azure"),
        *("messages", "messages_stream"),
    ],
)
def test_each_wire_is_recorded_served_edited_and_instructed(server, name):
    server.script = lambda call: f"two words {call.system}".strip()
    path = write_app(SDKS, app=f"app.py:{name}")
    run = record(path)
    assert (run.output, story(run)[1:]) == ("two words", [("app", "model", "two words")])
    assert replay(path, run).output == "two words"
    assert replay(path, run, Fork(step=1, text='a "new" reply')).output == 'a "new" reply'
    assert len(server.calls) == 1
    told = Fork(step=1, instructions=Instructions(agent="app", text="kindly"))
    assert replay(path, run, told).output == "two words kindly"


@pytest.mark.parametrize("stream", [False, True])
def test_calls_give_their_connection_back_to_the_pool(server, stream):
    source = f"""
import httpx2
ONE = {{"limits": httpx2.Limits(max_connections=1), "timeout": httpx2.Timeout(60, pool=1)}}

async def app(task):
    plain = openai.OpenAI(http_client=httpx2.Client(**ONE), max_retries=0)
    other = openai.AsyncOpenAI(http_client=httpx2.AsyncClient(**ONE), max_retries=0)
    for _ in range(2):
        list(plain.chat.completions.create(**said(task), stream={stream}))
        reply = await other.chat.completions.create(**said(task), stream={stream})
        if {stream}:
            [chunk async for chunk in reply]
"""
    run = record(write_app(SDKS + source))
    assert (run.error, len(server.calls)) == (None, 4)


def test_a_stream_that_the_app_abandons_is_still_a_step(server):
    server.script = lambda call: "first second third"
    path = write_app(
        SDKS
        + """
def app(task):
    for chunk in openai.OpenAI().chat.completions.create(**said(task), stream=True):
        if text := chunk.choices[0].delta.content:
            return text
"""
    )
    run = record(path)
    assert (replay(path, run).output, len(server.calls)) == (run.output, 1)
    assert run.steps[1].text.startswith(run.output)


FLOWING = """
def app(task):
    for _ in openai.OpenAI(max_retries=0).chat.completions.create(**said(task), stream=True):
        ran("chunk")

async def twin(task):
    client = openai.AsyncOpenAI(max_retries=0)
    async for _ in await client.chat.completions.create(**said(task), stream=True):
        ran("chunk")
"""


@pytest.mark.parametrize("name", ["app", "twin"])
def test_a_stream_reaches_the_app_as_it_flows(server, name):
    # This one never ends, so the app would see none of it if dover waited for the whole.
    server.script = lambda call: Drop(during="word " * 20)
    run = record(write_app(SDKS + FLOWING, app=f"app.py:{name}"))
    assert (run.problem, len(run.steps), "chunk" in executions()) == ("outage", 2, True)


def test_embeddings_are_served_like_a_tool_that_needs_no_policy(server):
    embed = "app = lambda task: client.embeddings.create(model='e', input=task).data[0].embedding"
    path = write_app(CLIENT + embed)
    run = record(path)
    assert story(run)[1] == ("app", "tool", "[1 vectors]")
    assert (replay(path, run).output, len(server.embeddings)) == (run.output, 1)
    assert replay(path, run, Fork(step=0, text="other"), consent=False).output != run.output


@pytest.mark.parametrize(
    "troubles",
    [[Failure(500), Failure(503)], [Drop()], [Failure(429)] * 6],
    ids=["500", "dropped", "more 429s than the SDK retries"],
)
def test_retries_are_one_step_and_no_failure(server, troubles):
    left = list(troubles)
    server.script = lambda call: left.pop() if left else "refunded 40."
    path = write_app(ONE_CALL)
    run = record(path)
    assert (run.status, len(run.steps), len(server.calls)) == ("passed", 2, len(troubles) + 1)
    assert replay(path, run).status == "passed"


@pytest.mark.parametrize(
    "failure",
    [Failure(500), Failure(401), Failure(429, body={"error": {"code": "insufficient_quota"}})],
    ids=["500", "401", "no quota"],
)
def test_an_outage_is_no_failure_of_the_app(server, failure):
    server.script = lambda call: failure
    run = record(write_app(ONE_CALL))
    assert (run.status, run.problem, run.traceback) == ("error", "outage", None)
    assert f"HTTP {failure.status}" in run.error


def test_an_endpoint_that_is_down_is_an_outage_even_if_the_app_swallows_it(server):
    server.close()
    path = write_app(
        CLIENT.replace("OpenAI()", "OpenAI(max_retries=0)")
        + """
def app(task):
    try:
        return ask("Be brief.", task).content
    except Exception:
        return "sorry"
"""
    )
    assert record(path).problem == "outage"


def test_a_request_that_the_provider_rejects_is_a_failure_that_replays(server):
    server.script = lambda call: Failure(400, body="too long")
    path = write_app(ONE_CALL)
    run = record(path)
    assert (run.status, run.error[:15]) == ("failed", "BadRequestError")
    assert (replay(path, run).error, len(server.calls)) == (run.error, 1)
    assert replay(path, run, Fork(step=1, text="refunded 40.")).status == "passed"


def test_an_edit_that_the_provider_will_not_take_back_is_not_evidence(server):
    server.script = model
    run = record(path := write_app(DESK))
    server.script = lambda call: Failure(400, body="no signature")
    fork = replay(path, run, Fork(step=2, text='refund({"amount": 40})'))
    assert (fork.problem, "no signature" in fork.error) == ("blocked", True)
    assert replay(path, run, Fork(step=2)).status == "failed"


def test_a_mistyped_output_key_loses_no_paid_call(server):
    source = CLIENT + "app = lambda task: {'answer': ask('Be brief.', task).content}"
    with pytest.raises(BadInput, match=r"Did you mean 'answer'.*kept as run"):
        record(write_app(source, output="anser"))
    again = replay(write_app(source, output="answer"), Store().find("last"))
    assert (again.output, len(server.calls)) == ("ok", 1)


@pytest.mark.slow
def test_a_model_that_never_answers_is_an_outage(server):
    over = threading.Event()
    server.script = lambda call: over.wait(60) and "late"
    try:
        run = record(write_app(ONE_CALL, timeout=4))
    finally:
        over.set()
    assert (run.problem, "gave no answer" in run.error) == ("outage", True)


CHAINED = """
import openai

def app(task):
    previous = openai.omit
    for words in (task, "Go on.", "And then?"):
        options = {"model": "m", "input": words, "previous_response_id": previous}
        with openai.OpenAI().responses.stream(**options) as stream:
            previous = stream.get_final_response().id
    return previous
"""


@pytest.mark.slow
def test_an_edited_response_is_spelled_out_since_the_provider_never_kept_it(server):
    def provider(call):
        if not call.body.get("previous_response_id", "resp_kept").startswith("resp_kept"):
            return Failure(400, body="Previous response not found.")
        body = wire.render_reply("responses", Reply(text="Said."), call.raw, streamed=True)
        return Raw(body.replace("resp_dover", "resp_kept"))

    server.script = provider
    path = write_app(CHAINED, task="Begin.")
    run = record(path)
    fork = replay(path, run, Fork(step=1, text="First."))
    assert fork.error is None
    assert server.calls[3].text == "Begin.\nFirst.\nGo on."
    assert "previous_response_id" not in server.calls[3].body
    assert server.calls[4].text == "And then?"

    assert replay(path, fork, Fork(step=2, text="Second.")).error is None
    assert server.calls[5].text == "Begin.\nFirst.\nGo on.\nSecond.\nAnd then?"

    assert replay(path, run, Fork(step=2, text="Second.")).error is None
    assert server.calls[6].text == "Go on.\nSecond.\nAnd then?"
    assert (
        server.calls[6].body["previous_response_id"] == server.calls[1].body["previous_response_id"]
    )


def test_a_conversation_that_the_provider_keeps_is_warned_of(server):
    source = (
        "app = lambda task: client.responses.create(model='m', input=task, conversation='c').id"
    )
    [note] = record(write_app(CLIENT + source)).notes
    assert (note.kind, "`conversation`" in note.text) == ("state", True)
