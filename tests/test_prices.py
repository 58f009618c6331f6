"""Cost in dollars, and the budget in dollars."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dover.budget import Meter, Spend
from dover.errors import BadInput, OverBudget
from dover.experiments.pool import RunPool
from dover.experiments.resume import open_ledger
from dover.llm import Llm
from dover.prices import Prices
from dover.scenario import Budget, Debugger, Price, load
from dover.trace import wire
from dover.trace.cost import Cost, money
from dover.trace.model import Fork
from dover.trace.prompt import Reply, Usage
from dover.trace.shape import Shape
from dover.trace.store import Store
from tests.adapters.desks import DESKS
from tests.investigate.test_verify import commit
from tests.runtime.desk import CLIENT, DESK, model
from tests.support.apps import record, replay, runner_for, write_app
from tests.support.server import Raw

USED = Usage(input=1000, output=100)
# A call that uses USED costs one cent.
PRICES = {"m": {"input": 5, "output": 50}}
LOCAL = "localhost:4000"


def priced(call):
    answer = model(call)
    said = {"text": answer} if isinstance(answer, str) else {"tool_calls": [answer]}
    return Reply(**said, usage=USED)


@pytest.fixture
def desk(server):
    server.script = priced
    return lambda source=DESK, **keys: write_app(source, **{"prices": PRICES} | keys)


@pytest.mark.parametrize(
    ("name", "host", "dollars"),
    [
        ("gpt-4o", "api.openai.com", 0.0035),
        ("gpt-4o-mini-2024-07-18", LOCAL, 0.00021),
        ("anthropic/claude-sonnet-4-20250514", "gateway.example.com", 0.0045),
        ("gemini-2.5-flash", None, 0.00055),
        (
            "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "bedrock-runtime.us-east-1.amazonaws.com",
            0.00495,
        ),
        ("llama-3.3-70b-versatile", "api.groq.com", 0.000669),
        ("llama-3.3-70b-versatile", LOCAL, None),
        ("deepseek-r1:7b", LOCAL, None),
        ("deepseek-chat", "gpu.example.com", None),
        ("gpt-oss-20b", LOCAL, None),
        ("claude-sonnet-4-5-distill-qwen", LOCAL, None),
        ("gpt-4o", "localhost:11434", None),
        ("no-such-model", "api.openai.com", None),
    ],
)
def test_a_model_is_priced_only_where_it_is_hosted(name, host, dollars):
    cost = Prices().cost(name, host, USED)
    assert (cost.dollars, cost.unpriced) == (pytest.approx(dollars), [] if dollars else [name])


@pytest.mark.parametrize(
    ("name", "body", "written"),
    [
        (
            "chat",
            {
                "prompt_tokens": 1000,
                "completion_tokens": 60,
                "total_tokens": 1100,
                "prompt_tokens_details": {"cached_tokens": 600},
            },
            0,
        ),
        (
            "responses",
            {
                "input_tokens": 1000,
                "output_tokens": 100,
                "input_tokens_details": {"cached_tokens": 600},
            },
            0,
        ),
        (
            "anthropic",
            {
                "input_tokens": 100,
                "output_tokens": 100,
                "cache_read_input_tokens": 600,
                "cache_creation_input_tokens": 300,
            },
            300,
        ),
        (
            "converse",
            {
                "inputTokens": 100,
                "outputTokens": 100,
                "cacheReadInputTokens": 600,
                "cacheWriteInputTokens": 300,
            },
            300,
        ),
        (
            "gemini",
            {
                "promptTokenCount": 1000,
                "cachedContentTokenCount": 600,
                "candidatesTokenCount": 60,
                "thoughtsTokenCount": 40,
            },
            0,
        ),
    ],
)
def test_cached_tokens_are_part_of_the_input_whichever_way_a_provider_counts(name, body, written):
    usage = wire.parse_reply(name, json.dumps({"usage": body, "usageMetadata": body})).usage
    assert usage == Usage(input=1000, output=100, cache_read=600, cache_write=written)


def test_each_kind_of_token_has_its_own_price():
    usage = Usage(input=1000, output=100, cache_read=600, cache_write=300)
    dollars = (100 * 3 + 600 * 0.3 + 300 * 3.75 + 100 * 15) / 1e6
    own = Prices({"gpt-4o": Price(input=3, output=15, cache_read=0.3, cache_write=3.75)})
    assert Prices().cost("claude-sonnet-4-5", LOCAL, usage).dollars == pytest.approx(dollars)
    assert own.cost("gpt-4o", "api.openai.com", usage).dollars == pytest.approx(dollars)
    assert own.cost("gpt-4o", "api.openai.com", Usage()) == Cost(unpriced=["gpt-4o"])


def test_a_sum_says_what_it_leaves_out():
    unknown = Cost(unpriced=["llama3"])
    assert (str(Cost()), str(unknown + unknown)) == ("", "")
    assert str(Cost(dollars=0.5) + unknown) == "$0.50 (partial: no price for llama3)"
    shown = [money(amount) for amount in (1234.5, 0.05, 0.0999, 0.00354, 0.0000021, 0)]
    assert shown == ["$1,234.50", "$0.05", "$0.10", "$0.0035", "$0.0000021", "$0.00"]


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"budget": {"dollars": -1}}, "`dollars` must be at least 0"),
        ({"budget": {"dollars": "$5"}}, "`dollars` must be a number, but it is '.5'"),
        ({"budget": {"dollars": float("nan")}}, "`dollars` must be a number"),
        ({"prices": {"m": {"input": 1}}}, "needs both `input` and `output`"),
        ({"prices": {"m": 3}}, "dollars per million tokens"),
        ({"prices": {"m": {"input": -1, "output": 1}}}, "`input` must be at least 0"),
    ],
)
def test_a_bad_amount_is_refused(keys, complaint):
    with pytest.raises(BadInput, match=complaint):
        load(write_app("", **keys))


def test_only_live_calls_cost_money(desk, cli):
    run = record(path := desk())
    assert (run.cost.dollars, Store().load(run.id).cost.dollars) == (0.03, 0.03)
    assert replay(path, run).cost == Cost()
    forks = cli("replay", run.id, "--edit", "3=refunded 40.", "--repeat", 2, "--yes")
    assert "1,100 tokens, $0.01, " in forks.stdout
    assert "Spent $0.02 in all." in forks.stdout
    plan = cli("debug", path, "--dry-run", "--json").json
    assert [plan[name]["cost"]["dollars"] for name in ("most", "typical")] == [100, 0.45]
    assert "2,000,000 tokens, 900 s, $100.00." in cli("debug", path, "--dry-run").stdout
    small = cli("debug", desk(budget={"dollars": 0.4}), "--dry-run").stdout
    assert "more than the budget" in small


def test_an_unknown_model_shows_tokens_only_and_stops_a_budget_in_dollars(desk, server, cli):
    shown = cli("record", desk(prices=None)).stdout
    assert ("3,300 tokens" in shown, "$" in shown) == (True, False)
    refused = cli("debug", desk(prices=None, budget={"dollars": 5}), "--yes")
    assert (refused.code, len(server.calls)) == (2, 3)
    assert "no price for m at 127.0.0.1" in refused.stderr
    assert "budget: {tokens: N}" in " ".join(refused.stderr.split())
    unknown_debugger = cli("debug", desk(debugger={"model": "d"}, budget={"dollars": 5}), "--yes")
    assert (unknown_debugger.code, len(server.calls)) == (2, 3)
    assert "no price for d" in unknown_debugger.stderr


def test_the_debugger_pays_once_for_a_question(server):
    class Answer(Shape):
        text: str

    server.script = lambda call: Reply(text='{"text": "yes"}', usage=USED)
    llm = Llm(Debugger(model="gpt-4o"), meter=(meter := Meter(Budget(dollars=0.005))))
    for question in ("One?", "One?", "Two?"):
        llm.ask("Answer.", question, Answer)
    assert meter.spent.cost == Cost(dollars=0.007)
    with pytest.raises(OverBudget, match=r"budget of \$0.005 is spent"):
        llm.ask("Answer.", "Three?", Answer)


def test_a_resumed_command_is_charged_what_was_paid_before_once(desk):
    def command(runs):
        runner, meter = runner_for(path), Meter(Budget())
        with open_ledger(Store(), runner.scenario, "settings") as ledger:
            pool = RunPool(runner, meter, ledger)
            pool.attempt([pool.whole_runs(runner.scenario.cases[0])] * runs)
            meter.charge(cost=Cost(dollars=1))  # As the debugger does.
        return meter.spent.cost.dollars, len(ledger.run_ids)

    path = desk()
    assert (command(1), command(2)) == ((1.03, 0), (2.06, 1))


def test_findings_from_before_there_was_a_cost_show_none():
    assert str(Spend.model_validate({"replays": 3, "tokens": 900}).cost) == ""


@pytest.mark.slow
def test_the_budget_holds_under_parallel_replays(desk, server, cli):
    path = desk(budget={"dollars": 0.1})
    found = cli("debug", path, "--yes", "--jobs", 3, "--json", "--report", "page.html")
    spent = found.json["spent"]["cost"]["dollars"]
    assert 10 <= len(server.calls) <= 12
    assert spent == pytest.approx(len(server.calls) / 100)
    assert "The budget of $0.10 is spent." in found.stdout
    assert " of $0.10] " in found.stderr
    assert money(spent) in Path("page.html").read_text()


@pytest.mark.slow
def test_a_call_that_reports_no_tokens_stops_a_budget_in_dollars(desk, server):
    server.script = lambda call: Raw({"choices": [{"message": {"content": "Refund 40"}}]})
    run = record(desk(budget={"dollars": 5}), meter=Meter(Budget(dollars=5)))
    assert (run.problem, len(server.calls)) == ("budget", 1)
    assert "reported no tokens" in run.error


@pytest.mark.slow
@pytest.mark.usefixtures("own_supervisor")
def test_the_judge_is_part_of_a_runs_cost_and_the_app_never_loads_the_table(desk, server):
    server.script = lambda call: Reply(text='{"reasoning": "", "passed": true}', usage=USED)
    source = CLIENT.replace('"m"', '"gpt-4o"') + (
        "import sys\n"
        "app = lambda task: ask('Pay.', task) and ask('Pay.', task) "
        "and str('genai_prices' in sys.modules)"
    )
    path = desk(source, expect={"judge": "It pays."}, debugger={"model": "m"})
    run = record(path, meter=(meter := Meter(Budget())))
    assert (run.output, run.cost.dollars, meter.spent.cost.dollars) == ("False", 0.017, 0.017)
    assert replay(path, run).cost == Cost()


@pytest.mark.slow
def test_the_old_code_is_priced_by_todays_scenario(desk, server, cli):
    desk(prices=None)
    commit()
    path = desk(DESK.replace("You plan.", "You plan. Check it."), budget={"dollars": 5})
    verified = cli("verify", path, "--yes", "--report", "page.html")
    spent = money(len(server.calls) / 100)
    assert (verified.code, f" s, {spent}." in verified.stdout) == (0, True)
    assert f"<dd>{spent}</dd>" in Path("page.html").read_text()


@pytest.mark.slow
def test_a_night_keeps_its_cost(desk, cli):
    path = desk(task="The customer is owed 40.")
    night = cli("regress", path, "--json", "--markdown", "night.md", "--report", "night.html").json
    dollars = round(0.03 * night["cases"][0]["total"], 2)
    assert night["cost"] == night["cases"][0]["history"][0]["cost"] == dict(Cost(dollars=dollars))
    history = cli("regress", path, "--history").stdout
    for text in (history, Path("night.md").read_text(), Path("night.html").read_text()):
        assert money(dollars) in text


@pytest.mark.slow
@pytest.mark.parametrize("mode", [[], ["--update-baseline"]])
def test_a_budget_in_dollars_stops_a_nights_case(desk, server, cli, mode):
    path = desk(task="The customer is owed 40.", budget={"dollars": 0.04})
    night = cli("regress", path, *mode, "--json")
    assert (night.code, len(server.calls), night.json["cost"]["dollars"]) == (3, 4, 0.04)
    assert "The budget of $0.04 is spent." in night.json["cases"][0]["detail"]
    unpriced = cli("regress", desk(prices=None, budget={"dollars": 5}), *mode, "--json")
    assert ("no price for m" in unpriced.stdout, len(server.calls)) == (True, 4)


@pytest.mark.slow
def test_a_verifications_first_run_counts_against_its_budget(desk, server, cli):
    desk()
    commit()
    path = desk(DESK.replace("You plan.", "You plan. Check it."), budget={"dollars": 0.04})
    found = cli("verify", path, "--yes", "--jobs", 1, "--json")
    assert (found.code, len(server.calls), found.json["spent"]["cost"]["dollars"]) == (3, 4, 0.04)


@pytest.mark.slow
def test_a_wrapped_apps_run_is_priced_when_it_is_shown(desk, cli):
    source = CLIENT + "import dover\n"
    source += "dover.wrap(lambda task: ask('Pay.', task), scenario='scenario.yaml')('40')"
    subprocess.run([sys.executable, desk(source).with_name("app.py")], check=True)
    assert "1,100 tokens, $0.01" in cli("show", "last").stdout
    assert cli("show", "last", "--json").json["cost"] == {"dollars": 0.01, "unpriced": []}


@pytest.mark.slow
@pytest.mark.parametrize("name", DESKS)
def test_every_adapter_tells_where_a_call_goes_and_what_was_cached(name, desk, server):
    def cached(call):
        body = json.loads(wire.render_reply(call.wire, priced(call), call.raw, streamed=False))
        details = {"cached_tokens": 1000, "cache_write_tokens": 0}
        body["usage"] |= {"prompt_tokens_details": details, "input_tokens_details": details}
        return Raw(body)

    server.script = cached
    run = record(desk(DESKS[name], app="app.py:build"))
    asked = run.live_calls[0].name
    assert {step.host for step in run.live_calls} == {server.origin.removeprefix("http://")}

    keys = {"app": "app.py:build", "budget": {"dollars": 1}}
    path = desk(DESKS[name], prices={asked: PRICES["m"] | {"cache_read": 1}}, **keys)
    fork = replay(path, run, Fork(step=3, text="refunded 40."), Meter(Budget(dollars=1)))
    assert fork.cost.dollars == 0.006

    known = "'vision': False, 'function_calling': True, 'json_output': True, 'family': 'unknown'"
    source = DESKS[name].replace('"gpt-4o-2024-08-06"', f'"m", model_info={{{known}}}')
    calls = len(server.calls)
    with pytest.raises(BadInput, match="no price for m at"):
        record(desk(source, prices=None, **keys), Meter(Budget(dollars=1)))
    assert len(server.calls) == calls
