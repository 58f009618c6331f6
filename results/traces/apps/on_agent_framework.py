"""Apps on Microsoft Agent Framework. Some use the Responses API, and some Chat Completions."""

from agent_framework import Agent
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from agent_framework.orchestrations import SequentialBuilder
from shop import MODEL, TOOLS, Decision, find_order, refund

KEYS = {"stream": "config: {stream: true}"}


def agent(name, tools, chat=True, more="", **options):
    client = (OpenAIChatCompletionClient if chat else OpenAIChatClient)(model=MODEL)
    options |= {"store": False}
    return Agent(
        client, f"You are the {name}.{more}", name=name, tools=tools, default_options=options
    )


def loop():
    return agent("clerk", TOOLS["loop"], chat=False)


def parallel():
    return agent("clerk", TOOLS["parallel"])


def types():
    return agent("clerk", TOOLS["types"])


def error():
    return agent("clerk", TOOLS["error"])


def team():
    members = [agent("planner", [find_order]), agent("clerk", [refund])]
    return SequentialBuilder(participants=members).build()


def delegate():
    return agent("clerk", [agent("assessor", [find_order]).as_tool(), refund])


def structured():
    return agent("clerk", TOOLS["structured"], response_format=Decision)


def stream():
    return agent("clerk", TOOLS["stream"], chat=False)


def thread():
    return agent("clerk", TOOLS["thread"])


async def converse(app, thread_id, streamed):
    if not isinstance(app, Agent):

        async def run(text):
            return (await app.run(text)).get_outputs()[-1].messages[-1].text

        return run
    session = app.create_session(session_id=thread_id)

    async def say(text):
        if streamed:
            return (await app.run(text, session=session, stream=True).get_final_response()).text
        return (await app.run(text, session=session)).text

    return say
