"""Scenes that are large in one way each, for faults that begin at a batch, a buffer or a byte."""

from collections.abc import Callable
from functools import lru_cache
from random import Random

from refmap.conventions import Protocol
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.scene import Scene

MANY = 257  # more than a byte counts; and prime, so that no recall falls on a grid


def _scores(s: SceneBuilder, count: int) -> list[float]:
    """Distinct even as singles, and above the usual cut-offs."""
    return [score / 10_000 for score in s.chance.sample(range(5500, 10_000), count)]


def _many_images(s: SceneBuilder) -> None:
    scores, box, clutter = iter(_scores(s, 4 * MANY)), s.free_box(), s.free_box()
    for image in range(1, MANY + 1):
        s.truth(box, image)
        for found in (clutter, clutter, clutter, box):
            s.detect(found, image, score=next(scores))


def _many_classes(s: SceneBuilder) -> None:
    for label, score in enumerate(_scores(s, MANY), 1):
        box = s.free_box()
        s.truth(box, label=label)
        if label % 2:
            s.detect(box, label=label, score=score)


def _many_truths(s: SceneBuilder) -> None:
    for _ in range(MANY):
        s.truth(s.free_box())
    for truth in s.truths[::-32]:
        s.detect(truth["bbox"])


LARGE: dict[str, Callable[[SceneBuilder], None]] = {
    "many-images": _many_images,
    "many-classes": _many_classes,
    "many-truths": _many_truths,
}


@lru_cache(maxsize=4)
def large_scenes(protocol: Protocol) -> tuple[Scene, ...]:
    """One of each, the same under every seed."""
    builders = {name: SceneBuilder(Random(name), protocol) for name in LARGE}
    for name, builder in builders.items():
        LARGE[name](builder)
    return tuple(builder.scene(name) for name, builder in builders.items())
