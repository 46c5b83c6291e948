"""The laws of matching and of the metrics, in both engines.

A law's preconditions on the protocol are the keywords of `cases`, and those on the scene are its
calls of `assume`. test_counterexamples.py shows that they are needed. The changes to a scene are
those that `refmap check` makes.
"""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from refmap.kernel.evaluate import evaluate
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import find_pairs
from refmap.oracle.scenes.invariants import INVARIANTS
from tests.kernel.drawn import cases

IN_DOUBLES = {"arithmetic": ["float64", "exact"]}
NOTHING_SPECIAL = {"difficult": ["unread"], "crowd": ["unread"], "size_ranges": [()]}
STEPS = ["all-point", "11-point", "101-point"]
ROUNDING = 1e-12


def metrics(engine, scene, protocol):
    return engine(scene.dataset(), protocol).metrics


def assert_same(engine, scene, twin, protocol):
    assert metrics(engine, twin, protocol) == pytest.approx(
        metrics(engine, scene, protocol), abs=ROUNDING
    )


def scores_differ(scene):
    return len({np.float32(found["score"]) for found in scene.detections}) == len(scene.detections)


def overlaps_differ(scene, protocol):
    """No detection has the same overlap with two of its candidates."""
    dataset = evaluate(scene.dataset(), protocol, only=["AP"]).dataset
    pairs = find_pairs(dataset, np.arange(len(dataset.detections)), 0.01, protocol)
    return len(set(zip(pairs.detection, pairs.overlap, strict=True))) == len(pairs.detection)


def renamed(scene, images, labels):
    def box(record):
        return record | {
            "image_id": images[record["image_id"]],
            "category_id": labels[record["category_id"]],
        }

    return scene.changed(
        images=[image | {"id": images[image["id"]]} for image in scene.truth["images"]],
        categories=[label | {"id": labels[label["id"]]} for label in scene.truth["categories"]],
    ).each_box(box)


@pytest.mark.clause("matching.best", "matching.free", "matching.outcomes", "evaluate.metrics")
@given(cases())
def test_matching_is_one_to_one_within_a_group(engine, case):
    scene, protocol = case
    result = engine(scene.dataset(), protocol)
    truths, found = result.dataset.truths, result.dataset.detections
    reusable = truths.crowd & (protocol.crowd != "unread")
    reusable |= truths.difficult & (protocol.difficult != "unread")
    for chosen, outcome, counted in result.matches.values():
        took = chosen != NO_TRUTH
        assert all(reusable[truth] for truth, n in Counter(chosen[took]).items() if n > 1)
        assert np.array_equal(truths.image[chosen[took]], found.image[took])
        assert np.array_equal(truths.label[chosen[took]], found.label[took])
        assert sum(outcome == Outcome.TRUE_POSITIVE) == sum(counted[np.unique(chosen[took])])


@pytest.mark.clause("evaluate.metrics")
@given(cases())
def test_every_metric_lies_between_zero_and_one(engine, case):
    assert all(
        value is None or 0 <= value <= 1 + ROUNDING for value in metrics(engine, *case).values()
    )


@pytest.mark.clause("dataset.records")
@given(cases(), st.sampled_from(["annotation-ids", "order-of-images-and-classes", "transposition"]))
def test_annotation_ids_listing_order_and_axes_do_not_matter(engine, case, change):
    scene, protocol = case
    assert_same(engine, scene, INVARIANTS[change](scene), protocol)


@pytest.mark.clause("dataset.records")
@given(cases())
def test_an_empty_image_changes_nothing(engine, case):
    scene, protocol = case
    assert_same(engine, scene, INVARIANTS["an-empty-image"](scene), protocol)


@pytest.mark.clause("dataset.records", "ranking.ties")
@given(cases(class_agnostic=[False]), st.randoms(use_true_random=True))
def test_renaming_images_and_classes_changes_nothing(engine, case, chance):
    scene, protocol = case
    assume(protocol.score_tie == "input" or scores_differ(scene))
    images, labels = (
        dict(zip(ids, chance.sample(range(1, 1000), len(ids)), strict=True))
        for ids in ([named["id"] for named in scene.truth[k]] for k in ("images", "categories"))
    )
    assert_same(engine, scene, renamed(scene, images, labels), replace(protocol, images=None))


@pytest.mark.clause("ranking.order")
@given(cases(), st.randoms(use_true_random=True))
def test_the_order_of_detections_does_not_matter_where_no_scores_tie(engine, case, chance):
    scene, protocol = case
    assume(scores_differ(scene))
    shuffled = chance.sample(scene.detections, len(scene.detections))
    assert_same(engine, scene, scene.changed(detections=shuffled), protocol)


@pytest.mark.clause("matching.preference")
@given(cases())
def test_the_order_of_truths_does_not_matter_where_no_overlaps_tie(engine, case):
    scene, protocol = case
    assume(overlaps_differ(scene, protocol))
    assert_same(engine, scene, INVARIANTS["order-of-truths"](scene), protocol)


@pytest.mark.clause("ranking.order")
@given(cases(**IN_DOUBLES), st.sampled_from([np.log, np.sqrt, lambda s: 100 * s - 70]))
def test_an_increasing_map_of_the_scores_changes_nothing(engine, case, rising):
    scene, protocol = case
    mapped = [found | {"score": float(rising(found["score"]))} for found in scene.detections]
    assume(len({d["score"] for d in mapped}) == len({d["score"] for d in scene.detections}))
    assert_same(engine, scene, scene.changed(detections=mapped), protocol)


@pytest.mark.clause("average.ap", "average.recall")
@given(
    cases(
        integration=STEPS,
        threshold_test=["at-least"],
        box_form=["corners"],
        union_epsilon=[0],
        class_without_truth=["skip"],
        caps=[(), (1000,)],
        **NOTHING_SPECIAL,
    ),
    st.randoms(use_true_random=True),
)
def test_a_perfect_detector_scores_one(engine, case, chance):
    scene, protocol = case
    truths = scene.truth["annotations"]
    assume(truths and "zero-area" not in scene.features())
    assume(protocol.matching == "free" or len({tuple(t["bbox"]) for t in truths}) == len(truths))
    perfect = scene.changed(detections=[truth | {"score": chance.random()} for truth in truths])
    values = metrics(engine, perfect, replace(protocol, images=None, classes=None))
    assert values == pytest.approx(dict.fromkeys(values, 1), abs=ROUNDING)


@pytest.mark.clause("average.ap", "curve.envelope")
@given(cases(ramp=[False]))
def test_a_false_positive_ranked_last_leaves_every_metric_unchanged(engine, case):
    scene, protocol = case
    assume(all(max(truth["bbox"][:2]) >= 2 for truth in scene.truth["annotations"]))  # it misses
    assert_same(engine, scene, INVARIANTS["a-miss-ranked-last"](scene), protocol)


@pytest.mark.clause("ranking.order", "curve.envelope")
@given(cases(ramp=[False]), st.sampled_from([0.5, 0.9, 0.97]))
def test_a_score_cut_off_never_raises_a_metric(engine, case, cut_off):
    scene, protocol = case
    kept = scene.changed(detections=[d for d in scene.detections if d["score"] > cut_off])
    before, after = metrics(engine, scene, protocol), metrics(engine, kept, protocol)
    assert all(after[m] <= value + ROUNDING for m, value in before.items() if value is not None)


@pytest.mark.clause("matching.threshold")
@given(cases(thresholds=[(0.1, 0.3, 0.5, 0.7, 0.9)], **NOTHING_SPECIAL))
def test_a_higher_threshold_never_raises_ap(engine, case):
    scene, protocol = case
    values = [row["AP"] for row in engine(scene.dataset(), protocol).per_threshold.values()]
    assume(values[0] is not None)
    assert all(high <= low + ROUNDING for low, high in pairwise(values))


@pytest.mark.clause("dataset.subset", "dataset.groups")
@given(cases(class_agnostic=[False]))
def test_a_class_scores_the_same_without_the_others(engine, case):
    scene, protocol = case
    for name, values in engine(scene.dataset(), protocol).per_class.items():
        assert metrics(engine, scene, replace(protocol, classes=[name])) == values
