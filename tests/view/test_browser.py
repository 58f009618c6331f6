"""The pages in real Chromium, both as files and served. One browser does for them all."""

import json
import re
import shutil
from pathlib import Path

import pytest

from dover.findings import Archive
from dover.locators import rank
from dover.regression.pins import Pin
from dover.report import write_investigation, write_located, write_page
from dover.trace.model import Instructions
from dover.trace.store import Store
from tests.report import samples
from tests.runtime import desk
from tests.support.apps import executions, record, write_app

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PATIENCE_MS = 90_000
OPEN_ALL = """async () => {
    for (let closed; (closed = document.querySelectorAll("details:not([open])")).length; ) {
        await Promise.all([...closed].map((details) => new Promise((toggled) => {
            details.addEventListener("toggle", toggled);
            details.open = true;
        })));
    }
}"""

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="There is no chromium on PATH.")


@pytest.fixture(scope="module")
def tab():
    expect.set_options(timeout=PATIENCE_MS)
    with playwright.sync_playwright() as driver:
        tab = driver.chromium.launch(executable_path=CHROMIUM, args=QUIET).new_page()
        tab.set_default_timeout(PATIENCE_MS)
        tab.complaints = []
        tab.on("pageerror", lambda error: tab.complaints.append(error))
        tab.on("console", lambda message: tab.complaints.append(message.text))
        yield tab


@pytest.fixture
def page(tab):
    """Fails the test on a script's error, or on anything that the page's policy blocks."""
    tab.complaints.clear()
    tab.set_viewport_size({"width": 1100, "height": 800})
    yield tab
    assert tab.complaints == []


def report(tmp_path, *cases):
    found = samples.investigation(*cases)
    return write_investigation(found, Store(), tmp_path / "report.html").as_uri()


@pytest.mark.slow
def test_from_a_failed_run_through_an_edit_to_a_passing_fork(page, serve, failed):
    page.goto(serve(jobs=2))
    page.get_by_role("link", name="The customer is owed forty.").click()
    page.locator("#run-step-1 > summary").click()
    expect(page.get_by_label("The new text")).to_have_value("Refund 400")
    page.get_by_label("The new text").fill("Refund 40")
    page.get_by_role("spinbutton").fill("4")
    page.get_by_role("button", name="Replay").click()

    expect(page.locator(".tools")).to_have_text("refund")
    assert executions() == ["refund"]
    page.get_by_role("button", name="Let them run").click()
    expect(page.locator("h1")).to_have_text("This edit helped.")
    expect(page.locator(".lede")).to_have_text(
        "With the edit, 4 of 4 replays passed. Without it, 0 of 4 did."
    )
    expect(page.locator(".eyebrow .badge")).to_have_text("validated")
    expect(page.locator(".sides .pair").last).to_contain_text("Done: refunded 40.")

    page.get_by_role("button", name="Pin as a test").click()
    expect(page.get_by_role("status")).to_contain_text("Pinned in pins/")
    [pinned] = map(Pin.read, Path("pins").iterdir())
    assert [edit.fork.text for edit in pinned.manifest.edits] == ["Refund 40"]
    assert [run.status for run in pinned.runs()] == ["failed", "passed"]

    page.get_by_role("link", name="Open an edited replay").click()
    expect(page.locator("h1")).to_have_text("The run passed.")
    expect(page.locator(".sides .heads")).to_have_text("Original failedFork passed")
    page.go_back()
    page.get_by_role("link", name="Edit again").click()
    expect(page.get_by_label("The new text")).to_have_value("Refund 40")

    page.get_by_label("The new text").fill("Pay 40")
    page.get_by_role("button", name="Replay", exact=True).click()
    page.get_by_role("button", name="Let them run").click()
    page.get_by_role("button", name="Pin as a test").click()
    expect(page.get_by_role("status")).to_contain_text("a validated edit of step 1")
    assert Pin.read(pinned.folder) == pinned
    page.get_by_role("button", name="Replace it").click()
    expect(page.get_by_role("status")).to_contain_text("Pinned in pins/")
    assert Pin.read(pinned.folder).manifest.edits[0].fork.text == "Pay 40"
    page.complaints.remove(next(said for said in page.complaints if "status of 400" in said))


@pytest.mark.slow
def test_a_run_with_no_check_warns_and_shows_its_outputs(page, serve, server):
    server.script = desk.model
    run = record(write_app(desk.DESK, expect=None, tools={"refund": "live"}))
    page.goto(serve().replace("/?", f"/runs/{run.id}?") + "#run-step-1")
    expect(page.locator(".editor .warning")).to_contain_text("This task has no check")
    page.get_by_label("The new text").fill("Refund 40")
    page.get_by_role("button", name="Replay", exact=True).click()
    expect(page.locator("h1")).to_have_text("Replay with no check?")
    assert executions() == ["refund"]
    page.get_by_role("button", name="Replay anyway").click()
    expect(page.locator(".outputs pre")).to_have_text(
        ["Done: refunded 400.", "Done: refunded 40."] * 2
    )
    left, right = (page.locator(".outputs pre").nth(n).bounding_box() for n in (0, 1))
    assert left["y"] == right["y"]
    assert len(executions()) == 1 + 4


@pytest.mark.slow
@pytest.mark.parametrize("flags", [["pins", "--offline"], ["scenario.yaml"]])
def test_a_suite_gives_the_terminals_command_and_leads_to_the_run(page, serve, cli, flags):
    source = """
        import dover
        pay = dover.tool(lambda said: said)
        def app(task): return pay("refunded 40.")
    """
    cli("record", write_app(source, min_pass_rate=0.9))
    cli("pin")
    write_app(source.replace("40", "400"), min_pass_rate=0.9)
    terminal = cli("regress", *flags, "--report", "suite.html").stdout
    for url in (Path("suite.html").absolute().as_uri(), serve().replace("/?", "/suite?")):
        page.goto(url)
        command = page.locator(".commands code").inner_text()
        assert command.startswith("dover ")
        assert command in terminal
        page.get_by_role("link", name="Open the failing run").click()
        expect(page.locator(".rows")).to_be_visible()
        expect(page.locator(".rows")).to_contain_text("refunded 400.")


@pytest.mark.slow
def test_hostile_text_stays_text_on_every_page(page, serve, tmp_path):
    store, hostile = Store(), samples.HOSTILE
    cases = samples.explained(store, "a", hostile, 1), samples.unexplained(store, "b", hostile)
    run = store.load(cases[0].run)
    Archive(store.home).save(samples.investigation(*cases))
    served = serve()
    for url in [
        report(tmp_path, *cases),
        write_located(run, rank(run, "rules"), tmp_path / "run.html").as_uri(),
        write_page(samples.suite(hostile).page(), tmp_path / "suite.html").as_uri(),
        served,
        served.replace("/?", f"/runs/{run.id}?"),
    ]:
        page.goto(url)
        page.evaluate(OPEN_ALL)
        assert page.evaluate("[window.owned, document.images.length, document.scripts.length]") == [
            None,
            0,
            2,
        ]
        text = page.locator("main").text_content()
        assert "</script><script>window.owned=1</script><img src=x" in text
        assert not re.search("[\x1b\u202e]", text)


def test_links_and_keys_reach_steps_forks_and_search(page, tmp_path):
    store = Store()
    page.goto(report(tmp_path, samples.unexplained(store, "a"), samples.explained(store, "b")))
    page.get_by_role("link", name="b", exact=True).first.click()
    case = page.locator("#case-2")
    expect(case.locator(".sides .heads")).to_have_text("Original failedFork passed")
    expect(case.locator(".sides .same").first).to_have_text("Steps 0 to 2 are the same")
    expect(case.locator(".sides ins")).to_have_text(["40", "40", "40"])

    case.locator(".timeline a", has_text="refuted").click()
    case.get_by_label("Replay 1, failed").first.click()
    expect(case.locator(".sides .heads")).to_have_text("Original failedFork failed")

    case.locator(".timeline").get_by_label("Step 4", exact=True).hover()
    expect(case.locator(".peek")).to_contain_text("within its return window")
    case.get_by_role("navigation").get_by_text("Steps").press("Enter")
    expect(case.get_by_role("heading", name="6 steps")).to_be_focused()

    page.keyboard.press("/")
    page.keyboard.type("WINDOW.")
    expect(case.locator(".step:visible")).to_have_text([re.compile("^4reviewer")])
    case.locator(".timeline .cause a").click()
    expect(case.locator(".step[open] .facts")).to_have_text("model · 43 tokens in, 12 out · 0.25 s")
    page.keyboard.press("ArrowUp")
    page.keyboard.press("Enter")
    expect(page.locator("#case-2-step-2")).to_contain_text('"id": 1182')


@pytest.mark.slow
def test_keys_work_on_a_fresh_page(page, tmp_path):
    store = Store()
    for cases in ([samples.explained(store)], [samples.unexplained(store, n) for n in "ab"]):
        for down, up in [("j", "k"), ("ArrowDown", "ArrowUp")]:
            page.goto(report(tmp_path, *cases))
            for key in (down, down, down, up, "Enter"):
                page.keyboard.press(key)
            expect(page.locator(".step[open]")).to_have_id("case-1-step-1")
            expect(page.locator(".step[open]")).to_be_in_viewport()
        page.reload()
        page.keyboard.press("/")
        expect(page.get_by_label("Search the steps").first).to_be_focused()


@pytest.mark.slow
def test_a_search_hit_is_marked_and_scrolled_to(page, tmp_path):
    said = [("writer", "model", f"Turn {n}.") for n in range(60)]
    said[50] = ("writer", "model", "hay\n" * 300 + "a <b>Needle (1)</b>\n" + "hay\n" * 300)
    run = samples.recording(said)
    page.goto(write_located(run, rank(run, "rules"), tmp_path / "run.html").as_uri())
    page.keyboard.press("/")
    page.keyboard.type("<b>needle (")
    expect(page.locator(".step:visible .gist mark")).to_be_in_viewport()
    page.keyboard.press("Enter")
    hit = page.locator("#run-step-50 .detail mark")
    expect(hit).to_have_text("<b>Needle (")
    expect(hit).to_be_in_viewport(ratio=0.9)
    page.get_by_label("Search the steps").fill("")
    expect(page.locator("mark")).to_have_count(0)
    assert page.locator("#run-step-50 pre").first.text_content() == said[50][2]


def test_a_prompt_is_rebuilt_exactly_from_its_deltas(page, tmp_path):
    said = [(f"agent{n % 3}", "model", f'🙂 Turn {n}, {{"é": "\\n"}}. ' * 4) for n in range(20)]
    run = samples.recording(said, amendments=[Instructions(agent="agent1", text="Be brief.")])
    for step in run.steps:
        step.effect.amended = 1
    path = write_located(run, rank(run, "rules"), tmp_path / "run.html")
    page.goto(path.as_uri() + "#run-step-19")
    page.get_by_text("Prompt", exact=True).click()
    page.get_by_text("The whole request").click()
    assert json.loads(page.locator(".prompt > .more > pre").text_content()) == json.loads(
        run.request(19)
    )
    expect(page.locator(".prompt > .block").first).to_have_text(
        re.compile(r"Added in this replay to the instructions of \w+Be brief\.")
    )
    expect(page.locator(".prompt > .block").last).to_have_text("user" + said[18][2])


@pytest.mark.slow
def test_it_fits_a_phone_and_has_two_themes(page, tmp_path):
    page.set_viewport_size({"width": 360, "height": 700})
    for url in [
        write_page(samples.suite("x" * 200).page(), tmp_path / "suite.html").as_uri(),
        report(tmp_path, samples.explained(Store(), extra="x" * 200, replays=1)),
    ]:
        page.goto(url)
        page.evaluate(OPEN_ALL)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    paper = "getComputedStyle(document.documentElement).backgroundColor"
    light = page.evaluate(paper)
    page.get_by_label("Switch between light and dark").click()
    assert page.evaluate(paper) != light
