"""What dover writes is read by the real clients, and what they send is read by dover."""

import asyncio
import json

import anthropic
import openai
import pytest
from pydantic import BaseModel

from dover.trace.prompt import Reply, ToolCall, Usage
from dover.trace.wire import render_reply, sse
from tests.support.server import Drop, Failure

TEXT = 'Déjà "vu"\n\ndata: [DONE]\u2028🙂'
REPLY = Reply(
    text=TEXT,
    tool_calls=[
        ToolCall(name="Refund", arguments={"amount": 40}),
        ToolCall(name="Refund", arguments={"amount": 2}),
    ],
    usage=Usage(input=11, output=7),
)
AMOUNTS = [{"amount": 40}, {"amount": 2}]
ASK = [{"role": "user", "content": "hi"}]

both_ways = pytest.mark.parametrize("streamed", [False, True], ids=["whole", "streamed"])


class Refund(BaseModel):
    """Pays money back."""

    amount: int


@both_ways
def test_openai_reads_a_chat_completion(server, streamed):
    server.script = lambda call: REPLY
    request = {"model": "m", "messages": ASK, "tools": [openai.pydantic_function_tool(Refund)]}
    with openai.OpenAI(_strict_response_validation=True) as client:
        if streamed:
            options = {"include_usage": True}
            with client.chat.completions.stream(**request, stream_options=options) as stream:
                completion = stream.get_final_completion()
        else:
            completion = client.chat.completions.parse(**request)
    (choice,) = completion.choices
    assert (choice.message.content, choice.finish_reason) == (TEXT, "tool_calls")
    assert [call.function.parsed_arguments.amount for call in choice.message.tool_calls] == [40, 2]
    assert len({call.id for call in choice.message.tool_calls}) == 2
    assert completion.usage.total_tokens == 18


@both_ways
def test_openai_reads_a_response(server, streamed):
    server.script = lambda call: REPLY
    request = {"model": "m", "input": "hi", "tools": [openai.pydantic_function_tool(Refund)]}
    with openai.OpenAI(_strict_response_validation=True) as client:
        if streamed:
            with client.responses.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = client.responses.parse(**request)
    assert response.output_text == TEXT
    assert [item.parsed_arguments.amount for item in response.output[1:]] == [40, 2]
    assert len({item.call_id for item in response.output[1:]}) == 2
    assert response.usage.total_tokens == 18


@both_ways
def test_anthropic_reads_a_message(server, streamed):
    server.script = lambda call: REPLY
    request = {"model": "m", "messages": ASK, "max_tokens": 9}
    with anthropic.Anthropic(_strict_response_validation=True) as client:
        if streamed:
            with client.messages.stream(**request) as stream:
                message = stream.get_final_message()
        else:
            message = client.messages.create(**request)
    assert (message.content[0].text, message.stop_reason) == (TEXT, "tool_use")
    assert [block.input for block in message.content[1:]] == AMOUNTS
    assert (message.usage.input_tokens, message.usage.output_tokens) == (11, 7)


def test_structured_output_is_parsed_and_its_schema_is_seen(server):
    server.script = lambda call: '{"amount": 40}'
    with openai.OpenAI() as client, anthropic.Anthropic() as claude:
        chat = client.chat.completions.parse(model="m", messages=ASK, response_format=Refund)
        response = client.responses.parse(model="m", input="hi", text_format=Refund)
        message = claude.messages.parse(model="m", messages=ASK, max_tokens=9, output_format=Refund)
    parsed = [chat.choices[0].message.parsed, response.output_parsed, message.parsed_output]
    assert parsed == [Refund(amount=40)] * 3
    assert (chat.choices[0].finish_reason, message.stop_reason) == ("stop", "end_turn")
    assert [call.prompt.output_schema["required"] for call in server.calls] == [["amount"]] * 3


@both_ways
@pytest.mark.parametrize("wire", ["chat", "responses", "anthropic"])
def test_langchain_holds_a_conversation(server, wire, streamed):
    from langchain_anthropic import ChatAnthropic
    from langchain_core.messages import ToolMessage
    from langchain_openai import ChatOpenAI

    options = {"model": "m", "streaming": streamed, "stream_usage": True}
    if wire == "anthropic":
        model = ChatAnthropic(**options, max_tokens=9)
    else:
        model = ChatOpenAI(**options, use_responses_api=wire == "responses")
    model = model.bind_tools([Refund])
    server.script = lambda call: "" if call.results else REPLY

    history = [("system", "Be kind."), ("user", "hi")]
    reply = model.invoke(history)
    results = [ToolMessage("paid", tool_call_id=call["id"]) for call in reply.tool_calls]
    assert model.invoke([*history, reply, *results]).text == ""

    assert reply.text == TEXT
    assert [call["args"] for call in reply.tool_calls] == AMOUNTS
    assert reply.usage_metadata["total_tokens"] == 18
    call = server.calls[-1]
    assert (call.wire, call.streamed, call.system) == (wire, streamed, "Be kind.")
    assert [(tool.name, tool.parameters["required"]) for tool in call.prompt.tools] == [
        ("Refund", ["amount"])
    ]
    _, _, said, *paid = call.prompt.messages
    assert (said.text, [made.arguments for made in said.tool_calls]) == (TEXT, AMOUNTS)
    assert [(result.role, result.call_id) for result in paid] == [
        ("tool", made.id) for made in said.tool_calls
    ]


@both_ways
def test_autogen_reads_a_chat_completion(server, streamed):
    from autogen_core.models import UserMessage
    from autogen_ext.models.openai import OpenAIChatCompletionClient

    async def ask():
        client = OpenAIChatCompletionClient(model="gpt-4o-2024-08-06")
        messages = [UserMessage(content="hi", source="user")]
        try:
            if streamed:
                return [item async for item in client.create_stream(messages)][-1]
            return await client.create(messages)
        finally:
            await client.close()

    server.script = lambda call: REPLY
    result = asyncio.run(ask())
    assert (result.thought, result.finish_reason) == (TEXT, "function_calls")
    assert [json.loads(call.arguments) for call in result.content] == AMOUNTS


def test_custom_tools_legacy_functions_and_several_choices_are_answered_in_kind(server):
    server.script = lambda call: ToolCall(name="sql", arguments="SELECT 1", id="kept")
    with openai.OpenAI(_strict_response_validation=True) as client:
        create = client.chat.completions.create
        custom = create(
            model="m", messages=ASK, tools=[{"type": "custom", "custom": {"name": "sql"}}]
        )
        legacy = create(model="m", messages=ASK, functions=[{"name": "sql"}], n=2)
        tools = [{"type": "custom", "name": "sql"}]
        with client.responses.stream(model="m", input="hi", tools=tools) as stream:
            (item,) = stream.get_final_response().output
    assert custom.choices[0].message.tool_calls[0].custom.input == "SELECT 1"
    assert [choice.message.function_call.name for choice in legacy.choices] == ["sql", "sql"]
    assert (item.input, item.call_id) == ("SELECT 1", "kept")


def test_a_usage_chunk_is_sent_only_to_a_client_that_asked():
    *chunks, _ = sse.read(render_reply("chat", REPLY, "{}", streamed=True))
    assert all(chunk["choices"] for chunk in chunks)


def test_the_server_fails_and_hangs_up_on_cue(server):
    answers = iter([Failure(429), Drop(), Drop(during="half of this"), "ok"])
    server.script = lambda call: next(answers)
    with openai.OpenAI(max_retries=0) as client:
        for error in (openai.RateLimitError, openai.APIConnectionError, openai.APIConnectionError):
            with pytest.raises(error):
                client.chat.completions.create(model="m", messages=ASK)
        assert client.responses.create(model="m", input="hi").output_text == "ok"
        server.close()
        with pytest.raises(openai.APIConnectionError):
            client.models.list()


def test_the_server_embeds_and_lists_models(server):
    with openai.OpenAI() as client:
        a, b, again = client.embeddings.create(model="e", input=["a", "b", "a"]).data
        assert [model.id for model in client.models.list()] == ["scripted"]
    assert a.embedding == again.embedding != b.embedding
    assert (len(server.calls), len(server.embeddings)) == (0, 1)


def test_without_the_server_a_client_goes_nowhere():
    client = openai.OpenAI(api_key="none", max_retries=0)
    assert (client.base_url.scheme, client.base_url.host) == ("no-server-fixture", "127.0.0.1")
