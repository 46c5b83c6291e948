"""The confusion matrix."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from refmap.analysis.explain.confusion import (
    NOTHING,
    OTHERS,
    CountedConfusions,
    count_confusions,
    pooled_grid,
)
from refmap.kernel.evaluate import Result
from refmap.report.plots import canvas

MOST_CLASSES = 20
CELL = 0.36  # inches


def confusion(
    result: Result, *, score: float | None = None, iou: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the confusion matrix of the detections whose score is at least ``score``.

    By default, ``score`` is the score threshold that gives the best overall F1.

    Under a protocol of YOLOv5 or Ultralytics, boxes are paired by that tool's own rule, unless you
    give ``iou``. A score must then be above ``score``, which is 0.25 by default in every release.
    If more than 21 classes occur, only the 20 most confused get a row of their own.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> [label.get_text() for label in confusion(refmap.evaluate(dataset)).get_yticklabels()]
    ['cat', 'background']
    """
    return draw_confusions(count_confusions(result, score, iou), ax)


def draw_confusions(counted: CountedConfusions, ax: Axes | None = None) -> Axes:
    """Draw predicted classes as rows and true ones as columns, shaded by share of the column."""
    matrix = counted.matrix
    labels, counts, pooled = pooled_grid(matrix, MOST_CLASSES)
    special = {OTHERS: f"{pooled:,} others", NOTHING: "background"}
    names = [special.get(k) or canvas.shortened(matrix.classes[k], 16) for k in labels]
    across = max(CELL * len(labels), 2.4)
    ax = ax or canvas.blank(across + 2.0, across + 2.0)
    canvas.frame(ax, f"Confusion matrix\n{counted.method}", "true class", "predicted class")
    if not counts.any():
        return canvas.say_instead(ax, "nothing counts")
    canvas.name_rows(ax, names)
    turned: dict[str, Any] = {"rotation": 50, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(range(len(names)), names, **turned, **canvas.verbatim("".join(names)))
    ax.set(xlim=(-0.5, len(names) - 0.5), ylim=(len(names) - 0.5, -0.5))
    edges = np.arange(len(names)) + 0.5
    for lines in ax.hlines, ax.vlines:
        lines(edges, -0.5, edges[-1], color=canvas.FAINT, linewidth=0.5)
    share = counts / np.maximum(counts.sum(axis=0), 1)
    for row, column in np.argwhere(counts).tolist():
        # The other classes' own cell adds right answers to wrong ones, so it takes neither colour.
        right = canvas.GREY if labels[row] == OTHERS else canvas.BLUE
        colour = to_rgba(
            right if row == column else canvas.VERMILION, 0.12 + share[row, column] / 2
        )
        ax.add_artist(Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor=colour, in_layout=False))
        text = cell_text(counts[row, column])
        ax.text(column, row, text, ha="center", va="center", fontsize=8, in_layout=False)
    return ax


def cell_text(count: int) -> str:
    """Write a count in the four characters that a cell has room for.

    >>> cell_text(9999), cell_text(12_345)
    ('9999', '12k')
    """
    return f"{count}" if count < 10_000 else f"{count / 1000:.0f}k"
