"""The search for a repair of the boxes, and its trial on images that it was not fitted on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from refmap.analysis.diagnose.boxes import frames
from refmap.analysis.diagnose.boxes.fitting import BoxFit, best_fit, best_readings, is_only_bias
from refmap.analysis.diagnose.boxes.readings import (
    IN_ORDER,
    LAYOUTS,
    TO_CORNERS,
    BoxReading,
    Meaning,
    other_readings,
    usual_readings,
)
from refmap.analysis.diagnose.repair import Repair, with_detections, with_truths
from refmap.analysis.diagnose.sample import (
    FEWEST_OBJECTS,
    HIT,
    PAIRS,
    SURE,
    PairSample,
    beats_chance,
    corners_of,
    credit,
    draw,
    image_sizes,
    iou,
    lead,
)
from refmap.kernel.dataset import Boxes, Dataset, Doubles

LEAST_GAIN = 0.03
LEAST_GAIN_OF_SHIFT = 0.25  # a detector may well be a few pixels off in one direction
FEW_MET = 0.2  # of the truths; with fewer met, the rarer readings are worth their time


def box_repair(dataset: Dataset, *, quick: bool = False) -> Repair | None:
    """The reading and frame that fit best, if they hold on images that they were not fitted on."""
    pairs = PAIRS // 8 if quick else PAIRS
    sample, decoy = (_sized(draw(dataset, pairs=pairs, decoy=one)) for one in (False, True))
    if len(np.unique(sample.truth)) < FEWEST_OBJECTS:
        return None
    written = _written(dataset, "detections")
    usual = usual_readings(written)
    readings = best_readings(sample, usual[:6] if quick else usual)
    fit = best_fit(sample, readings, frames.MAIN_FAMILIES if quick else frames.FAMILIES)
    if not quick and _rarer_readings_may_help(sample, fit):
        readings = best_readings(sample, [usual[0], fit.reading, *other_readings(written)])
        fit = best_fit(sample, readings)
    if fit.changes_nothing or is_only_bias(sample, fit):
        return None
    before, after = _held_out(sample, fit, usual[0], quick)
    chance = decoy.by_truth(fit.on(decoy))
    if lead(credit(after), credit(before)) < SURE or not beats_chance(
        sample.by_truth(fit.on(sample)), chance
    ):
        return None
    evidence = (
        f"Fitted on half of the images and tried on the other half, in turn, the repair puts a"
        f" detection on {np.sum(after >= HIT):,} of {len(after):,} objects (mean best IoU"
        f" {after.mean():.2f}), against {np.sum(before >= HIT):,} ({before.mean():.2f}) as read."
        " The objects are a sample from the images that have detections."
    )
    return _of_truths(dataset, sample, fit) or _of_detections(dataset, fit, evidence)


def _sized(sample: PairSample) -> PairSample:
    """A few images of unknown size must not rule out the frames that need it."""
    known = ~np.isnan(sample.size[0])
    return sample.at(known) if 2 * known.sum() > len(known) else sample


def _format(dataset: Dataset, role: str) -> str | None:
    return next((source.format for source in dataset.sources if source.role == role), None)


def _written(dataset: Dataset, role: str) -> Meaning:
    boxes = dataset.truths if role == "truth" else dataset.detections
    return "centres" if _format(dataset, role) == "yolo" else boxes.form


def _rarer_readings_may_help(sample: PairSample, fit: BoxFit) -> bool:
    met = np.mean(sample.by_truth(fit.on(sample)) >= HIT)
    return bool(met < FEW_MET or (met < 3 * FEW_MET and not fit.changes_nothing))


def _held_out(
    sample: PairSample, fit: BoxFit, as_read: BoxReading, quick: bool
) -> tuple[Doubles, Doubles]:
    """Each truth's best IoU as read, and under the fit that the other half of the sample gives."""
    family = frames.ImageFrame(*fit.frame[:2])
    families = list(dict.fromkeys([*frames.MAIN_FAMILIES[: 1 if quick else None], family]))
    before, after = [], []
    for half in sample.half, ~sample.half:
        fitted, tried = sample.at(half), sample.at(~half)
        own = best_fit(fitted, [fit.reading], families) if half.any() else BoxFit(as_read)
        before.append(tried.by_truth(tried.found))
        after.append(tried.by_truth(own.on(tried)))
    return np.concatenate(before), np.concatenate(after)


def _moved(dataset: Dataset, boxes: Boxes, fit: BoxFit) -> Doubles:
    corners = fit.of(corners_of(boxes), image_sizes(dataset)[:, boxes.image])
    box = (np.linalg.inv(TO_CORNERS[boxes.form]) @ corners).T
    # Rounding gives back the decimals that were there before, which decide IoUs on a threshold.
    box = box.round(8 if dataset.in_pixels else 12)
    return np.where(np.isfinite(box).all(axis=1, keepdims=True), box, boxes.box)


def _of_detections(dataset: Dataset, fit: BoxFit, evidence: str) -> Repair:
    reading, frame = fit
    causes, clauses, remedies = [], [], []
    parameters: dict[str, Any] = dict(zip(frame.resize.parameters, frame.values, strict=True))
    if not reading.changes_nothing:
        causes.append(_name_of(reading))
        meant, taken = reading.meant_text(), reading.taken_text()
        if reading.taken == _written(dataset, "detections"):
            clauses.append(f"{meant} where {taken} is expected")
            remedies.append(f"convert them from {meant} to {taken}")
        else:
            clauses.append(f"{meant} that were converted as if they were {taken}")
            remedies.append(f"take them as {meant}")
        parameters["layout"] = reading.meant_text()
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
        options=_layout_option(dataset, "detections", reading, ending) if by_option else {},
        least_gain=LEAST_GAIN_OF_SHIFT if frame.resize is frames.SHIFT else LEAST_GAIN,
    )


def _layout_option(dataset: Dataset, role: str, reading: BoxReading, ending: str) -> dict[str, str]:
    as_written = reading.order == IN_ORDER and reading.taken == _written(dataset, role)
    if as_written and _format(dataset, role) == "text":
        return {f"{role}_boxes": LAYOUTS[reading.meant] + ending}
    return {}


def _name_of(reading: BoxReading) -> str:
    if reading.order != IN_ORDER:
        return "box-numbers-in-another-order"
    if (reading.meant, reading.taken) == ("centres", "sizes"):
        return "centre-as-corner"
    return f"{reading.meant}-as-{reading.taken}"


def _name_of_frame(frame: frames.ImageFrame) -> str:
    if frame.resize in (frames.FRACTIONS, frames.SQUARE_FRACTIONS):
        return "boxes-in-fractions"
    if frame.resize in frames.MIRRORS:
        return "boxes-mirrored"
    padded = frame.padding.before or frame.resize is frames.SHIFT
    return "boxes-in-padded-frame" if padded else "boxes-in-resized-scale"


def _of_truths(dataset: Dataset, sample: PairSample, fit: BoxFit) -> Repair | None:
    """Where the truth is misread, detections that are garbled alike would fit it too."""
    if fit.frame != frames.AS_IS:
        return None
    written, met = _written(dataset, "truth"), np.sum(iou(fit.on(sample), sample.true) >= HIT)
    direct = fit.reading.taken == _written(dataset, "detections")
    readings: Sequence[BoxReading] = [r for r in usual_readings(written)[1:] if r.taken == written]
    reading = max(readings, key=lambda r: credit(iou(sample.found, r.of(sample.true))).sum())
    # Boxes that are too large meet more easily, so the truth's reading may meet fewer.
    if np.sum(iou(sample.found, reading.of(sample.true)) >= HIT) < met / 2:
        return None
    as_read, reread = (_outside(one, sample.size) for one in (sample.true, reading.of(sample.true)))
    if not (reread < as_read - 0.03 or (not direct and reread <= as_read)):
        return None
    before = sample.by_truth(sample.found)
    after = sample._replace(true=reading.of(sample.true)).by_truth(sample.found)
    return Repair(
        cause="truth-boxes-misread",
        summary=(
            f"The truth's boxes are {reading.meant_text()} where {reading.taken_text()} is"
            " expected."
        ),
        evidence=(
            f"Read so, {np.sum(after >= HIT):,} of {len(after):,} objects have a detection on"
            f" them, against {np.sum(before >= HIT):,} as read."
        ),
        remedy=f"Convert the truth's boxes to {reading.taken_text()}.",
        apply=lambda one: with_truths(one, box=_moved(one, one.truths, BoxFit(reading))),
        parameters={"truth_layout": reading.meant_text()},
        options=_layout_option(dataset, "truth", reading, ""),
        least_gain=LEAST_GAIN,
        of_truth=True,
    )


def _outside(corners: Doubles, size: Doubles) -> float:
    """The share of the boxes that reach out of their images."""
    out = (corners[2:] > 1.02 * size) | (corners[:2] < -0.02 * size)
    return float(out.any(axis=0).mean())
