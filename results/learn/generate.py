"""Make labelled failures of five apps with `dover inject`. Run it again to go on."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parents[1]))  # For the scripted server, which is among the tests.

from models import APPS, model  # noqa: E402

from dover.investigate import Options  # noqa: E402
from dover.learn.dataset import Dataset  # noqa: E402
from dover.learn.inject import Injector  # noqa: E402
from dover.scenario import Scenario, load  # noqa: E402
from dover.trace.store import Store  # noqa: E402
from tests.support.server import ScriptedServer  # noqa: E402

TASKS = 24


@contextmanager
def serving() -> Iterator[None]:
    def script(call):
        server.calls.clear()
        return model(call)

    with ScriptedServer(script) as server:
        os.environ.update(
            OPENAI_BASE_URL=server.url,
            OPENAI_API_KEY="scripted",
            LANGSMITH_TRACING="false",
            OTEL_SDK_DISABLED="true",
        )
        yield


def scenario_for(name: str, work: Path, numbers: range = range(TASKS)) -> Scenario:
    app, make = APPS[name]
    tasks = dict(make(Random(f"{name} {n}")) for n in numbers)
    settings = {
        "app": str(HERE / "apps" / app),
        "tasks": [{"task": task, "expect": {"contains": texts}} for task, texts in tasks.items()],
        "tools": {"*": "live"},
        "debugger": "none",
    }
    work.mkdir(parents=True, exist_ok=True)
    (path := work / f"{name}.yaml").write_text(json.dumps(settings))
    return load(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="a folder for the data, outside the repository")
    parser.add_argument("--count", type=int, default=200, help="failures of each app")
    parser.add_argument("--tasks", type=int, default=TASKS, help="tasks of each app")
    parser.add_argument("--skip", type=int, default=0, help="tasks to pass over first")
    parser.add_argument("--apps", nargs="+", default=list(APPS))
    args = parser.parse_args()
    with serving():
        for name in args.apps:
            scenario = scenario_for(name, args.work, range(args.skip, args.skip + args.tasks))
            dataset = Dataset(args.work / "logs" / name, scenario)
            options = Options(store=Store(args.work / "store"))
            # The model is deterministic, so a second replay could only repeat the first.
            result = Injector(scenario, dataset, options, wanted=args.count, repeat=1).run()
            print(name, result.count, result.spent, result.problem, *result.notes, flush=True)


if __name__ == "__main__":
    main()
