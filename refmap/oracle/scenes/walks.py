"""Scenes that walk through each field of masks and poses. They are the same for every seed."""

import itertools
import math
from collections.abc import Iterator
from random import Random

from refmap.conventions import Protocol
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.scene import Scene
from refmap.oracle.scenes.shapes import FORMS

ENCODINGS = ("polygon", "counts", "string")
POSE = [100, 100, 64, 128]
OKS_MARGIN = 0.002  # a sigma that is off by one part in fifty moves some pair across a threshold


def walks(protocol: Protocol) -> Iterator[Scene]:
    """Yield scenes that test each form and encoding of a mask, or each keypoint, in turn.

    Other shapes get none.
    """
    if protocol.shape == "mask":
        for form, encoding in itertools.product(FORMS, ENCODINGS):
            yield _sliding_masks(protocol, form, encoding)
    if protocol.shape == "keypoints":
        for joint in range(min(len(protocol.sigmas), 133)):  # COCO-WholeBody has that many
            yield _one_joint(protocol, joint)
            yield _first_joints(protocol, joint + 1)


def _sliding_masks(protocol: Protocol, form: str, encoding: str) -> Scene:
    """Build a scene of masks of one form and encoding, with detections that slide off them.

    The masks lie in the first corner of an image, in its last, and between pixels. Images are wide
    or tall, and the last one holds a crowd.
    """
    builder, sizes = SceneBuilder(Random(0), protocol), {}
    places = [(0, 0, 120, 70), (30, 60, 70, 90), (10.5, 7.25, 90, 200)]
    pairs = itertools.product(places, range(10))
    for image, ((x, y, width, height), step) in enumerate(pairs, 1):
        sizes[image] = {"width": width, "height": height}
        builder.truth([x, y, 40, 30], image, _form=form, _encoding=encoding)
        way = -1 if x + 40 == width else 1
        across, down = (step, 0) if step % 2 else (0, step // 2)
        builder.detect([x + way * across, y + way * down, 40, 30], image)
        builder.detections[-1]["_form"] = form
    crowd = len(sizes) + 1
    sizes[crowd] = {"width": 300, "height": 100}
    builder.truth([0, 0, 160, 96], crowd, iscrowd=1, _form=form, _encoding=encoding)
    for step in range(8):
        builder.detect([22 * step, 9 * step, 20, 20], crowd, score=round(0.999 - step / 1000, 3))
    return builder.scene("masks").each("images", lambda image: image | sizes[image["id"]])


def _one_joint(protocol: Protocol, joint: int) -> Scene:
    """Build a scene of people with one labelled keypoint, detected just beside each threshold.

    OKS is exp(-d^2 / (8 sigma^2 area)), so this keypoint's own sigma decides every match.
    """
    builder, sigma = SceneBuilder(Random(0), protocol), protocol.sigmas[joint]
    x, y, w, h = POSE
    ladder = itertools.product(protocol.thresholds[:20], (-OKS_MARGIN, OKS_MARGIN))
    for image, (threshold, margin) in enumerate(ladder, 1):
        flags = ["0"] * len(protocol.sigmas)
        flags[joint] = "1" if image % 3 == 0 else "2"
        area = w * h * (0.6 if image % 5 == 0 else 1)
        builder.truth(POSE, image, area=area, _labelled="".join(flags))
        oks = min(max(threshold + margin, OKS_MARGIN), 1)
        distance = round(sigma * math.sqrt(-8 * area * math.log(oks)), 4)
        across, down = (distance, 0) if image % 4 < 2 else (0, -distance)
        builder.detect([x + across, y + down, w, h], image)
    return builder.scene("keypoints")


def _first_joints(protocol: Protocol, count: int) -> Scene:
    """Build a scene of people with ``count`` labelled keypoints, detected ever further off."""
    builder, (x, y, w, h) = SceneBuilder(Random(0), protocol), POSE
    pattern = "2" * count + "0" * (len(protocol.sigmas) - count)
    for image in range(1, 15):
        builder.truth(POSE, image, _labelled=pattern)
        builder.detect([x + image, y, w, h], image)
    return builder.scene("keypoints")
