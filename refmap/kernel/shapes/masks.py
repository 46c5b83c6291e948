"""Masks as runs of pixels. Scoring never fills a bitmap."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.dataset import Dataset, Doubles, Flags, Indices, Notice
from refmap.kernel.shapes.ragged import Integers, accumulate, blocks, firsts, reduced, spread
from refmap.kernel.shapes.rasterise import Outlines
from refmap.kernel.shapes.ratio import share

Part: TypeAlias = tuple[Indices, NDArray[Any], Indices]  # records, their runs, and each's first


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
        """For each mask its area, and its bounds: left, top, right and bottom."""
        return np.concatenate([measure(self, block) for block in blocks(self.count)])

    def noting(self, notices: tuple[Notice, ...]) -> "Masks":
        """The same, with more notices."""
        return replace(self, notices=self.notices + notices) if notices else self

    def runs_of(self, records: Indices | slice) -> NDArray[np.int32]:
        """The runs of these masks, end to end."""
        return self.runs.take(spread(self.first[records], self.count[records]), axis=0)

    def overlaps(
        self,
        dataset: Dataset,
        detection_rows: Indices,
        truth_rows: Indices,
        crowd: Flags,
        protocol: Protocol,
    ) -> Numbers:
        """The IoU of each pair (:clause:`masks.iou`, :clause:`masks.crowd`)."""
        found, true = dataset.detections.shapes["mask"], dataset.truths.shapes["mask"]
        assert isinstance(found, Masks)
        assert isinstance(true, Masks)
        a, b = dataset.detections.record[detection_rows], dataset.truths.record[truth_rows]
        areas = intersection(found, a, true, b), found.sizes(a), true.sizes(b)
        shared, own, other = (numbers(area, protocol.arithmetic) for area in areas)
        return share(shared, own, other, crowd, protocol)

    def sizes(self, records: Indices) -> Doubles:
        """The number of pixels in each (:clause:`masks.size`)."""
        area: Doubles = self.measures[records, 0].astype(np.float64)
        return area

    def blank(self, records: Indices) -> Flags:
        return np.zeros(len(records), dtype=bool)

    def boxes(self) -> Doubles:
        """The least ``x, y, w, h`` that holds each mask (:clause:`masks.size`)."""
        near, far = self.measures[:, 1:3], self.measures[:, 3:]
        box: Doubles = np.hstack([near, far - near]).astype(np.float64)
        return box

    def counts(self, record: int) -> list[int]:
        """The lengths of one mask's runs, of background and mask in turn."""
        edges = self.runs_of(np.array([record])).ravel()
        counts: list[int] = np.diff(edges, prepend=0, append=self.size[record].prod()).tolist()
        return counts if counts[-1] or len(counts) == 1 else counts[:-1]

    def bitmap(self, record: int) -> Flags:
        """One mask as rows of pixels, to draw it."""
        counts = self.counts(record)
        pixels = np.repeat(np.arange(len(counts)) % 2 == 1, counts)
        return pixels.reshape(self.size[record], order="F")

    def plain(self, record: int) -> dict[str, Any]:
        rings = self.outlines.rings(record) if self.outlines else None
        return {
            "segmentation": rings
            or {"size": self.size[record].tolist(), "counts": self.counts(record)}
        }


def runs_from(counts: Integers, first: Indices) -> tuple[Integers, Indices]:
    """The runs that counts stand for, and each mask's first run (:clause:`masks.runs`)."""
    lengths, edges = np.diff(first), counts.copy()
    accumulate(edges, first[:-1][lengths > 0])
    runs = np.delete(edges, first[1:][lengths % 2 == 1] - 1).reshape(-1, 2)
    first, empty = firsts(lengths // 2), np.flatnonzero(runs[:, 0] == runs[:, 1])
    if len(empty):
        return np.delete(runs, empty, axis=0), first - np.searchsorted(empty, first)
    return runs, first


def gathered(parts: Iterable[Part], size: Integers) -> Masks:
    """Masks from parts; a later part replaces an earlier one's records (:clause:`masks.runs`)."""
    first, count = np.zeros((2, len(size)), dtype=np.int64)
    store = bytearray()  # it grows in place, where joining arrays would hold each run twice
    for records, runs, own_first in parts:
        first[records], count[records] = own_first[:-1] + len(store) // 8, np.diff(own_first)
        store += runs.astype(np.int32).tobytes()
    return Masks(size, np.frombuffer(store, np.int32).reshape(-1, 2), first, count)


def from_counts(counts: Sequence[ArrayLike], size: ArrayLike) -> Masks:
    """Masks from each one's counts, which must sum to its size (:clause:`masks.runs`)."""
    arrays = [np.asarray(one) for one in counts]
    lengths = np.array([len(one) for one in arrays], dtype=np.int64)

    def part(block: slice) -> Part:
        flat = np.concatenate([np.empty(0, np.int64), *arrays[block]])
        return np.arange(block.start, block.stop), *runs_from(flat, firsts(lengths[block]))

    return gathered(map(part, blocks(lengths)), np.asarray(size, np.int64).reshape(-1, 2))


def counts_of(bitmap: Flags) -> Integers:
    """The counts of a mask that is given as rows of pixels (:clause:`masks.runs`)."""
    columns = np.flatnonzero(bitmap.any(axis=0))
    left, right = (columns[0], columns[-1] + 1) if len(columns) else (0, 0)
    pixels = bitmap[:, left:right].ravel(order="F")
    edges = np.flatnonzero(np.diff(pixels, prepend=False, append=False)) + left * len(bitmap)
    return np.diff(edges, prepend=0, append=bitmap.size)


def from_bitmaps(bitmaps: Sequence[Flags]) -> Masks:
    """Masks from each one's rows of pixels (:clause:`masks.runs`)."""
    size = np.array([bitmap.shape for bitmap in bitmaps], dtype=np.int64)
    return from_counts([counts_of(bitmap) for bitmap in bitmaps], size)


def measure(masks: Masks, block: slice) -> Integers:
    """The area and bounds of some masks (:clause:`masks.size`)."""
    start, stop = masks.runs_of(block).T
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


def intersection(found: Masks, a: Indices, true: Masks, b: Indices) -> Integers:
    """The pixels that each pair of records shares (:clause:`masks.iou`)."""
    ours, theirs = found.measures[a], true.measures[b]
    meet = np.maximum(ours[:, 1:3], theirs[:, 1:3]) < np.minimum(ours[:, 3:], theirs[:, 3:])
    meet &= found.size[a] == true.size[b]  # they differ only where a mistake mixes images
    pairs = np.flatnonzero(meet[:, 0] & meet[:, 1])
    pairs = pairs[np.argsort(b[pairs], kind="stable")]
    is_new = np.diff(b[pairs], prepend=-1) != 0
    shared = np.zeros(len(a), dtype=np.int64)
    for block in blocks(found.count[a[pairs]] + is_new * true.count[b[pairs]]):
        if len(rows := pairs[block]):
            shared[rows] = _inside(found, a[rows], true, b[rows])
    return shared


def _inside(found: Masks, a: Indices, true: Masks, b: Indices) -> Integers:
    """Lay the truths along one line, and plot their area so far (:clause:`masks.iou`).

    The part of a truth inside a detection's run is the rise of that plot from start to stop.
    """
    truths, which = np.unique(b, return_inverse=True)
    origin = firsts(true.size[truths].prod(axis=1) + 1)[:-1].astype(np.float64)
    line = true.runs_of(truths).ravel() + np.repeat(origin, 2 * true.count[truths])
    so_far = np.repeat(firsts(line[1::2] - line[::2]), 2)[1:-1]
    edges = found.runs_of(a).ravel() + np.repeat(origin[which], 2 * found.count[a])
    heights = np.interp(edges, line, so_far)  # exact: every slope is 0 or 1
    return reduced(np.add, heights[1::2] - heights[::2], firsts(found.count[a]))
