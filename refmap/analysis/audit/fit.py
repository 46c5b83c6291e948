"""Whether a value, once printed, becomes a claim."""

import math
from typing import Literal, NamedTuple, TypeAlias

from refmap.formats.logs.claims import COUNTS, Claim

FitKind: TypeAlias = Literal["rounded", "truncated", "tie-order", "saved-files"]
Span: TypeAlias = tuple[float, float]  # the lowest and the highest value

FLOAT64_NOISE = 1e-12  # two correct programs differ by this much, through the order of their sums
FLOAT32_NOISE = 2e-7  # and by this much where one of them sums or returns float32


class Reading(NamedTuple):
    """An evaluator's value for one claim. ``fit`` is ``None`` if it does not match the claim."""

    metric: str
    value: float | None
    fit: FitKind | None


def fit(claim: Claim, value: float | None, noise: float = FLOAT64_NOISE) -> FitKind | None:
    """Say whether ``value`` prints as the claim when rounded or truncated; ``None`` if neither.

    >>> from refmap.formats.logs.claims import printed
    >>> fit(printed("AP", "0.722"), 0.7224), fit(printed("AP", "0.722"), 0.7226)
    ('rounded', None)
    """
    if value is None or claim.value is None:
        return "rounded" if value is claim.value else None
    excess = value - claim.value
    if abs(excess) <= claim.unit / 2 + noise:
        return "rounded"
    if claim.may_be_truncated and 0 < excess < claim.unit - FLOAT64_NOISE:
        return "truncated"
    return None


def fits_within(claim: Claim, span: Span, noise: float = FLOAT64_NOISE) -> bool:
    """Return whether some value from one end of the span to the other is printed as the claim."""
    if claim.value is None:
        return False
    return fit(claim, min(max(claim.value, span[0]), span[1]), noise) is not None


def excess(claim: Claim, value: float | None) -> float:
    """Return how far a value lies above a claimed number; for a count, as a share of it.

    If only one of the two is undefined, it is 1, which is as far as two metrics can lie apart.
    """
    if value is None or claim.value is None:
        return 0 if value is claim.value else 1
    return (value - claim.value) / (max(claim.value, 1) if claim.metric in COUNTS else 1)


def decimals(claim: Claim) -> int:
    """Return how many decimals the claim has on the scale from 0 to 1."""
    return round(-math.log10(claim.unit))
