"""The one table of scene edits. Shrinking, triggers, invariants and "as if" are loops over it."""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from refmap.oracle.scenes.edits import boxes, records
from refmap.oracle.scenes.overlaps import best_truths, is_movable
from refmap.oracle.scenes.scene import KEYS, NOUNS, PLURALS, Scene, extent, framed
from refmap.oracle.scenes.shapes import PLAIN_WITHOUT, all_verified, upright

FEW_ROWS = 8  # in a longer list, only the rows whose boxes meet another are edited one by one
PLAIN_KEYS = {
    "annotations": {"id", "image_id", "category_id", "bbox", "area", "iscrowd", "difficult"},
    "detections": {"image_id", "category_id", "bbox", "score"},
}


class Edit(NamedTuple):
    """A change to a scene, with the words for each use that it has."""

    apply: Callable[[Scene], Scene]
    when: str = ""  # completes "goes away when"; a trigger tries each edit that has this
    simplifies: bool = False  # it makes one property ordinary, so shrinking tries it
    invariant: str = ""  # the name of the rule that it must leave the answer as it was
    as_if: str = ""  # completes "it answers as if", for an edit that an evaluator might make
    stage: str = ""  # that such an evaluator gets wrong, if the edit treats every record alike
    topic: str = ""  # shared by edits that differ only in their axis, or in the numbers they quote
    moves_boxes: bool = False


def _simpler(apply: Callable[[Scene], Scene], when: str, **more: Any) -> Edit:
    """Describe a scene edit that makes one property ordinary, so that shrinking tries it."""
    return Edit(apply, when, simplifies=True, **more)


def _misreadings() -> Iterator[Edit]:
    """Yield edits that imitate a careless evaluator, by clipping, rounding or using float16."""
    words = "the boxes were clipped to the image"
    yield Edit(boxes.clipped, as_if=words, stage="overlap", moves_boxes=True)
    conversions: dict[str, Callable[[Any], Any]] = {
        "held in float32": np.float32,
        "held in float16": np.float16,
        "cut to whole numbers": np.trunc,
        **{f"rounded to {n} decimals": partial(np.round, decimals=n) for n in range(7)},
    }
    fields = [("bbox", "coordinates", "overlap"), ("score", "scores", "ranking")]
    for key, noun, stage in [*fields, ("area", "stated areas", "matching")]:
        for words, convert in conversions.items():
            apply = partial(records.converted, key, convert)
            yield Edit(apply, as_if=f"the {noun} were {words}", stage=stage, moves_boxes=True)


# These edits have the same words for every scene. None of them simplifies.
FIXED_EDITS = (
    Edit(Scene.changed, invariant="asking-again"),
    Edit(
        partial(records.in_reverse, ("detections",)),
        "the detections are listed in reverse",
        invariant="order-of-detections",
    ),
    Edit(
        partial(records.in_reverse, ("annotations",)),
        "the ground-truth boxes are listed in reverse",
        invariant="order-of-truths",
        as_if="the ground-truth boxes were listed in reverse",
    ),
    Edit(partial(records.in_reverse, tuple(KEYS)), invariant="order-of-images-and-classes"),
    Edit(partial(records.numbered, "annotations", 10**6, -3), invariant="annotation-ids"),
    Edit(partial(records.numbered, "images", 3, 7), invariant="image-ids"),
    Edit(partial(records.numbered, "categories", 3, 7), invariant="class-ids"),
    Edit(partial(records.doubled, "images"), invariant="repeating-the-images"),
    Edit(partial(records.doubled, "categories"), invariant="repeating-the-classes"),
    Edit(records.split_by_class, invariant="splitting-the-images"),
    Edit(records.with_lower_scores, invariant="scale-of-scores"),
    Edit(boxes.translated, invariant="translation", moves_boxes=True),
    Edit(boxes.transposed, "x and y are swapped", invariant="transposition", moves_boxes=True),
    Edit(
        records.with_empty_image,
        "an empty image is added after the others",
        invariant="an-empty-image",
    ),
    Edit(
        partial(boxes.with_distant_box, ("detections",)),
        "a further detection, a miss, is ranked last",
        invariant="a-miss-ranked-last",
        moves_boxes=True,
    ),
    Edit(
        partial(boxes.with_distant_box, ("annotations",)),
        "a further ground-truth box lies elsewhere in the image",
        moves_boxes=True,
    ),
    Edit(boxes.unsnapped, "no detection equals a ground-truth box", moves_boxes=True),
    Edit(
        records.with_decimal_points,
        "whole numbers are written as decimals, such as 10.0",
        moves_boxes=True,
    ),
    *_misreadings(),
)


def edits_of(scene: Scene) -> Iterator[Edit]:
    """Yield every edit that applies to a scene, a narrow one before a wide one that includes it."""
    yield from _edits_of_lists(scene)
    yield from _edits_of_flags_and_scores(scene)
    if movable := is_movable(scene):
        yield from _edits_of_boxes(scene)
    yield from (edit for edit in FIXED_EDITS if movable or not edit.moves_boxes)


def _edits_of_lists(scene: Scene) -> Iterator[Edit]:
    """Yield edits that simplify a scene's images, classes, keys, order and ids."""
    for table in KEYS:
        noun = NOUNS[table]
        unused = partial(records.without_unused, table)
        yield _simpler(unused, f"every {noun} that holds no box is removed")
        as_if = f"all {PLURALS[table]} were one"
        yield _simpler(
            partial(records.merged, table), f"all boxes are put in one {noun}", as_if=as_if
        )
        yield _simpler(
            partial(records.listed_by, table, ("id",)), f"the `{table}` are listed by id"
        )
    yield _simpler(records.with_own_names, "each class has a name of its own")
    for table, plain in PLAIN_KEYS.items():
        noun, keys = NOUNS[table], {key for row in scene.rows(table) for key in row}
        for key in sorted(keys - plain):
            when = f"the key `{key}` is removed from each {noun}"
            when = f"each {noun} {PLAIN_WITHOUT[key]}" if key in PLAIN_WITHOUT else when
            yield _simpler(partial(records.without_key, table, key), when)
        if "polygon" in keys:  # a vector's, or the user's own
            yield _simpler(partial(upright, table), f"each {noun} is upright")
        if len(scene.rows("images")) == 1:
            by_class = partial(records.listed_by, table, ("category_id",))
            yield _simpler(by_class, f"the {PLURALS[table]} are listed by class")
        by_image = partial(records.listed_by, table, ("image_id", "category_id"))
        yield _simpler(by_image, f"the {PLURALS[table]} are listed by image")
    by_score = partial(records.listed_by, "detections", ("image_id", "category_id", "score"))
    yield _simpler(by_score, "the detections of each image and class are listed by falling score")
    for table, noun in ("images", "image"), ("categories", "class"), ("annotations", "annotation"):
        ids = [str(row.get("id")) for row in scene.rows(table)]
        some = ", ".join(ids if len(ids) <= 4 else [*ids[:2], "...", ids[-1]])
        when = f"the {noun} ids ({some}) are renumbered from 1"
        yield _simpler(partial(records.numbered, table, 1, 1), when, topic=f"{noun} ids")


def _edits_of_flags_and_scores(scene: Scene) -> Iterator[Edit]:
    """Yield edits that clear a scene's flags, and make its scores ordinary."""
    if any("neg_category_ids" in image for image in scene.rows("images")):
        yield _simpler(all_verified, "every class is verified in every image")
        yield _simpler(records.all_exhaustive, "no class is marked as not exhaustive")
    yield _simpler(partial(records.without_flag, "iscrowd"), "no ground-truth box is a crowd")
    yield _simpler(partial(records.without_flag, "difficult"), "no ground-truth box is difficult")
    yield _simpler(records.untied, "no two scores are equal")
    scores = sorted({found["score"] for found in scene.detections})
    span = " and ".join(map(repr, scores)) if len(scores) < 3 else f"{scores[0]} to {scores[-1]}"
    when = f"the scores ({span}) are made ordinary, in the same order"
    yield _simpler(records.with_plain_scores, when, topic="scores")


def _edits_of_boxes(scene: Scene) -> Iterator[Edit]:
    """Yield edits that give a scene's boxes ordinary areas, places, sizes and digits."""
    if not scene.box_count():
        return
    of_boxes = partial(_simpler, moves_boxes=True)
    corner = "x = {:.9g}, y = {:.9g}".format(*extent(scene)[:2])
    sides = f"{boxes.longest(scene, 0):.6g} by {boxes.longest(scene, 1):.6g}"
    yield of_boxes(boxes.with_box_areas, "each stated area is that of its box")
    yield of_boxes(boxes.with_sides, "every box has a width and a height")
    when = f"the boxes are moved inside the image, from {corner}"
    yield of_boxes(boxes.without_negatives, when, topic="negative")
    yield of_boxes(boxes.enlarged, "the image is enlarged, so that the boxes lie inside it")
    square = partial(framed, least=boxes.IMAGE_SIDE)
    yield of_boxes(square, "the images are square, with room to spare")
    for axes in (0,), (1,), (0, 1):
        place = ", ".join(f"{'xy'[axis]} = {boxes.MARGIN}" for axis in axes)
        when = f"the boxes are moved from {corner} to {place}"
        yield of_boxes(partial(boxes.at_the_margin, axes), when, topic="place")
    for axes, what in ((0,), "width"), ((1,), "height"), ((0, 1), "size"):
        when = f"the boxes (up to {sides}) are scaled to an ordinary {what}"
        yield of_boxes(partial(boxes.of_ordinary_size, axes), when, topic="size")
    yield of_boxes(partial(boxes.rounded, None), "the coordinates are rounded to whole numbers")
    yield of_boxes(boxes.snapped, "each detection is put exactly on the ground truth that it meets")


def rows_that_matter(scene: Scene) -> dict[str, list[int]]:
    """Pick the rows of a failing scene to edit one at a time, to find which of them matter.

    refmap scores the scene again after each edit. So a short table gives all its rows, and a long
    one gives up to three boxes that overlap another, or else its last row.
    """
    best = best_truths(scene) or {}
    met = {"detections": list(best), "annotations": list(dict.fromkeys(best.values()))}
    counts = {table: len(scene.rows(table)) for table in NOUNS}
    return {
        table: list(range(count)) if count <= FEW_ROWS else (met.get(table) or [count - 1])[-3:]
        for table, count in counts.items()
    }


def edits_of_single_rows(scene: Scene) -> Iterator[Edit]:
    """Yield edits that leave out one record, turn one crowd flag over, or swap two ranks."""
    rows = rows_that_matter(scene)
    for table, noun in NOUNS.items():
        for row in rows[table] if table not in KEYS or len(scene.rows(table)) > 1 else ():
            which = scene.rows(table)[row]["id"] if table in KEYS else row + 1
            words = f"{noun} {which} were left out"
            yield Edit(partial(records.without_row, table, row), as_if=words)
    for row in rows["annotations"]:
        is_crowd = bool(scene.truths[row].get("iscrowd"))
        turned = partial(records.with_fields, "annotations", row, {"iscrowd": int(not is_crowd)})
        yield Edit(
            turned, as_if=f"ground-truth box {row + 1} were {'no' if is_crowd else 'a'} crowd"
        )
    for first, second in itertools.permutations(rows["detections"], 2):
        if scene.detections[first]["score"] >= scene.detections[second]["score"]:
            words = f"detection {second + 1} ranked before detection {first + 1}"
            yield Edit(partial(records.ranked_otherwise, first, second), as_if=words)
