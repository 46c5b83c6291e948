"""Masks, keypoints, LVIS and polygons against their peers, on many scenes."""

import pytest

from tests.formats.shapes.fuzz import outcomes
from tests.peers.live_shapes import (
    TASKS,
    TOLERANCE,
    differences,
    largest_gap_from_shapely,
    lvis_differences,
    wrong_rasters,
)
from tests.shapes import each_engine


def in_parts(total, each=500):
    parts = [range(first, first + each) for first in range(0, total, each)]
    return pytest.mark.parametrize("numbers", parts, ids=lambda part: f"from{part.start}")


@pytest.mark.parametrize("task", TASKS)
@in_parts(10_000)
def test_both_engines_equal_pycocotools_on_10000_scenes_of_each_shape(task, numbers):
    assert {n: found for n in numbers if (found := differences(task, n))} == {}


@in_parts(20_000, 2_000)
def test_20000_polygons_have_the_pixels_that_pycocotools_gives_them(numbers):
    assert wrong_rasters(numbers) == []


@in_parts(2_000)
def test_both_engines_equal_lvis_on_2000_scenes(numbers):
    assert {n: found for n in numbers if (found := lvis_differences(n))} == {}


@pytest.mark.parametrize(
    "change",
    [
        {"verified_only": False},
        {"empty_boxes": "kept"},
        {"ignore": "unread"},
        {"not_exhaustive": "unread"},
    ],
    ids=str,
)
def test_the_comparison_with_lvis_notices_one_changed_convention(change):
    assert any(lvis_differences(n, **change) == ["kernel", "reference"] for n in range(40))


@each_engine
@pytest.mark.parametrize(("count", "arithmetic"), [(20_000, "float64"), (2_000, "exact")])
def test_polygon_iou_is_that_of_shapely_on_many_pairs(engine, count, arithmetic):
    assert largest_gap_from_shapely(count, engine, arithmetic) <= TOLERANCE


@pytest.mark.filterwarnings("error")
def test_20000_damaged_shapes_give_the_references_result_or_one_error(tmp_path):
    assert set(outcomes(range(20_000), tmp_path)) == {"scored", "refused"}
