"""Masks as runs of pixels. Scoring never fills a bitmap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, Numbers, numbers
from refmap.kernel.dataset import Dataset, Flags, Float64s, Indices, Notice
from refmap.kernel.shapes.ragged import Integers, blocks, firsts, reduced, running_sums, spread
from refmap.kernel.shapes.rasterise import Outlines
from refmap.kernel.shapes.ratio import share
from refmap.parallel.threads import threaded_map

# Some masks: their records, their runs end to end, and the index of each mask's first run.
Part: TypeAlias = tuple[Indices, NDArray[Any], Indices]


@dataclass(frozen=True, eq=False)
class Masks:
    """One mask for each record (:clause:`masks.runs`)."""

    size: Integers  # the height and width of each
    runs: NDArray[np.int32]  # a start and a stop for each; a mask's are rising, and none is empty
    first: Integers  # each mask's first run
    count: Integers  # and the number of its runs
    outlines: Outlines | None = None  # the rings of those that came as polygons
    notices: tuple[Notice, ...] = ()

    @cached_property
    def measures(self) -> Integers:
        """One row for each mask: its area, then its left, top, right and bottom bounds."""
        return np.concatenate(list(threaded_map(partial(measure, self), blocks(self.count))))

    def noting(self, notices: tuple[Notice, ...]) -> "Masks":
        """Give these masks with more notices attached."""
        return replace(self, notices=self.notices + notices) if notices else self

    def runs_of(self, records: Indices | slice) -> NDArray[np.int32]:
        """Give the runs of these masks end to end, as a view if they are stored that way."""
        first, count = self.first[records], self.count[records]
        if len(first) and np.array_equal(first[1:], (first + count)[:-1]):
            return self.runs[first[0] : first[-1] + count[-1]]
        return self.runs.take(spread(first, count), axis=0)

    def overlaps(
        self,
        dataset: Dataset,
        detection_rows: Indices,
        truth_rows: Indices,
        crowd: Flags,
        protocol: Protocol,
        floor: Number = 0,
    ) -> Numbers:
        """Compute the IoU of each pair of rows (:clause:`masks.iou`, :clause:`masks.crowd`).

        A pair whose areas and bounding boxes show that it cannot reach ``floor`` gets 0.
        """
        found, true = dataset.detections.shapes["mask"], dataset.truths.shapes["mask"]
        assert isinstance(found, Masks)
        assert isinstance(true, Masks)
        a, b = dataset.detections.record[detection_rows], dataset.truths.record[truth_rows]
        own, other = (numbers(n, protocol.arithmetic) for n in (found.sizes(a), true.sizes(b)))

        def iou(shared: Integers) -> Numbers:
            """Compute each pair's IoU from the number of pixels that it shares."""
            return share(numbers(shared, protocol.arithmetic), own, other, crowd, protocol)

        shared = most_shared(found, a, true, b)
        shared[iou(shared) < floor] = 0
        near = np.flatnonzero(shared)
        shared[near] = intersection(found, a[near], true, b[near])
        return iou(shared)

    def sizes(self, records: Indices) -> Float64s:
        """Count the pixels of each of these masks (:clause:`masks.size`)."""
        area: Float64s = self.measures[records, 0].astype(np.float64)
        return area

    def blank(self, records: Indices) -> Flags:
        """Flag no record: unlike a pose with no labelled keypoint, an empty mask counts."""
        return np.zeros(len(records), dtype=bool)

    def boxes(self) -> Float64s:
        """Give the tight ``xywh`` bounding box of each mask (:clause:`masks.size`)."""
        box = self.measures[:, 1:].astype(np.float64)
        box[:, 2:] -= box[:, :2]
        return box

    def counts(self, record: int) -> list[int]:
        """Give one mask as COCO's counts: the lengths of background and foreground in turn."""
        edges = self.runs_of(np.array([record])).ravel()
        counts: list[int] = np.diff(edges, prepend=0, append=self.size[record].prod()).tolist()
        return counts if counts[-1] or len(counts) == 1 else counts[:-1]

    def bitmap(self, record: int) -> Flags:
        """Give one mask as a boolean array of its height by its width."""
        counts = self.counts(record)
        pixels = np.repeat(np.arange(len(counts)) % 2 == 1, counts)
        return pixels.reshape(self.size[record], order="F")

    def plain(self, record: int) -> dict[str, Any]:
        """Give one mask as a COCO record's fields: its polygons if it has any, else counts."""
        rings = self.outlines.rings(record) if self.outlines else None
        return {
            "segmentation": rings
            or {"size": self.size[record].tolist(), "counts": self.counts(record)}
        }


def runs_from(counts: Indices, first: Indices) -> tuple[Indices, Indices]:
    """Convert many masks' counts to runs, and find each mask's first run (:clause:`masks.runs`).

    ``first`` has the index of each mask's first count. A run is a start and a stop.
    """
    return runs_between(edges_from(counts, first), first)


def edges_from(counts: Indices, first: Indices) -> Indices:
    """Sum each mask's counts to the positions at which they end (:clause:`masks.runs`).

    ``first`` has the index of each mask's first count.
    """
    edges = np.empty_like(counts)
    running_sums(counts, first[:-1][first[:-1] < first[1:]], out=edges)
    return edges


def runs_between(edges: Indices, first: Indices) -> tuple[Indices, Indices]:
    """Pair the running sums of each mask's counts into non-empty runs (:clause:`masks.runs`).

    ``first`` has the index of each mask's first sum. The index of its first run is returned too.
    """
    lengths = np.diff(first)
    # An odd last count is background, which begins no run.
    runs = np.delete(edges, first[1:][lengths % 2 == 1] - 1).reshape(-1, 2)
    first, empty = firsts(lengths // 2), np.flatnonzero(runs[:, 0] == runs[:, 1])
    if len(empty):
        return np.delete(runs, empty, axis=0), first - np.searchsorted(empty, first)
    return runs, first


def gathered(parts: Iterable[Part], size: Integers, max_runs: int | None = None) -> Masks:
    """Join batches of masks' runs into one ``Masks`` of these sizes (:clause:`masks.runs`).

    Each of ``parts`` has some records, their runs, and each one's first run. A later part replaces
    the records of an earlier one. With ``max_runs``, a bound on the runs of all parts, only one
    part is held at a time.
    """
    if max_runs is None:
        parts = list(parts)
        max_runs = sum(len(runs) for _, runs, _ in parts)
    first, count = np.zeros((2, len(size)), dtype=np.int64)
    store, used = np.empty((max_runs, 2), dtype=np.int32), 0  # unused pages take no memory
    for records, runs, own_first in parts:
        first[records], count[records] = own_first[:-1] + used, np.diff(own_first)
        store[used : used + len(runs)] = runs
        used += len(runs)
    store.resize((used, 2), refcheck=False)
    return Masks(size, store, first, count)


def from_counts(counts: Sequence[ArrayLike], size: ArrayLike) -> Masks:
    """Build masks from each one's counts, which must sum to its size (:clause:`masks.runs`)."""
    arrays = [np.asarray(one) for one in counts]
    lengths = np.array([len(one) for one in arrays], dtype=np.int64)

    def part(block: slice) -> Part:
        """Convert the counts of one block of masks to runs."""
        flat = np.concatenate([np.empty(0, np.int64), *arrays[block]])
        return np.arange(block.start, block.stop), *runs_from(flat, firsts(lengths[block]))

    return gathered(map(part, blocks(lengths)), np.asarray(size, np.int64).reshape(-1, 2))


def counts_of(bitmap: Flags) -> Integers:
    """Encode a boolean array as COCO's counts, column by column (:clause:`masks.runs`)."""
    columns = np.flatnonzero(bitmap.any(axis=0))
    left, right = (columns[0], columns[-1] + 1) if len(columns) else (0, 0)
    pixels = bitmap[:, left:right].ravel(order="F")
    edges = np.flatnonzero(np.diff(pixels, prepend=False, append=False)) + left * len(bitmap)
    return np.diff(edges, prepend=0, append=bitmap.size)


def measure(masks: Masks, block: slice) -> Integers:
    """Compute the area and the left, top, right and bottom of each mask (:clause:`masks.size`)."""
    start, stop = masks.runs_of(block).T.copy()  # NumPy is faster on contiguous columns
    first, heights = firsts(masks.count[block]), np.maximum(masks.size[block, 0], 1)
    height, length = np.repeat(heights.astype(np.int32), masks.count[block]), stop - start
    top = start % height
    bottom = top + length
    top[bottom > height] = 0  # it runs on into the next column
    return np.column_stack(
        [
            reduced(np.add, length, first),
            reduced(np.minimum, start, first) // heights,
            reduced(np.minimum, top, first),
            -(-reduced(np.maximum, stop, first) // heights),
            np.minimum(reduced(np.maximum, bottom, first), heights),
        ]
    )


def most_shared(found: Masks, a: Indices, true: Masks, b: Indices) -> Integers:
    """Give an upper bound on the pixels that each mask ``found[a]`` shares with ``true[b]``.

    Two masks share no more than the smaller one has, and no more than their bounding boxes share. A
    pair that cannot reach the IoU threshold even so is spared the exact count. See
    :clause:`masks.iou`.
    """
    ours, theirs = found.measures[a], true.measures[b]
    sides = np.minimum(ours[:, 3:], theirs[:, 3:]) - np.maximum(ours[:, 1:3], theirs[:, 1:3])
    sides[found.size[a] != true.size[b]] = 0  # they differ only where a mistake mixes images
    width, height = np.maximum(sides, 0).T
    most: Integers = np.minimum(np.minimum(ours[:, 0], theirs[:, 0]), width * height)
    return most


def intersection(found: Masks, a: Indices, true: Masks, b: Indices) -> Integers:
    """Count the pixels that ``found[a]`` shares with ``true[b]``, by pair (:clause:`masks.iou`).

    The two masks of a pair have one height and width, and neither is empty.
    """
    pairs = np.argsort(b, kind="stable")
    is_new = np.diff(b[pairs], prepend=-1) != 0
    work = found.count[a[pairs]] + is_new * true.count[b[pairs]]
    batches = [pairs[block] for block in blocks(work) if block.start < block.stop]
    counted = threaded_map(lambda rows: _shared_pixels(found, a[rows], true, b[rows]), batches)
    shared = np.zeros(len(a), dtype=np.int64)
    for rows, pixels in zip(batches, counted, strict=True):
        shared[rows] = pixels
    return shared


def _shared_pixels(found: Masks, a: Indices, true: Masks, b: Indices) -> Integers:
    """Count the pixels that each pair of non-empty masks shares (:clause:`masks.iou`).

    The ground-truth masks are laid end to end along one line, and their cumulative area is a
    function on that line. A detection's run shares as many pixels as that function rises over it.
    """
    truths, which = np.unique(b, return_inverse=True)
    origin = firsts(true.size[truths].prod(axis=1) + 1)[:-1].astype(np.float64)
    line = true.runs_of(truths).ravel() + np.repeat(origin, 2 * true.count[truths])
    so_far = np.repeat(firsts(line[1::2] - line[::2]), 2)[1:-1]
    edges = found.runs_of(a).ravel() + np.repeat(origin[which], 2 * found.count[a])
    heights = np.interp(edges, line, so_far)  # exact: every slope is 0 or 1
    return reduced(np.add, heights[1::2] - heights[::2], firsts(found.count[a]))
