"""The pairs of a detection and a ground-truth object that could match, with their overlaps."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.arithmetic import Number, Numbers
from refmap.kernel.dataset import Boxes, Dataset, Flags, Float64s, Indices, group
from refmap.kernel.overlap import Rectangles, intersection, overlap, rectangles, side
from refmap.kernel.selection import remaining_truths

Intersect: TypeAlias = Callable[[Rectangles, Rectangles, Protocol], Numbers]

MAX_PAIRS = 50_000_000  # that overlap enough to match; matching needs about 100 bytes for each

# Neither has an effect on a result.
PAIRS_AT_ONCE = 1 << 16  # bounds memory
COLUMNS = 1 << 16  # how finely the x axis is cut to find neighbours


class Pairs(NamedTuple):
    """Rows of a detection, a ground-truth object that it might match, and their overlap."""

    detection: Indices
    truth: Indices
    overlap: Numbers

    def at(self, rows: Indices | Flags) -> "Pairs":
        """Select some of the pairs, by index or by flag."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        return Pairs(*(column[rows] for column in self))


class Extent(NamedTuple):
    """The bounds of boxes or shapes. Two whose bounds do not touch have no overlap."""

    left: Float64s
    top: Float64s
    right: Float64s
    bottom: Float64s


def crowds(dataset: Dataset, protocol: Protocol) -> Flags:
    """Flag the ground truth that the protocol treats as crowds (:clause:`matching.crowd`)."""
    return dataset.truths.crowd & (protocol.crowd != "unread")


def find_pairs(
    dataset: Dataset,
    detections: Indices,
    floor: Number,
    protocol: Protocol,
    intersect: Intersect = intersection,
) -> Pairs:
    """Find the pairs of one image and class whose overlap is at least ``floor``.

    ``detections`` lists the rows to pair. More than ``MAX_PAIRS`` pairs are refused. See
    :clause:`matching.candidates`.
    """
    blocks, total = [], 0
    for block in pairs_in_blocks(dataset, detections, floor, protocol, intersect):
        blocks.append(block)
        total += len(block.detection)
        if total > MAX_PAIRS:
            raise _too_many_pairs(dataset, blocks)
    return Pairs(*map(np.concatenate, zip(*blocks, strict=True)))


def _too_many_pairs(dataset: Dataset, blocks: list[Pairs]) -> InputError:
    """Build the error for input past ``MAX_PAIRS``, naming the image that has the most pairs."""
    image = dataset.detections.image
    per_image = sum(
        np.bincount(image[block.detection], minlength=len(dataset.images)) for block in blocks
    )
    return InputError(
        f"more than the limit of {MAX_PAIRS:,} pairs of a detection and a ground-truth object"
        f" overlap enough to match, the most in image {dataset.images[np.argmax(per_image)]!r};"
        " remove repeated boxes, or apply non-maximum suppression to the detections"
    )


def pairs_in_blocks(
    dataset: Dataset,
    detections: Indices,
    floor: Number,
    protocol: Protocol,
    intersect: Intersect = intersection,
) -> Iterator[Pairs]:
    """Yield the pairs whose overlap is at least ``floor``, in blocks that bound memory.

    All the pairs of one detection lie in one block.
    """
    by_gaussians = protocol.shape == "polygon" and protocol.polygon_overlap == "probiou"
    bounded = protocol.shape != "keypoints" and not by_gaussians
    must_touch = bounded and floor > 0 and intersect is intersection
    crowd = crowds(dataset, protocol)
    overlaps_of = overlap_function(dataset, protocol, intersect, floor)
    for detection, truth in neighbours(dataset, detections, must_touch, protocol):
        overlaps = overlaps_of(detection, truth, crowd[truth])
        yield Pairs(detection, truth, overlaps).at(overlaps >= floor)


def overlap_function(
    dataset: Dataset, protocol: Protocol, intersect: Intersect = intersection, floor: Number = 0
) -> Callable[[Indices, Indices, Flags], Numbers]:
    """Make the function that computes overlaps of the shape that the protocol scores.

    It takes rows of detections, as many rows of ground truth, and a flag for each crowd. An overlap
    below ``floor`` may be given as 0. See :clause:`overlap.shapes`.
    """
    if protocol.shape != "box":
        shapes = dataset.detections.shapes[protocol.shape]
        return lambda a, b, crowd: shapes.overlaps(dataset, a, b, crowd, protocol, floor)
    if not dataset.in_pixels:  # the constant is in square pixels
        protocol = replace(protocol, union_epsilon=0.0)
    detection_boxes = rectangles(dataset.detections.box, dataset.detections.form, protocol)
    truth_boxes = rectangles(dataset.truths.box, dataset.truths.form, protocol)

    def of_boxes(detection: Indices, truth: Indices, crowd: Flags) -> Numbers:
        """Compute the IoU of the boxes in each pair of a detection's and an object's row."""
        a, b = detection_boxes.at(detection), truth_boxes.at(truth)
        return overlap(intersect(a, b, protocol), a, b, crowd, protocol)

    return of_boxes


def neighbours(
    dataset: Dataset, detections: Indices, must_touch: bool, protocol: Protocol
) -> Iterator[tuple[Indices, Indices]]:
    """Yield, in blocks, each detection with the ground truth of its image and class.

    With ``must_touch``, most pairs that lie apart are left out, so dense images stay cheap. See
    :clause:`dataset.groups`.
    """
    ours, theirs = (extent(t, must_touch, protocol) for t in (dataset.detections, dataset.truths))
    truths = np.flatnonzero(remaining_truths(dataset, protocol))
    origin, far_end = theirs.left.min(initial=0), theirs.right.max(initial=1)

    def along(groups: Indices, x: Float64s) -> Indices:
        """Map each group and ``x`` to one integer that sorts by group, and then by ``x``."""
        column = (np.clip(x, origin, far_end) - origin) * ((COLUMNS - 1) / (far_end - origin))
        place: Indices = groups * COLUMNS + column.astype(np.int64)
        return place

    # Sorted by their left edges, the objects that can reach a detection are consecutive.
    groups = group(dataset.truths, dataset)
    truths = truths[np.argsort(along(groups, theirs.left)[truths])]
    lefts = along(groups, theirs.left)[truths]
    reach = np.maximum.accumulate(along(groups, theirs.right)[truths])
    annotated, groups = groups, group(dataset.detections, dataset)[detections]
    with_truths = np.flatnonzero(np.isin(groups, annotated))
    detections, groups = detections[with_truths], groups[with_truths]
    first = np.searchsorted(reach, along(groups, ours.left[detections]))
    last = np.searchsorted(lefts, along(groups, ours.right[detections]), side="right")
    top, bottom = theirs.top[truths], theirs.bottom[truths]
    for row, nth in runs_in_blocks(first, np.maximum(last - first, 0)):
        detection = detections[row]
        level = np.flatnonzero(
            (top[nth] <= ours.bottom[detection]) & (bottom[nth] >= ours.top[detection])
        )
        yield detection[level], truths[nth[level]]


def extent(boxes: Boxes, must_touch: bool, protocol: Protocol) -> Extent:
    """Give the bounds of each box or shape, within which it can overlap another.

    Without ``must_touch``, all are given one point, so that every pair counts as touching. See
    :clause:`overlap.intersection`.
    """
    if not must_touch:
        return Extent(*np.zeros((4, len(boxes))))
    if protocol.shape != "box":  # a stated box need not hold its shape
        x, y, width, height = boxes.shapes[protocol.shape].boxes()[boxes.record].T
        return Extent(x, y, x + width, y + height)
    left, top, right, bottom, _, _ = rectangles(boxes.box, boxes.form, protocol)
    edges = left, top, side(right, protocol), side(bottom, protocol)
    return Extent(*(np.asarray(edge, dtype=np.float64) for edge in edges))


def runs_in_blocks(first: Indices, count: Indices) -> Iterator[tuple[Indices, Indices]]:
    """Expand ranges of candidate objects into pairs, in blocks that bound memory.

    Row ``i`` is paired with ``count[i]`` consecutive numbers from ``first[i]``. It yields the rows
    and the numbers as two arrays, about ``PAIRS_AT_ONCE`` at a time. See
    :clause:`dataset.groups`.
    """
    block_starts = np.flatnonzero(np.diff(np.cumsum(count) // PAIRS_AT_ONCE)) + 1
    for block in np.split(np.arange(len(first)), block_starts):
        repeats = count[block]
        row = np.repeat(block, repeats)
        yield (
            row,
            np.arange(len(row)) + np.repeat(first[block] + repeats - np.cumsum(repeats), repeats),
        )
