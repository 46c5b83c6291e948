"""The families leave no scene out, and their packs hide no difference."""

from dataclasses import replace

import pytest

from refmap.kernel.evaluate import evaluate
from refmap.oracle.scenes.exhaustive import boxes, rankings, shapes, small_scenes
from refmap.oracle.scenes.exhaustive.family import score_orders
from refmap.oracle.scenes.exhaustive.packing import MOST_PAIRS, class_each, pack_family
from refmap.oracle.scenes.scene import ODD_FEATURES
from refmap.protocols import COCO, PROTOCOLS, VOC2012
from refmap.standards import coco, voc
from tests.standards.small_scenes import is_same


def test_the_orders_of_scores_are_counted_by_the_fubini_numbers_and_the_factorials():
    assert [len(set(score_orders(n, ties=True))) for n in range(5)] == [1, 1, 3, 13, 75]
    assert [len(set(score_orders(n, ties=False))) for n in range(5)] == [1, 1, 2, 6, 24]


@pytest.mark.parametrize(
    ("family", "count"),
    [
        (boxes.grid_pairs(3), (6 * 6) ** 2),  # a side is 2 of the 4 grid lines
        (boxes.nested_pairs(20, pixel_inclusive=False), 20 * 21 // 2 + 100),
        # 3 spans of 2 kinds; 1 of the spans is its own mirror image; the empty scene is left out.
        (boxes.matchings(2, 2, 2, ["crowd"]), (43 * 31 + 7 * 5) // 2 - 1),
        (rankings.hit_lists(5), 3 * (2**6 - 2) - 5),  # less the 5 that have no object
        (rankings.two_images(2), 4 + 4**2 * 3),
        (shapes.mask_pairs(2, 2), (2**4 - 1) ** 2),
    ],
    ids=lambda value: getattr(value, "bounds", value),
)
def test_a_family_has_as_many_distinct_scenes_as_its_bounds_give(family, count):
    assert len(family.scenes) == len(set(map(repr, family.scenes))) == count


def test_each_scene_is_in_one_pack_and_unpacks_to_the_same_answer():
    family = boxes.matchings(2, 1, 2, ["difficult"], pixel_inclusive=True)
    packs = pack_family(family, VOC2012)
    packed = [scene for pack in packs for scene in pack.family.scenes]
    assert sorted(map(repr, packed)) == sorted(map(repr, family.scenes))
    for pack in packs:
        together = evaluate(pack.scene.dataset(), VOC2012).per_class["class1"]
        for alone in pack.unpack():
            assert evaluate(alone.dataset(), VOC2012).per_class["class1"] == together


@pytest.mark.parametrize(
    "change",
    [
        {"iou_tie": "first"},
        {"score_tie": "image-reversed"},
        {"matching": "best"},
        {"threshold_test": "above"},
        {"crowd": "unread"},
        {"class_without_truth": "zero"},
    ],
    ids=str,
)
def test_a_wrong_rule_shows_in_the_means_of_each_pack_in_which_it_changes_a_scene(change):
    right = replace(COCO, thresholds=(0.5,), caps=(), size_ranges=())
    shown = 0
    for pack in pack_family(boxes.matchings(2, 2, 2, ["crowd"]), right):
        one, other = (evaluate(pack.scene.dataset(), p) for p in (right, replace(right, **change)))
        assert is_same(one.metrics, other.metrics) == (one.per_class == other.per_class)
        shown += one.per_class != other.per_class
    assert shown


def test_a_wrong_rule_for_ties_would_cancel_if_scenes_were_not_sorted_by_their_answer():
    family = boxes.matchings(2, 2, 2, [])
    dataset = class_each(family).dataset()
    one, other = (evaluate(dataset, replace(COCO, iou_tie=tie)) for tie in ("first", "last"))
    assert one.per_class != other.per_class
    assert is_same(one.metrics, other.metrics)


@pytest.mark.parametrize("standard", [voc, coco], ids=["all-point", "101-point"])
def test_matches_that_move_between_two_thresholds_cannot_cancel_in_a_pack_of_pairs(standard):
    """At best, the matches rank straight after the false positive. Their APs still fall short."""
    for pairs in range(2, MOST_PAIRS + 1):
        best = [
            standard.average_precision(*standard.precision_recall([False] + [True] * n, pairs))
            for n in range(pairs + 1)
        ]
        assert all(best[n] + best[pairs - n] < best[pairs] - 1e-3 for n in range(1, pairs))


@pytest.mark.parametrize("name", ["voc2012", "lvis"])
def test_no_pack_is_odd_input(name):
    packs = small_scenes(PROTOCOLS[name].protocol).packs
    assert not ODD_FEATURES & set().union(*(pack.scene.features() for pack in packs))


def test_unsupported_features_are_left_out_of_the_scenes_and_of_the_bounds():
    found = small_scenes(COCO, unsupported=["crowd", "area", "score-ties"])
    assert not set().union(*(pack.scene.features() for pack in found.packs))
    for pack in found.packs:
        scores = [(d["category_id"], d["score"]) for d in pack.scene.detections]
        assert len(set(scores)) == len(scores)
    assert "crowd" not in found.bounds
    assert "ties" not in found.bounds


@pytest.mark.parametrize(
    "protocol", [PROTOCOLS["dota"].protocol, replace(COCO, class_agnostic=True)]
)
def test_nothing_is_claimed_where_there_are_no_small_scenes(protocol):
    found = small_scenes(protocol)
    assert (found.packs, found.count, found.bounds) == ([], 0, "")
