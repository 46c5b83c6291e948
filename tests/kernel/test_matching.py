from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from refmap.conventions import Protocol
from refmap.kernel import matching
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import find_pairs
from refmap.protocols import COCO
from refmap.reference.arithmetic import f32
from tests.kernel.support import BOX, ELSEWHERE, exact, result_of, taken
from tests.scenes import CROWD, DIFFICULT, PLAIN, scene

TALLER = [0, 0, 10, 12]  # IoU 5/6 with BOX
TWICE = [[*BOX, 0, 0.9], [*BOX, 0, 0.8]]
SMALL = [("s", 0, 200)]


def decided(dataset, size="", **conventions):
    matches = result_of(dataset, **conventions).matches[size, 0.5]
    return matches.truth.tolist(), [Outcome(outcome).name for outcome in matches.outcome]


@pytest.mark.clause("matching.threshold")
@pytest.mark.parametrize(("test", "truth"), [("at-least", 0), ("above", NO_TRUTH)])
def test_an_overlap_on_the_threshold_passes_only_at_least(test, truth):
    assert taken(scene(([[0, 0, 10, 20]], [[*BOX, 0, 1]])), threshold_test=test) == [truth]


@pytest.mark.clause("matching.threshold")
@pytest.mark.parametrize(
    ("conventions", "computed"),
    [
        ({}, [0.55, 0.9]),
        ({"threshold_grid": "float32"}, [f32(0.55), 0.9]),
        ({"arithmetic": "float32"}, [f32(0.55), f32(0.9)]),
        ({"arithmetic": "exact", "threshold_grid": "float32"}, [Fraction(11, 20), Fraction(9, 10)]),
    ],
)
def test_a_threshold_is_its_grid_point_up_to_the_limit(conventions, computed):
    found = matching.thresholds(Protocol(thresholds=[0.55, 1], threshold_limit=0.9, **conventions))
    assert list(found) == [0.55, 1]
    assert np.array(list(found.values())).tolist() == computed


@pytest.mark.clause("matching.threshold", "arithmetic.grids")
def test_cocos_ninth_threshold_is_just_under_its_decimal():
    assert matching.thresholds(COCO)[0.9] == 0.8999999999999999


@pytest.mark.clause("matching.threshold")
def test_the_limit_lets_equal_boxes_pass_a_threshold_of_one():
    box = [0.7, 0, 0.1, 1]  # (0.7 + 0.1) - 0.7 is less than 0.1
    same = scene(([box], [[*box, 0, 1]]), form="sizes")
    assert result_of(same, COCO, thresholds=[1]).metrics["AP"] == 1
    assert result_of(same, COCO, thresholds=[1], threshold_limit=1).metrics["AP"] == 0


@pytest.mark.clause("matching.candidates")
def test_the_candidates_are_the_truths_whose_overlap_passes():
    dataset = scene(([[0, 0, 10, 7], [0, 0, 10, 2], [0, 0, 10, 6]], [[*BOX, 0, 1]]))
    pairs = find_pairs(dataset, np.array([0]), 0.5, Protocol())
    assert [column.tolist() for column in pairs] == [[0, 0], [0, 2], [0.7, 0.6]]


@pytest.mark.clause("matching.preference")
@pytest.mark.parametrize(("iou_tie", "truth"), [("first", 0), ("last", 1)])
def test_equal_overlaps_go_to_the_first_or_the_last_truth(iou_tie, truth):
    between = scene(([BOX, [4, 0, 14, 10]], [[2, 0, 12, 10, 0, 1]]))
    assert taken(between, iou_tie=iou_tie) == [truth]


@pytest.mark.clause("matching.preference")
@pytest.mark.parametrize("iou_tie", ["first", "last"])
def test_the_higher_overlap_is_preferred(iou_tie):
    assert taken(scene(([TALLER, BOX, TALLER], [[*BOX, 0, 1]])), iou_tie=iou_tie) == [1]


@pytest.mark.clause("matching.greedy", "ranking.order")
def test_the_higher_score_chooses_first_whatever_its_overlap():
    assert taken(scene(([BOX], [[*BOX, 0, 0.1], [*TALLER, 0, 0.9]]))) == [NO_TRUTH, 0]


@pytest.mark.clause("matching.best", "matching.free")
@pytest.mark.parametrize(("rule", "second", "ap"), [("best", NO_TRUTH, 0.5), ("free", 1, 1)])
def test_only_the_free_rule_passes_over_a_taken_truth(rule, second, ap):
    dataset = scene(([BOX, [2, 0, 12, 10]], TWICE))
    assert taken(dataset, matching=rule) == [0, second]
    assert exact(dataset, matching=rule)["AP"] == ap


@pytest.mark.clause("matching.difficult")
@pytest.mark.parametrize(
    ("difficult", "truth", "ap"),
    [("unread", 0, 0.5), ("competes", 0, 0), ("loses-ties", 0, 0), ("last-resort", 1, 1)],
)
def test_a_difficult_truth_takes_a_detection_unless_it_is_a_last_resort(difficult, truth, ap):
    dataset = scene(([[*BOX, 0, DIFFICULT], TALLER], [[*BOX, 0, 1]]))
    assert taken(dataset, difficult=difficult) == [truth]
    assert exact(dataset, difficult=difficult)["AP"] == ap


@pytest.mark.clause("matching.difficult", "matching.preference")
@pytest.mark.parametrize(("difficult", "truth"), [("competes", 0), ("loses-ties", 1)])
def test_a_difficult_truth_may_lose_a_tie(difficult, truth):
    twins = scene(([[*BOX, 0, DIFFICULT], BOX], [[*BOX, 0, 1]]))
    assert taken(twins, difficult=difficult) == [truth]


@pytest.mark.clause("matching.difficult")
def test_a_difficult_truth_absorbs_any_number():
    dataset = scene(([[*BOX, 0, DIFFICULT]], TWICE))
    assert decided(dataset, difficult="competes") == ([0, 0], ["ABSORBED", "ABSORBED"])


@pytest.mark.clause("matching.crowd")
def test_detections_inside_a_crowd_are_not_counted():
    dataset = scene(([[0, 0, 100, 100, 0, CROWD], ELSEWHERE], [*TWICE, [*ELSEWHERE, 0, 0.1]]))
    assert exact(dataset, crowd="last-resort")["AP"] == 1
    # Unread, the crowd is a second truth and they are two misses: 1/2 of recall at 1/3.
    assert exact(dataset, crowd="unread")["AP"] == Fraction(1, 6)


@pytest.mark.clause("matching.crowd", "matching.preference")
def test_a_crowd_is_a_last_resort():
    dataset = scene(([[*BOX, 0, CROWD], TALLER], TWICE))
    assert taken(dataset, crowd="last-resort", matching="free") == [1, 0]
    assert taken(dataset, crowd="last-resort", matching="best") == [1, NO_TRUTH]


@pytest.mark.clause("matching.crowd", "matching.kinds")
def test_a_truth_of_two_kinds_has_the_roles_of_both():
    dataset = scene(([[*BOX, 0, CROWD], TALLER], [*TWICE, [*BOX, 0, 0.7]]))
    both = replace(dataset, truths=replace(dataset.truths, difficult=dataset.truths.crowd))
    assert taken(both, crowd="last-resort", difficult="competes", matching="free") == [1, 0, 0]


@pytest.mark.clause("matching.out-of-range")
def test_a_truth_of_32_by_32_is_both_small_and_medium():
    metrics = result_of(scene(([[0, 0, 32, 32]], [[0, 0, 32, 32, 0, 1]])), COCO).metrics
    assert (metrics["APs"], metrics["APm"], metrics["APl"]) == (1, 1, None)


@pytest.mark.clause("matching.out-of-range", "arithmetic.exact", "arithmetic.float32")
@pytest.mark.parametrize("arithmetic", ["float64", "float32", "exact"])
def test_the_ends_of_a_range_are_in_the_protocols_arithmetic(arithmetic):
    dataset = scene(([[*BOX, 0, PLAIN, 0.1]], [[*BOX, 0, 1]]))
    result = result_of(dataset, size_ranges=[("s", 0.1, 0.1)], arithmetic=arithmetic)
    assert result.metrics["APs"] == 1


@pytest.mark.clause("matching.out-of-range")
def test_a_truth_out_of_range_is_a_last_resort_that_absorbs_one():
    dataset = scene(([[*BOX, 0, PLAIN, 999], TALLER], [*TWICE, [*BOX, 0, 0.7]]))
    assert decided(dataset, "s", size_ranges=SMALL, matching="free") == (
        [1, 0, NO_TRUTH],
        ["TRUE_POSITIVE", "ABSORBED", "FALSE_POSITIVE"],
    )


@pytest.mark.clause("matching.out-of-range", "matching.outcomes")
def test_a_detections_size_matters_only_if_it_takes_nothing():
    dataset = scene(([[0, 0, 10, 20]], [[0, 0, 10, 21, 0, score] for score in (3, 2, 1)]))
    outcomes = decided(dataset, "s", size_ranges=SMALL, caps=[2])[1]
    assert outcomes == ["TRUE_POSITIVE", "OUT_OF_RANGE", "CAPPED"]


@pytest.mark.clause("matching.outcomes")
def test_each_detection_has_one_outcome():
    dataset = scene(([BOX, [*ELSEWHERE, 0, CROWD]], [*TWICE, [*ELSEWHERE, 0, 0.1]]))
    outcomes = ["TRUE_POSITIVE", "FALSE_POSITIVE", "ABSORBED"]
    assert decided(dataset, crowd="last-resort") == ([0, NO_TRUTH, 1], outcomes)


@pytest.mark.clause("matching.outcomes", "ranking.caps")
def test_a_capped_detection_takes_nothing():
    dataset = scene(([BOX], [[*ELSEWHERE, 0, 0.9], [*BOX, 0, 0.8]]))
    assert decided(dataset, caps=[1]) == ([NO_TRUTH, NO_TRUTH], ["FALSE_POSITIVE", "CAPPED"])


def test_a_decision_takes_five_bytes():
    matches = result_of(scene(([BOX], TWICE))).matches["", 0.5]
    assert (matches.truth.dtype, matches.outcome.dtype) == (np.int32, np.int8)
