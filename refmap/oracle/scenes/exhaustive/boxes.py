"""Small scenes that decide overlaps, matches and area ranges."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product
from typing import TypeVar

from refmap.conventions import SizeRange
from refmap.oracle.scenes.exhaustive.family import (
    Family,
    SmallScene,
    detection,
    ground_truth,
    score_orders,
)
from refmap.oracle.scenes.scene import Record

Item = TypeVar("Item")
Span = tuple[int, int]  # the start and the end of a box along one axis
FLAG_FIELDS: dict[str, Record] = {
    "plain": {},
    "crowd": {"iscrowd": 1},
    "difficult": {"difficult": 1},
}
CELL_WIDTH, CELL_HEIGHT = 24, 32  # to COCO, one cell is small and two are medium
LAST_HIT = [1, 101, 32, 32]  # below the row of cells, and both small and medium


def grid_pairs(side: int) -> Family:
    """Return every object with every detection, among the boxes on a square grid of pixels."""
    spans = list(combinations(range(1, side + 2), 2))
    grid = [(x1, y1, x2 - x1, y2 - y1) for (x1, x2), (y1, y2) in product(spans, spans)]
    scenes = [SmallScene([ground_truth(a)], [detection(b)]) for a, b in product(grid, grid)]
    return Family(f"every pair of boxes on a {side} x {side} grid", scenes, are_pairs=True)


def nested_pairs(longest: int, *, pixel_inclusive: bool) -> Family:
    """Return a pair of boxes for every IoU p/q with q up to ``longest``, and for each percent."""
    extra = 1 if pixel_inclusive else 0

    def box(length: int) -> list[int]:
        return [1, 1, 2 * length - extra, 4 - extra]

    scenes = [
        SmallScene([ground_truth(box(q))], [detection(box(p))])
        for q in [*range(1, longest + 1), 100]
        for p in range(1, q + 1)
    ]
    return Family(f"every IoU p/q with q up to {longest} or 100", scenes, are_pairs=True)


def matchings(
    cells: int,
    most_objects: int,
    most_detections: int,
    flags: Sequence[str],
    *,
    ties: bool = True,
    pixel_inclusive: bool = False,
    areas: Sequence[float] = (),
) -> Family:
    """Return every scene of a few objects and detections on one row of cells, up to mirroring.

    A box covers one cell or several adjacent ones. Each object is plain or has one of the
    ``flags``, and it has the area of its box or, if there are ``areas``, each of those. Objects
    and detections come in every order, and the detections with every order of scores.

    A false positive that ranks last changes no metric, so it could not be told from an ignored
    detection. Each scene that has a pair to match therefore ends with a hit on one more object.
    """
    extra = 1 if pixel_inclusive else 0
    spans = list(combinations(range(cells + 1), 2))
    kinds = [FLAG_FIELDS[flag] for flag in ("plain", *flags)]
    if areas:
        kinds = [{**kind, "area": area} for kind in kinds for area in areas]

    def box(span: Span) -> list[int]:
        start, end = span
        return [1 + start * CELL_WIDTH, 1, (end - start) * CELL_WIDTH - extra, CELL_HEIGHT - extra]

    scenes = []
    for own, found in product(_lists(spans, most_objects), _lists(spans, most_detections)):
        row = [*own, *found]
        if not row or row > [(cells - end, cells - start) for start, end in row]:
            continue  # it is empty, or its mirror image stands for it
        orders = score_orders(len(found), ties=ties)
        for fields, ranks in product(product(kinds, repeat=len(own)), orders):
            objects = [ground_truth(box(s), **f) for s, f in zip(own, fields, strict=True)]
            detections = [detection(box(s), rank) for s, rank in zip(found, ranks, strict=True)]
            if objects and detections:
                objects.append(ground_truth(LAST_HIT))
                detections.append(detection(LAST_HIT, rank=most_detections))
            scenes.append(SmallScene(objects, detections))

    described = f" ({' or '.join(['plain', *flags])})" if flags else ""
    bounds = (
        f"up to {most_objects} objects{described} and {most_detections} detections on a row of"
        f" {cells} cells, in every order of {'scores, ties included' if ties else 'unequal scores'}"
    )
    return Family(bounds + (f", with {len(areas)} annotated areas" if areas else ""), scenes)


def areas_at_the_ends(ranges: Sequence[SizeRange]) -> list[float]:
    """Return an area near 0, and the areas on and beside each end of the ranges that boxes reach.

    >>> areas_at_the_ends([SizeRange("s", 0, 1024), SizeRange("l", 1024, 1e10)])
    [0.5, 1023, 1024, 1025]
    """
    ends = {end for each in ranges for end in (each.low, each.high) if 1 < end < 1e6}
    return sorted({0.5, *(end + step for end in ends for step in (-1, 0, 1))})


def area_pairs(areas: Sequence[float], *, annotated: bool = True) -> Family:
    """Return, for every two areas, an object of one that is found after a miss of the other.

    With ``annotated``, each object also comes with a box from the other end of the list of areas,
    which shows whether the evaluator reads the annotated area or measures the box.
    """
    scenes = []
    for (area, opposite), miss_area in product(zip(areas, areas[::-1], strict=True), areas):
        miss = detection([1, 41, miss_area / 32, 32], rank=0)
        for box_area in dict.fromkeys([area, opposite] if annotated else [area]):
            box = [1, 1, box_area / 32, 32]
            scenes.append(SmallScene([ground_truth(box, area=area)], [miss, detection(box, 1)]))
    bounds = "an object and a false positive of every area on and beside the ends of the ranges"
    return Family(bounds, scenes, image_size=(640, max(640, int(max(areas) / 32) + 2)))


def _lists(items: Sequence[Item], longest: int) -> Iterator[tuple[Item, ...]]:
    """Yield every list of at most ``longest`` of the items, with repeats."""
    for length in range(longest + 1):
        yield from product(items, repeat=length)
