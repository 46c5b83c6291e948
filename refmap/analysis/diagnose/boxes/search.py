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
from refmap.kernel.dataset import Boxes, Dataset, Doubles, Flags, take

FEW_PAIRS = PAIRS // 8  # for first guesses, and for all of a quick search
TRIED_MIXUPS = 2  # those that fit best under a main family are tried under every family
LEAST_GAIN_OF_SHIFT = 0.25  # a detector may well be a few pixels off in one direction


def box_repair(dataset: Dataset, *, quick: bool = False) -> Repair | None:
    """Find the boxes' layout and frame, if those hold on images that they were not fitted on.

    A ``quick`` search tries only the commonest of each.
    """
    sized, pairs = _sized(dataset), FEW_PAIRS if quick else PAIRS
    sample, decoy = (draw(sized, pairs=pairs, decoy=one) for one in (False, True))
    if len(np.unique(sample.truth)) < FEWEST:
        return None
    written = _written(dataset, "detections")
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
    before, after = _held_out(sample, fit)
    if not (_beats_chance(fit, sample, decoy) and clearly_better(credit(after), credit(before))):
        return None
    evidence = (
        f"Fitted on half of the images and tried on the other half, in turn, the repair puts a"
        f" detection on {is_hit(after).sum():,} of {len(after):,} objects (mean best IoU"
        f" {after.mean():.2f}), against {is_hit(before).sum():,} ({before.mean():.2f}) as read."
        " The objects are a sample from the images that have detections."
    )
    return _of_truths(dataset, sample, fit) or _of_detections(dataset, fit, evidence)


def _beats_chance(fit: BoxFit, sample: PairSample, decoy: PairSample) -> bool:
    """Return whether repaired detections lie on their own images' objects more than on others'."""
    return clearly_better(credit(fit.ious(sample)), credit(fit.ious(decoy)))


def _rough_fits(
    sample: PairSample,
    as_read: BoxFit,
    tiers: Sequence[Sequence[Mixup]],
    families: Sequence[frames.ImageFrame],
) -> list[BoxFit]:
    """Return first guesses, best first. A tier of layouts is tried unless most boxes fit."""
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


def _sized(dataset: Dataset) -> Dataset:
    """Drop the detections on images of unknown size if they are few, as frames need the sizes."""
    known = ~np.isnan(image_sizes(dataset)[0, dataset.detections.image])
    if known.all() or 2 * known.sum() <= len(known):
        return dataset
    return replace(dataset, detections=take(dataset.detections, known))


def _format(dataset: Dataset, role: str) -> str | None:
    """Return the format that the ground truth or the detections were read from, if any."""
    return next((source.format for source in dataset.sources if source.role == role), None)


def _written(dataset: Dataset, role: str) -> Layout:
    """Return the layout that the file of the ground truth or the detections was taken to have."""
    boxes = dataset.truths if role == "truth" else dataset.detections
    return "centres" if _format(dataset, role) == "yolo" else boxes.form


def _held_out(sample: PairSample, fit: BoxFit) -> tuple[Doubles, Doubles]:
    """Return each object's best IoU as read, and under the fit to the other half of the sample."""
    before, after = [], []
    for half in sample.half, ~sample.half:
        fitted, tried = sample.at(half), sample.at(~half)
        rough = ranked(fitted, first_guesses(fitted, fit.mixup, [fit.frame.family]))
        before.append(tried.best_ious(tried.found))
        after.append(refined(fitted, rough[0]).ious(tried) if rough else before[-1])
    return np.concatenate(before), np.concatenate(after)


def _moved(dataset: Dataset, boxes: Boxes, fit: BoxFit) -> Doubles:
    """Return a table's boxes after a repair. A box that the repair cannot place stays as it is."""
    repaired = fit.undo(xyxy_rows(boxes), image_sizes(dataset)[:, boxes.image])
    box = (FROM_XYXY[boxes.form] @ repaired).T
    # Rounding gives back the decimals that were there before, which decide IoUs on a threshold.
    box = box.round(8 if dataset.in_pixels else 12)
    return np.where(np.isfinite(box).all(axis=1, keepdims=True), box, boxes.box)


def _of_detections(dataset: Dataset, fit: BoxFit, evidence: str) -> Repair:
    """Return the repair of the detections' boxes that a fit stands for, with its wording."""
    mixup, frame = fit
    causes, clauses, remedies = [], [], []
    parameters: dict[str, Any] = dict(zip(frame.resize.parameters, frame.values, strict=True))
    if not mixup.changes_nothing:
        causes.append(_name_of(mixup))
        meant, taken = mixup.meant_text(), mixup.taken_text()
        if mixup.taken == _written(dataset, "detections"):
            clauses.append(f"{meant} where {taken} is expected")
            remedies.append(f"convert them from {meant} to {taken}")
        else:
            clauses.append(f"{meant} that were converted as if they were {taken}")
            remedies.append(f"take them as {meant}")
        parameters["layout"] = mixup.meant_text()
    if frame != frames.AS_IS:
        causes.append(_name_of_frame(frame))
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
            one, box=_moved(one, one.detections, fit), box_stated=True
        ),
        parameters=parameters,
        options=_layout_option(dataset, "detections", mixup, ending) if by_option else {},
        least_gain=LEAST_GAIN_OF_SHIFT if frame.resize is frames.SHIFT else LEAST_GAIN,
        may_be_partial=True,
    )


def _layout_option(dataset: Dataset, role: str, mixup: Mixup, ending: str) -> dict[str, str]:
    """Return the option of ``load`` that reads a file in the layout meant, if there is one."""
    as_written = mixup.order == IN_ORDER and mixup.taken == _written(dataset, role)
    if as_written and _format(dataset, role) == "text":
        return {f"{role}_boxes": OPTION_VALUES[mixup.meant] + ending}
    return {}


def _name_of(mixup: Mixup) -> str:
    """Return the name by which programs know a mistaken layout as a cause."""
    if mixup.order != IN_ORDER:
        return "box-numbers-in-another-order"
    if (mixup.meant, mixup.taken) == ("centres", "sizes"):
        return "centre-as-corner"
    return f"{mixup.meant}-as-{mixup.taken}"


def _name_of_frame(frame: frames.ImageFrame) -> str:
    """Return the name by which programs know a mistaken frame as a cause."""
    if frame.resize in (frames.FRACTIONS, frames.SQUARE_FRACTIONS):
        return "boxes-in-fractions"
    if frame.resize in frames.MIRRORS:
        return "boxes-mirrored"
    padded = frame.padding.before or frame.resize is frames.SHIFT
    return "boxes-in-padded-frame" if padded else "boxes-in-resized-scale"


def _of_truths(dataset: Dataset, sample: PairSample, fit: BoxFit) -> Repair | None:
    """Return a repair of the ground truth's layout, if the fault lies there and not with ``fit``.

    Where the ground truth is misread, detections that are garbled alike fit it too. The two are
    told apart by which leaves the ground truth's boxes inside their images.
    """
    if fit.frame != frames.AS_IS:
        return None
    written = _written(dataset, "truth")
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
    inside, was_inside = _inside(reread), _inside(sample)
    if fit.mixup.taken == _written(dataset, "detections"):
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
        apply=lambda one: with_truths(one, box=_moved(one, one.truths, BoxFit(mixup))),
        parameters={"truth_layout": mixup.meant_text()},
        options=_layout_option(dataset, "truth", mixup, ""),
        of_truth=True,
    )


def _inside(sample: PairSample) -> Flags:
    """Mark the sample's objects that are proper boxes, and end within a pixel of their image."""
    one_each = sample.at(np.unique(sample.place, return_index=True)[1])
    near, far = one_each.true[:2], one_each.true[2:]
    return np.asarray(~np.any((near < -1) | (far > one_each.size + 1) | (far < near), axis=0))
