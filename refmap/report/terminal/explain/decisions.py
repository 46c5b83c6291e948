"""The decisions about some boxes, as tables for a terminal."""

import textwrap
from collections.abc import Sequence

from refmap.analysis.explain.explanation import ClassExplanation, DetectionDecision, TruthDecision
from refmap.analysis.figures import number
from refmap.kernel.arithmetic import Number
from refmap.report.terminal.console import say, table

WIDTH, NARROWEST_REASON = 100, 36
SHORT = {"true-positive": "TP", "false-positive": "FP"}
EXPORTS = "--all prints everything; --csv and --json are always complete"


def print_decisions(
    classes: Sequence[ClassExplanation], limit: int | None, measure: str, *, by_class: bool
) -> None:
    """Rows are told apart by class within one image, and by image within one class."""
    place = "class" if by_class else "image"
    detections = [(one.name if by_class else d.image, d) for one in classes for d in one.detections]
    detections = sorted(detections, key=lambda pair: -pair[1].score if by_class else 0)[:limit]
    say("Detections by falling score [ranking.order], numbered from 1 in input order:\n")
    headers = ["detection", place, "score", "truth", measure, "outcome"]
    rows = [
        [
            str(d.detection),
            where,
            str(d.score),
            _whole(d.truth),
            _ratio(d.iou),
            _outcome(d),
            _why(d),
        ]
        for where, d in detections
    ]
    count = sum(sum(one.detection_outcomes.values()) for one in classes)
    _print_reasons(headers, rows, "rlrrrl", count, "detections")

    truths = [(one.name if by_class else t.image, t) for one in classes for t in one.truths]
    truths = [(where, t) for where, t in truths if by_class or t.outcome != "found"]
    truths.sort(key=lambda pair: pair[1].outcome != "missed")
    say("\nTruths:\n" if by_class else "\nTruths that were missed or not counted:\n")
    rows = [[str(t.truth), where, t.outcome, _why(t)] for where, t in truths[:limit]]
    outcomes = (pair for one in classes for pair in one.truth_outcomes.items())
    count = sum(count for outcome, count in outcomes if by_class or outcome != "found")
    _print_reasons(["truth", place, "outcome"], rows, "rll", count, "truths")

    if points := [_point(d, [where] * by_class) for where, d in detections if d.rank is not None]:
        whose = "Their points on each class's curve, over all images" if by_class else "The curve"
        say(f"\n{whose}.")
        say("Precision is TP / rank, and recall is TP / truths to find [curve.precision-recall]:\n")
        headers = ["rank", "detection", *[place] * by_class, "outcome", "TP", "FP"]
        table([*headers, "precision", "recall", "envelope"], points, "rrl" + "l" * by_class)


def _print_reasons(
    headers: list[str], rows: list[list[str]], align: str, count: int, noun: str
) -> None:
    """A table whose last column is wrapped, so that a page or a window does not cut it off."""
    columns = zip(headers, *rows, strict=False)
    width = max(WIDTH - sum(max(map(len, column)) + 2 for column in columns), NARROWEST_REASON)
    lines = []
    for *cells, reason in rows:
        first, *more = textwrap.wrap(reason, width, break_on_hyphens=False)
        lines += [[*cells, first], *([*[""] * len(cells), line] for line in more)]
    if lines:
        table([*headers, "reason"], lines, align + "l")
    else:
        say("(none)")
    if count > len(rows):
        say(f"The first {len(rows)} of {count:,} {noun}. {EXPORTS}.")


def _point(row: DetectionDecision, place: list[str]) -> list[str]:
    return [
        *map(_whole, (row.rank, row.detection)),
        *place,
        _outcome(row),
        *map(_whole, (row.true_positives, row.false_positives)),
        *map(_ratio, (row.precision, row.recall, row.envelope)),
    ]


def _outcome(row: DetectionDecision) -> str:
    return SHORT.get(row.outcome, row.outcome)


def _why(row: DetectionDecision | TruthDecision) -> str:
    return f"{row.reason} [{row.clause}]"


def _whole(value: int | None) -> str:
    return "-" if value is None else str(value)


def _ratio(value: Number | None) -> str:
    return "-" if value is None else number(value, 4)
