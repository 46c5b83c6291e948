"""The range of each overlap that a YOLO run computed, given the shapes that it saved."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from refmap.analysis.ultralytics.saved_boxes import BoxBounds, overlap_bounds, possible_edges
from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset, Float64s, Indices
from refmap.kernel.pairs import neighbours
from refmap.kernel.shapes.keypoints import Poses
from refmap.spelling import option
from refmap.steps.frame import image_sizes, xyxy
from refmap.steps.masks import canvases, saved_region
from refmap.steps.settings import release_of

# From rows of detections and of objects, to the least and the most overlap of each pair.
Bounds: TypeAlias = Callable[[Indices, Indices], tuple[Float64s, Float64s]]

ROUNDING = 1e-5  # how far float32, and the digits that are saved, move an OKS
PROBIOU_ROUNDING = 1e-3  # the same for a rotated box up to 100 times as long as wide
FAR_AWAY = 1e9  # a keypoint here adds nothing to any OKS


class Overlaps(NamedTuple):
    """Pairs of a detection and an object, as rows, with the least and the most overlap of each."""

    detection: Indices
    truth: Indices
    least: Float64s
    most: Float64s


def possible_overlaps(
    saved: Dataset, scored: Dataset, order: Indices, protocol: Protocol
) -> tuple[Overlaps, list[str]]:
    """Bound the overlap of each pair that may match, and say in sentences what the files lose.

    :param saved: the dataset as it was read.
    :param scored: the same after the protocol's steps, whose rows the pairs refer to.
    :param order: the rows of its detections, in the order that the pairs are to have.
    """
    if protocol.shape == "box":
        bounds, causes = _of_boxes(scored, protocol)
    elif protocol.shape == "mask":
        bounds, causes = _of_masks(saved, scored, protocol)
    elif protocol.shape == "keypoints":
        bounds, causes = _of_poses(saved, scored, protocol)
    else:
        bounds, causes = _of_rotated_boxes(scored, protocol), []
    floor = protocol.thresholds[0] * (1 - 1e-6)  # in float32 it can lie just below itself
    none = np.zeros(0, dtype=np.intp)
    blocks = [(none, none, np.zeros(0), np.zeros(0))]
    for detection, truth in neighbours(scored, order, False, protocol):
        least, most = bounds(detection, truth)
        kept = most >= floor
        blocks.append((detection[kept], truth[kept], least[kept], most[kept]))
    return Overlaps(*map(np.concatenate, zip(*blocks, strict=True))), causes


def _of_boxes(scored: Dataset, protocol: Protocol) -> tuple[Bounds, list[str]]:
    """Bound the IoU of boxes that were rounded, and perhaps clipped, when they were saved."""
    detections, truths = possible_edges(scored, protocol)

    def bounds(detection: Indices, truth: Indices) -> tuple[Float64s, Float64s]:
        return overlap_bounds(
            BoxBounds(detections.inner[detection], detections.outer[detection]),
            BoxBounds(truths.inner[truth], truths.outer[truth]),
        )

    causes = []
    if clipped := np.count_nonzero(np.isinf(detections.outer).any(axis=1)):
        causes.append(
            "Ultralytics from 8.3.168 on matches boxes before it clips them to the image, and saves"
            f" them clipped: {clipped:,} of {len(scored.detections):,} lie on a border."
        )
    if np.isnan(image_sizes(scored)).any() and not release_of(protocol).scales_each_axis:
        causes.append(
            "Labels move by up to a pixel in the network's resized frame; the sizes of the"
            f" images ({option('image_sizes')}) would tell by how much."
        )
    return bounds, causes


def _of_masks(saved: Dataset, scored: Dataset, protocol: Protocol) -> tuple[Bounds, list[str]]:
    """Bound the IoU of masks that were resampled (:clause:`ultralytics.saved-shapes`)."""
    assert protocol.imgsz is not None
    rules, detections, truths = release_of(protocol), scored.detections, scored.truths
    coarseness = {}  # of each resampled image: the canvas pixels along a side of one saved pixel
    for name, canvas in zip(saved.images, canvases(saved, rules, protocol.imgsz), strict=True):
        if np.any((region := saved_region(canvas, rules)) != canvas.original):
            coarseness[name] = np.max(region / canvas.original)
    scale = np.array([coarseness.get(name, 0) for name in scored.images])[detections.image]
    box = xyxy(detections)
    perimeter = 2 * np.sum(box[:, 2:] - box[:, :2], axis=1)
    unsure_pixels = perimeter * np.minimum(scale**3 / 4, scale / 2)
    areas = [rows.shapes["mask"].sizes(rows.record) for rows in (detections, truths)]

    def bounds(detection: Indices, truth: Indices) -> tuple[Float64s, Float64s]:
        iou = _overlaps(scored, detection, truth, protocol)
        union = (areas[0][detection] + areas[1][truth]) / (1 + iou)
        error = unsure_pixels[detection] / np.maximum(union, 1)
        return iou - error, iou + error

    cause = "Ultralytics saves only a resampled copy of each mask of an image that it resized."
    return bounds, [cause] if scale.any() else []


def _of_poses(saved: Dataset, scored: Dataset, protocol: Protocol) -> tuple[Bounds, list[str]]:
    """Bound the OKS of poses whose keypoints were clipped (:clause:`ultralytics.saved-shapes`)."""
    as_saved, poses = (one.detections.shapes["keypoints"] for one in (saved, scored))
    assert isinstance(as_saved, Poses)
    assert isinstance(poses, Poses)
    points, records = poses.points.copy(), saved.detections.record
    clipped = np.zeros(points.shape[:2], dtype=bool)
    if not release_of(protocol).clips_first:
        xy, sizes = as_saved.points[records, :, :2], image_sizes(saved)[saved.detections.image]
        border = sizes[:, None] if saved.in_pixels else 1
        clipped[records] = np.any((xy <= 0) | (xy >= border), axis=2)
    points[clipped] = FAR_AWAY
    shapes = {"keypoints": replace(poses, points=points)}
    at_worst = replace(scored, detections=replace(scored.detections, shapes=shapes))

    def bounds(detection: Indices, truth: Indices) -> tuple[Float64s, Float64s]:
        least, most = (_overlaps(one, detection, truth, protocol) for one in (at_worst, scored))
        return least - ROUNDING, most + ROUNDING

    cause = (
        "Ultralytics from 8.3.168 on matches keypoints before it clips them to the image, and saves"
        f" them clipped: {np.count_nonzero(clipped):,} lie on a border."
    )
    return bounds, [cause] if clipped.any() else []


def _of_rotated_boxes(scored: Dataset, protocol: Protocol) -> Bounds:
    """Bound a ProbIoU that was computed in float32 (:clause:`ultralytics.saved-shapes`)."""

    def bounds(detection: Indices, truth: Indices) -> tuple[Float64s, Float64s]:
        overlap = _overlaps(scored, detection, truth, protocol)
        return overlap - PROBIOU_ROUNDING, overlap + PROBIOU_ROUNDING

    return bounds


def _overlaps(dataset: Dataset, detection: Indices, truth: Indices, protocol: Protocol) -> Float64s:
    """Return the kernel's overlap of each pair of rows, under the protocol's shape."""
    shapes, no_crowd = dataset.detections.shapes[protocol.shape], np.zeros(len(truth), dtype=bool)
    return np.asarray(shapes.overlaps(dataset, detection, truth, no_crowd, protocol), dtype=float)
