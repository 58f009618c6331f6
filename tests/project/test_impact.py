"""Which tools a change of the source may reach."""

from textwrap import dedent

import pytest

from dover.project.impact import Impact
from dover.project.versions import Version

APP = """
    import json
    from pathlib import Path

    import dover
    from units import convert as to_metres

    PROMPT = "Answer briefly."
    GREETING = Path("prompts/greeting.txt").read_text()
    PAGE = 10
    STOCK = {}

    def restock():
        STOCK["chair"] = 3

    def page(rows):
        return rows[:PAGE]

    @dover.tool
    def search(query):
        '''Finds rows.'''
        return page(json.loads(Path("data/rows.json").read_text()))

    @dover.tool("measure")
    def _measure(feet):
        return to_metres(feet)

    @dover.tool
    def stock(item):
        return STOCK[item]

    class Clock(BaseTool):
        name: str = "clock"

        def _run(self):
            return "noon"

    def tax(price):
        return price * 1.2

    def show(answer):
        return f"Answer: {answer}"

    def app(task):
        restock()
        limit = 5

        @dover.tool
        def top(rows):
            return rows[:limit]

        tools = [search, _measure, stock, top, Clock()]
        taxed = Tool(name="taxed", func=tax)
        system = PROMPT + GREETING + " Be kind."
        return show(ask(system, task, [*tools, taxed]))
"""
FILES = {
    "app.py": dedent(APP),
    "units.py": "FOOT = 0.3\n\ndef convert(feet):\n    return feet * FOOT\n",
    "data/rows.json": "[1]",
    "prompts/greeting.txt": "Hello.",
    "README.md": "An app.",
    "settings.ini": "a = 1",
}
TOOLS = {"search", "measure", "stock", "top", "clock", "taxed"}


@pytest.fixture
def impact(tmp_path):
    def of(file, old, new):
        for name, text in FILES.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        assert old in FILES[file]
        tree = Version(tmp_path)
        return Impact(tree, tree.with_files({file: FILES[file].replace(old, new).encode()}))

    return of


@pytest.mark.parametrize(
    ("file", "old", "new", "reached"),
    [
        ("app.py", "Answer briefly.", "Answer in full.", set()),
        ("app.py", "Be kind.", "Be exact.", set()),
        ("app.py", "Answer: ", "", set()),
        ("app.py", "Finds rows.", "Finds all rows.", set()),
        ("app.py", "PAGE = 10", "PAGE = 10  # rows", set()),
        ("prompts/greeting.txt", "Hello", "Hi", set()),
        ("README.md", "An", "The", set()),
        ("app.py", "PAGE = 10", "PAGE = 100", {"search"}),
        ("app.py", "rows[:PAGE]", "rows", {"search"}),
        ("data/rows.json", "1", "2", {"search"}),
        ("units.py", "0.3", "0.3048", {"measure"}),
        ("app.py", '["chair"] = 3', '["chair"] = 4', {"stock"}),
        ("app.py", "    restock()\n", "", {"stock"}),
        ("app.py", "limit = 5", "limit = 6", {"top"}),
        ("app.py", "noon", "midnight", {"clock"}),
        ("app.py", "1.2", "1.25", {"taxed"}),
        ("settings.ini", "1", "2", TOOLS),
        ("units.py", "0.3", "(", TOOLS),
    ],
)
def test_a_change_reaches_the_tools_that_depend_on_it(impact, file, old, new, reached):
    assert impact(file, old, new).may_change(TOOLS) == reached


def test_a_tool_that_is_not_in_the_source_may_always_change(impact):
    assert impact("app.py", "Be kind.", "Be exact.").may_change({"remote", "stock"}) == {"remote"}


def test_a_tool_is_changed_by_what_it_uses_and_not_by_what_uses_it(impact):
    changed = impact("units.py", "0.3", "0.3048")
    assert [tool for tool in sorted(TOOLS) if changed.changes(tool)] == ["measure"]
    assert not any(map(impact("app.py", "Be kind.", "Be exact.").changes, TOOLS))


@pytest.mark.parametrize(
    ("source", "files"),
    [
        ("def make(n):\n    def find(): return n\n    return find\nTOOLS = [make(11)]", {}),
        ("ROWS = [{}]\nfor row in ROWS:\n    row['n'] = 11\ndef find(): return ROWS", {}),
        ("db = connect()\nc = db.cursor()\nc.execute('11')\ndef find(): return db.query()", {}),
        ("with open('f', 'w') as f:\n    f.write('11')\ndef find(): return open('f').read()", {}),
        ("os.environ['N'] = '11'\ndef find(): return os.getenv('N')", {}),
        ("g.invoke(1, {'configurable': {'n': 11}})\ndef find(c): return c['configurable']", {}),
        ("agent.run(1, deps=11)\ndef find(c): return c.deps", {}),
        ("load('app.env')\ndef find(): return os.getenv('N')", {"app.env": "N=11"}),
        ("x = y['rows']\ndef find(): return open(os.getenv('F'))", {"rows.csv": "11"}),
        (
            "def find(): return open(load('app.toml')['file'])",
            {"app.toml": "file = 'rows.csv'", "rows.csv": "11", "seed.py": "write('rows.csv')"},
        ),
    ],
)
def test_a_value_reaches_a_tool_by_a_roundabout_way(tmp_path, source, files):
    files = files | {"app.py": source}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    tree, changed = Version(tmp_path), {n: t.replace("11", "12").encode() for n, t in files.items()}
    assert Impact(tree, tree.with_files(changed)).may_change({"find"}) == {"find"}


def test_a_tool_is_not_changed_by_one_that_is_imported_on_the_same_line(impact, tmp_path):
    (tmp_path / "team.py").write_text("from app import measure, stock\n")
    changed = impact("units.py", "0.3", "0.3048")
    assert (changed.changes("measure"), changed.changes("stock")) == (True, False)
    assert changed.may_change({"measure", "stock"}) == {"measure"}


def test_a_check_is_not_changed_by_a_mere_namesake(impact, tmp_path):
    (tmp_path / "checks.py").write_text(
        "import re\nimport units\nfrom app import tax\nPAGE = 1\n"
        "def show(output): return re.search('a', output) and output.page(PAGE)\n"
        "def taxes(output): return tax(1)\n"
        "def measures(output): return units.convert(1)\n"
    )
    for old, new in [("PAGE = 10", "PAGE = 100"), ("Answer: ", "")]:
        assert not impact("app.py", old, new).changes("show", "checks.py")
    assert impact("app.py", "1.2", "1.25").changes("taxes", "checks.py")
    assert impact("units.py", "0.3", "0.4").changes("measures", "checks.py")


def test_a_models_settings_are_told_from_other_changes(tmp_path):
    source = "MOST = 20\nmodel = Chat(max_tokens=MOST, temperature=1)\nprint(model.ask(), 'end')"
    (tmp_path / "app.py").write_text(source)
    tree = Version(tmp_path)
    for old, expected in [("20", True), ("1", True), ("'end'", False)]:
        new = tree.with_files({"app.py": source.replace(old, "0").encode()})
        assert Impact(tree, new).changes_a_model() == expected
