"""A class's AP as a sum that a reader can redo."""

from dataclasses import dataclass

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel import average
from refmap.kernel.arithmetic import Number, whole
from refmap.kernel.curve import Curve

RAMP = "average.ramp"


@dataclass(frozen=True, kw_only=True)
class Term:
    """One term of AP: ``value`` is ``weight`` times ``precision``.

    The term stands for recall from ``recall_from`` to ``recall_to``, which are equal for a sample.
    ``rank`` is the rank whose precision the envelope has there, or ``None`` off the curve's points.
    """

    recall_from: Number
    recall_to: Number
    weight: Number
    precision: Number
    value: Number
    rank: int | None
    clause: str


def ap_terms(curve: Curve, protocol: Protocol) -> tuple[Term, ...]:
    """List the terms whose sum is the AP of a raw curve (:clause:`explain.terms`)."""
    if len(curve.recall) == 0:
        return ()
    recall, precision = envelope = average.integrand(curve, protocol)
    peaks = np.flatnonzero(curve.precision == precision)
    source = np.append(peaks[np.searchsorted(peaks, np.arange(len(recall)))] + 1, 0)  # 0: no rank
    ramp_end = np.minimum(average.ramp_end(recall[-1:], protocol), recall[-1:] * 0 + 1)
    if protocol.integration in ("all-point", "linear"):  # a term for each rank, then the ramp
        starts, ends = np.append(recall[:1] * 0, recall), np.append(recall, ramp_end)
        on_ramp = (precision[-1] + average.beyond_the_curve(envelope, ramp_end, protocol)) / 2
        weights, heights, ranks = ends - starts, np.append(precision, on_ramp), source
        if protocol.integration == "linear":
            widths, mean_heights = average.trapezoids(envelope, protocol)
            weights, heights = np.append(widths, weights[-1]), np.append(mean_heights, on_ramp)
            ranks = np.zeros_like(source)
    elif protocol.integration == "trapezoid":
        levels = average.levels_of(protocol)
        starts, ends, line = (
            levels[:-1],
            levels[1:],
            average.interpolated(envelope, levels, protocol),
        )
        weights, heights, ranks = (
            ends - starts,
            (line[:-1] + line[1:]) / 2,
            np.zeros(len(ends), int),
        )
    else:
        starts = ends = average.levels_of(protocol)
        weights, heights = (
            np.full(len(ends), whole(1, protocol.arithmetic) / len(ends)),
            average.sampled(envelope, ends, protocol),
        )
        ranks = source[np.searchsorted(recall, ends)]
    on_curve = f"average.{protocol.integration}"
    columns = (column[weights > 0].tolist() for column in (starts, ends, weights, heights, ranks))
    return tuple(
        Term(
            recall_from=start,
            recall_to=end,
            weight=weight,
            precision=height,
            value=weight * height,
            rank=rank or None,
            clause=RAMP
            if recall[-1] < end and start <= ramp_end[0] and protocol.ramp
            else on_curve,
        )
        for start, end, weight, height, rank in zip(*columns, strict=True)
    )
