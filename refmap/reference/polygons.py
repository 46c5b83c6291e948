"""Quadrilaterals, such as rotated boxes, and their IoU."""

from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, constant, decimal
from refmap.reference.dataset import Detection, GroundTruth
from refmap.reference.probiou import probiou

Point: TypeAlias = tuple[Number, Number]
Edge: TypeAlias = tuple[Point, Point]


@dataclass(frozen=True)
class Polygon:
    """A quadrilateral's four corners, clockwise or anticlockwise (:clause:`polygons.area`)."""

    corners: list[tuple[float, float]]
    blank = False

    def size(self) -> float:
        """Measure the quadrilateral's area (:clause:`polygons.area`)."""
        return float(area(list(self.corners)))

    def overlap(
        self, detection: Detection, truth: GroundTruth, crowd: bool, protocol: Protocol
    ) -> Number:
        """Compute the IoU of two quadrilaterals, or their ProbIoU (:clause:`polygons.iou`)."""
        assert isinstance(detection.shape, Polygon)
        assert isinstance(truth.shape, Polygon)
        pair = detection.shape.corners, truth.shape.corners
        if protocol.polygon_overlap == "probiou":
            return constant(probiou(*pair), protocol)
        read = decimal if protocol.arithmetic == "exact" else float
        a: list[Point] = [(read(x), read(y)) for x, y in pair[0]]
        b: list[Point] = [(read(x), read(y)) for x, y in pair[1]]
        return constant(iou(a, b, crowd), protocol)


def edges(corners: list[Point]) -> list[Edge]:
    """Pair each corner with the next, and the last with the first (:clause:`polygons.area`)."""
    return list(pairwise(corners + corners[:1]))


def signed_area(corners: list[Point]) -> Number:
    """Measure a quadrilateral's area as half the cross product of its diagonals.

    The sign says in which direction the corners run (:clause:`polygons.area`).
    """
    (x1, y1), (x2, y2), (x3, y3), (x4, y4) = corners
    return ((x3 - x1) * (y4 - y2) - (x4 - x2) * (y3 - y1)) / 2


def area(corners: list[Point]) -> Number:
    """Measure a quadrilateral's area, whichever way its corners run (:clause:`polygons.area`)."""
    return max(signed_area(corners), -signed_area(corners))


def height(edge: Edge, x: Number) -> Number:
    """Find the ``y`` at which an edge passes a given ``x`` (:clause:`polygons.intersection`)."""
    (x1, y1), (x2, y2) = edge
    return y1 + (y2 - y1) * ((x - x1) / (x2 - x1))


def gap(e: Edge, f: Edge) -> Number:
    """Measure the area between two edges, over the range of ``x`` that both span.

    It is one term of the intersection of their polygons (:clause:`polygons.intersection`).
    """
    left = max(min(e[0][0], e[1][0]), min(f[0][0], f[1][0]))
    right = min(max(e[0][0], e[1][0]), max(f[0][0], f[1][0]))
    if left >= right:
        return 0
    p, q = height(e, left) - height(f, left), height(e, right) - height(f, right)
    spread = max(p, -p) + max(q, -q)
    if p * q >= 0:  # a trapezoid
        return (right - left) * spread / 2
    return (right - left) * ((p * p + q * q) / spread) / 2  # two triangles


def intersection(a: list[Point], b: list[Point]) -> Number:
    """Measure the area that two polygons share (:clause:`polygons.intersection`).

    It is half the signed sum of the areas between each edge of one and each edge of the other, so
    no clipping is needed.
    """
    for axis in 0, 1:
        ours, theirs = [corner[axis] for corner in a], [corner[axis] for corner in b]
        if max(ours) <= min(theirs) or max(theirs) <= min(ours):
            return 0
    total: Number = 0
    for e in edges(a):
        for f in edges(b):
            opposed = (e[0][0] < e[1][0]) != (f[0][0] < f[1][0])
            total += gap(e, f) if opposed else -gap(e, f)
    turned = (signed_area(a) < 0) != (signed_area(b) < 0)
    return (-total if turned else total) / 2


def iou(a: list[Point], b: list[Point], crowd: bool = False) -> Number:
    """Divide two quadrilaterals' intersection by their union (:clause:`polygons.iou`).

    If the ground truth ``b`` is a crowd, the divisor is the area of the detection ``a``.
    """
    shared, own = intersection(a, b), area(a)
    divisor = own if crowd else own + area(b) - shared
    return shared / divisor if divisor else 0
