"""The test by which the data tell two explanations apart, and the least that is worth saying."""

import numpy as np

from refmap.kernel.dataset import Flags, Float64s, Indices

SURE = 2.5  # standard errors, which chance exceeds once in 160 tests
SURE_AMONG_MANY = 3.5  # for the best of many tests
FEWEST = int(SURE**2) + 1  # the fewest objects gained, with none lost, that reach SURE
LEAST_GAIN = 0.02  # the share of the repaired AP that a cause must account for


def lead(ours: Float64s | Flags, theirs: Float64s | Flags) -> float:
    """Return by how many standard errors some values exceed the values that they are paired with.

    With the differences d, this is sum(d) / sqrt(sum(d ** 2)). It is near a standard normal
    variable if each difference is as likely to be negative as positive.

    >>> lead(np.ones(9), np.zeros(9))
    3.0
    """
    change = ours.astype(np.float64) - theirs
    return float(change.sum() / np.sqrt(np.square(change).sum())) if change.any() else 0.0


def clearly_better(ours: Float64s | Flags, theirs: Float64s | Flags) -> bool:
    """Return whether ``ours`` exceeds ``theirs``, pair by pair, by more than chance would give.

    This one-sided test decides between two explanations, such as the IoUs with and without a
    repair.
    """
    return lead(ours, theirs) >= SURE


def clearly_most(flags: Flags) -> bool:
    """Return whether more than half of the flags are set, by more than chance."""
    return clearly_better(flags, ~flags)


def correlation_lead(a: Float64s | Indices, b: Float64s | Indices) -> float:
    """Return Spearman's rank correlation in standard errors, or 0 if either array is constant.

    >>> round(correlation_lead(np.arange(10), -np.arange(10)), 6)
    -3.0
    """
    ranks = [
        np.searchsorted(np.sort(x), x) + np.searchsorted(np.sort(x), x, "right") for x in (a, b)
    ]
    if not (len(a) and np.ptp(ranks, axis=1).all()):
        return 0.0
    return float(np.corrcoef(ranks)[0, 1] * np.sqrt(len(a) - 1))
