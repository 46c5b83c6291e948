"""Generated scenes, their strategies, and shrinking."""

import itertools
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
from hypothesis import find, given, settings

import refmap
from refmap.analysis.variants.variant import single_changes
from refmap.oracle.causes import clause
from refmap.oracle.plan import all_pairs
from refmap.oracle.scenes.generate import GENERATORS, ODD_GENERATORS, generate
from refmap.oracle.scenes.scene import ODD_FEATURES
from refmap.oracle.scenes.shapes import FORMS, is_valid
from refmap.oracle.scenes.shrink import shrink
from refmap.oracle.scenes.walks import walks
from refmap.protocols import COCO, VOC2012
from refmap.strategies import scenes
from tests.oracle.planted import planted


def first(count, protocol=COCO, **options):
    return list(itertools.islice(generate(protocol, **options), count))


def assert_ordinary(scene):
    truth = scene.truth
    assert not scene.features() & ODD_FEATURES
    assert all(r["id"] > 0 for key in ("images", "categories", "annotations") for r in truth[key])
    assert all({"area", "iscrowd", "difficult"} <= set(each) for each in truth["annotations"])
    assert all(0 <= found["score"] <= 1 for found in scene.detections)
    assert len(scene.dataset().detections) == len(scene.detections)


@pytest.mark.parametrize(
    "protocol",
    [
        COCO,
        VOC2012,
        replace(COCO, thresholds=(1,), caps=(1,), size_ranges=(("t", 0, 25),)),
        replace(VOC2012, thresholds=(0.001, 0.333)),
    ],
)
def test_default_scenes_are_ordinary_coco_input_under_any_protocol(protocol):
    for scene in first(2 * len(GENERATORS), protocol):
        assert_ordinary(scene)


def test_each_odd_generator_has_the_feature_of_its_name():
    drawn = first(3 * len(ODD_GENERATORS), names=tuple(ODD_GENERATORS))
    assert set(ODD_GENERATORS) == ODD_FEATURES
    assert all(scene.features() == {scene.origin} for scene in drawn)


def test_each_level_of_a_field_meets_each_level_of_every_other():
    sizes = {"a": 4, "b": 3, "c": 3, "d": 2}
    rows = list(all_pairs(sizes, Random(0)))
    for one, other in itertools.combinations(sizes, 2):
        assert len({(row[one], row[other]) for row in rows}) == sizes[one] * sizes[other]
    assert len(rows) < 20  # of 72 in all


def test_a_seed_fixes_the_scenes():
    def documents(seed):
        return [(scene.truth, scene.detections) for scene in first(10, seed=seed)]

    assert documents(1) == documents(1) != documents(2)


@given(scenes())
def test_the_strategy_gives_ordinary_scenes(scene):
    assert_ordinary(scene)


def test_hypothesis_finds_a_planted_fault_with_the_strategy():
    right, wrong = planted("voc2012"), planted("voc2012", "iou_tie=last")
    scene = find(
        scenes("overlap-ties", protocol="voc2012"),
        lambda scene: right(scene.truth, scene.detections) != wrong(scene.truth, scene.detections),
        settings=settings(max_examples=20),
    )
    assert scene.box_count() == 4


def test_an_unknown_generator_is_refused_at_once():
    with pytest.raises(refmap.InputError, match="no generator 'ties'; use one-pair"):
        scenes("ties")


def test_shrinking_keeps_what_is_needed_and_brings_in_no_odd_input():
    (scene,) = first(1, names=["crowds"])
    small = shrink(scene, lambda candidate: "crowd" in candidate.features())
    assert (small.box_count(), small.features()) == (2, {"crowd"})


def test_shrinking_stops_at_its_number_of_attempts():
    asked = []
    shrink(first(1, names=["many-detections"])[0], lambda scene: asked.append(scene) or False, 7)
    assert len(asked) == 7


def test_every_convention_that_can_be_a_cause_cites_a_clause_of_the_specification(request):
    text = "".join(path.read_text() for path in (request.config.rootpath / "spec").glob("*.md"))
    for change in single_changes(COCO) + single_changes(VOC2012):
        assert f"({clause(change)})=" in text


@pytest.mark.parametrize("joint", [0, 9, 16])
def test_the_walk_of_poses_shows_one_sigma_that_is_off_by_a_fiftieth(joint):
    right = refmap.get_protocol("coco-keypoints")
    sigmas = [sigma * 1.02 if n == joint else sigma for n, sigma in enumerate(right.sigmas)]
    dataset = list(walks(right))[2 * joint].dataset()
    wrong = refmap.evaluate(dataset, replace(right, sigmas=sigmas)).metrics["AR20"]
    # Of the 20 pairs, 2n + 1 pass the n-th threshold from the top: 100 of 200 in all.
    assert refmap.evaluate(dataset, right).metrics["AR20"] == pytest.approx(0.5) != wrong


def test_the_walk_of_masks_is_valid_and_has_every_form_in_every_encoding():
    protocol = refmap.get_protocol("coco-segm")
    scenes = list(walks(protocol))
    assert all(is_valid(scene, protocol) for scene in scenes)
    firsts = [scene.documents[0]["annotations"][0]["segmentation"] for scene in scenes]
    kinds = Counter(type(mask["counts"] if isinstance(mask, dict) else ()) for mask in firsts)
    assert kinds == dict.fromkeys([tuple, list, str], len(FORMS))
