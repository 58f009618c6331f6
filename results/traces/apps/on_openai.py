"""Apps on the openai SDK alone."""

import inspect
import json

import openai
from shop import MODEL, TOOLS, Decision, as_agent, as_client, as_tool, find_order, refund

import dover


def agent(name, functions, streamed=False, more="", **options):
    client = as_client(openai.OpenAI())
    tools = {each.__name__: dover.tool(as_tool(each)) for each in functions}
    options |= {"model": MODEL, "tools": [_definition(each) for each in functions]}

    def complete(messages):
        if not streamed:
            return client.chat.completions.create(messages=messages, **options).choices[0].message
        with client.chat.completions.stream(messages=messages, **options) as chunks:
            return chunks.get_final_completion().choices[0].message

    def answer(question: str) -> str:
        """Ask this agent."""
        messages.append({"role": "user", "content": question})
        while True:
            reply = complete(list(messages))
            messages.append(reply.model_dump(exclude_none=True))
            if not reply.tool_calls:
                return reply.content
            for call in reply.tool_calls:
                try:
                    result = tools[call.function.name](**json.loads(call.function.arguments))
                except LookupError as missing:
                    result = f"Error: {missing}"
                text = (
                    result if isinstance(result, str) else json.dumps(result, default=dict_or_text)
                )
                messages.append({"role": "tool", "tool_call_id": call.id, "content": text})

    messages = [{"role": "system", "content": f"You are the {name}.{more}"}]
    answer.__name__ = answer.__qualname__ = name
    return as_agent(answer)


def dict_or_text(value):
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


def _definition(function):
    fields = {
        name: {"type": "integer" if parameter.annotation is int else "string"}
        for name, parameter in inspect.signature(function).parameters.items()
    }
    parameters = {"type": "object", "properties": fields}
    return {"type": "function", "function": {"name": function.__name__, "parameters": parameters}}


def loop(task):
    return agent("clerk", TOOLS["loop"])(task)


def parallel(task):
    return agent("clerk", TOOLS["parallel"])(task)


def types(task):
    return agent("clerk", TOOLS["types"])(task)


def error(task):
    return agent("clerk", TOOLS["error"])(task)


def team(task):
    def desk(task):
        plan = agent("planner", [find_order])(task)
        return agent("clerk", [refund])(f"Carry this plan out: {plan}")

    return as_agent(desk)(task)


def delegate(task):
    def ask_assessor(question: str) -> str:
        return agent("assessor", [find_order])(question)

    return agent("clerk", [ask_assessor, refund])(task)


def structured(task):
    schema = {"name": "Decision", "schema": Decision.model_json_schema()}
    shape = {"type": "json_schema", "json_schema": schema}
    return json.loads(agent("clerk", TOOLS["structured"], response_format=shape)(task))


def stream(task):
    return agent("clerk", TOOLS["stream"], streamed=True)(task)


def thread():
    return agent("clerk", TOOLS["thread"])


async def converse(app, thread_id, streamed):
    return app
