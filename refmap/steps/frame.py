"""Where shapes lay when a YOLO validator matched them, which is not quite where its files put them.

The validator matches in the network's resized frame, whose sides are rounded to whole pixels. The
frame used here is that one, divided by the gain of the height, so that areas keep their scale.
"""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.dataset import Boxes, Dataset, Detections, Float64s, Indices, Rows
from refmap.kernel.shapes.keypoints import Poses
from refmap.kernel.shapes.polygons import Polygons
from refmap.releases import Release
from refmap.spelling import option
from refmap.steps.settings import noting, release_of

STRIDE = 32  # the network's input has sides that are multiples of this


class Frame(NamedTuple):
    """How the labels of each image move along x and y: they are scaled, shifted and clipped."""

    scale: Float64s
    shift: Float64s
    limit: Float64s | None  # None where nothing is clipped

    def moved(self, points: Float64s, image: Indices) -> Float64s:
        """Move points of the shape (rows, points, 2), given each row's image."""
        moved: Float64s = points * self.scale[image, None] + self.shift[image, None]
        return moved if self.limit is None else np.clip(moved, 0, self.limit[image, None])


def image_sizes(dataset: Dataset) -> Float64s:
    """Return each image's width and height in pixels, or NaN where they are not known."""
    known = dataset.image_sizes if dataset.in_pixels else None
    return np.full((len(dataset.images), 2), np.nan) if known is None else known


def resized_sizes(sizes: Float64s, rules: Release, imgsz: int) -> Float64s:
    """Compute each image's width and height after a YOLO release resizes it to ``imgsz``.

    See :clause:`ultralytics.frame`.
    """
    side = math.ceil(imgsz / STRIDE) * STRIDE
    scaled = sizes * (side / sizes.max(axis=1, keepdims=True))
    whole: Float64s = np.ceil(scaled) if rules.rounds_up else np.floor(scaled)
    return np.clip(whole, 1, side if rules.limits_side else None)


def frame_of(dataset: Dataset, rules: Release, imgsz: int) -> Frame:
    """Compute the scale and shift that a YOLO release's resizing leaves on each image's labels.

    An image of unknown size moves nothing. See :clause:`ultralytics.frame`.
    """
    sizes = image_sizes(dataset)
    resized = resized_sizes(sizes, rules, imgsz)
    gain = resized / sizes
    shift = resized % 2 / 2 if rules.half_pixel else np.zeros_like(resized)
    return Frame(
        scale=np.nan_to_num(gain / gain[:, 1:], nan=1),
        shift=np.nan_to_num(shift / gain[:, 1:], nan=0),
        limit=np.nan_to_num(sizes, nan=np.inf) if rules.clips_first else None,
    )


def xyxy(boxes: Boxes) -> Float64s:
    """Return a table's boxes as an ``(N, 4)`` array in ``xyxy`` format, however they came in."""
    if boxes.form == "corners":
        return boxes.box
    return np.hstack([boxes.box[:, :2], boxes.box[:, :2] + boxes.box[:, 2:]])


def depends_on_imgsz(protocol: Protocol) -> bool:
    """Return whether the network's input size can move an overlap under this protocol."""
    # Stretching two upright boxes alike leaves their IoU as it is.
    return protocol.shape != "box" or not release_of(protocol).scales_each_axis


def in_frame(dataset: Dataset, protocol: Protocol) -> Dataset:
    """Move boxes, poses or rotated boxes as a YOLO validator's resizing does before it matches.

    Resized sides are rounded to whole pixels, which moves shapes slightly and can change an
    overlap. Nothing moves unless the protocol names a YOLO release and its input size, and the
    dataset is in pixels.
    """
    if not protocol.yolo_release or protocol.shape == "mask" or not depends_on_imgsz(protocol):
        return dataset
    if protocol.imgsz is None:
        return _noting_unknown_imgsz(dataset)
    if not dataset.in_pixels:
        return dataset
    rules = release_of(protocol)
    frame = frame_of(dataset, rules, protocol.imgsz)
    if protocol.shape == "polygon":
        frame = frame._replace(limit=None)
    detections = dataset.detections
    if rules.scales_each_axis and protocol.shape == "polygon":
        detections = _rotated_as_matched(detections, frame)
    elif rules.scales_each_axis:
        detections = moved(detections, frame, protocol.shape)
    return replace(
        dataset,
        truths=moved(dataset.truths, frame, protocol.shape),
        detections=detections,
        yolo=replace(dataset.yolo, is_framed=True),
    )


def moved(rows: Rows, frame: Frame, shape: str) -> Rows:
    """Move a table's boxes, and any poses or polygons scored, as YOLO's resizing moves them."""
    box = frame.moved(xyxy(rows).reshape(-1, 2, 2), rows.image).reshape(-1, 4)
    rows = replace(rows, box=box, form="corners")
    match None if shape == "box" else rows.shapes[shape]:
        case Poses() as poses:
            points = poses.points.copy()
            points[rows.record, :, :2] = frame.moved(points[rows.record, :, :2], rows.image)
            return replace(rows, shapes={shape: replace(poses, points=points)})
        case Polygons() as polygons:
            corners = polygons.corners.copy()
            corners[rows.record] = frame.moved(corners[rows.record], rows.image)
            return replace(rows, shapes={shape: replace(polygons, corners=corners)})
    return rows


def _rotated_as_matched(detections: Detections, frame: Frame) -> Detections:
    """Restore saved rotated boxes to how Ultralytics matched them, before it scaled them back.

    Only the x of each centre and the width need it, since they were scaled by the gain of x.
    """
    polygons = detections.shapes["polygon"]
    assert isinstance(polygons, Polygons)
    corners, scale = polygons.corners.copy(), frame.scale[detections.image]
    own = corners[detections.record]
    # The width is the side from the fourth corner to the first, whatever the angle.
    half_width = (own[:, 0] - own[:, 3]) / 2 * (scale[:, :1] - 1)
    centre = own.mean(axis=1) * (scale - 1)
    signs = np.array([1, 1, -1, -1])[:, None]
    corners[detections.record] = own + centre[:, None] + signs * half_width[:, None]
    return replace(detections, shapes={"polygon": replace(polygons, corners=corners)})


def _noting_unknown_imgsz(dataset: Dataset) -> Dataset:
    """Add a notice that a YOLO run's input size is unknown, so that its resizing is not applied."""
    if not dataset.yolo.has_yolo_labels:
        return dataset
    message = (
        "The run's input size is not known, so shapes are matched as they were saved. The validator"
        f" matched them up to a pixel of its resized frame away; give {option('imgsz')} or"
        f" {option('run_args')} to do the same."
    )
    return noting(dataset, "imgsz-unknown", message)
