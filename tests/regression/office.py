"""A project to run suites in. Its app needs no SDK, so that hundreds of runs stay cheap."""

import json
from pathlib import Path

from tests.support.apps import executions, write_app

# world.json gives each task a pattern that its runs go through: pass, fail, or hang.
APP = """
import json, time
from pathlib import Path

def app(task):
    ran(task)
    pattern = json.loads(Path("world.json").read_text()).get(task, "p")
    outcome = pattern[(Path("ran.log").read_text().split().count(task) - 1) % len(pattern)]
    while outcome == "h":
        time.sleep(1)
    return "refunded 40." if outcome == "p" else "refunded 400."
"""


def write(*names, folder=".", source=APP, **keys):
    tasks = [{"name": name, "task": name} for name in names]
    path = write_app(source, folder, task=None, tasks=tasks, **keys)
    set_world(folder)
    return path


def set_world(folder=".", **patterns):
    Path(folder, "world.json").write_text(json.dumps(patterns))
    Path(folder, "ran.log").write_text("")


def write_baseline(**passed):
    cases = {f"scenario.yaml::{name}": {"passed": n, "total": 30} for name, n in passed.items()}
    Path("dover-baseline.json").write_text(json.dumps({"dover_baseline": 1, "cases": cases}))


def cases(result):
    """A command's cases by their short names."""
    found = {case["name"].rpartition("::")[2]: case for case in result.json["cases"]}
    assert len(found) == len(result.json["cases"])
    return found


def statuses(result):
    return {name: case["status"] for name, case in cases(result).items()}


def runs_of(name, folder="."):
    return executions(folder).count(name)
