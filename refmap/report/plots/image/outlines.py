"""Masks, poses and polygons as lines to draw."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from contourpy import contour_generator

from refmap.conventions import Protocol
from refmap.kernel.dataset import Boxes, Float64s, Truths
from refmap.kernel.overlap import rectangles, side
from refmap.kernel.shapes.keypoints import Poses
from refmap.kernel.shapes.masks import Masks
from refmap.kernel.shapes.polygons import Polygons

# COCO's 17 keypoints: the face, the arms through the shoulders, the legs, and the trunk.
PERSON_LIMBS = ((3, 1, 0, 2, 4), (9, 7, 5, 6, 8, 10), (15, 13, 11, 12, 14, 16), (5, 11), (6, 12))


class Outline(NamedTuple):
    """One object, as the protocol compares it. Each array has a row of x and y for each point."""

    xyxy: Float64s  # of the box round it
    rings: tuple[Float64s, ...] = ()  # a mask's or a polygon's edges; none for a box or a pose
    limbs: tuple[Float64s, ...] = ()
    points: Float64s = np.zeros((0, 2))


def outline_of(boxes: Boxes, row: int, protocol: Protocol, cells: int = 400) -> Outline:
    """Outline one row's box, mask, pose or polygon. A mask is traced on ``cells`` each way."""
    box = rectangles(boxes.box[[row]], boxes.form, protocol)
    if protocol.shape == "box":  # as far as the protocol measures it: with the +1, if it has one
        far = box.left + side(box.width, protocol), box.top + side(box.height, protocol)
        return Outline(np.concatenate([box.left, box.top, *far]).astype(np.float64))
    stated, record = np.concatenate(box[:4]).astype(np.float64), int(boxes.record[row])
    shapes = boxes.shapes[protocol.shape]
    if isinstance(shapes, Poses):
        return _pose(shapes.points[record], stated, is_truth=isinstance(boxes, Truths))
    assert isinstance(shapes, Masks | Polygons)
    rings = (
        _traced(shapes, record, cells) if isinstance(shapes, Masks) else [shapes.corners[record]]
    )
    return Outline(_around(np.concatenate(rings)) if rings else stated, tuple(rings))


def _around(points: Float64s) -> Float64s:
    """Give the ``xyxy`` box around ``(N, 2)`` points."""
    return np.append(points.min(axis=0), points.max(axis=0))


def _pose(keypoints: Float64s, box: Float64s, *, is_truth: bool) -> Outline:
    """Outline the keypoints that OKS reads: an object's labelled ones, or all of a detection's."""
    points, read = keypoints[:, :2], (keypoints[:, 2] > 0) | (not is_truth)
    chains = PERSON_LIMBS if len(points) == 17 else ()
    pairs = [list(pair) for chain in chains for pair in pairwise(chain)]
    limbs = tuple(points[pair] for pair in pairs if read[pair].all())
    return Outline(box if is_truth else _around(points), (), limbs, points[read])


def _traced(masks: Masks, record: int, cells: int) -> list[Float64s]:
    """Trace the edges of a mask's pixels, or of a sample of them, without decoding all of it."""
    area, left, top, right, bottom = masks.measures[record].tolist()
    if area == 0:
        return []
    step = -(-max(right - left, bottom - top) // cells)
    x, y = np.arange(left, right, step), np.arange(top, bottom, step)
    position = x * masks.size[record, 0] + y[:, np.newaxis]
    edges = masks.runs_of(np.array([record])).ravel()
    inside = np.pad(np.searchsorted(edges, position, side="right") % 2, 1)
    x, y = (np.arange(-1, len(one) + 1) * step + one[0] + 0.5 for one in (x, y))  # pixels' centres
    lines = contour_generator(x, y, inside, line_type="Separate").lines(0.5)
    return [_turns(np.asarray(line)) for line in lines]


def _turns(ring: Float64s) -> Float64s:
    """Simplify a closed line of ``(N, 2)`` points to those at which it turns."""
    ring = ring[np.any(ring != np.roll(ring, 1, axis=0), axis=1)]
    (ax, ay), (bx, by) = ((ring - np.roll(ring, shift, axis=0)).T for shift in (1, -1))
    return np.asarray(ring[ax * by != ay * bx])
