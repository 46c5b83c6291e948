"""The layout and the frame under which the detections lie best on the ground truth.

A candidate is judged by each object's best IoU under it. Of the candidates that are not clearly
worse than the best one, the simplest is chosen.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple, get_args

import numpy as np

from refmap.analysis.diagnose.boxes.frames import AS_IS, FAMILIES, ImageFrame, Rounding
from refmap.analysis.diagnose.boxes.guesses import guesses
from refmap.analysis.diagnose.boxes.layouts import Mixup
from refmap.analysis.diagnose.evidence import clearly_better
from refmap.analysis.diagnose.sample import PairSample, credit, iou, is_hit
from refmap.kernel.dataset import Float64s

STEPS = 3  # of Gauss-Newton; the frames are nearly linear in their parameters
DETECTRON_LIMIT = 1333  # the one usual input size that is no multiple of 32 or 100


class BoxFit(NamedTuple):
    """A guess at how the detections' boxes are garbled: a misread layout, and a resize."""

    mixup: Mixup
    frame: ImageFrame = AS_IS

    def undo(self, boxes: Float64s, size: Float64s) -> Float64s:
        """Repair xyxy boxes of the shape (4, n), whose images have the sizes (2, n)."""
        return self.frame.undo(self.mixup.undo(boxes), size)

    def on(self, sample: PairSample) -> Float64s:
        """Return the repaired xyxy box of the detection in each pair of the sample, as (4, n)."""
        return self.undo(sample.found, sample.size)

    def ious(self, sample: PairSample) -> Float64s:
        """Return each sampled object's best IoU with a detection, once the boxes are repaired."""
        return sample.best_ious(self.on(sample))

    def with_values(self, values: Sequence[float]) -> "BoxFit":
        """Return this repair with other values for its resize's parameters, such as the side."""
        return self._replace(frame=self.frame._replace(values=tuple(map(float, values))))

    @property
    def changes_nothing(self) -> bool:
        """Return whether this repair leaves the boxes as they were read."""
        return self.mixup.changes_nothing and self.frame == AS_IS


def ranked(sample: PairSample, fits: Sequence[BoxFit]) -> list[BoxFit]:
    """Sort box repairs, best first, by the sum of the objects' best IoUs after each.

    An IoU that is too low for the detection to lie on the object counts as 0.
    """
    return sorted(fits, key=lambda fit: -credit(fit.ious(sample)).sum())


def first_guesses(sample: PairSample, mixup: Mixup, families: Sequence[ImageFrame]) -> list[BoxFit]:
    """Return rough box repairs that combine one layout with each of these kinds of resize.

    Each of ``families`` is a resize and a padding whose parameters, such as the side, are still to
    be estimated. Those that need the images' sizes are skipped if any size is unknown.
    """
    found, has_sizes = mixup.undo(sample.found), not np.isnan(sample.size).any()
    possible = [family for family in families if has_sizes or not family.needs_sizes]
    return [BoxFit(mixup, frame) for family in possible for frame in guesses(family, found, sample)]


def refined(sample: PairSample, fit: BoxFit, fixed: int = 0) -> BoxFit:
    """Tune a box repair's parameters, such as the resized side, by iterated least squares.

    It uses the detections that the repair already puts on an object, and keeps the first ``fixed``
    parameters. An edge's error is a share of its object's side. Each pair is weighted by the
    inverse of its error, so that a few loose boxes do not drag the fit. Padding to a stride changes
    in steps, so it is left as it is.
    """
    if len(fit.frame.values) <= fixed or fit.frame.padding.stride:
        return fit
    for _ in range(STEPS):
        hits, values = _pairs_on_objects(sample, fit), np.array(fit.frame.values)
        sides = np.tile(hits.true[2:] - hits.true[:2], (2, 1))
        errors = (fit.on(hits) - hits.true) / sides
        steps = np.diag(np.abs(values) * 1e-5 + 1e-8)[fixed:]
        moved = [fit.with_values(values + step).on(hits) for step in steps]
        slopes = (np.array(moved) - fit.on(hits)) / sides
        weight = (np.square(errors).sum(axis=0) + 1e-12) ** -0.25
        design, target = (slopes * weight).reshape(len(steps), -1).T, -(errors * weight).ravel()
        if not (len(target) and np.isfinite(design).all()):
            break
        fit = fit.with_values(values + np.linalg.lstsq(design, target, rcond=1e-9)[0] @ steps)
    return fit


def _pairs_on_objects(sample: PairSample, fit: BoxFit) -> PairSample:
    """Keep the detections that a repair puts on an object, each paired with its best object."""
    ious = iou(fit.on(sample), sample.true)
    hits = sample.at(is_hit(ious))
    return hits.at(hits.best_pairs(ious[is_hit(ious)]))


def simplest_fit(sample: PairSample, best: BoxFit, rough: Sequence[BoxFit]) -> BoxFit:
    """Choose the simplest box repair, in round numbers, that fits the sample as well as any.

    The candidates are ``best``, which is refined already, and the ``rough`` first guesses. A user
    should read "a letterbox to 640", and not "a scale of 0.9987 with a shift".
    """
    # A first guess is loose, so only the number of its hits can rule it out.
    hits = is_hit(best.ious(sample))
    fits = [fit for fit in rough if not clearly_better(hits, is_hit(fit.ious(sample)))]
    fits = list(_as_good_as_any(sample, [best, *(refined(sample, fit) for fit in fits)]))
    rounded = [one for fit in fits for one in _in_round_numbers(sample, fit)]
    quality = _as_good_as_any(sample, rounded or [best])

    def merit(fit: BoxFit) -> tuple[int, int, float, int]:
        """Rank a repair by the boxes that it restores exactly, its simplicity, and its IoUs."""
        exact = max(_exact_boxes(sample, one) for one in _in_whole_pixels(fit))
        # Where all images have one size, several families describe the same frame.
        return exact, -_complexity(fit), round(quality[fit], 6), -FAMILIES.index(fit.frame.family)

    roundings = ranked(sample, _in_whole_pixels(max(quality, key=merit)))
    return max(roundings, key=lambda fit: _exact_boxes(sample, fit))


def _as_good_as_any(sample: PairSample, fits: Sequence[BoxFit]) -> dict[BoxFit, float]:
    """Keep the box repairs that the best one beats by no more than chance.

    Each is mapped to the sum of the IoUs of the objects that it puts a detection on.
    """
    credits = {fit: credit(fit.ious(sample)) for fit in fits}
    best = max(credits.values(), key=np.sum)
    return {fit: float(own.sum()) for fit, own in credits.items() if not clearly_better(best, own)}


def _complexity(fit: BoxFit) -> int:
    """Count what a box repair assumes, so that the simpler of two good repairs is preferred.

    Another layout and a resize count once each. So does a parameter with a usual value, such as
    640. Another value with up to two decimals counts twice, and any other three times.
    """
    count = (not fit.mixup.changes_nothing) + (fit.frame != AS_IS)
    for name, value in zip(fit.frame.resize.parameters, fit.frame.values, strict=True):
        if value in _usual_values(name, value):
            count += 1
        else:
            count += 2 if value == round(value, 2) else 3
    return count


def _usual_values(name: str, value: float) -> set[float]:
    """Return the values near an estimate that a pipeline is likely to use for a resize.

    A shift is a whole number, a scale is a simple fraction, and a side is a multiple of 32 or 100,
    or Detectron2's 1333.
    """
    if name.startswith("shift"):
        return {round(value)}
    if name.startswith("scale"):
        return {round(value, 1), round(value * 8) / 8, 1 / max(round(1 / value), 1)} - {0}
    return {round(value / 32) * 32, round(value, -2), DETECTRON_LIMIT} - {0}


def _in_round_numbers(sample: PairSample, fit: BoxFit, at: int = 0) -> Iterator[BoxFit]:
    """Yield each way to round a box repair's parameters, from the one at index ``at`` on.

    After one parameter is rounded, the later ones are fitted again. An estimate that no resize can
    have, such as a negative side, yields nothing.

    Pipelines use round values, such as 640, and an estimate is only near one.
    """
    values = fit.frame.values
    if at == len(values):
        yield fit
        return
    name, value = fit.frame.resize.parameters[at], values[at]
    if not np.isfinite(value) or (value <= 0 and not name.startswith("shift")):
        return
    estimates: set[float] = {round(value)}
    if name.startswith("scale"):
        hundredths = int(value * 100)
        estimates = {hundredths / 100, (hundredths + 1) / 100, float(f"{value:.4g}")} - {0}
    for one in sorted(estimates | _usual_values(name, value)):
        trial = fit.with_values([*values[:at], one, *values[at + 1 :]])
        yield from _in_round_numbers(sample, refined(sample, trial, at + 1), at + 1)


def _in_whole_pixels(fit: BoxFit) -> list[BoxFit]:
    """List a box repair once for each way to round a resized or padded image to whole pixels.

    Pipelines differ in that rounding. A repair that involves none is listed alone.
    """
    if not (fit.frame.resize.whole_pixels or fit.frame.padding.before):
        return [fit]
    return [fit._replace(frame=fit.frame._replace(rounding=one)) for one in get_args(Rounding)]


def _exact_boxes(sample: PairSample, fit: BoxFit) -> int:
    """Count the boxes that have two decimals after a repair, and had more than three before it.

    Boxes that were rounded and then garbled get their decimals back from the exact repair alone.
    That tells apart frames within half a pixel of each other, which the IoUs often cannot.
    """
    after, before = fit.on(sample), sample.found
    is_round = np.isclose(after, after.round(2), rtol=0, atol=1e-8).all(axis=0)
    was_round = np.isclose(2 * before, (2 * before).round(3), rtol=0, atol=1e-8).all(axis=0)
    return len(np.unique(sample.detection[is_round & ~was_round]))


def may_be_bias(sample: PairSample, fit: BoxFit) -> bool:
    """Return whether the gain of a box repair could be just the detector's own steady error.

    That error, or bias, moves each edge by a fixed share of the box's side. A resize moves a box by
    where it lies in the image, however small the box is, so it must be clearly better than removing
    the bias. A misread layout can be that very bias, as a centre that is taken for a corner is, so
    it need only be as good.
    """
    hits = _pairs_on_objects(sample, fit)
    if not len(hits.truth):
        return True

    def sides(boxes: Float64s) -> Float64s:
        """Return the side that each edge of (4, n) xyxy boxes moves along: w, h, w and h."""
        return np.tile(boxes[2:] - boxes[:2], (2, 1))

    bias = np.median((hits.found - hits.true) / sides(hits.found), axis=1, keepdims=True)
    unbiased = credit(sample.best_ious(sample.found - bias * sides(sample.found)))
    repaired = credit(fit.ious(sample))
    if fit.mixup.changes_nothing:
        return not clearly_better(repaired, unbiased)
    return clearly_better(unbiased, repaired)
