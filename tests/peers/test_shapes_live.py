"""Masks and keypoints against pycocotools, and polygons against shapely."""

import pytest

from refmap import get_protocol
from refmap.oracle.conformance.vectors import vectors_for
from tests.peers.live_shapes import (
    TASKS,
    TOLERANCE,
    close,
    differences,
    largest_gap_from_shapely,
    run_pycocotools,
    wrong_rasters,
)
from tests.shapes import each_engine

SCENES = range(16)
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.mark.parametrize("task", TASKS)
def test_both_engines_equal_pycocotools_on_shapes(task):
    assert {n: found for n in SCENES if (found := differences(task, n))} == {}


@pytest.mark.parametrize(
    ("task", "change"),
    [
        ("segm", {"threshold_test": "above"}),
        ("segm", {"detection_size": "shape"}),
        ("segm", {"crowd": "unread"}),
        ("keypoints", {"sigmas": [0.06] * 17}),
    ],
    ids=str,
)
def test_the_comparison_of_shapes_notices_one_changed_convention(task, change):
    assert any({"kernel", "reference"} <= set(differences(task, n, **change)) for n in range(40))


@pytest.mark.clause("masks.polygon")
def test_polygons_have_the_pixels_that_pycocotools_gives_them():
    assert wrong_rasters(range(96)) == []


def test_pycocotools_gives_the_vectors_of_masks_and_keypoints():
    for task, (name, _) in TASKS.items():
        vectors = vectors_for(get_protocol(name), odd_input=True)
        assert vectors
        for vector in vectors:
            stats = run_pycocotools(*vector.scene.documents, task).stats
            assert close(vector.expected.values(), stats), vector.name


@pytest.mark.clause("polygons.intersection", "polygons.iou")
@each_engine
@pytest.mark.parametrize("arithmetic", ["float64", "exact"])
def test_polygon_iou_is_that_of_shapely(engine, arithmetic):
    assert largest_gap_from_shapely(100, engine, arithmetic) <= TOLERANCE
