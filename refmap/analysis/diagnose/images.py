"""Detections under the wrong image ids, or for images that the ground truth lacks."""

from dataclasses import replace

import numpy as np

from refmap.analysis.diagnose.evidence import SURE_AMONG_MANY, clearly_better, clearly_most, lead
from refmap.analysis.diagnose.repair import NOWHERE, Repair, renumbered
from refmap.analysis.diagnose.sample import (
    credit,
    draw,
    is_hit,
    most_confident,
    own_and_decoy_ious,
)
from refmap.analysis.diagnose.shifts import Shift, declared_images, shifts_of
from refmap.formats.joining.numbering import paired_iou, pairs_in_images
from refmap.formats.joining.outlines import with_result_masks
from refmap.formats.readers.unjoined import counted, some
from refmap.formats.shapes.coco import MaskMaker
from refmap.formats.shapes.lazy import LazyShapes
from refmap.kernel.dataset import Dataset, Float64s, group, take
from refmap.steps.frame import xyxy

TRIED_IMAGES, TRIED_DETECTIONS = 80, 5  # the second is for each image
TRIED_SHIFTS = 3  # with a search of the boxes under each


def is_linked(dataset: Dataset) -> bool:
    """Return whether the detections fit their own images' objects clearly better than another's.

    If they do not, their image ids or their boxes are garbled, or the detector finds nothing.
    """
    own, decoy = own_and_decoy_ious(dataset)
    return clearly_better(credit(own), credit(decoy))


def is_surely_linked(dataset: Dataset) -> bool:
    """Test strictly whether detections fit their own images' objects better than another image's.

    This confirms a change of the image ids that was the best of many, and so may fit by luck. Where
    images are much alike, one that fits by chance fits in many of its objects at once. So each
    image counts once, unless most of the objects that another image's detections miss are found.
    """
    own, decoy = own_and_decoy_ious(dataset)
    image = dataset.truths.image[np.unique(draw(dataset).truth)]
    by_image = (np.bincount(image, credit(one)).astype(np.float64) for one in (own, decoy))
    return lead(*by_image) >= SURE_AMONG_MANY or clearly_most(is_hit(own[~is_hit(decoy)]))


def shift_repair(dataset: Dataset, *, vote: bool) -> Repair | None:
    """Find the change of the detections' image ids that puts most of them on objects.

    It returns ``None`` unless one clearly helps. With ``vote``, the boxes are also compared with
    those of every other image, to suggest unusual offsets.
    """
    few = confident_detections(dataset, TRIED_IMAGES)
    shifts = shifts_of(dataset, few if vote else None)
    if not shifts:
        return None
    before = best_iou_by_detection(few, few)
    tried = [best_iou_by_detection(few, renumbered(few, "image", one.meant)) for one in shifts]
    after, best = max(zip(tried, shifts, strict=True), key=lambda pair: credit(pair[0]).sum())
    if not clearly_better(credit(after), credit(before)):
        return None
    if not is_surely_linked(renumbered(dataset, "image", best.meant)):
        return None
    evidence = (
        f"Moved so, {is_hit(after).sum():,} of {len(after):,} confident detections lie on an"
        f" object, against {is_hit(before).sum():,} as read."
    )
    return _image_id_repair(dataset, best, evidence)


def likely_shifts(dataset: Dataset) -> list[Repair]:
    """Return the few likeliest repairs of the detections' image ids, judged without the boxes.

    A change of ids is likely if it sends detections to images that have objects of their class.
    This serves where the boxes are garbled too, and so cannot confirm it.
    """
    few = confident_detections(dataset, TRIED_IMAGES)
    present = np.unique(group(dataset.truths, dataset))

    def support(shift: Shift) -> int:
        """Count the detections that get an image, and again those whose class is in it."""
        moved = renumbered(few, "image", shift.meant).detections
        return len(moved) + int(np.isin(group(moved, dataset), present).sum())

    ranked = sorted(shifts_of(dataset), key=lambda shift: -support(shift))
    evidence = "The boxes fit only once the detections are moved so."
    return [_image_id_repair(dataset, shift, evidence) for shift in ranked[:TRIED_SHIFTS]]


def _image_id_repair(dataset: Dataset, shift: Shift, evidence: str) -> Repair:
    """Build the repair that moves each detection to the image that ``shift`` says was meant."""
    if lost := int(np.sum(shift.meant[dataset.detections.image] == NOWHERE)):
        evidence += f" The repair leaves out {counted(lost, 'detection')} that it cannot place."
    return Repair(
        cause=shift.cause,
        summary=f"The detections' {shift.words}.",
        evidence=evidence,
        remedy="Write each detection with the id or name that the ground truth gives its image.",
        apply=lambda one: _with_masks_redrawn(renumbered(one, "image", shift.meant)),
        may_be_partial=True,
    )


def _with_masks_redrawn(dataset: Dataset) -> Dataset:
    """Decode the detections' masks anew after their image ids changed, since sizes may differ.

    A dataset without masks from a COCO results file is returned as it is.
    """
    shapes = dataset.detections.shapes
    maker = shapes.makers.get("mask") if isinstance(shapes, LazyShapes) else None
    if not isinstance(maker, MaskMaker):
        return dataset
    return with_result_masks(dataset, len(maker.box) - len(dataset.detections))


def confident_detections(dataset: Dataset, images: int | None = None) -> Dataset:
    """Keep only each image's few highest-scored detections, so that a repair is cheap to try.

    With ``images``, only that many images, picked at random, keep any.
    """
    detected = np.random.default_rng(0).permutation(np.unique(dataset.detections.image))
    wanted = np.zeros(len(dataset.images), dtype=np.intp)
    wanted[detected[:images]] = TRIED_DETECTIONS
    rows = np.sort(most_confident(dataset.detections, wanted))
    return replace(dataset, detections=take(dataset.detections, rows))


def best_iou_by_detection(before: Dataset, after: Dataset, *, same_class: bool = False) -> Float64s:
    """Return each detection's best IoU with an object once repaired, or 0 if a repair dropped it.

    ``after`` is the dataset ``before`` with some repairs applied. The result has the rows of
    ``before``, so that different repairs can be compared detection by detection. With
    ``same_class``, only objects of the detection's class count.
    """
    found, truths = after.detections, after.truths
    keys = (group(one, after) if same_class else one.image for one in (found, truths))
    detection, truth = pairs_in_images(*keys)
    ious = paired_iou(xyxy(found)[detection], xyxy(take(truths, truth)))
    by_record = np.zeros(before.detections.record.max(initial=0) + 1)
    np.maximum.at(by_record, found.record[detection], ious)
    return by_record[before.detections.record]


def unknown_images(dataset: Dataset) -> Repair | None:
    """Report detections on images that the ground truth lacks, or return ``None`` if none is.

    ``evaluate`` refuses such input. The repair leaves these detections out, unless most images are
    unknown and the rest do not fit either; then there is no repair.
    """
    declared, detected = declared_images(dataset), np.unique(dataset.detections.image)
    unknown = [dataset.images[at] for at in detected[~declared[detected]]]
    if not unknown:
        return None
    meant = np.where(declared, np.arange(len(declared)), NOWHERE)
    # The ids of two splits may overlap by chance, and leaving out the others then repairs nothing.
    every = 2 * len(unknown) > len(detected) and not is_linked(dataset)
    return Repair(
        cause="results-for-unknown-images",
        summary=(
            "The results are for images that the ground truth lacks: for another split, or for the"
            " same images under other names."
            if every
            else "Some results are for images that the ground truth lacks."
        ),
        evidence=(
            f"The ground truth does not list {len(unknown):,} of the"
            f" {counted(len(detected), 'image')} with detections ({some(unknown, 3)}), and no"
            " change of the ids was found to make them fit."
        ),
        remedy="Compare the two files' names for one image, and check that both are of one split.",
        apply=None if every else lambda one: renumbered(one, "image", meant),
        least_gain=None,
    )
