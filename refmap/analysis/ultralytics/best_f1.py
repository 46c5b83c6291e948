"""The P, R and F1 of a YOLO table: each class's, at the one confidence with the best mean F1."""

import numpy as np

from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.curve import hits, positives
from refmap.kernel.dataset import Flags, Float64s
from refmap.kernel.evaluate import Result
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import by_class
from refmap.yolo_facts import YoloTable

CONFIDENCES = np.linspace(0, 1, 1000)
SMOOTHING_WINDOW = 101


def best_f1(result: Result, *, smoothed: bool = True) -> YoloTable | None:
    """Compute P, R and F1 at the confidence with the best mean F1 (:clause:`ultralytics.best-f1`).

    It is ``None`` if no class has ground truth.
    """
    dataset, protocol = result.dataset, result.protocol
    matches = result.matches["", protocol.thresholds[0]]
    scores = rounded_input(dataset.detections.score, protocol.arithmetic).astype(np.float64)
    counted = np.isin(matches.outcome, (Outcome.TRUE_POSITIVE, Outcome.FALSE_POSITIVE))
    curves = {}
    for name, ranked, to_find in zip(
        dataset.classes, by_class(result.ranking, dataset), positives(matches, dataset), strict=True
    ):
        if to_find:
            ranks = rank_at(CONFIDENCES, scores[ranked[counted[ranked]]])
            precision, recall = (read(c, ranks) for c in by_rank(hits(matches, ranked), to_find))
            curves[name] = {"P": precision, "R": recall, "F1": f1(precision, recall)}
    if not curves:
        return None
    means = {m: np.mean([each[m] for each in curves.values()], axis=0) for m in ("P", "R", "F1")}
    best, _ = best_confidences(means["F1"], means["F1"], smoothed)
    return YoloTable(
        float(CONFIDENCES[best]),
        {metric: float(curve[best]) for metric, curve in means.items()},
        {name: {m: float(c[best]) for m, c in each.items()} for name, each in curves.items()},
    )


def by_rank(hit: Flags, to_find: int) -> tuple[Float64s, Float64s]:
    """Compute precision and recall at each rank, given which detections are true positives.

    They start at rank 0, where recall is 0 and precision is 1, or 0 if there is no detection
    (:clause:`ultralytics.curves`).
    """
    found = np.cumsum(hit)
    precision = found / np.arange(1, len(hit) + 1)
    return np.append(float(len(hit) > 0), precision), np.append(0.0, found / to_find)


def rank_at(confidences: Float64s, scores: Float64s) -> Float64s:
    """Interpolate the rank of each confidence in falling scores (:clause:`ultralytics.curves`)."""
    if len(scores) == 0:
        return np.zeros_like(confidences)
    return np.interp(-confidences, -scores, np.arange(1, len(scores) + 1), left=0)


def read(curve: Float64s, ranks: Float64s) -> Float64s:
    """Interpolate a curve that has one value for each rank, at fractional ranks.

    With the ranks of ``rank_at``, that gives precision or recall at each confidence.
    """
    return np.interp(ranks, np.arange(len(curve)), curve)


def f1(precision: Float64s, recall: Float64s) -> Float64s:
    """Return the harmonic mean of precision and recall, or 0 where both are 0."""
    return 2 * precision * recall / (precision + recall + 1e-16)


def best_confidences(low: Float64s, high: Float64s, smoothed: bool) -> tuple[int, Flags]:
    """Find where the mean F1 peaks, if it is only known to lie between ``low`` and ``high``.

    Both have a value for each of ``CONFIDENCES``. If ``smoothed``, the peak is that of a moving
    average. It returns the index of the peak of ``low``, and a flag for each confidence at which
    the true curve can peak (:clause:`ultralytics.best-f1`).
    """
    width = SMOOTHING_WINDOW if smoothed else 1
    window = np.full(width, 1 / width)
    low, high = (np.pad(end, width // 2, mode="edge") for end in (low, high))
    best = int(np.argmax(np.convolve(low, window, mode="valid")))
    # A rival does best if F1 is low within the window of `best`, and high outside it.
    high[best : best + width] = low[best : best + width]
    rivals = np.convolve(high, window, mode="valid")
    return best, rivals >= rivals[best] - 1e-12
