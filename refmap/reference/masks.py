"""Masks: sets of pixels, held as runs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, constant, ratio
from refmap.reference.dataset import Detection, GroundTruth

FINE = 5  # steps of the fine grid in one pixel


@dataclass(frozen=True)
class Mask:
    """Pixels, as ranges of the numbers ``column * height + row`` (:clause:`masks.runs`)."""

    height: int
    width: int
    runs: list[range]
    blank = False

    def size(self) -> int:
        """Count the mask's pixels (:clause:`masks.size`)."""
        return area(self.runs)

    def overlap(
        self, detection: Detection, truth: GroundTruth, crowd: bool, protocol: Protocol
    ) -> Number:
        """Compute the IoU of two masks, or the overlap with a crowd (:clause:`masks.iou`)."""
        a, b = detection.shape, truth.shape
        assert isinstance(a, Mask)
        assert isinstance(b, Mask)
        if (a.height, a.width) != (b.height, b.width):
            return 0
        return constant(crowd_overlap(a, b, protocol) if crowd else iou(a, b, protocol), protocol)


def from_counts(counts: Sequence[int], height: int, width: int) -> Mask:
    """Build a mask from run lengths of background and mask in turn (:clause:`masks.runs`)."""
    return Mask(height, width, between(list(accumulate(counts))))


def between(edges: Sequence[int]) -> list[range]:
    """Pair sorted pixel numbers into runs: first to second, third to fourth, and so on.

    Each number is a place where background and mask change over (:clause:`masks.runs`).
    """
    pairs = zip(edges[::2], edges[1::2], strict=False)
    return [range(start, stop) for start, stop in pairs if start < stop]


def decompress(text: str) -> list[int]:
    """Decode COCO's compressed string into run lengths (:clause:`masks.compressed`).

    Each character holds five bits, and a flag that more follow. From the fourth on, a length is
    stored as its difference from the length two before it.
    """
    counts: list[int] = []
    number, weight = 0, 1
    for character in text:
        more, digit = divmod(ord(character) - 48, 32)
        if more:
            number, weight = number + digit * weight, weight * 32
            continue
        number += (digit - 32 if digit >= 16 else digit) * weight
        counts.append(number + counts[-2] if len(counts) >= 3 else number)
        number, weight = 0, 1
    return counts


def from_rings(rings: Sequence[Sequence[float]], height: int, width: int) -> Mask:
    """Rasterise polygons as pycocotools does, and take their union (:clause:`masks.polygon`)."""
    filled = [between(sorted(crossings(outline(ring), height, width))) for ring in rings]
    return Mask(height, width, covered(filled, times=1))


def outline(ring: Sequence[float]) -> Iterator[tuple[int, int]]:
    """Trace a polygon on a grid five times finer than the pixels (:clause:`masks.polygon`)."""
    fine = [math.trunc(FINE * coordinate + 0.5) for coordinate in ring]
    corners = list(zip(fine[::2], fine[1::2], strict=True))
    for (x1, y1), (x2, y2) in pairwise(corners + corners[:1]):
        if abs(x2 - x1) >= abs(y2 - y1):
            yield from walk(x1, y1, x2, y2)
        else:
            yield from ((x, y) for y, x in walk(y1, x1, y2, x2))


def walk(a1: int, b1: int, a2: int, b2: int) -> list[tuple[int, int]]:
    """List the grid points of one edge, stepping along its longer axis (:clause:`masks.polygon`).

    ``a`` is the coordinate on that axis, and ``b`` the one on the other.
    """
    if a1 > a2:
        return walk(a2, b2, a1, b1)[::-1]
    slope = (b2 - b1) / (a2 - a1) if a1 < a2 else 0
    return [(a1 + t, math.trunc(b1 + slope * t + 0.5)) for t in range(a2 - a1 + 1)]


def crossings(points: Iterator[tuple[int, int]], height: int, width: int) -> Iterator[int]:
    """Find the pixels at which an outline crosses the middle of a column.

    There the column changes between background and mask (:clause:`masks.polygon`).
    """
    for (u1, v1), (u2, v2) in pairwise(points):
        column, step = divmod(min(u1, u2), FINE)
        if u1 != u2 and step == 2 and 0 <= column < width:
            row = math.ceil((min(v1, v2) - 2) / FINE)
            yield column * height + min(max(row, 0), height)


def covered(masks: Sequence[list[range]], times: int) -> list[range]:
    """Find the pixels that lie in at least ``times`` of the masks (:clause:`masks.iou`).

    For two masks, 1 gives the union and 2 the intersection.
    """
    starts = [(run.start, +1) for runs in masks for run in runs]
    stops = [(run.stop, -1) for runs in masks for run in runs]
    found, depth = [], 0
    for (here, change), (there, _) in pairwise(sorted(starts + stops)):
        depth += change
        if depth >= times and here < there:
            found.append(range(here, there))
    return found


def area(runs: list[range]) -> int:
    """Count the pixels in some runs (:clause:`masks.size`)."""
    return sum(len(run) for run in runs)


def iou(a: Mask, b: Mask, protocol: Protocol) -> Number:
    """Divide the pixels in both masks by the pixels in either (:clause:`masks.iou`)."""
    both, either = (area(covered([a.runs, b.runs], times)) for times in (2, 1))
    return ratio(both, either or 1, protocol)


def crowd_overlap(detection: Mask, crowd: Mask, protocol: Protocol) -> Number:
    """Measure the share of a detection's pixels that lie on a crowd (:clause:`masks.crowd`)."""
    both = area(covered([detection.runs, crowd.runs], times=2))
    return ratio(both, detection.size() or 1, protocol)


def bounds(mask: Mask) -> tuple[int, int, int, int]:
    """Find the smallest ``xywh`` box around a mask; zeros if empty (:clause:`masks.size`)."""
    columns, rows = [], []
    for run in mask.runs:
        (left, top), (right, bottom) = divmod(run[0], mask.height), divmod(run[-1], mask.height)
        columns += [left, right]
        rows += [top, bottom] if left == right else [0, mask.height - 1]
    if not columns:
        return 0, 0, 0, 0
    return min(columns), min(rows), max(columns) - min(columns) + 1, max(rows) - min(rows) + 1
