"""Reading and changing bodies as providers and their imitators write them."""

import json

import pytest

from dover.trace import wire
from dover.trace.prompt import Message, Prompt, Reply, ToolCall, ToolSpec, Usage

WIRES = ["chat", "responses", "anthropic", "gemini", "converse", "invoke", "ollama"]
CALL = ToolCall(name="refund", arguments={"amount": 40}, id="c1")
REPLY = Reply(
    text="Déjà\u2028vu\n\ndata: [DONE]", tool_calls=[CALL], usage=Usage(input=5, output=3)
)
USAGE = '{"stream_options": {"include_usage": true}}'
USER = {"role": "user", "content": "Be kind. Refund me."}


def stream(*events):
    return "".join(f"data: {json.dumps(event)}\r\n\r\n" for event in events)


def test_the_model_of_an_azure_call_is_its_deployment():
    assert wire.model_name("/openai/deployments/d/chat/completions?api-version=1", "{}") == "d"


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("/openai/deployments/d/chat/completions?api-version=1", "chat"),
        ("/v1/responses/", "responses"),
        ("/v1/messages?beta=true", "anthropic"),
        ("/publishers/anthropic/models/claude:streamRawPredict", "anthropic"),
        ("/v1beta/models/gemini-3-flash:streamGenerateContent?alt=sse", "gemini"),
        ("/model/arn%3Aaws%3Abedrock%3A%3Aprofile%2Fp/converse-stream", "converse"),
        ("/model/anthropic.claude-v1%3A0/invoke", "invoke"),
        ("/api/generate", "ollama"),
        ("/v1beta/models/gemini-3-flash:countTokens", None),
        ("/v1/messages/count_tokens", None),
        ("/mail/messages", None),
        ("/v1/embeddings", None),
    ],
)
def test_a_path_names_its_wire(path, name):
    assert wire.detect(path) == name


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("name", WIRES)
def test_a_reply_reads_back_and_half_of_one_is_incomplete(name, streamed):
    body = wire.render_reply(name, REPLY, USAGE, streamed=streamed)
    assert wire.parse_reply(name, body) == REPLY
    assert wire.parse_reply(name, body) == REPLY
    assert wire.is_complete(name, body)
    assert not wire.is_complete(name, body[: len(body) // 2])


@pytest.mark.parametrize("name", WIRES)
def test_a_stream_that_broke_keeps_its_text_and_is_incomplete(name):
    body = wire.render_reply(name, Reply(text="so far"), "{}", streamed=True)
    if name == "gemini":  # Its only chunk is also its last.
        body = stream({"candidates": [{"content": {"parts": [{"text": "so far"}]}}]}, {})
    torn = body[: body.index("\n", body.index("so far"))] + '\n\ndata: {"ty'
    assert wire.parse_reply(name, torn).text == "so far"
    assert not wire.is_complete(name, torn)
    error = '{"error": "overloaded"}' if name == "ollama" else "event: error\ndata: overloaded\n\n"
    assert not wire.is_complete(name, body + error)
    assert not wire.is_complete(name, '{"error": {"message": "overloaded"}}')


def test_streamed_calls_are_joined_even_if_all_are_numbered_zero():
    pieces = [
        {"id": "a", "function": {"name": "f", "arguments": '{"x"'}},
        {"function": {"arguments": ": 1}"}},
        {"id": "b", "function": {"name": "g", "arguments": "not json"}},
    ]
    body = stream(*({"choices": [{"delta": {"tool_calls": [{"index": 0, **p}]}}]} for p in pieces))
    reply = wire.parse_reply("chat", f": keep-alive\n\n{body}")
    assert str(reply) == 'f({"x": 1})\ng("not json")'


def test_thinking_is_left_out_and_cached_tokens_are_counted():
    blocks = [{"type": "thinking", "thinking": "hm"}, *({"type": "text", "text": t} for t in "ab")]
    usage = {"input_tokens": 1, "cache_read_input_tokens": 20, "output_tokens": 2}
    body = json.dumps({"content": blocks, "usage": usage})
    assert wire.parse_reply("anthropic", body) == Reply(
        text="ab", usage=Usage(input=21, output=2, cache_read=20)
    )


def test_a_prompt_reads_back():
    prompt = Prompt(
        model="m",
        messages=[
            Message(role="system", text="Be kind."),
            Message(role="assistant", name="al", tool_calls=[CALL]),
            Message(role="tool", text="paid", call_id="c1"),
        ],
        tools=[ToolSpec(name="refund", description="Pays.", parameters={"type": "object"})],
        output_schema={"type": "object"},
    )
    assert wire.parse_prompt("chat", wire.render_prompt(prompt)) == prompt


@pytest.mark.parametrize(
    "junk", [None, 7, "text", [None, 7, {"type": 7, "content": {}}], {"a": []}]
)
@pytest.mark.parametrize("name", WIRES)
def test_readers_skip_what_they_do_not_understand(name, junk):
    keys = "messages input system instructions tools choices output content usage delta response"
    keys += " contents candidates systemInstruction toolConfig message format start"
    for body in (json.dumps(dict.fromkeys(keys.split(), junk)), json.dumps(junk), "[" * 2000):
        assert wire.parse_prompt(name, body).model is None
        assert wire.parse_reply(name, body).tool_calls == []
        assert wire.parse_reply(name, f"data: {body}\n\n").usage.total == 0
        assert not wire.wants_stream(body)


KIND, ASK = {"text": "Be kind."}, {"text": USER["content"]}
PARTS = [{"type": "text", "text": "Be kind.", "cache_control": {"type": "ephemeral"}}]


@pytest.mark.parametrize(
    ("name", "request_"),
    [
        ("chat", {"messages": [USER, {"role": "developer", "content": "Be kind."}]}),
        ("chat", {"messages": [{"role": "system", "content": PARTS}, USER]}),
        ("responses", {"instructions": "Be kind.", "input": USER["content"]}),
        ("responses", {"input": [{"role": "system", "content": "Be kind."}, USER]}),
        ("anthropic", {"system": "Be kind.", "messages": [USER]}),
        ("anthropic", {"system": PARTS, "messages": [USER]}),
        ("gemini", {"systemInstruction": {"parts": [KIND]}, "contents": [{"parts": [ASK]}]}),
        ("gemini", {"system_instruction": {"parts": [KIND]}, "contents": [{"parts": [ASK]}]}),
        ("converse", {"system": [KIND], "messages": [{"role": "user", "content": [ASK]}]}),
        ("ollama", {"messages": [{"role": "system", "content": "Be kind."}, USER]}),
        ("ollama", {"system": "Be kind.", "prompt": USER["content"]}),
    ],
)
def test_instructions_are_added_or_replaced_and_nothing_else_changes(name, request_):
    body = json.dumps(request_)

    def after(text, replace=None):
        return json.loads(wire.instruct(name, body, text, replace))

    def expected(new):
        return json.loads(body.replace('"Be kind."', json.dumps(new)))

    assert after("Check.") == expected("Be kind.\n\nCheck.")
    assert after("firm", "kind") == expected("Be firm.")
    assert after("Pay", "Refund") == json.loads(body.replace("Refund", "Pay"))
    assert wire.instruct(name, body, "x", "absent") == body


@pytest.mark.parametrize("name", WIRES)
def test_an_agent_with_no_instructions_is_given_some(name):
    special = {
        "responses": {"input": [USER]},
        "gemini": {"contents": [{"parts": [ASK]}]},
        "converse": {"messages": [{"role": "user", "content": [ASK]}]},
    }
    body = json.dumps(special.get(name, {"messages": [USER]}))
    prompt = wire.parse_prompt(name, wire.instruct(name, body, "Check."))
    assert [message.text for message in prompt.messages] == ["Check.", USER["content"]]
