"""AP and recall of many curves at once, from where their true positives stand.

Between two true positives precision only falls, so a curve is fixed by how many false positives
precede each true positive.
"""

from typing import Literal, NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Numbers, numbers
from refmap.kernel.average import levels_of, ramp_area, ramp_height
from refmap.kernel.curve import positives, precision_envelope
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
    false = np.flatnonzero(outcome == Outcome.FALSE_POSITIVE.value)
    edges = np.append(0, ends)
    true_positives, false_so_far = (
        np.diff(np.searchsorted(true, edges)),
        np.searchsorted(false, edges),
    )
    false_before = np.searchsorted(false, true) - np.repeat(false_so_far[:-1], true_positives)
    return Counts(false_before, true_positives, np.diff(false_so_far), positives(matches, dataset))


def values(counts: Counts, kind: Literal["AP", "AR"], protocol: Protocol) -> Numbers:
    """Each curve's AP (:clause:`average.ap`) or final recall; 0 if it has no true positive."""
    every = numbers(np.zeros(len(counts.to_find), dtype=int), protocol.arithmetic)
    curves = np.flatnonzero(counts.true_positives)
    found, to_find = counts.true_positives[curves], counts.to_find[curves]
    last_recall = numbers(found, protocol.arithmetic) / to_find
    if kind == "AR" or len(curves) == 0:
        every[curves] = last_recall
        return every
    starts = np.cumsum(found) - found
    so_far = np.arange(1, found.sum() + 1) - np.repeat(starts, found)
    true_positives = numbers(so_far, protocol.arithmetic)
    precision = envelopes(true_positives / (so_far + counts.false_before), found)
    if protocol.integration == "all-point":
        every[curves] = np.add.reduceat(precision, starts) / to_find
    else:
        reached = levels_reached(true_positives / np.repeat(to_find, found), protocol)
        weight, whole = cumulative_weights(protocol)
        gain = np.diff(weight[reached], prepend=weight[0])
        gain[starts] = weight[reached[starts]]
        every[curves] = np.add.reduceat(gain * precision, starts) / whole
    if protocol.ramp:
        last_precision = numbers(found, protocol.arithmetic) / (
            found + counts.false_positives[curves]
        )
        every[curves] += ramp_values(last_recall, last_precision, protocol)
    return every


def envelopes(precision: Numbers, lengths: Indices) -> Numbers:
    """The envelope of each of several curves, laid end to end (:clause:`curve.envelope`)."""
    if precision.dtype == object:
        curves = np.split(precision, np.cumsum(lengths)[:-1])
        return np.concatenate([precision_envelope(curve) for curve in curves])
    # NumPy orders complex numbers by real part first, so no curve's maximum leaks into the next.
    keyed = np.repeat(-np.arange(len(lengths)), lengths) + 1j * precision
    return precision_envelope(keyed).imag


def levels_reached(recall: Numbers, protocol: Protocol) -> Indices:
    """How many levels read their precision at or before each recall (:clause:`average.11-point`).

    From one true positive to the next the envelope is level, so :clause:`average.trapezoid` reads
    steps too. It differs in that a level on a step's edge belongs to the next step.
    """
    on_an_edge: Literal["left", "right"] = (
        "left" if protocol.integration == "trapezoid" else "right"
    )
    return np.searchsorted(levels_of(protocol), recall, side=on_an_edge)


def cumulative_weights(protocol: Protocol) -> tuple[Numbers, int]:
    """The weight of the first 0, 1, 2, ... levels, and of all (:clause:`average.101-point`)."""
    levels = levels_of(protocol)
    if protocol.integration != "trapezoid":
        return np.arange(len(levels) + 1), len(levels)
    return np.concatenate([levels[:1], (levels[:-1] + levels[1:]) / 2, levels[-1:]]), 1


def ramp_values(recall: Numbers, precision: Numbers, protocol: Protocol) -> Numbers:
    """What the ramp adds to the AP of curves that end at these points (:clause:`average.ramp`)."""
    if protocol.integration == "all-point":
        return ramp_area(recall, precision, protocol)
    levels, (weight, whole) = levels_of(protocol), cumulative_weights(protocol)
    heights = ramp_height(recall[:, np.newaxis], precision[:, np.newaxis], levels, protocol)
    beyond = np.arange(len(levels)) >= levels_reached(recall, protocol)[:, np.newaxis]
    added: Numbers = (heights * beyond * np.diff(weight)).sum(axis=1) / whole
    return added
