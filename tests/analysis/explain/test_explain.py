"""Expected values are the specification's examples, derived here, or the kernel's own numbers."""

import re
from collections import Counter
from dataclasses import replace
from fractions import Fraction as F
from unittest import mock

import numpy as np
import pytest
from hypothesis import given

from refmap.analysis.explain.decisions import true_positive_ious
from refmap.analysis.explain.errors import analyse_errors
from refmap.analysis.explain.explain import explain
from refmap.analysis.explain.operating_points import operating_points
from refmap.conventions import SizeRange
from refmap.exceptions import InputError
from refmap.kernel.evaluate import evaluate
from refmap.kernel.pairs import find_pairs
from refmap.protocols import COCO, PROTOCOLS, VOC2012
from tests.analysis.any_evaluation import evaluations
from tests.kernel.support import BOX, ELSEWHERE, ranked, refusal, result_of
from tests.scenes import CROWD, DIFFICULT, scene

SHIFTED = [2, 0, 12, 10]  # IoU 2/3 with BOX
TWINS = scene(([BOX, SHIFTED], [[*BOX, 0, 0.9], [*BOX, 0, 0.8]]))


def only_class(dataset, base=None, /, size="", **conventions):
    (one,) = explain(result_of(dataset, base, **conventions), size=size).classes
    return one


@pytest.mark.slow
@pytest.mark.clause("explain.truth-outcomes")
@given(evaluations)
def test_every_box_is_explained_once_and_the_outcomes_add_up(evaluation):
    result, at = evaluation
    classes = explain(result, **at).classes
    numbers = sorted(row.detection for one in classes for row in one.detections)
    assert numbers == sorted(result.dataset.detections.record + 1)
    numbers = sorted(row.truth for one in classes for row in one.truths)
    assert numbers == sorted(result.dataset.truths.record + 1)
    for one in classes:
        assert Counter(one.detection_outcomes) == Counter(row.outcome for row in one.detections)
        assert Counter(one.truth_outcomes) == Counter(row.outcome for row in one.truths)
        hits = [
            (d.detection, d.truth, d.iou) for d in one.detections if d.outcome == "true-positive"
        ]
        found = [(t.detection, t.truth, t.iou) for t in one.truths if t.outcome == "found"]
        assert sorted(hits) == sorted(found)
        assert len(found) + one.truth_outcomes["missed"] == one.counted_truths


@pytest.mark.slow
@pytest.mark.clause("explain.terms")
@given(evaluations)
def test_the_terms_sum_to_the_kernels_ap(evaluation):
    result, at = evaluation
    tolerance = 0 if result.protocol.arithmetic == "exact" else 1e-12
    explanation = explain(result, **at)
    assert explanation.ap == result.per_threshold[at["iou"]][f"AP{at['size']}"]
    for one in explanation.classes:
        assert one.ap == result.tables[f"AP{at['size']}"][at["iou"]][one.name]
        assert abs(sum(term.value for term in one.terms) - (one.ap or 0)) <= tolerance
        precision_at = {row.rank: row.precision for row in one.detections}
        for term in one.terms:
            assert abs(term.weight * term.precision - term.value) <= tolerance
            assert term.rank is None or precision_at[term.rank] == term.precision


@pytest.mark.slow
@given(evaluations)
def test_running_precision_and_recall_are_the_kernels_curve(evaluation):
    result, at = evaluation
    for one in explain(result, **at).classes:
        rows = [row for row in one.detections if row.rank is not None]
        assert [row.true_positives + row.false_positives for row in rows] == [r.rank for r in rows]
        if (curve := result.curve(one.name, **at)) is None:
            assert all(row.recall is None and row.precision == 0 for row in rows)
        else:
            assert [(row.recall, row.precision) for row in rows] == list(zip(*curve, strict=True))


@pytest.mark.slow
@given(evaluations)
def test_a_reason_blames_only_an_earlier_detection_that_matched_that_object(evaluation):
    result, at = evaluation
    for one in explain(result, **at).classes:
        matched = set()
        for row in one.detections:
            for pair in re.findall(
                r"object (\d+) was already matched by detection (\d+)", row.reason
            ):
                assert tuple(map(int, pair)) in matched
            if (
                row.outcome in ("true-positive", "absorbed")
                or " at the lowest threshold, but" in row.reason
            ):
                matched.add((row.truth, row.detection))


@pytest.mark.slow
@given(evaluations)
def test_one_image_or_class_gives_the_same_rows_as_the_whole(evaluation):
    result, at = evaluation
    image, whole = result.dataset.images[-1], explain(result, **at).classes
    for one in whole:
        (part,) = explain(result, class_name=one.name, image=image, **at).classes
        assert part.detections == tuple(row for row in one.detections if row.image == image)
        assert part.truths == tuple(row for row in one.truths if row.image == image)
        assert (part.ap, part.terms) == (one.ap, one.terms)
    assert explain(result, top=2, **at).classes == tuple(
        replace(one, detections=one.detections[:2]) for one in whole
    )


@pytest.mark.slow
@given(evaluations)
def test_the_ious_of_the_true_positives_agree_with_the_explanation(evaluation):
    result, at = evaluation
    for one in explain(result, **at).classes:
        ious = [float(row.iou) for row in one.detections if row.outcome == "true-positive"]
        assert sorted(true_positive_ious(result, class_name=one.name, **at)) == sorted(ious)


@pytest.mark.clause("explain.terms")
def test_a_term_names_the_rank_that_its_height_comes_from():
    one = only_class(scene(ranked("+-++", truths=4)), arithmetic="exact", ramp=True)
    assert [(t.weight, t.precision, t.rank, t.clause) for t in one.terms] == [
        (F(1, 4), 1, 1, "average.all-point"),
        (F(1, 4), F(3, 4), 4, "average.all-point"),
        (F(1, 4), F(3, 4), 4, "average.all-point"),
        (F(1, 4), F(3, 8), None, "average.ramp"),
    ]


@pytest.mark.clause("explain.truth-outcomes")
def test_an_object_is_found_missed_or_not_counted():
    truths = [BOX, [50, 0, 60, 10], [*ELSEWHERE, 0, DIFFICULT]]
    one = only_class(scene((truths, [[*BOX, 0, 0.9], [*ELSEWHERE, 0, 0.8]])), VOC2012)
    assert [(row.outcome, row.reason) for row in one.truths] == [
        ("found", "matched by detection 1"),
        ("missed", "no detection of this class overlaps it"),
        ("difficult", "it is difficult, so it is ignored; 1 detection matched it"),
    ]
    assert one.detections[1].reason == "matched object 3, which is difficult"
    assert one.detections[1].rank is None


@pytest.mark.clause("explain.best-truth")
def test_the_best_object_is_the_one_matched_or_else_the_one_wanted():
    free = only_class(TWINS, matching="free", arithmetic="exact").detections[1]
    assert (free.truth, free.iou) == (2, F(2, 3))
    assert free.reason == "matched object 2; object 1 was already matched by detection 1"
    one = only_class(TWINS, matching="best")
    assert (one.detections[1].truth, one.detections[1].iou) == (1, 1)
    assert one.detections[1].reason == (
        "object 1 was already matched by detection 1; object 2 is unmatched, but only the best is"
        " tried"
    )
    assert one.truths[1].reason == "detection 1 overlaps it enough, but matched object 1"


@pytest.mark.clause("explain.best-truth")
def test_without_a_candidate_the_best_object_is_the_one_most_overlapped():
    images = (
        ([[0, 0, 10, 1], [0, 0, 10, 3]], [[*BOX, 0, 3], [*ELSEWHERE, 0, 2]]),
        ([], [[*BOX, 0, 1]]),
    )
    one = only_class(scene(*images))
    assert [(row.truth, row.reason) for row in one.detections] == [
        (2, "IoU 0.3000 is below 0.5"),
        (None, "it overlaps no object of this class"),
        (None, "the image has no object of this class"),
    ]
    assert one.truths[0].reason == "detection 1 is nearest, but IoU 0.1000 is below 0.5"


def test_a_missed_object_names_the_detection_that_tried_only_another():
    found = [[*BOX, 0, 0.9], [0.5, 0, 10.5, 10, 0, 0.8]]
    one = only_class(scene(([BOX, SHIFTED], found)))
    assert one.truths[1].reason == "detection 2 overlaps it enough, but tried only object 1"


def test_a_crowd_that_was_passed_over_is_named():
    one = only_class(scene(([[0, 0, 99, 99, 0, CROWD], SHIFTED], [[*BOX, 0, 0.9]])), COCO)
    assert one.detections[0].reason == "matched object 2; object 1 overlaps more, but is tried last"
    assert one.truths[0].reason == "it is a crowd region, so it is ignored; 0 detections matched it"


def test_max_detections_is_named_for_the_detection_and_the_object():
    one = only_class(scene(([BOX], [[*ELSEWHERE, 0, 0.9], [*BOX, 0, 0.8]])), caps=(1,))
    assert one.detections[1].reason == "it ranks 2 in its image and class, and max detections is 1"
    assert one.truths[0].reason == "detection 2 overlaps it enough, but is beyond max detections"


@pytest.mark.parametrize(
    ("conventions", "outcome", "reason", "clause"),
    [
        (
            {"verified_only": True},
            "unverified",
            "its class is not verified for this image",
            "selection.verified",
        ),
        (
            {"image_cap": 1},
            "capped",
            "it is beyond its image's max detections, 1",
            "selection.image-cap",
        ),
        (
            {"class_cap": 2},
            "capped",
            "it is beyond its class's max detections, 2",
            "selection.class-cap",
        ),
        (
            {"score_floor": 0.1},
            "deleted",
            "its score is not above 0.1, so it is deleted",
            "selection.deleted",
        ),
        (
            {"empty_boxes": "no-area"},
            "deleted",
            "it has no area, so it is deleted",
            "selection.deleted",
        ),
        (
            {"not_exhaustive": "excuses"},
            "not-exhaustive",
            "the image has no object of this class, and its class is not exhaustively annotated"
            " in this image",
            "matching.not-exhaustive",
        ),
    ],
)
def test_each_rule_that_sets_a_detection_aside_is_named(conventions, outcome, reason, clause):
    images = ([BOX], [[*BOX, 0, 0.9]]), ([], [[*BOX, 0, 0.8], [0, 0, 0, 5, 0, 0.1]])
    dataset = replace(
        scene(*images), verified=np.empty((0, 2), int), not_exhaustive=np.array([[1, 0]])
    )
    last = only_class(dataset, **conventions).detections[-1]
    assert (last.outcome, last.reason, last.clause, last.rank) == (outcome, reason, clause, None)


def test_a_group_is_found_by_its_first_detection_and_the_rest_are_ignored():
    found = [[*SHIFTED, 0, 0.8], [*BOX, 0, 0.9]]
    one = only_class(scene(([[0, 0, 99, 99, 0, CROWD]], found)), crowd="group")
    assert [(row.outcome, row.reason) for row in (*one.detections, *one.truths)] == [
        ("true-positive", "matched object 1, a group, as the first to do so"),
        ("absorbed", "matched object 1, a group that detection 2 found"),
        ("found", "matched by detection 2"),
    ]


def test_an_ignored_or_empty_object_is_not_counted():
    dataset = scene(([BOX, [0, 0, 0, 5]], [[*BOX, 0, 0.9]]))
    dataset = replace(dataset, truths=replace(dataset.truths, ignore=np.array([True, False])))
    one = only_class(dataset, ignore="last-resort", empty_boxes="no-area")
    assert [row.outcome for row in one.truths] == ["ignored", "deleted"]
    assert one.detections[0].reason == "matched object 1, which is marked ignore"


def test_matching_once_blames_the_loose_detection_that_came_first():
    dataset = scene(([BOX], [[*SHIFTED, 0, 0.9], [*BOX, 0, 0.8]]))
    (one,) = explain(result_of(dataset, match_once=True, thresholds=(0.5, 0.75)), iou=0.75).classes
    loose = "detection 1 matched object 1 at the lowest threshold, but IoU 0.6667 is below 0.75"
    taken = "object 1 was already matched by detection 1 at the lowest threshold"
    assert [row.reason for row in (*one.detections, *one.truths)] == [loose, taken, loose]


@pytest.mark.slow
@given(evaluations)
def test_the_size_of_a_block_of_pairs_changes_no_reason(evaluation):
    result, at = evaluation
    whole = explain(result, **at)

    def one_at_a_time(dataset, detections, floor, protocol):
        for rows in np.array_split(detections, len(detections) + 1):
            yield find_pairs(dataset, rows, floor, protocol)

    with mock.patch("refmap.analysis.explain.links.pairs_in_blocks", one_at_a_time):
        assert explain(result, **at) == whole


@pytest.mark.parametrize("analysis", [explain, analyse_errors, operating_points])
def test_a_dataset_in_place_of_a_result_is_refused(analysis):
    assert refusal(analysis, TWINS) == (
        "expected Result, but got Dataset; pass what refmap.evaluate returns"
    )


def test_an_area_range_is_named_for_the_detection_and_the_object():
    dataset = scene(([BOX], [[*BOX, 0, 0.9], [*BOX, 0, 0.8]]))
    one = only_class(dataset, size="s", size_ranges=[SizeRange("s", 0, 50)])
    assert [(row.outcome, row.reason) for row in one.detections] == [
        ("absorbed", "matched object 1, which is outside the area range"),
        (
            "out-of-range",
            "object 1 was already matched by detection 1, and it is outside the area range",
        ),
    ]
    assert (one.truths[0].outcome, one.ap, one.terms) == ("out-of-range", None, ())


@pytest.mark.parametrize(
    ("protocol", "iou", "height", "reason"),
    [
        ("tutorial", 0.5, 5, "IoU 0.5 is not above 0.5"),
        ("coco", 0.5, 4.99999, "IoU 0.499999 is below 0.5"),
        ("torchmetrics", 0.6, 6, "IoU 0.60000000 is below 0.60000002"),
    ],
)
def test_a_near_miss_shows_enough_digits_to_be_true(protocol, iou, height, reason):
    dataset = scene(([BOX], [[0, 0, 10, height, 0, 0.9]]))
    one = only_class(dataset, PROTOCOLS[protocol].protocol, thresholds=[iou])
    assert one.detections[0].reason == reason


def test_a_threshold_that_rounds_to_zero_is_still_explained():
    dataset = scene(([BOX], [[*ELSEWHERE, 0, 0.9]]))
    one = only_class(dataset, arithmetic="float32", thresholds=[1e-60])
    assert (one.detections[0].reason, one.detections[0].iou) == ("matched object 1", 0)


def test_numbers_are_places_in_the_input_whatever_is_left_out():
    dataset = scene(([BOX, [*BOX, 1]], [[*BOX, 0, 0.9], [*BOX, 1, 0.1], [*BOX, 1, 0.5]]))
    rows = only_class(dataset, classes=["1"]).detections
    assert [(row.detection, row.truth) for row in rows] == [(3, 2), (2, 2)]


def test_what_the_result_lacks_is_refused_with_a_way_out():
    result = evaluate(TWINS, COCO)
    assert refusal(explain, result, class_name="cat").endswith("use names such as '0'")
    assert "no image '7'" in refusal(explain, result, image=7)
    assert "evaluate again with iou=0.3" in refusal(explain, result, iou=0.3)
    assert refusal(explain, result, size="xl").endswith("use s, m, l")
    assert "top=-1 must be a whole number" in refusal(explain, result, top=-1)
    assert "lacks APs" in refusal(explain, evaluate(TWINS, COCO, only=["AP"]), size="s")
    unsized = evaluate(replace(TWINS, in_pixels=False), COCO)
    assert "image_sizes=..." in refusal(explain, unsized, size="s")
    assert explain(evaluate(TWINS, COCO, only=["AP75"])).iou == 0.75


def test_a_label_in_place_of_a_name_is_refused_with_the_name():
    result, nothing = evaluate(scene(([], [])), COCO), evaluate(scene(), COCO)
    with pytest.raises(InputError, match="no class 0; use names such as '0'"):
        explain(result, class_name=0)
    with pytest.raises(InputError, match="no image '1'; it has none"):
        explain(nothing, image=1)
