"""ProbIoU: how alike two rotated boxes are, when each is taken for a Gaussian."""

import math
from itertools import combinations
from typing import NamedTuple

GUARD = 1e-7  # Ultralytics adds it wherever a zero could do harm
FARTHEST = 100


class RotatedBox(NamedTuple):
    """A rotated rectangle: its centre, its two sides, and the direction of the side ``w``."""

    x: float
    y: float
    w: float
    h: float
    cos: float
    sin: float


def enclosing(corners: list[tuple[float, float]]) -> RotatedBox:
    """Find the rotated rectangle of least area around the corners (:clause:`probiou.rectangle`)."""
    steps = [(x2 - x1, y2 - y1) for (x1, y1), (x2, y2) in combinations(corners, 2)]
    return min((aligned(corners, *step) for step in steps), key=lambda box: box.w * box.h)


def aligned(corners: list[tuple[float, float]], dx: float, dy: float) -> RotatedBox:
    """Find the smallest rectangle around the corners that has a side along ``(dx, dy)``.

    The best of these is the enclosing rectangle (:clause:`probiou.rectangle`).
    """
    length = math.sqrt(dx * dx + dy * dy)
    cos, sin = (dx / length, dy / length) if length else (1, 0)
    along = [x * cos + y * sin for x, y in corners]
    across = [y * cos - x * sin for x, y in corners]
    u, v = (min(along) + max(along)) / 2, (min(across) + max(across)) / 2
    w, h = max(along) - min(along), max(across) - min(across)
    return RotatedBox(u * cos - v * sin, u * sin + v * cos, w, h, cos, sin)


def covariance(box: RotatedBox) -> tuple[float, float, float]:
    """Give the variances and the covariance of a uniform point in a rotated box.

    They define the Gaussian that stands for the box (:clause:`probiou.gaussian`).
    """
    along, across = box.w * box.w / 12, box.h * box.h / 12
    cos2, sin2 = box.cos * box.cos, box.sin * box.sin
    a, b = along * cos2 + across * sin2, along * sin2 + across * cos2
    return a, b, (along - across) * box.cos * box.sin


def distance(first: RotatedBox, second: RotatedBox) -> float:
    """Compute the Bhattacharyya distance of two boxes' Gaussians (:clause:`probiou.overlap`).

    The guards against zero and the final clamp are Ultralytics'.
    """
    (a1, b1, c1), (a2, b2, c2) = covariance(first), covariance(second)
    a, b, c = a1 + a2, b1 + b2, c1 + c2
    d, d1, d2 = max(a * b - c * c, 0), max(a1 * b1 - c1 * c1, 0), max(a2 * b2 - c2 * c2, 0)
    dx, dy = first.x - second.x, first.y - second.y
    apart = (a * dy * dy + b * dx * dx - 2 * c * dx * dy) / (4 * (d + GUARD))
    unlike = math.log(d / (4 * math.sqrt(d1 * d2) + GUARD) + GUARD) / 2
    return min(max(apart + unlike, GUARD), FARTHEST)


def probiou(a: list[tuple[float, float]], b: list[tuple[float, float]]) -> float:
    """Compute ProbIoU: 1 less the Hellinger distance of two boxes (:clause:`probiou.overlap`)."""
    return 1 - math.sqrt(1 - math.exp(-distance(enclosing(a), enclosing(b))) + GUARD)
