"""One evaluation, as tables for a terminal."""

from collections.abc import Mapping

import numpy as np

from refmap.analysis.figures import number
from refmap.conventions import Protocol
from refmap.kernel.evaluate import Metric, Result, metrics_of
from refmap.report.terminal.console import fraction, say, table
from refmap.report.terminal.yolo_table import print_yolo_table

EXACT = (
    "Exact arithmetic is the mathematical definition. The tools work in floating point, and can\n"
    "differ from it by more than rounding where an IoU or a recall lies on a grid point."
)
MATCHING = {"best": "matching to the best object", "free": "matching to the best unmatched object"}


def conventions_in_brief(protocol: Protocol) -> str:
    """Describe in one line the conventions that most often move a number."""
    ramp = "ramp" if protocol.ramp_end == "one" else "short ramp"
    overlaps = {
        "box": "pixel-inclusive IoU (+1)" if protocol.pixel_inclusive else "continuous IoU",
        "mask": "mask IoU",
        "keypoints": "OKS",
        "polygon": "ProbIoU" if protocol.polygon_overlap == "probiou" else "polygon IoU",
    }
    return ", ".join(
        [
            overlaps[protocol.shape],
            MATCHING[protocol.matching],
            f"{protocol.integration} AP" + (f" with a {ramp}" if protocol.ramp else ""),
            protocol.arithmetic,
        ]
    )


def metric_scope(metric: Metric, protocol: Protocol) -> tuple[str, str, str]:
    """Return a metric's IoU thresholds, area range and max detections, each as text."""
    low, high = metric.thresholds[0], metric.thresholds[-1]
    at = f"{low}" if low == high else f"{low} to {high} ({len(metric.thresholds)})"
    size = metric.size_range
    sizes = "all" if size is None else f"{size.low:g} to {size.high:g}".replace("e+", "e")
    return at, sizes, str(metric.cap or max(protocol.caps, default="none"))


def print_scores(result: Result, protocol_name: str) -> None:
    """Print the protocol, a table of each class's AP, and last of all the metrics."""
    dataset, protocol = result.dataset, result.protocol
    say(f"Protocol {protocol_name}: {conventions_in_brief(protocol)}")
    say(
        f"images {len(dataset.images):,}, classes {len(dataset.classes):,},"
        f" objects {len(dataset.truths):,}, detections {len(dataset.detections):,}"
    )
    say()
    _print_classes(result)
    if result.yolo_table:
        say()
        print_yolo_table(result.yolo_table)
    say()
    _print_metrics(result)
    if protocol.arithmetic == "exact":
        say(f"\n{EXACT}")


def print_slices(slices: Mapping[str, Result]) -> None:
    """Print the average precisions of each slice of the images, if there are any slices."""
    if not slices:
        return
    metrics = list(next(iter(slices.values())).metrics)
    shown = [name for name in metrics if name.startswith("AP")] or metrics
    rows = [
        [name, f"{len(result.dataset.images):,}", f"{len(result.dataset.truths):,}"]
        + [number(result.metrics[metric]) for metric in shown]
        for name, result in slices.items()
    ]
    say("\nEach slice is scored alone, over the classes that it has.\n")
    table(["slice", "images", "objects", *shown], rows)


def _print_classes(result: Result) -> None:
    """Print each class's counts of objects and detections, and its main metrics."""
    dataset = result.dataset
    main = ["AP", "AP50", "AP75"] if len(result.protocol.thresholds) > 1 else ["AP"]
    shown = [name for name in main if name in result.metrics] or list(result.metrics)
    truths, detections = (
        np.bincount(boxes.label, minlength=len(dataset.classes)).tolist()
        for boxes in (dataset.truths, dataset.detections)
    )
    rows = [
        [name, f"{truths[k]:,}", f"{detections[k]:,}"]
        + [number(result.per_class[name][metric]) for metric in shown]
        for k, name in enumerate(dataset.classes)
    ]
    if yolo := result.yolo_table:
        shown += yolo.metrics
        for row, name in zip(rows, dataset.classes, strict=True):
            row += [number(yolo.per_class.get(name, {}).get(metric)) for metric in yolo.metrics]
    table(["class", "objects", "detections", *shown], rows)


def _print_metrics(result: Result) -> None:
    """Print each metric with its scope, and with its fraction or why it is undefined."""
    defined = metrics_of(result.protocol)
    rows = [
        [name, number(value), *metric_scope(defined[name], result.protocol)]
        for name, value in result.metrics.items()
    ]
    headers = ["metric", "value", "IoU", "area", "max dets"]
    remarks = [result.undefined.get(name) or fraction(v) for name, v in result.metrics.items()]
    if any(remarks):
        headers.append("note")
        rows = [[*row, remark] for row, remark in zip(rows, remarks, strict=True)]
    table(headers, rows, align="lrllrl")
