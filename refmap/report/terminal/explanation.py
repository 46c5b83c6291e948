"""An explanation, as tables for a terminal and as JSON."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

from refmap.analysis.explain.explain import (
    ClassExplanation,
    DetectionDecision,
    Explanation,
    TruthDecision,
)
from refmap.analysis.explain.operating_points import OperatingPoints
from refmap.analysis.figures import number
from refmap.formats.protocol_file import protocol_document
from refmap.kernel.arithmetic import Number
from refmap.kernel.evaluate import Result
from refmap.report.documents import about_input, document
from refmap.report.terminal.console import say, table
from refmap.report.terminal.operating_points import print_operating_points
from refmap.report.terminal.scores import conventions_in_brief
from refmap.report.terminal.working import print_grid_effects, print_working, with_fraction

MOST_ROWS, MOST_CLASSES = 50, 3
SHORT = {"true-positive": "TP", "false-positive": "FP"}
EXPORTS = "--all prints everything; --csv and --json are always complete"


def analysis_document(
    kind: str, analysis: Any, result: Result, protocol_name: str, **more: object
) -> dict[str, Any]:
    """The fields of an analysis, between the protocol and the input that they came from."""
    body = {
        "protocol": protocol_document(result.protocol, protocol_name),
        **{field.name: getattr(analysis, field.name) for field in fields(analysis)},
        **more,
        **about_input(result.dataset, result.notices),
    }
    return document(kind, body)


def print_scope(result: Result, protocol_name: str, iou: float, size: str) -> None:
    """The protocol, and the threshold and the size range that are shown."""
    protocol = result.protocol
    say(f"Protocol {protocol_name}: {conventions_in_brief(protocol)}")
    shown = f"IoU threshold {iou}"
    if len(protocol.thresholds) > 1:
        shown += (
            f", the lowest of the protocol's {len(protocol.thresholds)} (--iou T shows another)"
        )
    for name, low, high in protocol.size_ranges:
        if name == size:
            shown += f"; size range {name}, areas from {low:g} to {high:g}"
    say(shown)


def print_explanation(
    explanation: Explanation,
    points: OperatingPoints,
    result: Result,
    protocol_name: str,
    *,
    everything: bool,
) -> None:
    """The decisions, AP worked out, the outcomes counted, and the operating point."""
    print_scope(result, protocol_name, explanation.iou, explanation.size)
    limit = None if everything else MOST_ROWS
    classes = [one for one in explanation.classes if one.detections or one.truths]
    in_detail = everything or len(classes) <= MOST_CLASSES
    if explanation.image is not None:
        say(f"\n== Image {explanation.image} ==\n")
        say("Rank, precision and recall are those of the whole class, over all images.")
        _print_boxes(classes, limit, by_class=True)
        in_detail = everything or len(classes) == 1
    for one in classes if in_detail else ():
        say(f"\n== Class {one.name}: {one.counted_truths:,} to find in all images ==\n")
        if explanation.image is None:
            _print_boxes([one], limit, by_class=False)
            say()
        print_working(one, result.protocol, limit)
        curve = result.curve(one.name, iou=explanation.iou, size=explanation.size)
        print_grid_effects(one, curve, result.protocol)
    say("\n== Summary ==\n")
    _print_counts(explanation)
    if not in_detail and classes:
        what = "terms of AP" if explanation.image is not None else "decisions and the terms of AP"
        say(f"\nLeft out: the {what}, for {len(classes):,} classes. --class NAME shows one;")
        say(f"{EXPORTS}.")
    _print_means(explanation, result)
    say()
    print_operating_points(points, [one.name for one in explanation.classes])


def _print_boxes(classes: Sequence[ClassExplanation], limit: int | None, *, by_class: bool) -> None:
    """Rows are told apart by class within one image, and by image within one class."""
    place = "class" if by_class else "image"
    detections = [(one, d) for one in classes for d in one.detections]
    if by_class:
        detections.sort(key=lambda pair: -pair[1].score)
    say("Detections by falling score [ranking.order], numbered by their place in the input.")
    say("Precision is TP / rank, and recall is TP / truths to find [curve.precision-recall].\n")
    headers = ["rank", "detection", place, "score", "truth", "IoU", "outcome"]
    headers += ["TP", "precision", "recall", "reason"]
    rows = [_detection_row(d, one.name if by_class else d.image) for one, d in detections[:limit]]
    count = sum(sum(one.detection_outcomes.values()) for one in classes)
    _print_some(headers, rows, "rrlrrrlrrrl", count, "detections")

    truths = [(one, t) for one in classes for t in one.truths if by_class or t.outcome != "found"]
    truths.sort(key=lambda pair: pair[1].outcome != "missed")
    say("\nTruths:\n" if by_class else "\nTruths that were missed or not counted:\n")
    rows = [_truth_row(t, one.name if by_class else t.image) for one, t in truths[:limit]]
    _print_some(["truth", place, "outcome", "reason"], rows, "rlll", len(truths), "truths")


def _print_some(
    headers: list[str], rows: list[list[str]], align: str, count: int, noun: str
) -> None:
    if rows:
        table(headers, rows, align)
    else:
        say("(none)")
    if count > len(rows):
        say(f"The first {len(rows)} of {count:,} {noun}. {EXPORTS}.")


def _detection_row(row: DetectionDecision, place: str) -> list[str]:
    return [
        *map(_whole, (row.rank, row.detection)),
        place,
        str(row.score),
        _whole(row.truth),
        _ratio(row.iou),
        SHORT.get(row.outcome, row.outcome),
        _whole(row.true_positives),
        *map(_ratio, (row.precision, row.recall)),
        f"{row.reason} [{row.clause}]",
    ]


def _truth_row(row: TruthDecision, place: str) -> list[str]:
    return [str(row.truth), place, row.outcome, f"{row.reason} [{row.clause}]"]


def _whole(value: int | None) -> str:
    return "-" if value is None else str(value)


def _ratio(value: Number | None) -> str:
    return "-" if value is None else number(value, 4)


def _print_counts(explanation: Explanation) -> None:
    if explanation.image is not None:
        say("The counts are this image's; AP is over all images.\n")
    rows = []
    for one in explanation.classes:
        cells = [one.name]
        for outcomes in (one.detection_outcomes, one.truth_outcomes):
            right, wrong, *others = outcomes.values()
            cells += [f"{n:,}" for n in (sum(outcomes.values()), right, wrong, sum(others))]
        rows.append([*cells, number(one.ap)])
    headers = ["detections", "TP", "FP", "not counted", "truths", "found", "missed", "not counted"]
    table(["class", *headers, "AP"], rows)


def _print_means(explanation: Explanation, result: Result) -> None:
    metric = f"AP{explanation.size}"
    values = result.tables[metric][explanation.iou].values()
    defined = sum(value is not None for value in values)
    say(
        f"\n{metric} at IoU {explanation.iou} is the mean over the classes that have one"
        f" ({defined:,} of {len(values):,}) [average.mean]: {with_fraction(explanation.ap)}"
    )
    if len(result.protocol.thresholds) > 1:
        say()
        means = [number(row[metric], 4) for row in result.per_threshold.values()]
        table(["IoU", *map(str, result.per_threshold)], [[metric, *means]])
        say(f"\nThe protocol's {metric} is their mean: {with_fraction(result.metrics[metric])}")
