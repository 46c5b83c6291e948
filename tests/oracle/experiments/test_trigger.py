"""Shrinking and experiments, on predicates whose condition is known because it is written here."""

import re
from random import Random

import pytest

import refmap
from refmap.oracle.experiments.numbers import limits
from refmap.oracle.experiments.trigger import find_trigger
from refmap.oracle.scenes import counts
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.scene import box_area, most_in_one, moved
from refmap.oracle.scenes.shrink import shrink
from refmap.protocols import COCO, VOC2012


def drawn(draw=counts.mixture, count=3):
    return counts.drawn(draw, count, SceneBuilder(Random(0), COCO))


def trigger_of(scene, differs):
    assert differs(scene)
    return find_trigger(shrink(scene, differs), differs, COCO).sentences


@pytest.mark.parametrize(
    ("keys", "scope"),
    [
        (("image_id", "category_id"), "in an image and class"),
        (("image_id",), "in an image"),
        (("category_id",), "in a class"),
        ((), "in all"),
    ],
)
def test_a_count_is_bisected_and_its_scope_is_told(keys, scope):
    trigger = trigger_of(
        drawn(counts.detections, 301), lambda scene: most_in_one(scene, "detections", *keys) > 200
    )
    assert trigger == (f"agrees up to 200 detections {scope} and differs from 201",)


def test_an_id_is_bisected_to_the_end_of_its_type():
    scene = drawn().renumbered("images", {2: 2**40})
    trigger = trigger_of(scene, lambda scene: max(scene.ids("images")) > 32_767)
    assert "agrees where the image id is 32,767, and differs at 32,768" in trigger


def test_a_box_outside_the_image_is_named_once():
    scene = drawn().each_box(lambda box: moved(-500, 0, box))
    trigger = trigger_of(scene, lambda s: any(found["bbox"][0] < 0 for found in s.detections))
    (moves,) = (sentence for sentence in trigger if "moved" in sentence)
    assert moves.startswith("goes away when the boxes are moved inside the image")
    assert "agrees where the least x is 0, and differs at -1" in trigger


def test_a_single_value_is_told_from_a_range():
    scene = drawn()
    scene = scene.with_row("annotations", 0, scene.truths[0] | {"area": 1024, "bbox": [9, 9, 5, 5]})
    trigger = trigger_of(scene, lambda s: any(box_area(t) != t["area"] == 1024 for t in s.truths))
    assert "differs only where the stated area of ground-truth box 1 is 1,024" in trigger


def test_what_a_difference_does_not_need_is_not_in_its_trigger():
    trigger = trigger_of(drawn(), lambda scene: len(scene.truths) > 1)
    assert trigger == ("needs 2 ground-truth boxes and 1 detection",)


def one_pair(found):
    builder = SceneBuilder(Random(0), COCO)
    builder.truth([10, 10, 19, 19])
    builder.detect(found)
    return builder.scene("")


def test_an_iou_is_quoted_with_the_plus_one_and_its_two_ends_differ():
    def differs(scene):
        x, y, w, h = scene.detections[0]["bbox"]
        return refmap.iou([x, y, x + w, y + h], [10, 10, 29, 29], pixel_inclusive=True) > 0.59

    sentences = limits(one_pair([10, 10, 11, 19]), differs, VOC2012)
    (sentence,) = (each for each in sentences if "IoU" in each)
    agrees, not_any_more = map(float, re.findall(r"0\.\d+", sentence))
    assert agrees < not_any_more
    assert (agrees, not_any_more) == pytest.approx((0.59, 0.59), abs=1e-9)
