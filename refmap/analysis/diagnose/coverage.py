"""Results for only some of the images, as against a detector that finds little."""

from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import numpy as np

from refmap.analysis.diagnose.evidence import FEWEST, LEAST_GAIN, SURE_AMONG_MANY
from refmap.analysis.diagnose.repair import Repair
from refmap.analysis.diagnose.sample import draw, iou
from refmap.analysis.diagnose.shifts import declared_images
from refmap.formats.readers.unjoined import counted
from refmap.kernel.dataset import Dataset, Flags, Float64s, Indices, subset, take
from refmap.spelling import option

TOUCH = 0.1  # the IoU at which a detection is aimed at an object


def missing_images(dataset: Dataset) -> Repair | None:
    """Report that the detector seems to have been run on only some images, or return ``None``.

    That is so if more images have no detection than its misses elsewhere account for, or if those
    images all lie at one end of the list. The repair scores only the images with detections.
    """
    size, detections = len(dataset.images), dataset.detections
    detected = np.bincount(detections.image, minlength=size) > 0
    # A detector that knows only some classes rightly leaves the images of the others empty.
    known = np.bincount(detections.label, minlength=len(dataset.classes)) > 0
    sought = known[dataset.truths.label] & ~dataset.truths.crowd
    objects = np.bincount(dataset.truths.image[sought], minlength=size)
    empty = ~detected[objects > 0]
    if empty.sum() < max(2, LEAST_GAIN * len(empty)) or empty.all():
        return None
    expected, odds = _empty_by_chance(
        replace(dataset, truths=take(dataset.truths, sought)), objects, empty
    )
    # Hard images lose all their objects at once, so a small excess is no evidence.
    beyond_chance = 2 * odds > SURE_AMONG_MANY**2 and empty.sum() > 2 * expected
    if not (beyond_chance or _in_one_stretch(empty)):
        return None
    annotated = np.bincount(dataset.truths.image, minlength=size) > 0
    kept = list(compress(dataset.images, detected))
    return Repair(
        cause="results-for-some-images",
        summary=(
            f"There are results for only some images: {np.sum(annotated & ~detected):,} of"
            f" {declared_images(dataset).sum():,} have objects but no detection."
        ),
        evidence=(
            f"The detector's misses on the other {counted(len(kept), 'image')} would leave about"
            f" {expected:,.0f} empty{'' if beyond_chance else ', and not all in a row'}."
        ),
        remedy=f"Run the detector on every image, or list its images in {option('image_set')}.",
        apply=lambda one: subset(one, kept, None),
        parameters={"images": kept},
        of_truth=True,
    )


def _empty_by_chance(dataset: Dataset, objects: Indices, empty: Flags) -> tuple[float, float]:
    """Estimate how many images chance leaves without detections, and the odds of skipped ones.

    In the model, the detector puts a box near each object with one probability, and adds stray
    boxes to an image with another. The model is fitted twice: to all images, and as if the empty
    ones may have been skipped. The log odds are those of the second fit against the first.
    ``objects`` counts each image's objects, and ``empty`` marks, among the images with objects,
    those without a detection.
    """
    sample = draw(dataset, by_score=False)
    overlap = iou(sample.found, sample.true)
    image, best = dataset.detections.image[sample.detection], sample.best_pairs(overlap)
    aimed = len(np.unique(sample.truth[best[overlap[best] >= TOUCH]]))
    strays = len(np.unique(image[best[overlap[best] < TOUCH]]))
    seen, unseen = objects[np.unique(image)], objects[objects > 0][empty]
    chances = 1 / (1 + np.exp(-np.linspace(-7, 7, 57)))
    aim, stray = chances[:, np.newaxis], chances[np.newaxis]

    def nothing(count: float) -> Float64s:
        """Return the probability that an image with ``count`` objects gets no detection."""
        chance: Float64s = (1 - aim) ** count * (1 - stray)
        return chance

    def over(counts: Indices, term: Callable[[float], Float64s]) -> Float64s:
        """Sum ``term`` over the images' counts of objects, computing it once for each count."""
        values, uses = np.unique(counts, return_counts=True)
        return np.tensordot(uses, [term(value) for value in values.tolist()], 1)

    found = aimed * np.log(aim) + (seen.sum() - aimed) * np.log(1 - aim)
    found = found + strays * np.log(stray) + (len(seen) - strays) * np.log(1 - stray)
    sampled, share = len(seen) / np.sum(~empty), empty.mean()
    ran_on_all = found + sampled * (
        unseen.sum() * np.log(1 - aim) + len(unseen) * np.log(1 - stray)
    )
    skipped = found - over(seen, lambda count: np.log1p(-nothing(count)))
    skipped += len(seen) * np.log(1 - share) + sampled * len(unseen) * np.log(share)
    expected = over(objects[objects > 0], nothing).flat[skipped.argmax()]
    return float(expected), float(skipped.max() - ran_on_all.max())


def _in_one_stretch(empty: Flags) -> bool:
    """Return whether the images without detections all lie at one end, as if a run was stopped.

    There must be more than a few images with detections, and more than a few without.
    """
    return bool(min(empty.sum(), (~empty).sum()) > FEWEST and np.count_nonzero(np.diff(empty)) <= 1)
