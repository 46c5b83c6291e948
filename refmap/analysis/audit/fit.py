"""Which values could have been printed as a claim, and how many other claims they would fit."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple, TypeAlias

from refmap.formats.logs.claims import COUNTS, Claim

FitKind: TypeAlias = Literal["rounded", "truncated", "tie-order", "saved-files"]
Span: TypeAlias = tuple[float, float]

DOUBLE_NOISE = 1e-12  # two correct programs differ by this much, through the order of their sums
SINGLE_NOISE = 2e-7  # and by this much where one of them sums or returns singles


class Reading(NamedTuple):
    """The value of one metric, held against one claim. ``fit`` is ``None`` if it misses."""

    metric: str
    value: float | None
    fit: FitKind | None


def fit(claim: Claim, value: float | None, noise: float = DOUBLE_NOISE) -> FitKind | None:
    """How ``value`` becomes the claim when it is printed, if it does."""
    if value is None or claim.value is None:
        return "rounded" if value is claim.value else None
    excess = value - claim.value
    if abs(excess) <= _rounding(claim, noise):
        return "rounded"
    return (
        "truncated" if claim.may_be_truncated and 0 < excess < claim.unit - DOUBLE_NOISE else None
    )


def fits_within(claim: Claim, span: Span, noise: float = DOUBLE_NOISE) -> bool:
    """Whether some value from one end of the span to the other fits."""
    if claim.value is None:
        return False
    return fit(claim, min(max(claim.value, span[0]), span[1]), noise) is not None


def distance(claim: Claim, value: float | None) -> float:
    """How far a value lies from the claim; for a count, as a share of it."""
    if value is None or claim.value is None:
        return 0 if value is claim.value else math.inf
    return abs(value - claim.value) / (max(claim.value, 1) if claim.metric in COUNTS else 1)


def neighbourhood(claim: Claim) -> float:
    """How far a claim's look-alikes lie: 20 steps of its last digit, within sensible limits.

    Evaluators that differ a little give values that cluster, so a wide window would dilute them.
    """
    widest = math.inf if claim.metric in COUNTS else 0.02
    return max(min(20 * claim.unit, widest), claim.unit, 0.0002)


def share_fitted(claim: Claim, spans: Iterable[tuple[Span, float]]) -> float:
    """The share of the claim's look-alikes that one of the spans fits, each with its noise."""
    if claim.value is None:
        return 1
    unit = max(claim.unit, DOUBLE_NOISE)
    centre, reach = round(claim.value / unit), round(neighbourhood(claim) / unit)
    first, last = max(centre - reach, 0), centre + reach
    if claim.metric not in COUNTS:
        last = min(last, round(1 / unit))
    fitted, unseen = 0, first
    for low, high in sorted(_fitted_by(claim, span, noise, unit) for span, noise in spans):
        fitted += max(min(high, last) + 1 - max(low, unseen), 0)
        unseen = max(unseen, high + 1)
    return fitted / max(last - first + 1, 1)


def _rounding(claim: Claim, noise: float) -> float:
    return max(claim.unit / 2 + DOUBLE_NOISE, noise)


def _fitted_by(claim: Claim, span: Span, noise: float, unit: float) -> tuple[int, int]:
    """The first and the last number, in units, that :func:`fit` accepts a value of the span for."""
    above = _rounding(claim, noise)
    below = max(above, unit - DOUBLE_NOISE) if claim.may_be_truncated else above
    return math.ceil((span[0] - below) / unit), math.floor((span[1] + above) / unit)
