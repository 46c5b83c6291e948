"""Edits of all in a scene but its boxes: the lists and their order, ids, flags and scores."""

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from refmap.oracle.scenes.scene import KEYS, Record, Scene


def without_unused(table: str, scene: Scene) -> Scene:
    """Return the scene without the images, or the classes, that hold no box."""
    used = {box[KEYS[table]] for box in scene.truths + scene.detections}
    return scene.only(table, [row for row in scene.rows(table) if row["id"] in used])


def without_row(table: str, row: int, scene: Scene) -> Scene:
    """Return the scene without one row of a table, and without whatever refers to that row."""
    return scene.with_row(table, row, None)


def merged(table: str, scene: Scene) -> Scene:
    """Return the scene with all its images, or all its classes, made one."""
    ids = scene.ids(table)
    return scene.renumbered(table, dict.fromkeys(ids, ids[0])) if len(ids) > 1 else scene


def numbered(table: str, first: int, step: int, scene: Scene) -> Scene:
    """Replace the ids in one table of a scene by ``first``, ``first + step`` and so on."""
    if table == "annotations":
        rows = [{**truth, "id": first + n * step} for n, truth in enumerate(scene.truths)]
        return scene.changed(annotations=rows)
    if table == "categories" and "unlisted-class" in scene.features():
        return scene  # a new id might be that of the unlisted class
    return scene.renumbered(
        table, {old: first + n * step for n, old in enumerate(scene.ids(table))}
    )


def listed_by(table: str, keys: tuple[str, ...], scene: Scene) -> Scene:
    """Sort one table of a scene by these keys, with scores falling and ids rising."""

    def place(row: Record) -> list[Any]:
        return [-row[k] if k == "score" else (isinstance(row[k], str), row[k]) for k in keys]

    return scene.changed(**{table: sorted(scene.rows(table), key=place)})


def in_reverse(tables: tuple[str, ...], scene: Scene) -> Scene:
    """Return the scene with the rows of these tables listed in reverse."""
    return scene.changed(**{table: scene.rows(table)[::-1] for table in tables})


def without_key(table: str, key: str, scene: Scene) -> Scene:
    """Return the scene with one key removed from every row of a table."""
    return scene.each(table, lambda row: {k: v for k, v in row.items() if k != key})


def with_own_names(scene: Scene) -> Scene:
    """Return the scene with a name of its own for each class, if two classes share one."""
    if len({c.get("name") for c in scene.rows("categories")}) == len(scene.rows("categories")):
        return scene
    return scene.each("categories", lambda c: {**c, "name": f"class{c['id']}"})


def all_exhaustive(scene: Scene) -> Scene:
    """Empty each image's LVIS list of classes that are only partly annotated there."""
    return scene.each("images", lambda image: {**image, "not_exhaustive_category_ids": []})


def without_flag(flag: str, scene: Scene) -> Scene:
    """Return the scene with a flag, such as ``iscrowd``, cleared in every annotation."""
    return scene.each("annotations", lambda t: {**t, flag: 0} if t.get(flag) else t)


def with_fields(table: str, row: int, fields: Record, scene: Scene) -> Scene:
    """Return the scene with some fields of one row replaced."""
    return scene.with_row(table, row, scene.rows(table)[row] | fields)


def plain_scores(count: int) -> list[float]:
    """Make so many falling scores that are far from 0, from 1 and from each other."""
    step = min(0.1, float(f"{0.35 / count:.0e}") if count > 4 else 1)
    return [round(0.9 - step * rank, 9) for rank in range(count)]


def with_plain_scores(scene: Scene) -> Scene:
    """Return the scene with ordinary scores that have the same order and the same ties."""
    old = sorted({found["score"] for found in scene.detections}, reverse=True)
    new = dict(zip(old, plain_scores(len(old)), strict=True))
    return scene.each("detections", lambda found: {**found, "score": new[found["score"]]})


def with_distinct_scores(scene: Scene) -> Scene:
    """Give a scene ordinary scores that all differ. Equal ones go by image, then as listed."""
    found, image = scene.detections, {one: n for n, one in enumerate(scene.ids("images"))}
    order = sorted(
        range(len(found)), key=lambda n: (-found[n]["score"], image[found[n]["image_id"]])
    )
    new = dict(zip(order, plain_scores(len(found)), strict=True))
    return scene.changed(detections=[{**each, "score": new[n]} for n, each in enumerate(found)])


def untied(scene: Scene) -> Scene:
    """Return the scene with distinct scores, if any two of its scores are equal."""
    has_ties = len({found["score"] for found in scene.detections}) < len(scene.detections)
    return with_distinct_scores(scene) if has_ties else scene


def with_lower_scores(scene: Scene) -> Scene:
    """Return the scene with every score divided by 64, which is exact and keeps their order.

    AP reads only the order, so an evaluator whose answer changes has a cut-off or the like.
    """
    return scene.each("detections", lambda found: {**found, "score": found["score"] / 64})


def ranked_otherwise(first: int, second: int, scene: Scene) -> Scene:
    """Swap the scores of two detections of a scene. If they are equal, the second comes to lead."""
    one, other = (scene.detections[row]["score"] for row in (first, second))
    if one == other:
        one += (abs(one) or 1) * 1e-5
    scene = with_fields("detections", first, {"score": other}, scene)
    return with_fields("detections", second, {"score": one}, scene)


def converted(key: str, convert: Callable[[Any], Any], scene: Scene) -> Scene:
    """Return the scene with one field of every box passed through a NumPy function or type."""
    with np.errstate(over="ignore"):
        return scene.each_box(lambda r: {**r, key: convert(r[key]).tolist()} if key in r else r)


def with_decimal_points(scene: Scene) -> Scene:
    """Return the scene with each whole score and coordinate written as a decimal, such as 10.0.

    It shows whether an evaluator's fault needs integers, which NumPy would keep as such.
    """
    return converted("bbox", np.float64, converted("score", np.float64, scene))


def with_empty_image(scene: Scene) -> Scene:
    """Return the scene with one more image, which holds no box and comes last."""
    images, last = scene.truth["images"], scene.ids("images")[-1]
    new = f"{last}z" if isinstance(last, str) else last + 1
    return scene.changed(images=[*images, {**images[0], "id": new, "file_name": f"{new}.jpg"}])


def doubled(table: str, scene: Scene) -> Scene:
    """Add to a scene a copy of each image, or of each class, with its boxes, under a new id.

    The copies score as the originals do, which tests that an evaluator keeps them apart.
    """
    scene = numbered(table, 3, 7, scene)
    copy = scene.renumbered(table, {old: old + 1 for old in scene.ids(table)})
    lists = {name: scene.rows(name) + copy.rows(name) for name in (table, "detections")}
    both = scene.changed(annotations=scene.truths + copy.truths, **lists)
    return numbered("annotations", 1, 1, both)


def split_by_class(scene: Scene) -> Scene:
    """Return the scene with the boxes of each class of an image moved to an image of their own.

    Classes are matched apart, so this should leave the metrics as they are.
    """
    labels = scene.ids("categories")
    groups = itertools.product(scene.ids("images"), labels)
    new = {group: place for place, group in enumerate(groups, 1)}
    images = [
        {**image, "id": (place := new[image["id"], label]), "file_name": f"{place}.jpg"}
        for image in scene.truth["images"]
        for label in labels
    ]
    return scene.changed(images=images).each_box(
        lambda box: {**box, "image_id": new.get((box["image_id"], box["category_id"]), 1)}
    )
