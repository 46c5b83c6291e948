"""What is still wrong once every repair is made, and can only be named."""

from dataclasses import replace

import numpy as np

from refmap.analysis.diagnose import classes, images, scores
from refmap.analysis.diagnose.boxes.search import box_repair
from refmap.analysis.diagnose.notice import NEXT_TO_NOTHING
from refmap.analysis.diagnose.repair import Repair
from refmap.analysis.diagnose.sample import FEWEST_OBJECTS, HIT, corners_of, draw, image_sizes
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Notice
from refmap.kernel.evaluate import Result

LOW = 0.1  # AP
MANY_NEGATIVE = 0.3  # of the detections; no detector emits so many
PLURALS = {"mask": "masks", "keypoints": "keypoints", "polygon": "polygons"}


def beyond_repair(dataset: Dataset, result: Result) -> list[Repair]:
    """The faults that these files cannot undo, the gravest first."""
    if not len(dataset.detections) and len(dataset.truths):
        summary, remedy = "There are no detections.", "Check the model and its score threshold."
        return [Repair("no-detections", summary, "The results hold no record.", remedy)]
    negative = _negative_sizes(dataset)
    misread = negative if negative and negative.cause == "boxes-in-another-layout" else None
    faults = [
        images.unknown_images(dataset) or misread or _nothing_fits(dataset, result),
        negative if not misread and result.protocol.empty_boxes == "kept" else None,
        classes.one_for_all(dataset, result.protocol),
        scores.constant(result),
        scores.cut_off(result),
    ]
    return [replace(fault, apply=None) for fault in faults if fault]


def _nothing_fits(dataset: Dataset, result: Result) -> Repair | None:
    ap, protocol = result.metrics["AP"], result.protocol
    few = min(len(dataset.truths), len(dataset.detections)) < FEWEST_OBJECTS
    if ap is None or ap >= NEXT_TO_NOTHING or few:
        return None
    if protocol.shape != "box" and (frame := _frame_of_shapes(dataset, protocol.shape)):
        return frame
    sample, decoy = (draw(dataset, decoy=one) for one in (False, True))
    own, by_chance = (one.by_truth(one.found) >= HIT for one in (sample, decoy))
    if not images.linked(dataset):
        if len(own) and own.mean() > 0.5:  # too few images to compare, or all alike
            return None
        return Repair(
            cause="results-for-another-split",
            summary=(
                "The detections have nothing to do with their images: they are for another split,"
                " under unrelated image ids, from an untrained model, or garbled beyond the search."
            ),
            evidence=(
                f"Of {counted(len(own), 'object')} in images with detections, {own.sum():,} have"
                f" one on them; with the detections of other images, {by_chance.sum():,} do."
            ),
            remedy="Check that both files are of one split, and that the weights were loaded.",
        )
    if protocol.shape == "box" or own.mean() < 0.5:
        return None
    shapes = PLURALS[protocol.shape]
    return Repair(
        cause="shapes-do-not-fit",
        summary=f"The detections lie on the objects, but their {shapes} do not fit the truth's.",
        evidence=f"By their boxes, {own.sum():,} of {len(own):,} objects have a detection on them.",
        remedy=f"Draw the {shapes} of both files, and check their scale, order and encoding.",
    )


def _frame_of_shapes(dataset: Dataset, shape: str) -> Repair | None:
    """The boxes around the shapes show their frame, though the shapes are not moved back."""
    with np.errstate(all="ignore"):
        fix = box_repair(dataset)
    if fix is None or "frame" not in fix.parameters:
        return None
    return Repair(
        cause="shapes-in-another-frame",
        summary=f"Going by their boxes, the {PLURALS[shape]} are {fix.parameters['frame']}.",
        evidence=fix.evidence,
        remedy=f"Map the {PLURALS[shape]} back to the pixels of the original image.",
        parameters=fix.parameters,
    )


def _negative_sizes(dataset: Dataset) -> Repair | None:
    corners = corners_of(dataset.detections)
    if not (count := int(np.any(corners[2:] < corners[:2], axis=0).sum())):
        return None
    evidence = f"A side is negative in {count:,} of {counted(len(corners[0]), 'detection')}."
    if count > max(MANY_NEGATIVE * len(corners[0]), 2):
        summary = "The boxes seem to be in another layout, but no repair of them was confirmed."
        remedy = "Check what the four numbers mean: corners, a corner and a size, or a centre."
        return Repair("boxes-in-another-layout", summary, evidence, remedy)
    summary = "Some boxes have a negative width or height, which `evaluate` refuses."
    return Repair("negative-sizes", summary, evidence, "Remove them where the boxes are written.")


def not_searched(result: Result) -> list[Notice]:
    """Where AP stays low, what the search had to leave out."""
    dataset, shape = result.dataset, result.protocol.shape
    if (result.metrics["AP"] or 0) >= LOW:
        return []
    if len(dataset.truths) < 2 * FEWEST_OBJECTS:
        message = f"With {counted(len(dataset.truths), 'object')}, a repair is hard to confirm."
    elif shape != "box":
        message = f"A wrong scale or layout is repaired only in boxes, not in {PLURALS[shape]}."
    elif np.isnan(image_sizes(dataset)).all():
        message = (
            "The sizes of the images are not known (--image-sizes), so resizes that depend on them"
            " were not searched."
        )
    else:
        return []
    return [Notice("not-searched", message)]
