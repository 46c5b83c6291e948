"""A scene: the two COCO documents that an evaluator is asked about."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter
from typing import Any, TypeAlias

from refmap.formats.load import from_coco
from refmap.kernel.dataset import Dataset

Record: TypeAlias = dict[str, Any]
Documents: TypeAlias = tuple[Record, list[Record]]

# Input that is legal and occurs in real files, but that pycocotools and others may fail on.
ODD_FEATURES = frozenset(
    {
        "annotation-id-zero",
        "duplicate-annotation-ids",
        "string-ids",
        "no-detections",
        "no-truths",
        "zero-area",
    }
)
FEATURES = ODD_FEATURES | {
    "crowd",
    "area",
    "difficult",
    "unlisted-class",
    "large-ids",
    "raw-scores",
}

UNLISTED_CLASS = "unlisted class"  # the origin of scenes with detections of such a class
KEYS = {"images": "image_id", "categories": "category_id"}  # how a box refers to a table
NOUNS = {
    "images": "image",
    "categories": "class",
    "annotations": "ground-truth box",
    "detections": "detection",
}
PLURALS = {table: f"{noun}es" if noun[-1] in "sx" else f"{noun}s" for table, noun in NOUNS.items()}
IMAGE_SIDES = ("width", "height")
CHEAP = 3000  # the size of a scene that can be asked about some hundred times
CLASS_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")  # of an LVIS image


@dataclass(frozen=True, eq=False)
class Scene:
    """A COCO ground-truth dict and a COCO result list. Copy them before you change them."""

    truth: Record
    detections: list[Record]
    origin: str = ""  # the vector, generator, field or count that the scene comes from
    # Draws a shape into each box. Shapes so follow whatever is done to the boxes.
    draw_shapes: Callable[[Record, list[Record]], Documents] | None = None

    @cached_property
    def documents(self) -> Documents:
        """The ground truth and the detections, as an evaluator takes them."""
        plain = self.truth, self.detections
        return self.draw_shapes(*plain) if self.draw_shapes else plain

    def declared(self) -> Documents:
        """Return ``documents``, with a category added for each detected class that is unlisted.

        refmap can then score those detections as a class without objects.
        """
        truth, detections = self.documents
        more = [{**truth["categories"][0], "id": n, "name": f"#{n}"} for n in self._unlisted()]
        return {**truth, "categories": truth["categories"] + more}, detections

    @cached_property
    def listed_only(self) -> "Scene":
        """The scene without the detections of classes that its ground truth does not list.

        An evaluator is allowed to drop those detections. So a check also accepts an answer that is
        right for this reduced scene.
        """
        unlisted = set(self._unlisted())
        return self.changed(
            detections=[d for d in self.detections if d["category_id"] not in unlisted]
        )

    def boxes_only(self) -> "Scene":
        """Return the scene with only its boxes, and without any masks, poses or polygons."""
        return replace(self, draw_shapes=None) if self.draw_shapes else self

    def dataset(self) -> Dataset:
        """Return the scene as a dataset, which :func:`refmap.evaluate` can score."""
        return self._dataset

    def features(self) -> frozenset[str]:
        """Return the scene's features that an evaluator may not support, such as ``"crowd"``."""
        return self._features

    @property
    def truths(self) -> list[Record]:
        """The annotations of the scene's ground truth."""
        return self.rows("annotations")

    def rows(self, table: str) -> list[Record]:
        """Return the records of one table: detections, annotations, images or categories."""
        rows: list[Record] = self.detections if table == "detections" else self.truth[table]
        return rows

    def ids(self, table: str) -> list[Any]:
        """Return the ids of a table, in rising order."""
        ids = [row["id"] for row in self.rows(table)]
        return sorted(ids, key=str if any(isinstance(i, str) for i in ids) else None)

    def box_count(self) -> int:
        """Return the number of ground-truth boxes and detections together."""
        return len(self.truths) + len(self.detections)

    def size(self) -> int:
        """Roughly what the scene costs to evaluate, as a number of boxes."""
        images, classes = len(self.truth["images"]), len(self.truth["categories"])
        return self.box_count() + images * classes // 10 + 4 * classes

    def changed(self, *, detections: list[Record] | None = None, **lists: list[Record]) -> "Scene":
        """Copy the scene, with other detections, annotations, images or categories."""
        kept = self.detections if detections is None else detections
        return replace(self, truth={**self.truth, **lists}, detections=kept)

    def each(self, table: str, change: Callable[[Record], Record]) -> "Scene":
        """Return the scene with a change made to every row of a table."""
        return self.changed(**{table: list(map(change, self.rows(table)))})

    def each_box(self, change: Callable[[Record], Record]) -> "Scene":
        """Return the scene with a change made to every object and every detection."""
        return self.each("annotations", change).each("detections", change)

    def with_row(self, table: str, place: int, record: Record | None) -> "Scene":
        """Return the scene with one row replaced by ``record``, or deleted if that is ``None``."""
        rows = self.rows(table)
        return self.only(table, [*rows[:place], *([record] if record else []), *rows[place + 1 :]])

    def only(self, table: str, rows: list[Record]) -> "Scene":
        """Keep only these rows of a table, and drop whatever refers to its other rows."""
        scene = self.changed(**{table: rows})
        if table not in KEYS:
            return scene
        gone = {row["id"] for row in self.rows(table)} - {row["id"] for row in rows}
        scene = scene.changed(
            annotations=[t for t in self.truths if t[KEYS[table]] not in gone],
            detections=[d for d in self.detections if d[KEYS[table]] not in gone],
        )
        return scene._class_lists(table, lambda ids: (i for i in ids if i not in gone))

    def renumbered(self, table: str, new: Mapping[Any, Any]) -> "Scene":
        """Return the scene with other ids in a table. Rows that get the same id become one."""
        rows = [_with_id(row, new.get(row["id"], row["id"])) for row in self.rows(table)]
        if table not in KEYS:
            return self.changed(**{table: rows})
        key, merged = KEYS[table], list({row["id"]: row for row in rows}.values())
        scene = self.changed(**{table: merged})
        scene = scene.each_box(lambda box: {**box, key: new.get(box[key], box[key])})
        return scene._class_lists(table, lambda ids: dict.fromkeys(new.get(i, i) for i in ids))

    def _class_lists(self, table: str, change: Callable[[list[Any]], Iterable[Any]]) -> "Scene":
        """Apply a change to LVIS's lists of class ids, if ``table`` is that of the classes."""

        def changed(image: Record) -> Record:
            return image | {key: list(change(image[key])) for key in CLASS_LISTS if key in image}

        return self.each("images", changed) if table == "categories" else self

    def _unlisted(self) -> list[Any]:
        """Return the ids of the classes that detections have and the ground truth does not list."""
        listed = {category["id"] for category in self.truth["categories"]}
        used = dict.fromkeys(found["category_id"] for found in self.detections)
        return [label for label in used if label not in listed]

    @cached_property
    def _features(self) -> frozenset[str]:
        """The names of the ``FEATURES`` that this scene uses, worked out once."""
        truths = self.truths
        ids = [truth["id"] for truth in truths if "id" in truth]
        every_id = [*ids, *(row["id"] for table in KEYS for row in self.rows(table))]
        used = {
            "crowd": any(truth.get("iscrowd") for truth in truths),
            "difficult": any(truth.get("difficult") for truth in truths),
            "area": any(t.get("area", box_area(t)) != box_area(t) for t in truths),
            "unlisted-class": bool(self._unlisted()),
            "large-ids": any(isinstance(i, int) and i >= 2**31 for i in every_id),
            "raw-scores": any(not 0 <= found["score"] <= 1 for found in self.detections),
            "annotation-id-zero": 0 in ids,
            "duplicate-annotation-ids": len(set(ids)) < len(ids),
            "string-ids": any(isinstance(i, str) for i in every_id),
            "no-detections": not self.detections,
            "no-truths": not truths,
            "zero-area": any(box_area(box) == 0 for box in [*truths, *self.detections]),
        }
        return frozenset(name for name, present in used.items() if present)

    @cached_property
    def _dataset(self) -> Dataset:
        """The scene as the kernel's dataset, read once."""
        return from_coco(*self.declared())


def _with_id(row: Record, new: Any) -> Record:
    """Return the row with a new id. A name or file name that was made of the old id follows it."""
    names = {"file_name": "{}.jpg", "name": "class{}"}
    made = {
        k: form.format(new) for k, form in names.items() if row.get(k) == form.format(row["id"])
    }
    return {**row, "id": new, **made}


def box_area(record: Record) -> float:
    """Return the width of a record's box times its height; 1 for a shape that states no box."""
    product: float = record["bbox"][2] * record["bbox"][3] if "bbox" in record else 1
    return product


def with_box(record: Record, box: list[float]) -> Record:
    """Copy a record with another box. Its ``area`` follows, if it was the old box's area."""
    moved = {**record, "bbox": box}
    return {**moved, "area": box_area(moved)} if record.get("area") == box_area(record) else moved


def short(value: float) -> float:
    """Round a float to 14 significant digits, to drop the noise that arithmetic leaves."""
    return value if isinstance(value, int) else float(f"{value:.14g}")


def moved(across: float, down: float, record: Record) -> Record:
    """Return the record with its box shifted, and its decimals kept short."""
    x, y, w, h = record["bbox"]
    corner = (round(at + by, 9) if by else at for at, by in [(x, across), (y, down)])
    return {**record, "bbox": [*corner, w, h]}


def scaled(across: float, down: float, record: Record) -> Record:
    """Return the record with its box stretched from the origin, and its area with it."""
    box = [value * by for value, by in zip(record["bbox"], (across, down) * 2, strict=True)]
    if any(math.frexp(by)[0] != 0.5 for by in (across, down)):  # a power of two leaves no noise
        box = list(map(short, box))
    own = record.get("area", box_area(record)) != box_area(record)
    return with_box(record, box) | ({"area": short(record["area"] * across * down)} if own else {})


def extent(scene: Scene) -> tuple[float, float, float, float]:
    """Return the left, top, right and bottom of all boxes together."""
    boxes = [record["bbox"] for record in scene.truths + scene.detections] or [[0, 0, 0, 0]]
    left, top = (min(box[axis] for box in boxes) for axis in (0, 1))
    right, bottom = (max(box[axis] + box[axis + 2] for box in boxes) for axis in (0, 1))
    return left, top, right, bottom


def framed(scene: Scene, least: int = 1) -> Scene:
    """Make each image of a scene a square that holds all boxes, of side at least ``least``."""
    side = max(least, int(max(extent(scene)[2:])) + 2)
    return scene.each("images", lambda image: {**image, "width": side, "height": side})


def most_in_one(scene: Scene, table: str, *keys: str) -> int:
    """Count the most rows of a table that share these keys, such as the detections of one image."""
    rows = scene.rows(table)
    if not keys:
        return len(rows)
    return max(Counter(map(itemgetter(*keys), rows)).values(), default=0)
