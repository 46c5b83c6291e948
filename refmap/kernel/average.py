"""From a curve to one number, and from many numbers to their mean."""

import math
from collections.abc import Iterable

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, Numbers, recall_levels, whole
from refmap.kernel.curve import Curve, precision_envelope

LEVEL_COUNT = {"11-point": 11, "101-point": 101, "trapezoid": 101}


def average_precision(curve: Curve, protocol: Protocol) -> Number:
    """Integrate the envelope as the protocol does; no points give 0 (:clause:`average.ap`)."""
    if len(curve.recall) == 0:
        return whole(0, protocol.arithmetic)
    envelope = Curve(curve.recall, precision_envelope(curve.precision))
    if protocol.integration == "all-point":
        return total(area_terms(envelope, protocol), protocol)
    levels = levels_of(protocol)
    if protocol.integration == "trapezoid":
        heights = interpolated(envelope, levels, protocol)
        return total(np.diff(levels) * (heights[:-1] + heights[1:]) / 2, protocol)
    return total(sampled(envelope, levels, protocol), protocol) / len(levels)


def levels_of(protocol: Protocol) -> Numbers:
    """The recall levels of :clause:`average.11-point` and :clause:`average.101-point`."""
    count = LEVEL_COUNT[protocol.integration]
    return recall_levels(count, protocol.recall_grid, protocol.arithmetic)


def area_terms(envelope: Curve, protocol: Protocol) -> Numbers:
    """Each gain in recall times the envelope there (:clause:`average.all-point`).

    One more term is the area under the ramp (:clause:`average.ramp`), or 0.
    """
    recall, precision = envelope
    return np.append(
        np.diff(recall, prepend=0) * precision, ramp_area(recall[-1:], precision[-1:], protocol)
    )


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
