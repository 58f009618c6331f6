"""A planner, a solver and a finaliser, who take turns in one conversation.

The worked examples keep a small model's replies short.
"""

import os

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

import dover

Chat = list[ChatCompletionMessageParam]

PLAN = "Planner, list the steps."
SOLVE = "Solver, calculate."
FINISH = "Finaliser, answer."

EXAMPLES = [
    (
        "Mia buys 4 pens at $3 each and a $5 notebook. She pays with $20. What is her change?",
        "Pens, then total, then change.",
        "Pens: 4 * 3 = 12\nTotal: 12 + 5 = 17\nChange: 20 - 17 = 3",
        "3",
    ),
    (
        "A farm has 60 hens and half as many ducks. How many birds does it have?",
        "Ducks, then all birds.",
        "Ducks: 60 / 2 = 30\nBirds: 60 + 30 = 90",
        "90",
    ),
]


def opening(problem: str) -> Chat:
    chat: Chat = [{"role": "system", "content": "You are in a team that solves word problems."}]
    for example, *replies in EXAMPLES:
        for request, reply in zip([f"{example}\n{PLAN}", SOLVE, FINISH], replies, strict=True):
            chat += [{"role": "user", "content": request}, {"role": "assistant", "content": reply}]
    return [*chat, {"role": "user", "content": f"{problem}\n{PLAN}"}]


def solve(problem: str) -> str:
    client = OpenAI(timeout=1800)
    chat = opening(problem)

    def speak(most_tokens: int) -> str:
        response = client.chat.completions.create(
            model=os.environ["MODEL"], messages=chat, temperature=0.7, max_tokens=most_tokens
        )
        reply = response.choices[0].message.content or ""
        chat.append({"role": "assistant", "content": reply})
        return reply

    dover.agent("planner")(speak)(24)
    chat.append({"role": "user", "content": SOLVE})
    dover.agent("solver")(speak)(80)
    chat.append({"role": "user", "content": FINISH})
    return dover.agent("finaliser")(speak)(8)
