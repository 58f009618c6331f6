"""A trace of an app on a provider's SDK alone becomes a recording."""

import json
import subprocess
from pathlib import Path

import pytest
from openai import BadRequestError

import dover
from tests.support.apps import executions, write_app
from tests.support.server import Failure, ToolCall
from tests.support.tracing import save, traced

APP = """
    import json
    from dataclasses import dataclass
    from datetime import date

    import dover
    from langsmith import traceable
    from langsmith.wrappers import wrap_openai
    from openai import OpenAI

    @dataclass
    class Slot:
        day: date
        hour: int

    def ran(name):
        with open(LOG, "a") as log:
            print(name, file=log)

    @dover.tool
    @traceable(run_type="tool")
    def free_slots(room) -> list[Slot]:
        ran("free_slots")
        return [Slot(date(2030, 1, 7), 9), Slot(date(2030, 1, 7), 15)]

    @dover.tool
    @traceable(run_type="tool")
    def book(hour):
        ran("book")
        if hour > 17:
            raise ValueError("The office is shut.")
        return json.dumps({"booked": hour})

    TOOLS = [{"type": "function", "function": {"name": "book", "parameters": {}}}]

    @traceable
    def app(task):
        client = wrap_openai(OpenAI(max_retries=0))
        slots = ", ".join(f"{slot.day:%a} {slot.hour}" for slot in free_slots("blue"))
        messages = [
            {"role": "system", "content": "You book rooms."},
            {"role": "user", "content": f"{task} Free: {slots}"},
        ]
        while True:
            answer = client.chat.completions.create(model="m", messages=messages, tools=TOOLS)
            messages.append((reply := answer.choices[0].message).model_dump(exclude_none=True))
            if not reply.tool_calls:
                return f"Desk: {reply.content}"
            for call in reply.tool_calls:
                try:
                    result = book(**json.loads(call.function.arguments)).strip()
                except ValueError as error:
                    result = f"No: {error}"
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})

    if __name__ == "__main__":
        import sys
        print("Answer:", app(sys.argv[1]))
"""
TASK = "The afternoon, please."
OUTPUT = 'Desk: Done. {"booked": 9}'


def script(call):
    if "grade" in call.system:
        passed = "15" in call.last.rpartition("Output:")[2]
        return json.dumps({"reasoning": "I read the actions.", "passed": passed})
    if not call.results:
        return ToolCall(name="book", arguments={"hour": 20})
    if "booked" in call.last:
        return f"Done. {call.last}"
    return ToolCall(name="book", arguments={"hour": 15 if "24-hour" in call.system else 9})


class Desk:
    """The app, its trace, and what has been done for real since the trace was made."""

    def __init__(self, server, **keys):
        self.server, self.log, server.script = server, Path("tools.log").absolute(), script
        source = APP.replace("LOG", repr(str(self.log)))
        self.scenario = write_app(source, **{"task": None, "expect": None, **keys})
        self.rows = traced(self.scenario, lambda app: app["app"](TASK))
        self.trace = save(self.rows)
        self.log.unlink()
        server.calls.clear()

    @property
    def effects(self):
        return len(self.server.calls), self.log.exists()

    def change(self, old, new):
        app = self.scenario.with_name("app.py")
        assert old in app.read_text()
        app.write_text(app.read_text().replace(old, new))

    def row(self, name, number=0):
        return [row for row in self.rows if row["name"] == name][number]

    def replay(self, **options):
        return dover.replay(save(self.rows), scenario=self.scenario, **options)


@pytest.fixture
def desk(server):
    return Desk(server, tools={"*": "live"})


def test_a_trace_becomes_a_recording_with_no_key_no_call_and_no_tool(desk, cli, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY")
    desk.scenario.write_text("app: app.py:app\ntools: {'*': rerun}\n")
    made = cli("replay", desk.trace, "--scenario", desk.scenario)
    assert (made.code, desk.effects) == (0, (0, False))
    assert "Matched 7 of 7 steps" in made.stdout
    run = cli("show", "last", "--json").json
    assert (run["task"], run["output"], run["trace"]["complete"]) == (TASK, OUTPUT, True)
    assert run["steps"][3]["error"] == "ValueError: The office is shut."


def test_a_masked_result_stops_the_run_at_its_step(desk, cli):
    desk.row("free_slots")["outputs"] = {"output": "[REDACTED]"}
    stopped = cli("replay", save(desk.rows), "--scenario", desk.scenario, "--json")
    assert (stopped.code, stopped.json["diverged_at"], desk.effects) == (3, 1, (0, False))
    assert "free_slots by assistant is masked ([REDACTED])" in stopped.stderr
    assert (stopped.json["trace"]["matched"], stopped.json["trace"]["complete"]) == (1, False)


@pytest.mark.slow
def test_the_recording_is_replayed_edited_and_resampled_like_any_other(desk):
    run = desk.replay()
    assert (dover.replay(run).output, desk.effects) == (OUTPUT, (0, False))
    assert "15" in dover.replay(run, edit={4: 'book({"hour": 15})'}).output
    assert desk.replay(edit={5: "Room 12 is booked."}).output == "Desk: Done. Room 12 is booked."
    sources = [step.source for step in dover.replay(run, from_step=4).steps]
    assert sources == ["served"] * 4 + ["live"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "step", "words"),
    [
        ("You book rooms.", "You book rooms. Be brief.", 2, "the instructions"),
        ("{task} Free:", "{task} Open:", 2, "the last message"),
        ('free_slots("blue")', 'free_slots("red")', 1, "the arguments"),
        ("while True:", "book(3)\n    while True:", 3, "the arguments"),
        ("if not reply.tool_calls:", "if True:", 3, "ended without a call of book"),
        ("Desk: {", "Office: {", 7, "output differs"),
    ],
)
def test_other_code_is_named_and_never_called_complete(desk, old, new, step, words):
    desk.change(old, new)
    run = desk.replay()
    assert (run.status, run.problem, run.diverged_at) == ("error", "diverged", step)
    assert (words in run.error, run.trace.complete, desk.effects) == (True, False, (0, False))


@pytest.mark.slow
def test_a_cut_trace_goes_live_only_when_asked(desk, cli):
    desk.rows.remove(desk.row("ChatOpenAI", 2))
    run = desk.replay()
    assert (run.problem, run.diverged_at, desk.effects) == ("unanswered", 6, (0, False))
    refused = cli("debug", desk.scenario, "--run", desk.trace, "--complaint", "Wrong slot.")
    assert (refused.code, "step 6" in refused.stderr, desk.effects) == (3, True, (0, False))
    run = desk.replay(live=True)
    assert (run.output, run.trace.complete, desk.effects) == (OUTPUT, False, (1, False))


@pytest.mark.slow
def test_a_result_that_was_cut_is_taken_from_the_next_prompt(desk):
    desk.row("book", 1)["outputs"] = {"output": '{"booked": ...[truncated]'}
    assert desk.replay().trace.complete


def test_a_trace_with_no_task_is_refused(desk):
    for row in desk.rows:
        row["inputs"] = {}
    with pytest.raises(dover.errors.BadInput, match="lacks step 0, the task"):
        desk.replay()


def test_a_tool_that_no_hook_holds_is_refused_before_it_runs(desk):
    desk.change('@dover.tool\n@traceable(run_type="tool")\ndef free', "@traceable\ndef free")
    with pytest.raises(dover.errors.BadInput, match="free_slots, which dover has not hooked"):
        desk.replay()
    assert desk.effects == (0, False)


@pytest.mark.slow
@pytest.mark.parametrize("forced", [False, True])
def test_a_last_call_that_the_app_handles_unseen_is_served_only_as_a_schema(server, forced):
    source = f"""
    from langsmith.wrappers import wrap_openai
    from openai import OpenAI

    def app(task):
        tool = dict(type="function", function=dict(name="send"))
        reply = wrap_openai(OpenAI()).chat.completions.create(
            model="m",
            messages=[dict(role="user", content=task)],
            tools=[tool],
            tool_choice=tool if {forced} else "auto",
        )
        ran("send")
        return reply.choices[0].message.tool_calls[0].function.arguments
    """
    server.script = lambda call: ToolCall(name="send", arguments={"to": "Ann"})
    scenario = write_app(source, expect=None)
    trace = save(traced(scenario, lambda app: app["app"](TASK)))
    if forced:
        assert json.loads(dover.replay(trace, scenario=scenario).output) == {"to": "Ann"}
    else:
        with pytest.raises(dover.errors.BadInput, match="send, which dover has not hooked"):
            dover.replay(trace, scenario=scenario)
        assert executions() == ["send"]


@pytest.mark.slow
def test_a_command_is_given_the_traces_task(desk):
    desk.scenario.write_text("command: [python, app.py, '{task}']\n")
    run = desk.replay()
    assert (run.output, run.trace.complete) == (f"Answer: {OUTPUT}\n", True)
    assert desk.effects == (0, False)


@pytest.mark.slow
def test_the_task_is_found_in_a_prompt_where_only_the_client_was_traced(desk):
    desk.change('free_slots("blue")', "[Slot(date(2030, 1, 7), 9), Slot(date(2030, 1, 7), 15)]")
    desk.rows = [row for row in desk.rows if row["run_type"] == "llm"]
    for row in desk.rows:
        row |= {"trace_id": row["id"], "parent_run_id": None}
    run = desk.replay()
    assert (run.task, run.output, run.problem, desk.effects) == (TASK, OUTPUT, None, (0, False))
    assert run.trace.same_output is None


@pytest.mark.slow
def test_a_providers_refusal_is_served_and_the_app_crashes_as_it_did(desk):
    desk.server.script = lambda call: Failure(400, body="The context is too long.")
    desk.rows = traced(desk.scenario, lambda app: app["app"](TASK), crashes=[BadRequestError])
    run = desk.replay()
    assert (run.status, run.trace.complete) == ("failed", True)
    assert run.error.startswith("BadRequestError")


@pytest.mark.slow
def test_one_of_several_unrelated_traces_is_picked(desk, cli):
    desk.rows += traced(desk.scenario, lambda app: app["app"]("Any time."))
    refused = cli("replay", save(desk.rows), "--scenario", desk.scenario)
    assert (refused.code, "--pick" in refused.stderr) == (2, True)
    assert desk.replay(pick=1).task == "Any time."


@pytest.mark.slow
def test_a_trace_and_a_complaint_end_as_a_pin_that_keeps_the_rubric(server, cli):
    right = {"step": 4, "text": 'book({"hour": 15})'}
    keys = {"debugger": {"model": "m"}, "interventions": [right], "budget": {"replays": 12}}
    desk = Desk(server, tools={"*": "live"}, **keys)
    given = [desk.scenario, "--run", desk.trace, "--complaint", "It booked the wrong slot."]
    assert (cli("debug", *given, "--dry-run").code, desk.effects) == (0, (0, False))
    case = cli("debug", *given, "--json").json["cases"][0]
    assert (case["root_cause"]["step"], "Matched 7 of 7" in case["notes"][0]) == (4, True)

    [pinned] = cli("pin", desk.trace, "--scenario", desk.scenario, "--json").json["pins"]
    assert (pinned["run"], pinned["status"], pinned["edited_steps"]) == (case["run"], "failed", [4])
    # A check that the bad run passes must not take the rubric's place.
    with desk.scenario.open("a") as file:
        file.write(f"task: {TASK}\nexpect: {{contains: Done}}\n")
    server.calls.clear()
    [checked] = cli("regress", "pins", "--offline", "--json").json["cases"]
    assert (checked["status"], server.calls) == ("still_failing", [])
    desk.change("You book rooms.", "You book rooms by the 24-hour clock.")
    assert cli("regress", "pins", "--json").json["cases"][0]["passed"] > 0


@pytest.mark.slow
def test_verify_makes_the_recording_on_the_old_code(server, cli):
    desk = Desk(server, tools={"*": "live"}, debugger={"model": "m"})
    for words in "init -q", "add app.py", "-c user.name=A -c user.email=a@a commit -qm First":
        subprocess.run(["git", *words.split()], check=True, cwd=desk.scenario.parent)
    desk.change("You book rooms.", "You book rooms by the 24-hour clock.")
    found = dover.verify(desk.scenario, run=desk.trace, complaint="It booked the wrong slot.")
    assert (found.verdict, found.control.passed) == ("validated", 0)
    assert cli("pin", found.passing_run).code == 0
    assert cli("regress", "pins", "--offline", "--json").json["cases"][0]["status"] == "passing"
    # The scenario has no task of its own, which is no error while a pin brings one.
    nightly = cli("regress", ".", "--json")
    assert (nightly.code, len(nightly.json["cases"])) == (0, 1)
