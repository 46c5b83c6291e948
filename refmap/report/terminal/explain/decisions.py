"""The decisions about some boxes, as tables for a terminal."""

import textwrap
from collections.abc import Sequence

from refmap.analysis.explain.explanation import ClassExplanation, DetectionDecision, TruthDecision
from refmap.analysis.figures import number
from refmap.kernel.arithmetic import Number
from refmap.report.terminal.console import say, table

WIDTH, NARROWEST_REASON = 100, 36
SHORT = {"true-positive": "TP", "false-positive": "FP", "absorbed": "ignored", "capped": "max-dets"}
EXPORTS = "--all prints everything; --csv and --json are always complete"


def print_decisions(
    classes: Sequence[ClassExplanation], limit: int | None, measure: str, *, by_class: bool
) -> None:
    """Print the detections, the objects, and the detections' points on the curve.

    With ``by_class`` the boxes are of one image, and each row names its class. Otherwise they are
    of one class, and each row names its image. A table has at most ``limit`` rows.
    """
    detections = [(one.name if by_class else d.image, d) for one in classes for d in one.detections]
    if by_class:
        detections.sort(key=lambda pair: -pair[1].score)
    detections = detections[:limit]
    say("Detections by falling score [ranking.order], numbered from 1 in input order:\n")
    headers = ["detection", "class" if by_class else "image", "score", "object", measure, "outcome"]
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
    _print_objects(classes, limit, by_class)
    if counted := [(where, d) for where, d in detections if d.rank is not None]:
        _print_points(counted, by_class)


def _print_objects(classes: Sequence[ClassExplanation], limit: int | None, by_class: bool) -> None:
    """Print one image's objects, or else one class's that were not found. Missed ones lead."""
    objects = [(one.name if by_class else t.image, t) for one in classes for t in one.truths]
    objects = [(where, t) for where, t in objects if by_class or t.outcome != "found"]
    objects.sort(key=lambda pair: pair[1].outcome != "missed")
    say("\nGround-truth objects:\n" if by_class else "\nObjects that were missed or ignored:\n")
    rows = [[str(t.truth), where, t.outcome, _why(t)] for where, t in objects[:limit]]
    outcomes = (pair for one in classes for pair in one.truth_outcomes.items())
    count = sum(count for outcome, count in outcomes if by_class or outcome != "found")
    headers = ["object", "class" if by_class else "image", "outcome"]
    _print_reasons(headers, rows, "rll", count, "objects")


def _print_points(detections: Sequence[tuple[str, DetectionDecision]], by_class: bool) -> None:
    """Print the running counts, precision and recall at each of these counted detections."""
    say("\nTheir points on each class's curve, over all images." if by_class else "\nThe curve.")
    say("Precision is TP / rank, and recall is TP / objects to find [curve.precision-recall]:\n")
    rows = [_point(d, [class_name] if by_class else []) for class_name, d in detections]
    first = ["rank", "detection", "class"] if by_class else ["rank", "detection"]
    headers = [*first, "outcome", "TP", "FP", "precision", "recall", "envelope"]
    table(headers, rows, "rrll" if by_class else "rrl")


def _print_reasons(
    headers: list[str], rows: list[list[str]], align: str, count: int, noun: str
) -> None:
    """Print a table whose last column, the reason, is wrapped so that no window cuts it off."""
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


def _point(row: DetectionDecision, class_cell: list[str]) -> list[str]:
    """Fill the cells of a detection's row in the table of the curve."""
    return [
        *map(_whole, (row.rank, row.detection)),
        *class_cell,
        _outcome(row),
        *map(_whole, (row.true_positives, row.false_positives)),
        *map(_ratio, (row.precision, row.recall, row.envelope)),
    ]


def _outcome(row: DetectionDecision) -> str:
    """Name a detection's outcome for a narrow column."""
    return SHORT.get(row.outcome, row.outcome)


def _why(row: DetectionDecision | TruthDecision) -> str:
    """Write the reason for an outcome, followed by its clause of the specification."""
    return f"{row.reason} [{row.clause}]"


def _whole(value: int | None) -> str:
    """Write a whole number, or a dash if there is none."""
    return "-" if value is None else str(value)


def _ratio(value: Number | None) -> str:
    """Write a ratio with four decimals, or a dash if there is none."""
    return "-" if value is None else number(value, 4)
