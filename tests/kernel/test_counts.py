"""Many curves at once, against each curve by itself with all its points."""

import random
from itertools import product

import numpy as np
import pytest

from refmap.conventions import CHOICES, Protocol
from refmap.kernel.average import average_precision
from refmap.kernel.counts import Counts, values
from refmap.kernel.curve import precision_recall


@pytest.mark.parametrize("integration", CHOICES["integration"])
@pytest.mark.parametrize("arithmetic", ["float64", "exact"])
def test_the_true_positives_alone_give_each_curves_ap(integration, arithmetic):
    rng = random.Random(0)
    lengths = [*range(12)] * 2 + [300]
    curves = [np.array([rng.random() < 0.6 for _ in range(n)], dtype=bool) for n in lengths]
    found = np.array([hit.sum() for hit in curves])
    to_find = np.maximum(found + rng.choices([0, 0, 1, 3], k=len(curves)), 1)
    false_before = np.concatenate([np.cumsum(~hit)[hit] for hit in curves])
    counts = Counts(false_before, found, np.array(lengths) - found, to_find)
    for ramp, grid in product([False, True], CHOICES["recall_grid"]):
        protocol = Protocol(
            integration=integration, arithmetic=arithmetic, ramp=ramp, recall_grid=grid
        )
        each = zip(curves, to_find.tolist(), strict=True)
        expected = [average_precision(precision_recall(*one, protocol), protocol) for one in each]
        error = np.abs(values(counts, "AP", protocol) - expected).max()
        assert error <= (0 if arithmetic == "exact" else 1e-13)
