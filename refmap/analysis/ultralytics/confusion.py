"""The confusion matrix of YOLOv5 and Ultralytics, which has a matching of its own."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.ultralytics.releases import Release
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel import matching
from refmap.kernel.arithmetic import constant, rounded_input
from refmap.kernel.dataset import Dataset, Indices, take
from refmap.kernel.pairs import Pairs, find_pairs
from refmap.kernel.ranking import rank
from refmap.protocols import PROTOCOLS

IOU = 0.45


class ConfusionMatrix(NamedTuple):
    """Counts by predicted class, then true class. The last row and column are the background."""

    classes: tuple[str, ...]
    counts: Indices
    confidence: float
    iou: float = IOU


def confusion_matrix(
    dataset: Dataset, release: Release, confidence: float | None = None
) -> ConfusionMatrix:
    """The matrix of :clause:`ultralytics.confusion`, by default at the release's confidence."""
    if release.confusion is None:
        raise InputError(
            f"the confusion matrix of {release.tool} {release.since} is not modelled, because it"
            " leaves out the images that have no detections; use that of a later release"
        )
    confidence = (release.confidence or 0.001) if confidence is None else confidence
    protocol = replace(PROTOCOLS[release.protocol].protocol, threshold_test="above")
    scores = rounded_input(dataset.detections.score, protocol.arithmetic)
    detections = take(dataset.detections, scores > constant(confidence, protocol.arithmetic))
    truths = dataset.truths
    class_blind = replace(
        dataset,
        truths=replace(truths, label=np.zeros_like(truths.label)),
        detections=replace(detections, label=np.zeros_like(detections.label)),
    )
    pairs = _pairs(class_blind, release, protocol)

    missed = np.delete(np.arange(len(truths)), pairs.truth)
    spare = np.delete(np.arange(len(detections)), pairs.detection)
    counted = np.isin(detections.image[spare], truths.image[pairs.truth])
    if release.background != "with a match":
        counted |= ~np.isin(detections.image[spare], truths.image) | (release.background == "all")

    counts = np.zeros((len(dataset.classes) + 1,) * 2, dtype=np.int64)
    np.add.at(counts, (detections.label[pairs.detection], truths.label[pairs.truth]), 1)
    np.add.at(counts[-1], truths.label[missed], 1)
    np.add.at(counts[:, -1], detections.label[spare[counted]], 1)
    return ConfusionMatrix(dataset.classes, counts, confidence)


def _pairs(dataset: Dataset, release: Release, protocol: Protocol) -> Pairs:
    """Which detection stands for which truth (:clause:`ultralytics.confusion`)."""
    least = constant(IOU, protocol.arithmetic)
    pairs = find_pairs(dataset, np.arange(len(dataset.detections)), least, protocol)
    pairs = pairs.at(matching.passes(pairs.overlap, least, protocol))
    if release.confusion == "by score":
        ranking = rank(dataset, protocol)
        roles = matching.assign_roles(dataset, ranking, None, protocol)
        preferred = matching.by_preference(pairs, ranking, roles, protocol)
        chosen = matching.match(preferred, least, roles, protocol).truth
        return pairs.at(chosen[pairs.detection] == pairs.truth)
    for field in ("detection", "truth"):
        pairs = pairs.at(np.lexsort((pairs.detection, pairs.truth, pairs.overlap))[::-1])
        pairs = pairs.at(np.unique(getattr(pairs, field), return_index=True)[1])
    return pairs
