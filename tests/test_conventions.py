import math
from dataclasses import replace

import numpy as np
import pytest

from refmap.conventions import Protocol, SizeRange
from refmap.lookup import get_protocol, metric_name, save_protocol
from refmap.protocols import ALIASES, COCO, VOC2007, VOC2012, listed_name
from tests.kernel.support import refusal

THRESHOLDS = "rising IoUs above 0 and at most 1, such as 0.5"
NAMES = "named with letters only, and no two alike"
ENDS = "numbers with 0 <= low <= high <= 1e38"


@pytest.mark.clause("protocol.conventions")
def test_the_voc_protocols_differ_only_in_integration():
    assert replace(VOC2012, integration="11-point") == VOC2007
    assert ALIASES["voc2010"] == "voc2012"


@pytest.mark.clause("protocol.conventions")
def test_any_sequence_is_stored_as_plain_data():
    protocol = Protocol(
        thresholds=np.array([0.5, 1]),
        caps=np.array([1, 2]),
        classes=[7],
        images=np.array(["a"]),
        size_ranges=[["s", 0, 1]],
    )
    stored = protocol.thresholds, protocol.caps, protocol.classes, protocol.images
    assert repr(stored) == "((0.5, 1.0), (1, 2), ('7',), ('a',))"
    assert repr(protocol.size_ranges) == "(SizeRange(name='s', low=0, high=1),)"
    assert Protocol(classes=None, images=[139]).images == ("139",)


@pytest.mark.clause("protocol.conventions")
@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("thresholds", (1e-9, 1)),
        ("threshold_limit", 1e-9),
        ("union_epsilon", 1),
        ("caps", (1,)),
        ("size_ranges", (SizeRange("point", 0, 0), SizeRange("wide", 0, 1e38))),
    ],
)
def test_the_ends_of_each_range_of_values_are_accepted(name, value):
    assert getattr(Protocol(**{name: value}), name) == value


@pytest.mark.clause("protocol.conventions")
@pytest.mark.parametrize(
    ("name", "value", "rule"),
    [
        ("matching", "greedy", "'best' or 'free'"),
        ("ramp", "yes", "False or True"),
        ("thresholds", (), THRESHOLDS),
        ("thresholds", (0.0,), THRESHOLDS),
        ("thresholds", (0.5, 0.5), THRESHOLDS),
        ("thresholds", (0.75, 0.5), THRESHOLDS),
        ("thresholds", (0.25, 0.5, 1.5), THRESHOLDS),
        ("thresholds", (math.nan,), THRESHOLDS),
        ("threshold_limit", 0, "above 0 and at most 1"),
        ("threshold_limit", 1.5, "above 0 and at most 1"),
        ("union_epsilon", -1e-9, "from 0 to 1"),
        ("union_epsilon", "0", "from 0 to 1"),
        ("threshold_limit", None, "above 0 and at most 1"),
        ("size_ranges", (SizeRange(1, 0, 1),), NAMES),
        ("size_ranges", (SizeRange("s", "0", 1),), ENDS),
        ("size_ranges", (SizeRange("s", 0, 1.5e38),), ENDS),
        ("union_epsilon", 1.5, "from 0 to 1"),
        ("caps", (0,), "rising whole numbers above 0"),
        ("caps", (10, 1), "rising whole numbers above 0"),
        ("size_ranges", (SizeRange("50", 0, 1),), NAMES),
        ("size_ranges", (SizeRange("s", 0, 1), SizeRange("s", 1, 2)), NAMES),
        ("size_ranges", (SizeRange("s", -1, 1),), ENDS),
        ("size_ranges", (SizeRange("s", 2, 1),), ENDS),
        ("size_ranges", (SizeRange("s", 0, math.inf),), ENDS),
    ],
)
def test_a_value_without_meaning_is_refused_with_its_rule(name, value, rule):
    assert refusal(Protocol, **{name: value}) == f"{name} is {value!r}, but must be {rule}"


@pytest.mark.parametrize(
    ("name", "value", "example"),
    [
        ("thresholds", 0.5, "0.5,0.75"),
        ("thresholds", ["x"], "0.5,0.75"),
        ("caps", None, "1,10,300"),
        ("caps", [1.5], "1,10,300"),
        ("size_ranges", [("s", 1)], "s:0:1024,l:1024:1e10"),
        ("classes", "cat", "cat,dog"),
    ],
)
def test_what_is_not_a_list_of_the_right_kind_is_refused(name, value, example):
    message = f"{name} is {value!r}, but must be a list, of items such as {example}"
    assert refusal(Protocol, **{name: value}) == message


def test_numpy_scalars_become_plain_values_that_can_be_saved(tmp_path):
    given = Protocol(
        pixel_inclusive=np.True_,
        union_epsilon=np.float32(0.5),
        matching=np.str_("free"),
        image_cap=np.int64(3),
        size_ranges=[("s", np.int32(0), np.float64(4))],
    )
    plain = Protocol(
        pixel_inclusive=True,
        union_epsilon=0.5,
        matching="free",
        image_cap=3,
        size_ranges=[("s", 0, 4.0)],
    )
    assert repr(given) == repr(plain)
    save_protocol(given, tmp_path / "saved.json")
    assert get_protocol(tmp_path / "saved.json") == plain


@pytest.mark.parametrize(
    ("conventions", "words"),
    [
        ({"thresholds": np.arange(1, 10_001) / 10_000}, "at most 1,024"),
        ({"caps": range(1, 1000)}, "at most 256"),
        ({"image_cap": 0}, "a whole number above 0"),
        ({"class_cap": 1.5}, "a whole number above 0"),
        ({"score_floor": math.nan}, "a finite number"),
        ({"sigmas": [0.1, 0]}, "above 0"),
        ({"class_sets": ["r", "r"]}, "no two alike"),
        ({"class_sets": ["s"], "size_ranges": [("s", 0, 1)]}, "an area range and a class set"),
    ],
)
def test_a_refusal_is_short_and_names_the_limit(conventions, words):
    message = refusal(Protocol, **conventions)
    assert words in message
    assert len(message) < 300


@pytest.mark.parametrize(
    ("typed", "listed"),
    [
        ("pycocotools", "coco"),
        ("VOC", "voc2012"),
        ("ultralytics", "ultralytics-8.4.176"),
        ("ultralytics-8.3.89", "yolov5"),
        ("ultralytics-8.3", "yolov5"),
        ("ultralytics-8.4.36", "yolov5"),
        ("ultralytics-8.4.175", "ultralytics-8.4.37"),
        ("ultralytics-v8.4.190", "ultralytics-8.4.176"),
        ("yolov5-6.1", "yolov5-6.0"),
        ("yolov5-7.0", "yolov5"),
        ("yolov5-5.0", "yolov7"),
        ("ultralytics-8.4", None),  # its releases score in three ways
        ("ultralytics-7.9.1", None),
        ("yolov5-3.1", None),
        ("yolov8", None),  # a model, which any release may have scored
    ],
)
def test_a_protocol_is_found_by_the_names_that_people_type(typed, listed):
    assert listed_name(typed) == listed


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        *((typed, "AP") for typed in ["mAP", "mAP50-95", "mAP@0.5:0.95", "metrics/mAP50-95(B)"]),
        *((typed, "AP50") for typed in ["mAP50", "mAP@0.5", "map_50", "mAP@.50"]),
        ("AR@100", "AR100"),
        ("mAP60", "mAP60"),
    ],
)
def test_a_metric_is_found_by_the_names_that_tools_print(typed, name):
    assert metric_name(typed, COCO) == name


def test_a_mean_over_ten_thresholds_is_not_taken_for_the_ap_at_one():
    assert "ten thresholds" in refusal(metric_name, "mAP50-95", VOC2012)


def test_the_repr_of_a_protocol_is_the_nearest_name_and_the_changes():
    assert repr(COCO) == "<Protocol coco>"
    changed = replace(COCO, pixel_inclusive=True, caps=(1, 10, 300))
    assert repr(changed) == "<Protocol coco with pixel_inclusive=True, caps=(1, 10, 300)>"
