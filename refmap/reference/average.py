"""From a curve to one number, and from many numbers to their mean."""

from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, grid, ratio, zero
from refmap.reference.curve import Curve, Point, envelope
from refmap.reference.matching import Outcome


def average_precision(curve: Curve, protocol: Protocol) -> Number:
    """The area under the envelope, as the protocol takes it (:clause:`average.ap`)."""
    if not curve:
        return zero(protocol)
    integrate = {
        "all-point": all_point_ap,
        "11-point": eleven_point_ap,
        "101-point": hundred_and_one_point_ap,
        "trapezoid": trapezoid_ap,
    }[protocol.integration]
    return integrate(envelope(curve), protocol)


def all_point_ap(curve: Curve, protocol: Protocol) -> Number:
    """Each gain in recall times the envelope there (:clause:`average.all-point`)."""
    steps = pairwise([Point(recall=0, precision=1), *curve])
    area = sum((point.recall - before.recall) * point.precision for before, point in steps)
    last, end = curve[-1], min(ramp_end(curve, protocol), 1)
    mean_height = (last.precision + past_the_curve(curve, end, protocol)) / 2
    return area + (end - last.recall) * mean_height


def interpolated_precision(curve: Curve, level: Number, protocol: Protocol) -> Number:
    """The envelope where recall first reaches the level (:clause:`average.11-point`)."""
    for point in curve:
        if point.recall >= level:
            return point.precision
    return past_the_curve(curve, level, protocol)


def eleven_point_ap(curve: Curve, protocol: Protocol) -> Number:
    """The mean precision at recall 0, 0.1, ..., 1 (:clause:`average.11-point`)."""
    return sum(interpolated_precision(curve, g, protocol) for g in levels(10, protocol)) / 11


def hundred_and_one_point_ap(curve: Curve, protocol: Protocol) -> Number:
    """The mean precision at recall 0, 0.01, ..., 1 (:clause:`average.101-point`)."""
    return sum(interpolated_precision(curve, g, protocol) for g in levels(100, protocol)) / 101


@lru_cache
def levels(steps: int, protocol: Protocol) -> list[Number]:
    """Recall levels from 0 to 1, as the tool computes them (:clause:`arithmetic.grids`)."""
    return grid([Fraction(i, steps) for i in range(steps + 1)], protocol.recall_grid, protocol)


def linear_precision(curve: Curve, level: Number, protocol: Protocol) -> Number:
    """The height of a line from (0, 1) through each point (:clause:`average.trapezoid`)."""
    for before, after in pairwise([Point(recall=0, precision=1), *curve]):
        if after.recall > level:
            slope = (after.precision - before.precision) / (after.recall - before.recall)
            return before.precision + slope * (level - before.recall)
    return past_the_curve(curve, level, protocol)


def trapezoid_ap(curve: Curve, protocol: Protocol) -> Number:
    """The trapezoid rule over 101 levels (:clause:`average.trapezoid`)."""
    points = [Point(g, linear_precision(curve, g, protocol)) for g in levels(100, protocol)]
    return sum((b.recall - a.recall) * (a.precision + b.precision) / 2 for a, b in pairwise(points))


def ramp_end(curve: Curve, protocol: Protocol) -> Number:
    """The recall at which precision has fallen to 0 (:clause:`average.ramp`)."""
    if not protocol.ramp:
        return curve[-1].recall
    return 1 if protocol.ramp_end == "one" else curve[-1].recall + ratio(1, 100, protocol)


def past_the_curve(curve: Curve, level: Number, protocol: Protocol) -> Number:
    """Precision from the last recall on: 0, or on the ramp's line (:clause:`average.ramp`)."""
    last, end = curve[-1], ramp_end(curve, protocol)
    if level >= end:
        return zero(protocol)
    return last.precision * (end - level) / (end - last.recall)


def recall(outcomes: list[Outcome], truths: int, protocol: Protocol) -> Number:
    """The share of the truths that is found at any score (:clause:`average.recall`)."""
    return ratio(outcomes.count("true positive"), truths, protocol)


def mean(values: Iterable[Number | None]) -> Number | None:
    """The mean of the values that are defined, if any is (:clause:`average.mean`)."""
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None
