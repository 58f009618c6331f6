"""`dover verify`, with model calls and tool runs counted from outside."""

import asyncio
import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import dover
from dover.investigate.change import read_change
from dover.scenario import load
from dover.trace.store import Store
from tests.support.apps import write_app
from tests.support.server import Failure

slow = pytest.mark.slow

SHOP = """
    import json
    from pathlib import Path

    import httpx

    import dover

    RULES = "Repeat the total."
    MODEL = "small"

    def ask(text):
        body = {"model": MODEL, "messages": [{"role": "user", "content": text}]}
        url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
        response = httpx.post(url, json=body).raise_for_status()
        return response.json()["choices"][0]["message"]["content"]

    @dover.tool
    def total(order):
        return sum(json.loads(Path("orders.json").read_text())[order][:2])

    @dover.tool
    def pay(amount):
        with open(os.environ["PAYMENTS"], "a") as log:
            log.write("paid")
        return "sent"

    def fair(output):
        return "refunded 60." in output

    def app(task):
        order = ask(f"Name the order: {task}")
        amount = ask(f"{RULES} {total(order)}")
        pay(amount)
        return f"refunded {amount}."
"""
TOOLS = {"total": "live", "pay": {"stub": "sent"}}
TASKS = [
    {"name": "long", "task": "long", "expect": {"contains": "refunded 60."}},
    {"name": "short", "task": "short", "expect": {"contains": "refunded 5."}},
]
MEND = ("[order][:2]", "[order]")


def git(*arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *arguments], text=True)


def commit():
    git("init", "-q"), git("add", "."), git("commit", "-qm", "A version")


def change(old, new, file="app.py"):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def state():
    files = (path for path in Path().rglob("*") if path.is_file())
    return {path: path.read_bytes() for path in files if path.parts[0] != ".dover"}


@pytest.fixture
def shop(server, tmp_path_factory, monkeypatch):
    """Commits an app whose tool drops an order's third item. No payment may ever be made."""
    payments = tmp_path_factory.mktemp("outside") / "payments"
    monkeypatch.setenv("PAYMENTS", str(payments))
    server.script = lambda call: call.last.split()[-1]

    def make(source=SHOP, **settings):
        Path("orders.json").write_text(json.dumps({"long": [10, 20, 30], "short": [5]}))
        defaults = {"task": "long", "expect": {"contains": "refunded 60."}, "tools": TOOLS}
        if "tasks" in settings:
            defaults |= {"task": None, "expect": None}
        write_app(source, **defaults | settings)
        commit()
        return "scenario.yaml"

    yield make
    assert not payments.exists()


def test_a_mended_tool_is_validated_and_nothing_of_the_users_changes(shop, server, cli):
    scenario = shop(tasks=TASKS)
    change(*MEND)
    before = state()
    result = cli("verify", scenario, "--json")
    found = result.json
    assert (result.code, found["verdict"], found["step"]) == (0, "validated", 2)
    assert (found["fixes"], found["breaks"]) == (["long"], [])
    assert found["edited"]["passed"] == found["edited"]["total"] == found["control"]["total"]
    assert found["control"]["passed"] == 0
    assert sum("Name the order: long" in call.text for call in server.calls) == 1
    assert state() == before
    page = Path(found["report"]).read_text()
    assert "The change mends the failure." in page
    assert '<span class="ins">+    return sum(' in page
    excerpt = found["excerpt"]
    assert any(MEND[0] in line for line in excerpt["lines"])
    assert f'data-line="{excerpt["location"]["line"]}" class="blamed"' in page
    assert (
        Path(cli("report", found["id"], "--out", "again.html").stdout.strip()).read_text() == page
    )


@pytest.mark.slow
def test_a_reworded_prompt_does_not_mend_an_unlucky_run(shop, server):
    scenario = shop(SHOP.replace(*MEND), budget={"replays": 12})
    lucky = server.script
    server.script = lambda call: "0" if "Repeat" in call.text else lucky(call)
    run = dover.record(scenario)
    server.script = lucky
    change("Repeat the total.", "Repeat the total, please.")
    found = dover.verify(scenario, run=run)
    assert (found.verdict, found.step) == ("inconclusive", 3)
    assert found.control.passed == found.control.total > 0


@pytest.mark.slow
def test_a_patch_that_touches_no_step_calls_no_model_and_needs_no_git(shop, server):
    scenario = shop(SHOP.replace(*MEND).replace('f"refunded', 'f"refund'))
    run, calls = dover.record(scenario), len(server.calls)
    change('f"refund ', 'f"refunded ')
    Path("fix.patch").write_text(git("diff"))
    git("checkout", "app.py")
    Path(".git").rename("elsewhere")
    found = asyncio.run(dover.averify(scenario, run=run, patch="fix.patch"))
    assert (found.verdict, found.step, len(server.calls)) == ("validated", None, calls)
    assert 'f"refund ' in Path("app.py").read_text()


@pytest.mark.slow
def test_a_patch_of_a_stubbed_tool_cannot_be_judged(shop, cli):
    scenario = shop()
    change('return "sent"', 'return "sent twice"')
    result = cli("verify", scenario)
    assert result.code == 3
    assert "The scenario stubs pay. A stubbed tool never runs" in result.stdout


def test_a_weakened_check_or_a_removed_stub_is_no_fix(shop, cli):
    scenario = shop()
    settings = yaml.safe_load(Path(scenario).read_text())
    settings |= {"expect": {"contains": "refunded"}, "tools": {"*": "live"}}
    Path(scenario).write_text(yaml.safe_dump(settings))
    result = cli("verify", scenario, "--json")
    assert (result.code, result.json["verdict"]) == (1, "refuted")
    assert "the check `contains: refunded 60.`, the stub of pay" in result.json["notes"][0]
    assert result.json["notes"][-1].startswith("Stubs answered for pay.")


@slow
def test_a_weakened_check_function_is_no_fix(shop, cli):
    scenario = shop(expect={"python": "app.py:fair"})
    change('"refunded 60." in output', "True")
    result = cli("verify", scenario, "--json")
    assert (result.code, result.json["verdict"], result.json["fixes"]) == (3, "inconclusive", [])
    assert "alters app.py:fair" in result.json["problem"]


@pytest.mark.parametrize(("old", "altered"), [("60", ["app.py"]), ("[:2]", [])])
def test_a_commands_own_assertion_is_a_check(shop, old, altered):
    source = f"{SHOP}\n    WANTED = 60\n    assert str(WANTED) in app('long')"
    scenario = shop(source, command=[sys.executable, "app.py"], expect={"exit_code": 0})
    change(old, "[0]")
    assert read_change(load(scenario), against=None, patch=None).changed_assertions() == altered


@slow
def test_a_fix_that_breaks_another_task_exits_with_1(shop, cli):
    scenario = shop(tasks=TASKS)
    change("[order][:2])", "[order][:2]) + 30")
    result = cli("verify", scenario, "--json")
    assert (result.code, result.json["verdict"]) == (1, "validated")
    assert (result.json["fixes"], result.json["breaks"]) == (["long"], ["short"])


@slow
@pytest.mark.parametrize(("new", "code", "breaks"), [("[:5]", 0, []), ("[1:]", 1, ["short"])])
def test_where_nothing_failed_it_says_what_breaks(shop, cli, new, code, breaks):
    scenario = shop(tasks=TASKS[1:])
    change("[:2]", new)
    result = cli("verify", scenario, "--json")
    assert (result.code, result.json["run"], result.json["breaks"]) == (code, None, breaks)


@slow
@pytest.mark.parametrize(("task", "code"), [(TASKS[0], 1), (TASKS[1], 0)])
def test_with_no_change_it_tells_whether_the_tasks_pass(shop, server, cli, task, code):
    result = cli("verify", shop(tasks=[task]), "--json")
    assert (result.code, result.json["files"], len(server.calls)) == (code, [], 2)
    assert "does not differ from HEAD" in result.json["notes"][0]


@slow
def test_an_uncommitted_script_does_not_make_any_change_a_fix(shop, cli):
    scenario = shop(SHOP.replace(*MEND), command=[sys.executable, "drive.py"])
    Path("drive.py").write_text("from app import app\nfrom cases import TASK\nprint(app(TASK))\n")
    Path("cases.py").write_text("TASK = 'long'\n")
    change('return "sent"', 'return "sent twice"')
    found = cli("verify", scenario, "--json").json
    assert (found["run"], found["fixes"], found["files"]) == (None, [], ["app.py"])
    assert "The scenario stubs pay." in found["notes"][-1]


@slow
def test_the_failure_that_a_change_mends_need_not_be_the_first(shop):
    hopeless = {"name": "hopeless", "task": "short", "expect": {"contains": "never"}}
    scenario = shop(tasks=[hopeless, TASKS[0]])
    change(*MEND)
    found = dover.verify(scenario)
    assert (found.verdict, found.case, found.fixes) == ("validated", "long", ["long"])


@slow
@pytest.mark.parametrize(
    ("file", "old", "new", "step"),
    [("orders.json", "[10, 20, 30]", "[30, 30]", 2), ("app.py", '"small"', '"large"', 1)],
)
def test_data_and_the_models_name_are_changes_too(shop, server, file, old, new, step):
    scenario, echo = shop(), server.script
    server.script = lambda c: "60" if "large" in c.raw and "Repeat" in c.text else echo(c)
    change(old, new, file)
    commit()
    found = dover.verify(scenario, against="HEAD~1")
    assert (found.verdict, found.step) == ("validated", step)
    commits = [Store().load(runs[0]).commit for runs in (found.edited_runs, found.control_runs)]
    assert commits == git("rev-list", "HEAD").split()


@slow
def test_a_model_that_only_the_url_names_is_a_change_too(shop, server):
    gemini = """
    def ask(text):
        url = os.environ["OPENAI_BASE_URL"] + f"/models/{MODEL}:generateContent"
        reply = httpx.post(url, json={"contents": [{"role": "user", "parts": [{"text": text}]}]})
        return reply.json()["candidates"][0]["content"]["parts"][0]["text"]
    """
    scenario, echo = shop(SHOP + gemini), server.script
    server.script = lambda c: "60" if "large" in c.path and "Repeat" in c.text else echo(c)
    change('"small"', '"large"')
    found = dover.verify(scenario)
    assert (found.verdict, found.step) == ("validated", 1)


@slow
def test_a_setting_in_the_scenario_may_change_any_tool(shop):
    source = SHOP.replace("[:2]", "[: int(sys.argv[1])]")
    source = f"\n    import sys{source}\n    print(app('long'))"
    scenario = shop(source, command=[sys.executable, "app.py", "2"])
    change("'2'", "'3'", scenario)
    found = dover.verify(scenario)
    assert (found.verdict, found.files) == ("validated", [scenario])


@slow
def test_a_changed_date_in_a_prompt_is_not_taken_for_drift(shop, server):
    scenario, echo = shop(SHOP.replace("Repeat the", "On 2027-03-04, repeat the")), server.script
    server.script = lambda call: "60" if "2027-04-03" in call.text else echo(call)
    change("2027-03-04", "2027-04-03")
    found = dover.verify(scenario)
    assert (found.verdict, found.step) == ("validated", 3)


@slow
def test_an_untracked_file_that_the_old_code_needs_is_in_both_arms(shop):
    scenario = shop(SHOP.replace(*MEND), budget={"replays": 8})
    git("rm", "--cached", "orders.json"), git("commit", "-m", "Data stays on this machine")
    change("Repeat the total.", "Repeat the total, please.")
    found = dover.verify(scenario)
    assert (found.run, found.files) == (None, ["app.py"])


@slow
@pytest.mark.parametrize("how", ["PYTHONPATH", "finder", "command"])
def test_code_that_is_imported_from_the_users_tree_is_each_arms_own(how, monkeypatch, tmp_path):
    Path("src/shop").mkdir(parents=True)
    Path("src/shop/__init__.py").write_text("")
    Path("src/shop/sums.py").write_text("def total():\n    return 30\n")
    Path(".gitignore").write_text(".env\nsite\n")
    Path(".env").write_text("CURRENCY=EUR\n")
    source = """
        import dotenv
        from shop.sums import total

        def app(task):
            return f"{total()} {dotenv.dotenv_values('../.env')['CURRENCY']}"
    """
    settings = {"expect": {"contains": "60 EUR"}}
    if how == "command":
        source += "\n        print(app(None))"
        settings["command"] = [sys.executable, "app.py"]
    if how == "finder":  # As setuptools installs a project in editable mode.
        source = f"""
        import sys
        from importlib.machinery import PathFinder

        class Finder:
            def find_spec(name, path=None, target=None):
                if name == "shop":
                    return PathFinder.find_spec(name, [{str(tmp_path / "src")!r}])

        sys.meta_path.append(Finder){source}"""
    else:
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "src"))
        monkeypatch.syspath_prepend(tmp_path / "src")
    scenario = write_app(source, "checks", **settings)
    commit()
    change("30", "60", "src/shop/sums.py")
    found = dover.verify(scenario)
    assert (found.verdict, found.control.passed) == ("validated", 0)


@slow
def test_a_changed_file_that_is_read_by_its_full_path_is_named(shop, tmp_path):
    scenario = shop(SHOP.replace('"orders.json"', repr(str(tmp_path / "orders.json"))))
    change("[10, 20, 30]", "[30, 30]", "orders.json")
    found = dover.verify(scenario)
    assert found.verdict == "inconclusive"
    assert "orders.json by its full path" in found.problem


@slow
def test_a_change_that_stops_the_app_from_starting_is_refuted(shop, cli):
    scenario = shop(tasks=TASKS)
    change("[:2])", "[:2]")
    result = cli("verify", scenario, "--json")
    assert (result.code, result.json["verdict"], result.json["breaks"]) == (1, "refuted", ["short"])
    assert "SyntaxError" in result.json["notes"][0]


@slow
def test_an_outage_is_no_verdict_and_the_same_command_resumes(shop, server, cli):
    scenario, echo, number = shop(), server.script, itertools.count()
    change(*MEND)
    server.script = lambda call: echo(call) if next(number) < 4 else Failure(503)
    result = cli("verify", scenario, "--json", "--jobs", "1")
    assert (result.code, result.json["verdict"]) == (3, "inconclusive")
    server.script, server.calls[:] = echo, []
    found = dover.verify(scenario, jobs=1)
    assert (found.verdict, len(server.calls)) == ("validated", 2 * found.edited.total - 2)


@slow
def test_a_pinned_failure_that_is_mended_becomes_a_passing_pin(shop, cli):
    scenario = shop()
    dover.record(scenario)
    pin = cli("pin", "--json").json["pins"][0]["path"]
    change(*MEND)
    command = cli("verify", scenario, "--run", pin).stdout.splitlines()[-1].split("#")[0].split()
    assert cli(*command[1:], "--json").json["pins"][0]["path"] == pin
    result = cli("regress", "pins", "--offline", "--json")
    assert (result.code, [case["status"] for case in result.json["cases"]]) == (0, ["passing"])


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--against", "nowhere"], "knows no commit 'nowhere'"),
        (["--patch", "missing.patch"], "does not exist"),
        (["--patch", "app.py"], "does not apply"),
        (["--patch", "app.py", "--against", "HEAD"], "not both"),
    ],
)
def test_bad_input_is_named_before_anything_runs(shop, server, cli, arguments, words):
    result = cli("verify", shop(), *arguments)
    assert (result.code, server.calls) == (2, [])
    assert words in result.stderr
