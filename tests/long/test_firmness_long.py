"""The ranges against brute force on many scenes, and how often an interval holds the truth."""

import random

import numpy as np
import pytest

from refmap.analysis import ranges
from refmap.analysis.bootstrap import interval, resample
from refmap.analysis.tallies import decisions_of
from refmap.kernel.evaluate import evaluate
from refmap.kernel.protocol import Protocol
from tests.brute_force import check_against_brute_force
from tests.scenes import scene
from tests.tangles import CASES


@pytest.mark.parametrize("kind", ["ties", "rounding"])
@pytest.mark.parametrize("most_alternatives", [ranges.MOST_ALTERNATIVES, 1])
@pytest.mark.parametrize("case", CASES)
def test_each_range_keeps_its_word_on_many_scenes(kind, most_alternatives, case, monkeypatch):
    monkeypatch.setattr(ranges, "MOST_ALTERNATIVES", most_alternatives)
    moving = sum(
        check_against_brute_force(kind, *CASES[case], range(1000, 1080), images=images)
        for images in (1, 2)
    )
    assert moving > 0


def population(rng, images):
    """One truth an image, always found, with a score that is uniform from 0 to 1; and one miss.

    The miss's score is uniform from 0 to 1/2. So precision is 1 down to recall 1/2, and then
    r / (r + 2 (r - 1/2)), which gives AP = 1/2 + 1/6 + log(4) / 9.
    """
    hit, far = [0, 0, 10, 10], [50, 50, 60, 60]
    rows = [([hit], [[*hit, 0, rng.random()], [*far, 0, rng.random() / 2]]) for _ in range(images)]
    return scene(*rows)


@pytest.mark.parametrize("images", [10, 40, 400])
def test_19_intervals_in_20_hold_the_true_value_unless_images_are_few(images):
    true_value, rng, trials, held = 1 / 2 + 1 / 6 + np.log(4) / 9, random.Random(0), 300, 0
    for seed in range(trials):
        decisions = decisions_of(evaluate(population(rng, images), Protocol()), "AP")
        [table] = resample([decisions], 300, seed, 1, lambda done, steps: None)
        found = interval(table[:, -1], 0.95)
        held += found.low <= true_value <= found.high
    print(f"{images} images: {held} of {trials} intervals hold the true value")
    shortfall = (0.95 - held / trials) / np.sqrt(0.95 * 0.05 / trials)  # in standard deviations
    assert shortfall > 3 if images == 10 else abs(shortfall) < 3
