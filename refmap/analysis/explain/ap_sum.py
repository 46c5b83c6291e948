"""A class's AP as a sum that a reader can redo."""

from dataclasses import dataclass

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel import average
from refmap.kernel.arithmetic import Number, Numbers, whole
from refmap.kernel.curve import Curve, precision_envelope
from refmap.kernel.dataset import Indices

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
    """The terms whose sum is the AP of a curve (:clause:`explain.terms`)."""
    if len(curve.recall) == 0:
        return ()
    envelope = Curve(curve.recall, precision_envelope(curve.precision))
    if protocol.integration == "trapezoid":
        return _trapezoids(envelope, protocol)
    peaks = np.flatnonzero(curve.precision == envelope.precision)
    source = peaks[np.searchsorted(peaks, np.arange(len(curve.recall)))] + 1
    if protocol.integration == "all-point":
        return _areas(envelope, source, protocol)
    return _samples(envelope, source, protocol)


def _areas(envelope: Curve, source: Indices, protocol: Protocol) -> tuple[Term, ...]:
    """A rectangle for each gain in recall, and perhaps the ramp's triangle."""
    values = average.area_terms(envelope, protocol).tolist()
    recall, precision = envelope.recall.tolist(), envelope.precision.tolist()
    zero = recall[0] * 0  # in the protocol's arithmetic
    starts, ends = [zero, *recall], [*recall, zero + 1 if protocol.ramp else recall[-1]]
    heights, ranks = [*precision, precision[-1] / 2], [*source.tolist(), None]
    return tuple(
        Term(
            recall_from=start,
            recall_to=end,
            weight=end - start,
            precision=height,
            value=value,
            rank=rank,
            clause=RAMP if rank is None else "average.all-point",
        )
        for start, end, height, value, rank in zip(
            starts, ends, heights, values, ranks, strict=True
        )
        if end > start
    )


def _samples(envelope: Curve, source: Indices, protocol: Protocol) -> tuple[Term, ...]:
    """One term for each recall level."""
    levels = average.levels_of(protocol)
    heights = average.sampled(envelope, levels, protocol).tolist()
    ranks = [*source.tolist(), None]
    reached_at = np.searchsorted(envelope.recall, levels).tolist()
    weight = whole(1, protocol.arithmetic) / len(levels)
    return tuple(
        Term(
            recall_from=level,
            recall_to=level,
            weight=weight,
            precision=height,
            value=height / len(levels),
            rank=ranks[k],
            clause=_clause(level, envelope.recall, protocol),
        )
        for level, height, k in zip(levels.tolist(), heights, reached_at, strict=True)
    )


def _trapezoids(envelope: Curve, protocol: Protocol) -> tuple[Term, ...]:
    """One term between each two levels; its precision is the mean of the two heights."""
    levels = average.levels_of(protocol)
    heights = average.interpolated(envelope, levels, protocol)
    middles = ((heights[:-1] + heights[1:]) / 2).tolist()
    return tuple(
        Term(
            recall_from=start,
            recall_to=end,
            weight=end - start,
            precision=middle,
            value=(end - start) * middle,
            rank=None,
            clause=_clause(end, envelope.recall, protocol),
        )
        for start, end, middle in zip(levels.tolist(), levels[1:].tolist(), middles, strict=False)
    )


def _clause(level: Number, recall: Numbers, protocol: Protocol) -> str:
    return RAMP if protocol.ramp and level > recall[-1] else f"average.{protocol.integration}"
