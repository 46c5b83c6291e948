"""The laws of overlap. The keywords of `protocols` are a law's preconditions on the protocol."""

from dataclasses import replace
from fractions import Fraction
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refmap.conventions import Protocol
from refmap.reference import overlap
from refmap.reference.dataset import Box
from refmap.standards import coco, voc
from tests.kernel import support
from tests.kernel.support import BOX
from tests.laws.strategies import protocols

EXACT = {"arithmetic": ["exact"]}
PLAIN_UNION = {"union_epsilon": [0]}


def in_the_reference(
    detection, ground_truth, base=None, /, *, crowd=False, form="corners", **conventions
):
    protocol = replace(base or Protocol(), **conventions)
    a, b = (overlap.rectangle(Box(box, form), protocol) for box in (detection, ground_truth))
    return (overlap.crowd_overlap if crowd else overlap.iou)(a, b, protocol)


@pytest.fixture(scope="module", params=["kernel", "reference"])
def overlap_of(request):
    return {"kernel": support.overlap_of, "reference": in_the_reference}[request.param]


def boxes(least_side=0):
    """Corners in whole tenths of a pixel, close enough together that they often meet."""
    place, side = st.integers(-20, 20), st.integers(least_side, 60)
    return st.builds(lambda x, y, w, h: [x, y, x + w, y + h], place, place, side, side)


def iou(overlap_of, a, b, protocol, crowd=False):
    return overlap_of([n / 10 for n in a], [n / 10 for n in b], protocol, crowd=crowd)


@pytest.mark.clause("overlap.iou", "overlap.crowd")
@given(boxes(), boxes(), protocols(box_form=["corners"]) | protocols(**EXACT), st.booleans())
def test_overlap_lies_between_zero_and_one(overlap_of, a, b, protocol, crowd):
    assert 0 <= iou(overlap_of, a, b, protocol, crowd) <= 1
    assert 0 <= iou(overlap_of, a, a, protocol, crowd) <= 1


@pytest.mark.clause("overlap.iou")
@given(
    boxes(least_side=1),
    protocols(box_form=["corners"], **PLAIN_UNION) | protocols(**EXACT, **PLAIN_UNION),
)
def test_a_box_has_iou_one_with_itself(overlap_of, a, protocol):
    assert iou(overlap_of, a, a, protocol) == 1


@pytest.mark.clause("overlap.boxes")
def test_the_iou_of_a_box_with_itself_can_exceed_one_in_float64(overlap_of):
    box = [0.1, 0, 0.2, 1]  # it shares (0.1 + 0.2) - 0.1 with itself, which is more than 0.2
    assert overlap_of(box, box, form="sizes", box_form="sizes") > 1


@pytest.mark.clause("overlap.iou")
@given(boxes(), boxes(), protocols())
def test_iou_is_symmetric(overlap_of, a, b, protocol):
    assert iou(overlap_of, a, b, protocol) == iou(overlap_of, b, a, protocol)


@pytest.mark.clause("overlap.crowd")
def test_overlap_with_a_crowd_is_not_symmetric(overlap_of):
    large = [0, 0, 100, 100]
    assert (overlap_of(BOX, large, crowd=True), overlap_of(large, BOX, crowd=True)) == (1, 0.01)


@given(boxes(), boxes(), protocols())
def test_iou_is_unchanged_by_swapping_the_axes(overlap_of, a, b, protocol):
    swapped = [[y1, x1, y2, x2] for x1, y1, x2, y2 in (a, b)]
    assert iou(overlap_of, *swapped, protocol) == iou(overlap_of, a, b, protocol)


@given(boxes(), boxes(), protocols(box_form=["corners"]) | protocols(**EXACT))
def test_iou_is_unchanged_in_a_mirror(overlap_of, a, b, protocol):
    mirrored = [[-x2, y1, -x1, y2] for x1, y1, x2, y2 in (a, b)]
    assert iou(overlap_of, *mirrored, protocol) == iou(overlap_of, a, b, protocol)


@given(boxes(), boxes(), protocols(**EXACT), st.tuples(*[st.integers(-(10**6), 10**6)] * 2))
def test_iou_is_unchanged_by_moving_both_boxes(overlap_of, a, b, protocol, shift):
    moved = [[n + by for n, by in zip(box, shift * 2, strict=True)] for box in (a, b)]
    assert iou(overlap_of, *moved, protocol) == iou(overlap_of, a, b, protocol)


def test_moving_both_boxes_can_cross_a_threshold_in_float64(overlap_of):
    assert overlap_of([0, 0, 1, 1], [0, 0, 2, 1]) == 0.5
    assert overlap_of([0.4, 0, 1.4, 1], [0.4, 0, 2.4, 1]) < 0.5


@given(
    boxes(),
    boxes(),
    protocols(pixel_inclusive=[False], **EXACT, **PLAIN_UNION),
    st.tuples(*[st.integers(1, 1000)] * 2),
)
def test_iou_is_unchanged_by_scaling_each_axis(overlap_of, a, b, protocol, scale):
    scaled = [[n * by for n, by in zip(box, scale * 2, strict=True)] for box in (a, b)]
    assert iou(overlap_of, *scaled, protocol) == iou(overlap_of, a, b, protocol)


@pytest.mark.clause("overlap.pixel-inclusive")
def test_scaling_changes_a_pixel_inclusive_iou(overlap_of):
    assert overlap_of([0, 0, 1, 1], [0, 0, 1, 3], pixel_inclusive=True) == 2 / 4
    assert overlap_of([0, 0, 10, 10], [0, 0, 10, 30], pixel_inclusive=True) == 11 / 31


@pytest.mark.clause("overlap.pixel-inclusive", "overlap.area", "overlap.intersection")
@given(boxes(), boxes())
def test_pixel_inclusive_iou_counts_pixels(overlap_of, a, b):
    one, other = cells(a, extra=1), cells(b, extra=1)
    counted = Fraction(len(one & other), len(one | other))
    assert overlap_of(a, b, pixel_inclusive=True, arithmetic="exact") == counted
    assert overlap_of(a, b, pixel_inclusive=True) == float(counted)


def voc_iou(a, b):
    return voc.iou(a, b, pixel_inclusive=False)


def coco_iou(a, b, iscrowd=False):
    return coco.iou(*([x1, y1, x2 - x1, y2 - y1] for x1, y1, x2, y2 in (a, b)), iscrowd=iscrowd)


def cells(box, extra=0):
    x1, y1, x2, y2 = box
    return set(product(range(x1, x2 + extra), range(y1, y2 + extra)))


@given(boxes(least_side=1), boxes())
def test_the_iou_of_each_standard_counts_cells(a, b):
    """Each other law of overlap follows from this one, for boxes with whole coordinates."""
    shared = len(cells(a) & cells(b))
    assert voc_iou(a, b) == coco_iou(a, b) == shared / len(cells(a) | cells(b))
    assert coco_iou(a, b, iscrowd=True) == shared / len(cells(a))
    assert voc.iou(a, b) == len(cells(a, 1) & cells(b, 1)) / len(cells(a, 1) | cells(b, 1))
