from dover.report.causes import causes
from tests.report import samples


def test_it_follows_a_value_from_its_step_to_the_failure():
    graph = causes(samples.refund(56), 3)
    assert [(node.step.index, node.on_path) for node in graph.nodes] == [
        (3, True),
        (4, False),
        (5, True),
    ]
    assert graph.nodes[-1].how == "repeats a value from step 3"


def test_a_long_path_keeps_its_ends_and_counts_the_rest():
    run = samples.recording(
        [(f"agent{n}", "message", "Next.") for n in range(29)] + [("a", "message", "Done.")]
    )
    graph = causes(run, 1)
    assert [node.step.index for node in graph.nodes] == [1, 2, 3, 4, 5, 6, 27, 28, 29]
    assert (graph.left_out, graph.gap) == (20, 6)


def test_the_failing_step_has_no_path():
    assert causes(samples.refund(56), 5) is None
