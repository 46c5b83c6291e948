"""What it is for the three levels and pycocotools to agree on every scene of a family."""

import math
from itertools import product

from refmap.oracle.scenes.exhaustive import boxes, rankings
from refmap.oracle.scenes.exhaustive.family import Family, SmallScene, detection, ground_truth
from refmap.oracle.scenes.exhaustive.packing import COMPANION, class_each, pack_family
from refmap.protocols import COCO, PROTOCOLS
from tests.standards import levels
from tests.standards.levels import VOC_PROTOCOLS

TOLERANCE = 1e-12
CLASSES_AT_ONCE = 100
HELD = VOC_PROTOCOLS | {
    name: PROTOCOLS[name].protocol for name in ("coco", "coco-segm", "coco-keypoints")
}
# Areas meet matching: a small or medium object, whatever its box, beside crowds and ties.
AREAS_AND_MATCHES = {"flags": ["crowd"], "areas": [500, 2000]}
# pycocotools leaves an area above 1e10 out of every metric. The engines leave it out only of APl
# and ARl, so the standard alone is held to pycocotools here.
OUTER_AREAS = boxes.area_pairs([0, 0.5, 1e10, 1e10 + 1])


def flat_pairs():
    """Every object or crowd with every detection, among boxes whose sides are 0 or 1."""
    spans = [(0, 0), (0, 1), (1, 0)]  # start and length
    grid = [[x, y, width, height] for (x, width), (y, height) in product(spans, spans)]
    scenes = [
        SmallScene([ground_truth(a, iscrowd=crowd)], [detection(b)])
        for a, b, crowd in product(grid, grid, (0, 1))
    ]
    return Family("every pair of boxes whose sides are 0 or 1", scenes)


def near_thresholds(protocol):
    """Every IoU within two float64 steps of a threshold, where its last bits decide the match."""
    ious = [t + steps * math.ulp(t) for t in protocol.thresholds for steps in range(-2, 3)]
    scenes = [SmallScene([ground_truth([0, 0, 1, 1])], [detection([0, 0, iou, 1])]) for iou in ious]
    return Family("every IoU within two steps of a threshold", scenes)


def others(protocol):
    """The evaluators that are held equal to the kernel under a protocol, by name."""
    found = {"reference": levels.classes_by_reference}
    if protocol.shape == "box":
        found["standard"] = levels.classes_by_standard
    if protocol.integration == COCO.integration:
        found["pycocotools"] = levels.classes_by_pycocotools
    return found


def evaluations(family, protocol):
    """Yield COCO documents that hold the whole family, in a way that lets no difference cancel.

    Each scene has a class of its own, and classes are compared one by one. Pairs come in the packs
    of `refmap check`, for which test_small_scenes.py shows the same.
    """
    if family.are_pairs:
        yield from (pack.scene.documents for pack in pack_family(family, protocol))
        return
    for start in range(0, len(family.scenes), CLASSES_AT_ONCE):
        scenes = family.scenes[start : start + CLASSES_AT_ONCE]
        if not any(scene.detections for scene in scenes):
            scenes.append(COMPANION)  # pycocotools fails on an empty result list
        yield class_each(family._replace(scenes=scenes)).documents


def for_the_steps():
    """Yield the documents of each small scene on which the steps of a standard are called."""
    for family in boxes.grid_pairs(side=2), rankings.hit_lists(longest=3):
        for scene in family.scenes:
            yield class_each(family._replace(scenes=[scene])).documents


def is_same(given, expected):
    """Whether each metric that is given has its expected value."""
    return all(
        value is expected[name]
        if None in (value, expected[name])
        else math.isclose(value, expected[name], rel_tol=0, abs_tol=TOLERANCE)
        for name, value in given.items()
    )


def assert_agree(family, protocol, evaluators=None, judge=levels.classes_by_kernel):
    """Assert that each evaluator gives the judge's metrics on each scene of the family."""
    for truth, results in evaluations(family, protocol):
        expected = judge(truth, results, protocol)
        for name, evaluator in (evaluators or others(protocol)).items():
            given = evaluator(truth, results, protocol)
            for label, (one, other) in enumerate(zip(given, expected, strict=True), start=1):
                assert is_same(one, other), (
                    f"{name} gives {one}, not {other}, on",
                    [r for r in truth["annotations"] + results if r["category_id"] == label],
                )
