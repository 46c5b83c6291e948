"""How tightly the boxes fit: the IoU of the matches, and AP as the threshold rises."""

from dataclasses import replace

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from refmap.analysis.arguments import require
from refmap.analysis.explain.decisions import decisions_at, overlap_name, true_positive_ious
from refmap.exceptions import InputError
from refmap.kernel.evaluate import Result
from refmap.report.plots import canvas
from refmap.report.plots.canvas import BLUE, GREY, INK, SKY, VERMILION
from refmap.spelling import option
from refmap.steps import evaluate

BINS = 40  # from IoU 0 to 1
SWEEP = tuple(step / 20 for step in range(2, 20))


def iou_histogram(
    result: Result,
    *,
    class_name: str | None = None,
    iou: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the IoU of each true positive with its object, for one class or for all.

    ``iou`` is one of the result's thresholds, by default the lowest.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> iou_histogram(refmap.evaluate(dataset)).get_title(loc="left")
    'cat: matches at IoU 0.5'
    """
    decided = decisions_at(result, iou)
    threshold, measure, who = decided.iou, decided.measure, canvas.subject(result, class_name, 20)
    first = min(int(threshold * BINS), BINS - 1)
    edges = np.arange(first, BINS + 1) / BINS
    # Rounding can leave an IoU an ulp outside the bins, and its match must still be counted.
    overlaps = true_positive_ious(result, class_name=class_name, iou=iou).clip(edges[0], 1)

    ax = ax or canvas.blank()
    canvas.frame(
        ax,
        f"{who}: matches at {measure} {threshold:g}",
        f"{measure} with the ground truth",
        "true positives",
    )
    ax.set_xlim(edges[0] - 0.01, 1.01)
    if len(overlaps) == 0:
        return canvas.say_instead(ax, "no true positives")
    ax.hist(overlaps, edges.tolist(), color=SKY, edgecolor="w", linewidth=0.6)
    median = float(np.median(overlaps))
    line = ax.axvline(median, color=INK, linestyle="--", linewidth=1.2)
    ax.yaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.yaxis.set_major_formatter("{x:,.0f}")
    ax.grid(axis="y", color=canvas.FAINT, linewidth=0.5)
    entries = [(ax.patches[-1], f"{len(overlaps):,} in all"), (line, f"median {median:.3f}")]
    canvas.legend_below(ax, entries, columns=2)
    return ax


def ap_by_threshold(
    result: Result, *, class_name: str | None = None, ax: Axes | None = None
) -> Axes:
    """Draw AP against the IoU threshold, for one class or for the mean of all.

    If the protocol has only one threshold, the detections are scored again at thresholds from 0.1
    to 0.95. The plot then marks the protocol's threshold.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> ap_by_threshold(refmap.evaluate(dataset)).get_title(loc="left")
    'cat: AP by threshold'
    """
    require(result, Result, "refmap.evaluate")
    if "AP" not in result.metrics:
        raise InputError(f"the result has no AP to draw; evaluate it without {option('metric')}")
    name, who = class_name, canvas.subject(result, class_name, 20)
    ax = ax or canvas.blank()
    canvas.frame(ax, f"{who}: AP by threshold", f"{overlap_name(result.protocol)} threshold", "AP")
    ax.set_ylim(-0.03, 1.04)
    ax.grid(color=canvas.FAINT, linewidth=0.5)
    own = _ap_at_each(result, name)
    if not own:
        return canvas.say_instead(ax, "AP is undefined")
    entries: list[tuple[Artist, str]] = []
    if len(own) > 1:
        (points,) = ax.plot(list(own), list(own.values()), "o-", color=BLUE, markersize=5)
        mean = float((result.metrics if name is None else result.per_class[name])["AP"] or 0)
        level = ax.axhline(mean, color=VERMILION, linestyle="--", linewidth=1.2)
        entries += [(points, "at each threshold"), (level, f"their mean, AP {mean:.4f}")]
    else:
        # The result's dataset is already cut down to the protocol's classes and images.
        swept = replace(result.protocol, thresholds=SWEEP, classes=None, images=None)
        swept = replace(swept, match_once=False)  # each point stands for a run at that threshold
        if swept.threshold_grid != "float32":
            swept = replace(swept, threshold_grid="decimal")
        sweep = {**_ap_at_each(evaluate(result.dataset, swept, only=["AP"]), name), **own}
        (line,) = ax.plot(*zip(*sorted(sweep.items()), strict=True), ".-", color=GREY, linewidth=1)
        ((threshold, value),) = own.items()
        (point,) = ax.plot(threshold, value, "o", color=BLUE, markersize=8)
        entries += [(point, f"AP {value:.4f} at {threshold:g}"), (line, "other thresholds")]
    canvas.legend_below(ax, entries, columns=2)
    return ax


def _ap_at_each(result: Result, name: str | None) -> dict[float, float]:
    """Map each threshold to a class's AP there, or to the mean AP if ``name`` is ``None``."""
    table = result.tables["AP"]
    values = {t: result.per_threshold[t]["AP"] if name is None else table[t][name] for t in table}
    return {threshold: float(value) for threshold, value in values.items() if value is not None}
