"""Truth that counts for nothing, or whose areas are not those of its objects."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from refmap.analysis.diagnose.repair import Repair, with_truths
from refmap.analysis.diagnose.sample import corners_of
from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset

NEARLY_ALL = 0.9
FEWEST = 10  # truths, unless every one is flagged
LEAST_SHARE = 0.25  # of the areas, that are impossible


def flags(dataset: Dataset, protocol: Protocol) -> Iterator[Repair]:
    """Each flag that the protocol reads and that sets all or nearly all objects aside."""
    count = len(dataset.truths)
    for flag, field in ("crowd", "iscrowd"), ("difficult", "difficult"), ("ignore", "ignore"):
        marked = getattr(dataset.truths, flag)
        if marked is None or getattr(protocol, flag) in ("unread", "group") or not count:
            continue
        if marked.all() or (count >= FEWEST and marked.mean() >= NEARLY_ALL):
            yield Repair(
                cause=f"every-truth-is-{flag}",
                summary=(
                    f"{'Every' if marked.all() else 'Nearly every'} annotation is marked {flag},"
                    " and so is not an object to find."
                ),
                evidence=f"`{field}` is set on {marked.sum():,} of {count:,} annotations.",
                remedy=f"Set `{field}` to 0 on ordinary objects.",
                apply=partial(_cleared, flag=flag),
                of_truth=True,
            )


def _cleared(dataset: Dataset, flag: str) -> Dataset:
    return with_truths(dataset, **{flag: np.zeros(len(dataset.truths), dtype=bool)})


def areas(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """Areas that no object in its box could have. A mask's is smaller than its box's, and fine."""
    if not (dataset.in_pixels and (protocol.size_ranges or protocol.shape == "keypoints")):
        return None
    corners, area = corners_of(dataset.truths), dataset.truths.area
    width, height = corners[2:] - corners[:2]
    stated = ~np.isnan(area) & (width > 0) & (height > 0)
    if not stated.any():
        return None
    width, height, area = width[stated], height[stated], area[stated]
    ratio = area / (width * height)
    impossible = (area > 1.05 * (width + 2) * (height + 2)) | (ratio < 0.005)
    low, middle, high = np.quantile(ratio, [0.05, 0.5, 0.95])
    # Areas from a resized image are one small share of every box, as those of masks never are.
    rescaled = len(ratio) >= FEWEST and (high < 0.05 or high < min(0.3, 1.05 * low))
    if not (rescaled or impossible.mean() >= LEAST_SHARE):
        return None
    return Repair(
        cause="area-disagrees-with-box",
        summary="The truth's `area` disagrees with its boxes, so objects get the wrong size.",
        evidence=(
            f"Over {len(ratio):,} annotations, `area` is typically {middle:.3g} times the box's"
            f" width times height (from {low:.3g} to {high:.3g} for nine in ten)."
        ),
        remedy="Set `area` to the object's area in pixels, or to its box's.",
        apply=lambda one: with_truths(one, area=np.full(len(one.truths), np.nan)),
        of_truth=True,
    )
