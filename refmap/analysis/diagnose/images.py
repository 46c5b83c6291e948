"""Detections under the wrong image ids, for other images, or for only some."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from refmap.analysis.diagnose.readings import corners_of
from refmap.analysis.diagnose.repair import NOWHERE, Repair, renumbered, whole_number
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
from refmap.formats.readers.unjoined import counted, some
from refmap.kernel.dataset import Dataset, Doubles, Flags, Indices, group, subset, take

TRIED_IMAGES, VOTING_IMAGES = 80, 24
TOUCH = 0.1  # the IoU at which a detection is aimed at an object
LEAST_GAIN = 0.03


class Shift(NamedTuple):
    """For each image as read, the truth's image that is meant, or ``NOWHERE``."""

    meant: Indices
    words: str


def linked(dataset: Dataset) -> bool:
    """Whether the detections fit their own images better than they fit others."""
    own, decoy = draw(dataset), draw(dataset, decoy=True)
    return beats_chance(own.by_truth(own.found), decoy.by_truth(decoy.found))


def shift_repair(dataset: Dataset, *, vote: bool) -> Repair | None:
    """The shift of the image ids that puts most detections on objects, in each half of them."""
    few = _few(dataset)
    shifts = [Shift(np.arange(len(dataset.images)), ""), *_shifts(dataset, few, vote)]
    before, *others = (_overlaps(few, shift) for shift in shifts)
    if not others:
        return None
    best = max(range(len(others)), key=lambda at: credit(others[at]).sum())
    after, half = others[best], np.unique(few.detections.image, return_inverse=True)[1] % 2 == 0
    leads = [lead(credit(after[rows]), credit(before[rows])) for rows in (half, ~half)]
    if lead(credit(after), credit(before)) < SURE + 0.5 or min(leads) < SURE / 2:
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

    ranked = sorted(_shifts(dataset, few, vote=False), key=lambda shift: -support(shift))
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
        apply=lambda one: renumbered(one, "image", shift.meant),
        least_gain=LEAST_GAIN,
    )


def _declared(dataset: Dataset) -> Flags:
    return np.array([name not in dataset.undeclared_images for name in dataset.images], dtype=bool)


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


def _shifts(dataset: Dataset, few: Dataset, vote: bool) -> Iterator[Shift]:
    declared = _declared(dataset)
    listed, place = np.flatnonzero(declared), np.cumsum(declared) - 1
    if len(listed) < 2 or not len(few.detections):
        return
    votes = list(_coinciding_images(few)) if vote else []

    def commonest(gaps: Iterator[int]) -> list[int]:
        return [gap for gap, count in Counter(gaps).most_common(2) if count > 2]

    numbers = [whole_number(name) for name in dataset.images]
    seen = set()
    if None not in numbers:
        ids = np.array(numbers, dtype=np.int64)
        by_id = listed[np.argsort(ids[listed])]
        found = ids[np.unique(dataset.detections.image)]
        ends = [int(ids[by_id[0]] - found.min()), int(ids[by_id[-1]] - found.max())]
        voted = commonest(int(ids[b] - ids[a]) for a, b in votes)
        for gap in dict.fromkeys([1, -1, *ends, *voted, 2, -2]):
            near = by_id[np.searchsorted(ids[by_id], ids + gap) % len(by_id)]
            meant = np.where(ids[near] == ids + gap, near, NOWHERE)
            seen.add(meant.tobytes())
            yield Shift(meant, f"image ids are {abs(gap):,} too {'low' if gap > 0 else 'high'}")
        for first in 0, 1:
            within = (ids >= first) & (ids - first < len(by_id))
            meant = np.where(within, by_id[(ids - first) % len(by_id)], NOWHERE)
            if meant.tobytes() not in seen:
                yield Shift(meant, f"image ids are positions in the image list, from {first}")
    half = len(listed) // 2
    voted = commonest(int(place[b] - place[a] + half) % len(listed) - half for a, b in votes)
    for gap in dict.fromkeys([1, -1, *voted]):
        meant = np.where(declared, listed[(place + gap) % len(listed)], NOWHERE)
        way = f"{counted(abs(gap), 'place')} {'later' if gap > 0 else 'earlier'}"
        yield Shift(meant, f"image ids name the wrong images: each belongs {way} in the list")


def _coinciding_images(few: Dataset) -> Iterator[tuple[int, int]]:
    """Some images of the detections, each with the images whose objects they fit best."""
    true, found = corners_of(few.truths), corners_of(few.detections)
    for image in np.unique(few.detections.image)[:VOTING_IMAGES].tolist():
        support = np.zeros(len(few.images))
        for box in found[:, few.detections.image == image].T[:3]:
            overlap, best = iou(box[:, np.newaxis], true), np.zeros(len(few.images))
            np.maximum.at(best, few.truths.image[overlap >= HIT], overlap[overlap >= HIT])
            support += best**3
        yield from ((image, at) for at in np.argsort(-support)[:2].tolist() if support[at])


def unknown_images(dataset: Dataset) -> Repair | None:
    """Detections on images that the truth lacks, which `evaluate` refuses."""
    declared, detected = _declared(dataset), np.unique(dataset.detections.image)
    unknown = [dataset.images[at] for at in detected[~declared[detected]]]
    if not unknown:
        return None
    meant = np.where(declared, np.arange(len(declared)), NOWHERE)
    every = len(unknown) == len(detected)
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


def unrelated(dataset: Dataset) -> Repair:
    """What can be said where nothing ties the detections to their images."""
    own, decoy = (draw(dataset, decoy=one) for one in (False, True))
    met, by_chance = (int(np.sum(one.by_truth(one.found) >= HIT)) for one in (own, decoy))
    return Repair(
        cause="results-for-another-split",
        summary=(
            "The detections have nothing to do with their images: they are for another split,"
            " or from an untrained model, or garbled in a way that was not searched."
        ),
        evidence=(
            f"Of {counted(len(np.unique(own.truth)), 'object')}, {met:,} have a detection of"
            f" their own image on them, and {by_chance:,} one of an image drawn at random."
        ),
        remedy="Check that both files are of one split, and that the model's weights were loaded.",
    )


def missing_images(dataset: Dataset) -> Repair | None:
    """More images without any detection than the detector's misses elsewhere account for."""
    size, detections = len(dataset.images), dataset.detections
    detected = np.bincount(detections.image, minlength=size) > 0
    # A detector that knows only some classes rightly leaves the images of the others empty.
    known = np.bincount(detections.label, minlength=len(dataset.classes)) > 0
    sought = known[dataset.truths.label] & ~dataset.truths.crowd
    objects = np.bincount(dataset.truths.image[sought], minlength=size)
    empty = ~detected[objects > 0]
    if empty.sum() < max(2, LEAST_GAIN * len(empty)) or empty.all():
        return None
    chance = _chance_of_nothing(replace(dataset, truths=take(dataset.truths, sought)), objects)
    # Each empty image stands for chance / (1 - chance) that the detector left so.
    expected = float(np.sum((chance / (1 - chance))[~empty]))
    expected = min(expected, float(chance.sum()))
    beyond_chance = empty.sum() > 1.5 * expected + 4 * np.sqrt(expected) + 1
    if not (beyond_chance or _in_one_stretch(empty)):
        return None
    annotated = np.bincount(dataset.truths.image, minlength=size) > 0
    kept = list(compress(dataset.images, detected))
    return Repair(
        cause="results-for-some-images",
        summary=(
            f"There are results for only some images: {np.sum(annotated & ~detected):,} of"
            f" {_declared(dataset).sum():,} have objects but no detection."
        ),
        evidence=(
            f"The detector's misses on the other {counted(len(kept), 'image')} would leave about"
            f" {expected:,.0f} empty{'' if beyond_chance else ', and not all in a row'}."
        ),
        remedy="Run the detector on every image, or list those that it ran on in --image-set.",
        apply=lambda one: subset(one, kept, None),
        parameters={"images": kept},
        least_gain=LEAST_GAIN,
        of_truth=True,
    )


def _chance_of_nothing(dataset: Dataset, objects: Indices) -> Doubles:
    """For each image with objects, the chance of no detection from a detector that ran on it.

    It aims at each object with one probability, and adds strays at one rate. Both are fitted to
    the images with detections, allowing for the empty ones that go with them.
    """
    sample = draw(dataset, by_score=False)
    overlap = iou(sample.found, sample.true)
    image = dataset.detections.image[sample.detection]
    aimed = sample.best(overlap)
    strays = len(np.unique(image[aimed[overlap[aimed] < TOUCH]]))
    touched = len(np.unique(sample.truth[overlap >= TOUCH]))
    counts = objects[np.unique(image)]
    rate = stray = 0.5
    for _ in range(200):
        stands_for = 1 / np.maximum(1 - (1 - rate) ** counts * (1 - stray), 1e-6)
        rate = touched / (np.sum(counts * stands_for) + 1)
        stray = strays / (np.sum(stands_for) + 1)
    chance: Doubles = np.minimum((1 - rate) ** objects[objects > 0] * (1 - stray), 1 - 1e-6)
    return chance


def _in_one_stretch(empty: Flags) -> bool:
    """Whether the run stopped early or began late, which chance does not imitate."""
    return min(empty.sum(), (~empty).sum()) >= 8 and np.count_nonzero(np.diff(empty)) <= 1
