"""Turning a precision-recall curve into average precision, and many values into their mean."""

from collections.abc import Iterable
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

from refmap.conventions import Protocol
from refmap.reference.arithmetic import Number, grid, ratio, zero
from refmap.reference.curve import Curve, Point, envelope
from refmap.reference.matching import Outcome


def average_precision(curve: Curve, protocol: Protocol) -> Number:
    """Integrate a raw curve as the protocol does; an empty one gives 0 (:clause:`average.ap`).

    Most protocols take the envelope first. The others integrate the raw precision
    (:clause:`average.raw`).
    """
    if not curve:
        return zero(protocol)
    integrate = {
        "all-point": all_point_ap,
        "11-point": eleven_point_ap,
        "101-point": hundred_and_one_point_ap,
        "trapezoid": trapezoid_ap,
        "linear": linear_ap,
    }[protocol.integration]
    return integrate(envelope(curve) if protocol.envelope else curve, protocol)


def all_point_ap(curve: Curve, protocol: Protocol) -> Number:
    """Sum each gain in recall times the precision after it (:clause:`average.all-point`)."""
    steps = pairwise([Point(recall=0, precision=1), *curve])
    area = sum((point.recall - before.recall) * point.precision for before, point in steps)
    return area + area_under_the_ramp(curve, protocol)


def interpolated_precision(curve: Curve, level: Number, protocol: Protocol) -> Number:
    """Read the precision of the first point that reaches a recall (:clause:`average.11-point`).

    On an envelope, that is the best precision at this recall or any higher one.
    """
    for point in curve:
        if point.recall >= level:
            return point.precision
    return past_the_curve(curve, level, protocol)


def eleven_point_ap(curve: Curve, protocol: Protocol) -> Number:
    """Average the precision at recall 0, 0.1, ..., 1 (:clause:`average.11-point`)."""
    return sum(interpolated_precision(curve, g, protocol) for g in levels(10, protocol)) / 11


def hundred_and_one_point_ap(curve: Curve, protocol: Protocol) -> Number:
    """Average the precision at recall 0, 0.01, ..., 1 (:clause:`average.101-point`)."""
    return sum(interpolated_precision(curve, g, protocol) for g in levels(100, protocol)) / 101


@lru_cache
def levels(steps: int, protocol: Protocol) -> list[Number]:
    """List the recall levels from 0 to 1, with the tool's rounding (:clause:`arithmetic.grids`)."""
    return grid([Fraction(i, steps) for i in range(steps + 1)], protocol.recall_grid, protocol)


def linear_precision(curve: Curve, level: Number, protocol: Protocol) -> Number:
    """Read the line from (0, 1) through every point at one recall (:clause:`average.trapezoid`)."""
    for before, after in pairwise([Point(recall=0, precision=1), *curve]):
        if after.recall > level:
            slope = (after.precision - before.precision) / (after.recall - before.recall)
            return before.precision + slope * (level - before.recall)
    return past_the_curve(curve, level, protocol)


def trapezoid_ap(curve: Curve, protocol: Protocol) -> Number:
    """Sample the curve at 101 recall levels, and sum trapezoids (:clause:`average.trapezoid`)."""
    samples = [Point(g, linear_precision(curve, g, protocol)) for g in levels(100, protocol)]
    return area_of_trapezoids(samples)


def linear_ap(curve: Curve, protocol: Protocol) -> Number:
    """Sum the trapezoids between the curve's own points (:clause:`average.linear`)."""
    start = {
        "one": Point(recall=0, precision=1),
        "zero": Point(recall=0, precision=0),
        "first-point": curve[0],
    }[protocol.curve_start]
    return area_of_trapezoids([start, *curve]) + area_under_the_ramp(curve, protocol)


def area_of_trapezoids(points: list[Point]) -> Number:
    """Measure the area under straight lines that join the points (:clause:`average.linear`)."""
    return sum((b.recall - a.recall) * (a.precision + b.precision) / 2 for a, b in pairwise(points))


def ramp_end(curve: Curve, protocol: Protocol) -> Number:
    """Find the recall at which precision has fallen to 0 (:clause:`average.ramp`).

    Without a ramp, precision drops to 0 at the curve's last recall.
    """
    if not protocol.ramp:
        return curve[-1].recall
    return 1 if protocol.ramp_end == "one" else curve[-1].recall + ratio(1, 100, protocol)


def past_the_curve(curve: Curve, level: Number, protocol: Protocol) -> Number:
    """Give the precision past the last recall: 0, or the ramp's height (:clause:`average.ramp`)."""
    last, end = curve[-1], ramp_end(curve, protocol)
    if level >= end:
        return zero(protocol)
    return last.precision * (end - level) / (end - last.recall)


def area_under_the_ramp(curve: Curve, protocol: Protocol) -> Number:
    """Measure what the ramp adds up to recall 1, which is 0 with none (:clause:`average.ramp`)."""
    end = min(ramp_end(curve, protocol), 1)
    return area_of_trapezoids([curve[-1], Point(end, past_the_curve(curve, end, protocol))])


def recall(outcomes: list[Outcome], positives: int, protocol: Protocol) -> Number:
    """Divide the true positives at any score by the objects to find (:clause:`average.recall`)."""
    return ratio(outcomes.count("true positive"), positives, protocol)


def mean(values: Iterable[Number | None]) -> Number | None:
    """Average the values that are defined; with none it is ``None`` (:clause:`average.mean`)."""
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None
