"""Quadrilaterals, such as rotated boxes, and their IoU."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, Numbers, numbers
from refmap.kernel.dataset import Dataset, Flags, Float64s, Indices, Notice
from refmap.kernel.shapes.keypoints import bounds
from refmap.kernel.shapes.probiou import gaussians, probiou
from refmap.kernel.shapes.ratio import as_overlaps, share


@dataclass(frozen=True, eq=False)
class Polygons:
    """The quadrilateral of each record of one source (:clause:`polygons.area`)."""

    corners: Float64s  # record, corner, then x and y
    notices: tuple[Notice, ...] = ()

    def overlaps(
        self,
        dataset: Dataset,
        detection_rows: Indices,
        truth_rows: Indices,
        crowd: Flags,
        protocol: Protocol,
        floor: Number = 0,
    ) -> Numbers:
        """Compute the IoU of each pair of rows, or their ProbIoU if the protocol asks for it.

        See :clause:`polygons.iou` and :clause:`probiou.overlap`.
        """
        found, true = dataset.detections.shapes["polygon"], dataset.truths.shapes["polygon"]
        assert isinstance(found, Polygons)
        assert isinstance(true, Polygons)
        # A polygon is in many pairs, and is prepared once.
        ours, a = np.unique(dataset.detections.record[detection_rows], return_inverse=True)
        theirs, b = np.unique(dataset.truths.record[truth_rows], return_inverse=True)
        first, second = found.corners[ours], true.corners[theirs]
        if protocol.polygon_overlap == "probiou":
            return as_overlaps(probiou(gaussians(first)[:, a], gaussians(second)[:, b]), protocol)
        meet = (first.min(axis=1)[a] < second.max(axis=1)[b]) & (
            second.min(axis=1)[b] < first.max(axis=1)[a]
        )
        near = np.flatnonzero(meet[:, 0] & meet[:, 1])
        p, q = (numbers(c, protocol.arithmetic) for c in (first[a[near]], second[b[near]]))
        own, other = np.abs(signed_area(p)), np.abs(signed_area(q))
        ratios = share(intersection(p, q), own, other, crowd[near], protocol)
        overlaps = np.zeros(len(a), dtype=ratios.dtype)
        overlaps[near] = ratios
        return overlaps

    def sizes(self, records: Indices) -> Float64s:
        """Measure the area of each of these quadrilaterals (:clause:`polygons.area`)."""
        return np.abs(signed_area(self.corners[records]))

    def blank(self, records: Indices) -> Flags:
        """Flag no record: unlike a pose with no labelled keypoint, an empty polygon counts."""
        return np.zeros(len(records), dtype=bool)

    def boxes(self) -> Float64s:
        """Give the upright ``xywh`` bounding box of each quadrilateral."""
        return bounds(self.corners)

    def plain(self, record: int) -> dict[str, Any]:
        """Give one quadrilateral as the fields of a COCO record."""
        return {"polygon": self.corners[record].ravel().tolist()}


def signed_area(corners: Numbers) -> Numbers:
    """Compute the area of ``(N, 4, 2)`` quadrilaterals, with the sign of their winding.

    It is half the cross product of the diagonals. See :clause:`polygons.area`.
    """
    (x1, x2, x3, x4), (y1, y2, y3, y4) = corners.T
    area: Numbers = ((x3 - x1) * (y4 - y2) - (x4 - x2) * (y3 - y1)) / 2
    return area


def height(edge: Numbers, x: Numbers) -> Numbers:
    """Interpolate the ``y`` of each edge ``(x1, y1, x2, y2)`` at its ``x``.

    See :clause:`polygons.intersection`.
    """
    x1, y1, x2, y2 = edge
    y: Numbers = y1 + (y2 - y1) * ((x - x1) / (x2 - x1))
    return y


def gap(e: Numbers, f: Numbers) -> Numbers:
    """Compute the area between each pair of edges, over the range of ``x`` that they share.

    Each argument has the rows ``x1, y1, x2, y2``. Edges that cross enclose two triangles. See
    :clause:`polygons.intersection`.
    """
    left = np.maximum(np.minimum(e[0], e[2]), np.minimum(f[0], f[2]))
    right = np.minimum(np.maximum(e[0], e[2]), np.maximum(f[0], f[2]))
    area: Numbers = np.zeros_like(left)
    rows = np.flatnonzero(left < right)
    e, f, left, right = e[:, rows], f[:, rows], left[rows], right[rows]
    p, q = height(e, left) - height(f, left), height(e, right) - height(f, right)
    spread = np.abs(p) + np.abs(q)
    twice_mean = np.divide(p * p + q * q, spread, out=spread, where=p * q < 0)
    area[rows] = (right - left) * twice_mean / 2
    return area


def intersection(a: Numbers, b: Numbers) -> Numbers:
    """Compute the area that each pair of ``(N, 4, 2)`` quadrilaterals shares.

    It is half the signed sum of the areas between each edge of one and each edge of the other, so
    no polygon is clipped and neither need be convex. See :clause:`polygons.intersection`.
    """
    ours, theirs = (np.dstack([c, np.roll(c, -1, axis=1)]).transpose(1, 2, 0) for c in (a, b))
    total: Numbers = a[:, 0, 0] * 0
    for e in ours:
        for f in theirs:
            between = gap(e, f)
            total = total + np.where((e[0] < e[2]) != (f[0] < f[2]), between, -between)
    shared: Numbers = np.where((signed_area(a) < 0) != (signed_area(b) < 0), -total, total) / 2
    return shared
