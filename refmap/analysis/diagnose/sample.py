"""A few detections, each paired with every object of its image, so that a trial costs little.

Arrays of boxes here have the shape (4, n), with one row each for x1, y1, x2 and y2.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.formats.joining.numbering import COINCIDING_IOU, paired_iou, pairs_in_images
from refmap.kernel.dataset import Boxes, Dataset, Detections, Flags, Float64s, Indices, take
from refmap.steps.frame import xyxy

PAIRS = 24_000  # in a sample, roughly
FEWEST_IMAGES = 8  # in a sample, even where that is more pairs


class PairSample(NamedTuple):
    """One column for each pair of a detection and a ground-truth box, whatever their classes."""

    found: Float64s  # the detection's box as read
    true: Float64s  # the ground-truth box
    size: Float64s  # the image's width and height, or NaN
    detection: Indices  # the detection's row in the dataset; its pairs are adjacent
    truth: Indices  # the ground-truth box's row in the dataset
    place: Indices  # the ground-truth box's number within the sample
    half: Flags  # splits the images in two, or the objects if the images are very few

    def at(self, pairs: Indices | Flags) -> "PairSample":
        """Keep only these pairs of a detection and an object, and renumber the objects."""
        part = PairSample._make(column[..., pairs] for column in self)
        return part._replace(place=np.unique(part.place, return_inverse=True)[1])

    def best_pairs(self, values: Float64s) -> Indices:
        """Return for each detection the index of its pair with the highest of these values.

        With IoUs as the values, that is the object that the detection overlaps most.
        """
        order = np.lexsort([-values, self.detection])
        firsts: Indices = order[np.diff(self.detection[order], prepend=-1) != 0]
        return firsts

    def best_ious(self, found: Float64s) -> Float64s:
        """Return each object's highest IoU if the detections had the boxes ``found``."""
        best = np.zeros(self.place.max(initial=-1) + 1)
        np.maximum.at(best, self.place, iou(found, self.true))
        return best


def xyxy_rows(boxes: Boxes) -> Float64s:
    """Return a table's boxes with the shape (4, n): one row each for x1, y1, x2 and y2."""
    return np.ascontiguousarray(xyxy(boxes).T)


def iou(a: Float64s, b: Float64s) -> Float64s:
    """Return the IoU of each xyxy box in a (4, n) array with that in the same column of another."""
    return paired_iou(a.T, b.T)


def is_hit(ious: Float64s) -> Flags:
    """Mark the IoUs that are high enough to say that a detection lies on an object."""
    return ious >= COINCIDING_IOU


def credit(ious: Float64s) -> Float64s:
    """Return each IoU, or 0 if it is too low for the detection to lie on the object.

    Repairs are compared by this score, so that slight overlaps by chance earn nothing.
    """
    return np.where(is_hit(ious), ious, 0)


def image_sizes(dataset: Dataset) -> Float64s:
    """Return the images' widths and heights as two rows, with NaN where they are not known."""
    if dataset.image_sizes is None or not dataset.in_pixels:
        return np.full((2, len(dataset.images)), np.nan)
    return np.asarray(dataset.image_sizes, dtype=np.float64).reshape(-1, 2).T


def most_confident(detections: Detections, wanted: Indices) -> Indices:
    """Return the rows of each image's highest-scored detections, as many as ``wanted`` gives it."""
    rows = np.flatnonzero(wanted[detections.image] > 0)
    rows = rows[np.lexsort([-detections.score[rows], detections.image[rows]])]
    image = detections.image[rows]
    rank = np.arange(len(rows)) - np.searchsorted(image, image)
    kept: Indices = rows[rank < wanted[image]]
    return kept


def halves(image: Indices, within: Indices) -> Flags:
    """Split rows into two halves, to fit a repair on one and try it on the other.

    Rows of one image stay together. With very few images, the parity of ``within`` decides.
    """
    images, place = np.unique(image, return_inverse=True)
    half: Flags = (place if 2 * len(images) >= FEWEST_IMAGES else within) % 2 == 0
    return half


def draw(
    dataset: Dataset, *, pairs: int = PAIRS, decoy: bool = False, by_score: bool = True
) -> PairSample:
    """Pair the most confident detections of some images with the objects of those images.

    With ``decoy``, the objects are paired with another image's detections instead, which shows what
    chance alone would match. Without ``by_score``, the detections are picked at random.
    """
    truths, detections, rng = dataset.truths, dataset.detections, np.random.default_rng(0)
    objects = np.bincount(truths.image, minlength=len(dataset.images))
    found = np.bincount(detections.image, minlength=len(dataset.images))
    images = rng.permutation(np.flatnonzero((objects > 0) & (found > 0)))
    # A crowded image gives no more than its share of the pairs, unless that is very few detections.
    share = np.maximum(pairs // FEWEST_IMAGES // np.maximum(objects, 1), FEWEST_IMAGES)
    wanted = np.minimum(np.minimum(found, share), 2 * objects + 3)
    enough = np.searchsorted(np.cumsum((wanted * objects)[images]), pairs)
    images = images[: max(int(enough), FEWEST_IMAGES)]
    paired_with = np.full(len(dataset.images), -1)
    paired_with[images] = np.roll(images, 1) if decoy else images

    ranked = detections if by_score else replace(detections, score=rng.random(len(detections)))
    rows = most_confident(ranked, np.where(paired_with >= 0, wanted, 0))
    own = detections.image[rows]
    each, truth = pairs_in_images(paired_with[own], truths.image)
    true = xyxy_rows(take(truths, truth))
    if decoy and len(images) == 1:  # there is no other image, so this one is turned over
        true = np.tile(true[:2].min(axis=1) + true[2:].max(axis=1), 2)[:, None] - true[[2, 3, 0, 1]]
    place = np.unique(truth, return_inverse=True)[1]
    return PairSample(
        found=xyxy_rows(take(detections, rows[each])),
        true=true,
        size=image_sizes(dataset)[:, own[each]],
        detection=rows[each],
        truth=truth,
        place=place,
        half=halves(truths.image[truth], place),
    )


def own_and_decoy_ious(dataset: Dataset) -> tuple[Float64s, Float64s]:
    """Return sampled objects' best IoUs with their own image's detections, and with another's."""
    own, decoy = draw(dataset), draw(dataset, decoy=True)
    return own.best_ious(own.found), decoy.best_ious(decoy.found)
