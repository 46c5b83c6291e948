"""Metrics that are no mean over classes: one curve for all classes, or a mean over images."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, numbers
from refmap.kernel.average import mean
from refmap.kernel.counts import Values, count_curves, is_defined
from refmap.kernel.dataset import Boxes, Dataset, Flags, Indices
from refmap.kernel.matching import Matches
from refmap.kernel.ranking import Ranking, ranked_within


def pooled_values(
    kind: Literal["AP", "AR"],
    decisions: Sequence[Matches],
    classes: Flags,
    scored: Flags,
    ranking: Ranking,
    dataset: Dataset,
    protocol: Protocol,
    values: Values,
) -> list[Number | None]:
    """Compute AP or recall at each IoU threshold, with classes pooled or images averaged.

    See :clause:`average.pooled-curve` and :clause:`average.over-images`. ``classes`` marks the
    classes that the metric takes in, and ``scored`` the detections within its max detections.
    """
    parts = len(dataset.images) if protocol.mean_over_images else 1
    curves_in_part = 1 if protocol.pooled_curve else int(classes.sum())
    if parts == 0 or not classes.any():
        return [None] * len(decisions)
    objects, detections = dataset.truths, dataset.detections
    to_find = curve_of(objects, dataset, protocol)[decisions[0].counted & classes[objects.label]]
    own, taken_in = curve_of(detections, dataset, protocol), classes[detections.label]
    # A curve with no object and no detection is 0 or undefined, so only the others are traced.
    curves = np.union1d(to_find, own[taken_in])
    positives = np.bincount(np.searchsorted(curves, to_find), minlength=len(curves))
    if (given := ranking.across_classes) is None:
        order = ranked_within(own, dataset, protocol)
    else:
        order = given[np.argsort(own[given], kind="stable")]
    order = order[(scored & taken_in)[order]]
    ends = np.searchsorted(own[order], curves, side="right")
    counts = count_curves(decisions, positives, order, ends)
    table = values(counts, kind, protocol).reshape(len(decisions), len(curves))

    kept = is_defined(positives, np.isin(curves, own[taken_in]), protocol)
    images = curves[kept] // len(dataset.classes)
    _, part, defined = np.unique(images, return_inverse=True, return_counts=True)
    sums = numbers(np.zeros((len(decisions), len(defined)), dtype=int), protocol.arithmetic)
    np.add.at(sums.T, part, table[:, kept].T)
    if protocol.class_without_truth != "zero":
        return [mean(row, protocol) for row in (sums / defined).tolist()]
    zeros = numbers(np.zeros(parts - len(defined), dtype=int), protocol.arithmetic).tolist()
    return [mean(row + zeros, protocol) for row in (sums / curves_in_part).tolist()]


def curve_of(boxes: Boxes, dataset: Dataset, protocol: Protocol) -> Indices:
    """Number the curve that each box belongs to (:clause:`average.pooled-curve`).

    The number is an image's index times the count of classes, plus a class's index. Whichever of
    the two the protocol pools is taken as 0.
    """
    pooled = np.zeros(len(boxes), dtype=np.int64)
    image = boxes.image.astype(np.int64) if protocol.mean_over_images else pooled
    return image * len(dataset.classes) + (pooled if protocol.pooled_curve else boxes.label)
