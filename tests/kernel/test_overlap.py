from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from refmap.conventions import Protocol
from refmap.kernel.overlap import area, intersection, size, truth_areas
from refmap.protocols import COCO, VOC2012
from refmap.reference.arithmetic import f32
from tests.kernel.support import BOX, exact, overlap_of, rectangle, result_of
from tests.scenes import PLAIN, scene

CONTINUOUS, INCLUSIVE = Protocol(), Protocol(pixel_inclusive=True)
A, B = [10, 10, 50, 50], [30, 30, 70, 70]


def shared(a, b, protocol):
    return intersection(rectangle(a, protocol), rectangle(b, protocol), protocol).item()


@pytest.mark.clause("overlap.boxes")
@pytest.mark.parametrize("box_form", ["corners", "sizes"])
@pytest.mark.parametrize(("form", "box"), [("corners", [1, 2, 8, 13]), ("sizes", [1, 2, 7, 11])])
def test_both_forms_describe_one_rectangle(form, box, box_form):
    held = rectangle(box, Protocol(box_form=box_form), form)
    assert [column.item() for column in held] == [1, 2, 8, 13, 7, 11]


@pytest.mark.clause("overlap.boxes")
def test_a_converted_box_forgets_its_own_width():
    def width(**conventions):
        return rectangle([0.1, 0, 0.2, 1], Protocol(**conventions), "sizes").width.item()

    assert width(box_form="sizes") == 0.2
    assert width(box_form="corners") == 0.20000000000000004
    assert width(box_form="corners", arithmetic="exact") == Fraction(1, 5)


@pytest.mark.clause("overlap.boxes", "arithmetic.float32")
def test_a_box_is_converted_before_it_is_rounded():
    protocol = Protocol(box_form="sizes", arithmetic="float32-input")
    assert rectangle([1e8, 0, 1e8 + 1, 1], protocol).width.item() == 1  # both ends are one single


@pytest.mark.clause("overlap.pixel-inclusive", "overlap.area")
@pytest.mark.parametrize(
    ("box", "continuous", "inclusive"),
    [([0, 0, 9, 9], 9 * 9, 10 * 10), (A, 1600, 1681), ([3, 4, 3, 6], 0, 3)],
)
def test_the_plus_one_lengthens_each_side(box, continuous, inclusive):
    assert area(rectangle(box, CONTINUOUS), CONTINUOUS).item() == continuous
    assert area(rectangle(box, INCLUSIVE), INCLUSIVE).item() == inclusive


@pytest.mark.clause("overlap.intersection")
@pytest.mark.parametrize(
    ("a", "b", "continuous", "inclusive"),
    [
        (A, B, 20 * 20, 21 * 21),
        ([1, 2, 9, 20], [4, 7, 12, 15], 5 * 8, 6 * 9),
        (BOX, [10, 0, 20, 10], 0, 11),
        (BOX, [0, 10.5, 10, 20], 0, 0.5 * 11),
        (BOX, [20, 0, 30, 10], 0, 0),
        (BOX, [0, 20, 10, 30], 0, 0),
    ],
)
def test_each_side_is_clamped_after_the_plus_one(a, b, continuous, inclusive):
    assert (shared(a, b, CONTINUOUS), shared(a, b, INCLUSIVE)) == (continuous, inclusive)


@pytest.mark.clause("overlap.intersection")
def test_without_the_clamp_disjoint_boxes_get_iou_one():
    a, b = [0, 0, 9, 9], [20, 20, 29, 29]
    width = min(a[2], b[2]) - max(a[0], b[0]) + 1
    height = min(a[3], b[3]) - max(a[1], b[1]) + 1
    assert width * height / (100 + 100 - width * height) == 1
    assert shared(a, b, INCLUSIVE) == overlap_of(a, b, pixel_inclusive=True) == 0


@pytest.mark.clause("overlap.iou")
def test_squares_that_share_a_quarter_have_iou_one_seventh():
    assert overlap_of(A, B, arithmetic="exact") == Fraction(1, 7)
    assert overlap_of(A, B, arithmetic="exact", pixel_inclusive=True) == Fraction(441, 2921)
    assert overlap_of(A, B) == 1 / 7


@pytest.mark.clause("overlap.iou", "average.mean")
def test_a_detection_that_looks_right_can_miss():
    truth, near = [100, 100, 150, 150], [110, 110, 145, 145]
    assert overlap_of(near, truth, arithmetic="exact") == Fraction(49, 100)
    assert overlap_of(near, truth, pixel_inclusive=True) == 36**2 / 51**2  # 0.498
    found = [[12, 12, 48, 48, 0, 0.9], [35, 35, 65, 65, 0, 0.8], [*near, 1, 0.7]]
    dataset = scene(([A, B, [*truth, 1]], found))
    assert result_of(dataset, VOC2012).metrics["AP"] == 0.5
    assert result_of(dataset, COCO).metrics["AP50"] == 0.5


@pytest.mark.clause("overlap.iou", "overlap.crowd")
@pytest.mark.parametrize("arithmetic", ["float64", "float32", "exact"])
def test_a_denominator_of_zero_gives_overlap_zero(arithmetic):
    point = [5, 5, 5, 5]
    assert overlap_of(point, point, arithmetic=arithmetic) == 0
    assert overlap_of(point, BOX, crowd=True, arithmetic=arithmetic) == 0
    assert overlap_of(point, point, pixel_inclusive=True, arithmetic=arithmetic) == 1


@pytest.mark.clause("overlap.epsilon")
def test_a_constant_in_the_union_misses_the_threshold():
    a, b = [0, 0, 1, 1], [0, 0, 1, 2]
    assert overlap_of(a, b, union_epsilon=1e-7) == pytest.approx(0.499999975, abs=1e-14)
    assert overlap_of(a, b, union_epsilon=0.1, arithmetic="exact") == Fraction(10, 21)
    dataset = scene(([b], [[*a, 0, 1]]))
    assert [result_of(dataset, union_epsilon=e).metrics["AP"] for e in (0, 1e-7)] == [1, 0]


@pytest.mark.clause("overlap.crowd", "overlap.epsilon")
def test_overlap_with_a_crowd_is_over_the_detections_area_alone():
    crowd = [0, 0, 100, 100]
    assert overlap_of(BOX, crowd, crowd=True, union_epsilon=1) == 1
    assert overlap_of(BOX, crowd) == 1 / 100


@pytest.mark.clause("overlap.size")
def test_a_truth_is_sized_by_its_stated_area_and_a_detection_by_its_box():
    box = [0, 0, 40, 40]
    found = ([[*box, 0, PLAIN, 900]], [[*box, 0, 0.5]])
    stray = ([[0, 0, 50, 50]], [[0, 0, 50, 50, 0, 0.1], [100, 100, 140, 140, 0, 0.9]])
    metrics = exact(scene(found, stray), COCO, thresholds=[0.5])
    assert (metrics["APs"], metrics["APm"]) == (1, Fraction(1, 2))


@pytest.mark.clause("overlap.size")
def test_a_detection_that_states_an_area_is_sized_by_it():
    """The stray box of 40 by 40 states 900, so it is a small false positive, ranked first."""
    dataset = scene(([BOX], [[*BOX, 0, 0.1], [100, 100, 140, 140, 0, 0.9]]))
    stated = replace(dataset.detections, area=np.array([100.0, 900.0]))
    assert exact(dataset, COCO)["APs"] == 1
    assert exact(replace(dataset, detections=stated), COCO)["APs"] == Fraction(1, 2)


@pytest.mark.clause("overlap.size")
def test_size_never_has_the_plus_one():
    assert size(rectangle([0, 0, 4, 5], INCLUSIVE)).item() == 20
    assert truth_areas(scene(([[0, 0, 4, 5]], [])).truths, INCLUSIVE).item() == 20


@pytest.mark.clause("overlap.size", "arithmetic.float32", "arithmetic.exact")
@pytest.mark.parametrize(
    ("arithmetic", "tenth"),
    [("float64", 0.1), ("float32-input", f32(0.1)), ("exact", Fraction(1, 10))],
)
def test_a_stated_area_is_held_in_the_protocols_arithmetic(arithmetic, tenth):
    truths = scene(([[*BOX, 0, PLAIN, 0.1], [*BOX, 0, PLAIN, 0], [1, 1, 3, 4]], [])).truths
    assert truth_areas(truths, Protocol(arithmetic=arithmetic)).tolist() == [tenth, 0, 6]
