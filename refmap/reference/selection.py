"""What some benchmarks remove before matching. VOC and COCO remove nothing here."""

from collections import Counter
from collections.abc import Callable
from typing import Literal, TypeAlias

from refmap.conventions import Protocol
from refmap.reference.arithmetic import constant, given
from refmap.reference.dataset import Dataset, Detection, GroundTruth, groups
from refmap.reference.overlap import rectangle, size

Removal: TypeAlias = Literal["capped", "deleted", "unverified"]


def removed(dataset: Dataset, protocol: Protocol) -> dict[Detection, Removal]:
    """Find the detections that are not scored, each with its reason (:clause:`selection.order`)."""
    capped = beyond_limit(dataset, lambda found: found.image, protocol.image_cap, protocol)
    capped |= beyond_limit(dataset, lambda found: found.label, protocol.class_cap, protocol)
    verified = verified_groups(dataset, protocol)
    reasons: dict[Detection, Removal] = {}
    for detection in dataset.detections:
        if detection in capped:
            reasons[detection] = "capped"
        elif is_deleted(detection, protocol):
            reasons[detection] = "deleted"
        elif protocol.verified_only and (detection.image, detection.label) not in verified:
            reasons[detection] = "unverified"
    return reasons


def beyond_limit(
    dataset: Dataset, key: Callable[[Detection], str], cap: int | None, protocol: Protocol
) -> set[Detection]:
    """Find the detections that are not among the ``cap`` best of their image, or their class.

    ``key`` gives a detection's image (:clause:`selection.image-cap`) or its class
    (:clause:`selection.class-cap`).
    """
    seen: Counter[str] = Counter()
    beyond = set()
    for detection in sorted(dataset.detections, key=lambda found: -given(found.score, protocol)):
        seen[key(detection)] += 1
        if cap is not None and seen[key(detection)] > cap:
            beyond.add(detection)
    return beyond


def remaining_truths(dataset: Dataset, protocol: Protocol) -> list[GroundTruth]:
    """List the ground truth that is not deleted as empty (:clause:`selection.deleted`)."""
    return [t for t in dataset.truths if protocol.empty_boxes != "no-area" or size(t, protocol) > 0]


def is_deleted(detection: Detection, protocol: Protocol) -> bool:
    """Whether a detection is deleted, for its score or as empty (:clause:`selection.deleted`)."""
    floor = protocol.score_floor
    if floor is not None and given(detection.score, protocol) <= constant(floor, protocol):
        return True
    if protocol.empty_boxes == "no-side":
        box = rectangle(detection.box, protocol)
        return box.w <= 0 or box.h <= 0
    return protocol.empty_boxes == "no-area" and size(detection, protocol) <= 0


def verified_groups(dataset: Dataset, protocol: Protocol) -> set[tuple[str, str]]:
    """List the pairs of image and class that annotators looked at (:clause:`selection.verified`).

    A class was looked for in an image if it has ground truth there, or is listed as verified.
    """
    return {*groups(remaining_truths(dataset, protocol)), *dataset.verified}
