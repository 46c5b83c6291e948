"""Masks, keypoints, LVIS and rotated boxes: their own tools pass, and planted faults do not."""

from dataclasses import replace
from functools import partial

import pytest

import refmap
from tests.oracle.planted import causes, faulty, patient_check

short_check = partial(patient_check, scenes=31)


def changing(table, change, protocol):
    """The reference, given each truth or each detection after a change."""

    def evaluate(truth, detections):
        if table == "detections":
            return faulty(protocol)(truth, list(map(change, detections)))
        return faulty(protocol)(truth | {table: list(map(change, truth[table]))}, detections)

    return evaluate


def first_ring_only(truth):
    rings = truth["segmentation"]
    return truth | {"segmentation": rings[:1]} if isinstance(rings, list) else truth


def visible_only(truth):
    points = [0 if n % 3 == 2 and v == 1 else v for n, v in enumerate(truth["keypoints"])]
    return truth | {"keypoints": points, "num_keypoints": sum(map(bool, points[2::3]))}


def upright(found):
    x, y = found["polygon"][::2], found["polygon"][1::2]
    return found | {"polygon": [min(x), min(y), max(x), min(y), max(x), max(y), min(x), max(y)]}


@pytest.mark.parametrize(
    ("adapter", "protocol"),
    [("pycocotools", "coco-segm"), ("pycocotools", "coco-keypoints"), ("lvis", "lvis")],
)
def test_the_tool_that_defines_a_protocol_has_no_finding(adapter, protocol):
    assert refmap.check(adapter, protocol, timeout=120).findings == ()


@pytest.mark.parametrize("protocol", ["lvis-segm", "open-images", "dota", "ultralytics-obb"])
def test_the_reference_has_no_finding(protocol):
    assert short_check(faulty(protocol), protocol).findings == ()


@pytest.mark.parametrize(
    ("protocol", "table", "change", "needs"),
    [
        (
            "coco-segm",
            "annotations",
            first_ring_only,
            "each ground-truth box fills its box with a rectangle",
        ),
        (
            "coco-keypoints",
            "annotations",
            visible_only,
            "each ground-truth box has every keypoint visible",
        ),
        ("dota", "detections", upright, "each detection is upright"),
    ],
)
def test_a_fault_in_a_shape_has_its_trigger(protocol, table, change, needs):
    report = patient_check(changing(table, change, protocol), protocol)
    assert any(f"goes away when {needs}" in finding.trigger for finding in report.findings)


@pytest.mark.parametrize(
    ("protocol", "convention", "value", "cause"),
    [
        ("coco-segm", "detection_size", "shape", "detection_size=shape"),
        ("coco-keypoints", "detection_size", "shape", "detection_size=shape"),
        ("lvis", "verified_only", False, "verified_only=false"),
        ("lvis", "not_exhaustive", "unread", "not_exhaustive=unread"),
        ("lvis", "image_cap", 299, "image_cap=299"),
        ("open-images", "crowd", "last-resort", "crowd=last-resort"),
        ("dota", "polygon_overlap", "probiou", "polygon_overlap=probiou"),
    ],
)
def test_a_changed_convention_is_named(protocol, convention, value, cause):
    evaluator = faulty(replace(refmap.get_protocol(protocol), **{convention: value}))
    assert causes(patient_check(evaluator, protocol, scenes=62)) == [cause]
