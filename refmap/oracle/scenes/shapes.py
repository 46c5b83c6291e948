"""Masks, poses and rotated boxes for scenes, and what LVIS and Open Images add to them.

A scene is made of boxes, and its shapes are drawn into them when it is asked about. So every
generator, count and edit serves each shape. Keys that begin with an underscore say how a shape is
drawn.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from random import Random

import numpy as np

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.formats.shapes.masks import read_masks
from refmap.kernel.evaluate import refusal
from refmap.kernel.pairs import find_pairs
from refmap.kernel.shapes.run_lengths import compress
from refmap.oracle.scenes.scene import Documents, Record, Scene

# For each such key, what a scene is without it.
PLAIN_WITHOUT = {
    "_form": "fills its box with a rectangle",
    "_encoding": "has its mask as compressed run lengths",
    "_no_box": "states a `bbox` beside its shape",
    "_labelled": "has every keypoint visible",
    "_noise": "has its keypoints in the usual places of its box",
    "_spread": "has its keypoints spread over its whole box",
    "_angle": "is upright",
    "_corners": "lists its corners clockwise from the top left",
    "_skew": "is a rectangle",
}
# The rings of a mask, as shares of its box.
FORMS: dict[str, list[list[float]]] = {
    "rectangle": [[0, 0, 0, 1, 1, 1, 1, 0]],
    "triangle": [[0, 0, 0, 1, 1, 1]],
    "diamond": [[0.5, 0, 1, 0.5, 0.5, 1, 0, 0.5]],
    "cup": [[0, 0, 1, 0, 1, 0.3, 0.4, 0.3, 0.4, 0.7, 1, 0.7, 1, 1, 0, 1]],
    "bow tie": [[0, 0, 1, 1, 1, 0, 0, 1]],
    "two parts": [[0, 0, 0, 1, 0.4, 1, 0.4, 0], [0.6, 0, 0.6, 1, 1, 1, 1, 0]],
    "parts that overlap": [[0, 0, 0, 1, 0.8, 1, 0.8, 0], [0.2, 0, 0.2, 1, 1, 1, 1, 0]],
    "stripes": [[0, n / 8, 1, n / 8, 1, n / 8 + 0.09, 0, n / 8 + 0.09] for n in range(8)],
}
# How near a threshold, or a rival's, an overlap may be and still be decided by rounding.
MARGINS = {"iou": 1e-6, "probiou": 1e-4}


def with_shapes(scene: Scene, protocol: Protocol) -> Scene:
    """Add to a scene of boxes what else the protocol needs: shapes, or LVIS's lists of classes.

    A mask, pose or polygon is generated inside each box, at the moment that the scene is sent to
    the evaluator.
    """
    if protocol.class_sets:
        sets, ids = protocol.class_sets, scene.ids("categories")
        frequency = {label: sets[place % len(sets)] for place, label in enumerate(ids)}
        scene = scene.each("categories", lambda c: {**c, "frequency": frequency[c["id"]]})
    if protocol.verified_only:
        scene = all_verified(
            scene.each("images", lambda i: {**i, "not_exhaustive_category_ids": []})
        )
    if protocol.shape == "box":
        return scene
    draw: dict[str, Callable[[Record, list[Record]], Documents]] = {
        "mask": _masks,
        "keypoints": partial(_poses, len(protocol.sigmas)),
        "polygon": _polygons,
    }
    return replace(scene, draw_shapes=draw[protocol.shape])


def upright(table: str, scene: Scene) -> Scene:
    """Replace each polygon in a scene's annotations or detections by its upright bounding box."""

    def boxed(row: Record) -> Record:
        x, y = row["polygon"][::2], row["polygon"][1::2]
        left, top, right, bottom = min(x), min(y), max(x), max(y)
        return row | {"polygon": [left, top, right, top, right, bottom, left, bottom]}

    return scene.each(table, lambda row: boxed(row) if "polygon" in row else row)


def all_verified(scene: Scene) -> Scene:
    """List in each image, as LVIS's ``neg_category_ids``, every class that it has no object of."""
    present = {(truth["image_id"], truth["category_id"]) for truth in scene.truths}
    labels = scene.ids("categories")

    def listed(image: Record) -> Record:
        return {**image, "neg_category_ids": [n for n in labels if (image["id"], n) not in present]}

    return scene.each("images", listed)


def is_valid(scene: Scene, protocol: Protocol) -> bool:
    """Return whether a scene can be read, and has one right answer under the protocol.

    An edit may have broken it, or left a polygon's match to rounding.
    """
    try:
        dataset = scene.dataset()
        if refusal(dataset, protocol):
            return False
        for boxes in (dataset.truths, dataset.detections) if protocol.shape != "box" else ():
            boxes.shapes.get(protocol.shape)  # they are checked on first use
    except InputError:
        return False
    return _is_decided(scene, protocol)


def _is_decided(scene: Scene, protocol: Protocol) -> bool:
    """Return whether every polygon's overlap is clear of the thresholds and of its rivals'.

    Otherwise rounding decides a match, and two right evaluators may differ.
    """
    if protocol.shape != "polygon" or scene.draw_shapes is None:
        return True
    margin, rows = MARGINS[protocol.polygon_overlap], np.arange(len(scene.detections))
    floor = max(protocol.thresholds[0] - margin, 1e-9)
    pairs = find_pairs(scene.dataset(), rows, floor, replace(protocol, arithmetic="float64"))
    order = np.lexsort((pairs.overlap, pairs.detection))
    found, overlap = pairs.detection[order], pairs.overlap[order]
    corners = np.array([truth["polygon"] for truth in scene.documents[0]["annotations"]])
    is_twin = (np.diff(corners.reshape(-1, 8)[pairs.truth[order]], axis=0) == 0).all(axis=1)
    ties = (np.diff(found) == 0) & (np.diff(overlap) < margin) & ~is_twin
    return not ties.any() and bool((abs(overlap[:, None] - protocol.thresholds) > margin).all())


def _with_drawn_shapes(truth: Record, detections: list[Record], shapes: list[Record]) -> Documents:
    """Add one shape to each annotation and detection, and drop the keys that described it."""
    count, no_box = len(truth["annotations"]), any("_no_box" in found for found in detections)
    records = [
        {
            k: v
            for k, v in record.items()
            if k[0] != "_" and (k != "bbox" or n < count or not no_box)
        }
        | shape
        for n, (record, shape) in enumerate(
            zip(truth["annotations"] + detections, shapes, strict=True)
        )
    ]
    return {**truth, "annotations": records[:count]}, records[count:]


def _in_box(record: Record, shares: list[float]) -> list[float]:
    """Convert points from shares of a record's box to pixels. Both are x, y, x, y and so on."""
    box = record["bbox"]
    return [round(box[n % 2] + share * box[2 + n % 2], 6) for n, share in enumerate(shares)]


def _masks(truth: Record, detections: list[Record]) -> Documents:
    """Draw a mask into each box of two COCO documents, in the form and encoding it asks for."""
    records = truth["annotations"] + detections
    sides = {image["id"]: [image["height"], image["width"]] for image in truth["images"]}
    sizes = [sides[record["image_id"]] for record in records]
    rings = [[_in_box(r, ring) for ring in FORMS[r.get("_form", "rectangle")]] for r in records]
    masks = read_masks(rings, sizes, str)

    def encoded(row: int, encoding: str | None) -> object:
        """Encode one record's mask as polygons, as counts, or by default as compressed RLE."""
        if encoding == "polygon":
            return rings[row]
        counts = masks.counts(row)
        return {"size": sizes[row], "counts": counts if encoding == "counts" else compress(counts)}

    shapes = [{"segmentation": encoded(n, r.get("_encoding"))} for n, r in enumerate(records)]
    return _with_drawn_shapes(truth, detections, shapes)


def _poses(joints: int, truth: Record, detections: list[Record]) -> Documents:
    """Spread so many keypoints over each box of two COCO documents, labelled as it asks."""
    # Thirty-seconds of a side leave whole boxes exact, so that a tie on paper is one in float64.
    usual = [share for k in range(joints) for share in (k * 13 % 33 / 32, (k * 7 + 32) % 33 / 32)]

    def pose(record: Record) -> Record:
        """Make the COCO keypoint fields for one box, with any noise and visibility it asks for."""
        rng = Random(record.get("_noise", 0))
        reach = 0.08 if "_noise" in record else 0
        shares = (share * record.get("_spread", 1) for share in usual)
        points = _in_box(record, [share + rng.uniform(-reach, reach) for share in shares])
        pattern, is_truth = record.get("_labelled", "2"), "score" not in record
        flags = [int(pattern[k % len(pattern)]) for k in range(joints)]
        triples = [
            [*points[2 * k : 2 * k + 2], flag] if flag or not is_truth else [0, 0, 0]
            for k, flag in enumerate(flags)
        ]
        labelled = {"num_keypoints": sum(map(bool, flags))} if is_truth else {}
        return {"keypoints": [number for triple in triples for number in triple], **labelled}

    return _with_drawn_shapes(truth, detections, list(map(pose, truth["annotations"] + detections)))


def _polygons(truth: Record, detections: list[Record]) -> Documents:
    """Turn each box of two COCO documents into a polygon of four corners, rotated as it asks."""

    def polygon(record: Record) -> Record:
        """Make the four corners of one box, with any rotation, skew and order it asks for."""
        x, y, w, h = record["bbox"]
        if "score" in record:  # off the whole numbers, on which overlaps tie and meet thresholds
            x, y, w = x + w / 113, y + h / 271, w * 0.987
        angle, top = math.radians(record.get("_angle", 0)), record.get("_skew", 1)
        cos, sin = math.cos(angle), math.sin(angle)
        offsets = [(u * w / 2, v * h / 2) for u, v in [(-top, -1), (top, -1), (1, 1), (-1, 1)]]
        corners = [
            (x + w / 2 + u * cos - v * sin, y + h / 2 + u * sin + v * cos) for u, v in offsets
        ]
        order = map(int, record.get("_corners", "0123"))
        return {"polygon": [round(number, 9) for place in order for number in corners[place]]}

    return _with_drawn_shapes(
        truth, detections, list(map(polygon, truth["annotations"] + detections))
    )
