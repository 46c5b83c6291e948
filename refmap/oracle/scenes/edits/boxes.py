"""Edits of the boxes of a scene: their places, sizes and digits, and the images around them."""

import math
from functools import partial

from refmap.oracle.scenes.overlaps import best_truths
from refmap.oracle.scenes.scene import (
    IMAGE_SIDES,
    Record,
    Scene,
    box_area,
    extent,
    framed,
    moved,
    scaled,
    with_box,
)

MARGIN, IMAGE_SIDE = 10, 640
ORDINARY_SIDES = 4, 160  # the area of such a box still fits in 15 bits


def longest(scene: Scene, axis: int) -> float:
    """Return the largest width of any box in the scene, or with ``axis`` 1 the largest height.

    It is 0 for a scene without boxes.
    """
    boxes = scene.truths + scene.detections
    return float(max((box["bbox"][axis + 2] for box in boxes), default=0))


def with_box_areas(scene: Scene) -> Scene:
    """Return the scene with each annotation's stated area replaced by the area of its box."""
    return scene.each("annotations", lambda truth: {**truth, "area": box_area(truth)})


def with_sides(scene: Scene) -> Scene:
    """Return the scene with each width or height of 0 replaced by an ordinary one."""
    return scene.each_box(
        lambda box: with_box(box, [*box["bbox"][:2], *(side or 10 for side in box["bbox"][2:])])
    )


def at_the_margin(axes: tuple[int, ...], scene: Scene) -> Scene:
    """Return the scene moved along these axes, so that its boxes begin just inside the image."""
    across, down = (MARGIN - math.floor(extent(scene)[n]) if n in axes else 0 for n in (0, 1))
    if across == down == 0:
        return scene
    return framed(scene.each_box(partial(moved, across, down)), IMAGE_SIDE)


def without_negatives(scene: Scene) -> Scene:
    """Return the scene moved into the image, if any of its coordinates is negative."""
    return at_the_margin((0, 1), scene) if min(extent(scene)[:2]) < 0 else scene


def enlarged(scene: Scene) -> Scene:
    """Enlarge a scene's images, if any box reaches past the right or the bottom of its own."""
    images = {image["id"]: image for image in scene.rows("images")}
    is_outside = any(
        box["bbox"][axis] + box["bbox"][axis + 2] > (images[box["image_id"]].get(side) or math.inf)
        for box in scene.truths + scene.detections
        for axis, side in enumerate(IMAGE_SIDES)
    )
    return framed(scene, IMAGE_SIDE) if is_outside else scene


def of_ordinary_size(axes: tuple[int, ...], scene: Scene) -> Scene:
    """Scale a scene by powers of two, if its boxes are tiny or huge along all these axes."""
    sides, (least, most) = [longest(scene, axis) for axis in (0, 1)], ORDINARY_SIDES
    if any(not sides[axis] or least <= sides[axis] <= most for axis in axes):
        return scene
    across, down = (2 ** (5 - math.ceil(math.log2(sides[n]))) if n in axes else 1 for n in (0, 1))
    return framed(at_the_margin((0, 1), scene.each_box(partial(scaled, across, down))), IMAGE_SIDE)


def rounded(digits: int | None, scene: Scene) -> Scene:
    """Return the scene with its coordinates rounded to so many decimals, or to whole numbers."""
    return scene.each_box(lambda box: with_box(box, [round(v, digits) for v in box["bbox"]]))


def snapped(scene: Scene) -> Scene:
    """Return the scene with each detection that meets ground truth put exactly on its best box.

    If a difference remains, it does not depend on how well the boxes fit.
    """
    on = {row: scene.truths[truth]["bbox"] for row, truth in (best_truths(scene) or {}).items()}
    return scene.changed(
        detections=[{**d, "bbox": on.get(row, d["bbox"])} for row, d in enumerate(scene.detections)]
    )


def unsnapped(scene: Scene) -> Scene:
    """Narrow by 1% each detection of a scene whose box equals a ground-truth box.

    If a difference then goes away, it needs an IoU of exactly 1.
    """
    truths = {tuple(truth["bbox"]) for truth in scene.truths}

    def narrower(found: Record) -> Record:
        x, y, w, h = found["bbox"]
        return {**found, "bbox": [x, y, w * 0.99, h]} if (x, y, w, h) in truths else found

    return scene.each("detections", narrower)


def transposed(scene: Scene) -> Scene:
    """Return the scene with x and y swapped, in its boxes and in the sizes of its images."""

    def turned(image: Record) -> Record:
        sides = zip(IMAGE_SIDES, IMAGE_SIDES[::-1], strict=True)
        return image | {side: image[other] for side, other in sides if other in image}

    scene = scene.each("images", turned)
    return scene.each_box(lambda box: {**box, "bbox": [box["bbox"][n] for n in (1, 0, 3, 2)]})


def translated(scene: Scene) -> Scene:
    """Return the scene moved 64 pixels right and down, in images that are as much larger."""
    scene = scene.each("images", lambda i: i | {s: i[s] + 64 for s in IMAGE_SIDES if s in i})
    return scene.each_box(partial(moved, 64, 64))


def clipped(scene: Scene) -> Scene:
    """Return the scene with each box cut down to the part that lies inside its image."""
    images = {image["id"]: image for image in scene.rows("images")}

    def inside(record: Record) -> Record:
        """Clip one record's box to its image."""
        (x, y, w, h), image = record["bbox"], images[record["image_id"]]
        ends = [image.get(side) or math.inf for side in IMAGE_SIDES] * 2
        xyxy = [x, y, x + w, y + h]
        x1, y1, x2, y2 = cut = [min(max(v, 0), end) for v, end in zip(xyxy, ends, strict=True)]
        return record if cut == xyxy else {**record, "bbox": [x1, y1, x2 - x1, y2 - y1]}

    return scene.each_box(inside)


def with_distant_box(tables: tuple[str, ...], scene: Scene) -> Scene:
    """Add to a scene one more ground-truth box, detection or both, away from all other boxes.

    The new detection has the lowest score. Alone it is a miss, which should leave AP as it is. With
    a ground-truth box it is a hit, whose precision shows whether the evaluator counted an earlier
    detection as a false positive or lost it.
    """
    if not scene.detections:
        return scene
    last = min(scene.detections, key=lambda found: found["score"])
    place = {key: last[key] for key in last.keys() - {"score", "area", "id"}}
    place["bbox"] = [int(extent(scene)[2]) + 10, *last["bbox"][1:]]
    ids = [truth["id"] for truth in scene.truths if isinstance(truth.get("id"), int)]
    fields = {"id": max(ids, default=0) + 1, "area": box_area(place), "iscrowd": 0, "difficult": 0}
    more = {
        "annotations": place | fields,
        "detections": place | {"score": last["score"] - abs(last["score"]) / 10},
    }
    return framed(scene.changed(**{t: [*scene.rows(t), more[t]] for t in tables}), IMAGE_SIDE)
