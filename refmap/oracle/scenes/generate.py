"""Seeded scenes, each aimed at one feature."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from random import Random
from typing import TypeAlias

from refmap.conventions import Protocol
from refmap.exceptions import InputError
from refmap.oracle.scenes import aims
from refmap.oracle.scenes.builder import SceneBuilder
from refmap.oracle.scenes.scene import Scene

Aim: TypeAlias = Callable[[SceneBuilder], None]


def annotation_id_zero(s: SceneBuilder) -> None:
    """Annotations that are numbered from 0."""
    s.hit()
    aims.loose_fits(s)
    for truth in s.truths:
        truth["id"] -= 1


def duplicate_annotation_ids(s: SceneBuilder) -> None:
    """Annotation ids that start again in each image, or repeat within one."""
    s.hit()
    s.truth(s.free_box(), s.rng.randint(1, 2), id=1)
    s.rng.choice([s.hit, s.miss])(2)


def string_ids(s: SceneBuilder) -> None:
    """Images whose ids are text."""
    images = s.rng.sample(["a", "frame_10", "frame_9", "img-7"], 2)
    s.images = []
    s.miss(images[0])
    for image in images:
        s.hit(image)


def no_detections(s: SceneBuilder) -> None:
    """An empty result list."""
    for image in range(1, s.rng.randint(2, 3)):
        s.truth(s.free_box(10, 120), image)


def no_truths(s: SceneBuilder) -> None:
    """An empty list of annotations."""
    s.miss()


def zero_area(s: SceneBuilder) -> None:
    """A box without width, as a truth, as a detection or as both."""
    x, y, _, h = s.free_box()
    role = s.rng.choice(["truth", "detection", "both"])
    if role != "detection":
        s.truth([x, y, 0, h])
    if role != "truth":
        s.detect([x, y, 0, h])
    s.hit()


def _by_name(*functions: Aim) -> dict[str, Aim]:
    return {function.__name__.replace("_", "-"): function for function in functions}


AIMS = _by_name(
    aims.one_pair,
    aims.loose_fits,
    aims.overlap_ladder,
    aims.small_grid,
    aims.rivals,
    aims.overlap_ties,
    aims.on_threshold,
    aims.decimals_on_threshold,
    aims.beside_threshold,
    aims.far_from_origin,
    aims.fine_boxes,
    aims.diagonal,
    aims.score_ties,
    aims.close_scores,
    aims.low_scores,
    aims.unsorted,
    aims.recall_steps,
    aims.empty_images,
    aims.empty_classes,
    aims.wrong_group,
    aims.scattered_ids,
    aims.size_boundaries,
    aims.sizes_compete,
    aims.stated_areas,
    aims.crowds,
    aims.difficult,
    aims.difficult_ties,
    aims.busy_image,
    aims.many_detections,
    aims.mixed,
    aims.uniform,
)
ODD_AIMS = _by_name(
    annotation_id_zero, duplicate_annotation_ids, string_ids, no_detections, no_truths, zero_area
)


def find_aim(name: str) -> Aim:
    """The aim with this name."""
    known = AIMS | ODD_AIMS
    if name not in known:
        raise InputError(f"there is no aim {name!r}; use {', '.join(known)}")
    return known[name]


def draw(aim: str, rng: Random, protocol: Protocol) -> Scene:
    """One scene of an aim, fitted to the protocol's thresholds, caps and size ranges."""
    builder = SceneBuilder(rng, protocol)
    find_aim(aim)(builder)
    return builder.scene(aim)


def generate(
    protocol: Protocol, *, seed: int = 0, aims: Sequence[str] = tuple(AIMS)
) -> Iterator[Scene]:
    """Scenes without end, one of each aim in turn. Each depends only on its seed, aim and turn."""
    for turn in itertools.count():
        for aim in aims:
            yield draw(aim, Random(f"{seed} {aim} {turn}"), protocol)
