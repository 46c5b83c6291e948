"""The range of each number that a YOLO run can have printed, given the files that it saved."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap import steps
from refmap.analysis.ultralytics import best_f1
from refmap.analysis.ultralytics.best_f1 import CONFIDENCES
from refmap.analysis.ultralytics.possible_matches import Candidate, possible_hits
from refmap.analysis.ultralytics.saved_overlaps import possible_overlaps
from refmap.conventions import Protocol
from refmap.kernel.average import average_precision
from refmap.kernel.curve import precision_recall
from refmap.kernel.dataset import Dataset, Flags, Float64s, group
from refmap.kernel.evaluate import metrics_of
from refmap.kernel.ranking import by_class, rank
from refmap.steps.settings import DEFAULT_IMGSZ, release_of

SCORE_ERROR = 5.1e-6  # half of the fifth decimal, and one step of a float32


class Printable(NamedTuple):
    """The lowest and the highest value that a run with these saved files can have printed."""

    low: float
    high: float


class Ranges(NamedTuple):
    """A range for ``AP``, ``AP50``, ``AP75``, ``P``, ``R`` and ``F1``, and why it has a width."""

    metrics: dict[str, Printable]
    per_class: dict[str, dict[str, Printable]]  # the classes that have ground truth
    causes: tuple[str, ...]


def ranges(saved: Dataset, protocol: Protocol) -> Ranges:
    """Bound the AP, P, R and F1 that a YOLO run can have printed, given the detections it saved.

    Saving rounds and clips detections, so the files do not fix those numbers exactly. The protocol
    names the run's release, and its input size unless that is the default
    (:clause:`ultralytics.ranges`).
    """
    protocol = steps.with_run_settings(protocol, saved)
    protocol = replace(protocol, imgsz=protocol.imgsz or DEFAULT_IMGSZ)
    dataset = steps.in_scope(saved, protocol)
    ranking, lowest = rank(dataset, protocol), protocol.thresholds[0]
    groups = group(dataset.detections, dataset)
    by_group = ranking.order[np.argsort(groups[ranking.order], kind="stable")]
    overlaps, causes = possible_overlaps(saved, dataset, by_group, protocol)
    columns = (column.tolist() for column in (groups[overlaps.detection], *overlaps))
    pairs = list(map(Candidate, *columns))
    hits = {at: possible_hits(pairs, len(groups), at, protocol) for at in protocol.thresholds}

    to_find = np.bincount(dataset.truths.label, minlength=len(dataset.classes)).tolist()
    classes = {}
    for name, ranked, n in zip(dataset.classes, by_class(ranking, dataset), to_find, strict=True):
        if n:
            scores = dataset.detections.score[ranked]
            ends = {
                at: _untied(low[ranked], high[ranked], scores) for at, (low, high) in hits.items()
            }
            classes[name] = _ap_bounds(ends, n, protocol) | _curve_bounds(ends[lowest], scores, n)
    if not classes:
        return Ranges({}, {}, ())
    every = list(classes.values())
    means = {metric: np.mean([each[metric] for each in every], axis=0) for metric in every[0]}
    smoothed = release_of(protocol).smooths_f1
    _, may_be_best = best_f1.best_confidences(means["F1"][0], means["F1"][1], smoothed)

    def over_confidences(bounds: dict[str, Float64s]) -> dict[str, Printable]:
        """Widen the bounds of P, R and F1 to cover each confidence that may have the best F1."""
        kept = {m: b[:, may_be_best] if b.ndim == 2 else b for m, b in bounds.items()}
        return {m: Printable(float(b[0].min()), float(b[1].max())) for m, b in kept.items()}

    return Ranges(
        over_confidences(means),
        {name: over_confidences(bounds) for name, bounds in classes.items()},
        (*causes, "The saved coordinates and scores are rounded."),
    )


def _untied(fewest: Flags, most: Flags, scores: Float64s) -> tuple[Flags, Flags]:
    """Reorder true positives among scores saved as equal: last at worst, and first at best.

    Rounding hid their real order. ``fewest`` and ``most`` flag one class's true positives in the
    worst and in the best possible matching.
    """
    return fewest[np.lexsort((fewest, -scores))], most[np.lexsort((~most, -scores))]


def _ap_bounds(
    hits: dict[float, tuple[Flags, Flags]], to_find: int, protocol: Protocol
) -> dict[str, Float64s]:
    """Return the low and the high end of each AP of one class.

    ``hits`` has, for each IoU threshold, the flags of the true positives in the worst and in the
    best case that the saved files allow.
    """
    aps = {
        at: [
            float(average_precision(precision_recall(h, to_find, protocol), protocol)) for h in ends
        ]
        for at, ends in hits.items()
    }
    return {
        name: np.mean([aps[at] for at in metric.thresholds], axis=0)
        for name, metric in metrics_of(protocol).items()
    }


def _curve_bounds(hits: tuple[Flags, Flags], scores: Float64s, to_find: int) -> dict[str, Float64s]:
    """Return the low and the high end of one class's P, R and F1, at each confidence.

    ``hits`` flags the true positives in the worst and in the best case that the saved files allow.
    The ends also allow for the rounding of the saved scores.
    """
    first, last = (best_f1.rank_at(CONFIDENCES + e, scores) for e in (SCORE_ERROR, -SCORE_ERROR))
    ends = []
    for hit, extreme in zip(hits, (np.minimum, np.maximum), strict=True):
        curves = []
        for curve in best_f1.by_rank(hit, to_find):
            # A curve is straight between ranks, so its extremes lie on a rank or at an end.
            values = extreme(best_f1.read(curve, first), best_f1.read(curve, last))
            for i in np.flatnonzero(np.ceil(first) < last):
                passed = curve[int(np.ceil(first[i])) : int(last[i]) + 1]
                values[i] = extreme.reduce(passed, initial=values[i])
            curves.append(values)
        ends.append([*curves, best_f1.f1(*curves)])
    return dict(zip(("P", "R", "F1"), np.stack(ends, axis=1), strict=True))
