"""Notices about the shape that was scored, and about the rules of the other benchmarks."""

from collections.abc import Iterator

from refmap.conventions import Protocol
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Result
from refmap.kernel.selection import select
from refmap.releases import TASKS
from refmap.spelling import option

SHAPE_WORDS = {
    "box": "boxes",
    "mask": "masks",
    "keypoints": "keypoints",
    "polygon": "rotated boxes",
}


def task_notices(result: Result) -> Iterator[Notice]:
    """Yield notices on the scored shapes, on what else could be scored, and on removed boxes."""
    dataset, protocol = result.dataset, result.protocol
    if protocol.shape != "box":  # shapes are read when they are first scored
        for boxes in dataset.truths, dataset.detections:
            notices = boxes.shapes[protocol.shape].notices
            yield from (notice for notice in notices if _applies(notice, protocol))
    for kind in _other_benchmark, _other_shapes, _no_boxes, _removed:
        yield from kind(dataset, protocol)


def _applies(notice: Notice, protocol: Protocol) -> bool:
    """Return whether a notice from reading shapes is relevant under this protocol.

    Those about poses without an area, or without labelled keypoints, matter only under COCO's
    rules.
    """
    if notice.code == "keypoints-without-area":
        return protocol.keypoint_area == "stated"
    return notice.code != "missing-keypoints" or protocol.unlabelled_poses == "ignored"


def _other_benchmark(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    """Say so if the files show a benchmark, and the protocol lacks the rule that sets it apart."""
    is_dota = protocol.polygon_overlap == "iou" and protocol.class_without_truth == "zero"
    has_its_rule = {
        "lvis": protocol.verified_only and protocol.not_exhaustive != "unread",
        "open-images": protocol.verified_only and protocol.crowd == "group",
        "dota": is_dota,
        "dota-1.5": is_dota,
    }
    if not has_its_rule.get(dataset.benchmark or "", True):
        yield Notice(
            "other-benchmark",
            f"These files are in the form of {dataset.benchmark}, whose rules differ from this"
            " protocol's. For that benchmark's own number, name no protocol.",
        )


def _other_shapes(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    """Say which shapes both files hold beside the one that was scored."""
    if protocol.shape == "polygon":  # the masks of rotated boxes are the same four corners
        return
    masks = "lvis-segm" if dataset.benchmark == "lvis" else "coco-segm"
    rotated = "ultralytics-obb" if any(s.format == "yolo" for s in dataset.sources) else "dota"
    protocols = {"mask": masks, "keypoints": "coco-keypoints", "polygon": rotated}
    if protocol.yolo_release:
        protocols = {TASKS[task]["shape"]: f"ultralytics-{task}" for task in TASKS if task}
    for shape, name in protocols.items():
        if shape != protocol.shape and dataset.holds(shape) and len(dataset.detections):
            yield Notice(
                "shapes-unscored",
                f"The {SHAPE_WORDS[protocol.shape]} were scored. The files also hold"
                f" {SHAPE_WORDS[shape]}; to score those, give {option('protocol', name)}.",
            )


def _no_boxes(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    """Say so if boxes were scored although the detections state only other shapes."""
    detections = dataset.detections
    if protocol.shape == "box" and detections.shapes and not detections.box_stated:
        held = " and ".join(SHAPE_WORDS[kind] for kind in detections.shapes)
        yield Notice(
            "no-boxes",
            f"The detections have {held}, and some or all lack a box; their bounding boxes were"
            " scored.",
        )


def _removed(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    """Count the boxes that the protocol deletes, or cuts off by a limit over all classes or images.

    Unverified detections go unmentioned: to remove them is the point of LVIS and Open Images.
    """
    selection = select(dataset, protocol)
    deleted = {"detection": selection.deleted & ~selection.capped, "object": ~selection.truths}
    if parts := [counted(int(rows.sum()), kind) for kind, rows in deleted.items() if rows.any()]:
        why = [] if protocol.empty_boxes == "kept" else ["is empty or inverted"]
        if protocol.score_floor is not None:
            why.append(f"scores {protocol.score_floor:g} or less")
        yield Notice(
            "boxes-deleted",
            f"This protocol deletes a box that {' or '.join(why)}: here, {' and '.join(parts)}.",
        )
    if selection.capped.any():
        limits = {"image": protocol.image_cap, "class": protocol.class_cap}
        words = " and ".join(f"{most:,} for each {what}" for what, most in limits.items() if most)
        cut = counted(int(selection.capped.sum()), "detection")
        yield Notice("overall-cap", f"The maximum of {words} cut {cut}.")
