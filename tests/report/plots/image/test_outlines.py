"""Shapes as lines. A mask's line is checked against its own pixels."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from matplotlib.path import Path

from refmap.conventions import Protocol
from refmap.kernel.shapes.keypoints import Poses
from refmap.report import plots
from refmap.report.plots.image.outlines import outline_of
from tests.analysis.any_evaluation import evaluations
from tests.report.samples import legend
from tests.scenes import scene
from tests.shapes import from_bitmaps

ONE = scene(([[0, 0, 1, 1]], [[0, 0, 1, 1, 0, 0.9]]))


def enclosed(bitmap, **options):
    """The pixels whose centres lie inside an odd number of the outline's rings."""
    truths = replace(ONE.truths, shapes={"mask": from_bitmaps([bitmap])})
    centres = np.argwhere(np.ones_like(bitmap))[:, ::-1] + 0.5
    rings = outline_of(truths, 0, Protocol(shape="mask"), **options).rings
    inside = sum((Path(ring).contains_points(centres) for ring in rings), np.zeros(len(centres)))
    return inside.reshape(bitmap.shape) % 2 == 1


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 0.9, 1])
def test_a_small_masks_outline_holds_exactly_its_pixels(share):
    bitmap = np.random.default_rng(0).random((9, 13)) < share
    assert np.array_equal(enclosed(bitmap), bitmap)


def test_a_large_masks_outline_errs_by_at_most_one_cell():
    distance = np.hypot(*np.ogrid[-60:60, -90:70])
    wrong = enclosed(distance < 50, cells=25) != (distance < 50)
    assert np.abs(distance[wrong] - 50).max() <= 4


def test_a_truths_unlabelled_keypoints_are_not_drawn_and_all_of_a_detections_are():
    points = np.column_stack([np.arange(17), np.arange(17), np.arange(17) >= 13])[np.newaxis]
    shapes = {"keypoints": Poses(points.astype(float), np.array([False]))}
    truth, found = (
        outline_of(replace(boxes, shapes=shapes), 0, Protocol(shape="keypoints"))
        for boxes in (ONE.truths, ONE.detections)
    )
    assert [limb[:, 0].tolist() for limb in truth.limbs] == [[15, 13], [14, 16]]  # the shins
    assert (len(truth.points), len(found.points)) == (4, 17)


@pytest.mark.slow
@settings(max_examples=20)
@given(evaluations.filter(lambda evaluation: evaluation[1]["size"] == ""))
def test_an_image_is_drawn_with_all_its_objects_under_any_conventions(evaluation):
    result, at = evaluation
    ax = plots.image_boxes(result, "1", iou=at["iou"])
    count = sum(np.sum(b.image == 0) for b in (result.dataset.truths, result.dataset.detections))
    lines = [line for line in legend(ax) if ":" in line] if count else []
    assert count == (len(lines) if count <= 12 else sum(int(one.split()[-1]) for one in lines))
