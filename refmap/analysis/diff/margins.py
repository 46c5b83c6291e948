"""Intervals for several differences that hold together (:clause:`diff.margin`)."""

import numpy as np

from refmap.analysis.figures import NEGLIGIBLE
from refmap.kernel.dataset import Float64s

ONE_IN = 20  # chance exceeds a margin once in so many times, so the confidence is 95%


def margins(differences: Float64s) -> Float64s:
    """Give the half-widths of simultaneous 95% intervals for several differences between models.

    There is a column for each difference, such as one class's. The first row is as observed, and
    each other row follows a random swap of the two models' detections on some images. Each column
    is divided by its own spread, and a swap is measured by its largest column. One swap in twenty
    reaches any of the margins (:clause:`diff.margin`).

    >>> table = np.array([[30.0], *([(-1) ** n * n] for n in range(1, 20))])
    >>> margins(table).round(9).tolist()
    [19.0]
    """
    sizes = np.nan_to_num(np.abs(differences))
    sizes[sizes < NEGLIGIBLE] = 0
    spread = np.sqrt(np.mean(sizes**2, axis=0))
    largest = (sizes[1:] / np.where(spread > 0, spread, 1)).max(axis=1, initial=0)
    reach: Float64s = np.sort(largest)[-(len(differences) // ONE_IN)] * spread
    return reach
