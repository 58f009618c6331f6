"""Apps on Pydantic AI. Some use the Responses API, and some Chat Completions."""

import functools

from pydantic_ai import Agent, ModelRetry, RunContext
from shop import MODEL, TOOLS, Decision, find_order, refund, track

KEYS = {"stream": "config: {stream: true}"}


def agent(name, tools, api="chat", more="", **options):
    model = f"openai-{api}:{MODEL}"
    return Agent(
        model, name=name, instructions=f"You are the {name}.{more}", tools=tools, **options
    )


def loop():
    return agent("clerk", TOOLS["loop"])


def parallel():
    return agent("clerk", TOOLS["parallel"], api="responses")


def types():
    return agent("clerk", TOOLS["types"])


def error():
    @functools.wraps(track)
    def retried(order_id):
        try:
            return track(order_id)
        except LookupError as missing:
            raise ModelRetry(str(missing)) from None

    return agent("clerk", [retried, find_order])


def team():
    clerk = agent("clerk", [refund])

    async def transfer_to_clerk(context: RunContext, request: str) -> str:
        """Hand over to the clerk."""
        return (await clerk.run(request)).output

    return agent("planner", [find_order], output_type=transfer_to_clerk)


def delegate():
    assessor = agent("assessor", [find_order])

    async def ask_assessor(question: str) -> str:
        """Ask the assessor."""
        return (await assessor.run(question)).output

    return agent("clerk", [ask_assessor, refund])


def structured():
    return agent("clerk", TOOLS["structured"], output_type=Decision)


def stream():
    return agent("clerk", TOOLS["stream"])


def thread():
    return agent("clerk", TOOLS["thread"], api="responses")


async def converse(app, thread_id, streamed):
    history = []

    async def say(text):
        options = {"message_history": history, "conversation_id": thread_id}
        if streamed:
            async with app.run_stream(text, **options) as result:
                output = await result.get_output()
        else:
            output = (result := await app.run(text, **options)).output
        history[:] = result.all_messages()
        return output

    return say
