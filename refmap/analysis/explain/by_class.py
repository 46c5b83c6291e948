"""For each class: how it goes wrong, and in which images."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from refmap.analysis.explain.decisions import Decisions, TruthOutcome, truth_outcomes
from refmap.analysis.explain.errors import NO_ERROR, ErrorKind, SortedErrors
from refmap.kernel.arithmetic import rounded_input
from refmap.kernel.dataset import Flags, group
from refmap.kernel.matching import NO_TRUTH, Outcome


class BadImage(NamedTuple):
    """One class's errors in one image."""

    image: int
    missed: int  # objects that no detection found, at any score
    false: int  # false positives that score as high as a true positive


def costly_false_positives(decided: Decisions) -> Flags:
    """Mark the false positives that score as high as some true positive of their class.

    The HTML report counts and draws these in a class's worst images. Those that score lower seldom
    lower AP, though they do under a protocol such as YOLOv5's, which extends the curve from its
    last point. In a class with no true positive, all are marked.
    """
    dataset, outcome = decided.result.dataset, decided.matches.outcome
    score = rounded_input(dataset.detections.score, decided.result.protocol.arithmetic)
    label, true = dataset.detections.label, outcome == Outcome.TRUE_POSITIVE.value
    lowest = np.full(len(dataset.classes), np.inf)
    np.minimum.at(lowest, label[true], score[true])
    high = (score >= lowest[label]) | np.isinf(lowest)[label]
    return np.asarray(high & (outcome == Outcome.FALSE_POSITIVE.value))


def worst_images(decided: Decisions, most: int) -> list[list[BadImage]]:
    """List for each class the ``most`` images with most errors (:clause:`errors.worst-images`)."""
    dataset, classes = decided.result.dataset, len(decided.result.dataset.classes)
    missed = group(dataset.truths, dataset)[truth_outcomes(decided) == TruthOutcome.MISSED]
    false = group(dataset.detections, dataset)[costly_false_positives(decided)]
    groups, which, errors = np.unique(
        np.append(missed, false), return_inverse=True, return_counts=True
    )
    misses = np.bincount(which[: len(missed)], minlength=len(groups))
    order = np.lexsort([groups, -misses, -errors, groups % classes])
    label = groups[order] % classes
    order = order[np.arange(len(order)) - np.searchsorted(label, label) < most]
    worst: list[list[BadImage]] = [[] for _ in dataset.classes]
    for key, count, total in zip(
        *(c[order].tolist() for c in (groups, misses, errors)), strict=True
    ):
        worst[key % classes].append(BadImage(key // classes, count, total - count))
    return worst


def class_errors(decided: Decisions, found: SortedErrors) -> Counter[tuple[int, int]]:
    """Count the detections that have the wrong class, by predicted and then true label."""
    dataset, rows = decided.result.dataset, found.kind == ErrorKind.CLASS.value
    true = dataset.truths.label[found.target[rows]]
    return Counter(zip(dataset.detections.label[rows].tolist(), true.tolist(), strict=True))


def lost_to_other_classes(decided: Decisions, found: SortedErrors) -> Counter[tuple[int, int]]:
    """Count the unfound objects detected as another class, by predicted and then true label.

    Of the detections with a wrong class, only those count that would find an object if their class
    were fixed.
    """
    kind = np.where(found.claim == NO_TRUTH, NO_ERROR, found.kind).astype(np.int8)
    return class_errors(decided, found._replace(kind=kind))
