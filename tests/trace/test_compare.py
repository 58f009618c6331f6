import random

from dover.trace.compare import compare, text_diff
from dover.trace.model import Effect, Run, Step


def run(*said, keyed=False):
    """Steps written as `agent:text`."""
    steps = []
    for index, words in enumerate(said):
        agent, text = words.split(":")
        effect = Effect(key=agent) if keyed else None
        steps.append(Step(index=index, agent=agent, kind="message", text=text, effect=effect))
    return Run(id="r", steps=steps)


def pairs(a, b):
    return [(pair.a, pair.b, pair.change) for pair in compare(a, b).pairs]


def test_an_extra_step_does_not_shift_the_rest():
    a, b = run("u:go", "p:4", "w:done"), run("u:go", "c:wait", "p:40", "w:done")
    assert pairs(a, b) == [(0, 0, "same"), (None, 1, "added"), (1, 2, "changed"), (2, 3, "same")]
    assert compare(a, b).parted.b == 1


def test_branches_that_finish_in_another_order_are_the_same():
    assert compare(run("a:1", "b:2", keyed=True), run("b:2", "a:1", keyed=True)).parted is None


def test_a_loop_parts_where_it_begins():
    a, b = run("a:x", "z:end"), run("a:x", "a:x", "a:x", "z:end")
    assert compare(a, b).parted.b == 1


def test_every_step_appears_once():
    rng = random.Random(0)
    for keyed in [True, False] * 50:
        a, b = (
            run(*(f"{n}:{rng.random() < 0.5}" for n in rng.sample("abcdef", size)), keyed=keyed)
            for size in (rng.randrange(6), rng.randrange(6))
        )
        found = compare(a, b).pairs
        assert [pair.a for pair in found if pair.a is not None] == list(range(len(a.steps)))
        assert sorted(pair.b for pair in found if pair.b is not None) == list(range(len(b.steps)))


def test_a_diff_keeps_one_line_of_context():
    old, new = "a\nb\nc\nd\ne\nf\ng", "A\nb\nc\nd\ne\nf"
    assert text_diff(old, new) == ["- a", "+ A", "  b", "…", "  f", "- g"]
    assert text_diff("", "new") == ["+ new"]
    assert text_diff(old, old) == []


def test_a_change_inside_a_long_line_stays_in_view():
    old, new = (f"{'x' * 500} refund {amount} {'y' * 500}" for amount in (4, 40))
    removed, added = text_diff(old, new)
    assert " refund 4 " in removed
    assert " refund 40 " in added
    assert len(added) < 130
