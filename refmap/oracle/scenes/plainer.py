"""Changes that each make one property of a scene ordinary.

Shrinking keeps those after which a difference is still there. The rest are what it needs.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from refmap.oracle.scenes.scene import (
    KEYS,
    Record,
    Scene,
    box_area,
    extent,
    framed,
    moved,
    scaled,
    with_box,
)
from refmap.oracle.scenes.shapes import PLAIN_WITHOUT, all_verified, upright
from refmap.reference import iou

MARGIN, IMAGE_SIDE = 10, 640
ORDINARY_SIDES = 4, 160  # the area of such a box still fits in 15 bits
MOST_PAIRS = 200_000  # of a detection and a truth, that are worth measuring
PLAIN_KEYS = {
    "annotations": {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "difficult"},
    "detections": {"image_id", "category_id", "bbox", "score"},
}
NOUNS = {
    "images": "image",
    "categories": "class",
    "annotations": "truth",
    "detections": "detection",
}


class Edit(NamedTuple):
    """A change to a scene. Its ``words`` follow "goes away when"; ``{}`` is the ``detail``."""

    words: str
    apply: Callable[[Scene], Scene]
    detail: Callable[[Scene], object] = lambda scene: ""
    topic: str = ""  # shared by the edits that do one thing along different axes


def is_movable(scene: Scene) -> bool:
    """Whether the boxes can be changed: each record has one, and no detection has a shape."""
    shaped = any(d.keys() & {"segmentation", "keypoints", "polygon"} for d in scene.detections)
    return not shaped and all("bbox" in box for box in scene.truths + scene.detections)


def best_truths(scene: Scene) -> dict[int, int] | None:
    """For each detection that meets a truth, by row, the one of highest IoU; ``None`` if costly."""
    groups: dict[tuple[Any, Any], list[int]] = {}
    for row, truth in enumerate(scene.truths):
        groups.setdefault((truth["image_id"], truth["category_id"]), []).append(row)
    rivals = [groups.get((d["image_id"], d["category_id"]), []) for d in scene.detections]
    if not is_movable(scene) or sum(map(len, rivals)) > MOST_PAIRS:
        return None
    best = {}
    for row, (found, truths) in enumerate(zip(scene.detections, rivals, strict=True)):
        met = [t for t in truths if _meet(found["bbox"], scene.truths[t]["bbox"])]
        if met:
            best[row] = max(met, key=lambda t: box_iou(found, scene.truths[t]))
    return best


def _meet(a: list[float], b: list[float]) -> bool:
    return all(a[n] < b[n] + b[n + 2] and b[n] < a[n] + a[n + 2] for n in (0, 1))


def box_iou(one: Record, other: Record) -> float:
    """The plain IoU of two records' boxes."""
    a, b = ([x, y, x + w, y + h] for x, y, w, h in (one["bbox"], other["bbox"]))
    return iou(a, b)


def _without_unused(table: str, scene: Scene) -> Scene:
    used = {box[KEYS[table]] for box in scene.truths + scene.detections}
    return scene.only(table, [row for row in scene.rows(table) if row["id"] in used])


def _merged(table: str, scene: Scene) -> Scene:
    ids = scene.ids(table)
    return scene.renumbered(table, dict.fromkeys(ids, ids[0])) if len(ids) > 1 else scene


def _from_one(table: str, scene: Scene) -> Scene:
    if table == "annotations":
        return scene.changed(annotations=[{**t, "id": n} for n, t in enumerate(scene.truths, 1)])
    if "unlisted-class" in scene.features() and table == "categories":
        return scene
    return scene.renumbered(table, {old: new for new, old in enumerate(scene.ids(table), 1)})


def _some_ids(table: str, scene: Scene) -> str:
    ids = [str(row.get("id")) for row in scene.rows(table)]
    return ", ".join(ids if len(ids) <= 4 else [*ids[:2], "...", ids[-1]])


def _listed_by(table: str, keys: tuple[str, ...], scene: Scene) -> Scene:
    def place(row: Record) -> list[Any]:
        return [-row[k] if k == "score" else (isinstance(row[k], str), row[k]) for k in keys]

    return scene.changed(**{table: sorted(scene.rows(table), key=place)})


def _without_key(table: str, key: str, scene: Scene) -> Scene:
    return scene.each(table, lambda row: {k: v for k, v in row.items() if k != key})


def _own_names(scene: Scene) -> Scene:
    if len({c.get("name") for c in scene.rows("categories")}) == len(scene.rows("categories")):
        return scene
    return scene.each("categories", lambda c: {**c, "name": f"class{c['id']}"})


def _exhaustive(scene: Scene) -> Scene:
    return scene.each("images", lambda image: {**image, "not_exhaustive_category_ids": []})


def _cleared(flag: str, scene: Scene) -> Scene:
    return scene.each("annotations", lambda t: {**t, flag: 0} if t.get(flag) else t)


def plain_scores(count: int) -> list[float]:
    """So many falling scores, far from 0, from 1 and from each other."""
    step = min(0.1, float(f"{0.35 / count:.0e}") if count > 4 else 1)
    return [round(0.9 - step * rank, 9) for rank in range(count)]


def _spread(scene: Scene) -> Scene:
    old = sorted({found["score"] for found in scene.detections}, reverse=True)
    new = dict(zip(old, plain_scores(len(old)), strict=True))
    return scene.each("detections", lambda found: {**found, "score": new[found["score"]]})


def _score_range(scene: Scene) -> str:
    scores = sorted({found["score"] for found in scene.detections})
    return " and ".join(map(repr, scores)) if len(scores) < 3 else f"{scores[0]} to {scores[-1]}"


def _untied(scene: Scene) -> Scene:
    found = scene.detections
    if len({each["score"] for each in found}) == len(found):
        return scene
    image = {one: place for place, one in enumerate(scene.ids("images"))}
    order = sorted(
        range(len(found)), key=lambda n: (-found[n]["score"], image[found[n]["image_id"]])
    )
    new = dict(zip(order, plain_scores(len(found)), strict=True))
    return scene.changed(detections=[{**each, "score": new[n]} for n, each in enumerate(found)])


def _to_the_margin(scene: Scene, axes: tuple[int, ...] = (0, 1)) -> Scene:
    across, down = ((MARGIN - math.floor(extent(scene)[n])) * (n in axes) for n in (0, 1))
    if across == down == 0:
        return scene
    return framed(scene.each_box(partial(moved, across, down)), IMAGE_SIDE)


def _from_negative(scene: Scene) -> Scene:
    return _to_the_margin(scene) if min(extent(scene)[:2]) < 0 else scene


def _enlarged(scene: Scene) -> Scene:
    images = {image["id"]: image for image in scene.rows("images")}
    outside = any(
        box["bbox"][axis] + box["bbox"][axis + 2] > (images[box["image_id"]].get(side) or math.inf)
        for box in scene.truths + scene.detections
        for axis, side in enumerate(("width", "height"))
    )
    return framed(scene, IMAGE_SIDE) if outside else scene


def longest(scene: Scene, axis: int) -> float:
    """The largest width, or with ``axis`` 1 the largest height."""
    return float(max(box["bbox"][axis + 2] for box in scene.truths + scene.detections))


def _ordinary_sides(axes: tuple[int, ...], scene: Scene) -> Scene:
    sides = [longest(scene, axis) for axis in (0, 1)]
    odd = [n for n in axes if sides[n] and not ORDINARY_SIDES[0] <= sides[n] <= ORDINARY_SIDES[1]]
    if len(odd) < len(axes):
        return scene
    factors = [2 ** (5 - math.ceil(math.log2(sides[n]))) if n in odd else 1 for n in (0, 1)]
    return framed(
        _to_the_margin(scene.each_box(partial(scaled, factors[0], factors[1]))), IMAGE_SIDE
    )


def _with_sides(record: Record) -> Record:
    return with_box(record, [*record["bbox"][:2], *(side or 10 for side in record["bbox"][2:])])


def rounded(digits: int | None, scene: Scene) -> Scene:
    """The scene with its coordinates rounded."""
    return scene.each_box(lambda box: with_box(box, [round(v, digits) for v in box["bbox"]]))


def _snapped(scene: Scene) -> Scene:
    on = {row: scene.truths[truth]["bbox"] for row, truth in (best_truths(scene) or {}).items()}
    return scene.changed(
        detections=[{**d, "bbox": on.get(row, d["bbox"])} for row, d in enumerate(scene.detections)]
    )


def simplifications(scene: Scene) -> Iterator[Edit]:
    """The narrow ones come before the wide ones that include them."""
    for table in KEYS:
        noun = NOUNS[table]
        yield Edit(f"every {noun} that holds no box is removed", partial(_without_unused, table))
        yield Edit(f"all boxes are put in one {noun}", partial(_merged, table))
        yield Edit(f"the `{table}` are listed by id", partial(_listed_by, table, ("id",)))
    yield Edit("each class has a name of its own", _own_names)
    for table, plain in PLAIN_KEYS.items():
        for key in sorted({key for row in scene.rows(table) for key in row} - plain):
            words = f"the key `{key}` is removed from each {NOUNS[table]}"
            words = f"each {NOUNS[table]} {PLAIN_WITHOUT[key]}" if key in PLAIN_WITHOUT else words
            yield Edit(words, partial(_without_key, table, key))
        if any("polygon" in row for row in scene.rows(table)):  # a vector's, or the user's own
            yield Edit(f"each {NOUNS[table]} is upright", partial(upright, table))
        for key, noun in ("category_id", "class"), ("image_id", "image"):
            words = f"the {NOUNS[table]}s are listed by {noun}"
            keys = (key,) if noun == "class" else (key, "category_id")
            if noun == "image" or len(scene.rows("images")) == 1:
                yield Edit(words, partial(_listed_by, table, keys))
    by_score = partial(_listed_by, "detections", ("image_id", "category_id", "score"))
    yield Edit("the detections of each image and class are listed by falling score", by_score)
    for table in (*KEYS, "annotations"):
        noun = "annotation" if table == "annotations" else NOUNS[table]
        words = f"the {noun} ids ({{}}) are renumbered from 1"
        yield Edit(words, partial(_from_one, table), partial(_some_ids, table))
    if any("neg_category_ids" in image for image in scene.rows("images")):
        yield Edit("every class is verified in every image", all_verified)
        yield Edit("no class is marked as not exhaustive", _exhaustive)
    yield Edit("no truth is a crowd", partial(_cleared, "iscrowd"))
    yield Edit("no truth is difficult", partial(_cleared, "difficult"))
    yield Edit("no two scores are equal", _untied)
    yield Edit("the scores ({}) are made ordinary, in the same order", _spread, _score_range)
    if is_movable(scene):
        yield from _of_the_boxes()


def _of_the_boxes() -> Iterator[Edit]:
    def own_areas(scene: Scene) -> Scene:
        return scene.each("annotations", lambda truth: {**truth, "area": box_area(truth)})

    def corner(scene: Scene) -> str:
        return "x = {:.9g}, y = {:.9g}".format(*extent(scene)[:2])

    def sides(scene: Scene) -> str:
        return f"{longest(scene, 0):.6g} by {longest(scene, 1):.6g}"

    yield Edit("each truth's stated area is that of its box", own_areas)
    yield Edit("every box has a width and a height", lambda scene: scene.each_box(_with_sides))
    yield Edit("the boxes are moved inside the image, from {}", _from_negative, corner)
    yield Edit("the image is enlarged, so that the boxes lie inside it", _enlarged)
    yield Edit("the images are square, with room to spare", partial(framed, least=IMAGE_SIDE))
    for axis in (0, 1):
        words = f"the boxes are moved from {{}} to {'xy'[axis]} = {MARGIN}"
        yield Edit(words, partial(_to_the_margin, axes=(axis,)), corner, "place")
    yield Edit(
        f"the boxes are moved from {{}} to {MARGIN}, {MARGIN}", _to_the_margin, corner, "place"
    )
    for axes, what in [((0,), "width"), ((1,), "height"), ((0, 1), "size")]:
        words = f"the boxes (up to {{}}) are scaled to an ordinary {what}"
        yield Edit(words, partial(_ordinary_sides, axes), sides, "size")
    yield Edit("the coordinates are rounded to whole numbers", partial(rounded, None))
    yield Edit("each detection that meets a truth is put exactly on it", _snapped)
