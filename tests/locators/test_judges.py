import json
import re

import pytest

from dover.errors import BadInput
from dover.llm import Llm
from dover.locators import rank
from dover.scenario import Debugger
from tests.locators.stories import chairs, log, recording, say

JUDGES = ["all-at-once", "step-by-step", "binary-search", "hybrid"]


def story(fault, size=8, padding=""):
    texts = [
        ("I blundered." if at == fault else f"Fine, {at}.") + padding for at in range(1, size + 1)
    ]
    return log("Do it.", *(say(f"agent{at % 2}", text) for at, text in enumerate(texts, 1)))


def reader(call):
    """A judge that knows only what it is shown, and blames the step that says it blundered."""
    found = re.search(r"Step (\d+),[^\n]*blundered", call.last)
    fault = found and int(found[1])
    question = call.last.rpartition("\n")[2]
    numbers = [int(n) for n in re.findall(r"\b\d+\b", question.partition(" or in")[0])]
    answer = {"step": fault}
    if "half" in question:
        answer = {"half": "first" if fault and fault <= numbers[-1] else "second"}
    elif question.startswith("Is step"):
        answer = {"is_decisive_error": fault == numbers[0]}
    return json.dumps({"reasoning": "It blundered.", **answer})


@pytest.fixture
def llm(server):
    server.script = reader
    return Llm(Debugger(model="scripted", base_url=server.url))


@pytest.mark.parametrize(("method", "calls"), list(zip(JUDGES, [1, 6, 3, 4], strict=True)))
def test_each_judge_finds_the_step_in_its_own_number_of_calls(method, calls, llm, server):
    ranking = rank(story(6), method, llm=llm)
    [suspect] = ranking.suspects
    assert (suspect.step, suspect.agent) == (6, "agent0")
    assert suspect.reason == "The judge says: It blundered."
    assert len(server.calls) == calls
    assert ranking.tokens == llm.tokens > 0


@pytest.mark.parametrize("fault", [1, 2, 3, 4, 5])
def test_binary_search_can_reach_every_step(fault, llm):
    assert rank(story(fault, size=5), "binary-search", llm=llm).suspects[0].step == fault


def test_step_by_step_sees_no_later_step(llm, server):
    rank(story(2), "step-by-step", llm=llm)
    assert [re.findall(r"Step (\d+),", call.last)[-1] for call in server.calls] == ["1", "2"]


@pytest.mark.parametrize("method", [*JUDGES, None])
def test_the_answer_is_shown_only_when_it_is_given(method, llm, server):
    rank(story(1, size=2), method, llm=llm)
    blind = len(server.calls)
    ranking = rank(story(1, size=2), method, llm=llm, answer="zebra")
    assert ["zebra" in call.text for call in server.calls] == [False] * blind + [True] * blind
    assert "The judge was told the right answer." in ranking.notes


def test_a_long_log_is_read_in_parts_and_the_ranking_says_so(small, server):
    server.script = reader
    ranking = rank(long_story(27), "all-at-once", llm=small)
    assert ranking.suspects[0].step == 27
    assert len(server.calls) > 1
    assert "does not fit a context of 2,048 tokens" in ranking.notes[0]


@pytest.mark.parametrize("reply", ["No idea.", '{"reasoning": "", "step": 99}'])
def test_a_judge_with_no_usable_reply_names_nobody(reply, llm, server):
    server.script = lambda call: reply
    ranking = rank(story(6), "all-at-once", llm=llm)
    assert (ranking.suspects, ranking.notes) == ([], ["The judge named no step."])
    assert rank(story(6), llm=llm).suspects == rank(story(6)).suspects


def test_the_default_asks_a_judge_once_and_heeds_it(llm, server):
    assert rank(story(5)).suspects[0].step != 5
    ranking = rank(story(5), llm=llm)
    assert (ranking.suspects[0].step, len(ranking.suspects), len(server.calls)) == (5, 8, 1)


def test_the_judges_step_and_reason_come_before_a_rules(llm, server):
    server.script = lambda call: '{"reasoning": "It left out the tax.", "step": 1}'
    first, second, *_ = rank(chairs(), llm=llm).suspects
    assert (first.step, second.step) == (1, 2)
    assert first.reason.startswith("The judge says: It left out the tax.")
    assert second.reason.startswith("Wrong arithmetic")


def test_the_judge_is_told_of_text_that_the_apps_code_cut(llm, server):
    whole = "The lamp is in stock, and its price with delivery is 84 dollars."
    run = recording("Price it.", say("a", whole[:40]), say("b", "It is free."))
    run.steps[1].text, run.steps[2].effect.began = whole, 2
    rank(run, llm=llm)
    assert "The app's code cut what a wrote at step 1" in server.calls[0].last


def long_story(fault):
    return story(fault, size=30, padding=" And so on." * 20)


def eager(call):
    """Blames a part's first step where nobody blundered, so only a comparison finds the fault."""
    reply = json.loads(reader(call))
    nominees = [int(step) for step in re.findall(r"Against step (\d+)", call.last)]
    if reply["step"] and (reply["step"] in nominees or not nominees):
        return json.dumps(reply)
    first = nominees[0] if nominees else int(re.search(r"Which of steps? (\d+)", call.last)[1])
    return json.dumps({"reasoning": "Odd.", "step": first})


@pytest.fixture
def small(server):
    return Llm(Debugger(model="scripted", base_url=server.url, context=2048))


@pytest.mark.parametrize("fault", [1, 14, 30])
def test_the_default_finds_a_fault_in_any_part_of_a_long_log(fault, small, server):
    server.script = eager
    first, *others = rank(long_story(fault), llm=small).suspects
    assert (first.step, small.skipped) == (fault, 0)
    assert any("this part alone, the judge said: Odd." in other.reason for other in others[:3])


def test_the_other_locators_decide_where_the_judge_cannot_compare(small, server):
    server.script = lambda call: "No idea." if "Against step" in call.text else eager(call)
    run = long_story(14)
    run.steps[14].text += " 17 x 46 = 742"
    assert rank(run, llm=small).suspects[0].step == 14


def test_parts_that_go_unread_are_the_least_suspected_and_are_named(small, server, monkeypatch):
    monkeypatch.setattr("dover.locators.judges._MOST_READ", 1)
    server.script = reader
    run = long_story(29)
    run.steps[29].text += " 17 x 46 = 742"
    ranking = rank(run, llm=small)
    assert ranking.suspects[0].reason.startswith("The judge says: It blundered.")
    assert len(server.calls) == 1
    assert any("no opinion on" in note and "between step 1 and" in note for note in ranking.notes)


def test_an_unusable_judge_is_soon_given_up_on_and_the_ranking_says_so(small, server):
    server.script = lambda call: "No idea."
    run = story(1, size=90, padding=" And so on." * 20)
    ranking = rank(run, llm=small)
    assert (ranking.suspects, len(server.calls)) == (rank(run).suspects, 6)
    assert "The judge is left out, so this is the ranking with no model." in ranking.notes


def test_a_judge_needs_a_model():
    with pytest.raises(BadInput, match="--model"):
        rank(story(1), "hybrid")
