"""The ranges over ties and over rounding, against trying every choice through the kernel."""

import random
from fractions import Fraction

import pytest

from refmap.analysis.uncertainty import ranges
from refmap.analysis.uncertainty.firmness import firmness
from refmap.conventions import Protocol, SizeRange
from tests.analysis.uncertainty.brute_force import check_against_brute_force
from tests.analysis.uncertainty.tied_scenes import CASES, any_case
from tests.scenes import scene

SEEDS = 10
HIT, FAR = [0, 0, 10, 10], [50, 50, 60, 60]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ties", "rounding"])
@pytest.mark.parametrize("most_alternatives", [ranges.MOST_ALTERNATIVES, 1])
def test_no_choice_leaves_the_bounds_and_some_choice_gives_each_reached_value(
    kind, most_alternatives, monkeypatch
):
    monkeypatch.setattr(ranges, "MOST_ALTERNATIVES", most_alternatives)
    moving = 0
    for n, (protocol, metric) in enumerate(CASES.values()):
        moving += check_against_brute_force(
            kind, protocol, metric, range(n * SEEDS, (n + 1) * SEEDS)
        )
    assert moving > len(CASES)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ties", "rounding"])
def test_the_ranges_hold_under_any_conventions(kind):
    cases = ((*any_case(random.Random(seed)), [seed]) for seed in range(120))
    assert sum(check_against_brute_force(kind, *case) for case in cases) > 10


def ends(found):
    return found.low, found.reached_low, found.reached_high, found.high


def exactly(dataset, protocol=None, **options):
    return firmness(dataset, protocol or Protocol(), exact=True, resamples=0, **options)


def test_a_tie_of_a_hit_and_a_miss_spans_a_half_to_one():
    # The miss first gives precision 1/2 at recall 1; the hit first gives 1.
    for dataset in (
        scene(([HIT], [[*FAR, 0, 0.5], [*HIT, 0, 0.5]])),
        scene(([HIT], [[*HIT, 0, 0.5]]), ([], [[*FAR, 0, 0.5]])),
    ):
        ties = exactly(dataset).ties
        assert ends(ties) == (Fraction(1, 2), Fraction(1, 2), 1, 1)
        assert ties.tight
        assert ties.count == 2


def test_equal_scores_of_different_classes_are_no_tie():
    dataset = scene(([HIT, [*HIT, 1]], [[*HIT, 0, 0.5], [*FAR, 1, 0.5]]))
    assert ends(exactly(dataset).ties) == (Fraction(1, 2),) * 4
    assert exactly(dataset).ties.count == 0
    assert exactly(dataset, Protocol(class_agnostic=True)).ties.count == 2


def test_scores_that_are_equal_only_as_singles_tie_in_singles():
    dataset = scene(([HIT], [[*FAR, 0, 0.5], [*HIT, 0, 0.50000001]]))
    assert ends(firmness(dataset, "mmdet", resamples=0).ties) == (0.5, 0.5, 1, 1)
    assert ends(firmness(dataset, "voc2012", resamples=0).ties) == (1, 1, 1, 1)


def test_a_tie_can_change_which_truths_are_found():
    # The first detection likes both truths, but the left more; the second reaches only the left.
    truths = [[0, 0, 10, 10], [4, 0, 14, 10]]
    dataset = scene((truths, [[1, 0, 11, 10, 0, 0.5], [-2, 0, 8, 10, 0, 0.5]]))
    recall = exactly(dataset, Protocol(matching="free", caps=(10,)), metric="AR10")
    assert recall.value == Fraction(1, 2)
    assert ends(recall.ties) == (Fraction(1, 2), Fraction(1, 2), 1, 1)


def test_a_bound_need_not_be_reached():
    # Of two equal detections the first is always the hit, but the bound puts the miss first.
    ties = exactly(scene(([HIT], [[*HIT, 0, 0.5]] * 2))).ties
    assert ends(ties) == (Fraction(1, 2), 1, 1, 1)
    assert not ties.tight


def test_an_overlap_on_the_threshold_spans_failing_to_passing():
    # 0.3 / 0.6 is 1/2 as decimals, whether the doubles land above or below it.
    dataset = scene(([[0.1, 0, 0.7, 1]], [[0.1, 0, 0.4, 1, 0, 0.9]]))
    for exact in False, True:
        rounding = firmness(dataset, Protocol(), exact=exact, resamples=0).rounding
        assert (*ends(rounding), rounding.count) == (0, 0, 1, 1, 1)


def test_the_margin_is_that_of_the_arithmetic():
    dataset = scene(([[0, 0, 1e6, 1]], [[0, 0, 500_001, 1, 0, 0.9]]))
    assert firmness(dataset, Protocol(), resamples=0).rounding.count == 0
    assert firmness(dataset, Protocol(arithmetic="float32"), resamples=0).rounding.count == 1


def test_passing_every_overlap_is_not_always_best():
    # If the small, out-of-range detection passes, it robs the next of the truth: that one is
    # then a miss, above the last hit. If it fails, it is not counted at all.
    large = Protocol(size_ranges=(SizeRange("l", 60, 1e4),))
    found = [[0, 0, 10, 5, 0, 0.9], [*HIT, 0, 0.8], [*FAR, 0, 0.7]]
    result = exactly(scene(([HIT, FAR], found)), large, metric="APl")
    assert result.value == Fraction(1, 2) + Fraction(1, 2) * Fraction(2, 3)
    assert result.rounding.reached_high == 1


def test_a_tie_at_the_cap_on_an_image_opens_the_bounds_across_classes():
    # The earlier detection stays. It is class 1's only one; in the other order class 0 is found.
    dataset = scene(([HIT], [[*FAR, 1, 0.5], [*HIT, 0, 0.5]]))
    ties = exactly(dataset, Protocol(image_cap=1)).ties
    assert (*ends(ties), ties.count) == (0, 0, 0, 1, 2)


def test_hundreds_of_tied_duplicates_are_bounded_without_trying_each_order():
    dataset = scene(([HIT], [[*FAR, 0, 1.0]] * 150 + [[*HIT, 0, 1.0]] * 150))
    ties = firmness(dataset, "coco", resamples=0).ties
    assert (ties.low, ties.reached_low, ties.reached_high, ties.high) == (0, 0, 1, 1)


@pytest.mark.parametrize("most_alternatives", [ranges.MOST_ALTERNATIVES, 1])
def test_a_tie_reaches_the_detections_below_it(most_alternatives, monkeypatch):
    monkeypatch.setattr(ranges, "MOST_ALTERNATIVES", most_alternatives)
    # Both tied detections want the middle truth. The loser takes the one next to it, and
    # the right one is all that the third detection can take.
    truths = [[left, 0, left + 10, 10] for left in (0, 4, 8)]
    found = [[3, 0, 13, 10, 0, 0.9], [5, 0, 15, 10, 0, 0.9], [10, 0, 20, 10, 0, 0.5]]
    result = exactly(scene((truths, found)), Protocol(matching="free"))
    assert (result.value, result.ties.high) == (Fraction(2, 3), 1)
    # Under a cap of 1, putting the hit first also removes the miss above the other image's hit.
    capped = scene(([HIT], [[*FAR, 0, 0.9], [*HIT, 0, 0.9]]), ([HIT], [[*HIT, 0, 0.5]]))
    result = exactly(capped, Protocol(caps=(1,)))
    assert (result.value, result.ties.high) == (Fraction(1, 4), 1)
