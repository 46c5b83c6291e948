"""The confusion matrix of YOLOv5 and Ultralytics, which has a matching of its own."""

from dataclasses import replace

import numpy as np

from refmap import steps
from refmap.conventions import Protocol
from refmap.kernel import matching
from refmap.kernel.arithmetic import constant
from refmap.kernel.dataset import Dataset, take
from refmap.kernel.pairs import Pairs, find_pairs
from refmap.kernel.ranking import rank
from refmap.protocols import yolo_protocol
from refmap.releases import Release
from refmap.steps.settings import release_of
from refmap.yolo_facts import ConfusionMatrix

IOU = 0.45


def confusion_matrix(
    dataset: Dataset, protocol: Protocol, confidence: float | None = None
) -> ConfusionMatrix | None:
    """Count confusions as the protocol's YOLO release does (:clause:`ultralytics.confusion`).

    :param confidence: the score that a detection must exceed; by default, the release's own.
    :return: ``None`` if the protocol names no release, or one whose matrix is not modelled.
    """
    rules = release_of(protocol)
    if not protocol.yolo_release or rules.confusion is None:
        return None
    is_rotated = protocol.shape == "polygon"
    dataset = steps.in_scope(dataset, protocol if is_rotated else replace(protocol, shape="box"))
    scores = dataset.detections.score
    if confidence is None:
        confidence, conf = _confidences(rules, dataset.yolo.conf, is_rotated)
        # A run saves only scores above its `conf`, though it may round one down to that.
        counts_in = scores >= confidence if confidence == conf else scores > confidence
    else:
        counts_in = scores > confidence
    truths, detections = dataset.truths, take(dataset.detections, counts_in)
    class_blind = replace(
        dataset,
        truths=replace(truths, label=np.zeros_like(truths.label)),
        detections=replace(detections, label=np.zeros_like(detections.label)),
    )
    pairs = _matches(class_blind, rules, yolo_protocol(rules, "obb" if is_rotated else ""))

    missed = np.delete(np.arange(len(truths)), pairs.truth)
    unmatched = np.delete(np.arange(len(detections)), pairs.detection)
    if rules.background != "all":
        image = detections.image[unmatched]
        is_counted = np.isin(image, truths.image[pairs.truth])
        if rules.background == "with a match or no objects":
            is_counted |= ~np.isin(image, truths.image)
        unmatched = unmatched[is_counted]

    counts = np.zeros((len(dataset.classes) + 1,) * 2, dtype=np.int64)
    np.add.at(counts, (detections.label[pairs.detection], truths.label[pairs.truth]), 1)
    np.add.at(counts[-1], truths.label[missed], 1)
    np.add.at(counts[:, -1], detections.label[unmatched], 1)
    return ConfusionMatrix(dataset.classes, counts.tolist(), confidence, IOU)


def _confidences(rules: Release, stated: float | None, is_rotated: bool) -> tuple[float, float]:
    """Return the score threshold of a YOLO release's confusion matrix, and the run's ``conf``.

    ``stated`` is the run's own ``conf``, or ``None`` for the default. A release may have a fixed
    threshold for the matrix, which Ultralytics overrides if the user has set ``conf``.
    """
    default = 0.01 if is_rotated else 0.001
    conf = default if stated is None else stated
    was_set = rules.tool == "ultralytics" and conf not in (0.001, default)
    if was_set or rules.confidence is None or (is_rotated and rules.rotated_at_conf):
        return conf, conf
    return rules.confidence, conf


def _matches(class_blind: Dataset, rules: Release, protocol: Protocol) -> Pairs:
    """Match detections with objects one to one, as a YOLO release's confusion matrix does.

    The release goes by score or by overlap. Every row of ``class_blind`` has one class, so that a
    detection can match an object of another, which is a confusion.
    """
    protocol = replace(protocol, threshold_test="above")
    least = constant(IOU, protocol.arithmetic)
    pairs = find_pairs(class_blind, np.arange(len(class_blind.detections)), least, protocol)
    pairs = pairs.at(matching.passes(pairs.overlap, least, protocol))
    if rules.confusion == "by score":
        ranking = rank(class_blind, protocol)
        roles = matching.assign_roles(class_blind, ranking, None, protocol)
        preferred = matching.by_preference(pairs, ranking, roles, protocol)
        chosen = matching.match(preferred, least, roles, protocol).truth
        return pairs.at(chosen[pairs.detection] == pairs.truth)
    # Each detection keeps its pair of greatest overlap, and then each object does.
    for side in ("detection", "truth"):
        pairs = pairs.at(np.lexsort((pairs.detection, pairs.truth, pairs.overlap))[::-1])
        pairs = pairs.at(np.unique(getattr(pairs, side), return_index=True)[1])
    return pairs
