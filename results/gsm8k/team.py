"""A planner, a solver and a finaliser, who take turns in one conversation.

The worked examples keep a small model's replies short. None of them is from GSM8K.
"""

import os

from openai import OpenAI
from openai.types.chat import ChatCompletionMessageParam

import dover

Chat = list[ChatCompletionMessageParam]

ROLES = (
    "A team solves a word problem. The planner names what to work out, the solver calculates it, "
    "and the finaliser gives the number that was asked for."
)
PLAN, SOLVE, FINISH = "Planner:", "Solver:", "Finaliser:"

EXAMPLES = [
    (
        "Mia buys 4 pens at $3 each and a $5 notebook. She pays with $20. What is her change?",
        "Cost of pens, total cost, change.",
        "The pens cost 4*3=12.\nThe total is 12+5=17.\nHer change is 20-17=3.",
        "3",
    ),
    (
        "A library has 140 maps and half as many globes. It lends out 30% of the globes. "
        "How many globes are left?",
        "Globes, globes lent, globes left.",
        "It has 140/2=70 globes.\nIt lends 70*0.3=21.\nThat leaves 70-21=49.",
        "49",
    ),
]


def opening(problem: str) -> Chat:
    chat: Chat = [{"role": "system", "content": ROLES}]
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

    dover.agent("planner")(speak)(40)
    chat.append({"role": "user", "content": SOLVE})
    dover.agent("solver")(speak)(128)
    chat.append({"role": "user", "content": FINISH})
    return dover.agent("finaliser")(speak)(12)
