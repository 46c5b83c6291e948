"""Every small scene within stated bounds, packed into few evaluations.

Random scenes sample the input, and can miss a rare case. These leave none out: ``boxes``,
``rankings`` and ``shapes`` enumerate them, and ``packing`` puts many into one evaluation.
"""

from collections.abc import Collection
from dataclasses import dataclass

from refmap.conventions import Protocol, is_mean_over_classes
from refmap.oracle.scenes.exhaustive import boxes, rankings, shapes
from refmap.oracle.scenes.exhaustive.family import Family
from refmap.oracle.scenes.exhaustive.packing import Pack, pack_family

__all__ = ["Pack", "SmallScenes", "families", "small_scenes"]


@dataclass(frozen=True)
class SmallScenes:
    """The packs to ask an evaluator about, and what agreement on all of them shows."""

    packs: list[Pack]
    count: int  # of scenes, in all packs together
    bounds: str  # one sentence that says which scenes these are


def small_scenes(
    protocol: Protocol, unsupported: Collection[str] = (), *, thorough: bool = False
) -> SmallScenes:
    """Return every small scene that ``refmap check`` asks about under a protocol.

    ``unsupported`` names the features to leave out: ``crowd``, ``difficult`` and ``area``, and
    ``score-ties`` for an evaluator that has no fixed answer on equal scores. ``thorough`` widens
    the bounds. There are no scenes for polygons, or for a protocol under which the classes of a
    pack would affect each other; ``bounds`` is then empty.

    >>> from refmap.protocols import PROTOCOLS
    >>> small_scenes(PROTOCOLS["coco-segm"].protocol, unsupported=["crowd"]).bounds
    'all 3,969 small scenes: every pair of 3 x 2 masks'
    """
    found = families(protocol, unsupported, thorough=thorough)
    count = sum(len(family.scenes) for family in found)
    each = "; ".join(family.bounds for family in found)
    return SmallScenes(
        packs=[pack for family in found for pack in pack_family(family, protocol)],
        count=count,
        bounds=f"all {count:,} small scenes: {each}" if found else "",
    )


def families(
    protocol: Protocol, unsupported: Collection[str] = (), *, thorough: bool = False
) -> list[Family]:
    """List the sets of small scenes, such as every pair of boxes on a grid, for a protocol.

    The arguments are those of :func:`small_scenes`.
    """
    has_subset = protocol.classes is not None or protocol.images is not None
    if has_subset or protocol.class_agnostic or not is_mean_over_classes(protocol):
        return []

    is_read = {"crowd": protocol.crowd != "unread", "difficult": protocol.difficult != "unread"}
    flags = [flag for flag in is_read if is_read[flag] and flag not in unsupported]
    if protocol.shape == "mask":
        found = [shapes.mask_pairs(height=3, width=2)]
        if thorough:
            found.append(shapes.mask_pairs(height=2, width=3))
        if "crowd" in flags:
            found.append(shapes.masks_on_crowds(height=3 if thorough else 2, width=2))
        return found
    if protocol.shape == "keypoints":
        return [
            shapes.pose_pairs(protocol.sigmas, steps=3 if thorough else 2),
            shapes.poses_on_ignored(protocol.sigmas, crowd="crowd" in flags),
        ]
    if protocol.shape != "box":
        return []

    ties, inclusive = "score-ties" not in unsupported, protocol.pixel_inclusive
    found = [
        boxes.grid_pairs(side=4 if thorough else 3),
        boxes.nested_pairs(longest=40 if thorough else 20, pixel_inclusive=inclusive),
        boxes.matchings(3 if thorough else 2, 2, 2, flags, ties=ties, pixel_inclusive=inclusive),
        rankings.hit_lists(longest=7 if thorough else 5),
        rankings.recalls(objects=100 if thorough else 20),
        rankings.two_images(longest=3 if thorough else 2, ties=ties),
    ]
    if protocol.size_ranges:
        areas = boxes.areas_at_the_ends(protocol.size_ranges)
        found.append(boxes.area_pairs(areas, annotated="area" not in unsupported))
    limits = [limit for limit in (*protocol.caps, protocol.image_cap) if limit and limit <= 1000]
    if limits:
        found.append(rankings.late_hits(sorted({*limits, *(limit + 1 for limit in limits)})))
    return found
