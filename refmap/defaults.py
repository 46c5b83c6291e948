"""The protocol that a dataset gets when the caller names none."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol, Shape
from refmap.exceptions import InputError
from refmap.formats.task_notices import SHAPE_WORDS
from refmap.kernel.dataset import Dataset, group
from refmap.protocols import PROTOCOLS
from refmap.spelling import option

# For each value of `Dataset.benchmark`, what in the files shows it.
EVIDENCE = {
    "lvis": "the ground truth is an LVIS file",
    "open-images": "the ground truth is an Open Images file",
    "dota": "the files are DOTA's",
    "dota-1.5": "the files are those of DOTA 1.5 or later",
    "voc2007": "the detections are VOC devkit results, and the files name a year before 2010",
    "voc2012": "the detections are VOC devkit results, and the files name no year before 2010",
}
NAMED_FOR_SHAPE = {
    ("coco", "mask"): "coco-segm",
    ("coco", "keypoints"): "coco-keypoints",
    ("lvis", "mask"): "lvis-segm",
}


class Default(NamedTuple):
    """The protocol that the files call for."""

    base: str  # the named protocol that it is, or that it was made from
    protocol: Protocol
    reason: str  # a clause that completes "It was chosen because"


def default_for(dataset: Dataset) -> Default:
    """Choose the protocol of the files' benchmark, or else COCO's, for the detected shape."""
    shape, about_shape = _scored_shape(dataset)
    benchmark = dataset.benchmark if dataset.benchmark in EVIDENCE else "coco"
    base = NAMED_FOR_SHAPE.get((benchmark, shape), benchmark)
    protocol = replace(PROTOCOLS[base].protocol, shape=shape)
    reasons = [EVIDENCE.get(benchmark, "nothing in the files points to another benchmark")]
    if about_shape:
        reasons.append(about_shape)
    if benchmark.startswith("dota") and shape == "box":
        # DOTA's script for task 2 measures a box as the VOC devkit does.
        protocol = replace(protocol, pixel_inclusive=True)
        reasons.append("the detections are upright boxes (task 2)")
    if benchmark == "open-images":
        _require_image_labels(dataset)
    if benchmark == "coco" and _marks_difficult(dataset):
        protocol = replace(protocol, difficult="last-resort")
        reasons.append("the ground truth marks objects as difficult")
    if protocol.crowd == "unread" and dataset.truths.crowd.any():
        protocol = replace(protocol, crowd="last-resort")
        reasons.append("the ground truth has crowd regions")
    return Default(base, protocol, ", and ".join(reasons))


def _scored_shape(dataset: Dataset) -> tuple[Shape, str | None]:
    """Choose the kind of shape to score when no protocol is named, and give the reason for it.

    The reason is ``None`` for DOTA's rotated boxes, and where the detections simply state boxes.
    """
    if dataset.benchmark in ("dota", "dota-1.5") and dataset.holds("polygon"):
        return "polygon", None
    if dataset.detections.box_stated:
        return "box", None
    if dataset.holds("polygon"):  # the masks of rotated boxes are only the same four corners
        return "polygon", "every outline has four corners, as a rotated box has"
    if dataset.holds("mask") and dataset.holds("keypoints"):
        raise InputError(
            "the detections have masks and keypoints, and no boxes; choose with"
            f" {option('protocol', 'coco-segm')} or {option('protocol', 'coco-keypoints')}"
        )
    for shape in ("mask", "keypoints"):
        if dataset.holds(shape):
            return shape, f"the detections are {SHAPE_WORDS[shape]}"
    if "polygon" in dataset.detections.shapes and "mask" in dataset.truths.shapes:
        raise InputError(
            "the detections are rotated boxes and the ground truth has masks; write each object's"
            f" four corners as its `polygon`, or give {option('protocol', 'coco')} to score the"
            " upright boxes around the detections"
        )
    return "box", "the ground truth has only boxes, so each detection's bounding box is scored"


def _marks_difficult(dataset: Dataset) -> bool:
    """Return whether any object is difficult, in a format that has that flag.

    COCO's format has none: pycocotools passes over a ``difficult`` key that a converter left there.
    """
    is_coco = dataset.listed_image_ids is not None
    return not is_coco and bool(dataset.truths.difficult.any())


def _require_image_labels(dataset: Dataset) -> None:
    """Refuse Open Images boxes without their image labels, if those labels could move the number.

    The benchmark counts a detection only where its class was verified in its image. Without the
    labels, false positives on images that have no box of their class would all be left out.
    """
    if any(source.role == "image-labels" for source in dataset.sources):
        return
    annotated = group(dataset.truths, dataset)
    if undecided := np.count_nonzero(~np.isin(group(dataset.detections, dataset), annotated)):
        raise InputError(
            "the ground truth is an Open Images file, but its CSV of image labels (ImageID,"
            f" LabelName, Confidence), which decides whether {undecided:,} of the detections count,"
            f" is not beside it; put it there, or give {option('protocol', 'tf-pascal')} to count"
            f" them all, or {option('protocol', 'open-images')} to count none"
        )
