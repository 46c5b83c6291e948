"""A family of small scenes, and the records that its scenes are made of."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

from refmap.oracle.scenes.scene import Record


class SmallScene(NamedTuple):
    """The annotations and the results of one class, in images 1 and 2.

    The records have no ``category_id`` and no ``id``. They get those when they are packed.
    """

    objects: list[Record]
    detections: list[Record]


class Family(NamedTuple):
    """All the scenes of one kind."""

    bounds: str  # which scenes these are, in words
    scenes: list[SmallScene]
    are_pairs: bool = False  # each scene is one object to find and one detection, in image 1
    image_size: tuple[int, int] = (640, 640)  # height and width


def ground_truth(bbox: Sequence[float], **fields: Any) -> Record:
    """Return the annotation of an ``xywh`` box in image 1. ``fields`` add or replace keys."""
    area = bbox[2] * bbox[3]
    return {"image_id": 1, "bbox": list(bbox), "area": area, "iscrowd": 0, "difficult": 0, **fields}


def detection(bbox: Sequence[float], rank: int = 0, **fields: Any) -> Record:
    """Return the result for an ``xywh`` box in image 1, with the score of a rank."""
    return {"image_id": 1, "bbox": list(bbox), "score": score_at(rank), **fields}


def score_at(rank: int) -> float:
    """Return a score that falls as the rank rises from 0. It is exact in float32."""
    return (2000 - rank) / 2048


def score_orders(count: int, *, ties: bool) -> Iterator[tuple[int, ...]]:
    """Yield every order of the scores of ``count`` detections, as the rank of each.

    >>> list(score_orders(2, ties=True))
    [(0, 0), (0, 1), (1, 0)]
    """
    for ranks in product(range(count), repeat=count):
        distinct = len(set(ranks))
        has_no_gap = set(ranks) == set(range(distinct))
        if has_no_gap and (ties or distinct == count):
            yield ranks
