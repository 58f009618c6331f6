"""The CPU time of `dover replay LOG` on traces of 2, 200 and 2,000 steps. Writes scaling.json.

The traces are written here in LangSmith's format. Each prompt holds only the latest result: with
whole histories the file itself would grow with the square of its steps. Every call of one kind
asks the same, which is the worst case for matching by content. It needs Linux.
"""

import ctypes
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

SIZES = (2, 200, 2000)
PR_SET_CHILD_SUBREAPER = 36
APP = """
import dover
from openai import OpenAI

client = OpenAI()

@dover.tool
def look(shelf) -> dict:
    raise SystemExit("A tool ran.")

def ask(text):
    messages = [{"role": "user", "content": text}]
    return client.chat.completions.create(model="m", messages=messages).choices[0].message.content

def loop(task):
    while (reply := ask(task)) != "Done.":
        look("top")
    return reply

def thread(task):
    return ask(task)

def graph():
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import END, START, StateGraph
    from typing_extensions import TypedDict

    class State(TypedDict):
        text: str

    @tool
    def look(shelf: str) -> dict:
        "Look at a shelf."
        raise SystemExit("A tool ran.")

    def clerk(state):
        if (reply := model.invoke("Look.").text) != "Done.":
            look.invoke({"shelf": "top"})
        return {"text": reply}

    model, built = ChatOpenAI(model="m"), StateGraph(State).add_node(clerk).add_edge(START, "clerk")
    built.add_conditional_edges("clerk", lambda s: END if s["text"] == "Done." else "clerk")
    return built.compile().with_config(recursion_limit=5000)
"""


def row(trace, name, kind, inputs, outputs, start, seconds=0.5):
    return {
        "id": trace if kind == "chain" else f"{name} {start}",
        "trace_id": trace,
        "parent_run_id": None if kind == "chain" else trace,
        "name": name,
        "run_type": kind,
        "inputs": inputs,
        "outputs": outputs,
        "start_time": 1.8e9 + start,
        "end_time": 1.8e9 + start + seconds,
        "extra": {"metadata": {"thread_id": "t"}},
    }


def model_call(trace, reply, start):
    prompt = {"messages": [{"role": "user", "content": "Look."}]}
    return row(trace, "chat", "llm", prompt, {"role": "assistant", "content": reply}, start)


def rows(shape, steps):
    replies = [*(f"Look again, {number}." for number in range(steps // 2 - 1)), "Done."]
    if shape != "thread":
        yield row("run", "app", "chain", {"task": "Look."}, {"output": "Done."}, 0, steps + 2)
    for number, reply in enumerate(replies):
        trace, start = f"turn {number}" if shape == "thread" else "run", 2 * number + 1
        if shape == "thread":
            yield row(trace, "app", "chain", {"task": "Look."}, {"output": reply}, start, 1)
        yield model_call(trace, reply, start)
        if shape != "thread" and reply != "Done.":
            yield row(trace, "look", "tool", {"shelf": "top"}, {"count": number}, start + 1)


def cpu_seconds(folder, url, shape, steps):
    output = "output: text\n" if shape == "graph" else ""
    (folder / "scenario.yaml").write_text(f"app: app.py:{shape}\n{output}")
    (folder / "trace.json").write_text(json.dumps(list(rows(shape, steps))))
    command = ["-m", "dover", "replay", "trace.json", "--scenario", "scenario.yaml", "--json"]
    env = os.environ | {"DOVER_HOME": str(folder / ".dover"), "OPENAI_BASE_URL": url}
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    made = subprocess.run([sys.executable, *command], cwd=folder, env=env, capture_output=True)
    with suppress(ChildProcessError):
        while True:  # A process's time counts only once it has been waited for.
            os.wait()
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    assert made.returncode == 0, made.stderr.decode()
    match = json.loads(made.stdout)["trace"]
    assert (match["complete"], match["matched"]) == (True, steps), match
    return seconds


def main():
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    results = {}
    with tempfile.TemporaryDirectory() as scratch, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))  # It never listens, so a call of the model would fail.
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        (folder := Path(scratch)).joinpath("app.py").write_text(APP)
        for shape in "loop", "thread", "graph":
            least, short, long = (cpu_seconds(folder, url, shape, steps) for steps in SIZES)
            results[shape] = {
                "cpu_seconds": dict(
                    zip(SIZES, (round(s, 2) for s in (least, short, long)), strict=True)
                ),
                "ratio": round(long / short, 1),
            }
            print(shape, results[shape], flush=True)
    Path(__file__).with_suffix(".json").write_text(json.dumps(results, indent=2) + "\n")


if __name__ == "__main__":
    main()
