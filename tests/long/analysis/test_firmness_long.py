"""The ranges against brute force on many scenes, and how often an interval holds its target."""

import random

import numpy as np
import pytest

from refmap.analysis.uncertainty import ranges
from refmap.analysis.uncertainty.bootstrap import interval, interval_around, resample
from refmap.analysis.uncertainty.counts import decisions_of
from refmap.conventions import Protocol
from refmap.kernel.evaluate import evaluate
from tests.analysis.uncertainty.brute_force import check_against_brute_force
from tests.analysis.uncertainty.tied_scenes import CASES, any_case
from tests.scenes import scene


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


@pytest.mark.parametrize("kind", ["ties", "rounding"])
@pytest.mark.parametrize("most_alternatives", [ranges.MOST_ALTERNATIVES, 1])
def test_each_range_keeps_its_word_under_any_conventions(kind, most_alternatives, monkeypatch):
    monkeypatch.setattr(ranges, "MOST_ALTERNATIVES", most_alternatives)
    cases = ((*any_case(random.Random(seed)), [seed]) for seed in range(1000, 2500))
    assert sum(check_against_brute_force(kind, *case) for case in cases) > 100


def drawn(rng, images, classes):
    """Each image has one truth, found four times in five, and two misses that tend to score low."""
    hit, far = [0, 0, 10, 10], [50, 50, 60, 60]

    def image():
        label = rng.randrange(classes)
        hits = [[*hit, label, rng.random() ** 0.5]] * (rng.random() < 0.8)
        misses = [[*far, rng.randrange(classes), rng.random() ** 2] for _ in range(2)]
        return [[*hit, label]], hits + misses

    return scene(*(image() for _ in range(images)), classes=classes)


@pytest.mark.parametrize(("images", "classes"), [(10, 1), (400, 1), (100, 30), (1000, 30)])
def test_intervals_hold_the_mean_score_of_test_sets_of_their_size(images, classes):
    rng, protocol, trials, rows = random.Random(0), Protocol(integration="101-point"), 200, []
    for seed in range(trials):
        result = evaluate(drawn(rng, images, classes), protocol, only=["AP"])
        [table] = resample([decisions_of(result, "AP")], 200, seed, 1, lambda done, steps: None)
        value, values = result.metrics["AP"], table[:, -1]
        both = interval_around(value, values, 0.95), interval(values, 0.95)
        rows.append([value, *(one.low for one in both), *(one.high for one in both)])
    rows = np.array(rows)
    target = rows[:, 0].mean()
    shifted, plain = np.mean((rows[:, 1:3] <= target) & (target <= rows[:, 3:]), axis=0)
    print(f"{images} images, {classes} classes: {shifted:.1%} hold it, {plain:.1%} unshifted")
    least = 0.95 - 3 * np.sqrt(0.95 * 0.05 / trials)  # three standard deviations of a share
    assert shifted > least
    assert classes == 1 or plain < least
