"""AP and recall of many curves at once, from where their true positives stand.

Between two true positives precision only falls, so a curve is fixed by how many false positives
precede each true positive.
"""

from typing import Literal, NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.average import average_precision
from refmap.kernel.curve import precision_recall
from refmap.kernel.dataset import Indices


class Counts(NamedTuple):
    """Curves laid end to end, such as one for each class (:clause:`curve.counts`)."""

    false_before: Indices  # for each true positive, the false positives of its curve before it
    true_positives: Indices  # for each curve
    false_positives: Indices
    to_find: Indices


def values(counts: Counts, kind: Literal["AP", "AR"], protocol: Protocol) -> Numbers:
    """Each curve's AP (:clause:`average.ap`) or final recall; 0 if it has no true positive."""
    every = numbers(np.zeros(len(counts.to_find), dtype=int), protocol.arithmetic)
    befores = np.split(counts.false_before, np.cumsum(counts.true_positives))
    for k in np.flatnonzero(counts.true_positives):
        hit = np.zeros(counts.true_positives[k] + counts.false_positives[k], dtype=bool)
        hit[befores[k] + np.arange(len(befores[k]))] = True
        curve = precision_recall(hit, int(counts.to_find[k]), protocol)
        every[k] = curve.recall[-1] if kind == "AR" else average_precision(curve, protocol)
    return every
