"""Ground truth that counts for nothing, or whose areas are not those of its objects."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from refmap.analysis.diagnose.evidence import FEWEST
from refmap.analysis.diagnose.repair import Repair, with_truths
from refmap.analysis.diagnose.sample import xyxy_rows
from refmap.conventions import Protocol
from refmap.kernel.dataset import Dataset

NEARLY_ALL = 0.9
MANY = 0.25  # of the areas; a few impossible ones are slips of annotation


def flags(dataset: Dataset, protocol: Protocol) -> Iterator[Repair]:
    """Yield a repair for each flag, such as ``iscrowd``, that is set on nearly all ground truth.

    The protocol then ignores nearly every object. A flag that it does not read is passed over.
    """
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
                apply=partial(_without_flag, flag=flag),
                least_gain=None,
                of_truth=True,
            )


def _without_flag(dataset: Dataset, flag: str) -> Dataset:
    """Return the dataset with one flag unset on all of its ground truth."""
    return with_truths(dataset, **{flag: np.zeros(len(dataset.truths), dtype=bool)})


def areas(dataset: Dataset, protocol: Protocol) -> Repair | None:
    """Report ground truth whose ``area`` is often impossible: above its box's, or below one pixel.

    Any area between those may be a thin mask's. The repair forgets the stated areas. It returns
    ``None`` if few are impossible, or if the protocol makes no use of areas.
    """
    if not (dataset.in_pixels and (protocol.size_ranges or protocol.shape == "keypoints")):
        return None
    box, area = xyxy_rows(dataset.truths), dataset.truths.area
    width, height = box[2:] - box[:2]
    stated = ~np.isnan(area) & (width > 1) & (height > 1)
    width, height, area = width[stated], height[stated], area[stated]
    # A mask that is drawn on whole pixels may reach one pixel past each edge of its box.
    impossible = (area > (width + 2) * (height + 2)) | (area < 1)
    if not len(area) or impossible.mean() < MANY:
        return None
    return Repair(
        cause="area-disagrees-with-box",
        summary="The ground truth's `area` disagrees with its boxes, so AP by size is wrong.",
        evidence=(
            f"In {impossible.sum():,} of {len(area):,} annotations, `area` is larger than the box"
            f" or under one pixel. It is typically {np.median(area / width / height):.3g} times the"
            " box's width times height."
        ),
        remedy="Set `area` to the object's area in pixels, or to its box's.",
        apply=lambda one: with_truths(one, area=np.full(len(one.truths), np.nan)),
        least_gain=None,
        of_truth=True,
    )
