"""Make a recording of each trace that make.py saved, and count those that reproduce their run.

python results/traces/measure.py FOLDER [--only PATTERN] [--save FILE]

The model's server counts its calls and the tools log their runs, so neither count is dover's.
"""

import argparse
import json
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

import dover
from dover.errors import DoverError
from dover.text import json_or

sys.path.insert(0, str(Path(__file__).parents[2]))

import model

from tests.support.server import ScriptedServer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=["*/*"], help="as in 'langfuse-*/thread'")
    parser.add_argument("--save", type=Path)
    options = parser.parse_args()
    folder = options.folder.resolve()
    paths = {path for only in options.only for path in folder.glob(f"{only}.jsonl")}
    outcomes = {}
    with ScriptedServer(lambda call: "Done.") as server, tempfile.TemporaryDirectory() as scratch:
        tool_log = Path(scratch, "tools.txt")
        os.environ.update(model.environment(server), TOOL_LOG=str(tool_log), DOVER_HOME=scratch)
        for path in sorted(paths, key=lambda path: (framework_of(path), path)):
            name = f"{path.parent.name}/{path.stem}"
            outcome, detail = measure(path, server, tool_log)
            outcomes[name] = outcome, detail.replace(f"{folder}/", "")
            if detail:
                print(name, *outcomes[name], sep=": ", flush=True)
    summary = summarise(outcomes)
    print(summary["all"])
    if options.save:
        options.save.write_text(json.dumps(summary, indent=1, ensure_ascii=False) + "\n")


def framework_of(path):
    return path.parent.name.partition("-")[2]


def measure(path, server, tool_log):
    """One word for how a trace fared, and the details unless all was well."""
    truth = json.loads(path.with_suffix(".truth.json").read_text())
    scenario = path.parents[1] / f"apps/{framework_of(path)}-{path.stem}.yaml"
    os.environ["FRAMEWORK"] = framework_of(path)
    server.calls.clear()
    tool_log.write_text("")
    try:
        run = dover.replay(path, scenario=scenario)
        refusal = run.problem and run.error
    except DoverError as error:
        refusal = error.cause
    if server.calls or tool_log.read_text():
        return "live", f"{len(server.calls)} calls, and tools {tool_log.read_text().split()}"
    if refusal:
        return "refused", refusal
    if (run.error, as_data(run.output or None)) != (
        truth.get("error"),
        as_data(truth.get("output")),
    ):
        return "wrong", run.error or run.output
    # A fork is worth having only if the model is then told what it was told in the real run.
    last = [step.index for step in run.steps if step.kind == "model"][-1]
    fork = dover.replay(run, from_step=last, yes=True)
    if not server.calls:
        return "reproduced", f"A fork asked no model. {fork.error}"
    if (prompt := model.prompt_of(server.calls[0])) not in truth["prompts"]:
        real = truth["prompts"][-1]
        pairs = (pair for pair in zip(real, prompt, strict=False) if pair[0] != pair[1])
        then, now = next(pairs, (f"{len(real)} messages", len(prompt)))
        return "reproduced", f"A fork's prompt has {now!s:.300}, not {then!s:.300}"
    return "exact", ""


def as_data(output):
    return json_or(output, output) if isinstance(output, str) else output


def summarise(outcomes):
    def tally(group):
        counts = {}
        for name, (outcome, _) in outcomes.items():
            counts.setdefault(group(name), Counter())[outcome] += 1
        return counts

    return tally(lambda name: "all") | {
        "by_tracer": tally(lambda name: name.partition("-")[0]),
        "by_framework": tally(lambda name: framework_of(Path(name))),
        "details": {name: ": ".join(each) for name, each in outcomes.items() if each[1]},
    }


if __name__ == "__main__":
    main()
