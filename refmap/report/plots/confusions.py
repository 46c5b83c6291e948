"""The confusion matrix."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Rectangle

from refmap.analysis.explain.confusion import (
    NOTHING,
    Confusions,
    CountedConfusions,
    count_confusions,
)
from refmap.kernel.evaluate import Result
from refmap.report.plots import canvas

MOST_CLASSES, OTHERS = 20, -2
CELL = 0.36  # inches


def confusion(
    result: Result, *, score: float | None = None, iou: float | None = None, ax: Axes | None = None
) -> Axes:
    """Draw the confusion matrix of the detections from ``score`` up, by default the best F1's.

    Under a protocol of YOLOv5 or Ultralytics, and without ``iou``, it is that tool's own matrix,
    by default at 0.25. Past 20 classes, those with the most confusions are drawn.
    """
    return draw_confusions(count_confusions(result, score, iou), ax)


def draw_confusions(counted: CountedConfusions, ax: Axes | None = None) -> Axes:
    """A row for each predicted class and a column for each true one, shaded by share of column."""
    matrix, present = counted.matrix, _by_confusions(counted.matrix)
    rest = present[MOST_CLASSES:] if len(present) > MOST_CLASSES + 1 else []
    labels = [*sorted(present[: len(present) - len(rest)]), *[OTHERS] * bool(rest), NOTHING]
    place = {label: k for k, label in enumerate(labels)} | dict.fromkeys(rest, len(labels) - 2)
    counts = np.zeros((len(labels), len(labels)), dtype=int)
    for (predicted, true), count in matrix.cells.items():
        counts[place[predicted], place[true]] += count
    special = {OTHERS: f"{len(rest):,} others", NOTHING: "background"}
    names = [special.get(k) or canvas.shortened(matrix.classes[k], 16) for k in labels]
    across = max(CELL * len(labels), 2.4)
    ax = ax or canvas.blank(across + 2.0, across + 2.0)
    canvas.frame(ax, f"Confusion matrix\n{counted.method}", "true class", "predicted class")
    if not present:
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
        count = counts[row, column]
        text = f"{count}" if count < 10_000 else f"{count / 1000:.0f}k"
        ax.text(column, row, text, ha="center", va="center", fontsize=8, in_layout=False)
    return ax


def _by_confusions(matrix: Confusions) -> list[int]:
    """The labels that occur: those of the commonest confusions, then those with most errors."""
    errors: Counter[int] = Counter()
    for cell, count in matrix.cells.items():
        errors.update(dict.fromkeys(set(cell) - {NOTHING}, count * (cell[0] != cell[1])))
    confused = [label for *cell, _ in matrix.between_classes() for label in cell]
    return list(dict.fromkeys([*confused, *sorted(errors, key=lambda k: (-errors[k], k))]))
