"""Poses, and their overlap: the object keypoint similarity, OKS."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, constant
from refmap.reference.dataset import Detection, GroundTruth

TINY = 2.0**-52  # added to an area, so that an area of 0 can be divided by
BOX_SHARE = 0.53  # of a box, the part that Ultralytics takes the object to fill


class Keypoint(NamedTuple):
    """A point in the image. ``labelled`` matters only in the ground truth."""

    x: float
    y: float
    labelled: bool


@dataclass(frozen=True)
class Pose:
    """One keypoint for each part of a skeleton (:clause:`keypoints.oks`)."""

    points: list[Keypoint]
    blank: bool = False  # an object that is set aside (:clause:`keypoints.unlabelled`)

    def size(self) -> float:
        """Measure the area of the box around all the keypoints (:clause:`keypoints.size`)."""
        _, _, w, h = bounds(self.points)
        return w * h

    def overlap(
        self, detection: Detection, truth: GroundTruth, crowd: bool, protocol: Protocol
    ) -> Number:
        """Compute the OKS of two poses; a crowd is no special case (:clause:`keypoints.oks`)."""
        found, true = detection.shape, truth.shape
        assert isinstance(found, Pose)
        assert isinstance(true, Pose)
        x, y, u, v = truth.box.numbers
        box = (x, y, u, v) if truth.box.form == "sizes" else (x, y, u - x, v - y)
        area = box[2] * box[3] if truth.area is None else truth.area
        if protocol.keypoint_area == "part-of-box":
            area = area_from_box(box)
        if is_missed(true, protocol):
            return constant(0.0, protocol)
        return constant(oks(found, true, box, area, protocol.sigmas), protocol)


def area_from_box(box: tuple[float, ...]) -> float:
    """Estimate an object's area from its xywh box (:clause:`keypoints.box-area`)."""
    return BOX_SHARE * (box[2] * box[3])


def is_missed(true: Pose, protocol: Protocol) -> bool:
    """Whether a ground-truth pose has no labelled keypoint, and the protocol counts it as missed.

    Its OKS with every detection is then 0, as in Ultralytics (:clause:`keypoints.missed`).
    """
    return protocol.unlabelled_poses == "missed" and not any(p.labelled for p in true.points)


def oks(
    found: Pose, true: Pose, box: tuple[float, ...], area: float, sigmas: tuple[float, ...]
) -> float:
    """Average the similarity over the labelled ground-truth keypoints (:clause:`keypoints.oks`).

    If none is labelled, each predicted keypoint is judged by how far it lies outside the
    surroundings of the object's ``xywh`` box.
    """
    parts = list(zip(found.points, true.points, sigmas, strict=True))
    offsets = [(p.x - q.x, p.y - q.y, sigma) for p, q, sigma in parts if q.labelled]
    if not offsets:
        offsets = [(*beyond(p, box), sigma) for p, _, sigma in parts]
    total = 0.0
    for dx, dy, sigma in offsets:
        total += similarity(dx, dy, sigma, area)
    return total / len(offsets)


def similarity(dx: float, dy: float, sigma: float, area: float) -> float:
    """Score one keypoint's offset: 1 if exact, falling as a Gaussian (:clause:`keypoints.oks`)."""
    return math.exp(-(dx * dx + dy * dy) / (2 * sigma * (2 * sigma)) / (area + TINY) / 2)


def beyond(point: Keypoint, box: tuple[float, ...]) -> tuple[float, float]:
    """Measure how far a point lies outside an ``xywh`` box that is widened to three times its size.

    This stands in for the offset where no keypoint is labelled (:clause:`keypoints.unlabelled`).
    """
    x, y, w, h = box
    dx = max((x - w) - point.x, point.x - (x + 2 * w), 0)
    dy = max((y - h) - point.y, point.y - (y + 2 * h), 0)
    return dx, dy


def bounds(points: list[Keypoint]) -> tuple[float, float, float, float]:
    """Find the smallest ``xywh`` box that holds the points (:clause:`keypoints.size`)."""
    xs, ys = [point.x for point in points], [point.y for point in points]
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)
