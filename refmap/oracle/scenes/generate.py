"""Seeded scenes, in each of which one feature decides the answer."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import TypeAlias

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.oracle.scenes import generators
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.scene import Scene

Generator: TypeAlias = Callable[[SceneBuilder], None]


def annotation_id_zero(s: SceneBuilder) -> None:
    """Draw a scene whose annotations are numbered from 0, with a hit on the first."""
    s.hit()
    generators.loose_fits(s)
    for truth in s.truths:
        truth["id"] -= 1


def duplicate_annotation_ids(s: SceneBuilder) -> None:
    """Draw a scene in which two annotations, of one image or of two, have the same id."""
    s.hit()
    s.truth(s.free_box(), s.rng.randint(1, 2), id=1)
    s.rng.choice([s.hit, s.miss])(2)


def string_ids(s: SceneBuilder) -> None:
    """Draw a scene with two images whose ids are text."""
    images = s.rng.sample(["a", "frame_10", "frame_9", "img-7"], 2)
    s.images = []
    s.miss(images[0])
    for image in images:
        s.hit(image)


def no_detections(s: SceneBuilder) -> None:
    """Draw a scene that has ground truth and an empty result list."""
    for image in range(1, s.rng.randint(2, 3)):
        s.truth(s.free_box(10, 120), image)


def no_truths(s: SceneBuilder) -> None:
    """Draw a scene that has a detection and an empty list of annotations."""
    s.miss()


def zero_area(s: SceneBuilder) -> None:
    """Draw a scene with a box of zero width, as an object, as a detection or as both."""
    x, y, _, h = s.free_box()
    role = s.rng.choice(["truth", "detection", "both"])
    if role != "detection":
        s.truth([x, y, 0, h])
    if role != "truth":
        s.detect([x, y, 0, h])
    s.hit()


def _by_name(*functions: Generator) -> dict[str, Generator]:
    """Key scene generators by the names that users know, which have hyphens for underscores."""
    return {function.__name__.replace("_", "-"): function for function in functions}


GENERATORS = _by_name(
    generators.one_pair,
    generators.loose_fits,
    generators.overlap_ladder,
    generators.small_grid,
    generators.rivals,
    generators.overlap_ties,
    generators.on_threshold,
    generators.decimals_on_threshold,
    generators.beside_threshold,
    generators.far_from_origin,
    generators.fine_boxes,
    generators.diagonal,
    generators.score_ties,
    generators.close_scores,
    generators.low_scores,
    generators.unsorted,
    generators.recall_steps,
    generators.empty_images,
    generators.empty_classes,
    generators.wrong_group,
    generators.scattered_ids,
    generators.size_boundaries,
    generators.sizes_compete,
    generators.stated_areas,
    generators.crowds,
    generators.difficult,
    generators.difficult_ties,
    generators.busy_image,
    generators.many_detections,
    generators.mixed,
    generators.uniform,
)
ODD_GENERATORS = _by_name(
    annotation_id_zero, duplicate_annotation_ids, string_ids, no_detections, no_truths, zero_area
)


def find_generator(name: str) -> Generator:
    """Return the scene generator with this name. An unknown name is refused."""
    known = GENERATORS | ODD_GENERATORS
    if name not in known:
        raise InputError(f"there is no generator {name!r}; use {', '.join(known)}")
    return known[name]


def draw(generator: str, rng: Random, protocol: Protocol) -> Scene:
    """Draw one scene of a generator, fitted to the protocol's thresholds, limits and ranges."""
    builder = SceneBuilder(rng, protocol)
    find_generator(generator)(builder)
    return builder.scene(generator)


def generate(
    protocol: Protocol, *, seed: int = 0, names: Sequence[str] = tuple(GENERATORS)
) -> Iterator[Scene]:
    """Yield scenes without end, from each named generator in turn. The seed fixes every one."""
    for turn in itertools.count():
        for generator in names:
            yield draw(generator, Random(f"{seed} {generator} {turn}"), protocol)
