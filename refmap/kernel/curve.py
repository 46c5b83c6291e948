"""Precision and recall, down the ranking of one class."""

from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.dataset import Dataset, Flags, Indices
from refmap.kernel.matching import Matches, Outcome


class Curve(NamedTuple):
    """A precision-recall curve, with one point for each true or false positive in rank order."""

    recall: Numbers
    precision: Numbers


def positives(matches: Matches, dataset: Dataset) -> Indices:
    """Count each class's ground-truth objects that recall divides by: TP + FN.

    See :clause:`curve.counts`.
    """
    return np.bincount(dataset.truths.label[matches.counted], minlength=len(dataset.classes))


def hits(matches: Matches, ranked: Indices) -> Flags:
    """Flag ranked detections as true or false positives, leaving out the ignored ones.

    ``ranked`` lists rows of detections. The result is True for a true positive. See
    :clause:`curve.counts`.
    """
    outcome = matches.outcome[ranked]
    hit: Flags = outcome == Outcome.TRUE_POSITIVE.value
    counted: Flags = hit | (outcome == Outcome.FALSE_POSITIVE.value)
    return hit[counted]


def precision_recall(hit: Flags, truths_to_find: int, protocol: Protocol) -> Curve:
    """Compute the precision-recall curve of a ranking (:clause:`curve.precision-recall`).

    ``hit`` is True for each true positive and False for each false positive, best score first.
    After ``k`` detections, precision is ``TP / k`` and recall is ``TP / truths_to_find``.

    >>> precision_recall(np.array([True, False]), 4, Protocol())
    Curve(recall=array([0.25, 0.25]), precision=array([1. , 0.5]))
    """
    true_positives = numbers(np.cumsum(hit), protocol.arithmetic)
    detections_so_far = numbers(np.arange(1, len(hit) + 1), protocol.arithmetic)
    recall = rounded_recall(true_positives / truths_to_find, protocol)
    return Curve(recall, true_positives / detections_so_far)


def rounded_recall(recall: Numbers, protocol: Protocol) -> Numbers:
    """Round a curve's recalls to float32 if the protocol asks (:clause:`arithmetic.recall`).

    >>> rounded_recall(np.array([0.9]), Protocol(recall_arithmetic="float32")).tolist()
    [0.8999999761581421]
    """
    if protocol.recall_arithmetic == "float32" and protocol.arithmetic != "exact":
        return recall.astype(np.float32).astype(np.float64)
    return recall


def precision_envelope(precision: Numbers) -> Numbers:
    """Replace each precision by the best at that rank or any later one (:clause:`curve.envelope`).

    >>> precision_envelope(np.array([1, 0.5, 0.75])).tolist()
    [1.0, 0.75, 0.75]
    """
    return np.maximum.accumulate(precision[::-1])[::-1]


def envelopes(precision: Numbers, lengths: Indices) -> Numbers:
    """Compute the precision envelope of several curves of these lengths, laid end to end.

    See :clause:`curve.envelope`.
    """
    if precision.dtype == object:
        curves = np.split(precision, np.cumsum(lengths)[:-1])
        return np.concatenate([precision_envelope(curve) for curve in curves])
    # NumPy orders complex numbers by real part first, so no curve's maximum leaks into the next.
    keyed = np.repeat(-np.arange(len(lengths)), lengths) + 1j * precision
    return precision_envelope(keyed).imag
