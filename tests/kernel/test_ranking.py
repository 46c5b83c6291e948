from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from refmap.conventions import Protocol
from refmap.kernel.dataset import take
from refmap.kernel.ranking import by_class, rank, within_max_detections
from tests.kernel.support import BOX, ELSEWHERE, exact, ranked
from tests.scenes import CROWD, scene


@pytest.mark.clause("ranking.order")
@pytest.mark.parametrize(("miss", "hit"), [(0.3, 0.9), (-2, -1), (0, 1e-300), (50, 70)])
def test_the_higher_score_comes_first_however_low(miss, hit):
    assert exact(scene(([BOX], [[*ELSEWHERE, 0, miss], [*BOX, 0, hit]])))["AP"] == 1


@pytest.mark.clause("ranking.order")
def test_each_class_is_ranked_over_all_images():
    first, second = [[*BOX, 2, 0.2], [*BOX, 0, 0.5]], [[*BOX, 2, 0.9], [*BOX, 0, 0.1]]
    dataset = scene(([], first), ([], second), classes=4)
    rows = by_class(rank(dataset, Protocol()), dataset)
    assert [each.tolist() for each in rows] == [[1, 3], [], [2, 0], []]


@pytest.mark.clause("ranking.ties")
def test_equal_scores_rank_by_input_or_by_image():
    dataset = scene(([BOX], [[*BOX, 0, 0.5]]), ([], [[*BOX, 0, 0.5]]))
    miss_first = replace(dataset, detections=take(dataset.detections, np.array([1, 0])))
    assert exact(miss_first, score_tie="input")["AP"] == Fraction(1, 2)
    assert exact(miss_first, score_tie="image")["AP"] == 1


@pytest.mark.clause("ranking.ties", "ranking.caps")
@pytest.mark.parametrize("score_tie", ["input", "image"])
def test_equal_scores_in_one_image_keep_their_input_order(score_tie):
    ranking = rank(scene(([], [[*BOX, 0, 0.5]] * 40)), Protocol(score_tie=score_tie))
    assert ranking.order.tolist() == ranking.place.tolist() == list(range(40))


@pytest.mark.clause("ranking.caps")
def test_a_place_counts_within_one_image_and_class():
    rising = [[*BOX, label, score] for score in range(30) for label in (0, 1)]
    ranking = rank(scene(([], rising), ([], rising)), Protocol())
    assert ranking.place.tolist() == [29 - score for score in range(30) for _ in (0, 1)] * 2
    assert (
        within_max_detections(ranking, Protocol(caps=[1, 3])).tolist()
        == ([False] * 54 + [True] * 6) * 2
    )
    assert within_max_detections(ranking, Protocol()).all()


@pytest.mark.clause("ranking.caps", "average.recall")
def test_a_cap_of_one_keeps_one_cat_and_one_dog():
    truths = [[*BOX, 0], [*ELSEWHERE, 0], [*BOX, 1]]
    metrics = exact(scene((truths, [[*truth, 0.9] for truth in truths])), caps=[1, 2])
    assert (metrics["AR1"], metrics["AR2"], metrics["AP"]) == (Fraction(3, 4), 1, 1)


@pytest.mark.clause("ranking.caps")
def test_the_largest_cap_applies_to_ap():
    assert exact(scene(ranked("+++", truths=3)), caps=[1, 2])["AP"] == Fraction(2, 3)


@pytest.mark.clause("ranking.caps")
def test_an_absorbed_detection_uses_up_a_place():
    dataset = scene(([BOX, [*ELSEWHERE, 0, CROWD]], [[*ELSEWHERE, 0, 0.9], [*BOX, 0, 0.8]]))
    assert exact(dataset, crowd="last-resort", caps=[1])["AP"] == 0
