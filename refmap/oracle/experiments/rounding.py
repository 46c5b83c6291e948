"""Telling a match that rounding flips from a real difference."""

import itertools
from collections.abc import Iterable
from random import Random

from refmap.analysis.variants.variant import Variant
from refmap.oracle.comparison import Comparison, MetricComparison
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.overlaps import is_movable, overlapping
from refmap.oracle.scenes.scene import Scene

FLIP = "An IoU is within rounding of a threshold, and the match goes the other way."
FLOAT32_ERROR = 2.0**-22  # a few roundings in float32, relative to the number
FLOAT64_ERROR = 1e-15  # likewise in float64
SLACK = 1e-5  # room for a small constant in the union, relative to a side


def rounding_explains(comparison: Comparison, variant: Variant, scene: Scene, metric: str) -> bool:
    """Return whether a wrong metric is due to one IoU that rounding puts across a threshold.

    Resizing that detection by a rounding error must make refmap give the evaluator's value, and the
    two must agree once the IoU is off the threshold in either direction.
    """
    if not isinstance(comparison, MetricComparison):
        return False
    actual = comparison.actual(scene)[metric]
    near = list(near_a_threshold(variant, scene))[:8]
    for row, side in itertools.product(near, (2, 3)):
        both = [_resized_slightly(scene, {row}, {side: 2 * sign}) for sign in (1, -1)]
        # One and not both: where a side equals the ground truth's, either move lowers the overlap.
        reproduced = (
            sum(comparison.same(comparison.value(variant, s, metric), actual) for s in both) == 1
        )
        is_right = (
            comparison.answers(s) and not comparison.wrong(variant, s, [metric]) for s in both
        )
        if reproduced and all(is_right):
            return True
    return False


def left_to_rounding(variant: Variant, scene: Scene) -> list[int]:
    """List the detections whose IoU is so near a threshold that even float64 rounding decides.

    Whole numbers that give a threshold such as 1/2 exactly leave nothing to round.
    """
    rows = []
    for row, (overlap, threshold) in near_a_threshold(variant, scene).items():
        x, y, w, h = box = scene.detections[row]["bbox"]
        is_exact = overlap == threshold and not (16 * threshold) % 1 and not any(v % 1 for v in box)
        error = FLOAT64_ERROR * max((abs(x) + w) / w, (abs(y) + h) / h)
        if not is_exact and abs(overlap - threshold) <= error:
            rows.append(row)
    return rows


def has_exact_thresholds(comparison: MetricComparison, variant: Variant) -> bool:
    """Return whether the evaluator rightly matches pairs whose IoU is 1e-13 off the threshold.

    If it does, it adds no constant to the union or the threshold, so a match that goes the other
    way elsewhere is down to rounding.
    """
    protocol = variant.protocol
    threshold, extra = protocol.thresholds[0], protocol.pixel_inclusive
    for off in (-1e-13, 1e-13, *([] if (16 * threshold) % 1 else [0])):
        builder = SceneBuilder(Random(0), protocol)
        builder.truth([0, 0, 16 - extra, 8 - extra])
        builder.detect([0, 0, max(16 * (threshold + off) - extra, 0.01), 8 - extra])
        if comparison.wrong(variant, builder.scene("beside-threshold")):
            return False
    return True


def off_the_thresholds(variant: Variant, scene: Scene, *, only_rounding: bool = False) -> Scene:
    """Enlarge each detection whose IoU is near a threshold, so that rounding cannot matter.

    Near means within float32's error or, with ``only_rounding``, within float64's.
    """
    rows = (left_to_rounding if only_rounding else near_a_threshold)(variant, scene)
    return _resized_slightly(scene, rows, {2: 7, 3: 3})


def _slack(box: list[float]) -> float:
    """Return how much float32 or a small constant can seem to change a side of an xywh box.

    It sets how near a threshold an IoU must lie to be put down to rounding, and how far a box is
    resized to move it off.
    """
    x, y, w, h = box
    return FLOAT32_ERROR * max(abs(x) + w, abs(y) + h) + SLACK * max(w, h)


def near_a_threshold(variant: Variant, scene: Scene) -> dict[int, tuple[float, float]]:
    """Find the detections whose IoU is so near a threshold that float32 could change the match.

    It maps each one's row to its IoU and that threshold. Shapes other than boxes give nothing.
    """
    protocol, near = variant.protocol, {}
    if protocol.shape != "box" or not is_movable(scene):
        return {}
    pairs = overlapping(scene, protocol)
    for row, overlap in zip(pairs.detection.tolist(), pairs.overlap.tolist(), strict=True):
        box = scene.detections[row]["bbox"]
        nearest = min(protocol.thresholds, key=lambda threshold: abs(overlap - threshold))
        # Where the slack is a good part of the box, the box itself is lost, and that is no flip.
        if abs(overlap - nearest) * min(box[2:]) <= _slack(box) < 0.01 * min(box[2:]):
            near[row] = float(overlap), nearest
    return near


def _resized_slightly(scene: Scene, rows: Iterable[int], steps: dict[int, int]) -> Scene:
    """Copy a scene, with some detections' sides changed by a few times their rounding error.

    ``steps`` maps an index into xywh, 2 or 3, to that multiple.
    """
    detections = list(scene.detections)
    for row in rows:
        old = detections[row]["bbox"]
        box = [v + steps[n] * _slack(old) if n in steps else v for n, v in enumerate(old)]
        detections[row] = {**detections[row], "bbox": box}
    return scene.changed(detections=detections)
