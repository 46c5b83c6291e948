"""Precision against recall."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes

from refmap.analysis.explain.decisions import decisions_at
from refmap.conventions import Protocol
from refmap.formats.readers.unjoined import counted
from refmap.kernel import average, curve
from refmap.kernel.arithmetic import numbers, recall_levels
from refmap.kernel.curve import Curve
from refmap.kernel.dataset import Float64s
from refmap.kernel.evaluate import Result
from refmap.kernel.ranking import by_class
from refmap.report.plots import canvas
from refmap.report.plots.canvas import BLUE, GREY, INK, PURPLE, SKY, VERMILION

MOST_DOTS = 40  # up to here each detection is a dot on the raw curve
RESOLUTION = 500  # cells along each axis
_floats = partial(numbers, arithmetic="float64")
SAMPLE_LOOKS: dict[str, dict[str, Any]] = {
    "11-point": {"marker": "D", "ms": 6, "mfc": "none", "mew": 1.3, "color": VERMILION, "ls": ""},
    "101-point": {"marker": "o", "ms": 2, "mew": 0, "color": INK, "ls": ""},
}
LINE_LOOK: dict[str, Any] = {"color": PURPLE, "ls": "--", "lw": 1.6}


def precision_recall(
    result: Result,
    *,
    class_name: str | None = None,
    iou: float | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one class's raw curve, its envelope, and the points that each kind of AP samples.

    Without ``class_name``, draw the mean and spread of the classes' envelopes. ``iou`` is one of
    the result's thresholds, by default the lowest.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"], "image_id": 1}]
    >>> found = [{"boxes": [[0, 0, 10, 8]], "labels": ["cat"], "scores": [0.9]}]
    >>> dataset = refmap.from_arrays(truth, found)
    >>> precision_recall(refmap.evaluate(dataset), iou=0.75).get_title(loc="left")
    'cat at IoU 0.75'
    """
    decided = decisions_at(result, iou)
    classes, threshold = result.dataset.classes, decided.iou
    name = classes[0] if class_name is None and len(classes) == 1 else class_name
    who = canvas.subject(result, name, 28)
    ax = ax or canvas.chart(legend_lines(result.protocol))
    canvas.frame(ax, f"{who} at {decided.measure} {threshold:g}", "recall", "precision")
    ax.set(xlim=(-0.025, 1.025), ylim=(-0.03, 1.04))
    ax.grid(color=canvas.FAINT, linewidth=0.5)
    if name is None:
        return _all_classes(ax, list(class_curves(result, threshold).values()), result.protocol)
    raw = result.curve(name, iou=threshold)
    if raw is None:
        return canvas.say_instead(ax, "no ground truth counts, so there is no curve")
    if len(raw.recall) == 0:
        return canvas.say_instead(ax, "no detection counts, so AP is 0")
    return _one_class(ax, raw, result.protocol)


def legend_lines(protocol: Protocol) -> int:
    """Count the lines that the legend of one class's curve has under this protocol."""
    return 5 if protocol.integration in ("trapezoid", "linear") else 4


def class_curves(result: Result, threshold: float) -> dict[str, Curve]:
    """Compute the raw precision-recall curve of each class that has objects to find."""
    dataset, matches = result.dataset, result.matches["", threshold]
    ranked, to_find = by_class(result.ranking, dataset), curve.positives(matches, dataset).tolist()
    return {
        name: curve.precision_recall(curve.hits(matches, rows), count, result.protocol)
        for name, rows, count in zip(dataset.classes, ranked, to_find, strict=True)
        if count
    }


def heights(raw: Curve, protocol: Protocol) -> Float64s:
    """Sample the envelope of a raw curve at 101 recall levels from 0 to 1.

    If the protocol takes no envelope, the raw curve itself is sampled. Curves of different lengths
    can then be averaged, and drawn as one.
    """
    levels = recall_levels(101, protocol.recall_grid, protocol.arithmetic)
    if len(raw.recall) == 0:
        return np.zeros(len(levels))
    return _floats(average.sampled(average.integrand(raw, protocol), levels, protocol))


def _all_classes(ax: Axes, curves: list[Curve], protocol: Protocol) -> Axes:
    """Draw the mean of the classes' envelopes, with bands for their middle half and their range."""
    if not curves:
        return canvas.say_instead(ax, "no ground truth counts, so there is no curve")
    table = np.array([heights(raw, protocol) for raw in curves])
    recall = np.linspace(0, 1, table.shape[1])
    least, low, high, most = np.quantile(table, [0, 0.25, 0.75, 1], axis=0)
    everything = ax.fill_between(recall, least, most, color=SKY, alpha=0.18, linewidth=0)
    middle = ax.fill_between(recall, low, high, color=SKY, alpha=0.55, linewidth=0)
    (mean,) = ax.plot(recall, table.mean(axis=0), color=BLUE, linewidth=2)
    entries: list[tuple[Artist, str]] = [
        (mean, f"mean {_drawn(protocol)} of {counted(len(curves), 'class')} with objects"),
        (middle, "middle half of them, at each recall"),
        (everything, "lowest to highest"),
    ]
    canvas.legend_below(ax, entries)
    return ax


def _one_class(ax: Axes, raw: Curve, protocol: Protocol) -> Axes:
    """Draw a raw curve and its envelope, with the points that each kind of AP samples."""

    def label(what: str, integration: Any) -> str:
        value = average.average_precision(raw, replace(protocol, integration=integration))
        own = " (this protocol)" if integration == protocol.integration else ""
        return f"{what} {integration} AP {float(value):.4f}{own}"

    envelope = average.integrand(raw, protocol)
    x, y = area_outline(raw, protocol)
    ax.fill_between(x, y, color=SKY, alpha=0.2, linewidth=0)
    (steps,) = ax.plot(x, y, color=SKY, linewidth=3, solid_joinstyle="miter")
    dots = "o" if len(raw.recall) <= MOST_DOTS else ""
    x, y = _thinned(_floats(raw.recall), _floats(raw.precision))
    (line,) = ax.plot(x, y, color=GREY, linewidth=0.9, marker=dots, ms=3.5, mfc="w")
    entries: list[tuple[Artist, str]] = [
        (line, f"raw curve, detections counted: {len(raw.recall):,}"),
        (steps, label("with the ramp:" if protocol.ramp else f"{_drawn(protocol)}:", "all-point")),
    ]
    integration: Any
    for integration, look in SAMPLE_LOOKS.items():
        levels = average.levels_of(replace(protocol, integration=integration))
        samples = average.sampled(envelope, levels, protocol)
        (points,) = ax.plot(_floats(levels), _floats(samples), **look)
        entries.append((points, label("samples:", integration)))
    if protocol.integration == "trapezoid":
        levels = average.levels_of(protocol)
        samples = average.interpolated(envelope, levels, protocol)
        (line,) = ax.plot(_floats(levels), _floats(samples), **LINE_LOOK)
        entries.append((line, label("samples:", "trapezoid")))
    elif protocol.integration == "linear":
        (line,) = ax.plot(
            *_thinned(_floats(envelope.recall), _floats(envelope.precision)), **LINE_LOOK
        )
        entries.append((line, label("lines:", "linear")))
    canvas.legend_below(ax, entries)
    return ax


def _drawn(protocol: Protocol) -> str:
    """Name the line under which AP is measured: the envelope, or the raw curve's steps."""
    return "envelope" if protocol.envelope else "steps"


def area_outline(
    raw: Curve, protocol: Protocol, resolution: int = RESOLUTION
) -> tuple[Float64s, Float64s]:
    """Give the x and y of the outline of all-point AP's area: the steps, then a drop or a ramp."""
    recall, precision = map(_floats, envelope := average.integrand(raw, protocol))
    gains = np.diff(recall, prepend=0) > 0
    x = np.append(np.repeat(np.append(0, recall[gains]), 2)[1:-1], recall[-1])
    y = np.append(np.repeat(precision[gains], 2), precision[-1])
    end = np.minimum(average.ramp_end(envelope.recall[-1:], protocol), 1)
    height = average.beyond_the_curve(envelope, end, protocol)
    return _thinned(np.append(x, _floats(end)), np.append(y, _floats(height)), resolution)


def _thinned(x: Float64s, y: Float64s, resolution: int = RESOLUTION) -> tuple[Float64s, Float64s]:
    """Drop each point of a line that lies in the same cell as the last, to keep an SVG small."""
    cell = np.rint(np.array([x, y]) * resolution)
    moves = np.any(np.diff(cell, prepend=-1) != 0, axis=0)
    return x[moves], y[moves]
