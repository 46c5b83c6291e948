"""Keeping boxes and their tags from hiding each other."""

from collections.abc import Iterator, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox
from rich.cells import cell_len

from refmap.kernel.dataset import Float64s
from refmap.report.plots import canvas
from refmap.report.plots.image.marks import LOOKS, Mark

MOST_LISTED = 12  # up to here the legend has a line for each box
NESTING, TAG_SIZE, TAG_HEIGHT = 3.5, 8, 13.5  # points


def nested(marks: Sequence[Mark], point: Float64s) -> list[Float64s]:
    """Return the boxes to draw, with an edge moved inwards where it would hide an earlier box's.

    ``point`` is the length of one typographic point in data units, for each of the four edges.
    """
    drawn: list[Float64s] = []
    step = NESTING * point
    for mark in marks:
        box = mark.xyxy.copy()
        middle = (box[:2] + box[2:]) / 2
        for edge, inwards in enumerate([1, 1, -1, -1]):
            along = 1 - edge % 2
            beside = [
                other[edge]
                for other in drawn
                if max(box[along], other[along]) < min(box[along + 2], other[along + 2])
            ]
            while any(abs(box[edge] - other) < step[edge] * 0.5 for other in beside):
                if abs(middle[edge % 2] - box[edge]) <= step[edge]:
                    break
                box[edge] += inwards * step[edge]
        drawn.append(box)
    return drawn


def tag(ax: Axes, mark: Mark, xyxy: Float64s, listed: bool, occupied: list[Bbox]) -> None:
    """Write a small label at a box's edge, in the first free place, or not at all if none is free.

    ``occupied`` has the earlier labels' places, and gains this one. If the legend has a line for
    each box (``listed``), the label has the box's name, and otherwise its outcome and class.
    """
    look = LOOKS[mark.kind]
    score = "" if mark.score is None else f"{mark.score:.{6 if listed else 2}g}"
    text = " ".join(filter(None, [mark.name, score] if listed else [look.tag, mark.label, score]))
    width = cell_len(text) * TAG_SIZE * 0.64 + 7
    to_points, to_data = 72 / ax.figure.dpi, ax.transData.inverted()
    stage = Bbox(ax.bbox.get_points() * to_points)
    box = Bbox(ax.transData.transform(xyxy.reshape(2, 2)) * to_points)
    for x, y in _places(box, below=listed and mark.score is not None, insist=listed):
        x, y = np.clip([x, y], stage.min, np.subtract(stage.max, [width, TAG_HEIGHT]))
        place = Bbox.from_bounds(x, y, width, TAG_HEIGHT)
        if not place.count_overlaps(occupied):
            occupied.append(place)
            ax.annotate(
                text,
                tuple(to_data.transform(np.array([x, y + TAG_HEIGHT / 2]) / to_points)),
                xytext=(2, 0),
                textcoords="offset points",
                va="center",
                fontsize=TAG_SIZE,
                bbox={"boxstyle": "square,pad=0.2", "fc": "w", "ec": look.colour, "ls": look.line},
                **canvas.verbatim(text),
            ).set_in_layout(False)
            return


def _places(box: Bbox, below: bool, insist: bool) -> Iterator[tuple[float, float]]:
    """Yield lower left corners to try for a tag: along two edges of its box, then down its side."""
    top, bottom = box.ymax, box.ymin - TAG_HEIGHT
    for y in (bottom, top) if below else (top, bottom):
        for x in np.arange(box.xmin, max(box.xmax - 6, box.xmin + 1), 4)[:150]:
            yield x, y
    for y in np.arange(top, bottom, -4)[:150]:
        yield box.xmin, y
    if insist:  # A listed box must have its tag, even if that has to stand a little way off.
        for distance in np.arange(0, MOST_LISTED * TAG_HEIGHT, 4):
            yield from [(box.xmin, bottom - distance), (box.xmin, top + distance)]
