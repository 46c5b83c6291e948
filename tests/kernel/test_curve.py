from fractions import Fraction

import numpy as np
import pytest

from refmap.kernel.curve import hits, positives, precision_envelope
from tests.kernel.support import BOX, ELSEWHERE, ranked, result_of
from tests.scenes import CROWD, DIFFICULT, PLAIN, scene

HALF, THIRD = Fraction(1, 2), Fraction(1, 3)


def worked_example():
    return result_of(scene(ranked("+--+", truths=3)), arithmetic="exact")


@pytest.mark.clause("curve.counts")
def test_the_counts_at_the_last_rank():
    result = worked_example()
    hit = hits(result.matches["", 0.5], result.ranking.order)
    (to_find,) = positives(result.matches["", 0.5], result.dataset)
    assert (sum(hit), sum(~hit), to_find - sum(hit)) == (2, 2, 1)


@pytest.mark.clause("curve.precision-recall")
def test_precision_is_over_the_rank_and_recall_over_the_truths():
    recall, precision = worked_example().curve("0")
    assert precision.tolist() == [1, HALF, THIRD, HALF]
    assert recall.tolist() == [THIRD, THIRD, THIRD, 2 * THIRD]


@pytest.mark.clause("curve.counts", "curve.precision-recall")
def test_neither_denominator_counts_what_is_special():
    special = [
        [*ELSEWHERE, 0, CROWD],
        [40, 0, 50, 10, 0, DIFFICULT],
        [60, 0, 70, 10, 0, PLAIN, 999],
    ]
    absorbed = [[*truth[:4], 0, 0.9] for truth in special]
    too_large, capped = [100, 100, 200, 200, 0, 0.8], [*BOX, 0, 0.1]
    dataset = scene(([BOX, *special], [*absorbed, too_large, [*BOX, 0, 0.5], capped]))
    result = result_of(
        dataset, crowd="last-resort", difficult="competes", size_ranges=[("s", 0, 200)], caps=[5]
    )
    assert [column.tolist() for column in result.curve("0", size="s")] == [[1], [1]]


@pytest.mark.clause("curve.precision-recall")
def test_every_rank_is_a_point_even_among_equal_scores():
    curve = result_of(scene(([BOX], [[*BOX, 0, 0.5]] * 2))).curve("0")
    assert curve.precision.tolist() == [1, 0.5]


@pytest.mark.clause("curve.envelope")
def test_the_envelope_is_the_best_precision_from_here_on():
    envelope = precision_envelope(np.array([1, HALF, THIRD, HALF]))
    assert envelope.tolist() == [1, HALF, HALF, HALF]
