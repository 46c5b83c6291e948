"""Precision and recall, down the ranking of one class."""

from dataclasses import dataclass
from typing import TypeAlias

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, f32, ratio
from refmap.reference.matching import Outcome


@dataclass(frozen=True)
class Point:
    """The recall and the precision of all detections down to one rank."""

    recall: Number
    precision: Number


Curve: TypeAlias = list[Point]


def counts(outcomes: list[Outcome]) -> list[tuple[int, int]]:
    """Count the true and the false positives so far, after each one (:clause:`curve.counts`).

    Ignored detections are skipped.
    """
    tp, fp, so_far = 0, 0, []
    for outcome in outcomes:
        if outcome == "true positive":
            tp += 1
            so_far.append((tp, fp))
        elif outcome == "false positive":
            fp += 1
            so_far.append((tp, fp))
    return so_far


def recall(tp: int, positives: int, protocol: Protocol) -> Number:
    """Divide true positives by the objects to find, in the kind of number that the tool uses.

    Some tools hold the recall of a curve in float32 (:clause:`arithmetic.recall`).
    """
    if protocol.recall_arithmetic == "float32" and protocol.arithmetic != "exact":
        return f32(tp / positives)
    return ratio(tp, positives, protocol)


def precision_recall(outcomes: list[Outcome], positives: int, protocol: Protocol) -> Curve:
    """Compute a point after each true or false positive (:clause:`curve.precision-recall`).

    With ``positives`` objects to find, recall is ``TP / positives`` and precision ``TP / (TP +
    FP)``.
    """
    return [
        Point(recall=recall(tp, positives, protocol), precision=ratio(tp, tp + fp, protocol))
        for tp, fp in counts(outcomes)
    ]


def envelope(curve: Curve) -> Curve:
    """Raise each precision to the best at any later rank (:clause:`curve.envelope`)."""
    best, backwards = curve[-1].precision, []
    for point in reversed(curve):
        best = max(best, point.precision)
        backwards.append(Point(point.recall, best))
    return backwards[::-1]
