"""Drawing a scene box by box. Whatever a generator does not ask for is left as dull as can be."""

import math
from collections.abc import Sequence
from random import Random
from typing import Any, TypeAlias

from refmap.conventions import Protocol
from refmap.oracle.scenes.scene import Record, Scene
from refmap.oracle.scenes.shapes import with_shapes

Bbox: TypeAlias = Sequence[float]  # x, y, w, h
CELL = 400  # boxes in different cells never meet


class SceneBuilder:
    """A scene in the making, with the random generator and the protocol that shape it."""

    def __init__(self, rng: Random, protocol: Protocol) -> None:
        self.rng = rng
        self.protocol = protocol
        self.images = [1]
        self.classes = [1]
        self.truths: list[Record] = []
        self.detections: list[Record] = []
        self._placed: list[Record] = []
        self.group: tuple[Any, int] = 1, 1  # the image and class of a box that names none
        self._cells = 0

    def start_group(self, image: int, label: int) -> None:
        """Make this image and class the default for new boxes, and start again at the first cell.

        Boxes of different images or classes so share places, and may match if they are mixed up.
        """
        self.group, self._cells = (image, label), 0

    def truth(self, box: Bbox, image: Any = None, label: int = 0, **fields: Any) -> None:
        """Add an object; ``fields`` replace its ``id``, ``area``, ``iscrowd`` or ``difficult``."""
        plain = {"area": box[2] * box[3], "iscrowd": 0, "difficult": 0}
        place = self._place(box, image, label)
        self.truths.append({"id": len(self.truths) + 1, **place, **plain, **fields})

    def detect(
        self, box: Bbox, image: Any = None, label: int = 0, score: float | None = None
    ) -> None:
        """Add a detection. Without a score it ranks below those that were added before it."""
        self.detections.append({**self._place(box, image, label), "score": score})

    def hit(self, image: Any = None, label: int = 0, score: float | None = None) -> None:
        """Add an object in a place of its own, and a detection exactly on it."""
        box = self.free_box()
        self.truth(box, image, label)
        self.detect(box, image, label, score)

    def miss(self, image: Any = None, label: int = 0, score: float | None = None) -> None:
        """Add a detection that touches nothing."""
        self.detect(self.free_box(), image, label, score)

    def free_corner(self) -> tuple[int, int]:
        """Return a point in a cell that holds no box yet."""
        row, column = divmod(self._cells, 16)
        self._cells += 1
        return column * CELL + self.rng.randint(0, 20), row * CELL + self.rng.randint(0, 20)

    def free_box(self, low: int = 10, high: int = 30) -> Bbox:
        """Return a box that touches no other, with sides from ``low`` to ``high``."""
        return [*self.free_corner(), self.rng.randint(low, high), self.rng.randint(low, high)]

    def near(self, box: Bbox, share: float = 0.2) -> Bbox:
        """Jitter an xywh box by whole pixels, up to ``share`` of its shorter side."""
        reach = max(1, int(min(box[2:]) * share))
        x, y, w, h = (value + self.rng.randint(-reach, reach) for value in box)
        return [max(x, 0), max(y, 0), max(w, 1), max(h, 1)]

    def scene(self, origin: str) -> Scene:
        """Return the boxes added so far as a scene, with every key that pycocotools reads."""
        boxes = [record["bbox"] for record in self._placed]
        side = math.ceil(max([CELL, *(max(x + w, y + h) for x, y, w, h in boxes)]))
        step = 10 if len(self.detections) < 45 else 1
        detections = [
            {**found, "score": (990 - step * rank) / 1000} if found["score"] is None else found
            for rank, found in enumerate(self.detections)
        ]
        ids = dict.fromkeys([*self.images, *(record["image_id"] for record in self._placed)])
        labels = dict.fromkeys([*self.classes, *(record["category_id"] for record in self._placed)])
        images = [{"id": i, "file_name": f"{i}.jpg", "width": side, "height": side} for i in ids]
        categories = [{"id": label, "name": f"class{label}"} for label in labels]
        truth = {"info": {}, "images": images, "categories": categories, "annotations": self.truths}
        return with_shapes(Scene(truth, detections, origin), self.protocol)

    def _place(self, box: Bbox, image: Any, label: int) -> Record:
        """Start a COCO record with a box, in the given image and class or the current ones."""
        image, label = image or self.group[0], label or self.group[1]
        self._placed.append({"image_id": image, "category_id": label, "bbox": list(box)})
        return self._placed[-1]
