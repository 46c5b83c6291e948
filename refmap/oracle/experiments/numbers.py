"""The numbers of a small scene that can be moved one at a time, and where a difference ends."""

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeAlias

from refmap.analysis.variants.fitting import boundary
from refmap.conventions import Protocol
from refmap.oracle.scenes.edits.boxes import MARGIN, ORDINARY_SIDES, longest
from refmap.oracle.scenes.edits.records import plain_scores
from refmap.oracle.scenes.overlaps import best_truths, is_movable, overlapping
from refmap.oracle.scenes.scene import (
    KEYS,
    NOUNS,
    Scene,
    box_area,
    extent,
    framed,
    moved,
    scaled,
    short,
)

Differs: TypeAlias = Callable[[Scene], bool | None]  # None if there is no answer to compare

FEW_BOXES, FAR_APART = 8, 30


class Quantity(NamedTuple):
    """One number of a scene, such as its lowest score, that an experiment can set.

    ``usual`` has ordinary values, at which a difference may be gone. ``scene_at`` makes the scene
    with the number set to another value.
    """

    name: str
    value: float
    usual: tuple[float, ...]
    scene_at: Callable[[float], Scene]
    digits: int | None = 6  # None for whole numbers
    shown: Callable[[float], str] = lambda value: f"{value:,.9g}"


def limits(scene: Scene, differs: Differs, protocol: Protocol) -> Iterator[str]:
    """Bisect each number of a scene to find where the evaluator starts to differ, and say so.

    The numbers are ids, scores, coordinates, sides, areas, IoUs and distances. It yields sentences
    such as "agrees where the image id is 255, and differs at 256".
    """
    quantities = [*_large_ids(scene), *_unusual_scores(scene)]
    if is_movable(scene):
        quantities += [*_unusual_positions(scene), *_unusual_sides(scene)]
        if scene.box_count() <= FEW_BOXES:
            quantities += [
                *_deciding_areas(scene),
                *_only_iou(scene, protocol),
                *_centre_distances(scene),
            ]
    for name, value, usual_values, scene_at, digits, shown in quantities:

        def is_odd(number: float, scene_at: Callable[[float], Scene] = scene_at) -> bool | None:
            """Return whether the evaluator differs with this number in the scene."""
            return differs(scene_at(number))

        gone = [usual for usual in usual_values if usual != value and is_odd(usual) is False]
        if gone and is_odd(value):
            ends = [boundary(is_odd, usual, value, digits) for usual in gone]
            if len(ends) == 2 and ends[0][1] == ends[1][1]:
                yield f"differs only where {name} is {shown(value)}"
                continue
            for usual, odd in ends:
                show = repr if shown(usual) == shown(odd) else shown
                yield f"agrees where {name} is {show(usual)}, and differs at {show(odd)}"


def _large_ids(scene: Scene) -> Iterator[Quantity]:
    """Yield a scene's largest image, class and annotation id as numbers to vary by bisection.

    Ids that start above 1 are shifted together. Otherwise the largest is varied alone, if a gap
    lies below it. That finds the id at which an evaluator's integer type or table ends.
    """

    def with_id(table: str, old: int, new: float) -> Scene:
        return scene.renumbered(table, {old: new})

    def shifted(table: str, ids: list[int], new: float) -> Scene:
        return scene.renumbered(table, {old: old + new - ids[-1] for old in ids})

    for table in (*KEYS, "annotations"):
        if not all(isinstance(row.get("id"), int) for row in scene.rows(table)):
            continue
        ids, noun = scene.ids(table), "annotation" if table == "annotations" else NOUNS[table]
        name = f"the {'largest ' * (len(ids) > 1)}{noun} id"
        if ids and ids[0] > 1:
            least = ids[-1] - ids[0] + 1
            yield Quantity(
                name, ids[-1], (least,), partial(shifted, table, ids), None, "{:,}".format
            )
        if len(ids) > 1 and ids[-1] > ids[-2] + 1 and ids[0] <= 1:
            alone = partial(with_id, table, ids[-1])
            yield Quantity(name, ids[-1], (ids[-2] + 1,), alone, None, "{:,}".format)


def _unusual_scores(scene: Scene) -> Iterator[Quantity]:
    """Yield a scene's lowest and highest score and their least gap as numbers to vary.

    Those that have an ordinary value are left out.
    """
    scores = sorted({found["score"] for found in scene.detections}, reverse=True)
    plain = plain_scores(len(scores))
    if scores == plain:
        return

    def rescored(new: list[float]) -> Scene:
        by_old = dict(zip(scores, new, strict=True))
        return scene.each("detections", lambda found: {**found, "score": by_old[found["score"]]})

    def with_gap(place: int, gap: float) -> Scene:
        more = scores[place + 1] + gap - scores[place]
        return rescored([score + more * (n <= place) for n, score in enumerate(scores)])

    alone = len(scores) == 1
    if scores[-1] < plain[-1]:
        name = "the score" if alone else "the lowest score"
        yield Quantity(name, scores[-1], (plain[-1],), lambda v: rescored([*plain[:-1], v]))
    if scores[0] > plain[0]:
        name = "the score" if alone else "the highest score"
        yield Quantity(name, scores[0], (plain[0],), lambda v: rescored([v, *plain[1:]]))
    gaps = [high - low for high, low in itertools.pairwise(scores)]
    if 0 < len(gaps) < FEW_BOXES and min(gaps) < 0.02:
        place = gaps.index(min(gaps))
        name = f"the gap above the score {scores[place + 1]:.6g}"
        yield Quantity(name, min(gaps), (0.05,), partial(with_gap, place), 1, "{:.2g}".format)


def _unusual_positions(scene: Scene) -> Iterator[Quantity]:
    """Yield a scene's extreme x and y as numbers to vary, if its boxes start at an unusual place.

    Setting one moves all the boxes together.
    """
    left, top, right, bottom = extent(scene)

    def shifted(axis: int, old: float, new: float) -> Scene:
        by = (0, new - old) if axis else (new - old, 0)
        return framed(scene.each_box(partial(moved, *by)))

    for axis, (start, end) in enumerate([(left, right), (top, bottom)]):
        if start < MARGIN:
            name = f"the least {'xy'[axis]}"
            yield Quantity(name, int(start), (MARGIN,), partial(shifted, axis, int(start)), None)
        elif start >= MARGIN + 1:
            near, name = int(end) - int(start) + MARGIN, f"the largest {'xy'[axis]}"
            yield Quantity(name, int(end), (near,), partial(shifted, axis, int(end)), None)


def _unusual_sides(scene: Scene) -> Iterator[Quantity]:
    """Yield a scene's largest width and height as numbers to vary, if they are tiny or huge."""
    left, top = (int(start) for start in extent(scene)[:2])

    def stretched(axis: int, side: float) -> Scene:
        """Stretch the scene along one axis until its longest box has this side."""
        by = side / longest(scene, axis)
        at_origin = scene.each_box(partial(moved, -left, -top))
        larger = at_origin.each_box(partial(scaled, *((1, by) if axis else (by, 1))))
        return framed(larger.each_box(partial(moved, left, top)))

    def shown(axis: int, side: float) -> str:
        boxes = (at := stretched(axis, side)).truths + at.detections
        return f"{side:,.9g} (area {max(map(box_area, boxes)):,.7g})"

    for axis, noun in enumerate(["width", "height"]):
        side = longest(scene, axis)
        if side and not ORDINARY_SIDES[0] <= side <= ORDINARY_SIDES[1]:
            name, at = f"the largest {noun}", partial(stretched, axis)
            yield Quantity(name, side, (16.0,), at, 5, partial(shown, axis))


def _deciding_areas(scene: Scene) -> Iterator[Quantity]:
    """Yield the areas that decide an area range as numbers to vary.

    They are each object's stated area, and the box area of each detection that meets no object.
    """

    def with_area(row: int, area: float) -> Scene:
        return scene.with_row("annotations", row, {**scene.truths[row], "area": area})

    def with_size(row: int, area: float) -> Scene:
        x, y, _, h = scene.detections[row]["bbox"]
        box = [x, y, short(area / h), h]
        return scene.with_row("detections", row, {**scene.detections[row], "bbox": box})

    for row, truth in enumerate(scene.truths):
        if "area" in truth:
            area, name = float(truth["area"]), f"the stated area of ground-truth box {row + 1}"
            near = (area - 2 if area > 2 else area, area + 2)
            yield Quantity(name, area, near, partial(with_area, row), 8)
    met = best_truths(scene) or {}
    for row, found in enumerate(scene.detections):
        if (area := box_area(found)) > 2 and row not in met:
            name = f"the area of detection {row + 1}"
            yield Quantity(name, float(area), (area - 2, area + 2), partial(with_size, row), 8)


def _centre_distances(scene: Scene) -> Iterator[Quantity]:
    """Yield each large distance between a detection's centre and its object's as a number to vary.

    An evaluator that looks for pairs in a grid or by a sweep may lose distant ones.
    """

    def slid(row: int, axis: int, by: float, distance: float) -> Scene:
        shift = math.copysign(distance, by) - by
        found = moved(shift * (axis == 0), shift * axis, scene.detections[row])
        return scene.with_row("detections", row, found)

    for (row, truth), axis in itertools.product((best_truths(scene) or {}).items(), (0, 1)):
        a, b = scene.detections[row]["bbox"], scene.truths[truth]["bbox"]
        by = a[axis] + a[axis + 2] / 2 - b[axis] - b[axis + 2] / 2
        if abs(by) > FAR_APART:
            name = f"the distance in {'xy'[axis]} from detection {row + 1}'s centre to its object's"
            yield Quantity(name, abs(by), (0.0,), partial(slid, row, axis, by), 3)


def _only_iou(scene: Scene, protocol: Protocol) -> Iterator[Quantity]:
    """Yield the IoU as a number to vary, if a scene has just one overlapping pair of boxes.

    It is set by making the detection a part of the object.
    """
    if protocol.shape != "box" or len(scene.truths) != 1 or scene.truths[0].get("iscrowd"):
        return
    pairs, extra = overlapping(scene, protocol), int(protocol.pixel_inclusive)
    if len(pairs.overlap) != 1 or pairs.overlap[0] >= 1:
        return
    row, now, (x, y, w, h) = (
        int(pairs.detection[0]),
        float(pairs.overlap[0]),
        scene.truths[0]["bbox"],
    )

    def with_overlap(iou: float) -> Scene:
        box = [x, y, (w + extra) * iou - extra, h]
        return scene.with_row("detections", row, {**scene.detections[row], "bbox": box})

    near = (max(round(now - 0.03, 2), 1e-3), min(round(now + 0.03, 2), 1))
    name = "the IoU, with the +1," if extra else "the IoU"
    yield Quantity(name, now, near, with_overlap, 11, "{:.12g}".format)
