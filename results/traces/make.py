"""Run the apps under the real tracers, and save each run's export beside what really happened.

python results/traces/make.py FOLDER [--only TRACER-FRAMEWORK ...]
"""

import argparse
import asyncio
import gc
import importlib
import inspect
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path[:0] = [str(HERE / "apps"), str(HERE.parents[1])]

FRAMEWORKS = ("langgraph", "autogen", "openai_agents", "pydantic_ai", "agent_framework", "openai")
PAIRS = [
    *(f"langsmith-{name}" for name in ("langgraph", "openai_agents", "openai")),
    *(f"langfuse_otlp-{name}" for name in ("langgraph", "openai")),
    *(f"{tracer}-{name}" for tracer in ("langfuse", "openinference", "own") for name in FRAMEWORKS),
]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=PAIRS, default=PAIRS)
    options = parser.parse_args()
    if len(options.only) == 1:
        trace_apps(options.folder.resolve(), *options.only[0].split("-"))
        return
    # Tracers patch libraries for good, so each pair gets a process.
    for pair in options.only:
        subprocess.run([sys.executable, __file__, options.folder, "--only", pair], check=True)


def trace_apps(folder, tracer, framework):
    import model
    import shop
    import tracers

    from tests.support.server import ScriptedServer

    shutil.copytree(HERE / "apps", folder / "apps", dirs_exist_ok=True)
    out = folder / f"{tracer}-{framework}"
    out.mkdir(exist_ok=True)
    tool_log = out / "tools.txt"
    with ScriptedServer(model.reply) as server, asyncio.Runner() as loop:
        os.environ.update(model.environment(server), TOOL_LOG=str(tool_log), FRAMEWORK=framework)
        turn, export = getattr(tracers, tracer)(framework)
        modules = map(importlib.import_module, [f"on_{framework}", f"more_{framework}", "awkward"])
        cases = [
            (apps, *case) for apps in modules for case in getattr(apps, "CASES", shop.CASES).items()
        ]
        for apps, case, turns in cases:
            server.calls.clear()
            tool_log.write_text("")
            truth = {
                "turns": turns,
                **loop.run(converse(apps, case, turns, turn, export)),
                "prompts": [model.prompt_of(call) for call in server.calls],
                "tool_runs": tool_log.read_text().split(),
            }
            (out / f"{case}.jsonl").write_text(export())
            (out / f"{case}.truth.json").write_text(json.dumps(truth, indent=1))
            (folder / f"apps/{framework}-{case}.yaml").write_text(scenario(apps, case))
    tool_log.unlink()


async def converse(apps, case, turns, turn, export):
    """What an app answers to the last of its turns, or the exception that ends it."""
    say, thread = getattr(apps, case), f"thread-{case}"
    if not inspect.signature(say).parameters:
        say = await apps.converse(say(), thread, streamed=case.endswith("stream"))
    for text in turns:
        if case == "last_turn":
            export()  # The user has saved only the trace that went wrong.
        try:
            with turn(thread):
                output = say(text)
                output = await output if inspect.isawaitable(output) else output
            ending = {"output": output.model_dump() if hasattr(output, "model_dump") else output}
        except LookupError as error:
            ending = {"error": f"{type(error).__name__}: {error}"}
        # Some spans end only once the event loop has closed their generators.
        gc.collect(1)
        await asyncio.sleep(0.05)
    return ending


def scenario(apps, case):
    """How to build the app. The task is another, so that the traced one comes from the trace."""
    keys = getattr(apps, "KEYS", {}).get(case, "")
    return f"app: {apps.__name__}.py:{case}\ntask: Look at order Z-9.\n{keys}\n".rstrip() + "\n"


if __name__ == "__main__":
    main()
