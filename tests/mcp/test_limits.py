"""What an assistant is refused: consent, `--fix`, a larger budget, and paths outside."""

import json
import shutil
from pathlib import Path

import pytest

from dover.trace.store import Store
from tests.mcp.assistant import SHOP, connect, diff_of, open_shop, wire
from tests.support.apps import executions, record, write_app

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
SCENARIO = {"scenario": "scenario.yaml"}


async def test_consent_fix_and_the_budget_are_the_users(server):
    open_shop(tools=None, budget={"replays": 30})
    async with connect() as assistant:
        await assistant.finish("record", **SCENARIO)
        calls, failure = len(server.calls), SCENARIO | {"run": "last"}
        consenting = diff_of("budget:", "tools: {total: live}\nbudget:", "scenario.yaml")
        spending = diff_of("replays: 30", "replays: 3000", "scenario.yaml")
        for tool, arguments, said in [
            ("replay", {"from_step": 1}, "no policy: total"),
            ("debug", failure, "no policy: total"),
            ("verify", failure | {"patch": diff_of("[:2]", "")}, "no policy: total"),
            ("replay", {"from_step": 1, "yes": True}, "dover mcp --yes"),
            ("debug", failure | {"fix": True}, "dover mcp --fix"),
            ("record", SCENARIO | {"live": True}, "dover mcp --live"),
            ("debug", failure | {"budget": {"replays": 999}}, "budget is the user's"),
            ("replay", {"repeat": 31}, "budget is 30 replays"),
            ("verify", failure | {"patch": consenting}, "changes `tools`"),
            ("verify", failure | {"patch": spending}, "changes `budget`"),
        ]:
            assert said in await assistant.refusal(tool, **arguments)
    assert (executions(), len(server.calls)) == (["total"], calls)


async def test_the_servers_flags_grant_each_its_own_thing():
    open_shop(tools=None)
    async with connect("--fix") as assistant:
        tools = {tool["name"]: tool for tool in wire(await assistant.session.list_tools())["tools"]}
        assert "fix" in tools["debug"]["inputSchema"]["properties"]
        assert "--fix needs a debugger model" in await assistant.refusal("debug", **SCENARIO)
        assert "no policy: total" in await assistant.refusal("debug", **SCENARIO, fix=False)


async def test_every_path_stays_in_the_project(tmp_path_factory, monkeypatch):
    outside = tmp_path_factory.mktemp("outside")
    theirs = write_app(SHOP, outside, task="long")
    their_run = record(theirs).id
    (outside / "log.json").write_text(json.dumps([{"role": "user", "content": "Private."}]))
    (outside / "fix.patch").write_text("")
    open_shop()
    Path("link").symlink_to(outside)
    Path("linked.json").symlink_to(outside / "log.json")
    Path("dangling.html").symlink_to(outside / "new.html")
    Path("index.html").write_text("<title>The shop</title>")
    Path("kept").mkdir()
    Path("kept/long").symlink_to(outside)
    # These lie in the project, and name what does not.
    (outside / "tasks.jsonl").write_text('{"task": "Private.", "expect": "x"}')
    Path("their_app.yaml").write_text(f"{{app: '{outside}/app.py:app', task: long, expect: x}}")
    Path("their_tasks.yaml").write_text(f"{{app: 'app.py:app', tasks: '{outside}/tasks.jsonl'}}")
    shutil.copy(Store().path(their_run), "their_run.jsonl")
    new_file = "--- /dev/null\n+++ b/{}/new.py\n@@ -0,0 +1 @@\n+pass\n"
    project, before = Path.cwd(), sorted(outside.rglob("*"))
    monkeypatch.setenv("HOME", str(outside))

    async with connect("--project", str(project)) as assistant:
        await assistant.finish("record", **SCENARIO)
        attempts = [
            ("show", {"run": "linked.json"}),
            ("verify", SCENARIO | {"report": "dangling.html"}),
            ("verify", SCENARIO | {"patch": new_file.format("link")}),
            ("verify", SCENARIO | {"patch": new_file.format("..")}),
            ("pin", {"out": "kept"}),
            ("verify", SCENARIO | {"run": "kept"}),
            ("replay", {"run": their_run}),
            ("pin", {"run": their_run}),
            ("replay", {"run": "their_run.jsonl"}),
            ("verify", SCENARIO | {"patch": diff_of("app: ", f"app: {outside}/", "scenario.yaml")}),
        ]
        for scenario in ("their_app.yaml", "their_tasks.yaml"):
            tools = ("record", "replay", "debug", "verify", "pin")
            attempts += [(tool, {"scenario": scenario}) for tool in tools]
        for run, is_located in [("last", True), ("their_run.jsonl", False)]:
            shown = await assistant.call("show", run=run, step=1)
            assert any("location" in part for part in shown["parts"]) == is_located
        for way in (outside, f"../{outside.name}", "link", "~"):
            log, scenario = {"run": f"{way}/log.json"}, {"scenario": f"{way}/scenario.yaml"}
            attempts += [(tool, log) for tool in ("show", "locate", "replay", "pin")]
            attempts += [
                (tool, scenario) for tool in ("record", "replay", "debug", "verify", "pin")
            ]
            for tool in ("debug", "verify"):
                attempts += [(tool, SCENARIO | log), (tool, SCENARIO | {"report": f"{way}/r.html"})]
            attempts += [
                ("verify", SCENARIO | {"patch": f"{way}/fix.patch"}),
                ("locate", {"ranker": f"{way}/log.json"}),
                ("locate", {"tracer": str(way)}),
                ("debug", SCENARIO | {"ranker": f"{way}/log.json"}),
                ("pin", {"out": f"{way}/pins"}),
                ("init", {"app": f"{way}/app.py:app", "out": "new.yaml"}),
                ("init", {"out": f"{way}/new.yaml"}),
            ]
        for tool, arguments in attempts:
            assert "outside the project" in await assistant.refusal(tool, **arguments), arguments

        for tool, arguments, said in [
            ("verify", SCENARIO | {"against": f"--output={outside}/x"}, "is an option"),
            ("verify", SCENARIO | {"report": "app.py"}, "End its name with .html"),
            ("verify", SCENARIO | {"report": "index.html"}, "would be lost"),
            ("pin", {"name": "../../x"}, "cannot name a folder"),
            ("pin", {"out": ".git/hooks"}, "git's own"),
            ("show", {"run": "a\0b"}, "is not a path"),
        ]:
            assert said in await assistant.refusal(tool, **arguments)
        for _ in range(2):  # A report may take the place of an earlier one.
            await assistant.finish("verify", **SCENARIO, report="report.html")
    assert sorted(outside.rglob("*")) == before


async def test_a_mistake_is_a_tool_error_that_names_the_fix():
    open_shop()
    async with connect() as assistant:
        for tool, arguments, said in [
            ("show", {}, "There are no runs"),
            ("shw", {}, "Did you mean 'show'?"),
            ("show", {"runs": "last"}, "Did you mean 'run'?"),
            ("show", {"step": "first"}, "step: Input should be a valid integer"),
            ("verify", {}, "scenario: Field required"),
            ("record", {"scenario": "missing.yaml"}, "does not exist"),
            ("verify", SCENARIO | {"patch": "not\na diff"}, "does not apply"),
            ("job", {"job": "debug-1"}, "There is no job"),
        ]:
            assert said in await assistant.refusal(tool, **arguments)
