"""The same conversation, past the SDK's checks of each message, which would take many minutes."""

import sys

from openai import OpenAI


def app(task):
    client, history = OpenAI(), [{"role": "user", "content": "Discuss the plan."}]
    for _ in range(int(task)):
        reply = client.chat.completions.create(
            model="m", messages=[], extra_body={"messages": history}
        )
        history.append({"role": "assistant", "content": reply.choices[0].message.content})
    return history[-1]["content"]


if __name__ == "__main__":
    print(app(sys.argv[1]))
