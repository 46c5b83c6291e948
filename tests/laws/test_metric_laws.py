"""The laws of the metrics, on both standards and both engines.

A law's conditions on the protocol and on the scene are the arguments of `law`, and its calls of
`assume`. test_counterexamples.py shows why they are needed.
"""

import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from refmap import from_coco
from refmap.kernel.evaluate import evaluate
from refmap.kernel.matching import NO_TRUTH, Outcome
from refmap.kernel.pairs import find_pairs
from refmap.protocols import COCO
from tests.laws.strategies import FAR, IMAGES, limits, protocols, record, scenes
from tests.laws.subjects import NAMED, law

ROUNDING = 1e-12
STEPS = {"integration": ["all-point", "11-point", "101-point"]}
ENVELOPE = {"envelope": [True], "ramp": [False]}
BY_CLASS = {"class_agnostic": [False], "pooled_curve": [False], "mean_over_images": [False]}
SKIPS_EMPTY_CLASSES = {"class_without_truth": ["skip"]}
NO_TIES, PLAIN = {"ties": False}, {"plain": True}
FAR_BOX = [2 * FAR, 2 * FAR, 16, 16]


def same(metrics):
    return pytest.approx(metrics, abs=ROUNDING)


def defined(metrics):
    return {name: value for name, value in metrics.items() if value is not None}


def with_box(change):
    return lambda item: item | {"bbox": change(*item["bbox"])}


def overlaps_differ(scene, protocol):
    """Whether no detection has the same overlap, above 0, with two objects."""
    dataset = evaluate(from_coco(*scene.documents()), protocol, only=["AP"]).dataset
    pairs = find_pairs(dataset, np.arange(len(dataset.detections)), 0.01, protocol)
    return len(set(zip(pairs.detection, pairs.overlap, strict=True))) == len(pairs.detection)


@pytest.mark.clause("evaluate.metrics")
@law()
def test_every_metric_lies_between_zero_and_one(score, scene, protocol):
    assert all(0 <= value <= 1 + ROUNDING for value in defined(score(scene)).values())


@pytest.mark.clause("average.ap")
@law(drawn=PLAIN)
def test_no_detections_score_zero(score, scene, protocol):
    assert set(defined(score(scene._replace(detections=[]))).values()) == {0}


@pytest.mark.clause("average.recall")
@law(
    STEPS | SKIPS_EMPTY_CLASSES | {"threshold_test": ["at-least"], "union_epsilon": [0]},
    drawn=PLAIN,
    scores=st.permutations(range(5)),
)
def test_a_perfect_detector_scores_one(score, scene, protocol, scores):
    boxes = {tuple(obj["bbox"]) for obj in scene.objects}
    assume(protocol.matching == "free" or len(boxes) == len(scene.objects))
    assume(max(protocol.caps, default=math.inf) >= len(scene.objects))
    found = [obj | {"score": value} for obj, value in zip(scene.objects, scores, strict=False)]
    metrics = defined(score(scene._replace(detections=found)))
    too_few = {f"AR{limit}" for limit in protocol.caps if limit < len(found)}
    over_a_range = {kind + each.name for kind in ("AP", "AR") for each in protocol.size_ranges}
    assert metrics["AP"] == same(1)
    assert all(metrics[name] == same(1) for name in metrics.keys() - too_few - over_a_range)


@pytest.mark.clause("dataset.records")
@law()
def test_annotation_ids_and_the_order_of_the_listed_images_and_classes_do_not_matter(
    score, scene, protocol
):
    objects = [obj | {"id": 100 - n} for n, obj in enumerate(scene.objects)]
    twin = scene._replace(objects=objects, images=scene.images[::-1], classes=scene.classes[::-1])
    assert score(twin) == same(score(scene))


@pytest.mark.clause("dataset.records")
@law({"mean_over_images": [False]} | SKIPS_EMPTY_CLASSES)
def test_an_empty_image_and_an_empty_class_change_nothing(score, scene, protocol):
    twin = scene._replace(images=(0, *scene.images), classes=(0, *scene.classes))
    assert score(twin) == same(score(scene))


@law(drawn=NO_TIES, images=st.permutations([7, 8, 90]), classes=st.permutations([5, 60]))
def test_renaming_images_and_classes_changes_nothing(score, scene, protocol, images, classes):
    def renamed(item):
        image, label = images[item["image_id"] - 1], classes[item["category_id"] - 1]
        return item | {"image_id": image, "category_id": label}

    assume(not protocol.class_agnostic)
    twin = scene.each(renamed)._replace(images=tuple(images), classes=tuple(classes))
    assert score(twin) == same(score(scene))


@pytest.mark.clause("overlap.intersection")
@law(shift=st.tuples(*[st.integers(-50, 50)] * 2))
def test_moving_mirroring_or_transposing_all_boxes_changes_nothing(score, scene, protocol, shift):
    expected = same(score(scene))
    across, down = shift
    assert score(scene.each(with_box(lambda x, y, w, h: [x + across, y + down, w, h]))) == expected
    assert score(scene.each(with_box(lambda x, y, w, h: [-x - w, y, w, h]))) == expected
    assert score(scene.each(with_box(lambda x, y, w, h: [y, x, h, w]))) == expected


@pytest.mark.clause("ranking.order")
@law(drawn=NO_TIES, turn=st.integers(0, 7))
def test_the_order_of_detections_does_not_matter_where_no_scores_tie(score, scene, protocol, turn):
    shuffled = scene.detections[turn:][::-1] + scene.detections[:turn]
    assert score(scene._replace(detections=shuffled)) == same(score(scene))


@pytest.mark.clause("ranking.ties")
@law({"score_tie": ["input", "image"], "class_agnostic": [False], "pooled_curve": [False]})
def test_equal_scores_rank_as_if_they_fell_in_the_order_of_ties(score, scene, protocol):
    ordered = scene.detections
    if protocol.score_tie == "image":
        ordered = sorted(ordered, key=lambda found: found["image_id"])
    falling = [found | {"score": found["score"] - n / 4096} for n, found in enumerate(ordered)]
    assert score(scene._replace(detections=falling)) == same(score(scene))


@law()
def test_the_order_of_objects_does_not_matter_where_no_overlaps_tie(score, scene, protocol):
    assume(overlaps_differ(scene, protocol))
    assert score(scene._replace(objects=scene.objects[::-1])) == same(score(scene))


@pytest.mark.clause("ranking.order")
@law(power=st.sampled_from([0.5, 3]), factor=st.sampled_from([1, 100]))
def test_an_increasing_map_of_the_scores_changes_nothing(score, scene, protocol, power, factor):
    mapped = [found | {"score": factor * found["score"] ** power} for found in scene.detections]
    assert score(scene._replace(detections=mapped)) == same(score(scene))


@pytest.mark.clause("average.ap")
@law(ENVELOPE | {"class_without_truth": ["skip", "zero"]}, image=st.sampled_from(IMAGES))
def test_a_false_positive_ranked_last_leaves_every_metric_unchanged(score, scene, protocol, image):
    twin = scene.plus(detections=[record(FAR_BOX, image, score=0.01)])
    assert score(twin) == same(score(scene))


@pytest.mark.clause("ranking.order")
@law(ENVELOPE | SKIPS_EMPTY_CLASSES, cut_off=st.sampled_from([0.2, 0.4, 0.7]))
def test_a_score_cut_off_never_raises_a_metric(score, scene, protocol, cut_off):
    kept = [found for found in scene.detections if found["score"] > cut_off]
    after = score(scene._replace(detections=kept))
    assert all(after[name] <= value + ROUNDING for name, value in defined(score(scene)).items())


@pytest.mark.clause("curve.precision-recall")
@law(STEPS | {"envelope": [True]}, drawn=PLAIN | {"crowded": False})
def test_a_false_positive_ranked_first_lowers_ap(score, scene, protocol):
    misses = [record(FAR_BOX, n, label, score=1) for n in IMAGES for label in scene.classes]
    before, after = score(scene)["AP"], score(scene.plus(detections=misses))["AP"]
    assert after < before or after == before == 0


@pytest.mark.clause("curve.precision-recall")
@law(BY_CLASS | SKIPS_EMPTY_CLASSES | {"ramp": [False]}, drawn=PLAIN)
def test_as_many_missed_objects_again_halve_recall_and_the_area_under_the_curve(
    score, scene, protocol
):
    missed = map(with_box(lambda x, y, w, h: [x, y + FAR, w, h]), scene.objects)
    before, after = defined(score(scene)), score(scene.plus(objects=missed))
    for name, value in before.items():
        if name.startswith("AR") or protocol.integration == "all-point":
            assert after[name] == same(value / 2)
        elif protocol.integration in STEPS["integration"] and protocol.envelope:
            assert after[name] <= value + ROUNDING


@pytest.mark.clause("ranking.order")
@law(STEPS | ENVELOPE | {"class_cap": [None]}, drawn=NO_TIES)
def test_repeating_every_image_changes_nothing(score, scene, protocol):
    copy = scene.each(lambda item: item | {"image_id": item["image_id"] + len(IMAGES)})
    twice = scene.plus(copy.objects, copy.detections)._replace(images=tuple(range(1, 7)))
    assert score(twice) == same(score(scene))


@pytest.mark.clause("average.mean", "dataset.groups")
@law(BY_CLASS | SKIPS_EMPTY_CLASSES | {"image_cap": [None]})
def test_a_metric_is_the_mean_of_its_values_for_each_class_alone(score, scene, protocol):
    def alone(label):
        objects, detections = (
            [item for item in items if item["category_id"] == label]
            for items in (scene.objects, scene.detections)
        )
        return score(scene._replace(objects=objects, detections=detections, classes=(label,)))

    each = [alone(label) for label in scene.classes]
    for name, value in score(scene).items():
        values = [metrics[name] for metrics in each if metrics[name] is not None]
        assert value == same(sum(values) / len(values) if values else None)


@pytest.mark.clause("matching.kinds")
@law(
    SKIPS_EMPTY_CLASSES | {"crowd": ["unread", "last-resort"]},
    drawn={"crowded": False},
    count=st.integers(0, 3),
)
def test_a_crowd_or_a_difficult_object_and_its_detections_change_nothing(
    score, scene, protocol, count
):
    assume((protocol.crowd, protocol.difficult) != ("unread", "unread"))
    assume(protocol.thresholds[-1] < 0.99)
    ignored = record(FAR_BOX, image=4, iscrowd=1, difficult=1)
    found = [record(FAR_BOX, image=4, score=1)] * count
    twin = scene.plus([ignored], found)._replace(images=(*IMAGES, 4))
    assert score(twin) == same(score(scene))


@pytest.mark.clause("matching.greedy")
@law({"caps": [(), (1, 10, 100), (10_000,)]}, drawn=PLAIN | {"crowded": False})
def test_a_second_detection_of_an_object_counts_as_a_miss_does(score, scene, protocol):
    found_once = scene.plus([record(FAR_BOX)], [record(FAR_BOX, score=1)])
    duplicate, miss = (record([x, *FAR_BOX[1:]], score=0.9) for x in (FAR_BOX[0], 3 * FAR))
    assert score(found_once.plus([], [duplicate])) == same(score(found_once.plus([], [miss])))


@pytest.mark.clause("ranking.caps")
@law({"caps": [(2,), (1, 3, 12), (1, 10, 100)]} | {"class_agnostic": [False]}, drawn=NO_TIES)
def test_detections_past_the_max_detections_change_nothing(score, scene, protocol):
    seen, kept = Counter(), []
    for found in sorted(scene.detections, key=lambda found: -found["score"]):
        seen[found["image_id"], found["category_id"]] += 1
        if seen[found["image_id"], found["category_id"]] <= max(protocol.caps):
            kept.append(found)
    assert score(scene._replace(detections=kept)) == same(score(scene))


@pytest.mark.clause("average.recall")
@law({"caps": [(1, 3, 12), (1, 10, 100)]})
def test_recall_never_falls_as_the_max_detections_rise(score, scene, protocol):
    metrics = defined(score(scene))
    recalls = [metrics.get(f"AR{limit}", 0) for limit in limits(protocol)]
    assert all(fewer <= more + ROUNDING for fewer, more in pairwise(recalls))


@pytest.mark.clause("matching.out-of-range")
@law({"size_ranges": [COCO.size_ranges]} | SKIPS_EMPTY_CLASSES, drawn=PLAIN)
def test_where_all_boxes_are_small_ap_is_that_of_the_small_range(score, scene, protocol):
    tiny = scene.each(with_box(lambda *box: [n / 8 for n in box]))  # no side is then over 32
    metrics = score(tiny)
    assert [metrics[name] for name in ("APs", "APm", "APl")] == same([metrics["AP"], None, None])


@pytest.mark.clause("matching.threshold")
@law({"thresholds": [COCO.thresholds], "envelope": [True], "curve_start": ["one"]}, drawn=PLAIN)
def test_a_higher_threshold_never_raises_ap(score, scene, protocol):
    metrics = score(scene)
    assert metrics["AP50"] + ROUNDING >= max(metrics["AP"], metrics["AP75"])


@pytest.mark.slow
@pytest.mark.clause("matching.greedy", "matching.outcomes")
@given(st.data())
def test_matching_is_one_to_one_within_an_image_and_a_class(engine, data):
    protocol = data.draw(st.sampled_from(NAMED) | protocols())
    result = engine(from_coco(*data.draw(scenes(protocol)).documents()), protocol)
    objects, found = result.dataset.truths, result.dataset.detections
    reusable = objects.crowd & (protocol.crowd != "unread")
    reusable |= objects.difficult & (protocol.difficult != "unread")
    for chosen, outcome, counted in result.matches.values():
        matched = chosen != NO_TRUTH
        assert all(reusable[obj] for obj, n in Counter(chosen[matched]).items() if n > 1)
        assert np.array_equal(objects.image[chosen[matched]], found.image[matched])
        assert np.array_equal(objects.label[chosen[matched]], found.label[matched])
        assert sum(outcome == Outcome.TRUE_POSITIVE) == sum(counted[np.unique(chosen[matched])])
