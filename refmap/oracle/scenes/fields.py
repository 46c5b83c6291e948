"""Every field of the input, with its ordinary values, its edges and the limits of machine types.

A level rewrites one field throughout a scene. The specification says what the answer then is, so
a level need not leave it as it was.
"""

import math
from collections.abc import Callable, Iterable
from functools import partial
from random import Random
from typing import Any, TypeAlias

from refmap.conventions import Protocol
from refmap.oracle.scenes.scene import (
    CLASS_LISTS,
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
from refmap.oracle.scenes.shapes import FORMS, all_verified

Level: TypeAlias = Callable[[Scene, Random], Scene]
Ids: TypeAlias = Callable[[int, Random], Iterable[int]]

LARGEST_AREA = 9e9  # pycocotools leaves out whatever passes 1e10
SIZE_ENDS = (32**2, 96**2)


def _renumbering(table: str, make: Ids) -> Level:
    """Make a scene edit that gives the images, classes or annotations the ids from ``make``."""

    def level(scene: Scene, rng: Random) -> Scene:
        old = scene.ids(table)
        return scene.renumbered(table, dict(zip(old, make(len(old), rng), strict=True)))

    return level


def _steps(first: int, step: int = 1) -> Ids:
    """Make a source of ids that rise from ``first`` in equal steps."""
    return lambda count, _: range(first, first + count * step, step)


def _across(limit: int) -> Ids:
    """Make a source of consecutive ids that lie on both sides of a limit, such as 256.

    Such ids expose an evaluator that holds them in too narrow a type.
    """
    return lambda count, rng: _steps(max(limit - count // 2, 1))(count, rng)


def _scattered(below: int) -> Ids:
    """Make a source of distinct random ids below a limit."""
    return lambda count, rng: rng.sample(range(1, max(below, 2 * count)), count)


# No id lies between 2^25 and 2^40. There, a table that is indexed by id would fill the memory,
# where beyond it fails at once.
_SMALL_IDS = [_scattered(91), _across(10), _across(256), _steps(2**16, 2**16), _across(2**24 + 2)]
_LARGE_IDS = [
    _scattered(600_000),
    _across(2**40 + 2**31),
    _steps(2**40, 2**32),
    _steps(2**53 - 10**6),
]
_RARE_IDS = [_steps(2**62), _steps(-(10**6))]


def _rescoring(value: Callable[[float, int], float]) -> Level:
    """Make a scene edit that replaces each score by ``value(share, rank)``.

    Both arguments rise with the old score: ``share`` up to 1, and ``rank`` from 0.
    """

    def level(scene: Scene, _: Random) -> Scene:
        """Replace each score of a scene, keeping equal scores equal."""
        old = sorted({found["score"] for found in scene.detections})
        new = {score: value((n + 1) / len(old), n) for n, score in enumerate(old)}
        return scene.each("detections", lambda found: {**found, "score": new[found["score"]]})

    return level


FEW_SCORES = _rescoring(lambda share, _: math.ceil(4 * share) / 5)
SCORES = [
    _rescoring(lambda share, _: max(round(1.5 * share - 0.5, 6), 0.0)),
    _rescoring(lambda share, _: min(round(1.5 * share, 6), 1.0)),
    _rescoring(lambda share, _: round(share)),
    _rescoring(lambda *_: 0.5),
    FEW_SCORES,
    _rescoring(lambda share, _: 10 ** (-1 - 50 * (1 - share) ** 3)),
    _rescoring(lambda _, rank: round(0.5 + rank * 2e-7, 7)),
    _rescoring(lambda _, rank: 0.999 + rank * math.ulp(0.999)),
    _rescoring(lambda share, _: round(20 * share - 10, 4)),
    _rescoring(lambda share, rank: round(4 * share - 2.5) * 1.0 or (0.0, -0.0)[rank % 2]),
    _rescoring(lambda share, _: round(100 * share, 4)),
]


def _changing_some(table: str, share: float, change: Callable[[Record, Random], Record]) -> Level:
    """Make a scene edit that changes a random share of a table's rows, or of all ``boxes``."""

    def level(scene: Scene, rng: Random) -> Scene:
        def perhaps(record: Record) -> Record:
            return change(record, rng) if rng.random() < share else record

        return scene.each_box(perhaps) if table == "boxes" else scene.each(table, perhaps)

    return level


def _setting(table: str, share: float, key: str, *values: Any) -> Level:
    """Make a scene edit that sets a key to one of these values in a random share of a table."""
    return _changing_some(table, share, lambda record, rng: {**record, key: rng.choice(values)})


def _with_decimals(digits: int, record: Record, rng: Random) -> Record:
    """Add a random fraction, of so many decimals, to each number of a record's box."""
    return with_box(record, [round(v + 0.9 * rng.random(), digits) for v in record["bbox"]])


def _whole_numbers_first(scene: Scene, rng: Random) -> Scene:
    """Give all but the first records decimals, which a reader that guesses types would cut off."""
    fine = scene.each_box(lambda record: _with_decimals(1, record, rng))
    fine = fine.with_row("annotations", 0, scene.truths[0])
    return fine.with_row("detections", 0, {**scene.detections[0], "score": 1})


def _with_zero_side(record: Record, rng: Random) -> Record:
    """Return the record with its width, its height or both set to 0."""
    x, y, w, h = record["bbox"]
    return with_box(record, [x, y, *rng.choice([(0, h), (w, 0), (0, 0)])])


def _stretching(across: float, down: float) -> Level:
    """Make a scene edit that scales every box by these factors, and fits the images around them."""
    return lambda scene, _: framed(scene.each_box(partial(scaled, across, down)))


def _scaled_to_limit(scene: Scene, rng: Random) -> Scene:
    """Scale a scene up until its largest area is about 6e9, under pycocotools' limit of 1e10."""
    area = max(max(box_area(box), box.get("area", 0)) for box in scene.truths + scene.detections)
    factor = int(math.sqrt(LARGEST_AREA / 1.5 / max(area, 1)))
    return _stretching(factor, factor)(scene, rng)


def _shifting(across: int, down: int) -> Level:
    """Make a scene edit that moves every box by so many pixels, and fits the images around them."""
    return lambda scene, _: framed(scene.each_box(partial(moved, across, down)))


def _origin_in_a_truth(inset: float, scene: Scene, rng: Random) -> Scene:
    """Move each image's boxes so that the origin is at the corner of an object, or inside it.

    That gives coordinates of 0 and below. ``inset`` is the share of the object's sides.
    """
    anchors = {t["image_id"]: t["bbox"] for t in rng.sample(scene.truths, len(scene.truths))}

    def shift(record: Record) -> Record:
        x, y, w, h = anchors.get(record["image_id"], [0, 0, 0, 0])
        return moved(-x - int(inset * w), -y - int(inset * h), record)

    return scene.each_box(shift)


def _image_sizes(*shares: tuple[float, float]) -> Level:
    """Make a scene edit that sets each image's size to a share of how far the boxes reach.

    Shares below 1 leave boxes outside their image, which must change nothing.
    """

    def level(scene: Scene, rng: Random) -> Scene:
        """Give each image of a scene a size that is a random share of the boxes' reach."""
        right, bottom = extent(scene)[2:]

        def sized(image: Record) -> Record:
            across, down = rng.choice(shares)
            sides = (max(math.ceil(side), 1) for side in (right * across, bottom * down))
            return image | dict(zip(("width", "height"), sides, strict=True))

        return scene.each("images", sized)

    return level


def _area(value: Callable[[float, Random], float], share: float = 0.7) -> Level:
    """Make a scene edit that replaces the stated area in a random share of the annotations."""
    return _changing_some("annotations", share, lambda t, rng: {**t, "area": value(t["area"], rng)})


def _order(table: str, key: Callable[[Record], Any] | None = None) -> Level:
    """Make a scene edit that sorts a table by a key, or shuffles it if there is no key."""

    def level(scene: Scene, rng: Random) -> Scene:
        rows = scene.rows(table)
        return scene.changed(**{table: sorted(rows, key=key or (lambda _: rng.random()))})

    return level


def _repeated(table: str, scene: Scene, rng: Random) -> Scene:
    """Return the scene with about a third of the rows of a table listed twice, under new ids."""
    rows = [row for row in scene.rows(table) for _ in range(rng.choice([1, 1, 2]))]
    numbered = [{**row, "id": n} if "id" in row else row for n, row in enumerate(rows, 1)]
    return scene.changed(**{table: numbered})


def _emptied(table: str, where: slice, tables: tuple[str, ...], scene: Scene, _: Random) -> Scene:
    """Remove the objects, the detections or both from some of a scene's images or classes.

    ``table`` and ``where`` pick the images or classes, and ``tables`` the kinds of box. If that
    would leave no box of a kind, the scene stays as it is.
    """
    gone = set(scene.ids(table)[where])
    kept = {of: [row for row in scene.rows(of) if row[KEYS[table]] not in gone] for of in tables}
    return scene.changed(**kept) if all(kept.values()) else scene


def _gaps(table: str) -> list[Level]:
    """List scene edits that leave the first, last or middle images or classes without boxes."""
    kinds = [("annotations",), ("detections",), ("annotations", "detections")]
    places = [slice(1), slice(-1, None), slice(1, -1)]
    return [partial(_emptied, table, where, tables) for where in places for tables in kinds]


def _only_crowds(table: str, scene: Scene, rng: Random) -> Scene:
    """Return the scene with every object of one image, or of one class, made a crowd."""
    chosen = rng.choice(scene.ids(table))
    return scene.each(
        "annotations", lambda t: t | {"iscrowd": 1} if t[KEYS[table]] == chosen else t
    )


def _outline(truth: Record, _: Random) -> Record:
    """Give an annotation a polygon beside its box, which an evaluator of boxes must not read."""
    x, y, w, h = truth["bbox"]
    return {**truth, "segmentation": [[x, y, x + w, y, x, y + h]]}


SHUFFLED = _order("detections")
# They are applied in this order. A field that is left alone has its plainest values.
FIELDS: dict[str, list[Level]] = {
    "empty images": _gaps("images"),
    "empty classes": _gaps("categories"),
    "repeats": [partial(_repeated, "annotations"), partial(_repeated, "detections")],
    "flags": [
        _setting("annotations", 1, "iscrowd", 0),
        _setting("annotations", 0.4, "iscrowd", 1),
        _setting("annotations", 0.4, "difficult", 1),
        _setting("annotations", 0.4, "ignore", 1),
        *(partial(_only_crowds, table) for table in KEYS),
    ],
    "truth order": [
        _order("annotations"),
        _order("annotations", lambda truth: (truth["category_id"], -truth["image_id"])),
        _order("annotations", lambda truth: -truth["iscrowd"]),
    ],
    "detection order": [
        SHUFFLED,
        _order("detections", lambda found: found["score"]),
        _order("detections", lambda found: -found["score"]),
        _order("detections", lambda found: (-found["image_id"], -found["score"])),
        _order("detections", lambda found: (found["category_id"], found["image_id"])),
    ],
    "scores": SCORES,
    "digits": [
        _changing_some("boxes", 1, partial(_with_decimals, 2)),
        _changing_some("boxes", 1, partial(_with_decimals, 15)),
        _whole_numbers_first,
        _changing_some("boxes", 0.15, _with_zero_side),
    ],
    "box sizes": [
        *(_stretching(factor, factor) for factor in (2**-16, 2**-9, 2**-4, 3, 12)),
        *(_stretching(*factors) for factors in [(64, 2**-4), (2**-4, 64)]),
        _scaled_to_limit,
    ],
    "places": [
        *(partial(_origin_in_a_truth, inset) for inset in (0, 0.5)),
        *(_shifting(*by) for by in [(-5000, 0), (0, -5000), (4000, 4000), (32_700, 65_500)]),
        *(_shifting(*by) for by in [(10**6, 0), (2**25, 2**25)]),
    ],
    "image sizes": [_image_sizes((1, 1)), _image_sizes((0.05, 1), (1, 0.3), (0.5, 0.5), (2, 1))],
    "areas": [
        _area(lambda area, rng: area * rng.uniform(0.05, 1)),
        _area(lambda area, _: min(1.4 * area + 1000, LARGEST_AREA)),
        _area(lambda _, rng: rng.choice(SIZE_ENDS)),
        _area(lambda _, rng: rng.choice(SIZE_ENDS) + rng.choice([-0.4, -1e-6, 1e-6, 0.4])),
        _area(lambda _, rng: rng.choice([0, 0.5]), share=0.3),
    ],
    "other keys": [
        _changing_some("annotations", 1, _outline),
        _setting("detections", 1, "area", 5, 5000, 50_000),
        _setting("detections", 1, "id", 0, 1, 1, 7),
        _setting("categories", 1, "name", "object"),
    ],
    "image ids": [_renumbering("images", ids) for ids in [_steps(0), *_SMALL_IDS[1:], *_LARGE_IDS]],
    "class ids": [
        _renumbering("categories", ids) for ids in [_steps(0), *_SMALL_IDS, _scattered(5000)]
    ],
    "annotation ids": [_renumbering("annotations", ids) for ids in [*_SMALL_IDS[3:], *_LARGE_IDS]],
    "list order": [
        *(_order(table, lambda row: -row["id"]) for table in KEYS),
        lambda scene, rng: _order("images")(_order("categories")(scene, rng), rng),
    ],
}
# What few data sets have, and many correct programs cannot read.
RARE: dict[str, list[Level]] = {
    "image ids": [_renumbering("images", ids) for ids in _RARE_IDS],
    "class ids": [_renumbering("categories", ids) for ids in [*_LARGE_IDS, *_RARE_IDS]],
    "annotation ids": [_renumbering("annotations", _RARE_IDS[0])],
    "scores": [_rescoring(lambda share, _: 1e30 * (2 * share - 1))],
}


def _class_lists(key: str, share: float) -> Level:
    """Make a scene edit that fills one of LVIS's lists of classes at random, in each image.

    A class is listed as absent only from an image that has no object of it.
    """

    def level(scene: Scene, rng: Random) -> Scene:
        """Fill the list in each image with a random share of the classes that it may hold."""

        def listed(image: Record) -> Record:
            labels = image[key] if key == "neg_category_ids" else scene.ids("categories")
            return {**image, key: [label for label in labels if rng.random() < share]}

        return all_verified(scene).each("images", listed)

    return level


def _setting_all(key: str, *values: Any) -> Level:
    """Make a scene edit that gives a key one value in every box, so that shapes still overlap."""

    def level(scene: Scene, rng: Random) -> Scene:
        value = rng.choice(values)
        return scene.each_box(lambda record: {**record, key: value})

    return level


def _turned(record: Record, rng: Random) -> Record:
    """Return the record with its rotated box turned by a few more degrees, either way."""
    return {**record, "_angle": record.get("_angle", 0) + rng.randint(-8, 8)}


_NO_BOX = [_setting("detections", 1, "_no_box", True)]
# A shape needs room in its image, and an area.
_ON_A_CANVAS = {
    "digits": FIELDS["digits"][:3],
    "box sizes": [_stretching(*factors) for factors in [(0.125, 0.125), (3, 3), (4, 0.25)]],
    "places": [*FIELDS["places"][:2], _shifting(4000, 4000)],
    "other keys": FIELDS["other keys"][1:],
}
_OF_A_SHAPE: dict[str, dict[str, list[Level]]] = {
    "mask": {
        "forms": [
            _setting("boxes", 1, "_form", *FORMS),
            *(_setting_all("_form", f) for f in list(FORMS)[1:]),
        ],
        "encodings": [
            _setting("annotations", 1, "_encoding", *kinds)
            for kinds in [["polygon"], ["counts"], ["polygon", "counts", "string"]]
        ],
        "stated boxes": _NO_BOX,
    },
    "keypoints": {
        "labelled keypoints": [
            _setting("annotations", 0.7, "_labelled", *patterns)
            for patterns in [["210", "0012"], ["1"], ["0", "2"], ["0" * 16 + "2", "2" + "0" * 16]]
        ],
        "keypoint scores": [_setting("detections", 1, "_labelled", flags) for flags in ("0", "01")],
        "poses": [_setting("detections", 1, "_noise", *range(99))],
        "stated boxes": _NO_BOX,
    },
    "polygon": {
        "angles": [
            _setting_all("_angle", *some) for some in [(90, 180), (45,), (-30, 17, 120), (0.01,)]
        ],
        "turns": [_changing_some("detections", 1, _turned)],
        "corners": [
            _setting("boxes", 0.5, "_corners", *o) for o in [["3210", "0321"], ["1230", "2301"]]
        ],
    },
}


def fields_of(protocol: Protocol, *, rare: bool) -> dict[str, list[Level]]:
    """Map each field of a protocol's input, such as the scores, to the edits that try its edges.

    ``rare`` adds values that few datasets have, such as negative ids.
    """
    own = dict(FIELDS)
    if protocol.shape != "box":
        own |= _ON_A_CANVAS | _OF_A_SHAPE[protocol.shape]
    if protocol.shape == "polygon" and protocol.polygon_overlap == "iou":
        own["skew"] = [_setting("boxes", 0.6, "_skew", 0.5, 0.8, 1.3)]
    if protocol.verified_only:
        absent, partly = CLASS_LISTS
        own["verified classes"] = [_class_lists(absent, share) for share in (0, 0.5, 1)]
        own["exhaustive classes"] = [_class_lists(partly, share) for share in (0.4, 1)]
    if protocol.class_sets:
        sets = protocol.class_sets
        own["frequencies"] = [_setting("categories", 1, "frequency", *s) for s in (sets, sets[-1:])]
    more = RARE if rare else {}
    return {name: levels + more.get(name, []) for name, levels in own.items()}


def with_unlisted_class(scene: Scene, rng: Random) -> Scene:
    """Return the scene with copies of detections in classes that the ground truth does not list."""
    scene = _renumbering("categories", _steps(2, 2))(scene, rng)
    copies = [
        {**found, "category_id": found["category_id"] + rng.choice([-1, 1]), "score": 0.9995}
        for found in scene.detections[::2]
    ]
    return scene.changed(detections=copies + scene.detections)
