"""OKS in both engines. Expected values are worked from the chapter's formula."""

import math
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refmap import InputError, from_arrays, from_coco, get_protocol
from tests.agreement import assert_agree
from tests.peers.shape_scenes import pose_scene
from tests.shapes import documents, each_engine, one_overlap

TWO = replace(get_protocol("coco-keypoints"), sigmas=(0.05, 0.05))
TRUTH = {"keypoints": [10, 10, 2, 40, 50, 1], "bbox": [0, 0, 50, 100], "area": 2500}
NONE = {"keypoints": [0] * 6, "bbox": [100, 100, 20, 20], "area": 400}


def oks(engine, found, truth):
    return one_overlap(engine, "coco-keypoints", {"keypoints": found}, truth, sigmas=TWO.sigmas)


@pytest.mark.clause("keypoints.oks")
@each_engine
@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, (1 + math.exp(-0.5)) / 2),
        ({"iscrowd": 1}, (1 + math.exp(-0.5)) / 2),
        ({"area": None}, (1 + math.exp(-0.25)) / 2),
        ({"area": 0}, 0.5),
        ({"keypoints": [10, 10, 0, 40, 50, 1]}, math.exp(-0.5)),
    ],
)
def test_oks_is_the_mean_over_the_truths_labelled_keypoints(engine, changes, expected):
    assert oks(engine, [10, 10, 0, 43, 54, 0], TRUTH | changes) == pytest.approx(
        expected, abs=1e-15
    )


@pytest.mark.clause("keypoints.oks")
@each_engine
@given(st.lists(st.integers(-500, 500), min_size=2, max_size=2), st.sampled_from([TRUTH, NONE]))
def test_oks_is_unchanged_by_moving_both_poses(engine, step, truth):
    def moved(numbers, steps):
        return [number + step for number, step in zip(numbers, steps, strict=True)]

    found, steps = [12, 9, 1, 77, 81, 1], [*step, 0] * 2
    there = {
        "keypoints": moved(truth["keypoints"], steps),
        "bbox": moved(truth["bbox"], [*step, 0, 0]),
    }
    assert oks(engine, moved(found, steps), truth | there) == oks(engine, found, truth) > 0


@pytest.mark.clause("keypoints.unlabelled")
@each_engine
def test_a_truth_with_no_labelled_keypoint_is_its_box_grown_threefold(engine):
    assert oks(engine, [80, 80, 1, 140, 140, 1], NONE) == 1
    assert oks(engine, [78, 80, 1, 140, 142, 1], NONE) == pytest.approx(math.exp(-0.5), abs=1e-15)


@pytest.mark.clause("keypoints.unlabelled")
@pytest.mark.parametrize(
    ("other", "recall"),
    [
        (NONE, 1),
        ({"bbox": NONE["bbox"]}, 1),
        (NONE | {"num_keypoints": 1}, 0.5),
        (TRUTH | {"num_keypoints": 0}, 1),
    ],
)
def test_num_keypoints_of_0_sets_a_truth_aside(engine, other, recall):
    dataset = from_coco(*documents([TRUTH, other], [{"keypoints": TRUTH["keypoints"]}]))
    assert engine(dataset, TWO).metrics["AR20"] == recall


@pytest.mark.clause("keypoints.size")
@pytest.mark.parametrize(("far", "medium"), [(195, 0.5), (197, 1)])
def test_a_pose_without_a_box_has_the_size_of_all_its_keypoints(engine, far, medium):
    found = [{"keypoints": [100, 100, 0, far, far, 1]}, {"keypoints": TRUTH["keypoints"]}]
    assert engine(from_coco(*documents([TRUTH], found)), TWO).metrics["APm"] == medium


@pytest.mark.parametrize(
    ("found", "sigmas", "message"),
    [
        ([{"keypoints": [1] * 6}], 17, "2 keypoints, and the protocol has 17 sigmas"),
        ([], 17, "2 keypoints, and the protocol has 17 sigmas"),
        ([{"keypoints": [1] * 9}], 2, "has 3 keypoints, and (the ground truth|the protocol has) 2"),
    ],
)
def test_a_wrong_number_of_keypoints_is_refused(engine, found, sigmas, message):
    with pytest.raises(InputError, match=message):
        engine(from_coco(*documents([TRUTH], found)), replace(TWO, sigmas=[0.05] * sigmas))


@pytest.mark.clause("keypoints.oks")
@pytest.mark.parametrize(("label", "threshold", "hit"), [(1, 0.6, 1), (1, 0.61, 0), (2, 0.1, 0)])
def test_oks_takes_the_area_of_a_box_that_came_as_corners(engine, label, threshold, hit):
    truth = {"boxes": [[100, 100, 150, 150]], "labels": [1], "keypoints": [[[110, 110]] * 2]}
    found = truth | {"labels": [label], "scores": [1], "keypoints": [[[113, 114]] * 2]}
    protocol = replace(TWO, thresholds=[threshold])  # the OKS is exp(-25 / 50) = 0.607
    assert engine(from_arrays([truth], [found]), protocol).metrics["AP"] == hit


@pytest.mark.parametrize("number", range(14))
def test_the_engines_agree_on_poses(number):
    arithmetic = ["float64", "exact", "float32"][number % 3]
    protocol = replace(get_protocol("coco-keypoints"), thresholds=(0.1, 0.5), arithmetic=arithmetic)
    assert_agree(from_coco(*pose_scene(number)), protocol)


@pytest.mark.clause("keypoints.box-area")
@each_engine
def test_ultralytics_takes_a_share_of_the_box_whatever_area_is_stated(engine):
    found = {"keypoints": [10, 10, 0, 43, 54, 0]}
    overlap = one_overlap(
        engine, "coco-keypoints", found, TRUTH, sigmas=TWO.sigmas, keypoint_area="part-of-box"
    )
    assert overlap == pytest.approx((1 + math.exp(-25 / (0.02 * 0.53 * 5000))) / 2, abs=1e-15)


@pytest.mark.clause("keypoints.missed")
@each_engine
def test_under_ultralytics_nothing_matches_an_object_without_a_labelled_keypoint(engine):
    found, changes = {"keypoints": [110, 110, 1] * 2}, {"unlabelled_poses": "missed"}
    assert one_overlap(engine, "coco-keypoints", found, NONE, sigmas=TWO.sigmas, **changes) == 0
