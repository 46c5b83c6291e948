"""Invariants: changes to a scene that must leave an evaluator's answer as it was."""

import itertools
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from refmap.analysis.variants.variant import Variant
from refmap.oracle.diagnosis.comparison import LAST_DIGITS, Oracle, mean_of, within
from refmap.oracle.scenes.plainer import is_movable
from refmap.oracle.scenes.scene import Record, Scene, moved
from refmap.oracle.scenes.shapes import is_valid

Twin: TypeAlias = Callable[[Scene], Scene]


def _reversed_truths(scene: Scene) -> Scene:
    return scene.changed(annotations=scene.truth["annotations"][::-1])


def _reversed_lists(scene: Scene) -> Scene:
    truth = scene.truth
    return scene.changed(images=truth["images"][::-1], categories=truth["categories"][::-1])


def _renumbered(scene: Scene) -> Scene:
    truths = scene.truth["annotations"]
    return scene.changed(annotations=[{**t, "id": 10**6 - 3 * n} for n, t in enumerate(truths)])


def _lower_scores(scene: Scene) -> Scene:
    return scene.changed(detections=[{**d, "score": d["score"] / 64} for d in scene.detections])


def transposed(scene: Scene) -> Scene:
    """The scene with x and y swapped."""

    def turned(image: Record) -> Record:
        sides = [("width", "height"), ("height", "width")]
        return image | {side: image[other] for side, other in sides if other in image}

    scene = scene.each("images", turned)
    return scene.each_box(lambda box: {**box, "bbox": [box["bbox"][n] for n in (1, 0, 3, 2)]})


def _translated(scene: Scene) -> Scene:
    images = [
        {**image, **{side: image[side] + 64 for side in ("width", "height") if side in image}}
        for image in scene.truth["images"]
    ]
    return scene.changed(images=images).each_box(partial(moved, 64, 64))


def with_empty_image(scene: Scene) -> Scene:
    """The scene with one more image, which comes last."""
    images, last = scene.truth["images"], scene.ids("images")[-1]
    new = f"{last}z" if isinstance(last, str) else last + 1
    return scene.changed(images=[*images, {**images[0], "id": new, "file_name": f"{new}.jpg"}])


def _with_last_miss(scene: Scene) -> Scene:
    last = min(scene.detections, key=lambda found: found["score"], default=None)
    misses = [{**last, "bbox": [0, 0, 1, 1], "score": last["score"] * 0.99}] if last else []
    return scene.changed(detections=scene.detections + misses)


def _renamed(table: str, scene: Scene) -> Scene:
    return scene.renumbered(table, {old: 7 * n + 3 for n, old in enumerate(scene.ids(table))})


def _doubled(table: str, scene: Scene) -> Scene:
    """With a copy of each image, or of each class, under a new id."""
    scene = _renamed(table, scene)
    copy = scene.renumbered(table, {old: old + 1 for old in scene.ids(table)})
    lists = {name: scene.rows(name) + copy.rows(name) for name in (table, "detections")}
    return _renumbered(scene.changed(annotations=scene.truths + copy.truths, **lists))


def _split(scene: Scene) -> Scene:
    """With each class of an image in an image of its own."""
    scene = _renamed("categories", _renamed("images", scene))
    labels = scene.ids("categories")
    ids = itertools.product(scene.ids("images"), labels)
    new = {group: place for place, group in enumerate(ids, 1)}
    images = [
        {**image, "id": (place := new[image["id"], label]), "file_name": f"{place}.jpg"}
        for image in scene.truth["images"]
        for label in labels
    ]
    return scene.changed(images=images).each_box(
        lambda box: {**box, "image_id": new.get((box["image_id"], box["category_id"]), 1)}
    )


INVARIANTS: dict[str, Twin] = {
    "asking-again": Scene.changed,
    "order-of-detections": lambda scene: scene.changed(detections=scene.detections[::-1]),
    "order-of-truths": _reversed_truths,
    "order-of-images-and-classes": _reversed_lists,
    "annotation-ids": _renumbered,
    "image-ids": partial(_renamed, "images"),
    "class-ids": partial(_renamed, "categories"),
    "repeating-the-images": partial(_doubled, "images"),
    "repeating-the-classes": partial(_doubled, "categories"),
    "splitting-the-images": _split,
    "scale-of-scores": _lower_scores,
    "translation": _translated,
    "transposition": transposed,
    "an-empty-image": with_empty_image,
    "a-miss-ranked-last": _with_last_miss,
}


def holds(oracle: Oracle, base: Variant, scene: Scene, twin: Scene) -> bool | None:
    """Whether the evaluator answers both scenes alike; ``None`` if the invariant does not apply.

    An invariant has preconditions, such as distinct scores for the order of detections. They are
    taken to hold for a metric exactly where the protocol itself gives both scenes one value.
    """
    first, second = oracle.actual(scene), oracle.actual(twin)
    shared = [name for name in first if name in second and name == mean_of(name)]
    before, after = (oracle.expected(base, scene, shared), oracle.expected(base, twin, shared))
    bound = [name for name in shared if within(before[name], after[name], LAST_DIGITS)]
    return all(oracle.same(first[name], second[name]) for name in bound) if bound else None


def broken_by(oracle: Oracle, base: Variant, scene: Scene) -> tuple[str, ...]:
    """The invariants that the evaluator breaks on one scene."""
    twins = {name: twin(scene) for name, twin in INVARIANTS.items() if is_movable(scene)}
    valid = {name: twin for name, twin in twins.items() if is_valid(twin, base.protocol)}
    return tuple(name for name, twin in valid.items() if holds(oracle, base, scene, twin) is False)
