"""The functions on plain lists. Expected values are the specification's, or derived here."""

import inspect
import math
from fractions import Fraction
from importlib.metadata import version
from pathlib import Path
from typing import get_args, get_type_hints

import numpy as np
import pytest

import refmap
from refmap.api import average_precision, evaluate, iou, iou_matrix
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.lookup import applicable
from tests.kernel.support import BOX, ranked
from tests.scenes import scene

A, B = [10, 10, 50, 50], [30, 30, 70, 70]


@pytest.mark.clause("overlap.iou", "overlap.pixel-inclusive")
def test_iou_takes_two_corner_boxes():
    assert iou(A, B) == 1 / 7
    assert iou(tuple(A), np.array(B), pixel_inclusive=True) == 441 / 2921
    assert iou([0, 0, 9, 9], [20, 20, 29, 29], pixel_inclusive=True) == 0
    assert iou([1, 1, 1, 1], [1, 1, 1, 1]) == 0
    assert type(iou(A, B)) is float


@pytest.mark.parametrize("dtype", [np.uint8, np.int16, np.float16, np.float32])
def test_iou_does_not_overflow_in_a_narrow_type(dtype):
    assert iou(np.array([0, 0, 250, 250], dtype), np.array([0, 0, 250, 125], dtype)) == 0.5


def test_iou_matrix_has_a_row_for_each_box_of_the_first_list():
    assert iou_matrix([A, BOX], [B, A, BOX]).tolist() == [[1 / 7, 1, 0], [0, 0, 1]]
    assert iou_matrix([A], [B], pixel_inclusive=True).tolist() == [[441 / 2921]]


@pytest.mark.parametrize("nothing", [[], np.empty((0, 4))])
def test_iou_matrix_of_no_boxes_is_empty(nothing):
    assert iou_matrix(nothing, [A, B]).shape == (0, 2)
    assert iou_matrix([A, B], nothing).shape == (2, 0)


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ([0, 0, 1], "b has the wrong shape"),
        ([0, 0, 1, 1, 0.9], "b has the wrong shape"),
        ([], "b has the wrong shape"),
        ([A, B], "b has the wrong shape"),
        (5, "b has the wrong shape"),
        ([0, 0, "wide", 1], "b is not an array of numbers"),
        ([0, 0, [1, 2], 1], "b is not an array of numbers"),
        ({"x1": 0}, "b is not an array of numbers"),
        ([0, 0, math.nan, 1], "b holds a NaN"),
        ([0, 0, None, 1], "b holds a NaN"),
        ([0, 0, math.inf, 1], "past 1e150"),
        ([-1e200, 0, 1, 1], "past 1e150"),
        ([30, 30, 20, 40], r"\[30.0, 30.0, 20.0, 40.0\] of b has a negative size"),
        ([30, 30, 40, 20], "of b has a negative size"),
    ],
)
def test_what_is_not_a_box_is_refused(box, cause):
    with pytest.raises(InputError, match=cause):
        iou(A, box)
    with pytest.raises(InputError, match=cause):
        iou_matrix([A], [box])


def test_iou_matrix_refuses_a_box_in_place_of_a_list():
    with pytest.raises(InputError, match="a has the wrong shape"):
        iou_matrix(A, [B])


@pytest.mark.clause("average.ap")
@pytest.mark.parametrize(
    ("protocol", "ap"),
    [("voc2012", 1 / 4), ("voc2007", 3 / 11), ("coco", 26 / 101), ("yolov5", 5 / 8)],
)
def test_average_precision_integrates_as_the_protocol_does(protocol, ap):
    assert average_precision([0.25], [1], protocol) == pytest.approx(ap, abs=1e-15)
    assert average_precision([], [], protocol) == 0


def test_average_precision_uses_cocos_grid_by_default():
    assert average_precision([0.7], [1]) == 70 / 101


def test_average_precision_takes_the_envelope_first():
    assert average_precision([0, 0.5, 1], [0, 0.5, 0.75], "voc2012") == 0.75


def test_average_precision_keeps_fractions_exact():
    third, half = Fraction(1, 3), Fraction(1, 2)
    protocol = Protocol(arithmetic="exact")
    assert average_precision([third, 2 * third], [1, 0.5], protocol) == half


@pytest.mark.parametrize("protocol", applicable(scene()))
def test_a_results_curve_integrates_to_its_ap(protocol):
    result = evaluate(scene(ranked("+-+--++-", truths=7)), protocol, iou=0.5)
    assert average_precision(*result.curve("0"), protocol) == result.metrics["AP"]


@pytest.mark.parametrize(
    ("recall", "precision", "cause"),
    [
        ([0.5, 1], [1], "two lists of one length"),
        ([[0.5]], [[1]], "two lists of one length"),
        (0.5, 1, "two lists of one length"),
        ([50], [1], "lie from 0 to 1"),
        ([0.5], [100], "lie from 0 to 1"),
        ([-0.5], [1], "lie from 0 to 1"),
        ([0.5], [-1], "lie from 0 to 1"),
        ([1, 0.5], [0.5, 1], "recall falls"),
        ([0.5], [math.nan], "precision holds a NaN"),
        (["half"], [1], "recall is not an array of numbers"),
    ],
)
def test_what_is_not_a_curve_is_refused(recall, precision, cause):
    with pytest.raises(InputError, match=cause):
        average_precision(recall, precision)


def test_average_precision_refuses_an_unknown_protocol():
    with pytest.raises(InputError, match="no protocol or protocol file has this name"):
        average_precision([1], [1], "imagenet")


def test_evaluate_applies_its_options():
    seven = scene(ranked("+" * 7, truths=10))
    assert len(evaluate(seven).metrics) == 12
    result = evaluate(seven, iou=0.75, exact=True, metric="AP")
    assert (result.protocol.thresholds, result.metrics) == ((0.75,), {"AP": Fraction(71, 101)})


@pytest.mark.parametrize("iou", [50, 50.0, Fraction(50)])
def test_a_threshold_given_as_a_percentage_is_refused_by_its_option(iou):
    with pytest.raises(InputError, match=r"is 50; give iou=\.\.\. above 0 and at most 1"):
        evaluate(scene(ranked("+", truths=1)), iou=iou)


def test_no_protocol_means_coco_and_another_kind_of_object_is_refused():
    dataset = scene(ranked("+", truths=1))
    assert evaluate(dataset, None).protocol == evaluate(dataset, "coco").protocol
    with pytest.raises(InputError, match="give a name, a file or"):
        evaluate(dataset, 0.5)
    with pytest.raises(InputError, match="expected Dataset"):
        evaluate("truth.json")


def test_what_a_public_function_returns_can_be_imported_from_the_top():
    functions = [f for name in refmap.__all__ if inspect.isfunction(f := getattr(refmap, name))]
    returned = [get_type_hints(function).get("return") for function in functions]
    kinds = [kind for hint in returned for kind in [hint, *get_args(hint)] if inspect.isclass(kind)]
    ours = {kind for kind in kinds if kind.__module__.startswith("refmap")}
    assert len(ours) > 10
    assert all(getattr(refmap, kind.__name__) is kind for kind in ours)
    assert refmap.__version__ == version("refmap")


def test_every_listed_name_can_be_imported_and_is_in_the_manual():
    manual = (Path(__file__).parent.parent / "docs/api.md").read_text("utf-8")
    for name in refmap.__all__:
        assert inspect.isclass(getattr(refmap, name)) or f"refmap.{name}" in manual
