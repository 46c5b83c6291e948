"""Polygons as runs of pixels. Each crossing is computed directly; no edge is walked."""

from typing import NamedTuple

import numpy as np

from refmap.kernel.dataset import Float64s, Indices
from refmap.kernel.shapes.ragged import Integers, reduced, spread

FINE = 5  # steps of the fine grid in one pixel
MIDDLE = 2  # an outline crosses a column between this step and the next
POSITION = 32  # the low bits of a sort key; the high ones hold the ring or mask


class Outlines(NamedTuple):
    """The rings of many masks, end to end."""

    points: Float64s  # two columns
    first_point: Integers  # of each ring
    first_ring: Integers  # of each mask

    def first_points(self) -> Integers:
        """Give the index of each mask's first point, followed by the number of all points."""
        return self.first_point[self.first_ring]

    def part(self, masks: slice) -> "Outlines":
        """Select the outlines of some consecutive masks."""
        rings = self.first_ring[masks.start : masks.stop + 1]
        points = self.first_point[rings[0] : rings[-1] + 1]
        return Outlines(self.points[points[0] : points[-1]], points - points[0], rings - rings[0])

    def rings(self, mask: int) -> list[list[float]]:
        """Give one mask's polygons, each as COCO's ``[x1, y1, x2, y2, ...]``, to write or redraw.

        The list is empty if the mask was given as run lengths.
        """
        points, first, _ = self.part(slice(mask, mask + 1))
        return [ring.ravel().tolist() for ring in np.split(points, first[1:])[:-1]]


class Edges(NamedTuple):
    """The edges of polygons, on a grid five times finer than the pixels.

    Each row has an edge's two ends, its ring and mask, and the pixel columns whose middles it
    crosses.
    """

    start: Integers
    end: Integers
    ring: Indices
    mask: Indices
    column: Integers  # the first that it crosses
    columns: Integers


def edges_of(outlines: Outlines, size: Integers) -> Edges:
    """List the rings' edges, in images of these heights and widths (:clause:`masks.polygon`)."""
    points, first, first_ring = outlines
    start = (FINE * points + 0.5).astype(np.int64)
    following, filled = np.arange(1, len(points) + 1), first[:-1] < first[1:]
    following[first[1:][filled] - 1] = first[:-1][filled]
    end = start[following]
    ring = np.repeat(np.arange(len(filled)), np.diff(first))
    mask = np.repeat(np.arange(len(size)), np.diff(first[first_ring]))
    passed = np.clip((start[:, 0] + MIDDLE) // FINE, 0, size[mask, 1])  # middles to the left
    column = np.minimum(passed, passed[following])
    return Edges(start, end, ring, mask, column, np.abs(passed - passed[following]))


def crossing_counts(outlines: Outlines, size: Integers) -> Integers:
    """Count how often each mask's rings cross the middle of a column (:clause:`masks.polygon`).

    That bounds the work of filling a mask, and is known before any of it is done.
    """
    return reduced(np.add, edges_of(outlines, size).columns, outlines.first_points())


def crossings(edges: Edges, size: Integers, steep: bool) -> Integers:
    """Find where polygons' edges cross the middles of pixel columns (:clause:`masks.polygon`).

    It takes the edges that are more vertical than horizontal if ``steep``, and otherwise the rest.
    Each crossing is one sort key, with the ring in its high bits and the pixel's position in its
    low bits.
    """
    reach = np.abs(edges.end - edges.start)
    rows = np.flatnonzero(((reach[:, 1] > reach[:, 0]) == steep) & (edges.columns > 0))
    long, short = (1, 0) if steep else (0, 1)
    start, end, columns = edges.start[rows], edges.end[rows], edges.columns[rows]
    slope = (end - start)[:, short] / (end - start)[:, long]
    low = np.where((start[:, long] < end[:, long])[:, None], start, end)
    height = size[edges.mask[rows], 0]
    x, y, slope, height = (np.repeat(a, columns) for a in (low[:, 0], low[:, 1], slope, height))
    column = spread(edges.column[rows], columns)
    middle = FINE * column + MIDDLE
    if steep:
        # The last step before the edge passes the middle. Rounding can put the guess out by one.
        t = np.floor((middle + 0.5 - x) / slope)
        t += (x + slope * (t + 1) + 0.5 < middle + 1) == (slope > 0)
        t -= (x + slope * t + 0.5 < middle + 1) != (slope > 0)
        v = y + t.astype(np.int64)
    else:
        v = (y + slope * (middle - x + (slope < 0)) + 0.5).astype(np.int64)
    row = np.clip((v + MIDDLE) // FINE, 0, height)
    keys: Integers = np.repeat(edges.ring[rows] << POSITION, columns) + column * height + row
    return keys


def rasterise(outlines: Outlines, size: Integers) -> tuple[Integers, Indices]:
    """Fill polygons as pycocotools does, in images of these sizes (:clause:`masks.polygon`).

    It returns the start and stop of every run, and the index of each mask's first run.
    """
    edges = edges_of(outlines, size)
    keys = np.sort(np.concatenate([crossings(edges, size, steep) for steep in (False, True)]))
    runs = keys.reshape(-1, 2)  # a closed ring crosses each column an even number of times
    runs = runs[runs[:, 0] < runs[:, 1]]
    mask = np.repeat(np.arange(len(size)), np.diff(outlines.first_ring))[runs[:, 0] >> POSITION]
    keys = (runs & (1 << POSITION) - 1) + (mask << POSITION)[:, None]
    # With starts and stops each sorted, the union has a gap where a start is past the last stop.
    starts, stops = (np.sort(column, kind="stable") for column in keys.T)
    gap = np.ones(len(starts) + 1, dtype=bool)
    gap[1:-1] = starts[1:] > stops[:-1]
    union = np.column_stack([starts[gap[:-1]], stops[gap[1:]]])
    first = np.searchsorted(union[:, 0], np.arange(len(size) + 1) << POSITION)
    return union & (1 << POSITION) - 1, first
