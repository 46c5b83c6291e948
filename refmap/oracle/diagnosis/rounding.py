"""Telling a match that rounding flips from a real difference."""

import itertools

import numpy as np

from refmap.analysis.variants.variant import Variant
from refmap.kernel.matching import find_pairs
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.scenes.scene import Scene

SINGLE_ERROR = 2.0**-22  # a few roundings of a single, relative to its size
SLACK = 1e-5  # room for a small constant in the union, relative to a side


def is_flip(oracle: Oracle, variant: Variant, scene: Scene, metric: str) -> bool:
    """Whether the evaluator's value comes of an overlap within rounding of a threshold.

    Moving one side of that detection by a hair must give the evaluator's value in the reference,
    and the two must agree once it is off the threshold in either direction.
    """
    actual = oracle.actual(scene)[metric]
    for row, side in itertools.product(_on_a_threshold(variant, scene), (2, 3)):
        both = [_nudged(scene, row, side, sign) for sign in (1, -1)]
        # One and not both: where a side equals the truth's, either move lowers the overlap.
        reproduced = sum(oracle.same(oracle.value(variant, s, metric), actual) for s in both) == 1
        if reproduced and all(oracle.agrees(variant, each, metric) for each in both):
            return True
    return False


def _hair(box: list[float]) -> float:
    x, y, w, h = box
    return SINGLE_ERROR * max(abs(x) + w, abs(y) + h) + SLACK * max(w, h)


def _on_a_threshold(variant: Variant, scene: Scene) -> list[int]:
    """The detections that a hair's move could take across a threshold."""
    rows = np.arange(len(scene.detections))
    pairs = find_pairs(scene.dataset(), rows, 0, variant.protocol)
    near = set()
    for row, overlap in zip(pairs.detection.tolist(), pairs.overlap.tolist(), strict=True):
        box = scene.detections[row]["bbox"]
        distance = min(abs(overlap - threshold) for threshold in variant.protocol.thresholds)
        if min(box[2:]) > 0 and distance * min(box[2:]) <= _hair(box):
            near.add(row)
    return sorted(near)


def _nudged(scene: Scene, row: int, side: int, sign: int) -> Scene:
    detections = list(scene.detections)
    box = list(detections[row]["bbox"])
    box[side] = max(box[side] + sign * 2 * _hair(box), box[side] / 2)
    detections[row] = {**detections[row], "bbox": box}
    return scene.changed(detections=detections)
