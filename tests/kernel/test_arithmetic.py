from fractions import Fraction

import numpy as np
import pytest

from refmap.kernel.arithmetic import constant, grid, numbers, recall_levels, rounded_input, whole
from refmap.protocols import COCO, VOC2007
from refmap.reference.arithmetic import f32
from tests.kernel.support import BOX, ELSEWHERE, exact, overlap_of, ranked, result_of
from tests.scenes import scene

TEN = [Fraction(n, 100) for n in range(50, 100, 5)]


@pytest.mark.clause("arithmetic.float32")
@pytest.mark.parametrize(
    ("arithmetic", "ap"), [("float64", 1), ("exact", 1), ("float32", 0.5), ("float32-input", 0.5)]
)
def test_scores_that_differ_can_be_equal_in_singles(arithmetic, ap):
    close = scene(([BOX], [[*ELSEWHERE, 0, 0.5], [*BOX, 0, 0.50000001]]))
    assert result_of(close, arithmetic=arithmetic).metrics["AP"] == ap


@pytest.mark.clause("arithmetic.float32")
def test_single_input_is_rounded_once_and_then_held_in_doubles():
    given = np.array([0.1])
    held = {a: rounded_input(given, a) for a in ("float64", "float32", "float32-input")}
    assert [column.dtype for column in held.values()] == [np.float64, np.float32, np.float64]
    assert [column.item() for column in held.values()] == [0.1, f32(0.1), f32(0.1)]


@pytest.mark.clause("arithmetic.float32")
def test_overlaps_are_singles_only_under_float32():
    a, b = [0, 0, 1, 1], [0, 0, 1, 3]
    assert float(overlap_of(a, b, arithmetic="float32")) == f32(1 / 3)
    assert float(overlap_of(a, b, arithmetic="float32-input")) == 1 / 3


@pytest.mark.clause("arithmetic.float32", "arithmetic.exact")
def test_a_constant_has_the_type_of_the_overlaps():
    assert float(constant(0.55, "float32")) == f32(0.55)
    assert constant(0.55, "float32-input") == constant(0.55, "float64") == 0.55
    assert constant(0.55, "exact") == Fraction(11, 20)


@pytest.mark.clause("arithmetic.exact")
def test_an_exact_number_is_its_shortest_decimal():
    decimals = [[Fraction(1, 10), Fraction(1, 10**7)], [3, Fraction(30000000000000004, 10**17)]]
    assert numbers([[0.1, 1e-7], [3, 0.1 + 0.2]], "exact").tolist() == decimals
    assert numbers([Fraction(1, 3)], "exact").tolist() == [Fraction(1, 3)]
    assert numbers([], "exact").dtype == object
    assert numbers([Fraction(1, 3), 2], "float64").tolist() == [1 / 3, 2]


@pytest.mark.clause("arithmetic.exact", "arithmetic.grids")
def test_seven_hits_of_ten_reach_their_level_only_exactly():
    seven = scene(ranked("+" * 7, truths=10))
    assert exact(seven, COCO, size_ranges=())["AP"] == Fraction(71, 101)
    assert result_of(seven, COCO).metrics["AP"] == pytest.approx(70 / 101, abs=1e-15)


@pytest.mark.clause("arithmetic.exact")
@pytest.mark.parametrize("spacing", ["decimal", "linspace", "arange", "float32", "matlab", "torch"])
def test_exact_grids_are_the_decimals(spacing):
    assert grid(TEN, spacing, "exact").tolist() == TEN


@pytest.mark.clause("arithmetic.grids")
@pytest.mark.parametrize(("spacing", "reached"), [("linspace", 6), ("decimal", 7), ("matlab", 7)])
def test_three_hits_of_five_reach_their_level_on_some_grids(spacing, reached):
    three = scene(ranked("+++", truths=5))
    assert result_of(three, VOC2007, recall_grid=spacing).metrics["AP"] == reached / 11


@pytest.mark.clause("arithmetic.grids")
@pytest.mark.parametrize(
    ("spacing", "high"), [("decimal", []), ("linspace", [3, 6, 7]), ("matlab", [3])]
)
def test_some_of_the_eleven_levels_are_one_place_high(spacing, high):
    expected = [np.nextafter(i / 10, 1) if i in high else i / 10 for i in range(11)]
    assert recall_levels(11, spacing, "float64").tolist() == expected


@pytest.mark.clause("arithmetic.grids")
def test_threshold_grids_are_what_the_tools_compute():
    assert grid(TEN, "linspace", "float64").tolist() == np.linspace(0.5, 0.95, 10).tolist()
    assert grid(TEN, "linspace", "float64")[8] == 0.8999999999999999
    assert grid(TEN, "arange", "float64").tolist() == np.arange(0.5, 1, 0.05).tolist()
    assert grid(TEN, "float32", "float64").tolist() == [f32(float(t)) for t in TEN]
    assert grid(TEN, "decimal", "float64").tolist() == [float(t) for t in TEN]


@pytest.mark.clause("arithmetic.grids")
@pytest.mark.parametrize("m", [10, 98, 100])  # 49 * (1 / 98) is not 1/2, so the middle shows
def test_matlab_and_torch_count_from_the_nearer_end(m):
    def points(step):
        return [step * i if 2 * i < m else 1 - step * (m - i) for i in range(m + 1)]

    in_singles = [f32(point) for point in points(f32(1 / m))]
    assert recall_levels(m + 1, "matlab", "float64").tolist() == points(1 / m)
    assert recall_levels(m + 1, "torch", "float64").tolist() == in_singles
    assert recall_levels(m + 1, "torch", "float64").dtype == np.float64


@pytest.mark.clause("arithmetic.grids")
@pytest.mark.parametrize("spacing", ["linspace", "arange"])
@pytest.mark.parametrize("points", [["0.3"], ["0.1", "0.3", "0.7"]])
def test_uneven_thresholds_are_taken_as_written(spacing, points):
    assert grid(list(map(Fraction, points)), spacing, "float64").tolist() == [*map(float, points)]


@pytest.mark.clause("arithmetic.exact")
def test_a_count_is_a_fraction_only_in_exact_arithmetic():
    assert [repr(whole(3, name)) for name in ("exact", "float32")] == ["Fraction(3, 1)", "3.0"]


def test_the_levels_that_all_callers_share_cannot_be_changed():
    with pytest.raises(ValueError, match="read-only"):
        recall_levels(11, "decimal", "float64")[0] = 1
