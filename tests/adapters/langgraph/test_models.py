"""Providers, models that use no HTTP, caches and tracing."""

import pytest

from dover.trace.model import Fork, Instructions
from tests.adapters.langgraph.graphs import DESK, STORY, app, assert_replays
from tests.support.apps import executions, record, replay, sources, story

PROVIDERS = {
    "anthropic": "from langchain_anthropic import ChatAnthropic\nllm = ChatAnthropic(model='m')",
    "responses": "llm = ChatOpenAI(model='m', use_responses_api=True, streaming=True)",
    "azure": "from langchain_openai import AzureChatOpenAI\n"
    "origin = os.environ.pop('OPENAI_BASE_URL').removesuffix('/v1')\n"
    "llm = AzureChatOpenAI(azure_endpoint=origin, azure_deployment='d', api_version='2025-01-01')",
}


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.slow
def test_each_provider_is_recorded_and_edited(server, provider):
    path = app(PROVIDERS[provider], DESK)
    run = record(path)
    assert story(run) == STORY
    fixed = replay(path, run, Fork(step=2, text='refund({"amount": 40})'))
    assert (fixed.status, len(server.calls)) == ("passed", 4)


LOCAL = """
from functools import reduce
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult

def think(messages):
    ran("model")
    system, last = messages[0].text, messages[-1]
    if system.startswith("You plan"):
        return {"content": "Refund 40" if "Check" in system else "Refund 400"}
    if last.type == "tool":
        return {"content": f"Done: {last.text}"}
    call = {"name": "refund", "args": {"amount": int(last.text.split()[1])}, "id": "c1"}
    return {"content": "", "tool_calls": [call]}

class Local(BaseChatModel):
    _llm_type = property(lambda self: "local")

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(**think(messages)))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        reply = think(messages)
        text = reply.pop("content")
        yield ChatGenerationChunk(message=AIMessageChunk(text[:3], **reply))
        yield ChatGenerationChunk(message=AIMessageChunk(text[3:]))

llm = Local()
"""
WAYS = {
    "invoke": DESK,
    "stream": DESK.replace("llm.invoke(", "whole(")
    + "whole = lambda prompt: reduce(operator.add, llm.stream(prompt))",
    "events": DESK
    + """
graph = app
async def app(task):
    events = graph.astream_events({"messages": task}, include_types=["chat_model"])
    return "".join([e["data"]["chunk"].text async for e in events if "chunk" in e["data"]])
""",
}


@pytest.mark.parametrize("way", WAYS)
def test_a_model_with_no_http_is_served_edited_and_instructed(server, way):
    path = app(LOCAL, WAYS[way])
    run = record(path)
    assert story(run) == STORY
    assert_replays(path, run, server)
    assert replay(path, run, Fork(step=2, text='refund({"amount": 40})')).status == "passed"
    assert executions().count("model") == 4
    change = Instructions(agent="planner", text="Check it.")
    assert replay(path, run, Fork(step=1, instructions=change)).status == "passed"


def test_a_fake_model_keeps_its_place_in_its_list():
    path = app("""
        from langchain_core.language_models import FakeListChatModel, FakeListLLM
        llm = FakeListChatModel(responses=["one", "two"])
        plain = FakeListLLM(responses=["three", "four"])
        speak = lambda state: {"messages": [llm.invoke("x"), plain.invoke("y")]}
        app = chain(MessagesState, ("a", speak), ("b", speak))
    """)
    run = record(path)
    fork = replay(path, run, Fork(step=2))
    assert [step.text for step in fork.steps[1:]] == ["one", "three", "two", "four"]
    assert sources(fork)[2:] == ["served", "live", "live"]


def test_no_cache_stands_in_for_a_fresh_sample(server):
    path = app("""
        from langchain_core.caches import InMemoryCache
        from langchain_core.globals import set_llm_cache
        from langgraph.cache.sqlite import SqliteCache
        from langgraph.types import CachePolicy

        set_llm_cache(InMemoryCache())
        twice = lambda state: {"messages": [ask("Say", "x"), ask("Say", "x")]}
        graph = StateGraph(MessagesState).add_edge(START, "say")
        graph.add_node("say", twice, cache_policy=CachePolicy(key_func=lambda state: "same"))
        app = graph.compile(cache=SqliteCache(path="cache.db"))
    """)
    replay(path, record(path), Fork(step=1, resample=True))
    assert len(server.calls) == 4


def test_a_replay_sends_no_traces(server):
    path = app(
        DESK,
        """
        from langchain_core.tracers import LangChainTracer
        from langsmith import Client

        class Counted(Client):
            def request_with_retries(self, *args, **options):
                ran("trace")

        url = os.environ["OPENAI_BASE_URL"]
        client = Counted(url, api_key="k", auto_batch_tracing=False, info={"version": "1"})
        app = app.with_config(callbacks=[LangChainTracer(client=client)])
        """,
    )
    run = record(path)
    sent = executions().count("trace")
    replay(path, run, Fork(step=1, text="Refund 40"))
    assert executions().count("trace") == sent > 0


def test_a_fake_models_reply_is_edited_into_a_tool_call():
    path = app("""
        from langchain_core.language_models import GenericFakeChatModel
        llm = GenericFakeChatModel(messages=iter(["No."]))
        clerk = lambda state: {"messages": [llm.invoke(state["messages"])]}
        graph = StateGraph(MessagesState).add_node("clerk", clerk).add_edge(START, "clerk")
        graph.add_node("tools", ToolNode([refund])).add_conditional_edges("clerk", tools_condition)
        app = graph.compile()
    """)
    fixed = replay(path, record(path), Fork(step=1, text='refund({"amount": 40})'))
    assert fixed.status == "passed"
