"""Invariants: changes to a scene that must leave an evaluator's answer as it was."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from refmap.analysis.variants.variant import Variant
from refmap.oracle.diagnosis.comparison import LAST_DIGITS, Oracle, within
from refmap.oracle.scenes.scene import Record, Scene, moved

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


def _transposed(record: Record) -> Record:
    x, y, w, h = record["bbox"]
    return {**record, "bbox": [y, x, h, w]}


def _translated(scene: Scene) -> Scene:
    images = [
        {**image, **{side: image[side] + 64 for side in ("width", "height") if side in image}}
        for image in scene.truth["images"]
    ]
    return scene.changed(images=images).each_box(partial(moved, 64, 64))


def _with_empty_image(scene: Scene) -> Scene:
    images = scene.truth["images"]
    new = max(image["id"] for image in images) * 2  # unused, be the ids numbers or text
    return scene.changed(images=[*images, {**images[0], "id": new, "file_name": f"{new}.jpg"}])


def _with_last_miss(scene: Scene) -> Scene:
    last = min(scene.detections, key=lambda found: found["score"], default=None)
    misses = [{**last, "bbox": [0, 0, 1, 1], "score": last["score"] * 0.99}] if last else []
    return scene.changed(detections=scene.detections + misses)


INVARIANTS: dict[str, Twin] = {
    "asking-again": Scene.changed,
    "order-of-detections": lambda scene: scene.changed(detections=scene.detections[::-1]),
    "order-of-truths": _reversed_truths,
    "order-of-images-and-classes": _reversed_lists,
    "annotation-ids": _renumbered,
    "scale-of-scores": _lower_scores,
    "translation": _translated,
    "transposition": lambda scene: scene.each_box(_transposed),
    "an-empty-image": _with_empty_image,
    "a-miss-ranked-last": _with_last_miss,
}


def holds(oracle: Oracle, base: Variant, scene: Scene, twin: Scene) -> bool | None:
    """Whether the evaluator answers both scenes alike; ``None`` if the invariant does not apply.

    An invariant has preconditions, such as distinct scores for the order of detections. They are
    taken to hold for a metric exactly where the protocol itself gives both scenes one value.
    """
    first, second = oracle.actual(scene), oracle.actual(twin)
    shared = [name for name in first if name in second]
    before, after = (oracle.expected(base, scene, shared), oracle.expected(base, twin, shared))
    bound = [name for name in shared if within(before[name], after[name], LAST_DIGITS)]
    return all(oracle.same(first[name], second[name]) for name in bound) if bound else None


def broken_by(oracle: Oracle, base: Variant, scene: Scene) -> tuple[str, ...]:
    """The invariants that the evaluator breaks on one scene."""
    verdicts = {name: holds(oracle, base, scene, twin(scene)) for name, twin in INVARIANTS.items()}
    return tuple(name for name, held in verdicts.items() if held is False)
