"""Notices about the shape that was scored, and about the rules of the other benchmarks."""

from collections.abc import Iterator

from refmap.conventions import Protocol
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Result
from refmap.kernel.selection import select

WORDS = {"box": "boxes", "mask": "masks", "keypoints": "keypoints", "polygon": "rotated boxes"}


def task_notices(result: Result) -> Iterator[Notice]:
    """What else the files could mean, and what the protocol's own tool removes in silence."""
    dataset, protocol = result.dataset, result.protocol
    if protocol.shape != "box":  # shapes are read when they are first scored
        for boxes in dataset.truths, dataset.detections:
            yield from boxes.shapes[protocol.shape].notices
    for kind in _other_benchmark, _other_shapes, _no_boxes, _removed:
        yield from kind(dataset, protocol)


def _protocol_for(shape: str, dataset: Dataset) -> str:
    if dataset.benchmark == "lvis":
        return "lvis-segm" if shape == "mask" else "lvis"
    is_yolo = any(source.format == "yolo" for source in dataset.sources)
    rotated = "ultralytics-obb" if is_yolo else "dota"
    usual = {"mask": "coco-segm", "keypoints": "coco-keypoints", "polygon": rotated}
    return dataset.benchmark or usual[shape]


def _other_benchmark(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    """A protocol is the benchmark's if it has what sets that apart; caps and IoUs may differ."""
    polygon_overlap = protocol.shape == "polygon" and protocol.polygon_overlap
    its_own = {
        "lvis": protocol.verified_only and protocol.not_exhaustive != "unread",
        "open-images": protocol.verified_only and protocol.crowd == "group",
        "ultralytics-obb": polygon_overlap == "probiou",
    }
    if dataset.benchmark and not its_own.get(dataset.benchmark, polygon_overlap == "iou"):
        yield Notice(
            "other-benchmark",
            f"These files are in the form of {dataset.benchmark}, whose rules differ from this"
            " protocol's. For that benchmark's own number, use --protocol"
            f" {_protocol_for(protocol.shape, dataset)}.",
        )


def _other_shapes(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    """Only where both files have the shape: nearly every COCO truth has masks."""
    if protocol.shape == "polygon":  # their masks are the same four corners
        return
    for shape in ["mask", "keypoints"] if dataset.benchmark else ["mask", "keypoints", "polygon"]:
        if shape != protocol.shape and dataset.holds(shape):
            yield Notice(
                "shapes-unscored",
                f"The {WORDS[protocol.shape]} were scored. The files also hold {WORDS[shape]}; to"
                f" score those, use --protocol {_protocol_for(shape, dataset)}.",
            )


def _no_boxes(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    shapes, shape = dataset.detections.shapes, protocol.shape
    if shapes and not dataset.detections.box_stated and shape != "polygon":
        scored = "their bounding boxes" if shape == "box" else f"the {WORDS[shape]}"
        held = " and ".join(WORDS[kind] for kind in shapes)
        yield Notice(
            "no-boxes",
            f"The detections have {held}, and some or all lack a box; {scored} were scored.",
        )


def _removed(dataset: Dataset, protocol: Protocol) -> Iterator[Notice]:
    """Unverified detections are left unsaid: removing them is what these benchmarks are for."""
    selection = select(dataset, protocol)
    deleted = {"detection": selection.deleted & ~selection.capped, "truth": ~selection.truths}
    if parts := [counted(int(rows.sum()), kind) for kind, rows in deleted.items() if rows.any()]:
        why = [] if protocol.empty_boxes == "kept" else ["is empty or inverted"]
        why += [] if protocol.score_floor is None else [f"scores {protocol.score_floor:g} or less"]
        yield Notice(
            "boxes-deleted",
            f"This protocol deletes a box that {' or '.join(why)}: here, {' and '.join(parts)}.",
        )
    if selection.capped.any():
        caps = {"image": protocol.image_cap, "class": protocol.class_cap}
        words = " and ".join(f"{cap:,} for each {what}" for what, cap in caps.items() if cap)
        cut = counted(int(selection.capped.sum()), "detection")
        yield Notice("overall-cap", f"The cap of {words} cut {cut}.")
