"""The benchmarks' conventions, on the specification's examples, in both engines."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from refmap.conventions import Protocol
from refmap.kernel.matching import Outcome
from tests.kernel.support import BOX, ELSEWHERE, refusal
from tests.scenes import CROWD, scene

HALF = Fraction(1, 2)
NONE = np.empty((0, 2), dtype=int)
CAT_AND_DOG = [[*BOX, 0], [*ELSEWHERE, 1]]


@pytest.fixture
def run(engine):
    return lambda dataset, **conventions: engine(
        dataset, Protocol(arithmetic="exact", **conventions)
    )


def outcomes(result):
    return [Outcome(value).name for value in result.matches["", 0.5].outcome]


@pytest.mark.clause("selection.image-cap")
def test_an_image_cap_counts_all_classes_and_keeps_the_earlier_of_equal_scores(run):
    dataset = scene((CAT_AND_DOG, [[*ELSEWHERE, 1, 0.5], [*BOX, 0, 0.5]]))
    result = run(dataset, image_cap=1)
    assert outcomes(result) == ["TRUE_POSITIVE", "CAPPED"]
    assert result.metrics == {"AP": HALF, "AP50": HALF, "AR1": HALF}


@pytest.mark.clause("selection.class-cap")
def test_a_class_cap_counts_all_images(run):
    dataset = scene(([BOX], [[*BOX, 0, 0.8]]), ([BOX], [[*BOX, 0, 0.9]]))
    assert outcomes(run(dataset, class_cap=1)) == ["CAPPED", "TRUE_POSITIVE"]


@pytest.mark.clause("selection.order")
def test_an_unverified_detection_uses_up_the_image_cap(run):
    dataset = replace(scene(([BOX], [[*BOX, 1, 0.9], [*BOX, 0, 0.8]])), verified=NONE)
    assert outcomes(run(dataset, image_cap=1, verified_only=True)) == ["UNVERIFIED", "CAPPED"]


@pytest.mark.clause("selection.deleted")
@pytest.mark.parametrize(
    ("rule", "flat", "inverted"),
    [("no-area", "DELETED", "FALSE_POSITIVE"), ("no-side", "DELETED", "DELETED")],
)
def test_two_negative_sides_have_an_area_but_no_side(run, rule, flat, inverted):
    dataset = scene(([BOX], [[5, 5, 5, 9, 0, 0.9], [10, 10, 0, 0, 0, 0.8], [*BOX, 0, 0.7]]))
    assert outcomes(run(dataset, empty_boxes=rule)) == [flat, inverted, "TRUE_POSITIVE"]


@pytest.mark.clause("selection.verified")
def test_a_miss_counts_only_where_its_class_was_looked_for(run):
    dataset = scene(([BOX], [[*BOX, 0, 0.5]]), ([], [[*BOX, 0, 0.9]]))
    silent, listed = (replace(dataset, verified=rows) for rows in (NONE, np.array([[1, 0]])))
    assert run(silent, verified_only=True).metrics["AP"] == 1
    assert run(listed, verified_only=True).metrics["AP"] == HALF
    assert "classes that were verified" in refusal(run, dataset, verified_only=True)


@pytest.mark.clause("matching.groups", "matching.kinds")
def test_a_group_is_found_once_and_absorbs_the_rest(run):
    groups = [[0, 0, 50, 50, 0, CROWD], [*ELSEWHERE, 0, CROWD]]
    result = run(scene((groups, [[*BOX, 0, 0.8], [*BOX, 0, 0.9]])), crowd="group")
    assert (outcomes(result), result.metrics["AP"]) == (["ABSORBED", "TRUE_POSITIVE"], HALF)


@pytest.mark.clause("matching.ignored")
def test_an_ignored_truth_need_not_be_found(run):
    dataset = scene(([BOX, ELSEWHERE], [[*BOX, 0, 1]]))
    dataset = replace(dataset, truths=replace(dataset.truths, ignore=np.array([False, True])))
    assert [run(dataset, ignore=v).metrics["AP"] for v in ("unread", "last-resort")] == [HALF, 1]


@pytest.mark.clause("matching.not-exhaustive")
def test_a_miss_is_excused_where_its_class_is_not_annotated_completely(run):
    dataset = scene(([BOX], [[*ELSEWHERE, 0, 0.9], [*BOX, 0, 0.8]]))
    dataset = replace(dataset, not_exhaustive=np.array([[0, 0]]))
    assert outcomes(run(dataset, not_exhaustive="excuses")) == ["NOT_EXHAUSTIVE", "TRUE_POSITIVE"]
    assert run(dataset).metrics["AP"] == HALF


@pytest.mark.clause("matching.once")
def test_matching_once_keeps_a_truth_from_a_tighter_detection(run):
    dataset = scene(([BOX], [[0, 0, 10, 6, 0, 0.9], [0, 0, 10, 9, 0, 0.8]]))
    values = [run(dataset, thresholds=(0.5, 0.75), match_once=v).metrics["AP75"] for v in (0, 1)]
    assert values == [HALF, 0]


@pytest.mark.clause("evaluate.class-sets")
def test_a_class_set_is_the_mean_over_its_own_classes(run):
    dataset = replace(scene((CAT_AND_DOG, [[*BOX, 0, 1]])), frequency=("f", "r"))
    metrics = run(dataset, class_sets=("r", "c", "f")).metrics
    assert metrics == {"AP": HALF, "AP50": HALF, "APr": 0, "APc": None, "APf": 1}
