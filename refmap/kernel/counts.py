"""AP and recall of many curves at once, from where their true positives stand.

Between two true positives precision only falls, so a curve is fixed by how many false positives
precede each true positive.
"""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.average import areas, average_precision
from refmap.kernel.curve import Curve, positives, precision_recall, rounded_recall
from refmap.kernel.dataset import Dataset, Flags, Indices
from refmap.kernel.matching import Matches, Outcome


class Counts(NamedTuple):
    """Curves laid end to end, such as one for each class (:clause:`curve.counts`)."""

    false_before: Indices  # for each true positive, the false positives of its curve before it
    true_positives: Indices  # for each curve
    false_positives: Indices
    to_find: Indices


Values: TypeAlias = Callable[[Counts, Literal["AP", "AR"], Protocol], Numbers]  # as `values` is


def count(decisions: Sequence[Matches], dataset: Dataset, ranked: Indices, ends: Indices) -> Counts:
    """Count each class's curve at each threshold of one area range (:clause:`curve.counts`).

    ``ends`` has the end of each class's part of ``ranked``.
    """
    return count_curves(decisions, positives(decisions[0], dataset), ranked, ends)


def count_curves(
    decisions: Sequence[Matches], to_find: Indices, ranked: Indices, ends: Indices
) -> Counts:
    """Count true and false positives along several curves, at each threshold's ``decisions``.

    ``ranked`` lists the detections curve by curve, ``ends`` has the end of each curve in it, and
    ``to_find`` each curve's objects (:clause:`curve.counts`). Most detections have one outcome at
    every threshold and are no true positive, so those are counted once.

    ``decisions`` has the matches of each IoU threshold. In the result, the curves of one threshold
    follow those of the one before.
    """
    first, edges = decisions[0].outcome, np.append(0, ends)
    in_play = first == Outcome.TRUE_POSITIVE.value
    for matches in decisions[1:]:
        in_play |= matches.outcome != first
    places = np.flatnonzero(in_play[ranked])
    missed = running_count(((first == Outcome.FALSE_POSITIVE.value) & ~in_play)[ranked])
    rows, cuts = ranked[places], np.searchsorted(places, edges)
    # From here on the thresholds lie end to end, and so do their curves.
    outcome = np.concatenate([matches.outcome[rows] for matches in decisions])
    true = np.flatnonzero(outcome == Outcome.TRUE_POSITIVE.value)
    false = running_count(outcome == Outcome.FALSE_POSITIVE.value)
    cuts = cuts + len(rows) * np.arange(len(decisions))[:, np.newaxis]
    true_positives, at_edges = (
        np.diff(np.searchsorted(true, cuts)).ravel(),
        missed[edges] + false[cuts],
    )
    false_before = np.tile(missed[places], len(decisions))[true] + false[true]
    return Counts(
        false_before - np.repeat(at_edges[:, :-1].ravel(), true_positives),
        true_positives,
        np.diff(at_edges).ravel(),
        np.tile(to_find, len(decisions)),
    )


def is_defined(to_find: Indices, detected: Flags, protocol: Protocol) -> Flags:
    """Mark the curves that have a value, and so enter the mean (:clause:`evaluate.undefined`).

    For each curve, ``to_find`` counts its objects and ``detected`` says whether it has a detection.
    """
    if protocol.class_without_truth == "zero":
        return np.ones(len(to_find), dtype=bool)
    if protocol.class_without_truth == "zero-if-detected":
        return (to_find > 0) | detected
    return to_find > 0


def detected_classes(dataset: Dataset) -> Flags:
    """Mark the classes that have at least one detection (:clause:`evaluate.undefined`)."""
    return np.bincount(dataset.detections.label, minlength=len(dataset.classes)) > 0


def running_count(counts: Flags | Indices) -> Indices:
    """Add up the flags or the counts before each row; a last entry adds up all of them.

    See :clause:`curve.counts`.
    """
    so_far = np.zeros(len(counts) + 1, dtype=np.int32)
    np.cumsum(counts.astype(np.int32), out=so_far[1:])  # in place, it would hold up other threads
    return so_far


def values(counts: Counts, kind: Literal["AP", "AR"], protocol: Protocol) -> Numbers:
    """Compute each curve's AP (:clause:`average.ap`) or recall (:clause:`average.recall`).

    A curve with no true positive gets 0.
    """
    every = numbers(np.zeros(len(counts.to_find), dtype=int), protocol.arithmetic)
    curves = np.flatnonzero(counts.true_positives)
    found, to_find = counts.true_positives[curves], counts.to_find[curves]
    last_recall = numbers(found, protocol.arithmetic) / to_find
    if kind == "AR" or len(curves) == 0:
        every[curves] = last_recall
        return every
    so_far = np.arange(1, found.sum() + 1) - np.repeat(np.cumsum(found) - found, found)
    if not protocol.envelope or protocol.integration == "linear":
        # These also read the points of false positives, so each curve is traced in full.
        ranks = np.split(so_far + counts.false_before, np.cumsum(found)[:-1])
        for curve, true_ranks in zip(curves, ranks, strict=True):
            hit = np.zeros(len(true_ranks) + counts.false_positives[curve], dtype=bool)
            hit[true_ranks - 1] = True
            traced = precision_recall(hit, int(counts.to_find[curve]), protocol)
            every[curve] = average_precision(traced, protocol)
        return every
    hits = numbers(so_far, protocol.arithmetic)
    recall = rounded_recall(hits / np.repeat(to_find, found), protocol)
    points = Curve(recall, hits / (so_far + counts.false_before))
    detections = found + counts.false_positives[curves]
    last_precision = numbers(found, protocol.arithmetic) / detections
    ends = Curve(rounded_recall(last_recall, protocol), last_precision)
    every[curves] = areas(points, found, ends, protocol)
    return every
