"""Each class's value, with its interval."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from refmap.analysis.arguments import require
from refmap.analysis.uncertainty.firmness import Firmness
from refmap.report.plots import canvas
from refmap.report.plots.canvas import BLUE, SKY, VERMILION

MOST_NAMED = 100
ROW = 0.2  # inches


def worst_first(firmness: Firmness) -> dict[str, float]:
    """Map each class that has a value to that value, the lowest first."""
    values = {n: float(e.value) for n, e in firmness.per_class.items() if e.value is not None}
    return dict(sorted(values.items(), key=lambda item: item[1]))


def class_ap(firmness: Firmness, *, ax: Axes | None = None) -> Axes:
    """Draw each class's AP and interval, worst first, from :func:`refmap.firmness`.

    If there are more than 100 classes, the rows are numbered instead of named.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> class_ap(refmap.firmness(dataset, resamples=0)).get_title(loc="left")
    'AP by class'
    """
    require(firmness, Firmness, "refmap.firmness")
    values = worst_first(firmness)
    names = list(values)
    named, metric = len(names) <= MOST_NAMED, firmness.metric
    ax = ax or canvas.blank(height=max(2.2, 1.6 + ROW * len(names)) if named else 6)
    undefined = len(firmness.per_class) - len(names)
    title = f"{metric} by class" + (f" ({undefined:,} undefined)" if undefined else "")
    canvas.frame(ax, title, metric, "" if named else "classes, worst first")
    if firmness.value is None:
        return canvas.say_instead(ax, f"{metric} is undefined")
    ax.set_xlim(-0.03, 1.03)
    ax.grid(color=canvas.FAINT, linewidth=0.5)
    rows = np.arange(len(names)) + (0 if named else 1)
    if named:
        canvas.name_rows(ax, [canvas.shortened(name, 22) for name in names])
        canvas.note_rows(ax, [f"{values[name]:.3f}" for name in names])
    else:
        ax.set_ylim(len(names) * 1.01, -len(names) * 0.01)
    mean = ax.axvline(float(firmness.value), color=VERMILION, linestyle="--", linewidth=1.2)
    entries: list[tuple[Artist, str]] = [(mean, f"mean, {float(firmness.value):.4f}")]
    intervals = [firmness.per_class[name].interval for name in names]
    spans = [(row, i.low, i.high) for row, i in zip(rows, intervals, strict=True) if i is not None]
    if spans:
        bars = ax.hlines(*np.array(spans).T, color=SKY, linewidth=4 if named else 0.5, zorder=1.5)
        entries.append((bars, f"{firmness.confidence:.0%} bootstrap interval"))
    ax.plot([values[name] for name in names], rows, "o", color=BLUE, ms=5 if named else 1.5)
    canvas.legend_below(ax, entries)
    return ax
