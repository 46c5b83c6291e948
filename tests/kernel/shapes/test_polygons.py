"""Polygon IoU and ProbIoU in both engines. Expected values are worked from the chapters."""

import math
from dataclasses import replace
from fractions import Fraction
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refmap import from_coco, get_protocol
from tests.agreement import assert_agree
from tests.shapes import documents, each_engine, one_overlap

DIAMOND, SQUARE, BOW_TIE = (
    [2, 0, 4, 2, 2, 4, 0, 2],
    [0, 0, 2, 0, 2, 2, 0, 2],
    [0, 0, 4, 0, 0, 4, 4, 4],
)
ANY = st.lists(st.integers(0, 8), min_size=8, max_size=8)


def iou(engine, a, b, crowd=0):
    pair = {"polygon": a}, {"polygon": b, "iscrowd": crowd}
    return one_overlap(engine, "dota", *pair, arithmetic="exact")


def probiou(engine, a, b):
    pair = {"polygon": a}, {"polygon": b}
    return one_overlap(engine, "ultralytics-obb", *pair, arithmetic="float64")


def rectangle(x, y, w, h, degrees=0):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    halves = [(-w / 2, -h / 2), (w / 2, -h / 2), (w / 2, h / 2), (-w / 2, h / 2)]
    return [n for u, v in halves for n in (x + u * cos - v * sin, y + u * sin + v * cos)]


def turned(numbers):
    """From another corner, and in the other direction."""
    return [numbers[2 * corner + axis] for corner in (1, 0, 3, 2) for axis in (0, 1)]


@pytest.mark.clause("polygons.intersection", "polygons.iou")
@each_engine
@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (DIAMOND, SQUARE, Fraction(1, 5)),
        ([0, 0, 1, 3, 2, 0, 1, 2], [0, 0, 2, 0, 2, 0, 1, 3], Fraction(1, 3)),  # a dart, its hull
        ([0.1, 0, 0.3, 0, 0.3, 1, 0.1, 1], [0.1, 0, 0.2, 0, 0.2, 1, 0.1, 1], Fraction(1, 2)),
        (BOW_TIE, [0, 0, 4, 0, 4, 2, 0, 2], 1),  # one loop, of area 4: 4 / (0 + 8 - 4)
        (BOW_TIE, [0, 2, 4, 2, 4, 4, 0, 4], Fraction(-1, 3)),  # the other: -4 / (0 + 8 + 4)
        ([0, 0, 1, 1, 2, 2, 3, 3], [0, 0, 1, 1, 2, 2, 3, 3], 0),
        (SQUARE, [2, 0, 4, 0, 4, 2, 2, 2], 0),
    ],
)
def test_polygon_iou_is_exact(engine, a, b, expected):
    assert iou(engine, a, b) == expected


@pytest.mark.clause("polygons.iou")
@each_engine
def test_with_a_crowd_the_divisor_is_the_polygons_own_area(engine):
    assert iou(engine, SQUARE, DIAMOND, crowd=1) == Fraction(1, 2)


@pytest.mark.clause("polygons.intersection")
@given(ANY, ANY)
def test_polygon_iou_is_symmetric_and_the_same_along_either_axis(a, b):
    def quarter_turn(numbers):
        return [n for x, y in zip(numbers[::2], numbers[1::2], strict=True) for n in (-y, x)]

    expected = iou("reference", a, b)
    assert iou("kernel", b, a) == iou("kernel", quarter_turn(a), quarter_turn(b)) == expected


@pytest.mark.clause("polygons.area")
@pytest.mark.parametrize(("corners", "area"), [(DIAMOND, 8), (turned(DIAMOND), 8), (BOW_TIE, 0)])
def test_a_polygons_size_is_its_area_in_either_direction(engine, corners, area):
    dataset = from_coco(*documents([{"polygon": corners}], []))
    protocol = replace(
        get_protocol("dota"), size_ranges=[("x", area, area)], class_without_truth="skip"
    )
    assert engine(dataset, protocol).metrics["APx"] == 0


@pytest.mark.clause("probiou.overlap", "probiou.gaussian")
@each_engine
@pytest.mark.parametrize(
    ("a", "b", "distance"),
    [
        (rectangle(0, 0, 10, 10), rectangle(0, 0, 10, 10, 45), 1e-7),
        (rectangle(0, 0, 10, 10), rectangle(4, 0, 10, 10), 0.24),  # 3 d^2 / (2 w^2)
        (rectangle(0, 0, 10, 2, 45), rectangle(3, 3, 10, 2, 45), 0.27),
        (rectangle(0, 0, 10, 2, 45), rectangle(1, -1, 10, 2, 45), 0.75),
        (rectangle(0, 0, 8, 2), rectangle(0, 0, 8, 2, 90), math.log(68 / 32)),  # (w^2 + h^2) / 2wh
        (rectangle(0, 0, 10, 10), rectangle(900, 0, 10, 10), 100),
    ],
)
def test_probiou_follows_from_the_bhattacharyya_distance(engine, a, b, distance):
    expected = 1 - math.sqrt(1 - math.exp(-distance) + 1e-7)
    assert probiou(engine, a, turned(b)) == pytest.approx(expected, abs=1e-7)


@pytest.mark.clause("probiou.rectangle")
@each_engine
@pytest.mark.parametrize("corners", [[0, 0, 10, 0, 8, 4, 2, 4], [2, 4, 0, 0, 8, 4, 10, 0]])
def test_probiou_reads_a_polygon_as_its_least_rectangle(engine, corners):
    other = rectangle(6, 3, 9, 5, 20)
    assert probiou(engine, corners, other) == pytest.approx(
        probiou(engine, rectangle(5, 2, 10, 4), other), abs=1e-15
    )


@pytest.mark.parametrize("name", ["dota", "ultralytics-obb"])
@pytest.mark.parametrize("arithmetic", ["float64", "float32", "float32-input", "exact"])
def test_the_engines_agree_on_any_quadrilaterals_whatever_box_they_state(name, arithmetic):
    chance = Random(0)

    def anywhere():
        corners = [chance.randint(0, 4) * 0.7 for _ in range(8)]
        return {"polygon": corners, "bbox": [chance.randint(0, 9), 0, 1, 1]}

    scene = documents([anywhere() for _ in range(10)], [anywhere() for _ in range(12)])
    protocol = replace(get_protocol(name), arithmetic=arithmetic, thresholds=(0.1, 0.5))
    assert_agree(from_coco(*scene), protocol)
