"""From a curve to one number, and from many numbers to their mean."""

import math
from collections.abc import Iterable
from typing import Literal

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, Numbers, recall_levels, whole
from refmap.kernel.curve import Curve, envelopes, precision_envelope
from refmap.kernel.dataset import Indices

LEVEL_COUNT = {"11-point": 11, "101-point": 101, "trapezoid": 101}


def average_precision(curve: Curve, protocol: Protocol) -> Number:
    """Integrate the envelope as the protocol does; no points give 0 (:clause:`average.ap`)."""
    if len(curve.recall) == 0:
        return whole(0, protocol.arithmetic)
    end = Curve(curve.recall[-1:], curve.precision[-1:])
    area = areas(curve, np.array([len(curve.recall)]), end, protocol)
    if protocol.integration == "trapezoid":
        area = np.append(area, under_slopes(curve, protocol))
    return total(area, protocol)


def areas(points: Curve, lengths: Indices, ends: Curve, protocol: Protocol) -> Numbers:
    """The AP of curves laid end to end, which have these last points (:clause:`average.ap`).

    Each kind of AP is a sum over the points of the envelope times a weight: the gain in recall
    (:clause:`average.all-point`), or the weight of the levels that read their precision there.
    """
    if protocol.integration == "all-point":
        so_far, total_weight = points.recall, 1
    else:
        weights, total_weight = cumulative_weights(protocol)
        so_far = weights[levels_reached(points.recall, protocol)]
    starts = np.cumsum(lengths) - lengths
    gain = np.diff(so_far, prepend=so_far[:1])
    gain[starts] = so_far[starts]
    terms = gain * envelopes(points.precision, lengths)
    # Without its zeros, a curve's sum has the same bits whether or not it lists its misses.
    kept = np.flatnonzero(terms != 0)
    firsts = np.searchsorted(kept, starts)
    curves = np.flatnonzero(np.diff(firsts, append=len(kept)))
    area = ends.recall * 0
    area[curves] = np.add.reduceat(terms[kept], firsts[curves]) / total_weight
    return area + ramp_values(*ends, protocol) if protocol.ramp else area


def under_slopes(curve: Curve, protocol: Protocol) -> Numbers:
    """What straight lines add to steps, at each level (:clause:`average.trapezoid`).

    It is nothing for a curve that comes from a ranking, whose envelope falls only at equal recall.
    """
    envelope, levels = Curve(curve.recall, precision_envelope(curve.precision)), levels_of(protocol)
    inside = levels[levels < curve.recall[-1]]
    steps = envelope.precision[np.searchsorted(curve.recall, inside, side="right")]
    weights = np.diff(cumulative_weights(protocol)[0])[: len(inside)]
    added: Numbers = (interpolated(envelope, inside, protocol) - steps) * weights
    return added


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
    levels, (weight, total_weight) = levels_of(protocol), cumulative_weights(protocol)
    heights = ramp_height(recall[:, np.newaxis], precision[:, np.newaxis], levels, protocol)
    beyond = np.arange(len(levels)) >= levels_reached(recall, protocol)[:, np.newaxis]
    added: Numbers = (heights * beyond * np.diff(weight)).sum(axis=1) / total_weight
    return added


def levels_of(protocol: Protocol) -> Numbers:
    """The recall levels of :clause:`average.11-point` and :clause:`average.101-point`."""
    count = LEVEL_COUNT[protocol.integration]
    return recall_levels(count, protocol.recall_grid, protocol.arithmetic)


def sampled(envelope: Curve, levels: Numbers, protocol: Protocol) -> Numbers:
    """The envelope where recall first reaches each level.

    See :clause:`average.11-point` and :clause:`average.101-point`.
    """
    recall, precision = envelope
    reached = levels <= recall[-1]
    on_curve = precision[np.searchsorted(recall, levels[reached])]
    return np.append(on_curve, beyond_the_curve(envelope, levels[~reached], protocol))


def beyond_the_curve(envelope: Curve, levels: Numbers, protocol: Protocol) -> Numbers:
    """Precision past the last recall of one curve (:clause:`average.ramp`)."""
    return ramp_height(envelope.recall[-1:], envelope.precision[-1:], levels, protocol)


def ramp_end(recall: Numbers, protocol: Protocol) -> Numbers:
    """For each last recall, where precision has fallen to 0 (:clause:`average.ramp`)."""
    if not protocol.ramp:
        return recall
    hundredth = whole(1, protocol.arithmetic) / 100
    return recall * 0 + 1 if protocol.ramp_end == "one" else recall + hundredth


def ramp_height(
    recall: Numbers, precision: Numbers, levels: Numbers, protocol: Protocol
) -> Numbers:
    """Precision at levels past curves' last points; it broadcasts (:clause:`average.ramp`)."""
    end = ramp_end(recall, protocol)
    length = np.where(end > recall, end - recall, 1)
    height: Numbers = precision * np.maximum(end - levels, 0) / length
    return height


def ramp_area(recall: Numbers, precision: Numbers, protocol: Protocol) -> Numbers:
    """The area under the ramp from each last point, up to recall 1 (:clause:`average.ramp`)."""
    end = np.minimum(ramp_end(recall, protocol), 1)
    area: Numbers = (end - recall) * (precision + ramp_height(recall, precision, end, protocol)) / 2
    return area


def interpolated(envelope: Curve, levels: Numbers, protocol: Protocol) -> Numbers:
    """Heights of the line from (0, 1) through the envelope (:clause:`average.trapezoid`)."""
    recall, precision = np.append(0, envelope.recall), np.append(1, envelope.precision)
    inside = levels < recall[-1]
    after = np.searchsorted(recall, levels[inside], side="right")
    before = after - 1
    slope = (precision[after] - precision[before]) / (recall[after] - recall[before])
    on_line = precision[before] + slope * (levels[inside] - recall[before])
    return np.append(on_line, beyond_the_curve(envelope, levels[~inside], protocol))


def mean(values: Iterable[Number | None], protocol: Protocol) -> Number | None:
    """The mean of the values that are defined, if any is (:clause:`average.mean`)."""
    defined = [value for value in values if value is not None]
    if not defined:
        return None
    return (sum(defined) if protocol.arithmetic == "exact" else math.fsum(defined)) / len(defined)


def total(terms: Numbers, protocol: Protocol) -> Number:
    """A sum, as a Python float or if exact a fraction (:clause:`arithmetic.exact`)."""
    summed: Number = terms.sum()
    return summed if protocol.arithmetic == "exact" else float(summed)
