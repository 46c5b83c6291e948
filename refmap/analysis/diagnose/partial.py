"""Repairs that hold on only some of the images, as where two result files were merged.

One is stated only if the files as read and the repair each explain the other's failures. A weak
detector fails on some images too, but no one repair then puts most of those right.
"""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np

from refmap.analysis.diagnose.evidence import FEWEST, LEAST_GAIN
from refmap.analysis.diagnose.images import best_iou_by_detection, confident_detections
from refmap.analysis.diagnose.repair import Repair, repaired
from refmap.analysis.diagnose.sample import is_hit
from refmap.analysis.diagnose.shifts import declared_images
from refmap.formats.readers.unjoined import some
from refmap.kernel.dataset import Dataset, Flags, Indices, take


def failed_part(dataset: Dataset) -> Dataset | None:
    """Return the dataset with the detections of only the images where none lies on an object.

    It is ``None`` if those images are too few to search, or if no other images are left.
    """
    judged = _images_to_judge(dataset)
    failed = judged & (_hits_by_image(dataset, []) == 0)
    if failed.sum() < max(FEWEST, LEAST_GAIN * judged.sum()) or np.sum(judged & ~failed) < FEWEST:
        return None
    return replace(dataset, detections=take(dataset.detections, failed[dataset.detections.image]))


def on_some_images(
    dataset: Dataset, fixes: Sequence[Repair], later: Sequence[Repair] = ()
) -> list[Repair] | None:
    """Restrict repairs to the images that need them, as where two result files were merged.

    That is done only if the repairs rescue most of the images that have no hit without them, and
    most of the images that have no hit with them are fine as read. Otherwise it returns ``None``.
    ``later`` are the repairs that follow these on every image.
    """
    if not fixes or not all(fix.may_be_partial for fix in fixes):
        return None
    judged = _images_to_judge(dataset)
    without, under = _hits_by_image(dataset, later), _hits_by_image(dataset, [*fixes, *later])
    rescued, spoilt = under[judged & (without == 0)] > 0, without[judged & (under == 0)] > 0
    if not (_is_most(rescued) and _is_most(spoilt)):
        return None
    garbled = (under > without) | (judged & ~declared_images(dataset))
    names = list(compress(dataset.images, garbled))
    records = dataset.detections.record[garbled[dataset.detections.image]]
    *others, last = (_on_records(fix, records) for fix in fixes)
    last = replace(
        last,
        cause=f"{last.cause}+on-some-images",
        summary=(
            f"{last.summary} That holds on only {len(names):,} of {judged.sum():,} images"
            f" ({some(names, 3)})."
        ),
        evidence=(
            f"The repair puts a detection on an object in {rescued.sum():,} of the {len(rescued):,}"
            f" images that have none as read, but would leave {spoilt.sum():,} others with none."
            " It is applied where it fits better, so the repaired AP is an estimate."
        ),
        remedy=f"Find out what sets those images apart. For them alone: {last.remedy}",
        parameters={**last.parameters, "garbled_images": names},
    )
    return [*others, last]


def _is_most(flags: Flags) -> bool:
    """Return whether more than half of the images are flagged, and enough to rule out chance.

    It decides whether a repair rescues most of the images that fail without it, and the reverse.
    """
    return bool(flags.sum() >= FEWEST and flags.mean() > 0.5)


def _images_to_judge(dataset: Dataset) -> Flags:
    """Mark the images on which a repair can be judged: those with detections and with objects.

    An image that the ground truth does not list is marked too, since its id may be wrong.
    """
    detected, annotated = (
        np.bincount(boxes.image, minlength=len(dataset.images)) > 0
        for boxes in (dataset.detections, dataset.truths)
    )
    judged: Flags = detected & (annotated | ~declared_images(dataset))
    return judged


def _hits_by_image(dataset: Dataset, fixes: Sequence[Repair]) -> Indices:
    """Count each image's top detections that lie on an object of their class once repaired."""
    few = confident_detections(dataset)
    ious = best_iou_by_detection(few, repaired(few, fixes), same_class=True)
    return np.bincount(few.detections.image[is_hit(ious)], minlength=len(dataset.images))


def _on_records(fix: Repair, records: Indices) -> Repair:
    """Copy a repair so that it changes only the detections with these indices in the input."""

    def apply(dataset: Dataset) -> Dataset:
        """Repair the chosen detections, and merge them with the others in input order."""
        found = dataset.detections
        chosen = np.isin(found.record, records)
        moved = repaired(replace(dataset, detections=take(found, chosen)), [fix]).detections
        columns = {
            name: np.concatenate([column[~chosen], getattr(moved, name)])
            for name, column in vars(found).items()
            if isinstance(column, np.ndarray)
        }
        both = replace(found, **columns)  # type: ignore[arg-type]
        return replace(dataset, detections=take(both, np.argsort(both.record)))

    return replace(fix, apply=apply, options={})
