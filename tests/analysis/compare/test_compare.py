"""Comparing protocols. Expected values are worked out on paper."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import pytest

from refmap.analysis.compare.compare import compare
from refmap.analysis.compare.gap import DetectionChange
from refmap.api import evaluate
from refmap.exceptions import InputError
from refmap.formats.load import load
from refmap.protocols import PROTOCOLS, TASKS, VOC2012
from tests.cluttered import cluttered
from tests.scenes import DIFFICULT, scene

BOX, NEAR = [0, 0, 10, 10], [2, 0, 12, 10]
# The second detection is false under best-truth matching, and takes NEAR (IoU 2/3) under free.
NEIGHBOURS = scene(([BOX, NEAR, [*BOX, 1]], [[*BOX, 1, 0.7], [*BOX, 0, 0.9], [*BOX, 0, 0.8]]))
OTHER_DATA = "coco-", "lvis", "open-images", "dota", *(f"ultralytics-{t}" for t in TASKS if t)
OF_BOXES = [name for name in PROTOCOLS if not name.startswith(OTHER_DATA)]


def test_every_protocol_gives_ap50_and_the_spread_is_their_range():
    found = compare(NEIGHBOURS)
    assert (found.metric, list(found.values)) == ("AP50", OF_BOXES)
    assert (found.values["voc2012"], found.values["coco"]) == (0.75, 1)
    # The lowest is the trapezoid with a drop: 0.495 and 0.995.
    assert found.spread == pytest.approx(1 - 0.745)


@pytest.mark.parametrize("options", [{"metric": "AP75"}, {"iou": 0.75}])
def test_another_threshold_is_a_run_at_that_threshold(options):
    assert compare(NEIGHBOURS, **options).values["tutorial"] == 0.75


def test_a_protocol_that_does_not_apply_is_listed_with_the_reason():
    found = compare(replace(NEIGHBOURS, in_pixels=False))
    assert (found.values["voc2012"], found.values["coco"]) == (None, 1)
    assert "image_sizes" in found.undefined["voc2012"]
    found = compare(NEIGHBOURS, metric="APl")
    assert "no metric" in found.undefined["voc2012"]
    assert (found.spread, "no class" in found.undefined["coco"]) == (None, True)


@pytest.mark.parametrize(("start", "end"), list(pairwise(OF_BOXES)))
def test_the_steps_sum_to_the_gap_between_the_two_evaluations(start, end):
    dataset = cluttered(1)
    gap = compare(dataset, from_protocol=start, to_protocol=end, metric="AP")
    first, last = (evaluate(dataset, name, metric="AP").metrics["AP"] for name in (start, end))
    assert (gap.from_value, gap.to_value) == (first, last)
    assert sum(step.delta for step in gap.steps) == pytest.approx(last - first, abs=1e-12)


def test_a_step_can_differ_from_the_conventions_effect_alone():
    end = replace(VOC2012, matching="free", ramp=True)
    free, ramp = compare(NEIGHBOURS, from_protocol="voc2012", to_protocol=end).steps
    assert (free.convention, free.delta, free.alone) == ("matching", 0.25, 0.25)
    # Alone, the ramp adds a triangle of 1/2 by 1/2 to one class of two; after `free`, nothing.
    assert (ramp.convention, ramp.delta, ramp.alone) == ("ramp", 0, 1 / 16)


def test_the_largest_step_names_its_classes_and_detections():
    gap = compare(NEIGHBOURS, from_protocol="voc2012", to_protocol="coco")
    assert gap.largest.convention == "matching"
    assert [(c.name, c.before, c.after, c.truths_after) for c in gap.classes] == [("0", 0.5, 1, 2)]
    assert gap.detections == (
        DetectionChange(2, "1", "0", 0.8, 0.5, "false positive", "true positive"),
    )


def test_detections_are_followed_when_a_step_reorders_them():
    dataset = scene(([BOX], [[*BOX, 1, 0.9], [40, 0, 50, 10, 0, 0.8]]))
    gap = compare(dataset, from_protocol=VOC2012, to_protocol=replace(VOC2012, class_agnostic=True))
    assert [(d.record, d.class_name, d.after) for d in gap.detections] == [
        (0, "1", "true positive")
    ]


def test_a_protocol_of_ones_own_keeps_its_threshold():
    # The IoU is 0.4, or 5/11 with the +1.
    dataset, own = scene(([BOX], [[0, 0, 10, 4, 0, 0.9]])), replace(VOC2012, thresholds=(0.3,))
    gap = compare(dataset, from_protocol="voc2012", to_protocol=own)
    assert (gap.metric, gap.gap, gap.largest.convention) == ("AP", 1, "thresholds")
    assert compare(dataset, protocol=own).values["voc2012 with thresholds=0.3"] == 1


def test_equal_protocols_have_no_steps():
    gap = compare(NEIGHBOURS, from_protocol="voc2012", to_protocol="cartucho")
    assert (gap.steps, gap.largest, gap.classes, gap.gap) == ((), None, (), 0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"from_protocol": "coco"}, "both from_protocol"),
        (
            {"from_protocol": "coco", "to_protocol": "mmdet", "protocol": "voc2012"},
            "protocol=... adds",
        ),
        ({"metric": "F1"}, "no metric 'F1'"),
        ({"from_protocol": "coco", "to_protocol": "mmdet", "metric": "APs"}, "^mmdet: "),
        ({"from_protocol": "coco", "to_protocol": "voc2012"}, "undefined"),
    ],
)
def test_a_comparison_with_no_meaning_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        compare(scene(([[*BOX, 0, DIFFICULT]], [])), **options)


def test_a_tool_with_an_unstable_sort_is_flagged_only_where_equal_scores_matter():
    tied = scene(([BOX], [[*BOX, 0, 0.5]]), ([], [[*BOX, 0, 0.5]]))
    (notice,) = compare(tied, from_protocol="coco", to_protocol="mmdet").notices
    assert "from 0.500000 to 1.000000" in notice.message
    assert "mmdet sorts unstably" in notice.message
    assert [notice.code for notice in compare(tied).notices] == ["tied-scores"]
    assert compare(NEIGHBOURS).notices == ()


def recorded(name, imgsz):
    folder = Path(__file__).parents[2] / f"golden/recorded-tasks/ultralytics-8.4.190-{name}"
    return load(folder / "dataset/data.yaml", folder / "run", imgsz=imgsz)


@pytest.mark.parametrize("forwards", [True, False])
def test_the_gap_of_masks_has_a_step_for_each_way_that_they_are_redrawn(forwards):
    start, end = ["coco-segm", "ultralytics-segm"][:: 1 if forwards else -1]
    gap = compare(recorded("segment-3", 64), from_protocol=start, to_protocol=end, metric="AP")
    assert min(gap.from_value, gap.to_value) == pytest.approx(0.5624813869)  # the validator's
    large = {step.convention for step in gap.steps if abs(step.delta) > 0.01}
    assert large == {"true_masks", "mask_ratio", "overlap_mask"}
    assert "masks-resampled" in [notice.code for notice in gap.notices]


def test_coco_borrows_the_sigmas_of_a_skeleton_for_which_it_has_none():
    ends = {"from_protocol": "coco-keypoints", "to_protocol": "ultralytics-pose"}
    gap = compare(recorded("pose-2", 128), **ends, metric="AP")
    assert gap.to_value == pytest.approx(0.4324217867)  # the validator's
    assert (gap.largest.convention, gap.conventions) == ("keypoint_area", {"sigmas": (0.2,) * 5})
