"""Detections under the wrong image ids, for other images, or for only some."""

from dataclasses import replace

import numpy as np

from refmap.analysis.diagnose.repair import NOWHERE, Repair, renumbered
from refmap.analysis.diagnose.sample import (
    HIT,
    SURE,
    beats_chance,
    credit,
    draw,
    iou,
    lead,
    most_confident,
)
from refmap.analysis.diagnose.shifts import Shift, declared_images, shifts_of
from refmap.formats.joining.outlines import with_result_masks
from refmap.formats.readers.unjoined import counted, some
from refmap.formats.shapes.coco import MaskMaker
from refmap.formats.shapes.lazy import LazyShapes
from refmap.kernel.dataset import Dataset, Doubles, group, take

TRIED_IMAGES = 80
LEAST_GAIN = 0.03
MOST_MET = 0.4  # of the objects, beyond those that chance meets


def linked(dataset: Dataset) -> bool:
    """Whether the detections fit their own images better than they fit others."""
    own, decoy = draw(dataset), draw(dataset, decoy=True)
    return beats_chance(own.by_truth(own.found), decoy.by_truth(decoy.found))


def clearly_linked(dataset: Dataset) -> bool:
    """A stricter test, for the best of many shifts.

    Where images are much alike, one that fits by chance fits in many of its objects at once. So
    each image counts once, unless most objects are met.
    """
    samples = draw(dataset), draw(dataset, decoy=True)
    own, decoy = (one.by_truth(one.found) for one in samples)
    if not beats_chance(own, decoy):
        return False
    image = dataset.truths.image[np.unique(samples[0].truth)]
    by_image = lead(*(np.bincount(image, credit(one)).astype(float) for one in (own, decoy)))
    return bool(by_image >= SURE + 0.5 or np.mean(own >= HIT) - np.mean(decoy >= HIT) > MOST_MET)


def shift_repair(dataset: Dataset, *, vote: bool) -> Repair | None:
    """The shift of the image ids that puts most detections on objects, in each half of them."""
    few = _few(dataset)
    shifts = [Shift(np.arange(len(dataset.images)), ""), *shifts_of(dataset, few if vote else None)]
    before, *others = (_overlaps(few, shift) for shift in shifts)
    if not others:
        return None
    best = max(range(len(others)), key=lambda at: credit(others[at]).sum())
    after, half = others[best], np.unique(few.detections.image, return_inverse=True)[1] % 2 == 0
    leads = [lead(credit(after[rows]), credit(before[rows])) for rows in (half, ~half)]
    if lead(credit(after), credit(before)) < SURE + 0.5 or min(leads) < SURE / 2:
        return None
    if not clearly_linked(renumbered(dataset, "image", shifts[best + 1].meant)):
        return None
    evidence = (
        f"Moved so, {np.sum(after >= HIT):,} of {len(after):,} confident detections lie on an"
        f" object, against {np.sum(before >= HIT):,} as read."
    )
    return _described(dataset, shifts[best + 1], evidence)


def likely_shifts(dataset: Dataset) -> list[Repair]:
    """The shifts that ids and classes speak for, to be tried where the boxes cannot tell."""
    few = _few(dataset)
    present = np.unique(group(dataset.truths, dataset))

    def support(shift: Shift) -> int:
        moved = renumbered(few, "image", shift.meant).detections
        return len(moved) + int(np.isin(group(moved, dataset), present).sum())

    ranked = sorted(shifts_of(dataset), key=lambda shift: -support(shift))
    evidence = "The boxes fit only once the detections are moved so."
    return [_described(dataset, shift, evidence) for shift in ranked[:3]]


def _described(dataset: Dataset, shift: Shift, evidence: str) -> Repair:
    if lost := int(np.sum(shift.meant[dataset.detections.image] == NOWHERE)):
        evidence += f" The repair leaves out {counted(lost, 'detection')} that it cannot place."
    return Repair(
        cause="image-ids-shifted",
        summary=f"The detections' {shift.words}.",
        evidence=evidence,
        remedy="Write each detection with the id that the truth gives its image.",
        apply=lambda one: _with_masks_redrawn(renumbered(one, "image", shift.meant)),
        least_gain=LEAST_GAIN,
    )


def _with_masks_redrawn(dataset: Dataset) -> Dataset:
    """Masks are checked against their images and drawn in them, so they follow the move."""
    shapes = dataset.detections.shapes
    maker = shapes.makers.get("mask") if isinstance(shapes, LazyShapes) else None
    if not isinstance(maker, MaskMaker):
        return dataset
    return with_result_masks(dataset, len(maker.box) - len(dataset.detections))


def _few(dataset: Dataset) -> Dataset:
    """The most confident detections of a few images."""
    images = np.random.default_rng(0).permutation(np.unique(dataset.detections.image))
    wanted = np.zeros(len(dataset.images), dtype=np.intp)
    wanted[images[:TRIED_IMAGES]] = 5
    rows, _ = most_confident(dataset.detections, wanted)
    return replace(dataset, detections=take(dataset.detections, rows))


def _overlaps(few: Dataset, shift: Shift) -> Doubles:
    """For each detection, its best IoU in the image that the shift gives it."""
    numbered = replace(few.detections, record=np.arange(len(few.detections)))
    moved = renumbered(replace(few, detections=numbered), "image", shift.meant)
    sample, best = draw(moved, pairs=10**9), np.zeros(len(numbered))
    np.maximum.at(best, moved.detections.record[sample.detection], iou(sample.found, sample.true))
    return best


def unknown_images(dataset: Dataset) -> Repair | None:
    """Detections on images that the truth lacks, which `evaluate` refuses."""
    declared, detected = declared_images(dataset), np.unique(dataset.detections.image)
    unknown = [dataset.images[at] for at in detected[~declared[detected]]]
    if not unknown:
        return None
    meant = np.where(declared, np.arange(len(declared)), NOWHERE)
    # The ids of two splits may overlap by chance, and leaving out the others then repairs nothing.
    every = 2 * len(unknown) > len(detected) and not linked(dataset)
    return Repair(
        cause="results-for-another-split",
        summary=f"{'The' if every else 'Some'} results are for images that the truth lacks.",
        evidence=(
            f"The truth does not list {len(unknown):,} of the {counted(len(detected), 'image')}"
            f" with detections ({some(unknown, 3)}), and no shift of the ids makes them fit."
        ),
        remedy="Score them against the truth of their own split, or leave those images out.",
        apply=None if every else lambda one: renumbered(one, "image", meant),
    )
