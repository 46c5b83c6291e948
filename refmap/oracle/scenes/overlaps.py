"""Which boxes of a scene overlap, as the kernel measures it."""

from collections import Counter

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.pairs import Pairs, find_pairs
from refmap.oracle.scenes.scene import Scene

ANY_OVERLAP = 1e-300
MOST_PAIRS = 200_000  # of a detection and a ground-truth box, that are worth measuring


def is_movable(scene: Scene) -> bool:
    """Return whether a scene's boxes may be edited, as they may not if fixed shapes go with them.

    Each record must have a box, and no detection may spell out a mask, keypoints or a polygon.
    """
    shaped = any(d.keys() & {"segmentation", "keypoints", "polygon"} for d in scene.detections)
    return not shaped and all("bbox" in box for box in scene.truths + scene.detections)


def overlapping(scene: Scene, protocol: Protocol) -> Pairs:
    """Find the detections and objects of one image and class that overlap at all, with IoUs."""
    return find_pairs(scene.dataset(), np.arange(len(scene.detections)), ANY_OVERLAP, protocol)


def best_truths(scene: Scene) -> dict[int, int] | None:
    """Return, for each detection whose box meets ground truth, the row of the box of highest IoU.

    The result is ``None`` if the scene lacks boxes, or has too many pairs to measure.
    """
    objects = Counter((truth["image_id"], truth["category_id"]) for truth in scene.truths)
    count = sum(objects[found["image_id"], found["category_id"]] for found in scene.detections)
    if not is_movable(scene) or count > MOST_PAIRS:
        return None
    pairs = overlapping(scene.boxes_only(), Protocol())
    order = np.lexsort((-pairs.truth, pairs.overlap, pairs.detection))
    return dict(zip(pairs.detection[order].tolist(), pairs.truth[order].tolist(), strict=True))
