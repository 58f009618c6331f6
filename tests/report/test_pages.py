import json
import re
from base64 import b64decode
from html import unescape

import pytest

from dover.budget import Spend
from dover.findings import CaseFindings
from dover.locators import rank
from dover.regression.results import CaseResult
from dover.report import write_investigation, write_located, write_page
from dover.report.pages import suspects
from dover.trace.cost import Cost
from dover.trace.model import Fork, Instructions, Run, TraceMatch
from dover.trace.store import Store
from tests.report import samples


@pytest.fixture
def store():
    return Store()


@pytest.fixture
def write(store, tmp_path):
    def write(*cases, **fields):
        found = samples.investigation(*cases, **fields)
        return write_investigation(found, store, tmp_path / "report.html").read_text()

    return write


def readable(html):
    """What the page says with no script running."""
    main = html[html.index("<main>") : html.index("</main>")]
    return " ".join(unescape(re.sub("<[^>]+>", "", main.replace("<td", " <td"))).split())


def test_the_finding_comes_first_and_needs_no_script(store, write):
    text = readable(write(samples.explained(store)))
    expected = [
        "The root cause is step 3, by solver: wrong arithmetic.",
        "6 of 6 replays passed. Without the edit, 0 of 6 did.",
        "come to 56.",
        "come to 40.",
        "Earlier suspects with no edit tested: step 2.",
        "Subtract discounts; never add them.",
        "Timeline",
        "How step 3 reaches the failure",
        "The refund is right",
    ]
    places = [text.index(words) for words in expected]
    assert places == sorted(places)


def test_intervals_are_drawn_where_they_lie(store, write):
    ranges = re.findall(r'class="range" x1="(.+?)" x2="(.+?)"', write(samples.explained(store)))
    assert ranges[:2] == [("60.97%", "100%"), ("0%", "39.03%")]


def test_with_no_cause_it_says_what_was_ruled_out_and_what_to_try(store, write):
    text = readable(write(samples.unexplained(store), missing_skills=["A calculator"]))
    assert "Ruled out Step 1, by planner: the edit from the debugger model passed 0/3." in text
    assert "--edit '3=YOUR TEXT'" in text
    assert text.count("A calculator") == 1


def test_an_inconclusive_edit_is_not_called_ruled_out(store, write):
    case = samples.unexplained(store)
    case.experiments[0].verdict = "inconclusive"
    text = readable(write(case))
    assert "Not settled Step 1" in text
    assert "Ruled out" not in text


def test_an_outage_is_not_shown_as_a_search_that_found_nothing(store, write):
    case = CaseFindings(name="down", run="gone", problem="The endpoint failed. Check it.")
    html = write(case)
    assert '<h1 class="headline">dover could not tell.</h1>' in html
    assert "could not tell down dover could not tell. The endpoint failed." in readable(html)
    assert "Ruled out" not in html
    both = readable(write(case, samples.unexplained(store, "c")))
    assert "not found c could not tell down" in both


def test_it_says_how_the_findings_were_made(store, write):
    text = readable(write(samples.explained(store), revealed_expected=True, recorded_replies=True))
    assert "the debugger saw the expected answer" in text
    assert "recorded samples" in text


def test_many_cases_are_grouped_by_cause(store, write):
    passed = CaseFindings(name="easy", run="gone", outcome="passed")
    cases = samples.explained(store, "a"), samples.explained(store, "b"), passed
    html = write(*cases, samples.unexplained(store, "c"))
    first_screen = readable(html).partition("Each failure")[0]
    assert "3 of 4 tasks did not pass. dover explained 2." in first_screen
    assert "wrong arithmetic a, b not found c" in first_screen
    assert "come to 40." in first_screen
    assert "Subtract discounts; never add them." in first_screen
    assert "<h2>1 task passed</h2><p>easy</p>" in html
    ids = re.findall(r' id="(.+?)"', html)
    assert len(ids) == len(set(ids))


def test_the_only_failure_among_many_tasks_leads_the_page(store, write):
    html = write(CaseFindings(name="easy", run="gone", outcome="passed"), samples.explained(store))
    assert '<h1 class="headline">The root cause is step 3' in html
    assert "1 of 2 tasks did not pass." in readable(html)


def test_the_evidence_is_told_as_a_chance(store, write):
    case = samples.explained(store)
    case.repair.evidence, case.repair.threshold = 85.9, 40
    assert "at most 1 time in 85; validation needs 1 in 40." in readable(write(case))


def test_the_patch_can_be_saved_exactly(store, write):
    case = samples.explained(store, extra="\r\t<é>")
    saved = re.search(r'download="fix.patch" href="(.+?)"', write(case))[1]
    assert b64decode(saved.partition(",")[2]).decode() == case.lasting_fix.patch


def test_a_key_in_an_imported_log_is_masked(tmp_path):
    key = "sk-test-0123456789abcdefghij"
    said = [("user", "task", "Log in."), *[(a, "message", f"Use {key} now.") for a in "ab"]]
    run = samples.recording(said, origin="messages")
    html = write_located(run, rank(run), tmp_path / "run.html").read_text()
    assert "0123456789abcdefghij" not in html
    assert "Use sk-[redacted] now." in html


def test_a_recorded_reply_is_not_credited_to_the_model_that_was_asked_for(tmp_path):
    run = samples.refund(40)
    run.recorded_replies, run.steps[1].name = True, "famous-model"
    assert "famous-model" not in write_located(run, suspects(run), tmp_path / "r.html").read_text()


def test_a_replay_that_passed_says_what_was_changed_in_it(tmp_path):
    run = samples.refund(40)
    run.parent, run.fork = "first", Fork(step=3, text="40")
    run.amendments = [Instructions(agent="solver", text="Subtract.")]
    text = readable(write_located(run, suspects(run), tmp_path / "run.html").read_text())
    assert "It replays run first with step 3 edited." in text
    assert "It ran with a change to the instructions of solver." in text


def test_a_second_fault_is_not_pointed_to_in_the_first_run(store, write):
    case = samples.explained(store)
    second = case.experiments[1]
    second.builds_on, second.run, second.step = 1, case.experiments[0].edited_runs[0], 40
    html = write(case)
    assert "Step 1, first fault" in html
    assert "on top of 1" in html


def test_the_finding_outlives_its_runs(store, write):
    case = samples.explained(store)
    store.remove(case.repair.edited_runs[0])
    assert "Not shown: 1 replay that the store no longer has." in readable(write(case))
    store.remove(case.run)
    text = readable(write(case))
    assert "The root cause is step 3" in text
    assert f"The store no longer has run {case.run}" in text


def test_a_fork_that_says_nothing_new_adds_almost_nothing(store, write):
    long = " Long." * 2000
    few, many = (write(samples.explained(store, extra=long, replays=n)) for n in (1, 11))
    assert (len(many) - len(few)) / 20 < 700
    texts = json.loads(re.search(r'id="pack">(.*?)</script>', many)[1])["texts"]
    assert len(texts) == len(set(texts))


def test_size_grows_in_line_with_the_steps_though_each_prompt_holds_them_all(tmp_path):
    def size(steps):
        said = [(f"agent{n % 3}", "model", f"Turn {n}. " * 30) for n in range(steps)]
        run = samples.recording(said)
        return write_located(run, rank(run, "rules"), tmp_path / "run.html").stat().st_size

    small, medium, large = size(60), size(120), size(180)
    assert large - medium < 1.2 * (medium - small)


def test_the_page_can_load_nothing(store, write):
    html = write(samples.explained(store))
    assert "default-src &#39;none&#39;" in html
    assert "unsafe-" not in html
    assert all(
        link.startswith(("#", "data:")) for link in re.findall(r'(?:href|src)="(.*?)"', html)
    )


def test_a_run_with_no_steps_has_a_page(tmp_path):
    run = Run(id="empty", status="failed", error="ValueError: no")
    text = readable(write_located(run, rank(run), tmp_path / "run.html").read_text())
    assert "No step can be suspected." in text
    assert "ValueError: no" in text


def test_agents_beyond_a_dozen_share_a_lane(tmp_path):
    run = samples.recording([(f"agent{n}", "message", "Hello.") for n in range(30)])
    html = write_located(run, rank(run, "rules"), tmp_path / "run.html").read_text()
    lanes = re.findall(r'<li class="lane" title="(.+?)"', html)
    assert lanes[-2:] == ["agent10", "19 more agents"]


def test_a_suite_leads_with_what_changed(tmp_path):
    html = write_page(samples.suite().page(), tmp_path / "suite.html").read_text()
    news, _, table = readable(html).rpartition("4 cases")
    assert "1 of 4 cases regressed." in news
    assert "Tonight 2 of 10 passed" in news
    assert "Baseline 27 of 30 passed" in news
    assert "two-coupons" not in news
    assert "two-coupons" in table
    assert "oldest night first: 9/10, 10/10, 9/10, 9/10, 10/10, 8/10, 9/10, 2/10" in html


@pytest.mark.parametrize(
    ("statuses", "headline"),
    [
        (["passing", "still_failing"], "No regression in 2 cases."),
        (["passing", "could_not_tell"], "dover could not tell for 1 of 2 cases."),
        (["could_not_tell", "changed"], "1 of 2 cases changed."),
    ],
)
def test_a_suite_is_headed_by_its_worst_news(statuses, headline, tmp_path):
    suite = samples.suite()
    suite.cases = [CaseResult(name=status, status=status) for status in statuses]
    assert headline in readable(write_page(suite.page(), tmp_path / "suite.html").read_text())


@pytest.mark.parametrize(
    ("report", "link"),
    [("javascript:go()", "./javascript%3Ago%28%29"), ("a b/r.html", "./a%20b/r.html")],
)
def test_a_link_to_an_investigation_is_only_ever_a_file(report, link):
    assert CaseResult(name="a", status="regressed", report=report).link == link


def test_a_complaint_leads_its_investigation(store, write):
    page = readable(write(samples.explained(store), complaint="It paid too little."))
    assert page.index("It paid too little.") < page.index("How sure")


def test_a_run_says_which_trace_it_was_made_from(tmp_path):
    run = samples.refund(56)
    run.trace = TraceMatch(id="t-1", origin="langsmith", turns=1, steps=6, matched=5)
    page = readable(write_located(run, suspects(run), tmp_path / "run.html").read_text())
    assert "made from the langsmith trace t-1. Matched 5 of 6 steps" in page


def test_dollars_show_where_there_is_a_price_with_what_they_leave_out(store, write):
    def page(**cost):
        return readable(write(samples.explained(store), spent=Spend(cost=Cost(**cost))))

    assert "for the model calls" not in page(unpriced=["local"])
    assert "$1.25 (partial) That leaves out local" in page(dollars=1.25, unpriced=["local"])
