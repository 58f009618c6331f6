import json
import re

import pytest

from dover.errors import BadInput
from dover.llm import Llm
from dover.locators import rank
from dover.scenario import Debugger
from tests.locators.stories import log, say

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


def test_a_long_log_is_read_in_parts_and_the_ranking_says_so(llm, server):
    small = Llm(Debugger(model="scripted", base_url=server.url, context=2048))
    ranking = rank(story(27, size=30, padding=" And so on." * 20), "all-at-once", llm=small)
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


def test_a_judge_needs_a_model():
    with pytest.raises(BadInput, match="--model"):
        rank(story(1), "hybrid")
