"""Runs one investigation on the model that OPENAI_BASE_URL and MODEL name, and keeps its output."""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).resolve().parent
COMMANDS = {
    "autogen": ["dover", "debug", "scenarios/chairs/scenario.yaml", "--live"],
    "langgraph": ["dover", "debug", "results/live/payroll.yaml"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=COMMANDS)
    framework = parser.parse_args().framework
    command = COMMANDS[framework]
    app = Path(command[2]).parent
    with TemporaryDirectory() as folder:
        work = Path(folder).resolve()
        shutil.copytree(HERE.parents[1] / app, work / app)
        env = os.environ | {"DOVER_HOME": str(work / ".dover"), "COLUMNS": "100"}
        done = subprocess.run(
            [sys.executable, "-m", *command], cwd=work, env=env, stdout=subprocess.PIPE, text=True
        )
        summary = f"$ {' '.join(command)}\n{done.stdout}[exit code {done.returncode}]\n"
        print(summary)
        # The stored findings are what --json would have printed.
        (findings,) = work.glob(".dover/investigations/*/findings.json")
        for suffix, text in ((".txt", summary), (".json", findings.read_text())):
            (HERE / framework).with_suffix(suffix).write_text(text.replace(f"{work}{os.sep}", ""))


if __name__ == "__main__":
    main()
