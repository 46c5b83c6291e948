"""Precision and recall, down the ranking of one class."""

from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.dataset import Dataset, Flags, Indices
from refmap.kernel.matching import Matches, Outcome


class Curve(NamedTuple):
    """One point for each true or false positive, from first to last."""

    recall: Numbers
    precision: Numbers


def positives(matches: Matches, dataset: Dataset) -> Indices:
    """For each class, the truths that there are to find: TP + FN (:clause:`curve.counts`)."""
    return np.bincount(dataset.truths.label[matches.counted], minlength=len(dataset.classes))


def hits(matches: Matches, ranked: Indices) -> Flags:
    """True for a TP and false for an FP; the others are left out (:clause:`curve.counts`)."""
    outcome = matches.outcome[ranked]
    hit: Flags = outcome == Outcome.TRUE_POSITIVE.value
    counted: Flags = hit | (outcome == Outcome.FALSE_POSITIVE.value)
    return hit[counted]


def precision_recall(hit: Flags, truths_to_find: int, protocol: Protocol) -> Curve:
    """Hits so far, over all truths and over the rank (:clause:`curve.precision-recall`)."""
    true_positives = numbers(np.cumsum(hit), protocol.arithmetic)
    detections_so_far = numbers(np.arange(1, len(hit) + 1), protocol.arithmetic)
    return Curve(true_positives / truths_to_find, true_positives / detections_so_far)


def precision_envelope(precision: Numbers) -> Numbers:
    """The best precision at this rank or any later one (:clause:`curve.envelope`)."""
    return np.maximum.accumulate(precision[::-1])[::-1]


def envelopes(precision: Numbers, lengths: Indices) -> Numbers:
    """The envelope of each of several curves, laid end to end (:clause:`curve.envelope`)."""
    if precision.dtype == object:
        curves = np.split(precision, np.cumsum(lengths)[:-1])
        return np.concatenate([precision_envelope(curve) for curve in curves])
    # NumPy orders complex numbers by real part first, so no curve's maximum leaks into the next.
    keyed = np.repeat(-np.arange(len(lengths)), lengths) + 1j * precision
    return precision_envelope(keyed).imag
