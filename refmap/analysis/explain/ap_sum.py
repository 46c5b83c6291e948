"""A class's AP as a sum that a reader can redo."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel import average
from refmap.kernel.arithmetic import Number, Numbers, whole
from refmap.kernel.curve import Curve
from refmap.kernel.dataset import Indices

RAMP = "average.ramp"


@dataclass(frozen=True, kw_only=True)
class Term:
    """One term of AP: ``value`` is ``weight`` times ``precision``.

    The term covers the recall from ``recall_from`` to ``recall_to``. In 11-point and 101-point AP,
    the two are equal, and are the recall level. ``rank`` is the rank of the detection that gives
    the term its precision, or ``None`` if no detection does.
    """

    recall_from: Number
    recall_to: Number
    weight: Number
    precision: Number
    value: Number
    rank: int | None
    clause: str


class _Columns(NamedTuple):
    """The terms of AP as arrays, with an entry for each term."""

    starts: Numbers
    ends: Numbers
    weights: Numbers
    heights: Numbers
    ranks: Indices  # where each height comes from, or 0 if from no single rank


def ap_terms(curve: Curve, protocol: Protocol) -> tuple[Term, ...]:
    """List the terms whose sum is the AP of a raw curve (:clause:`explain.terms`)."""
    if len(curve.recall) == 0:
        return ()
    envelope = average.integrand(curve, protocol)
    last_recall = envelope.recall[-1:]
    ramp_end = np.minimum(average.ramp_end(last_recall, protocol), last_recall * 0 + 1)
    # The envelope at a rank has the precision of the next rank at which the raw curve touches it.
    peaks = np.flatnonzero(curve.precision == envelope.precision)
    ranks = np.append(peaks[np.searchsorted(peaks, np.arange(len(curve.recall)))] + 1, 0)
    if protocol.integration in ("all-point", "linear"):
        columns = _by_rank(envelope, ramp_end, ranks, protocol)
    elif protocol.integration == "trapezoid":
        columns = _by_step_of_recall(envelope, protocol)
    else:
        columns = _by_sample(envelope, ranks, protocol)
    terms = []
    kept = (column[columns.weights > 0].tolist() for column in columns)
    for start, end, weight, height, rank in zip(*kept, strict=True):
        is_on_ramp = protocol.ramp and last_recall[0] < end and start <= ramp_end[0]
        terms.append(
            Term(
                recall_from=start,
                recall_to=end,
                weight=weight,
                precision=height,
                value=weight * height,
                rank=rank or None,
                clause=RAMP if is_on_ramp else f"average.{protocol.integration}",
            )
        )
    return tuple(terms)


def _by_rank(envelope: Curve, ramp_end: Numbers, ranks: Indices, protocol: Protocol) -> _Columns:
    """Split all-point or linear AP into a term for each rank, and a last one for the ramp."""
    recall, precision = envelope
    starts, ends = np.append(recall[:1] * 0, recall), np.append(recall, ramp_end)
    on_ramp = (precision[-1] + average.beyond_the_curve(envelope, ramp_end, protocol)) / 2
    if protocol.integration == "all-point":
        return _Columns(starts, ends, ends - starts, np.append(precision, on_ramp), ranks)
    widths, heights = average.trapezoids(envelope, protocol)
    widths, heights = np.append(widths, ends[-1] - starts[-1]), np.append(heights, on_ramp)
    return _Columns(starts, ends, widths, heights, np.zeros_like(ranks))


def _by_step_of_recall(envelope: Curve, protocol: Protocol) -> _Columns:
    """Split trapezoid AP into a term for each step from one recall level to the next."""
    levels = average.levels_of(protocol)
    starts, ends, line = levels[:-1], levels[1:], average.interpolated(envelope, levels, protocol)
    heights = (line[:-1] + line[1:]) / 2
    return _Columns(starts, ends, ends - starts, heights, np.zeros(len(ends), np.int64))


def _by_sample(envelope: Curve, ranks: Indices, protocol: Protocol) -> _Columns:
    """Split 11-point or 101-point AP into a term for each recall level."""
    levels = average.levels_of(protocol)
    weights = np.full(len(levels), whole(1, protocol.arithmetic) / len(levels))
    heights = average.sampled(envelope, levels, protocol)
    return _Columns(
        levels, levels, weights, heights, ranks[np.searchsorted(envelope.recall, levels)]
    )
