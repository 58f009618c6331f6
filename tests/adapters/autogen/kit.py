"""What the AutoGen tests' apps share, and a refund desk whose planner gets the amount wrong."""

import re
from textwrap import dedent

from tests.support.apps import executions, record, replay, sources, story, write_app
from tests.support.server import ToolCall

COMMON = '''
import asyncio
from autogen_agentchat.agents import *
from autogen_agentchat.base import Response, TaskResult
from autogen_agentchat.conditions import *
from autogen_agentchat.messages import *
from autogen_agentchat.teams import *
from autogen_agentchat.tools import AgentTool, TeamTool
from autogen_ext.models.openai import OpenAIChatCompletionClient

INFO = dict(vision=True, function_calling=True, json_output=True, structured_output=True)
INFO |= dict(family="unknown", multiple_system_messages=True)
client = OpenAIChatCompletionClient(model="m", model_info=INFO)

def refund(amount: int) -> str:
    """Pays a customer back."""
    ran("refund")
    return f"refunded {amount}."

def agent(name, **options):
    return AssistantAgent(name, client, system_message=f"You are the {name}.", **options)

class Custom(BaseChatAgent):
    produced_message_types = (TextMessage,)

    def __init__(self, name, act):
        super().__init__(name, name)
        self.act = act

    async def on_messages(self, messages, cancellation_token):
        text = await self.act(messages[-1].to_text(), cancellation_token)
        return Response(chat_message=TextMessage(content=text, source=self.name))

    async def on_reset(self, cancellation_token):
        pass
'''

DESK = """
def app():
    return RoundRobinGroupChat([agent("planner"), agent("clerk", tools=[refund])], max_turns=2)
"""

DESK_STORY = [
    ("user", "task", "The customer is owed forty."),
    ("planner", "model", "Refund 400"),
    ("clerk", "model", 'refund({"amount": 400})'),
    ("clerk", "tool", "refunded 400."),
]


def write(*parts, **scenario):
    return write_app("\n".join([COMMON, *map(dedent, parts)]), **scenario)


def call(name, **arguments):
    return ToolCall(name=name, arguments=arguments)


def role(request):
    found = re.match(r"You are the (\w+)", request.system)
    return found[1] if found else None


def desk(request):
    if role(request) == "planner":
        return "Refund 40" if "Check" in request.system or "40" in request.last else "Refund 400"
    if request.prompt.messages[-1].role == "tool":
        return f"Done: {request.last}"
    return call("refund", amount=int(re.findall(r"\d+", request.text)[-1]))


def scripted(**roles):
    """A script in which each role has a reply or a function. The rest are the desk's."""

    def script(request):
        reply = roles.get(role(request) or "other", desk)
        return reply(request) if callable(reply) else reply

    return script


def recorded(path, server):
    """A recording, checked to replay the same with no model call and no tool run."""
    run = record(path)
    assert run.error is None, run.traceback or run.error
    spent = len(server.calls), executions()
    again = replay(path, run, consent=False)
    assert (again.error, story(again), again.output) == (None, story(run), run.output), again.notes
    assert set(sources(again)) == {"served"}
    assert (len(server.calls), executions()) == spent
    return run


def index_of(run, agent, kind="model", nth=0):
    return [step.index for step in run.steps if (step.agent, step.kind) == (agent, kind)][nth]


def live(run):
    return [(step.agent, step.kind) for step in run.steps if step.source == "live"]
