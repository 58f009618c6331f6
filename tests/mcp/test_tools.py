"""What an assistant can get done with the tools alone."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.investigate.fix.project import MEND, git, patch, script
from tests.mcp.assistant import SHOP, connect, diff_of, echo, open_shop, wire
from tests.regression.test_pin import contents, pinned_with_an_edit
from tests.support.apps import write_app

slow = pytest.mark.slow


def line_at(location):
    file, line = location.split(":")
    return Path(file).read_text().splitlines()[int(line) - 1]


@pytest.mark.anyio
async def test_from_a_failed_run_through_a_patch_to_a_verified_pin(cli):
    open_shop()
    async with connect() as assistant:
        listing = wire(await assistant.session.list_tools())
        assert len(json.dumps(listing)) < 15_000
        tools = {tool["name"]: tool["inputSchema"]["properties"] for tool in listing["tools"]}
        assert {"show", "locate", "replay", "verify", "debug", "pin"} <= tools.keys()
        assert not {"yes", "fix", "live", "budget"} & {name for t in tools.values() for name in t}

        failed = await assistant.finish("record", scenario="scenario.yaml")
        assert (failed["status"], failed["output"]) == ("failed", "refunded 30.")
        assert [run["run"] for run in (await assistant.call("runs"))["runs"]] == [failed["run"]]
        assert (await assistant.follow(failed["next"][0]))["suspects"]
        (tool,) = [step for step in failed["steps"] if step["kind"] == "tool"]
        assert "total" in line_at(tool["location"]) or "dover.tool" in line_at(tool["location"])
        parts = (await assistant.call("show", run=failed["run"], step=tool["step"] + 1))["parts"]
        assert line_at(parts[1]["location"]).startswith("RULES =")

        verified = await assistant.finish(
            "verify", scenario="scenario.yaml", run=failed["run"], patch=diff_of(*MEND)
        )
        assert verified["summary"].startswith("The change mends the failure.")
        assert (verified["verdict"], verified["breaks"]) == ("validated", [])
        assert verified["edited"]["passed"] > verified["control"]["passed"] == 0
        assert git("status", "--porcelain") == ""
        assert any("replay" in message for _, message in assistant.progress)

        pinned = await assistant.follow(verified["next"][-1])
    assert [(pin["path"], pin["status"]) for pin in pinned["pins"]] == [("pins/long", "passed")]
    Path("app.py").write_text(Path("app.py").read_text().replace(*MEND))
    assert "1 passing" in cli("regress", "pins", "--offline").stdout


@slow
@pytest.mark.anyio
async def test_from_an_app_with_no_scenario_to_a_verified_edit_of_the_working_tree():
    open_shop()
    git("rm", "-q", "scenario.yaml"), git("commit", "-qm", "No scenario")
    async with connect("--yes") as assistant:
        assert "init" in (await assistant.call("runs"))["next"][0]
        written = await assistant.call("init", app="app.py:app", task="long", expect="refunded 60.")
        assert "tools" not in yaml.safe_load(Path("scenario.yaml").read_text())
        failed = await assistant.follow(written["next"][0])
        tried = await assistant.finish("replay", run=failed["run"], edit={"2": "60"}, repeat=2)
        assert (tried["passed"], tried["total"], tried["steps"][0]["source"]) == (2, 2, "edited")

        git("add", "scenario.yaml"), git("commit", "-qm", "A scenario")
        assert "No file has changed" in (await assistant.follow(failed["next"][2]))["next"][0]
        source = Path("app.py").read_text()
        Path("app.py").write_text(source.replace("Repeat the", "Kindly repeat the"))
        useless = await assistant.follow(failed["next"][2])
        assert useless["verdict"] == "refuted"
        assert "Do not call this a fix" in useless["next"][0]
        # The same server must see each new edit of the source.
        Path("app.py").write_text(source.replace(*MEND))
        assert (await assistant.follow(failed["next"][2]))["verdict"] == "validated"


@slow
@pytest.mark.anyio
async def test_a_trace_stands_in_for_a_recording(cli, server):
    open_shop()
    cli("record", "scenario.yaml")
    Path("trace.log").write_text(cli("export", "last").stdout)
    shutil.rmtree(".dover")
    trace, calls = {"run": "trace.log", "pick": 0, "scenario": "scenario.yaml"}, len(server.calls)
    async with connect() as assistant:
        assert "--scenario" in await assistant.refusal("replay", run="trace.log")
        replayed = await assistant.finish("replay", **trace)
        assert (replayed["output"], len(server.calls)) == ("refunded 30.", calls)
        assert replayed["trace"]
        assert (await assistant.call("debug", **trace, dry_run=True))["tasks"] == 1
        assert (await assistant.finish("pin", **trace))["pins"][0]["status"] == "failed"
        verified = await assistant.finish("verify", **trace, patch=diff_of(*MEND))
        assert verified["verdict"] == "validated"


@slow
@pytest.mark.anyio
async def test_a_patch_that_breaks_another_task_is_not_offered_for_a_pin():
    open_shop()
    async with connect() as assistant:
        Path("cheat.patch").write_text(diff_of("sum(ORDERS[order][:2])", "60"))
        found = await assistant.finish("verify", scenario="scenario.yaml", patch="cheat.patch")
        assert (found["breaks"], found["tasks"][0]["case"]) == (["short"], "short")
        assert not any("pin" in advice for advice in found["next"])
        assert (await assistant.follow(found["next"][-1]))["output"] == "refunded 60."


@slow
@pytest.mark.anyio
async def test_debug_plans_and_then_names_the_faulty_line(server):
    open_shop(interventions=[{"tool": "total", "text": "60"}])
    async with connect() as assistant:
        plan = await assistant.call("debug", scenario="scenario.yaml", dry_run=True)
        assert (plan["tasks"], server.calls) == (2, [])
        started = await assistant.call("debug", scenario="scenario.yaml", wait=0)
        assert started["state"] == "running"
        found = await assistant.follow(started["next"][0])
        cause = found["cases"][0]["root_cause"]
        assert (found["outcome"], cause["kind"]) == ("explained", "tool")
        assert cause["location"] in found["next"][1]
        assert Path(found["report"]).is_file()
        assert (await assistant.follow(found["next"][0]))["parts"][0]["text"] == "30"
        assert await assistant.call("job", job=started["job"]) == found


@slow
@pytest.mark.anyio
async def test_a_server_started_with_fix_gives_the_debuggers_patch(server):
    open_shop(debugger={"model": "big"})
    script(server, patch(MEND, kind="tool", fault="total drops items.", step=2), app=echo)
    async with connect("--fix") as assistant:
        found = await assistant.finish("debug", scenario="scenario.yaml")
    fix = found["cases"][0]["lasting_fix"]
    assert fix["verdict"] == "validated"
    assert MEND[0] in line_at(found["cases"][0]["root_cause"]["location"])
    assert fix["patch_file"] in found["next"][0]
    git("apply", "--check", fix["patch_file"])


@slow
@pytest.mark.anyio
async def test_a_long_log_comes_in_pages_whole_and_with_no_secret():
    secret, huge = "correct-horse-battery", "".join(f"{n} " for n in range(9000))
    Path(".env").write_text(f"SHOP_PASSWORD={secret}\n")
    # Wherever a text is cut, one of these has the secret across the cut.
    texts = [f"{'x' * n}{secret} {'y' * 400}" for n in range(80, 160)] + [huge, "half \ud800"]
    messages = [{"role": "assistant", "name": "clerk", "content": text} for text in texts]
    Path("log.json").write_text(json.dumps([{"role": "user", "content": "Go."}, *messages]))

    async def read(noun, tool="show", **arguments):
        items, offset = [], 0
        while offset is not None:
            page = await assistant.call(tool, run="log.json", offset=offset, **arguments)
            assert len(json.dumps(page)) < 13_000
            assert "correct" not in json.dumps(page)
            items, offset = items + page[noun], page.get("next_offset")
        return items

    async with connect() as assistant:
        assert [step["step"] for step in await read("steps")] == [*range(len(texts) + 1)]
        assert "".join(part["text"] for part in await read("parts", step=81)) == huge
        assert await read("suspects", "locate")
        assert "next_offset" in await assistant.refusal("show", run="log.json", offset=999)


@slow
@pytest.mark.anyio
async def test_a_noisy_command_cannot_reach_the_protocol():
    source = f"{SHOP}\n    print(app('long'))"
    write_app(source, command=[sys.executable, "app.py"])
    async with connect() as assistant:
        assert (
            "refunded 30." in (await assistant.finish("record", scenario="scenario.yaml"))["output"]
        )
        assert (await assistant.finish("replay"))["status"] == "failed"


def test_the_skill_has_the_usual_front_matter(cli):
    _, front, body = cli("mcp", "--skill").stdout.split("---\n", 2)
    assert yaml.safe_load(front).keys() == {"name", "description"}
    assert "`verify`" in body


def test_without_the_sdk_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = cli("mcp")
    assert (result.code, result.stdout) == (2, "")
    assert "pip install 'dover-debug[mcp]'" in result.stderr


@slow
@pytest.mark.anyio
async def test_an_assistant_cannot_replace_the_edit_that_a_pin_holds(cli):
    run, folder, validate = pinned_with_an_edit(cli)
    before = contents(folder)
    validate("I refunded 40.")
    async with connect() as assistant:
        assert "ask the user" in await assistant.refusal("pin", run=run)
    assert contents(folder) == before
