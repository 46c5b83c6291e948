"""Telling a match that rounding flips from a real difference."""

import itertools
from collections.abc import Iterable
from functools import partial

import numpy as np

from refmap.analysis.variants.variant import Variant
from refmap.kernel.pairs import find_pairs
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.scenes.plainer import is_movable, rounded
from refmap.oracle.scenes.scene import Scene, framed, scaled

SINGLE_ERROR = 2.0**-22  # a few roundings of a single, relative to its size
DOUBLE_ERROR = 1e-15  # likewise of a double
SLACK = 1e-5  # room for a small constant in the union, relative to a side


def is_flip(oracle: Oracle, variant: Variant, scene: Scene, metric: str) -> bool:
    """Whether the evaluator's value comes of an overlap within a hair of a threshold.

    Moving one side of that detection by a hair must give the evaluator's value in the reference,
    and the two must agree once it is off the threshold in either direction.
    """
    actual = oracle.actual(scene)[metric]
    near = list(near_a_threshold(variant, scene))[:8]
    for row, side in itertools.product(near, (2, 3)):
        both = [_nudged(scene, {row}, {side: 2 * sign}) for sign in (1, -1)]
        # One and not both: where a side equals the truth's, either move lowers the overlap.
        reproduced = sum(oracle.same(oracle.value(variant, s, metric), actual) for s in both) == 1
        if reproduced and all(oracle.agrees(variant, each, metric) for each in both):
            return True
    return False


def is_rounding(oracle: Oracle, variant: Variant, scene: Scene, metric: str) -> bool:
    """Whether rounding is shown to cause a flip, and not a strict test or a small constant.

    Either the overlap is off the threshold in its last bits only, or the flip goes away once the
    same boxes are scaled to whole numbers. Whole numbers on a threshold such as 1/2 round nothing.
    """
    numbers = [v for box in scene.truths + scene.detections for v in box["bbox"]]
    pairs = near_a_threshold(variant, scene).values()
    if all(v == int(v) for v in numbers):
        inexact = [(a, b) for a, b in pairs if a != b or (16 * b) % 1]
        return any(abs(a - b) <= DOUBLE_ERROR for a, b in inexact)
    if all(abs(a - b) <= DOUBLE_ERROR for a, b in pairs):
        return True
    if any(v != round(v, 3) for v in numbers) or variant.protocol.pixel_inclusive:
        return False
    whole = rounded(None, scene.each_box(partial(scaled, 1000, 1000)))
    return bool(oracle.agrees(variant, framed(whole), metric))


def off_the_thresholds(variant: Variant, scene: Scene) -> Scene:
    """The scene with each detection that is within a hair of a threshold moved off it."""
    return _nudged(scene, near_a_threshold(variant, scene), {2: 7, 3: 3})


def _hair(box: list[float]) -> float:
    x, y, w, h = box
    return SINGLE_ERROR * max(abs(x) + w, abs(y) + h) + SLACK * max(w, h)


def near_a_threshold(variant: Variant, scene: Scene) -> dict[int, tuple[float, float]]:
    """The detections that a hair's move could take across a threshold, with overlap and that."""
    protocol, near = variant.protocol, {}
    if protocol.shape != "box" or not is_movable(scene):
        return {}
    pairs = find_pairs(scene.dataset(), np.arange(len(scene.detections)), 1e-9, protocol)
    for row, overlap in zip(pairs.detection.tolist(), pairs.overlap.tolist(), strict=True):
        box = scene.detections[row]["bbox"]
        nearest = min(protocol.thresholds, key=lambda threshold: abs(overlap - threshold))
        # Where a hair is a good part of the box, the box itself is lost, and that is no flip.
        if abs(overlap - nearest) * min(box[2:]) <= _hair(box) < 0.01 * min(box[2:]):
            near[row] = float(overlap), nearest
    return near


def _nudged(scene: Scene, rows: Iterable[int], hairs: dict[int, int]) -> Scene:
    detections = list(scene.detections)
    for row in rows:
        old = detections[row]["bbox"]
        box = [v + hairs[n] * _hair(old) if n in hairs else v for n, v in enumerate(old)]
        detections[row] = {**detections[row], "bbox": box}
    return scene.changed(detections=detections)
