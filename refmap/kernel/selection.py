"""What some benchmarks remove before matching. VOC and COCO remove nothing."""

from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.arithmetic import constant, numbers, rounded_input
from refmap.kernel.dataset import Dataset, Flags, Indices, in_groups
from refmap.kernel.overlap import detection_areas, rectangles, truth_areas
from refmap.kernel.sorting import falling_ranks, run_starts, stable_order


class Selection(NamedTuple):
    """Flags of the ground truth that remains, and of the detections that each rule removes."""

    truths: Flags
    capped: Flags
    deleted: Flags
    unverified: Flags

    def removed(self) -> Flags:
        """Flag the detections that any rule removes."""
        return self.capped | self.deleted | self.unverified


def select(dataset: Dataset, protocol: Protocol) -> Selection:
    """Find what the protocol removes before matching. Each rule sees the whole input.

    See :clause:`selection.order`.
    """
    detections = dataset.detections
    truths = remaining_truths(dataset, protocol)
    capped = beyond_limit(detections.image, protocol.image_cap, dataset, protocol)
    capped |= beyond_limit(detections.label, protocol.class_cap, dataset, protocol)
    unverified = is_unverified(dataset, truths, protocol)
    return Selection(truths, capped, is_deleted(dataset, protocol), unverified)


def beyond_limit(key: Indices, cap: int | None, dataset: Dataset, protocol: Protocol) -> Flags:
    """Flag the detections that are not among the ``cap`` best scored of their image or class.

    ``key`` has each detection's image, or each one's class. With no ``cap``, none is flagged. See
    :clause:`selection.image-cap` and :clause:`selection.class-cap`.
    """
    beyond = np.zeros(len(key), dtype=bool)
    if cap is not None:
        crowded = np.flatnonzero(np.bincount(key)[key] > cap)
        score = rounded_input(dataset.detections.score[crowded], protocol.arithmetic)
        best_first = crowded[stable_order(key[crowded], falling_ranks(score))]
        beyond[best_first] = np.arange(len(crowded)) - run_starts(key[best_first]) >= cap
    return beyond


def remaining_truths(dataset: Dataset, protocol: Protocol) -> Flags:
    """Flag the ground truth that is kept. LVIS deletes objects whose area is 0.

    See :clause:`selection.deleted`.
    """
    if protocol.empty_boxes == "no-area":
        return np.asarray(truth_areas(dataset.truths, protocol) > 0, dtype=bool)
    return np.ones(len(dataset.truths), dtype=bool)


def is_deleted(dataset: Dataset, protocol: Protocol) -> Flags:
    """Flag the detections that the protocol deletes for being empty or scoring too low.

    See :clause:`selection.deleted`.
    """
    detections, arithmetic = dataset.detections, protocol.arithmetic
    deleted = np.zeros(len(detections), dtype=bool)
    if protocol.score_floor is not None:
        score = rounded_input(numbers(detections.score, arithmetic), arithmetic)
        deleted |= score <= constant(protocol.score_floor, arithmetic)
    if protocol.empty_boxes == "no-area":
        deleted |= detection_areas(detections, protocol) <= 0
    elif protocol.empty_boxes == "no-side":
        boxes = rectangles(detections.box, detections.form, protocol)
        deleted |= (boxes.width <= 0) | (boxes.height <= 0)
    return deleted


def is_unverified(dataset: Dataset, remaining: Flags, protocol: Protocol) -> Flags:
    """Flag the detections of a class that no annotator looked for in their image.

    A class was looked for if the image has ``remaining`` ground truth of it, or lists it as
    verified. See :clause:`selection.verified`.
    """
    detections, truths = dataset.detections, dataset.truths
    if not protocol.verified_only:
        return np.zeros(len(detections), dtype=bool)
    annotated = np.column_stack([truths.image, truths.label])[remaining]
    listed = [] if dataset.verified is None else [dataset.verified]
    return ~in_groups(detections, np.concatenate([annotated, *listed]), dataset)
