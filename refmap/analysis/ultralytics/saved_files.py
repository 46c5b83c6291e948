"""The range of each number that a YOLO run can have printed, given the files that it saved."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from refmap.analysis.ultralytics import best_f1
from refmap.analysis.ultralytics.best_f1 import CONFIDENCES
from refmap.analysis.ultralytics.frame import as_scored, image_sizes, possible_edges
from refmap.analysis.ultralytics.possible_hits import candidates, possible_hits
from refmap.analysis.ultralytics.releases import Release
from refmap.conventions import Protocol
from refmap.kernel.average import average_precision
from refmap.kernel.curve import precision_recall
from refmap.kernel.dataset import Dataset, Doubles, Flags
from refmap.kernel.evaluate import evaluate, in_scope, metrics_of
from refmap.kernel.matching import Outcome
from refmap.kernel.ranking import by_class, rank

SCORE_ERROR = 5.1e-6  # half of the fifth decimal, and the step of a single


class Printable(NamedTuple):
    """No run that saved these files printed a value outside this."""

    low: float
    high: float


class Ranges(NamedTuple):
    """A range for ``AP``, ``AP50``, ``AP75``, ``P``, ``R`` and ``F1``, and why it has a width."""

    metrics: dict[str, Printable]
    per_class: dict[str, dict[str, Printable]]  # the classes that have a truth
    causes: tuple[str, ...]


def ranges(
    dataset: Dataset,
    protocol: Protocol,
    release: Release,
    imgsz: int = 640,
    *,
    ap50_fits: Collection[str] = (),
) -> Ranges:
    """Bounds over all runs that could have saved these files (:clause:`ultralytics.ranges`).

    ``ap50_fits`` names the classes whose printed AP50 the files give. Their hits at the lowest
    threshold are taken as known; if all are, P and R have only the doubt of the rounded scores.
    """
    dataset = in_scope(dataset, protocol)
    ranking, lowest = rank(dataset, protocol), protocol.thresholds[0]
    detections, truths = possible_edges(dataset, release, imgsz)
    pairs = candidates(dataset, ranking.order, detections, truths, protocol)
    count = len(dataset.detections)
    hits = {at: possible_hits(pairs, count, at, protocol) for at in protocol.thresholds}
    if ap50_fits:
        scored = evaluate(as_scored(dataset, release, imgsz), protocol, only=["AP"])
        known = scored.matches["", lowest].outcome == Outcome.TRUE_POSITIVE
        fits = np.array([name in ap50_fits for name in dataset.classes])[dataset.detections.label]
        for end in hits[lowest]:
            end[fits] = known[fits]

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
    _, may_be_best = best_f1.best_confidences(means["F1"][0], means["F1"][1], release.smooths_f1)

    def over_confidences(bounds: dict[str, Doubles]) -> dict[str, Printable]:
        kept = {m: b[:, may_be_best] if b.ndim == 2 else b for m, b in bounds.items()}
        return {m: Printable(float(b[0].min()), float(b[1].max())) for m, b in kept.items()}

    return Ranges(
        over_confidences(means),
        {name: over_confidences(bounds) for name, bounds in classes.items()},
        _causes(dataset, release, int(np.isinf(detections.outer).any(axis=1).sum())),
    )


def _untied(fewest: Flags, most: Flags, scores: Doubles) -> tuple[Flags, Flags]:
    """Among scores that were saved as equal, the hits come last at worst and first at best."""
    return fewest[np.lexsort((fewest, -scores))], most[np.lexsort((~most, -scores))]


def _ap_bounds(
    hits: dict[float, tuple[Flags, Flags]], to_find: int, protocol: Protocol
) -> dict[str, Doubles]:
    """The low and the high end of each AP of one class."""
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


def _curve_bounds(hits: tuple[Flags, Flags], scores: Doubles, to_find: int) -> dict[str, Doubles]:
    """The low and the high end of one class's P, R and F1, at each confidence."""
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


def _causes(dataset: Dataset, release: Release, on_the_border: int) -> tuple[str, ...]:
    """What the files lose, the weightiest first."""
    causes = []
    if on_the_border:
        causes.append(
            "Ultralytics from 8.3.168 on matches boxes before it clips them to the image, and saves"
            f" them clipped: {on_the_border:,} of {len(dataset.detections):,} lie on a border."
        )
    if np.isnan(image_sizes(dataset)).any() and not release.scales_each_axis:
        causes.append(
            "Labels move by up to a pixel in the network's resized frame; the sizes of the"
            " images (--image-sizes) would tell by how much."
        )
    return (*causes, "The saved boxes and scores are rounded.")
