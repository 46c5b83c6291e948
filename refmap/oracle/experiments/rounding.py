"""Telling a match that rounding flips from a real difference."""

import itertools
from collections.abc import Iterable
from random import Random

import numpy as np

from refmap.analysis.variants.variant import Variant
from refmap.kernel.pairs import find_pairs
from refmap.oracle.diagnosis.comparison import Oracle
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.plainer import is_movable
from refmap.oracle.scenes.scene import Scene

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


def left_to_rounding(variant: Variant, scene: Scene) -> list[int]:
    """The detections whose overlap is off a threshold by no more than doubles can err.

    Whole numbers that give a threshold such as 1/2 exactly leave nothing to round.
    """
    rows = []
    for row, (overlap, threshold) in near_a_threshold(variant, scene).items():
        x, y, w, h = box = scene.detections[row]["bbox"]
        is_exact = overlap == threshold and not (16 * threshold) % 1 and not any(v % 1 for v in box)
        error = DOUBLE_ERROR * max((abs(x) + w) / w, (abs(y) + h) / h)
        rows += [row] * (not is_exact and abs(overlap - threshold) <= error)
    return rows


def has_exact_thresholds(oracle: Oracle, variant: Variant) -> bool:
    """Whether plain pairs just beside a threshold are matched rightly, as no constant would let."""
    protocol = variant.protocol
    threshold, extra = protocol.thresholds[0], protocol.pixel_inclusive
    for off in (-1e-13, 1e-13, *([] if (16 * threshold) % 1 else [0])):
        builder = SceneBuilder(Random(0), protocol)
        builder.truth([0, 0, 16 - extra, 8 - extra])
        builder.detect([0, 0, max(16 * (threshold + off) - extra, 0.01), 8 - extra])
        if oracle.wrong(variant, builder.scene("beside-threshold")):
            return False
    return True


def off_the_thresholds(variant: Variant, scene: Scene, *, only_rounding: bool = False) -> Scene:
    """The scene with each detection that is within a hair of a threshold moved off it."""
    rows = (left_to_rounding if only_rounding else near_a_threshold)(variant, scene)
    return _nudged(scene, rows, {2: 7, 3: 3})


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
