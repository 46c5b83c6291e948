"""What is still wrong once every repair is made, and can only be named."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refmap.analysis.diagnose import classes, images, scores
from refmap.analysis.diagnose.boxes.search import box_repair
from refmap.analysis.diagnose.evidence import FEWEST, LEAST_GAIN, SURE, clearly_better, clearly_most
from refmap.analysis.diagnose.notice import NEXT_TO_NOTHING
from refmap.analysis.diagnose.repair import Repair
from refmap.analysis.diagnose.sample import image_sizes, is_hit, own_and_decoy_ious, xyxy_rows
from refmap.analysis.figures import number
from refmap.analysis.max_detections import max_detections_cost
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Boxes, Dataset, Notice
from refmap.kernel.evaluate import Result
from refmap.spelling import option

LOW_AP = 0.1
FAINT = 0.1  # the mean IoU, beyond chance, that even a poor detector has with its objects
MANY_NEGATIVE = 0.3  # of the boxes; no detector or annotator makes so many
PLURALS = {"mask": "masks", "keypoints": "keypoints", "polygon": "polygons"}


def beyond_repair(dataset: Dataset, result: Result) -> list[Repair]:
    """Return the faults that the dataset still has and that nothing can undo, the gravest first."""
    if not len(dataset.detections) and len(dataset.truths):
        summary, remedy = "There are no detections.", "Check the model and its score threshold."
        return [Repair("no-detections", summary, "The results hold no record.", remedy)]
    negative = list(_negative_sizes(dataset.truths, "ground-truth box"))
    misread = [one for one in negative if one.cause == "boxes-in-another-layout"]
    for one in _negative_sizes(dataset.detections, "detection"):
        if one.cause == "boxes-in-another-layout":
            misread.append(one)
        elif result.protocol.empty_boxes == "kept":
            negative.append(one)
    faults = [
        images.unknown_images(dataset)
        or next(iter(misread), None)
        or _why_nothing_fits(dataset, result),
        *(one for one in negative if one not in misread),
        _max_detections(result),
        classes.one_for_all(dataset, result.protocol),
        scores.constant(result),
        scores.cut_off(result),
    ]
    return [replace(fault, apply=None) for fault in faults if fault]


def _max_detections(result: Result) -> Repair | None:
    """Report the protocol's max detections as a fault if it clearly lowers AP; else ``None``."""
    cost = max_detections_cost(result, result.protocol.thresholds)
    if cost is None or cost.gain < LEAST_GAIN * cost.ap:
        return None
    return Repair(
        cause="max-detections",
        summary=f"The protocol scores at most {cost.limit}, and that cuts true positives.",
        evidence=(
            f"It cuts {counted(cost.detections, 'detection')}, which would find"
            f" {counted(cost.objects, 'more object')}. With no maximum, AP is {number(cost.ap)}."
        ),
        remedy=f"Set the convention {cost.setting}, and say so beside the number.",
        parameters={"ap_with_no_maximum": cost.ap},
    )


def _is_next_to_nothing(dataset: Dataset, result: Result) -> bool:
    """Return whether AP is almost 0, with enough objects and detections for that to surprise."""
    ap, fewer = result.metrics["AP"], min(len(dataset.truths), len(dataset.detections))
    return ap is not None and ap < NEXT_TO_NOTHING and fewer >= FEWEST


def _why_nothing_fits(dataset: Dataset, result: Result) -> Repair | None:
    """Say why AP is almost 0 though no repair was found, or return ``None`` if nothing shows it.

    The masks, keypoints or polygons may be resized or wrong though their boxes fit, or the
    detections may have nothing to do with their images.
    """
    shape = result.protocol.shape
    if not _is_next_to_nothing(dataset, result):
        return None
    if shape != "box" and (frame := _resized_shapes(dataset, shape)):
        return frame
    own, decoy = own_and_decoy_ious(dataset)
    if clearly_most(is_hit(own)):
        if shape == "box":
            return None
        return Repair(
            cause="shapes-do-not-fit",
            summary=f"The detections lie on the objects, but their {PLURALS[shape]} do not fit.",
            evidence=f"By their boxes, {is_hit(own).sum():,} of {len(own):,} objects are found.",
            remedy=f"Draw the {PLURALS[shape]} of both files; check scale, order and encoding.",
        )
    # To find no link is not to show that there is none: even a faint one must be ruled out.
    most = np.sum(own - decoy) + SURE * np.linalg.norm(own - decoy)
    if clearly_better(own, decoy) or most >= FAINT * len(own):
        return None
    return Repair(
        cause="unrelated-to-images",
        summary=(
            "The detections have nothing to do with their images. These files cannot tell whether"
            " they are for another split, under unrelated image ids, from an untrained model, or"
            " garbled beyond the search."
        ),
        evidence=(
            f"The mean best IoU of {counted(len(own), 'object')} is {own.mean():.2f} with their own"
            f" image's detections, and {decoy.mean():.2f} with another image's."
        ),
        remedy="Draw one image's detections on its picture, to see which of these it is.",
    )


def _resized_shapes(dataset: Dataset, shape: str) -> Repair | None:
    """Report masks, keypoints or polygons that are in the pixels of a resized or padded image.

    The resize is fitted to their bounding boxes. It returns ``None`` if none is found.
    """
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


def _negative_sizes(boxes: Boxes, noun: str) -> Iterator[Repair]:
    """Yield a fault if any of these boxes has a negative width or height.

    If many have, the likely cause is a misread layout, such as xywh that is read as xyxy.
    """
    box = xyxy_rows(boxes)
    if not (count := int(np.any(box[2:] < box[:2], axis=0).sum())):
        return
    evidence = f"A side is negative in {count:,} of {counted(len(boxes), noun)}."
    if count > max(MANY_NEGATIVE * len(boxes), 2):
        summary = "The boxes seem to be in another layout, but no repair of them was confirmed."
        remedy = "Check what the four numbers mean in each file: xyxy, xywh or cxcywh."
        yield Repair("boxes-in-another-layout", summary, evidence, remedy)
    else:
        summary = "Some boxes have a negative width or height, which `evaluate` refuses."
        yield Repair(
            "negative-sizes", summary, evidence, "Remove them where the boxes are written."
        )


def loose_boxes(dataset: Dataset, result: Result) -> Iterator[Notice]:
    """If AP is almost 0 and most objects have no detection on them, yield a notice on their IoUs.

    It compares the mean best IoU with what chance gives, and suggests a lower IoU threshold.
    """
    if not _is_next_to_nothing(dataset, result):
        return
    own, decoy = own_and_decoy_ious(dataset)
    if not len(own) or clearly_most(is_hit(own)):
        return
    finding = (
        "The detections lie near the objects, but too loosely to match"
        if clearly_better(own, decoy)
        else "There are too few objects to tell loose boxes from unrelated ones"
    )
    yield Notice(
        "loose-boxes",
        f"{finding}: the mean best IoU of {counted(len(own), 'object')} is {own.mean():.2f}, and"
        f" would be {decoy.mean():.2f} by chance. Try a lower IoU threshold, as in"
        f" {option('iou', 0.3)}.",
    )


def not_searched(result: Result) -> list[Notice]:
    """If AP is still low, return a notice of the faults that the diagnosis could not look for."""
    dataset, shape = result.dataset, result.protocol.shape
    if (result.metrics["AP"] or 0) >= LOW_AP:
        return []
    if len(dataset.truths) < 2 * FEWEST:
        message = f"With {counted(len(dataset.truths), 'object')}, a repair is hard to confirm."
    elif shape != "box":
        message = f"A wrong scale or layout is repaired only in boxes, not in {PLURALS[shape]}."
    elif np.isnan(image_sizes(dataset)).all():
        message = (
            f"The sizes of the images are not known ({option('image_sizes')}), so resizes that"
            " depend on them were not searched."
        )
    else:
        return []
    return [Notice("not-searched", message)]
