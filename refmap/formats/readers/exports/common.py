"""The shapes that labelling tools draw, and how several of them become one object."""

import cmath
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from refmap.formats.readers.records import BadRecord, bounding_box, rotated_corners
from refmap.formats.readers.table import RecordTable
from refmap.formats.readers.unjoined import counted
from refmap.formats.shapes.masks import read_masks
from refmap.kernel.dataset import Flags, Indices, Notice

ELLIPSE_VERTICES = 32  # from each of its two extreme points


class Shape(NamedTuple):
    """One drawn shape. An upright rectangle has no rings."""

    box: list[float]  # xyxy
    rings: list[list[float]]  # x and y of each vertex; the shape is their union

    def area(self) -> float:
        """Measure the shape, by the shoelace formula if it has rings."""
        total = 0.0
        for ring in self.rings or [rotated_corners(self.box, 0)]:
            x, y = ring[::2], ring[1::2]
            total += abs(sum(x[i - 1] * y[i] - x[i] * y[i - 1] for i in range(len(x)))) / 2
        return total


def polygon(points: list[float]) -> Shape:
    """Make a shape of the x and y of three or more vertices."""
    if len(points) < 6 or len(points) % 2:
        raise BadRecord("a polygon has three or more points; draw it again, or remove it")
    return Shape(bounding_box(points), [points])


def ellipse(x: float, y: float, rx: float, ry: float, degrees: float = 0) -> Shape:
    """Approximate an ellipse, turned clockwise, by a polygon that has the same bounding box."""
    if not math.isfinite(degrees):
        raise BadRecord("its angle is not finite; correct or remove it")
    turn = cmath.rect(1, math.radians(degrees % 360))
    extremes = [
        math.atan2(-ry * turn.imag, rx * turn.real),
        math.atan2(ry * turn.real, rx * turn.imag),
    ]
    steps = [step * math.tau / ELLIPSE_VERTICES for step in range(ELLIPSE_VERTICES)]
    angles = {(first + step) % math.tau for first in extremes for step in steps}
    points = [complex(rx * math.cos(t), ry * math.sin(t)) * turn for t in sorted(angles)]
    return polygon([value for point in points for value in (x + point.real, y + point.imag)])


def painted(pixels: Flags, left: int, top: int) -> Shape:
    """Make a shape of a bitmap (height, width) whose first pixel lies at ``left`` and ``top``.

    Each run of pixels down a column becomes a rectangle, which is drawn as exactly those pixels.
    So a bitmap and the polygons that are grouped with it are one list of rings.
    """
    column, row = np.nonzero(np.diff(pixels.T, axis=1, prepend=False, append=False))
    if not len(column):
        raise BadRecord("its mask has no pixel; paint it again, or remove it")
    x, y1, y2 = left + column[::2], top + row[::2], top + row[1::2]
    rings = np.column_stack([x, y1, x + 1, y1, x + 1, y2, x, y2]).astype(float).tolist()
    return Shape([float(end) for end in (x.min(), y1.min(), x.max() + 1, y2.max())], rings)


def object_values(shapes: Sequence[Shape], last: float) -> list[float]:
    """Give the numbers of one object's record: the box around its shapes, ``last``, and the rings.

    ``last`` is a detection's score, or the ground truth's difficult flag. A point of NaN stands
    between rings.
    """
    box = (
        bounding_box([end for shape in shapes for end in shape.box])
        if shapes[1:]
        else shapes[0].box
    )
    rings = (ring for shape in shapes for ring in shape.rings)
    outline = [value for ring in rings for value in (math.nan, math.nan, *ring)][2:]
    return [*box, last, *outline]


def with_outline_areas(table: RecordTable) -> RecordTable:
    """Give each object that has an outline the area of its mask, as an export to COCO does.

    That area, and not the box's, decides whether the object is small, medium or large.
    """
    if table.outlines is None:
        return table
    known = {image.name: image.size for image in table.listed or ()}
    size = np.array([known[name] or (np.nan, np.nan) for name in table.images])[table.image]
    lengths, values = table.outlines.lengths(), table.outlines.values
    rows: Indices = np.flatnonzero((lengths > 0) & (size % 1 == 0).all(axis=1))
    area = np.full(len(lengths), np.nan)
    if len(rows):
        ends = table.outlines.ends[rows]
        rings = (
            _rings(values[end - n : end].tolist())
            for end, n in zip(ends, lengths[rows], strict=True)
        )
        masks = read_masks(rings, size[rows, ::-1], lambda row: table.where(int(rows[row])))
        area[rows] = masks.sizes(np.arange(len(rows)))
    return table._replace(area=area.tolist())


def _rings(outline: list[float]) -> list[list[float]]:
    """Split the points of an outline into its rings, which points of NaN separate."""
    gaps = np.flatnonzero(np.isnan(outline[::2])) * 2
    starts, stops = [0, *(gaps + 2).tolist()], [*gaps.tolist(), len(outline)]
    return [outline[start:stop] for start, stop in zip(starts, stops, strict=True)]


def unread_shapes(path: Path, kinds: Counter[str]) -> Iterator[Notice]:
    """Say how many points, lines and other shapes without an area were left out."""
    if kinds:
        listed = ", ".join(f"{count:,} of type {kind!r}" for kind, count in kinds.most_common(5))
        message = f"{counted(kinds.total(), 'shape')} without an area went unread ({listed})."
        yield Notice("shapes-unread", f"{path}: {message}")
