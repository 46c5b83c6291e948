"""What a box can have been when a YOLO run matched it, given what the run saved."""

from typing import NamedTuple

import numpy as np

from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset, Float64s
from refmap.steps.frame import image_sizes, xyxy
from refmap.steps.settings import DEFAULT_IMGSZ, release_of

MOST_ELONGATED = 4  # long side over short side, assumed of an image of unknown size
JSON_ERROR = 0.001  # pixels: a far corner is the sum of two numbers of three decimals
RELATIVE_ERROR = 2e-6  # of an image's side: the six digits of text files, and sums in float32
OUTWARD = np.array([-1, -1, 1, 1])


class BoxBounds(NamedTuple):
    """The least and the most that each box can have been, as xyxy times ``OUTWARD``."""

    inner: Float64s
    outer: Float64s


def possible_edges(dataset: Dataset, protocol: Protocol) -> tuple[BoxBounds, BoxBounds]:
    """Bound where each box's edges lay when Ultralytics matched it, before saving changed them.

    Saving rounds and clips boxes. The bounds of the detections come first, then those of the
    objects. The protocol has already moved the labels into the resized image that the network saw,
    wherever the image's size is known. See :clause:`ultralytics.saved-boxes`.
    """
    detections, truths, rules = dataset.detections, dataset.truths, release_of(protocol)
    box, sizes = xyxy(detections), image_sizes(dataset)
    # Where the size is unknown, the farthest detection may lie on the border.
    farthest = np.full(sizes.shape, 0.0 if dataset.in_pixels else 1.0)
    np.maximum.at(farthest, detections.image, box[:, 2:])
    border = np.where(np.isnan(sizes), farthest, sizes)
    error = np.tile(RELATIVE_ERROR * border + (JSON_ERROR if dataset.in_pixels else 0), 2)
    limits = np.hstack([np.zeros_like(border), border])

    inner, outer = (box * OUTWARD + sign * error[detections.image] for sign in (-1, 1))
    if not rules.clips_first:
        outer[outer >= limits[detections.image]] = np.inf

    labels, limit = xyxy(truths), limits[truths.image]
    pixel = MOST_ELONGATED / (protocol.imgsz or DEFAULT_IMGSZ)  # at most, as a share of a side
    unmodelled = np.zeros_like(labels)  # how far the frame of an image of unknown size moves them
    if not rules.scales_each_axis:
        unmodelled += np.abs(labels) * [pixel, 0, pixel, 0]
    if rules.half_pixel:
        unmodelled += np.tile(np.maximum(limit[:, 2:], labels[:, 2:]), 2) * pixel / 2
    unmodelled[~np.isnan(sizes[truths.image, 0])] = 0
    doubt = RELATIVE_ERROR * np.tile(limit[:, 2:], 2) + unmodelled
    least, most = labels * OUTWARD - doubt, labels * OUTWARD + doubt
    if rules.clips_first and not dataset.in_pixels:
        least, most = np.minimum(least, limit), np.minimum(most, limit)
    return BoxBounds(inner, outer), BoxBounds(least, most)


def overlap_bounds(a: BoxBounds, b: BoxBounds) -> tuple[Float64s, Float64s]:
    """Bound the IoU of each pair of rounded boxes (:clause:`ultralytics.saved-boxes`)."""
    least = _overlap(np.minimum(a.inner, b.inner), a.outer - b.inner, b.outer - a.inner)
    most = _overlap(np.minimum(a.outer, b.outer), a.inner - b.outer, b.inner - a.outer)
    return least, most


def _overlap(shared: Float64s, *excesses: Float64s) -> Float64s:
    """Compute IoU from the edges of an intersection, and how far each box reaches beyond them.

    Edges are ``xyxy`` times ``OUTWARD``. In this form an edge may be infinite, as that of a box
    that was clipped when it was saved.
    """

    def sides(edges: Float64s) -> Float64s:
        return edges[:, :2] + edges[:, 2:]

    meet = (sides(shared) > 0).all(axis=1)
    a, b = (
        np.prod(1 + sides(np.maximum(excess[meet], 0)) / sides(shared[meet]), axis=1)
        for excess in excesses
    )
    overlap = np.zeros(len(shared))
    overlap[meet] = 1 / (a + b - 1)
    return overlap
