"""The search for a repair of the boxes, and its trial on images that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from refmap.analysis.diagnose.boxes import frames
from refmap.analysis.diagnose.boxes.fitting import (
    BoxFit,
    first_guesses,
    may_be_bias,
    ranked,
    refined,
    simplest_fit,
)
from refmap.analysis.diagnose.boxes.layouts import (
    FROM_XYXY,
    IN_ORDER,
    OPTION_VALUES,
    Layout,
    Mixup,
    rare_mixups,
    usual_mixups,
)
from refmap.analysis.diagnose.evidence import FEWEST, LEAST_GAIN, clearly_better, clearly_most
from refmap.analysis.diagnose.repair import Repair, with_detections, with_truths
from refmap.analysis.diagnose.sample import (
    PAIRS,
    PairSample,
    credit,
    draw,
    image_sizes,
    is_hit,
    xyxy_rows,
)
from refmap.kernel.dataset import Boxes, Dataset, Flags, Float64s, take

FEW_PAIRS = PAIRS // 8  # for first guesses, and for all of a quick search
TRIED_MIXUPS = 2  # those that fit best under a main family are tried under every family
LEAST_GAIN_OF_SHIFT = 0.25  # a detector may well be a few pixels off in one direction


def box_repair(dataset: Dataset, *, quick: bool = False) -> Repair | None:
    """Find how the boxes are garbled, by a wrong layout or a resize, and return the repair.

    It returns ``None`` unless the repair clearly beats chance and the boxes as read, on images that
    it was not fitted on. A ``quick`` search tries only the commonest layouts and resizes.
    """
    sized, pairs = _with_known_sizes(dataset), FEW_PAIRS if quick else PAIRS
    sample, decoy = (draw(sized, pairs=pairs, decoy=one) for one in (False, True))
    if len(np.unique(sample.truth)) < FEWEST:
        return None
    written = _layout_as_read(dataset, "detections")
    as_read = BoxFit(Mixup(written, written))
    tiers = [[as_read.mixup, *usual_mixups(written)]]
    # Under a rare order of the four numbers, no more boxes lie on objects than chance would put.
    if not (quick or _beats_chance(as_read, sample, decoy)):
        tiers.append(rare_mixups(written))
    families = frames.MAIN_FAMILIES if quick else frames.FAMILIES
    rough = _rough_fits(draw(sized, pairs=FEW_PAIRS), as_read, tiers, families)
    best = refined(sample, rough[0])
    if not clearly_better(credit(best.ious(sample)), credit(as_read.ious(sample))):
        return None
    # The whole sample may hold rare images that tell two frames apart, such as very wide ones.
    others = [fit for fit in rough if fit.mixup != best.mixup]
    fit = simplest_fit(sample, best, [*first_guesses(sample, best.mixup, families), *others])
    if fit.changes_nothing or may_be_bias(sample, fit):
        return None
    before, after = _held_out_ious(sample, fit)
    if not (_beats_chance(fit, sample, decoy) and clearly_better(credit(after), credit(before))):
        return None
    evidence = (
        f"In a sample of {len(after):,} objects, {is_hit(after).sum():,} have a detection on them"
        f" after the repair, and {is_hit(before).sum():,} before it. The mean IoU of an object's"
        f" best detection is {after.mean():.2f} after, and {before.mean():.2f} before. Each half of"
        " the sample was tested with a repair that was fitted on the other half."
    )
    return _ground_truth_repair(dataset, sample, fit) or _detections_repair(dataset, fit, evidence)


def _beats_chance(fit: BoxFit, sample: PairSample, decoy: PairSample) -> bool:
    """Return whether repaired detections fit their own images' objects better than another image's.

    ``decoy`` pairs the detections with the wrong images, and so shows what chance alone matches.
    """
    return clearly_better(credit(fit.ious(sample)), credit(fit.ious(decoy)))


def _rough_fits(
    sample: PairSample,
    as_read: BoxFit,
    tiers: Sequence[Sequence[Mixup]],
    families: Sequence[frames.ImageFrame],
) -> list[BoxFit]:
    """Guess box repairs without refining them, and return them best first.

    Each list of layouts in ``tiers`` is tried in turn with the commonest resizes, until most
    objects have a detection on them. The best layouts are then tried with all of ``families``.
    """
    fits = [as_read]
    for mixups in tiers:
        if clearly_most(is_hit(fits[0].ious(sample))):
            break
        for mixup in mixups:
            boxes = mixup.undo(sample.found)
            if clearly_most(np.all(boxes[2:] >= boxes[:2], axis=0)):
                fits += first_guesses(sample, mixup, frames.MAIN_FAMILIES)
        fits = ranked(sample, fits)
    best = list(dict.fromkeys(fit.mixup for fit in fits))[:TRIED_MIXUPS]
    mixups = list(dict.fromkeys([as_read.mixup, *best]))
    return ranked(sample, [fit for one in mixups for fit in first_guesses(sample, one, families)])


def _with_known_sizes(dataset: Dataset) -> Dataset:
    """Drop the detections on images of unknown size, unless they are half or more of all.

    Most resizes can be tried only if every sampled image has a size.
    """
    known = ~np.isnan(image_sizes(dataset)[0, dataset.detections.image])
    if known.all() or 2 * known.sum() <= len(known):
        return dataset
    return replace(dataset, detections=take(dataset.detections, known))


def _file_format(dataset: Dataset, role: str) -> str | None:
    """Return the file format of ``"truth"`` or ``"detections"``, or ``None`` if it had no file."""
    return next((source.format for source in dataset.sources if source.role == role), None)


def _layout_as_read(dataset: Dataset, role: str) -> Layout:
    """Return the box layout that the file of ``"truth"`` or ``"detections"`` was read in."""
    boxes = dataset.truths if role == "truth" else dataset.detections
    return "centres" if _file_format(dataset, role) == "yolo" else boxes.form


def _held_out_ious(sample: PairSample, fit: BoxFit) -> tuple[Float64s, Float64s]:
    """Cross-validate a box repair: return each object's best IoU before it, and after it.

    The repair's parameters are fitted anew on each half of the sample and tried on the other half,
    so that a repair with many parameters gains nothing by overfitting.
    """
    before, after = [], []
    for half in sample.half, ~sample.half:
        fitted, tried = sample.at(half), sample.at(~half)
        rough = ranked(fitted, first_guesses(fitted, fit.mixup, [fit.frame.family]))
        before.append(tried.best_ious(tried.found))
        after.append(refined(fitted, rough[0]).ious(tried) if rough else before[-1])
    return np.concatenate(before), np.concatenate(after)


def _repaired_boxes(dataset: Dataset, boxes: Boxes, fit: BoxFit) -> Float64s:
    """Return the (n, 4) boxes of the detections or the ground truth after a repair.

    They keep the table's own layout. A box that the repair cannot place, as in an image of unknown
    size, stays as it is.
    """
    repaired = fit.undo(xyxy_rows(boxes), image_sizes(dataset)[:, boxes.image])
    box = (FROM_XYXY[boxes.form] @ repaired).T
    # Rounding gives back the decimals that were there before, which decide IoUs on a threshold.
    box = box.round(8 if dataset.in_pixels else 12)
    return np.where(np.isfinite(box).all(axis=1, keepdims=True), box, boxes.box)


def _detections_repair(dataset: Dataset, fit: BoxFit, evidence: str) -> Repair:
    """Turn a fitted layout and resize into a repair of the detections, with its messages."""
    mixup, frame = fit
    causes, clauses, remedies = [], [], []
    parameters: dict[str, Any] = dict(zip(frame.resize.parameters, frame.values, strict=True))
    if not mixup.changes_nothing:
        causes.append(_layout_cause(mixup))
        meant, taken = mixup.meant_text(), mixup.taken_text()
        if mixup.taken == _layout_as_read(dataset, "detections"):
            clauses.append(f"{meant} where {taken} is expected")
            remedies.append(f"convert them from {meant} to {taken}")
        else:
            clauses.append(f"{meant} that were converted as if they were {taken}")
            remedies.append(f"take them as {meant}")
        parameters["layout"] = mixup.meant_text()
    if frame != frames.AS_IS:
        causes.append(_frame_cause(frame))
        clauses.append(frame.text())
        remedies.append("map them back to the pixels of the original image")
        parameters["frame"] = frame.text()
    by_option = frame in (frames.AS_IS, frames.ImageFrame(frames.FRACTIONS))
    ending = "" if frame == frames.AS_IS else "-rel"
    return Repair(
        cause="+".join(causes),
        summary=f"The detections' boxes are {', and '.join(clauses)}.",
        evidence=evidence,
        remedy=f"Where the boxes are written, {', and '.join(remedies)}.",
        apply=lambda one: with_detections(
            one, box=_repaired_boxes(one, one.detections, fit), box_stated=True
        ),
        parameters=parameters,
        options=_layout_option(dataset, "detections", mixup, ending) if by_option else {},
        least_gain=LEAST_GAIN_OF_SHIFT if frame.resize is frames.SHIFT else LEAST_GAIN,
        may_be_partial=True,
    )


def _layout_option(dataset: Dataset, role: str, mixup: Mixup, ending: str) -> dict[str, str]:
    """Return the option of ``load`` that reads a file's boxes in the layout that was meant.

    Only plain text files have such an option; for others the dict is empty. ``ending`` is
    ``"-rel"`` for boxes in fractions of the image.
    """
    as_written = mixup.order == IN_ORDER and mixup.taken == _layout_as_read(dataset, role)
    if as_written and _file_format(dataset, role) == "text":
        return {f"{role}_boxes": OPTION_VALUES[mixup.meant] + ending}
    return {}


def _layout_cause(mixup: Mixup) -> str:
    """Name the cause of a misread box layout for programs, such as ``centre-as-corner``."""
    if mixup.order != IN_ORDER:
        return "box-numbers-in-another-order"
    if (mixup.meant, mixup.taken) == ("centres", "sizes"):
        return "centre-as-corner"
    return f"{mixup.meant}-as-{mixup.taken}"


def _frame_cause(frame: frames.ImageFrame) -> str:
    """Return the stable name of the cause for resized, padded, mirrored or normalised boxes."""
    if frame.resize in (frames.FRACTIONS, frames.SQUARE_FRACTIONS):
        return "boxes-in-fractions"
    if frame.resize in frames.MIRRORS:
        return "boxes-mirrored"
    padded = frame.padding.before or frame.resize is frames.SHIFT
    return "boxes-in-padded-frame" if padded else "boxes-in-resized-scale"


def _ground_truth_repair(dataset: Dataset, sample: PairSample, fit: BoxFit) -> Repair | None:
    """Return a repair of the ground truth's box layout if that file is at fault, or else ``None``.

    ``fit`` repairs the detections. Where the ground truth is misread, garbling the detections alike
    makes the two agree as well. The two explanations are told apart by which leaves the ground
    truth's boxes inside their images.
    """
    if fit.frame != frames.AS_IS:
        return None
    written = _layout_as_read(dataset, "truth")
    mixups = [one for one in usual_mixups(written) if one.taken == written]
    tried = [sample._replace(true=one.undo(sample.true)) for one in mixups]
    reread, mixup = max(
        zip(tried, mixups, strict=True),
        key=lambda one: credit(one[0].best_ious(sample.found)).sum(),
    )
    before, after = sample.best_ious(sample.found), reread.best_ious(sample.found)
    # Boxes that are too large meet more easily, so the right repair may have fewer hits.
    if 2 * is_hit(after).sum() < is_hit(fit.ious(sample)).sum():
        return None
    inside, was_inside = _inside_image(reread), _inside_image(sample)
    if fit.mixup.taken == _layout_as_read(dataset, "detections"):
        if not clearly_better(inside, was_inside):
            return None
    elif inside.sum() < was_inside.sum():  # a wrong conversion is less likely than a wrong layout
        return None
    return Repair(
        cause="truth-boxes-misread",
        summary=(
            f"The ground truth's boxes are {mixup.meant_text()} where {mixup.taken_text()} is"
            " expected."
        ),
        evidence=(
            f"Read so, {is_hit(after).sum():,} of {len(after):,} objects have a detection on"
            f" them, against {is_hit(before).sum():,} as read."
        ),
        remedy=f"Convert the ground truth's boxes to {mixup.taken_text()}.",
        apply=lambda one: with_truths(one, box=_repaired_boxes(one, one.truths, BoxFit(mixup))),
        parameters={"truth_layout": mixup.meant_text()},
        options=_layout_option(dataset, "truth", mixup, ""),
        of_truth=True,
    )


def _inside_image(sample: PairSample) -> Flags:
    """Mark the sampled objects with no negative side that lie in their image, within a pixel.

    Ground truth that is read in the wrong layout tends to fail this, which shows that it is the
    file at fault and not the detections.
    """
    one_each = sample.at(np.unique(sample.place, return_index=True)[1])
    near, far = one_each.true[:2], one_each.true[2:]
    return np.asarray(~np.any((near < -1) | (far > one_each.size + 1) | (far < near), axis=0))
