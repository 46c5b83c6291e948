"""Expected values are the specification's examples, or the counts of an operating point."""

import pytest
from hypothesis import given

from refmap.analysis.explain.by_class import worst_images
from refmap.analysis.explain.confusion import NOTHING, confusions
from refmap.analysis.explain.decisions import decisions_at
from refmap.analysis.explain.operating_points import operating_points
from tests.analysis.any_evaluation import SCORES, evaluations
from tests.kernel.support import BOX, ELSEWHERE, result_of
from tests.scenes import scene

CAT, DOG = 0, 1


@pytest.mark.clause("operating.confusion")
def test_a_wrong_class_pairs_with_an_object_that_is_not_found_at_that_score():
    found = [[*BOX, DOG, 0.9], [*BOX, DOG, 0.8], [*BOX, CAT, 0.3]]
    decided = decisions_at(result_of(scene(([BOX], found))))
    assert confusions(decided, 0.95).cells == {(NOTHING, CAT): 1}
    assert confusions(decided, 0.5).cells == {(DOG, CAT): 1, (DOG, NOTHING): 1}
    assert confusions(decided, 0.3).cells == {(CAT, CAT): 1, (DOG, NOTHING): 2}


@pytest.mark.slow
@pytest.mark.clause("operating.confusion")
@given(evaluations)
def test_rows_and_columns_sum_to_the_counts_of_the_operating_point(evaluation):
    result, at = evaluation
    for score in SCORES[:2]:
        cells = confusions(decisions_at(result, **at), score).cells
        for k, point in enumerate(operating_points(result, score=score, **at).per_class.values()):
            assert cells[k, k] == point.true_positives
            wrong = [(cell, count) for cell, count in cells.items() if cell != (k, k)]
            assert sum(n for cell, n in wrong if cell[0] == k) == point.false_positives
            assert sum(n for cell, n in wrong if cell[1] == k) == point.false_negatives


@pytest.mark.clause("errors.worst-images")
def test_the_worst_images_leave_out_false_positives_below_every_true_one():
    images = (
        ([BOX], [[*BOX, CAT, 0.5], *[[*ELSEWHERE, CAT, 0.1]] * 5]),
        ([], [[*BOX, CAT, 0.9]]),
        ([BOX], [[*ELSEWHERE, CAT, 0.6]]),
        ([BOX], []),
    )
    decided = decisions_at(result_of(scene(*images, classes=2)))
    expected = [(2, 1, 1), (3, 1, 0), (1, 0, 1)]
    assert worst_images(decided, 5) == [expected, []]
    assert worst_images(decided, 1) == [expected[:1], []]
