"""Apps on the OpenAI Agents SDK. Some use the Responses API, and some Chat Completions."""

from agents import Agent, OpenAIChatCompletionsModel, RunConfig, Runner, function_tool
from openai import AsyncOpenAI
from shop import MODEL, TOOLS, Decision, find_order, refund

KEYS = {"stream": "config: {stream: true}"}


def agent(name, tools, chat=False, more="", **options):
    model = OpenAIChatCompletionsModel(MODEL, AsyncOpenAI()) if chat else MODEL
    tools = [function_tool(tool) if hasattr(tool, "__wrapped__") else tool for tool in tools]
    return Agent(
        name, instructions=f"You are the {name}.{more}", model=model, tools=tools, **options
    )


def loop():
    return agent("clerk", TOOLS["loop"])


def parallel():
    return agent("clerk", TOOLS["parallel"], chat=True)


def types():
    return agent("clerk", TOOLS["types"])


def error():
    return agent("clerk", TOOLS["error"], chat=True)


def team():
    return agent("planner", [find_order], handoffs=[agent("clerk", [refund])])


def delegate():
    assessor = agent("assessor", [find_order]).as_tool("ask_assessor", "Ask the assessor.")
    return agent("clerk", [assessor, refund])


def structured():
    return agent("clerk", TOOLS["structured"], output_type=Decision)


def stream():
    return agent("clerk", TOOLS["stream"])


def thread():
    return agent("clerk", TOOLS["thread"])


async def converse(app, thread_id, streamed):
    history, config = [], RunConfig(group_id=thread_id)

    async def say(text):
        given = [*history, {"role": "user", "content": text}] if history else text
        if streamed:
            result = Runner.run_streamed(app, given, run_config=config)
            async for _ in result.stream_events():
                pass
        else:
            result = await Runner.run(app, given, run_config=config)
        history[:] = result.to_input_list()
        return result.final_output

    return say
