"""Two agents on the openai client take turns, and each is sent the whole conversation."""

import sys

from openai import OpenAI


def app(task):
    client, history = OpenAI(), [{"role": "user", "content": "Discuss the plan."}]
    for turn in range(int(task)):
        system = {"role": "system", "content": f"You are agent {turn % 2}."}
        reply = client.chat.completions.create(model="m", messages=[system, *history])
        history.append({"role": "assistant", "content": reply.choices[0].message.content})
    return history[-1]["content"]


if __name__ == "__main__":
    print(app(sys.argv[1]))
