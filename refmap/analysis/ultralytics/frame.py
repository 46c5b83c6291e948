"""Where the boxes lay when the tool matched them, which is not quite where its files put them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.analysis.ultralytics.releases import Release
from refmap.conventions import Protocol
from refmap.kernel.dataset import Boxes, Dataset, Doubles
from refmap.kernel.overlap import rectangles

# The values of `imgsz` to try where a log names none, the default first.
NETWORK_SIZES = (640, 416, 512, 320, 1280, 1024, 800, 960)
MOST_ELONGATED = 4  # long side over short side, assumed of an image of unknown size
JSON_ERROR = 0.001  # pixels: a far corner is the sum of two numbers of three decimals
RELATIVE_ERROR = 2e-6  # of an image's side: the six digits of text files, and sums in singles
OUTWARD = np.array([-1, -1, 1, 1])


class BoxBounds(NamedTuple):
    """The least and the most that each box can have been, as its corners times ``OUTWARD``."""

    inner: Doubles
    outer: Doubles


def as_scored(dataset: Dataset, release: Release, imgsz: int = 640) -> Dataset:
    """The labels in the frame of the saved detections (:clause:`ultralytics.frame`).

    Those of an image of unknown size stay where they are.
    """
    truths, sizes = dataset.truths, image_sizes(dataset)[dataset.truths.image]
    resized = _resized(sizes, release, imgsz)
    gain = resized / sizes
    gain_back = gain if release.scales_each_axis else gain[:, 1:]
    shift = resized % 2 / 2 if release.half_pixel else np.zeros_like(resized)
    box = _corners(truths)
    moved = (box.reshape(-1, 2, 2) * gain[:, None] + shift[:, None]) / gain_back[:, None]
    if release.clips_first:
        moved = np.clip(moved, 0, sizes[:, None])
    box = np.where(np.isnan(sizes[:, :1]), box, moved.reshape(-1, 4))
    return replace(dataset, truths=replace(truths, box=box, form="corners"))


def possible_edges(dataset: Dataset, release: Release, imgsz: int) -> tuple[BoxBounds, BoxBounds]:
    """The edges of the detections and of the truths (:clause:`ultralytics.saved-boxes`)."""
    detections, truths = dataset.detections, dataset.truths
    box, sizes = _corners(detections), image_sizes(dataset)
    # Where the size is unknown, the farthest detection may lie on the border.
    farthest = np.full(sizes.shape, 0.0 if dataset.in_pixels else 1.0)
    np.maximum.at(farthest, detections.image, box[:, 2:])
    border = np.where(np.isnan(sizes), farthest, sizes)
    error = RELATIVE_ERROR * border + (JSON_ERROR if dataset.in_pixels else 0)
    limits, error = np.hstack([0 * border, border]), np.tile(error, 2)

    inner, outer = (box * OUTWARD + sign * error[detections.image] for sign in (-1, 1))
    if not release.clips_first:
        outer[outer >= limits[detections.image]] = np.inf

    placed = _corners(as_scored(dataset, release, imgsz).truths)
    unknown, limit = np.isnan(sizes[truths.image, :1]), limits[truths.image]
    pixel = MOST_ELONGATED / imgsz  # the largest share of a side that the network's pixel can be
    stretch = np.abs(placed) * [pixel, 0, pixel, 0] * (not release.scales_each_axis)
    shift = np.tile(np.maximum(limit[:, 2:], placed[:, 2:]), 2) * pixel / 2 * release.half_pixel
    doubt = RELATIVE_ERROR * np.tile(limit[:, 2:], 2) + unknown * (stretch + shift)
    least, most = placed * OUTWARD - doubt, placed * OUTWARD + doubt
    if release.clips_first and not dataset.in_pixels:
        least, most = np.minimum(least, limit), np.minimum(most, limit)
    return BoxBounds(inner, outer), BoxBounds(least, most)


def overlap_bounds(a: BoxBounds, b: BoxBounds) -> tuple[Doubles, Doubles]:
    """The least and the most IoU of each pair of rows (:clause:`ultralytics.saved-boxes`)."""
    least = _overlap(np.minimum(a.inner, b.inner), a.outer - b.inner, b.outer - a.inner)
    most = _overlap(np.minimum(a.outer, b.outer), a.inner - b.outer, b.inner - a.outer)
    return least, most


def _overlap(shared: Doubles, *excesses: Doubles) -> Doubles:
    """IoU from the edges of the intersection, and how far each box's edges reach beyond them."""

    def sides(edges: Doubles) -> Doubles:
        return edges[:, :2] + edges[:, 2:]

    meet = (sides(shared) > 0).all(axis=1)
    a, b = (
        np.prod(1 + sides(np.maximum(excess[meet], 0)) / sides(shared[meet]), axis=1)
        for excess in excesses
    )
    overlap = np.zeros(len(shared))
    overlap[meet] = 1 / (a + b - 1)
    return overlap


def _resized(sizes: Doubles, release: Release, imgsz: int) -> Doubles:
    """Each image's width and height in the network's frame."""
    scaled = sizes * (imgsz / sizes.max(axis=1, keepdims=True))
    whole: Doubles = np.minimum(np.ceil(scaled), imgsz) if release.rounds_up else np.floor(scaled)
    return whole


def image_sizes(dataset: Dataset) -> Doubles:
    """Each image's width and height, or NaN."""
    known = dataset.image_sizes if dataset.in_pixels else None
    return np.full((len(dataset.images), 2), np.nan) if known is None else known


def _corners(boxes: Boxes) -> Doubles:
    return np.stack(rectangles(boxes.box, boxes.form, Protocol())[:4], axis=1)
