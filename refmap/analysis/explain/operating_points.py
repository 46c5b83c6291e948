"""Counts, precision, recall and F1 when only the detections from some score up are kept."""

import math
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context, Decimal
from fractions import Fraction
from numbers import Real
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import decisions_at
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.arithmetic import Number, Numbers, rounded_input
from refmap.kernel.curve import hits, positives
from refmap.kernel.dataset import Flags, Float64s, Indices
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import by_class


@dataclass(frozen=True, kw_only=True)
class OperatingPoint:
    """The counts and ratios of the detections whose score is at least ``score``.

    If ``score`` is ``None``, every detection is counted.

    A ratio whose denominator is 0 is ``None``.
    """

    score: float | None
    true_positives: int
    false_positives: int
    false_negatives: int
    precision: Number | None
    recall: Number | None
    f1: Number | None
    false_positives_per_image: Number | None


@dataclass(frozen=True, kw_only=True)
class OperatingPoints:
    """Precision, recall and F1 at one score threshold, and at the threshold of best F1.

    ``overall`` and ``best`` add up the counts of all classes. A best point is ``None`` where no
    detection is a true positive.
    """

    iou: float
    size: str
    overall: OperatingPoint
    per_class: dict[str, OperatingPoint] = field(repr=False)
    best: OperatingPoint | None
    best_per_class: dict[str, OperatingPoint | None] = field(repr=False)


class _Sweep(NamedTuple):
    """True and false positives by falling score, and the objects that there are to find."""

    score: Float64s
    compared: Numbers  # the scores as the protocol compares them (:clause:`arithmetic.float32`)
    hit: Flags
    to_find: int
    images: int


def operating_points(
    result: Result, *, score: float | None = None, iou: float | None = None, size: str = ""
) -> OperatingPoints:
    """Count TP, FP and FN, using only the detections whose score is at least ``score``.

    By default, ``score`` is the score threshold that gives the best overall F1.

    ``iou`` is one of the result's thresholds, by default the lowest, and ``size`` names an area
    range. See :clause:`operating.overall`.

    Precision is ``TP / (TP + FP)``, recall is ``TP / (TP + FN)``, and F1 is their harmonic mean.

    >>> import refmap
    >>> truth = [{"boxes": [[0, 0, 10, 10]], "labels": ["cat"]}]
    >>> boxes = [[0, 0, 10, 4], [0, 0, 10, 10]]
    >>> found = [{"boxes": boxes, "labels": ["cat", "cat"], "scores": [0.9, 0.8]}]
    >>> result = refmap.evaluate(refmap.from_arrays(truth, found), "coco")
    >>> best = operating_points(result).best
    >>> best.score, best.precision, best.recall
    (0.8, 0.5, 1.0)
    """
    check_score(score)
    decided, protocol = decisions_at(result, iou, size), result.protocol
    dataset, matches = result.dataset, decided.matches
    scores = dataset.detections.score
    counted = np.isin(matches.outcome, [Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE])

    def sweep(ranked: Indices, to_find: int) -> _Sweep:
        """Collect the ranked true and false positives, to count them from any score up."""
        kept = scores[ranked[counted[ranked]]]
        compared = rounded_input(kept, protocol.arithmetic)
        return _Sweep(kept, compared, hits(matches, ranked), to_find, len(dataset.images))

    to_find = positives(matches, dataset).tolist()
    sweeps = map(sweep, by_class(result.ranking, dataset), to_find)
    classes = dict(zip(dataset.classes, sweeps, strict=True))
    pooled = sweep(np.argsort(-scores), sum(to_find))
    best = _best(pooled, protocol)
    cut = best.score if score is None and best is not None else score
    return OperatingPoints(
        iou=decided.iou,
        size=size,
        overall=_point(pooled, cut, protocol),
        per_class={name: _point(one, cut, protocol) for name, one in classes.items()},
        best=best,
        best_per_class={name: _best(one, protocol) for name, one in classes.items()},
    )


def short_threshold(
    point: OperatingPoint | None, scores: Float64s, protocol: Protocol
) -> float | None:
    """Round an operating point's score threshold down to as few digits as possible, at least 3.

    The same ``scores`` still pass it, so it is short to print, and a user who applies it gets the
    same counts. It is ``None`` if there is no point, or if the point has no score threshold.
    """
    if point is None or point.score is None:
        return None

    def compared(values: object) -> Float64s:
        return rounded_input(np.array(values), protocol.arithmetic)

    next_lower = compared(scores)[compared(scores) < compared(point.score)].max(initial=-math.inf)
    exact = Decimal(str(point.score))
    floors = (float(Context(digits, ROUND_FLOOR).plus(exact)) for digits in range(3, 17))
    return next((floor for floor in floors if compared(floor) > next_lower), point.score)


def check_score(score: object) -> None:
    """Refuse a score threshold that is not a finite number."""
    if score is not None and not (isinstance(score, Real) and math.isfinite(score)):
        raise InputError(f"the score is {score!r}; give a finite number, such as 0.5")


def _point(sweep: _Sweep, score: float | None, protocol: Protocol) -> OperatingPoint:
    """Count the detections from ``score`` up, and compute precision, recall and F1 from them.

    See :clause:`operating.cut` and :clause:`operating.f1`.
    """

    def ratio(part: int, whole: int) -> Number | None:
        if whole == 0:
            return None
        return Fraction(part, whole) if protocol.arithmetic == "exact" else part / whole

    kept = sweep.hit
    if score is not None:
        kept = kept[sweep.compared >= rounded_input(np.array([score]), protocol.arithmetic)]
    found = int(np.count_nonzero(kept))
    return OperatingPoint(
        score=score,
        true_positives=found,
        false_positives=len(kept) - found,
        false_negatives=sweep.to_find - found,
        precision=ratio(found, len(kept)),
        recall=ratio(found, sweep.to_find),
        f1=ratio(2 * found, len(kept) + sweep.to_find),
        false_positives_per_image=ratio(len(kept) - found, sweep.images),
    )


def _best(sweep: _Sweep, protocol: Protocol) -> OperatingPoint | None:
    """Find the point of the best F1, and on a tie the highest score (:clause:`operating.best`)."""
    if not sweep.hit.any():
        return None
    # No cut can part equal scores, so only the last detection of each run is a candidate.
    ends = np.flatnonzero(np.append(sweep.compared[:-1] != sweep.compared[1:], True))
    half_f1 = np.cumsum(sweep.hit)[ends] / (ends + 1 + sweep.to_find)
    return _point(sweep, float(sweep.score[ends[np.argmax(half_f1)]]), protocol)
