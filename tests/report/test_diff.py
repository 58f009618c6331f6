from dover.report.diff import word_diff


def changed(spans):
    return [span.text for span in spans if span.kind == "changed"]


def test_only_the_words_that_differ_are_marked():
    old, new = word_diff("17 x 46 = 742, plus delivery.", "17 x 46 = 782, plus delivery.")
    assert (changed(old), changed(new)) == (["742"], ["782"])
    assert "".join(span.text for span in new) == "17 x 46 = 782, plus delivery."


def test_neighbouring_words_are_marked_as_one_phrase():
    old, new = word_diff("The amount is the list price today.", "The amount is the sum paid today.")
    assert (changed(old), changed(new)) == (["list price"], ["sum paid"])


def test_a_rewrite_is_shown_whole():
    old, new = word_diff("Ask the clerk for a receipt.", "Refund forty, a third of it today.")
    assert changed(old) == changed(new) == []


def test_a_long_unchanged_stretch_is_folded_so_that_the_change_shows():
    filler = "The same words again. " * 500
    _, new = word_diff(f"{filler}742", f"{filler}782")
    assert [span.kind for span in new] == ["plain", "skipped", "plain", "changed"]
