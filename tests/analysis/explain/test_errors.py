"""Expected values are the specification's examples. tests/heavy_peers/ holds tidecv's."""

from dataclasses import replace
from fractions import Fraction as F

import numpy as np
import pytest
from hypothesis import given

from refmap.analysis.explain.decisions import decisions_at
from refmap.analysis.explain.errors import analyse_errors, sort_errors
from refmap.analysis.explain.explain import explain
from refmap.conventions import SizeRange
from refmap.kernel.matching import NO_TRUTH
from tests.analysis.any_evaluation import evaluations
from tests.kernel.support import BOX, ELSEWHERE, refusal, result_of
from tests.scenes import CROWD, DIFFICULT, scene

CAT, DOG = 0, 1
PART, SLIVER, OTHER = [0, 0, 10, 4], [0, 0, 10, 1], [50, 0, 60, 10]


def errors_of(truths, detections, size="", **conventions):
    """The detections are given from the highest score down."""
    dataset = scene((truths, [[*row, -i] for i, row in enumerate(detections)]), classes=2)
    return analyse_errors(result_of(dataset, arithmetic="exact", **conventions), size=size)


def counts(*arguments, **conventions):
    kinds = errors_of(*arguments, **conventions).kinds
    return {kind: cost.count for kind, cost in kinds.items() if cost.count}


def gains(*arguments, **conventions):
    analysis = errors_of(*arguments, **conventions)
    costs = {**analysis.kinds, **analysis.totals}
    return {kind: cost.gain for kind, cost in costs.items() if cost.gain != 0}


@pytest.mark.clause("errors.localisation")
def test_too_little_overlap_is_localisation_even_on_another_class():
    assert counts([BOX], [[*PART, CAT]]) == {"localisation": 1}
    assert counts([BOX, [*PART, DOG]], [[*PART, CAT]]) == {"localisation": 1, "missed": 1}


@pytest.mark.clause("errors.localisation", "errors.duplicate")
def test_an_iou_on_the_threshold_is_judged_as_the_protocol_judges_it():
    found = [[*BOX, CAT], [0, 0, 10, 5, CAT]]
    assert counts([BOX], found, threshold_test="at-least") == {"duplicate": 1}
    assert counts([BOX], found, threshold_test="above") == {"localisation": 1}


@pytest.mark.clause("errors.class", "errors.duplicate")
def test_the_wrong_class_is_tested_before_a_duplicate():
    assert counts([BOX], [[*BOX, DOG]]) == {"class": 1}
    assert counts([BOX], [[*BOX, CAT]] * 2) == {"duplicate": 1}
    assert counts([BOX, [*BOX, DOG]], [[*BOX, CAT]] * 2) == {"class": 1}


@pytest.mark.clause("errors.overlaps")
def test_an_object_listed_under_two_classes_is_not_another_object_where_classes_are_verified():
    def kinds(*truths):
        dataset = scene((truths, [[*BOX, CAT, 0.9], [*BOX, CAT, 0.8]]), classes=2)
        dataset = replace(dataset, verified=np.empty((0, 2), dtype=int))
        costs = analyse_errors(result_of(dataset, verified_only=True)).kinds
        return {kind for kind, cost in costs.items() if cost.count}

    assert kinds(BOX, [*BOX, DOG]) == {"duplicate", "missed"}
    assert kinds(BOX, [0, 0, 10, 9, DOG]) == {"class"}


@pytest.mark.clause("errors.background")
def test_the_background_iou_itself_is_background_only_for_another_class():
    assert counts([BOX], [[*SLIVER, DOG]]) == {"background": 1, "missed": 1}
    assert counts([BOX], [[*SLIVER, CAT]]) == {"localisation": 1}


@pytest.mark.clause("errors.both", "errors.missed")
def test_an_error_of_both_claims_nothing():
    assert counts([BOX], [[*PART, DOG]]) == {"both": 1, "missed": 1}
    assert counts([BOX], []) == {"missed": 1}


@pytest.mark.clause("errors.overlaps")
def test_crowds_and_difficult_truths_are_not_objects():
    assert counts([[*BOX, CAT, CROWD]], [[*PART, DOG]], crowd="last-resort") == {"background": 1}
    assert counts([[*BOX, CAT, CROWD]], [[*PART, CAT]], crowd="last-resort") == {}
    difficult = [[*BOX, CAT, DIFFICULT]], [[*PART, CAT]]
    assert counts(*difficult, difficult="competes") == {"background": 1}
    assert counts(*difficult, difficult="unread") == {"localisation": 1}


@pytest.mark.clause("errors.overlaps", "errors.claims")
def test_a_truth_out_of_range_is_an_object_that_cannot_be_claimed():
    small = {"size": "s", "size_ranges": [SizeRange("s", 0, 50)]}
    boxes = [BOX, [50, 0, 55, 5]], [[*PART, CAT]]
    assert counts(*boxes, **small) == {"localisation": 1, "missed": 1}
    assert errors_of(*boxes, **small).kinds["localisation"].gain == 0


@pytest.mark.clause("errors.claims")
def test_only_the_highest_score_claims_a_truth():
    assert gains([BOX], [[*BOX, DOG], [*PART, CAT]]) == {"class": 1, "false-negatives": None}
    assert gains([BOX], [[*PART, CAT], [*BOX, DOG]]) == {"localisation": 1, "false-negatives": None}


@pytest.mark.clause("errors.gain")
def test_gains_are_each_from_the_original_matches():
    kinds = ("background", "missed", "false-positives", "false-negatives")
    assert gains([BOX, OTHER], [[*ELSEWHERE, CAT], [*BOX, CAT]]) == dict.fromkeys(kinds, F(1, 4))


@pytest.mark.clause("errors.gain")
def test_a_fixed_class_error_takes_its_rank_in_the_other_class():
    # Cat goes from (miss) to (miss, hit), which is 1/2; dog from (miss, hit) to (hit), also 1/2.
    found = [[*ELSEWHERE, CAT], [*BOX, DOG], [*OTHER, DOG]]
    analysis = errors_of([BOX, [*OTHER, DOG]], found)
    per_class = [(row["class"].count, row["class"].gain) for row in analysis.per_class.values()]
    assert per_class == [(0, F(1, 2)), (1, F(1, 2))]
    assert analysis.kinds["class"].gain == F(1, 2)


@pytest.mark.clause("errors.gain")
def test_a_class_with_every_truth_missed_follows_the_protocol():
    boxes = [BOX, [*OTHER, DOG]], [[*BOX, CAT]]
    assert errors_of(*boxes, class_without_truth="skip").kinds["missed"].gain == F(1, 2)
    assert errors_of(*boxes, class_without_truth="zero").kinds["missed"].gain == 0


@pytest.mark.clause("errors.totals")
def test_the_totals_ignore_claims():
    assert gains([BOX, OTHER], [[*PART, CAT], [*OTHER, CAT]]) == {
        "localisation": F(3, 4),
        "false-positives": F(1, 4),
        "false-negatives": F(1, 4),
    }


@pytest.mark.slow
@pytest.mark.clause("errors.missed", "errors.claims")
@given(evaluations)
def test_every_error_is_in_exactly_one_bin(evaluation):
    result, at = evaluation
    analysis = analyse_errors(result, **at)
    claim = sort_errors(decisions_at(result, **at), analysis.background).claim
    claimed = claim[claim != NO_TRUTH]
    assert len(set(claimed)) == len(claimed)
    for label, one in enumerate(explain(result, **at).classes):
        count = {kind: cost.count for kind, cost in analysis.per_class[one.name].items()}
        false = sum(count[kind] for kind in analysis.kinds if kind != "missed")
        assert false == count["false-positives"] == one.detection_outcomes["false-positive"]
        unfound = count["missed"] + np.sum(result.dataset.truths.label[claimed] == label)
        assert unfound == count["false-negatives"] == one.truth_outcomes["missed"]
    for kind, cost in {**analysis.kinds, **analysis.totals}.items():
        assert cost.count == sum(row[kind].count for row in analysis.per_class.values())
        assert cost.count or not cost.gain


@pytest.mark.parametrize("background", [0, 1.5, float("nan")])
def test_the_background_iou_must_be_an_iou(background):
    result = result_of(scene(([BOX], [])))
    assert "above 0 and at most 1" in refusal(analyse_errors, result, background=background)
