"""Plausible laws of the metrics that are false, each on a scene that can be worked on paper."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from refmap.kernel.dataset import take
from refmap.protocols import COCO, VOC2012
from tests.kernel.support import BOX, ELSEWHERE, exact, ranked, result_of
from tests.scenes import CROWD, scene

HALF = Fraction(1, 2)


def perfect(*objects):
    return scene((objects, [[*box, 0, 1] for box in objects]))


@pytest.mark.clause("ranking.ties")
def test_renaming_images_reorders_ties():
    dataset = scene(([BOX], [[*BOX, 0, 0.5]]), ([], [[*BOX, 0, 0.5]]))
    swapped = replace(
        dataset,
        truths=replace(dataset.truths, image=1 - dataset.truths.image),
        detections=replace(dataset.detections, image=1 - dataset.detections.image),
    )
    assert (exact(dataset, COCO)["AP"], exact(swapped, COCO)["AP"]) == (1, HALF)


@pytest.mark.clause("dataset.class-agnostic")
def test_renaming_pooled_classes_reorders_ties():
    def ap(hit, miss):
        dataset = scene(([BOX], [[*BOX, hit, 0.5], [*ELSEWHERE, miss, 0.5]]))
        return exact(dataset, class_agnostic=True)["AP"]

    assert (ap(hit=0, miss=1), ap(hit=1, miss=0)) == (1, HALF)


@pytest.mark.clause("ranking.ties")
def test_the_order_of_tied_detections_matters():
    dataset = scene(([BOX], [[*BOX, 0, 0.5], [*ELSEWHERE, 0, 0.5]]))
    reversed_rows = replace(dataset, detections=take(dataset.detections, np.array([1, 0])))
    assert (exact(dataset, COCO)["AP"], exact(reversed_rows, COCO)["AP"]) == (1, HALF)


@pytest.mark.clause("matching.preference")
def test_the_order_of_tied_objects_matters():
    # The first detection has IoU 2/3 with both objects; the second reaches only the left one.
    objects, found = [BOX, [4, 0, 14, 10]], [[2, 0, 12, 10, 0, 0.9], [*BOX, 0, 0.8]]
    assert exact(scene((objects, found)), VOC2012)["AP"] == HALF
    assert exact(scene((objects[::-1], found)), VOC2012)["AP"] == 1


@pytest.mark.clause("arithmetic.float32")
def test_an_increasing_map_can_merge_scores_in_float32():
    def ap(miss, hit):
        dataset = scene(([BOX], [[*ELSEWHERE, 0, miss], [*BOX, 0, hit]]))
        return result_of(dataset, arithmetic="float32").metrics["AP"]

    assert (ap(18, 19), ap(*1 / (1 + np.exp([-18, -19])))) == (1, 0.5)


@pytest.mark.clause("average.trapezoid", "ranking.caps", "matching.best", "evaluate.undefined")
def test_a_perfect_detector_can_score_less_than_one():
    assert exact(perfect(BOX), integration="trapezoid")["AP"] == Fraction(199, 200)
    assert exact(perfect(BOX, ELSEWHERE), COCO)["AR1"] == HALF
    assert exact(perfect(BOX, BOX), VOC2012)["AP"] == HALF
    assert exact(perfect([5, 5, 5, 9]), COCO)["AP"] == 0
    assert exact(perfect(BOX), thresholds=[1], threshold_test="above")["AP"] == 0
    assert exact(perfect(BOX), thresholds=[1], union_epsilon=1e-7)["AP"] == 0
    assert (
        exact(replace(perfect(BOX), classes=("0", "1")), class_without_truth="zero")["AP"] == HALF
    )


@pytest.mark.clause("average.ramp")
def test_a_false_positive_ranked_last_lowers_a_ramp():
    # It halves the height of the triangle, from 1/2 + 1/4 to 1/2 + 1/8. A cut-off undoes that.
    assert exact(scene(ranked("+", truths=2)), ramp=True)["AP"] == Fraction(3, 4)
    assert exact(scene(ranked("+-", truths=2)), ramp=True)["AP"] == Fraction(5, 8)


@pytest.mark.clause("matching.crowd", "evaluate.order")
def test_a_higher_threshold_can_raise_ap():
    # At 0.5 the loose detection matches the object, and the tight one is a false positive. At 0.75
    # a crowd matches the loose one, which leaves the object to the tight one.
    loose = [0, 0, 10, 4]
    objects = [[0, 0, 10, 8], [*loose, 0, CROWD], ELSEWHERE]
    found = [[*loose, 0, 0.9], [0, 0, 10, 9, 0, 0.8], [*ELSEWHERE, 0, 0.7]]
    metrics = exact(scene((objects, found)), COCO)
    assert (metrics["AP50"], metrics["AP75"]) == ((51 + 50 * Fraction(2, 3)) / 101, 1)


@pytest.mark.clause("ranking.order")
def test_ap_is_not_a_mean_over_images():
    # Each image ranks its hit first, but the first image's miss outranks the second's hit.
    dataset = scene(([BOX], [[*BOX, 0, 0.9], [*ELSEWHERE, 0, 0.8]]), ([BOX], [[*BOX, 0, 0.7]]))
    assert [exact(dataset, VOC2012, images=[name])["AP"] for name in "12"] == [1, 1]
    assert exact(dataset, VOC2012)["AP"] == Fraction(5, 6)


@pytest.mark.clause("matching.out-of-range")
def test_ap_need_not_lie_between_those_of_its_area_ranges():
    dataset = scene(([BOX], [[100, 100, 300, 300, 0, 0.9], [*BOX, 0, 0.8]]))
    metrics = exact(dataset, COCO)
    assert [metrics[name] for name in ("AP", "APs", "APm", "APl")] == [HALF, 1, None, None]


@pytest.mark.clause("matching.free")
def test_matching_does_not_find_the_most_pairs():
    # The first detection passes with both objects, and matches the only one of the second.
    objects, loose, other = [BOX, [4, 0, 14, 10]], [1.5, 0, 11.5, 10], BOX
    assert exact(scene((objects, [[*loose, 0, 2], [*other, 0, 1]])), matching="free")["AP"] == HALF
    assert exact(scene((objects, [[*loose, 0, 1], [*other, 0, 2]])), matching="free")["AP"] == 1
