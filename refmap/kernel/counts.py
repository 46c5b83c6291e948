"""AP and recall of many curves at once, from where their true positives stand.

Between two true positives precision only falls, so a curve is fixed by how many false positives
precede each true positive.
"""

from typing import Literal, NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.average import areas
from refmap.kernel.curve import Curve, positives
from refmap.kernel.dataset import Dataset, Indices
from refmap.kernel.matching import Matches, Outcome


class Counts(NamedTuple):
    """Curves laid end to end, such as one for each class (:clause:`curve.counts`)."""

    false_before: Indices  # for each true positive, the false positives of its curve before it
    true_positives: Indices  # for each curve
    false_positives: Indices
    to_find: Indices


def count(matches: Matches, dataset: Dataset, ranked: Indices, ends: Indices) -> Counts:
    """Each class's counts, where its part of ``ranked`` has an end (:clause:`curve.counts`)."""
    outcome = matches.outcome[ranked]
    true = np.flatnonzero(outcome == Outcome.TRUE_POSITIVE.value)
    false_so_far = np.zeros(len(ranked) + 1, dtype=np.int32)
    np.cumsum(outcome == Outcome.FALSE_POSITIVE.value, out=false_so_far[1:])
    edges = np.append(0, ends)
    true_positives, at_edges = np.diff(np.searchsorted(true, edges)), false_so_far[edges]
    false_before = false_so_far[true] - np.repeat(at_edges[:-1], true_positives)
    return Counts(false_before, true_positives, np.diff(at_edges), positives(matches, dataset))


def values(counts: Counts, kind: Literal["AP", "AR"], protocol: Protocol) -> Numbers:
    """Each curve's :clause:`average.ap` or :clause:`average.recall`; 0 with no true positive."""
    every = numbers(np.zeros(len(counts.to_find), dtype=int), protocol.arithmetic)
    curves = np.flatnonzero(counts.true_positives)
    found, to_find = counts.true_positives[curves], counts.to_find[curves]
    last_recall = numbers(found, protocol.arithmetic) / to_find
    if kind == "AR" or len(curves) == 0:
        every[curves] = last_recall
        return every
    so_far = np.arange(1, found.sum() + 1) - np.repeat(np.cumsum(found) - found, found)
    hits = numbers(so_far, protocol.arithmetic)
    points = Curve(hits / np.repeat(to_find, found), hits / (so_far + counts.false_before))
    detections = found + counts.false_positives[curves]
    ends = Curve(last_recall, numbers(found, protocol.arithmetic) / detections)
    every[curves] = areas(points, found, ends, protocol)
    return every
