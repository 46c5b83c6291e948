"""How often `diff` calls equally good models different. Run with `-s` to see the rates."""

import numpy as np
import pytest

import refmap
from tests.analysis.diff.models import pair

TRIALS = 300
# Of 300 trials at 5%, more than 28 or fewer than 4 happen less than once in 1,000 runs.
FEWEST, MOST = 4, 28


@pytest.mark.parametrize(
    ("images", "classes", "protocol"), [(15, 3, "coco"), (100, 80, "voc2012"), (500, 80, "voc2007")]
)
def test_equally_good_models_differ_in_one_trial_of_twenty(images, classes, protocol):
    tags, called = {n: n % 3 for n in range(1, images + 1)}, np.zeros(3, dtype=int)
    for trial in range(TRIALS):
        models = pair(trial, images, classes, rescale=lambda score: score**3)
        found = refmap.diff(*models, protocol, slice=tags, seed=trial, jobs=1)
        called += [
            bool(found.metrics["AP"].verdict),
            any(row["AP"].verdict for row in found.per_class.values()),
            any(each.metrics["AP"].verdict for each in found.slices.values()),
        ]
    print(images, classes, protocol, "AP, any class, any slice:", (100 * called / TRIALS).round(1))
    assert FEWEST <= called[0] <= MOST
    assert max(called) <= MOST
