"""A scene: the two COCO documents that an evaluator is asked about."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

from refmap.formats.load import from_coco
from refmap.kernel.dataset import Dataset

Record: TypeAlias = dict[str, Any]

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
FEATURES = ODD_FEATURES | {"crowd", "area", "difficult"}


@dataclass(frozen=True, eq=False)
class Scene:
    """A COCO ground-truth dict and a COCO result list. Copy them before you change them."""

    truth: Record
    detections: list[Record]
    aim: str = ""  # what the scene was made to test

    @property
    def documents(self) -> tuple[Record, list[Record]]:
        """The truth and the detections, as an evaluator takes them."""
        return self.truth, self.detections

    def dataset(self) -> Dataset:
        """The scene as the kernel reads it."""
        return self._dataset

    def features(self) -> frozenset[str]:
        """What the scene uses that an evaluator may not support: some of ``FEATURES``."""
        truths = self.truth["annotations"]
        ids = [truth["id"] for truth in truths if "id" in truth]
        named = [*self.truth["images"], *self.truth["categories"]]
        used = {
            "crowd": any(truth.get("iscrowd") for truth in truths),
            "difficult": any(truth.get("difficult") for truth in truths),
            "area": any(t.get("area", box_area(t)) != box_area(t) for t in truths),
            "annotation-id-zero": 0 in ids,
            "duplicate-annotation-ids": len(set(ids)) < len(ids),
            "string-ids": any(isinstance(i, str) for i in [*ids, *(n["id"] for n in named)]),
            "no-detections": not self.detections,
            "no-truths": not truths,
            "zero-area": any(box_area(box) == 0 for box in [*truths, *self.detections]),
        }
        return frozenset(name for name, present in used.items() if present)

    def box_count(self) -> int:
        """Truths and detections together."""
        return len(self.truth["annotations"]) + len(self.detections)

    def changed(self, *, detections: list[Record] | None = None, **lists: list[Record]) -> "Scene":
        """The scene with other ``detections``, ``annotations``, ``images`` or ``categories``."""
        kept = self.detections if detections is None else detections
        return Scene({**self.truth, **lists}, kept, self.aim)

    def each_box(self, change: Callable[[Record], Record]) -> "Scene":
        """The scene with a change made to every truth and every detection."""
        truths = list(map(change, self.truth["annotations"]))
        return self.changed(annotations=truths, detections=list(map(change, self.detections)))

    @cached_property
    def _dataset(self) -> Dataset:
        return from_coco(self.truth, self.detections)


def box_area(record: Record) -> float:
    """The width of a record's box times its height."""
    product: float = record["bbox"][2] * record["bbox"][3]
    return product


def with_box(record: Record, box: list[float]) -> Record:
    """The record with another box. A stated area follows the box, unless it was its own."""
    moved = {**record, "bbox": box}
    return {**moved, "area": box_area(moved)} if record.get("area") == box_area(record) else moved


def moved(across: int, down: int, record: Record) -> Record:
    """The record with its box shifted by whole pixels, and its decimals kept short."""
    x, y, w, h = record["bbox"]
    return {**record, "bbox": [round(x + across, 9), round(y + down, 9), w, h]}
