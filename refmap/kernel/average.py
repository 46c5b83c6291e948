"""Turning precision-recall curves into average precision, and many values into their mean."""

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
    """Integrate a raw curve as the protocol does; an empty one gives 0 (:clause:`average.ap`)."""
    if len(curve.recall) == 0:
        return whole(0, protocol.arithmetic)
    end = Curve(curve.recall[-1:], curve.precision[-1:])
    if protocol.integration == "linear":
        widths, heights = trapezoids(integrand(curve, protocol), protocol)
        return total(np.append(widths * heights, ramp_area(*end, protocol)), protocol)
    area = areas(curve, np.array([len(curve.recall)]), end, protocol)
    if protocol.integration == "trapezoid":
        area = np.append(area, under_slopes(curve, protocol))
    return total(area, protocol)


def integrand(curve: Curve, protocol: Protocol) -> Curve:
    """Give the curve that AP is taken of: the envelope, or the raw one (:clause:`average.raw`)."""
    return Curve(curve.recall, precision_envelope(curve.precision)) if protocol.envelope else curve


def trapezoids(curve: Curve, protocol: Protocol) -> tuple[Numbers, Numbers]:
    """Give the width and mean height of the trapezoid that ends at each point of a curve.

    See :clause:`average.linear`.
    """
    recall, precision = curve
    starts = {"one": (0, 1), "zero": (0, 0), "first-point": (recall[0], precision[0])}
    first_recall, first_precision = starts[protocol.curve_start]
    widths = recall - np.append(first_recall, recall[:-1])
    return widths, (precision + np.append(first_precision, precision[:-1])) / 2


def areas(points: Curve, lengths: Indices, ends: Curve, protocol: Protocol) -> Numbers:
    """Compute the AP of several curves that are laid end to end (:clause:`average.ap`).

    ``lengths`` has each curve's number of points, and ``ends`` its last point, where a ramp starts.
    AP is a sum, over the points, of their precision times a weight: the gain in recall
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
    terms = gain * (envelopes(points.precision, lengths) if protocol.envelope else points.precision)
    # Without its zeros, a curve's sum has the same bits whether or not it lists its misses.
    kept = np.flatnonzero(terms != 0)
    firsts = np.searchsorted(kept, starts)
    curves = np.flatnonzero(np.diff(firsts, append=len(kept)))
    area = ends.recall * 0
    area[curves] = np.add.reduceat(terms[kept], firsts[curves]) / total_weight
    return area + ramp_values(*ends, protocol) if protocol.ramp else area


def under_slopes(curve: Curve, protocol: Protocol) -> Numbers:
    """Give what each recall level adds to AP if a curve's points are joined by lines, not steps.

    See :clause:`average.trapezoid`. The correction is 0 for the envelope of a ranking, which falls
    only where recall stays the same.
    """
    envelope, levels = integrand(curve, protocol), levels_of(protocol)
    inside = levels[levels < curve.recall[-1]]
    steps = envelope.precision[np.searchsorted(curve.recall, inside, side="right")]
    weights = np.diff(cumulative_weights(protocol)[0])[: len(inside)]
    added: Numbers = (interpolated(envelope, inside, protocol) - steps) * weights
    return added


def levels_reached(recall: Numbers, protocol: Protocol) -> Indices:
    """Count the recall levels that each of these recalls has reached (:clause:`average.11-point`).

    From one true positive to the next the envelope is level, so :clause:`average.trapezoid` reads
    steps too. It differs in that a level on a step's edge belongs to the next step.
    """
    on_an_edge: Literal["left", "right"] = (
        "left" if protocol.integration == "trapezoid" else "right"
    )
    return np.searchsorted(levels_of(protocol), recall, side=on_an_edge)


def cumulative_weights(protocol: Protocol) -> tuple[Numbers, int]:
    """Give the weight in AP of the first 0, 1, 2, ... recall levels, and the divisor of the sum.

    Levels weigh the same (:clause:`average.101-point`), but the trapezoid rule halves both ends.
    """
    levels = levels_of(protocol)
    if protocol.integration != "trapezoid":
        return np.arange(len(levels) + 1), len(levels)
    return np.concatenate([levels[:1], (levels[:-1] + levels[1:]) / 2, levels[-1:]]), 1


def ramp_values(recall: Numbers, precision: Numbers, protocol: Protocol) -> Numbers:
    """Compute the AP that YOLO's ramp adds to each curve (:clause:`average.ramp`).

    The ramp is a straight line from a curve's last point down to precision 0. ``recall`` and
    ``precision`` hold that last point, for each curve.
    """
    if protocol.integration == "all-point":
        return ramp_area(recall, precision, protocol)
    levels, (weight, total_weight) = levels_of(protocol), cumulative_weights(protocol)
    heights = ramp_height(recall[:, np.newaxis], precision[:, np.newaxis], levels, protocol)
    beyond = np.arange(len(levels)) >= levels_reached(recall, protocol)[:, np.newaxis]
    added: Numbers = (heights * beyond * np.diff(weight)).sum(axis=1) / total_weight
    return added


def levels_of(protocol: Protocol) -> Numbers:
    """Give the recall levels of :clause:`average.11-point` or :clause:`average.101-point`."""
    count = LEVEL_COUNT[protocol.integration]
    return recall_levels(count, protocol.recall_grid, protocol.arithmetic)


def sampled(envelope: Curve, levels: Numbers, protocol: Protocol) -> Numbers:
    """Read a curve's precision at the first point that reaches each recall level.

    See :clause:`average.11-point` and :clause:`average.101-point`.
    """
    recall, precision = envelope
    reached = levels <= recall[-1]
    on_curve = precision[np.searchsorted(recall, levels[reached])]
    return np.append(on_curve, beyond_the_curve(envelope, levels[~reached], protocol))


def beyond_the_curve(envelope: Curve, levels: Numbers, protocol: Protocol) -> Numbers:
    """Give the precision at levels past a curve's last recall (:clause:`average.ramp`)."""
    return ramp_height(envelope.recall[-1:], envelope.precision[-1:], levels, protocol)


def ramp_end(recall: Numbers, protocol: Protocol) -> Numbers:
    """Find where precision falls to 0, after each last recall (:clause:`average.ramp`)."""
    if not protocol.ramp:
        return recall
    hundredth = whole(1, protocol.arithmetic) / 100
    return recall * 0 + 1 if protocol.ramp_end == "one" else recall + hundredth


def ramp_height(
    recall: Numbers, precision: Numbers, levels: Numbers, protocol: Protocol
) -> Numbers:
    """Give the height, at recall ``levels``, of ramps that start at ``recall`` and ``precision``.

    The three arrays are broadcast against each other (:clause:`average.ramp`).
    """
    end = ramp_end(recall, protocol)
    length = np.where(end > recall, end - recall, 1)
    height: Numbers = precision * np.maximum(end - levels, 0) / length
    return height


def ramp_area(recall: Numbers, precision: Numbers, protocol: Protocol) -> Numbers:
    """Measure the area under ramps from these points, up to recall 1 (:clause:`average.ramp`)."""
    end = np.minimum(ramp_end(recall, protocol), 1)
    area: Numbers = (end - recall) * (precision + ramp_height(recall, precision, end, protocol)) / 2
    return area


def interpolated(envelope: Curve, levels: Numbers, protocol: Protocol) -> Numbers:
    """Read the line from (0, 1) through a curve at each level (:clause:`average.trapezoid`)."""
    recall, precision = np.append(0, envelope.recall), np.append(1, envelope.precision)
    inside = levels < recall[-1]
    after = np.searchsorted(recall, levels[inside], side="right")
    before = after - 1
    slope = (precision[after] - precision[before]) / (recall[after] - recall[before])
    on_line = precision[before] + slope * (levels[inside] - recall[before])
    return np.append(on_line, beyond_the_curve(envelope, levels[~inside], protocol))


def mean(values: Iterable[Number | None], protocol: Protocol) -> Number | None:
    """Average the values that are defined; with none it is ``None`` (:clause:`average.mean`)."""
    defined = [value for value in values if value is not None]
    if not defined:
        return None
    return (sum(defined) if protocol.arithmetic == "exact" else math.fsum(defined)) / len(defined)


def total(terms: Numbers, protocol: Protocol) -> Number:
    """Sum an array to a Python float, or to a fraction if exact (:clause:`arithmetic.exact`)."""
    summed: Number = terms.sum()
    return summed if protocol.arithmetic == "exact" else float(summed)
