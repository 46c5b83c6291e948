"""Precision and recall, down the ranking of one class."""

from dataclasses import dataclass
from typing import TypeAlias

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, ratio
from refmap.reference.matching import Outcome


@dataclass(frozen=True)
class Point:
    """Recall and precision at one rank."""

    recall: Number
    precision: Number


Curve: TypeAlias = list[Point]


def counts(outcomes: list[Outcome]) -> list[tuple[int, int]]:
    """TP and FP at each rank. No other outcome has a rank (:clause:`curve.counts`)."""
    tp, fp, so_far = 0, 0, []
    for outcome in outcomes:
        if outcome == "true positive":
            tp += 1
            so_far.append((tp, fp))
        elif outcome == "false positive":
            fp += 1
            so_far.append((tp, fp))
    return so_far


def precision_recall(outcomes: list[Outcome], truths: int, protocol: Protocol) -> Curve:
    """One point for each true or false positive (:clause:`curve.precision-recall`)."""
    return [
        Point(recall=ratio(tp, truths, protocol), precision=ratio(tp, tp + fp, protocol))
        for tp, fp in counts(outcomes)
    ]


def envelope(curve: Curve) -> Curve:
    """At each rank, the best precision there or at any later one (:clause:`curve.envelope`)."""
    best, backwards = curve[-1].precision, []
    for point in reversed(curve):
        best = max(best, point.precision)
        backwards.append(Point(point.recall, best))
    return backwards[::-1]
