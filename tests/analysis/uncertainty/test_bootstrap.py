"""The bootstrap, against evaluating datasets whose images really are repeated."""

import random
from dataclasses import replace

import numpy as np
import pytest

from refmap.analysis.uncertainty.bootstrap import Resampler, copies_drawn, interval_around
from refmap.analysis.uncertainty.counts import decisions_of
from refmap.analysis.uncertainty.firmness import firmness
from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.kernel.dataset import take
from refmap.kernel.evaluate import evaluate, metrics_of
from tests.analysis.any_evaluation import with_shapes
from tests.analysis.uncertainty.tied_scenes import CASES, any_case, tied_scene
from tests.scenes import scene

HIT, FAR = [0, 0, 10, 10], [50, 50, 60, 60]
FOUND, MISSED = ([HIT], [[*HIT, 0, 0.9]]), ([HIT], [])
UNTIED = [n / 100_000 for n in range(100_000)]


def really_resampled(dataset, copies):
    """A dataset with each copy as an image of its own; the copies of a row follow each other."""
    first_copy = np.cumsum(copies) - copies

    def repeated(boxes):
        rows = [(r, first_copy[i] + c) for r, i in enumerate(boxes.image) for c in range(copies[i])]
        row, image = np.array(rows, dtype=int).reshape(-1, 2).T
        return replace(take(boxes, row), image=image)

    def listed(groups):
        rows = [(first_copy[i] + c, label) for i, label in groups for c in range(copies[i])]
        return np.array(rows, dtype=int).reshape(-1, 2)

    return replace(
        dataset,
        verified=listed(dataset.verified),
        not_exhaustive=listed(dataset.not_exhaustive),
        images=tuple(map(str, range(copies.sum()))),
        truths=repeated(dataset.truths),
        detections=repeated(dataset.detections),
    )


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("tied", [False, True])
def test_a_resample_scores_as_its_images_really_repeated_do(case, tied):
    protocol, metric = CASES[case]
    if tied:  # by image, a copy's equal scores would come as a block, not one by one
        protocol = replace(protocol, score_tie="input")
    distinct = set()
    for seed in range(8):
        dataset = tied_scene(random.Random(seed), 6, 30, (0.3, 0.5, 0.9) if tied else UNTIED)
        distinct.add(check_a_resample(dataset, protocol, metric, seed))
    assert len(distinct) > 3


def check_a_resample(dataset, protocol, metric, seed):
    dataset = with_shapes(dataset, protocol.shape)
    copies = copies_drawn(len(dataset.images), seed, 0)
    resampler = Resampler(decisions_of(evaluate(dataset, protocol, only=[metric]), metric))
    real = evaluate(really_resampled(dataset, copies), protocol, only=[metric])
    expected = [*(row[metric] for row in real.per_class.values()), real.metrics[metric]]
    as_floats = np.array(expected, dtype=float)
    assert resampler.values(copies) == pytest.approx(as_floats, abs=1e-12, nan_ok=True)
    return expected[-1]


@pytest.mark.slow
def test_a_resample_is_right_under_any_conventions_but_a_cap_on_the_class():
    distinct = set()
    for rng in map(random.Random, range(100)):
        protocol, metric = any_case(rng)
        dataset = tied_scene(rng, 6, 30, UNTIED)
        protocol = replace(protocol, class_cap=protocol.class_cap and 999)
        metric = metric if metric in metrics_of(protocol) else "AP"
        distinct.add(check_a_resample(dataset, protocol, metric, rng.randrange(99)))
    assert len(distinct) > 30


@pytest.mark.slow
def test_a_cap_on_a_class_that_a_resample_reaches_leaves_no_interval():
    dataset = scene(*[FOUND, MISSED] * 10)
    capped = firmness(dataset, Protocol(class_cap=10))
    assert (capped.value, capped.interval, capped.per_class["0"].interval) == (0.5, None, None)
    assert [notice.code for notice in capped.notices] == ["not-resampled"]
    assert (
        firmness(dataset, Protocol(class_cap=20)).interval == firmness(dataset, Protocol()).interval
    )


@pytest.mark.slow
def test_the_interval_of_a_share_is_that_of_the_binomial():
    # AP is the share of the images that are found, so 100 AP is binomial(100, 1/2), whose 2.5%
    # and 97.5% points are 40 and 60, and whose standard deviation is 5.
    found = firmness(scene(*[FOUND, MISSED] * 50), Protocol(), resamples=2000)
    assert (found.interval.low, found.interval.high) == pytest.approx((0.4, 0.6), abs=0.0101)
    assert found.interval.standard_error == pytest.approx(0.05, abs=0.003)
    assert found.per_class["0"].interval == found.interval
    assert found.notices == ()


def test_an_interval_is_shifted_onto_its_value_and_stays_within_0_and_1():
    values = np.append(np.linspace(0.5, 0.9, 41), np.nan)  # 2.5%: 0.51, median: 0.7, 97.5%: 0.89
    for value, ends in (0.6, (0.41, 0.79)), (0.1, (0, 0.29)), (0.9, (0.71, 1)):
        found = interval_around(value, values, 0.95)
        assert (found.low, found.high, found.resamples) == pytest.approx((*ends, 41))


@pytest.mark.slow
def test_one_image_that_differs_shows_no_better_model():
    # That image is absent from 37% of the resamples.
    both = [([HIT], [[*HIT, 0, n / 40], [*FAR, 0, n / 50]]) for n in range(30)]
    found = firmness(scene(FOUND, *both), Protocol(), against=scene(MISSED, *both))
    assert found.difference.interval.low == 0


def test_the_seed_fixes_the_answer_and_the_workers_do_not():
    dataset = tied_scene(random.Random(1), 20, 100)
    one, three = (firmness(dataset, resamples=30, seed=5, jobs=jobs) for jobs in (1, 3))
    assert one == three
    assert firmness(dataset, resamples=30, seed=6).interval != one.interval


@pytest.mark.slow
def test_pairing_sees_a_small_steady_gain_that_separate_intervals_hide():
    better, worse = scene(*[FOUND] * 56, *[MISSED] * 44), scene(*[FOUND] * 50, *[MISSED] * 50)
    found = firmness(better, Protocol(), against=worse)
    difference = found.difference
    assert found.interval.low < difference.other.interval.high
    assert difference.value == pytest.approx(0.06)
    # 100 times the gap is binomial(100, 0.06): 2 to 11, and 0 in 0.2% of the resamples.
    assert (difference.interval.low, difference.interval.high) == pytest.approx(
        (0.02, 0.11), abs=0.0101
    )
    assert difference.losses == 0
    assert 990 < difference.wins <= 1000


def test_a_model_differs_from_itself_by_nothing():
    dataset = tied_scene(random.Random(2), 20, 100)
    difference = firmness(dataset, against=dataset, resamples=20).difference
    assert (difference.value, difference.wins, difference.losses) == (0, 0, 0)
    assert (difference.interval.low, difference.interval.high) == (0, 0)


@pytest.mark.slow
def test_the_other_model_may_name_a_class_of_its_own():
    stray = scene(FOUND, ([HIT], [[*HIT, 1, 0.9]]))
    assert firmness(scene(FOUND, FOUND), Protocol(), against=stray).difference.value == 0.5


@pytest.mark.parametrize(
    ("other", "part"), [(scene(FOUND), "images"), (scene(FOUND, ([FAR], [])), "ground truth")]
)
def test_a_pair_with_different_truths_is_refused(other, part):
    with pytest.raises(InputError, match=f"different {part}"):
        firmness(scene(FOUND, MISSED), against=other)


def test_a_resample_without_a_class_gives_that_class_no_value():
    rare = ([[*HIT, 1]], [[*HIT, 1, 0.9]])
    found = firmness(scene(rare, rare, *[FOUND] * 18, classes=3), Protocol())
    # Either of two images in 20 is drawn with probability 1 - 0.9 ** 20 = 0.878.
    assert found.per_class["1"].interval.resamples == pytest.approx(878, abs=35)
    assert found.per_class["2"].interval is None
    assert found.interval.resamples == 1000
    assert [notice.code for notice in found.notices] == ["few-images"]


def test_an_undefined_metric_has_a_reason_and_no_ranges():
    found = firmness(scene(FOUND), metric="APl", against=scene(MISSED))
    assert found.value is found.ties is found.rounding is found.interval is found.difference is None
    assert "no class" in found.undefined


def test_no_detections_give_zero_everywhere():
    found = firmness(scene(MISSED, MISSED), resamples=5)
    assert found.value == found.ties.high == found.rounding.high == found.interval.high == 0


@pytest.mark.parametrize("option", [{"seed": -1}, {"resamples": 1.5}, {"jobs": 0}, {"metric": "F"}])
def test_a_meaningless_option_is_refused(option):
    with pytest.raises(InputError, match=next(iter(option))):
        firmness(scene(FOUND), **option)


def test_a_class_in_one_image_gets_no_interval():
    box = [0, 0, 10, 10]
    both = [[*box, 0], [*box, 1]], [[*box, 0, 0.9], [*box, 1, 0.9]]
    per_class = firmness(scene(both, ([[*box, 0]], [])), resamples=50).per_class
    assert per_class["0"].interval.low < per_class["0"].interval.high
    assert per_class["1"].interval is None
