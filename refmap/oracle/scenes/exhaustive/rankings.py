"""Small scenes in which each detection is a clear hit or a clear miss, so only its rank matters."""

from collections.abc import Sequence
from itertools import product

from refmap.oracle.scenes.exhaustive.family import (
    Family,
    SmallScene,
    detection,
    ground_truth,
    score_orders,
)


def hit_lists(longest: int) -> Family:
    """Return every ranked list of hits and misses, with 0, 1 or 2 objects that are never found."""
    scenes = [
        _ranking(hits, objects=sum(hits) + not_found)
        for length in range(1, longest + 1)
        for hits in product((True, False), repeat=length)
        for not_found in range(3)
        if any(hits) or not_found
    ]
    return Family(f"every list of up to {longest} hits and misses", scenes)


def recalls(objects: int) -> Family:
    """Return every recall k/objects. These land on recall levels, whose last bits then decide."""
    scenes = [_ranking([True] * found, objects) for found in range(1, objects + 1)]
    return Family(f"every recall k/{objects}", scenes)


def late_hits(ranks: Sequence[int]) -> Family:
    """Return, for each rank from 1, one object that is found at that rank after misses alone."""
    scenes = [_ranking([False] * (rank - 1) + [True], objects=1) for rank in ranks]
    return Family("a hit on and just past each limit of max detections", scenes)


def two_images(longest: int, *, ties: bool = True) -> Family:
    """Return every list of hits and misses in two images, in every order of scores.

    Each image has one object, so a second hit in an image is a duplicate.
    """
    objects = [ground_truth(_slot(0), image_id=image) for image in (1, 2)]
    choices = list(product((1, 2), (_slot(0), _slot(1))))
    scenes = []
    for length in range(1, longest + 1):
        orders = score_orders(length, ties=ties)
        for chosen, ranks in product(product(choices, repeat=length), orders):
            detections = [
                detection(box, rank, image_id=image)
                for (image, box), rank in zip(chosen, ranks, strict=True)
            ]
            scenes.append(SmallScene(objects, detections))
    return Family(f"every order of up to {longest} hits and misses in two images", scenes)


def _ranking(hits: Sequence[bool], objects: int) -> SmallScene:
    """Return a scene whose detections, by falling score, are these hits and misses."""
    detections, found = [], 0
    for rank, hit in enumerate(hits):
        if hit:
            detections.append(detection(_slot(found), rank))
            found += 1
        else:
            detections.append(detection(_slot(objects), rank))  # the first slot with no object
    return SmallScene([ground_truth(_slot(n)) for n in range(objects)], detections)


def _slot(number: int) -> list[int]:
    """Return the box with this number, among boxes that do not touch each other."""
    row, column = divmod(number, 30)
    return [1 + 20 * column, 1 + 20 * row, 10, 10]
