"""A few detections, each beside every truth of its image, so that a trial costs little."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from refmap.kernel.dataset import Boxes, Dataset, Detections, Doubles, Flags, Indices, take

PAIRS = 24_000
FEWEST_IMAGES, FEWEST_DETECTIONS = 8, 6  # even where that is more pairs
PAIRS_AN_IMAGE = 2_500
HIT = 0.5  # the IoU at which two boxes coincide
SURE = 2.5  # standard errors
FEWEST_OBJECTS = 7  # so many gained, and none lost, are just sure


class PairSample(NamedTuple):
    """One column for each pair of a detection and a truth, whatever their classes."""

    found: Doubles  # the detection's corners as read
    true: Doubles  # the truth's corners
    size: Doubles  # the image's width and height, or NaN
    detection: Indices  # its row in the dataset; a detection's pairs are adjacent
    truth: Indices
    cost: Indices  # low for the confident detections of images with few objects
    half: Flags  # splits the images in two, or the objects if the images are very few

    def at(self, pairs: Indices | Flags) -> "PairSample":
        return PairSample._make(column[..., pairs] for column in self)

    def best(self, values: Doubles) -> Indices:
        """For each detection, its pair of highest value."""
        starts = np.flatnonzero(np.diff(self.detection, prepend=-1))
        highest = np.repeat(np.fmax.reduceat(values, starts), np.diff(starts, append=len(values)))
        tops = np.flatnonzero(values == highest)
        firsts: Indices = tops[np.diff(self.detection[tops], prepend=-1) != 0]
        return firsts

    def by_truth(self, corners: Doubles) -> Doubles:
        """For each truth, the best IoU that these boxes of the detections reach."""
        truths, place = np.unique(self.truth, return_inverse=True)
        best = np.zeros(len(truths))
        np.maximum.at(best, place, iou(corners, self.true))
        return best

    def cheapest(self, pairs: int, detections: int) -> "PairSample":
        """About this many pairs, of at least this many detections."""
        if len(self.cost) <= pairs:
            return self
        each = np.sort(self.cost[np.diff(self.detection, prepend=-1) != 0])
        limit = max(np.sort(self.cost)[pairs], each[:detections][-1])
        return self.at(self.cost <= limit)


def corners_of(boxes: Boxes) -> Doubles:
    """One row each for x1, y1, x2 and y2."""
    near, far = boxes.box.T[:2], boxes.box.T[2:]
    return np.vstack([near, far if boxes.form == "corners" else near + far])


def image_sizes(dataset: Dataset) -> Doubles:
    """Widths and heights as two rows, NaN where unknown."""
    if dataset.image_sizes is None or not dataset.in_pixels:
        return np.full((2, len(dataset.images)), np.nan)
    return np.asarray(dataset.image_sizes, dtype=np.float64).reshape(-1, 2).T


def most_confident(detections: Detections, wanted: Indices) -> tuple[Indices, Indices]:
    """The rows of as many detections as are wanted of each image, and their places there."""
    rows = np.flatnonzero(wanted[detections.image] > 0)
    rows = rows[np.lexsort([-detections.score[rows], detections.image[rows]])]
    image = detections.image[rows]
    place = np.arange(len(rows)) - np.searchsorted(image, image)
    return rows[place < wanted[image]], place[place < wanted[image]]


def draw(
    dataset: Dataset, *, pairs: int = PAIRS, decoy: bool = False, by_score: bool = True
) -> PairSample:
    """The most confident detections of some images, or with ``by_score`` off, any of them.

    With ``decoy`` each image's detections meet the truths of another, which shows what chance
    alone would match.
    """
    truths, detections, rng = dataset.truths, dataset.detections, np.random.default_rng(0)
    objects = np.bincount(truths.image, minlength=len(dataset.images))
    found = np.bincount(detections.image, minlength=len(dataset.images))
    images = rng.permutation(np.flatnonzero((objects > 0) & (found > 0)))
    wanted = np.maximum(PAIRS_AN_IMAGE // np.maximum(objects, 1), FEWEST_DETECTIONS)
    wanted = np.minimum(np.minimum(wanted, found), objects * (2 if by_score else 4) + 3)
    enough = np.searchsorted(np.cumsum((wanted * objects)[images]), pairs)
    images = images[: max(int(enough), FEWEST_IMAGES)]
    turn = np.full(len(dataset.images), -1)
    turn[images] = np.arange(len(images))

    ranked = detections if by_score else replace(detections, score=rng.random(len(detections)))
    rows, place = most_confident(ranked, wanted * (turn >= 0))
    own = detections.image[rows]
    met = np.roll(images, 1)[turn[own]] if decoy else own
    known = np.flatnonzero(turn[truths.image] >= 0)
    known = known[np.argsort(truths.image[known], kind="stable")]
    count = objects[met]
    each = np.repeat(np.arange(len(rows)), count)
    nth = np.arange(len(each)) - np.repeat(np.cumsum(count) - count, count)
    truth = np.searchsorted(truths.image[known], met)[each] + nth
    true = corners_of(take(truths, known))
    if decoy and len(images) == 1:  # there is no other image, so this one is turned over
        true = np.tile(true[:2].min(axis=1) + true[2:].max(axis=1), 2)[:, None] - true[[2, 3, 0, 1]]
    return PairSample(
        found=corners_of(take(detections, rows))[:, each],
        true=true[:, truth],
        size=image_sizes(dataset)[:, own[each]],
        detection=rows[each],
        truth=known[truth],
        cost=((place + 1) * (count + 3 * (place >= count)) * len(images) + turn[own])[each],
        half=(turn[met][each] if len(images) >= 4 else truth) % 2 == 0,
    )


def iou(a: Doubles, b: Doubles) -> Doubles:
    """Of corner boxes in columns. It is 0 where a box has a negative or an unknown size."""
    width, height = np.fmax(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0)
    shared = width * height
    union = (a[2] - a[0]) * (a[3] - a[1]) + (b[2] - b[0]) * (b[3] - b[1]) - shared
    ratio: Doubles = np.divide(shared, union, out=np.zeros_like(shared), where=shared > 0)
    return ratio


def credit(overlaps: Doubles) -> Doubles:
    """1 for a coincidence, and up to 1 more for its tightness."""
    return np.where(overlaps >= HIT, overlaps / HIT, 0)


def lead(ours: Doubles | Flags, theirs: Doubles | Flags) -> float:
    """By how many standard errors one set of paired values exceeds another."""
    change = ours.astype(np.float64) - theirs
    return float(change.sum() / np.sqrt(np.square(change).sum())) if change.any() else 0.0


def beats_chance(own: Doubles, decoy: Doubles) -> bool:
    """Whether truths are met better by their own image's detections than by another's."""
    return lead(credit(own), credit(decoy)) >= SURE
