"""What the mistakes do that lower an IoU, or that hold it to a slightly different threshold."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from refmap.analysis.variants.mistake_effects import Setup
from refmap.conventions import Protocol
from refmap.kernel.arithmetic import Number, Numbers, constant
from refmap.kernel.dataset import Dataset, Indices
from refmap.kernel.matching import Matches, Roles, thresholds
from refmap.kernel.overlap import Rectangles, rectangles, size
from refmap.kernel.pairs import Intersect, Pairs, crowds

LEAST_UNION = 1e-6  # in square pixels


def separate_without_pixel(touching_too: bool, setup: Setup) -> Setup:
    """Imitate a tool that tests whether boxes are disjoint before it adds 1 pixel to their sides.

    Boxes with any gap between them get IoU 0, and with ``touching_too`` so do boxes that touch.
    """
    beyond = np.greater_equal if touching_too else np.greater

    def lowered(pairs: Pairs, dataset: Dataset, protocol: Protocol) -> Numbers:
        """Return each pair's overlap, or 0 if its boxes count as disjoint without the +1."""
        if not protocol.pixel_inclusive:
            return pairs.overlap
        a, b = _boxes_of(pairs, dataset, protocol)
        apart = beyond(a.left, b.right) | beyond(b.left, a.right)
        apart |= beyond(a.top, b.bottom) | beyond(b.top, a.bottom)
        return np.where(apart, 0, pairs.overlap)

    return _with_lower_overlaps(lowered, setup)


def raise_small_unions(setup: Setup) -> Setup:
    """Compute IoU as ``intersection / max(union, LEAST_UNION)``. A crowd's overlap has no union."""

    def lowered(pairs: Pairs, dataset: Dataset, protocol: Protocol) -> Numbers:
        """Return each pair's overlap, but at most its intersection over the least union."""
        shared = setup.stages.intersect(*_boxes_of(pairs, dataset, protocol), protocol)
        most = np.minimum(pairs.overlap, shared / constant(LEAST_UNION, protocol.arithmetic))
        return np.where(crowds(dataset, protocol)[pairs.truth], pairs.overlap, most)

    truths = setup.dataset.truths
    has_tiny_box = np.any(size(rectangles(truths.box, truths.form, setup.protocol)) < LEAST_UNION)
    can_show = has_tiny_box and setup.dataset.in_pixels
    return _with_lower_overlaps(lowered, setup) if can_show else setup


def keep_thresholds_in_float64(setup: Setup) -> Setup:
    """Compare float32 overlaps with IoU thresholds that were not rounded to float32."""

    def match(preferred: Pairs, threshold: Any, roles: Roles, protocol: Protocol) -> Matches:
        """Match as usual, but at the float64 threshold that was rounded to this one."""
        if protocol.arithmetic == "float32":
            wide = thresholds(replace(protocol, arithmetic="float64")).values()
            threshold = min(wide, key=lambda each: abs(each - threshold))
            preferred = preferred._replace(overlap=preferred.overlap.astype(np.float64))
        return setup.stages.match(preferred, threshold, roles, protocol)

    return setup.with_stage(match=match)


def _with_lower_overlaps(
    lowered: Callable[[Pairs, Dataset, Protocol], Numbers], setup: Setup
) -> Setup:
    """Replace the overlap of each candidate pair of boxes by one that is no higher."""

    def pair(
        dataset: Dataset, rows: Indices, floor: Number, protocol: Protocol, intersect: Intersect
    ) -> Pairs:
        """Find the pairs as usual, and keep those whose lower overlap still reaches the floor."""
        pairs = setup.stages.pair(dataset, rows, floor, protocol, intersect)
        if protocol.shape != "box":
            return pairs
        overlap = lowered(pairs, dataset, protocol)
        return pairs._replace(overlap=overlap).at(overlap >= floor)

    return setup.with_stage(pair=pair)


def _boxes_of(pairs: Pairs, dataset: Dataset, protocol: Protocol) -> tuple[Rectangles, Rectangles]:
    """Return the detected box and the ground-truth box of each pair."""
    detections, truths = dataset.detections, dataset.truths
    return (
        rectangles(detections.box[pairs.detection], detections.form, protocol),
        rectangles(truths.box[pairs.truth], truths.form, protocol),
    )
